package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/pkg/status"
)

// Never is a goal that no install reaches.
const Never status.Phase = "never"

var phases = []status.Phase{status.Unreachable, status.Waiting, status.Installing, status.Bootstrapped, status.Settling, status.Installed, Never}

// Reaches reports whether a phase is the goal or past it.
func Reaches(phase, goal status.Phase) bool {
	return slices.Index(phases, phase) >= slices.Index(phases, goal)
}

// The console's route can come a little after the cluster.
const consolePatience = 2 * time.Minute

// Wait looks until the cluster reaches a phase, fails, or the context ends.
// It hands each look to onLook, whose error also ends it.
func (w *Install) Wait(ctx context.Context, goal status.Phase, onLook func(Poll) error) (status.Report, error) {
	last, reached := status.Report{Phase: status.Unreachable, Info: "Nothing has answered"}, status.Unreachable
	var installedAt time.Time
	for {
		poll := w.Poll(ctx)
		// A look that was cut short would blame the network.
		if ctx.Err() == nil || last.Cluster == "" {
			last = poll.Report
			if Reaches(last.Phase, reached) {
				reached = last.Phase
			}
			w.advise(poll)
			w.record(ctx, poll)
		}
		poll.Report = last
		if err := onLook(poll); err != nil {
			return last, err
		}
		if installedAt.IsZero() && last.Phase == status.Installed {
			installedAt = w.now()
		}
		awaitsConsole := goal == status.Installed && last.ConsoleURL == "" && !w.lacksConsole && w.now().Sub(installedAt) < consolePatience && ctx.Err() == nil
		switch {
		case errors.Is(ctx.Err(), context.Canceled):
			return last, ctx.Err()
		case last.Phase == status.Failed:
			return last, &status.Error{Reached: reached, Report: last, Reason: last.Info + "; `bareboot agent gather` collects the logs. To start over, boot every host from the image again"}
		case Reaches(last.Phase, goal) && !awaitsConsole:
			return last, nil
		case ctx.Err() != nil:
			return last, &status.Error{Reached: reached, Report: last, Reason: TimeoutReason(last), Err: ctx.Err()}
		}
		select {
		case <-ctx.Done():
		case <-time.After(w.Interval):
		}
	}
}

// TimeoutReason lists all that a wait was still waiting for.
func TimeoutReason(last status.Report) string {
	lines := []string{"timed out; the install goes on, and the same command waits again. Last seen: " + last.Info}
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
	return strings.Join(lines, "\n  ")
}
