package redfish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/netcause"
)

// Times, in ticks.
const (
	requestLimit = 60
	firstPause   = 2
	longestPause = 30
	// patience covers several of the 20 s that an iDRAC can need between operations.
	patience = 150
	// taskLimit covers an import on a Dell, and an emulator that downloads the whole ISO.
	taskLimit     = 600
	overrideLimit = 10
	// lateTaskLimit is how long an iDRAC may answer 404 for a job that it has just made.
	lateTaskLimit = 45
)

type object = map[string]any

type request struct {
	method, path string
	body         any
	ifMatch      string
	// limit replaces requestLimit.
	limit int
	// retriesServerErrors is for a write that a BMC fails while it is still busy with the last.
	retriesServerErrors bool
	// retriesConflict is for a reset: an iDRAC 10 refuses to power on for up to a minute after a power-off.
	retriesConflict bool
	// isDone is asked before a write is sent again after a conflict or a lost reply, and while its task is not found.
	isDone func() bool
	// needsTask is for a write whose result cannot be read back.
	needsTask bool
}

var errUnreadable = errors.New("its reply is not the JSON that Redfish describes")

func (c *Client) ticks(n int) time.Duration { return time.Duration(n) * c.endpoint.Tick }

// exchange runs one call of gofish.
func (c *Client) exchange(ctx context.Context, limit int, call func() error) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, max(c.ticks(limit), 5*time.Second))
	defer cancel()
	c.wire.ctx, c.wire.last = ctx, reply{}
	err := call()
	switch last := c.wire.last; {
	case err == nil || last.status == 0 || errors.Is(err, errRedirect):
		return last, err
	case last.status >= http.StatusMultipleChoices:
		_, credentials := c.credentials()
		return last, newRefusal(last, string(c.endpoint.Password), credentials)
	default:
		return last, errUnreadable
	}
}

func (c *Client) send(ctx context.Context, r request) (reply, error) {
	name, value := c.credentials()
	headers := map[string]string{name: value, "OData-Version": "4.0"}
	if r.ifMatch != "" {
		headers["If-Match"] = r.ifMatch
	}
	var body io.ReadSeeker
	var contentType string
	if r.body != nil {
		text, err := json.Marshal(r.body)
		if err != nil {
			return reply{}, err
		}
		body, contentType = bytes.NewReader(text), "application/json"
	}
	return c.exchange(ctx, cmp.Or(r.limit, requestLimit), func() error {
		_, err := c.api.RunRawRequestWithHeaders(r.method, localPath(r.path), body, contentType, headers) //nolint:bodyclose // the wire has closed it
		return err
	})
}

// retry repeats a try for as long as its failure may pass.
func (c *Client) retry(ctx context.Context, r request, try func() (reply, error)) (reply, error) {
	end := time.Now().Add(c.ticks(patience))
	for n, pause := 1, c.ticks(firstPause); ; n, pause = n+1, min(2*pause, c.ticks(longestPause)) {
		answer, err := try()
		if err == nil || !c.mayPass(r, err, n) || time.Now().After(end) {
			return answer, c.explain(err)
		}
		if err := sleep(ctx, min(cmp.Or(answer.retryAfter(c.endpoint.Tick), pause), time.Until(end))); err != nil {
			return reply{}, err
		}
		if (statusOf(err) == 0 || statusOf(err) == http.StatusConflict) && r.isDone != nil && r.isDone() {
			return reply{status: http.StatusNoContent}, nil
		}
	}
}

func (c *Client) mayPass(r request, err error, tries int) bool {
	if refused, ok := errors.AsType[*refusal](err); ok {
		isServerError := refused.status >= http.StatusInternalServerError && refused.status != http.StatusNotImplemented
		isConflict := r.retriesConflict && refused.status == http.StatusConflict && refused.mentions("ActionParameterValueConflict")
		return !refused.isFinal() && (refused.isBusy() || isConflict || isServerError && (r.method == http.MethodGet || r.retriesServerErrors))
	}
	switch kind, _ := netcause.Of(err); {
	case kind == netcause.Other || kind == netcause.TLS || kind == netcause.DNS:
		return false
	case c.api == nil: // an address that has never answered is more likely wrong than busy
		return tries < 2 || kind == netcause.Dropped && tries < 4
	}
	return true
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}

// call sends a request until it is answered, and logs in again once if the session has lapsed.
func (c *Client) call(ctx context.Context, r request) (reply, error) {
	try := func() (reply, error) { return c.send(ctx, r) }
	answer, err := c.retry(ctx, r, try)
	if statusOf(err) != http.StatusUnauthorized || c.session == nil {
		return answer, err
	}
	if err := c.renew(ctx); err != nil {
		return reply{}, err
	}
	return c.retry(ctx, r, try)
}

// get decodes a resource. A value of the wrong type is left out.
func (c *Client) get(ctx context.Context, path string, into any) error {
	answer, err := c.call(ctx, request{method: http.MethodGet, path: path})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(answer.body, into); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return fmt.Errorf("%s: %w", path, errUnreadable)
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
		if err = c.write(ctx, r); statusOf(err) != http.StatusPreconditionFailed && statusOf(err) != http.StatusPreconditionRequired {
			break
		}
	}
	return err
}

// await polls until a change shows.
func (c *Client) await(ctx context.Context, limit int, failure string, isDone func() (bool, error)) error {
	for end := time.Now().Add(c.ticks(limit)); ; {
		if done, err := isDone(); done || err != nil {
			return err
		}
		if time.Now().After(end) {
			return errors.New(failure)
		}
		if err := sleep(ctx, c.ticks(1)); err != nil {
			return err
		}
	}
}

// orFalse turns a look at the state into a request's isDone.
func orFalse(look func() (bool, error)) func() bool {
	return func() bool {
		done, err := look()
		return done && err == nil
	}
}
