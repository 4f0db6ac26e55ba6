package redfish

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/format/bmcrecord"
)

// The limits of one recording.
const (
	maxRecordedRequests = 1000
	maxRecordedBytes    = 8 << 20
	maxRecordingTime    = 15 * time.Minute
)

var errRecordingIsFull = errors.New("the recording has reached its limit of requests or of size")

// Record makes every read that a Client can, and changes nothing. The recording is redacted, also of the names, and is of
// use whatever has failed. The errors are not redacted.
func Record(ctx context.Context, e Endpoint, names ...string) (bmcrecord.Recording, []error) {
	r := &recorder{origin: e.Address.Origin, statuses: map[string]int{}, secrets: []string{string(e.Password)}}
	r.Format, r.System = bmcrecord.Format, e.Address.System
	e.recorder, e.IsImpatient = r, true
	ctx, cancel := context.WithTimeout(ctx, maxRecordingTime)
	defer cancel()
	var problems []error
	err := With(ctx, e, func(c *Client) error {
		for _, read := range c.reads(ctx) {
			err := read()
			// A further try with a refused password would count towards locking the account.
			if IsRefusedLogin(err) || c.hang != nil || r.isFull || ctx.Err() != nil {
				return cmp.Or(err, c.hang, ctx.Err(), errRecordingIsFull)
			}
			if err != nil {
				problems = append(problems, err)
			}
		}
		return nil
	})
	if err != nil {
		problems = append(problems, err)
	}
	for _, problem := range problems {
		r.AddProblem(problem)
	}
	return r.Redacted(append([]string{e.Address.Host(), e.Username, e.Serial}, names...), r.secrets), problems
}

// reads has all that a Client reads after its login, and before or between its writes. What a boot needs comes first.
func (c *Client) reads(ctx context.Context) []func() error {
	readInfo := func(of action) error {
		if of.Info == "" {
			return nil
		}
		_, err := readAll[object](ctx, c, []link{{of.Info}})
		return during("read an action's parameters", err)
	}
	return []func() error{
		func() error {
			slots, err := c.requireSlots(ctx)
			for i := 0; i < len(slots) && err == nil; i++ {
				err = readInfo(slots[i].Actions.Insert)
			}
			return err
		},
		func() error { return readInfo(c.system.Actions.Reset) },
		func() error { return during("read the boot override", errorOf(c.settings(ctx))) },
		func() error {
			if !c.needsDellImport() {
				return nil
			}
			return during("read the iDRAC's attributes", errorOf(c.dellAttributes(ctx)))
		},
		func() error { return errorOf(c.Ports(ctx)) },
		func() error { return errorOf(c.Storage(ctx)) },
		func() error { return errorOf(c.Threads(ctx)) },
		func() error { return errorOf(c.Architecture(ctx)) },
	}
}

func errorOf[T any](_ T, err error) error { return err }

// recorder is a transport that keeps the replies. Of a request it keeps only the method and the path.
type recorder struct {
	bmcrecord.Recording
	next   http.RoundTripper
	origin string
	// statuses has the last status of each request.
	statuses       map[string]int
	secrets        []string
	requests, size int
	isFull         bool
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.requests++
	if r.isFull = r.isFull || r.requests > maxRecordedRequests; r.isFull {
		if request.Method == http.MethodDelete { // the session must still end
			return r.next.RoundTrip(request)
		}
		return nil, errRecordingIsFull
	}
	start := time.Now()
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(maxRecordedBytes-r.size+1)))
	if err != nil {
		return nil, err
	}
	reply := r.describe(request, response)
	reply.Milliseconds = time.Since(start).Milliseconds()
	r.size += len(body) + len(reply.Path)
	for _, value := range reply.Header {
		r.size += len(value)
	}
	if r.isFull = r.size > maxRecordedBytes; r.isFull && request.Method == http.MethodGet {
		return nil, errRecordingIsFull
	}
	// The body of a login or a logout is the session.
	if request.Method == http.MethodGet || response.StatusCode >= http.StatusBadRequest {
		reply.SetBody(body)
	}
	if key := reply.Method + " " + reply.Path; r.statuses[key] != reply.Status {
		r.statuses[key] = reply.Status
		r.Replies = append(r.Replies, reply)
	}
	copied := *response
	copied.Body = io.NopCloser(bytes.NewReader(body))
	return &copied, nil
}

// describe returns a reply without its body, and notes the secrets of the exchange.
func (r *recorder) describe(request *http.Request, response *http.Response) bmcrecord.Reply {
	reply := bmcrecord.Reply{Method: request.Method, Path: request.URL.RequestURI(), Status: response.StatusCode}
	reply.Header = map[string]string{}
	for _, name := range []string{"Allow", "Content-Type", "ETag", "Location", "Retry-After", "Server", "X-Auth-Token"} {
		if value := response.Header.Get(name); value != "" {
			reply.Header[name] = value
		}
	}
	r.addSecret(response.Header.Get("X-Auth-Token"))
	r.addSecret(strings.TrimPrefix(request.Header.Get("Authorization"), "Basic "))
	switch location := reply.Header["Location"]; {
	case request.Method == http.MethodDelete:
		reply.Path = r.withoutSession(reply.Path)
		delete(reply.Header, "Location")
	case location == "":
	case request.Method == http.MethodPost && response.StatusCode < http.StatusMultipleChoices:
		reply.Header["Location"] = r.withoutSession(location)
	case strings.HasPrefix(location, r.origin+"/"): // a replay has another origin
		reply.Header["Location"] = localPath(location)
	}
	if state := response.TLS; state != nil {
		r.TLS = tls.VersionName(state.Version) + " " + tls.CipherSuiteName(state.CipherSuite)
	}
	return reply
}

var lastSegment = regexp.MustCompile(`[^/]+/?$`)

func (r *recorder) withoutSession(path string) string {
	// Some BMCs number their sessions, and to mask a small number everywhere would garble the messages.
	if id := strings.TrimSuffix(lastSegment.FindString(path), "/"); len(id) >= 6 {
		r.addSecret(id)
	}
	return lastSegment.ReplaceAllString(path, bmcrecord.Masked)
}

func (r *recorder) addSecret(secret string) {
	if !slices.Contains(r.secrets, secret) {
		r.secrets = append(r.secrets, secret)
	}
}
