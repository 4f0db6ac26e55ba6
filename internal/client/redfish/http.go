package redfish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bareboot/bareboot/internal/util/httplog"
	"github.com/bareboot/bareboot/internal/util/netcause"
)

var (
	errRedirect     = errors.New("the BMC redirects the request elsewhere, where the credentials are not sent")
	errInvalidReply = errors.New("the BMC's reply is not valid Redfish JSON")
)

func newHTTPClient(e Endpoint) *http.Client {
	// No proxy: the credentials go to the BMC alone.
	direct := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     e.TLS,
		TLSHandshakeTimeout: 20 * time.Second,
		DisableKeepAlives:   true,
		DisableCompression:  true, // a compressed reply has a weak ETag
	}
	transport := httplog.Transport(netcause.Transport(direct), func() *slog.Logger { return e.Logger })
	if e.recorder != nil {
		e.recorder.next, transport = transport, e.recorder
	}
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	first := before[0]
	if originOf(next.URL) != originOf(first.URL) || next.Method != first.Method || len(before) > 5 {
		return errRedirect
	}
	return nil
}

func originOf(u *url.URL) string {
	defaultPort := "80"
	if u.Scheme == "https" {
		defaultPort = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
}

// localPath drops a link's host, so that every request goes to the BMC's own origin.
func localPath(link string) string {
	parsed, err := url.Parse(link)
	if err != nil || parsed.Opaque != "" {
		return "/"
	}
	relative := &url.URL{Path: parsed.Path, RawPath: parsed.RawPath, RawQuery: parsed.RawQuery}
	return (&url.URL{Path: "/"}).ResolveReference(relative).RequestURI()
}

// send sends a request once. A reply that is not a success is returned with an *httpError.
func (c *Client) send(ctx context.Context, r request) (reply, error) {
	const maxReplySize = 8 << 20
	ctx, cancel := context.WithTimeout(ctx, max(c.ticks(cmp.Or(r.timeout, requestTimeout)), 5*time.Second))
	defer cancel()
	httpRequest, err := c.newRequest(ctx, r)
	if err != nil {
		return reply{}, err
	}
	response, err := c.http.Do(httpRequest)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize))
	if err != nil {
		return reply{}, err
	}
	answer := reply{response.StatusCode, response.Header, body}
	switch answer.status {
	case http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent:
		return answer, nil
	}
	if answer.status < http.StatusMultipleChoices {
		return answer, errInvalidReply
	}
	_, credentials := c.credentials()
	return answer, newHTTPError(answer, string(c.endpoint.Password), credentials)
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	header := http.Header{"Accept": {"application/json"}, "User-Agent": {"bareboot"}}
	if !r.isAnonymous {
		header.Set(c.credentials())
		header.Set("OData-Version", "4.0")
	}
	if r.ifMatch != "" {
		header.Set("If-Match", r.ifMatch)
	}
	var body io.Reader
	if r.body != nil {
		text, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(text)
		header.Set("Content-Type", "application/json")
	}
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, c.endpoint.Address.Origin+localPath(r.path), body)
	if err != nil {
		return nil, err
	}
	httpRequest.Header = header
	return httpRequest, nil
}

// reply is a whole HTTP response.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// retryAfter returns the pause that the BMC asks for, or zero.
func (r reply) retryAfter(tick time.Duration) time.Duration {
	value := r.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 20); err == nil {
		return time.Duration(seconds) * tick
	}
	if date, err := http.ParseTime(value); err == nil {
		// The BMC's clock may be far from ours.
		if now, err := http.ParseTime(r.header.Get("Date")); err == nil {
			return max(date.Sub(now), 0)
		}
		return max(time.Until(date), 0)
	}
	return 0
}
