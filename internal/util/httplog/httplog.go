// Package httplog writes the debug trace of HTTP requests. It never logs headers,
// bodies, credentials in a URL or a query, any of which can hold a secret.
package httplog

import (
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/bareboot/bareboot/internal/util/netcause"
)

// Transport logs one Debug record for each request that next sends. The logger is
// asked for at each request, so that it can be set later, and may be nil.
func Transport(next http.RoundTripper, logger func() *slog.Logger) http.RoundTripper {
	return transport{next, logger}
}

type transport struct {
	next   http.RoundTripper
	logger func() *slog.Logger
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	logger := t.logger()
	if logger == nil || !logger.Enabled(request.Context(), slog.LevelDebug) {
		return t.next.RoundTrip(request)
	}
	start := time.Now()
	response, err := t.next.RoundTrip(request)
	var outcome slog.Attr
	if err != nil {
		_, cause := netcause.Of(err)
		outcome = slog.String("cause", cause)
	} else {
		outcome = slog.Int("status", response.StatusCode)
	}
	logger.DebugContext(request.Context(), "HTTP request",
		"method", request.Method, "url", maskedURL(request), outcome, "duration", time.Since(start).Round(time.Millisecond))
	return response, err
}

var (
	// sessionID matches what follows the collection of Redfish sessions.
	sessionID = regexp.MustCompile(`(?i)(/sessions/).+`)
	// mediaToken matches the first path segment on the media server: its token, or the hash of it.
	mediaToken = regexp.MustCompile(`^(/)(?:[0-9a-f]{16}|[a-z2-7]{26,})\b`)
	// lastSegment is masked in a DELETE, which ends a session wherever the BMC keeps it.
	lastSegment = regexp.MustCompile(`(/)[^/]+/?$`)
)

func maskedURL(request *http.Request) string {
	const mask = "$1<masked>"
	path := sessionID.ReplaceAllString(request.URL.EscapedPath(), mask)
	path = mediaToken.ReplaceAllString(path, mask)
	if request.Method == http.MethodDelete {
		path = lastSegment.ReplaceAllString(path, mask)
	}
	return request.URL.Scheme + "://" + request.URL.Host + path
}
