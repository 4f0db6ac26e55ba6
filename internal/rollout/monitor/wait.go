package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/pkg/status"
)

const pollInterval = 2 * time.Second

// Never is a goal that no install reaches.
const Never status.Phase = "never"

var phases = []status.Phase{
	status.Unreachable, status.Waiting, status.Installing, status.Bootstrapped, status.Settling, status.Installed, Never,
}

// Reaches reports whether a phase is the goal or past it.
func Reaches(phase, goal status.Phase) bool {
	return slices.Index(phases, phase) >= slices.Index(phases, goal)
}

// waitLoop is the loop behind both Install.Wait and Nodes.Wait.
type waitLoop struct {
	// poll returns an error only if waiting longer is pointless.
	poll   func(context.Context) (Poll, error)
	isDone func(status.Report) bool
	// onReport, if set, is called with each poll whose report is used.
	onReport    func(Poll)
	interval    time.Duration
	failureHint string
}

// run polls until the goal is reached, the install fails, onPoll returns an error, or the context ends.
// A failure or a timeout is a *status.Error.
func (l waitLoop) run(ctx context.Context, onPoll func(Poll) error) (status.Report, error) {
	var last status.Report
	reached := status.Unreachable
	for isFirst := true; ; isFirst = false {
		poll, err := l.poll(ctx)
		if err != nil {
			return last, err
		}
		// The report of an interrupted poll would blame the network.
		if ctx.Err() == nil || isFirst {
			last = poll.Report
			if l.onReport != nil {
				l.onReport(poll)
			}
		}
		if Reaches(last.Phase, reached) {
			reached = last.Phase
		}
		poll.Report = last
		if err := onPoll(poll); err != nil {
			return last, err
		}
		// Read once, so that isDone sees any end of the context that counts as a timeout here.
		ctxErr := ctx.Err()
		switch {
		case errors.Is(ctxErr, context.Canceled):
			return last, ctxErr
		case last.Phase == status.Failed:
			failure := hint.New(last.Info, l.failureHint)
			return last, &status.Error{Reached: reached, Report: last, Reason: failure.Error(), Err: failure}
		case l.isDone(last):
			return last, nil
		case ctxErr != nil:
			return last, &status.Error{Reached: reached, Report: last, Reason: timeoutReason(last), Err: ctxErr}
		}
		_ = wait.Sleep(ctx, l.interval) // the next round reports the end of the context
	}
}

// timeoutReason lists everything that a wait was still waiting for.
func timeoutReason(last status.Report) string {
	outlook := "the install continues, and "
	switch last.Phase {
	case status.Waiting:
		outlook = "the install has not started, and "
	case status.Unreachable:
		outlook = ""
	}
	lines := []string{"timed out; " + outlook + "the same command waits again. Last seen: " + last.Info}
	for _, problem := range last.Problems {
		lines = append(lines, problem.String())
	}
	for _, host := range last.Hosts {
		if host.Status == status.Missing {
			lines = append(lines, fmt.Sprintf("Host %s: %s", host.Name, host.Info))
		}
		for _, problem := range host.Problems {
			lines = append(lines, fmt.Sprintf("Host %s: %s", host.Name, problem))
		}
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ")
}
