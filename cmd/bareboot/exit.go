package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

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

// fail prints an error, and returns the exit code.
func (o *output) fail(err error) int {
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) {
		o.log(slog.LevelError, "Interrupted")
		return exitInterrupt
	}
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		o.log(slog.LevelError, err.Error())
		return exitCodeOf(invalid.Diagnostics)
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{exitCodeOfPhase(err), err}
	}
	if exit.cause != nil {
		o.log(slog.LevelError, "error: "+exit.cause.Error())
	}
	return exit.code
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
