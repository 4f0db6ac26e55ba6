package redfish

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bareboot/bareboot/internal/util/httplog"
)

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

// wire lies under gofish, which binds one context for good and drops the
// headers of an error. It carries one request at a time.
type wire struct {
	transport http.RoundTripper
	ctx       context.Context
	last      reply
}

var errRedirect = errors.New("it redirects the request elsewhere, where the login is not sent")

func newWire(e Endpoint) (*wire, *http.Client) {
	// No proxy: the login goes to the BMC alone.
	w := &wire{transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSClientConfig: e.TLS, TLSHandshakeTimeout: 20 * time.Second,
		DisableKeepAlives:  true,
		DisableCompression: true, // a compressed reply has a weak ETag
	}}
	logged := httplog.Transport(w, func() *slog.Logger { return e.Logger })
	return w, &http.Client{Transport: logged, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if first := before[0]; originOf(next.URL) != originOf(first.URL) || next.Method != first.Method || len(before) > 5 {
			return errRedirect
		}
		return nil
	}}
}

func originOf(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), port)
}

func (w *wire) RoundTrip(request *http.Request) (*http.Response, error) {
	const maxReply = 8 << 20
	w.last = reply{}
	response, err := w.transport.RoundTrip(request.WithContext(w.ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return nil, err
	}
	w.last = reply{response.StatusCode, response.Header, body}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

// localPath drops a link's host, so that every request goes to the BMC's own origin.
func localPath(link string) string {
	parsed, err := url.Parse(link)
	if err != nil || parsed.Opaque != "" {
		return "/"
	}
	return (&url.URL{Path: "/"}).ResolveReference(&url.URL{Path: parsed.Path, RawPath: parsed.RawPath, RawQuery: parsed.RawQuery}).RequestURI()
}
