package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/wait"
)

// Durations, in ticks.
const (
	requestTimeout = 60
	firstPause     = 2
	longestPause   = 30
	// retryTimeout covers several of the 20 s that an iDRAC can need between operations.
	retryTimeout = 150
	// impatientTimeout covers two of them.
	impatientTimeout = 45
	// taskTimeout covers an import on a Dell, and an emulator that downloads the whole ISO.
	taskTimeout     = 600
	overrideTimeout = 10
	// lateTaskTimeout is how long an iDRAC may answer 404 for a job that it has just made.
	lateTaskTimeout = 45
)

type object = map[string]any

type request struct {
	method, path string
	body         any
	ifMatch      string
	// isAnonymous leaves out the credentials.
	isAnonymous bool
	// outlivesContext waits for the reply even after an interrupt.
	outlivesContext bool
	// timeout replaces requestTimeout.
	timeout int
	// retriesServerErrors is for a write that a BMC fails while it is still busy with the last.
	retriesServerErrors bool
	// retriesConflict is for a reset: an iDRAC 10 refuses to power on for up to a minute after a power-off.
	retriesConflict bool
	// isDone is called before a write is sent again after a conflict or a lost reply, and while its task is not found.
	isDone func() bool
	// needsTask is for a write whose result cannot be read back.
	needsTask bool
}

func (c *Client) ticks(n int) time.Duration { return time.Duration(n) * c.endpoint.Tick }

// retry repeats a request for as long as its failure is retryable.
func (c *Client) retry(ctx context.Context, r request) (reply, error) {
	if c.hang != nil && r.method != http.MethodDelete { // the session is still worth ending
		return reply{}, c.hang
	}
	sendCtx := ctx
	if r.outlivesContext {
		sendCtx = context.WithoutCancel(ctx)
	}
	end := time.Now().Add(c.ticks(retryTimeout))
	if c.endpoint.IsImpatient {
		end = time.Now().Add(c.ticks(impatientTimeout))
	}
	backoff := c.ticks(firstPause)
	for tries := 1; ; tries++ {
		answer, err := c.send(sendCtx, r)
		if err == nil || !c.isRetryable(r, err, tries) || time.Now().After(end) {
			return answer, c.giveUp(r, err)
		}
		pause := cmp.Or(answer.retryAfter(c.endpoint.Tick), backoff)
		if err := wait.Sleep(ctx, min(pause, time.Until(end))); err != nil {
			return reply{}, err
		}
		mayHaveWorked := statusOf(err) == 0 || statusOf(err) == http.StatusConflict
		if mayHaveWorked && r.isDone != nil && r.isDone() {
			return reply{status: http.StatusNoContent}, nil
		}
		backoff = min(2*backoff, c.ticks(longestPause))
	}
}

// giveUp explains the result of a request's last try.
func (c *Client) giveUp(r request, err error) error {
	err = c.explain(err)
	if c.endpoint.IsImpatient && errors.Is(err, ErrUnreachable) {
		c.hang = err
		if c.hasAnswered && r.method == http.MethodPost { // the login may have worked
			c.warnOpenSession()
		}
	}
	return err
}

func (c *Client) isRetryable(r request, err error, tries int) bool {
	if rejected, ok := errors.AsType[*httpError](err); ok {
		return rejected.isRetryable(r) && (!c.endpoint.IsImpatient || rejected.isBusy() || tries < 3)
	}
	switch kind, _ := netcause.Of(err); {
	case kind == netcause.Timeout && c.endpoint.IsImpatient:
		return false
	case kind == netcause.Other || kind == netcause.TLS || kind == netcause.DNS:
		return false
	case !c.hasAnswered: // an address that has never answered is more likely wrong than busy
		return tries < 2 || kind == netcause.Dropped && tries < 4
	}
	return true
}

// call sends a request until it is answered, and logs in again once if the session has expired.
func (c *Client) call(ctx context.Context, r request) (reply, error) {
	answer, err := c.retry(ctx, r)
	if statusOf(err) != http.StatusUnauthorized || c.session == nil {
		return answer, err
	}
	if err := c.renew(ctx); err != nil {
		return reply{}, err
	}
	return c.retry(ctx, r)
}

// get decodes a resource. A value of the wrong type is left out.
func (c *Client) get(ctx context.Context, path string, into any) error {
	answer, err := c.call(ctx, request{method: http.MethodGet, path: path})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(answer.body, into); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return fmt.Errorf("%s: %w", path, errInvalidReply)
	}
	return nil
}

// patch tries each form of If-Match that some BMC insists on.
func (c *Client) patch(ctx context.Context, r request) (err error) {
	r.method = http.MethodPatch
	fresh := func(tag string) string { return tag }
	for _, form := range []func(string) string{
		fresh, fresh,
		func(tag string) string { return strings.TrimPrefix(tag, "W/") },
		func(tag string) string { return strings.Trim(strings.TrimPrefix(tag, "W/"), `"`) },
		func(string) string { return "" },
	} {
		current, getErr := c.call(ctx, request{method: http.MethodGet, path: r.path})
		if getErr != nil {
			return getErr
		}
		var body struct {
			ETag string `json:"@odata.etag"`
		}
		_ = json.Unmarshal(current.body, &body)
		r.ifMatch = form(cmp.Or(current.header.Get("ETag"), body.ETag))
		err = c.write(ctx, r)
		if statusOf(err) != http.StatusPreconditionFailed && statusOf(err) != http.StatusPreconditionRequired {
			break
		}
	}
	return err
}

// await polls until a change shows, and returns failure if it does not in time.
func (c *Client) await(ctx context.Context, timeout int, failure error, isDone func() (bool, error)) error {
	for end := time.Now().Add(c.ticks(timeout)); ; {
		if done, err := isDone(); done || err != nil {
			return err
		}
		if time.Now().After(end) {
			return failure
		}
		if err := wait.Sleep(ctx, c.ticks(1)); err != nil {
			return err
		}
	}
}

// orFalse turns a check of the state into a request's isDone.
func orFalse(check func() (bool, error)) func() bool {
	return func() bool {
		done, err := check()
		return done && err == nil
	}
}
