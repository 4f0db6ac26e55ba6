package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// The exit codes of openshift-install.
const (
	exitFailure       = 1
	exitInstallConfig = 3
	exitBootstrap     = 5
	exitInstall       = 6
	exitOperators     = 7
	exitInterrupt     = 8
)

// exitError sets the exit code. Its cause is nil if the failure has been printed already.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

// finish prints what is left of the result and any error, and returns the exit code.
func (o *output) finish(err error) int {
	var failed failure
	if err != nil {
		failed = o.fail(err)
	}
	if err != nil && o.isJSON() {
		o.addFailure(failed)
	}
	if err := o.flushJSON(); err != nil && failed.ExitCode == 0 {
		failed = o.fail(err)
	}
	o.record(fmt.Sprint("Exit code ", failed.ExitCode))
	return failed.ExitCode
}

// fail prints an error on stderr, and describes it.
func (o *output) fail(err error) failure {
	if errors.Is(err, context.Canceled) {
		o.log(slog.LevelError, "Interrupted")
		return failure{Message: "interrupted", ExitCode: exitInterrupt}
	}
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		o.log(slog.LevelError, err.Error())
		return failure{Message: err.Error(), ExitCode: exitCodeOf(invalid.Diagnostics), Diagnostics: invalid.Diagnostics}
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{exitCodeOfPhase(err), err}
	}
	if exit.cause == nil {
		return failure{Message: "the result shows a failure", ExitCode: exit.code}
	}
	o.log(slog.LevelError, "error: "+exit.cause.Error())
	message, remedy := hint.Split(exit.cause)
	return failure{Message: message, Hint: remedy, ExitCode: exit.code}
}

// exitCodeOfPhase tells how far a failed install got.
func exitCodeOfPhase(err error) int {
	failed, ok := errors.AsType[*status.Error](err)
	if !ok {
		return exitFailure
	}
	switch failed.Reached {
	case status.Bootstrapped:
		return exitInstall
	case status.Settling, status.Installed:
		return exitOperators
	default:
		return exitBootstrap
	}
}

func exitCodeOf(found config.Diagnostics) int {
	if found.InstallConfigUnreadable() {
		return exitInstallConfig
	}
	return exitFailure
}
