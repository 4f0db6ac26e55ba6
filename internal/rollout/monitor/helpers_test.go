package monitor

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
	"github.com/bareboot/bareboot/pkg/version"
)

func hostID(name, role, mac, address string) assetdir.HostID {
	host := assetdir.HostID{Name: name, Role: role}
	if mac != "" {
		host.MACs = []string{mac}
	}
	if address != "" {
		host.Addresses = []netip.Addr{netip.MustParseAddr(address)}
	}
	return host
}

func release(t *testing.T) version.Version {
	parsed, err := version.Parse("4.20.2")
	require.NoError(t, err)
	return parsed
}

// clock is a time that only the test moves.
type clock struct{ time.Time }

// newClock starts a day after the conditions of kubetest last changed.
func newClock() *clock                   { return &clock{time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)} }
func (c *clock) now() time.Time          { return c.Time }
func (c *clock) advance(d time.Duration) { c.Time = c.Add(d) }

// logBuffer collects a logger's output.
type logBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(data)
}

func (b *logBuffer) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (b *logBuffer) count(text string) int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return strings.Count(b.text.String(), text)
}

var errScriptEnded = errors.New("the wait outlasted the script")

// script returns an onPoll that runs one step after each poll, and ends the wait if there is none left.
func script(t *testing.T, steps ...func(Poll)) func(Poll) error {
	t.Cleanup(func() { require.Empty(t, steps, "the wait ended before the script") })
	return func(poll Poll) error {
		if len(steps) == 0 {
			return errScriptEnded
		}
		step := steps[0]
		steps = steps[1:]
		step(poll)
		return nil
	}
}

func nothing(Poll) {}

// deadline is a context that times out when the test calls expire.
type deadline struct {
	context.Context
	done chan struct{}
}

func newDeadline() deadline              { return deadline{context.Background(), make(chan struct{})} }
func (d deadline) expire(Poll)           { close(d.done) }
func (d deadline) Done() <-chan struct{} { return d.done }

func (d deadline) Err() error {
	select {
	case <-d.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func problemIDs(problems []status.Problem) (ids []string) {
	for _, problem := range problems {
		ids = append(ids, problem.ID)
	}
	return ids
}

// hostStatuses returns "name=status" for each host, joined by spaces.
func hostStatuses(report status.Report) string {
	var pairs []string
	for _, host := range report.Hosts {
		pairs = append(pairs, host.Name+"="+host.Status)
	}
	return strings.Join(pairs, " ")
}

func statusError(t *testing.T, err error) *status.Error {
	failure, ok := errors.AsType[*status.Error](err)
	require.True(t, ok, "want a *status.Error, got %v", err)
	return failure
}
