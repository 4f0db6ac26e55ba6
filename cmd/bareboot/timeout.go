package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/status"
)

// stepActivity has the steps that a timeout can end before the wait, which explains its own.
var stepActivity = map[status.Step]string{
	status.StepPreflight: " during the preflight checks",
	status.StepServe:     " while preparing the image",
	status.StepBoot:      " while booting the hosts",
}

// explainTimeout names --timeout as the cause of an error, if that ended the context.
func (a *app) explainTimeout(limited context.Context, timeout time.Duration, err error) error {
	if err == nil || !errors.Is(limited.Err(), context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return err
	}
	if _, isExplained := errors.AsType[*status.Error](err); isExplained {
		return err
	}
	message := fmt.Sprintf("timed out after %v%s", timeout, stepActivity[a.step])
	const remedy = "pass a longer --timeout, or 0 for no limit"
	if !errors.Is(err, context.DeadlineExceeded) {
		return errors.Join(err, hint.New(message, remedy))
	}
	// The hint of a request that was cut short would blame its server.
	cause, _ := hint.Split(err)
	if cause = strings.Trim(strings.ReplaceAll(cause, context.DeadlineExceeded.Error(), ""), ": \n"); cause != "" {
		message += ": " + cause
	}
	return hint.New(message, remedy)
}
