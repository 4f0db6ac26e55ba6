package monitor

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/pkg/status"
)

func TestReaches(t *testing.T) {
	for _, c := range []struct {
		phase, goal status.Phase
		want        bool
	}{
		{status.Bootstrapped, status.Bootstrapped, true},
		{status.Settling, status.Bootstrapped, true},
		{status.Installing, status.Bootstrapped, false},
		{status.Settling, status.Installed, false},
		{status.Failed, status.Unreachable, false},
		{status.Installed, Never, false},
	} {
		assert.Equal(t, c.want, Reaches(c.phase, c.goal), c)
	}
}

// loopOver returns a loop whose polls report the phases in turn. onRead is called with the index of each poll.
func loopOver(onRead func(int), reported ...status.Phase) waitLoop {
	next := 0
	return waitLoop{
		poll: func(context.Context) (Poll, error) {
			onRead(next)
			next++
			return Poll{Report: status.Report{Phase: reported[next-1]}}, nil
		},
		isDone: func(report status.Report) bool { return report.Phase == status.Installed },
	}
}

func TestTimeoutKeepsTheLastCompleteReport(t *testing.T) {
	for name, c := range map[string]struct {
		reported      []status.Phase
		last, reached status.Phase
	}{
		"the first poll is interrupted": {[]status.Phase{status.Unreachable}, status.Unreachable, status.Unreachable},
		"a later poll is interrupted":   {[]status.Phase{status.Installing, status.Unreachable}, status.Installing, status.Installing},
		"the cluster went away": {
			[]status.Phase{status.Bootstrapped, status.Unreachable, status.Waiting}, status.Unreachable, status.Bootstrapped,
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := newDeadline()
			expireInLast := func(index int) {
				if index == len(c.reported)-1 {
					ctx.expire(Poll{})
				}
			}
			var passedOn status.Phase
			report, err := loopOver(expireInLast, c.reported...).run(ctx, func(poll Poll) error {
				passedOn = poll.Report.Phase
				return nil
			})
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, c.reached, statusError(t, err).Reached)
			assert.Equal(t, c.last, report.Phase)
			assert.Equal(t, c.last, passedOn)
		})
	}
}

func TestCancelingIsNotATimeout(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	loop := loopOver(func(int) {}, status.Waiting)
	loop.interval = time.Hour
	_, err := loop.run(ctx, script(t, func(Poll) { cancel() }))
	assert.Equal(t, context.Canceled, err)
}

func TestErrorOfOnPollEndsTheWait(t *testing.T) {
	report, err := loopOver(func(int) {}, status.Installed).run(t.Context(), script(t))
	assert.Equal(t, errScriptEnded, err)
	assert.Equal(t, status.Installed, report.Phase)
}
