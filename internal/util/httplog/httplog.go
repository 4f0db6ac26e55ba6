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

// Message is that of every record.
const Message = "HTTP request"

// Transport logs one Debug record for each request that next sends. The logger is
// asked for at each request, so that it can be set later, and may be nil.
func Transport(next http.RoundTripper, logger func() *slog.Logger) http.RoundTripper {
	return transport{next, logger, maskedURL}
}

// WithoutPath is Transport for a URL whose whole path may be its protection.
func WithoutPath(next http.RoundTripper, logger *slog.Logger) http.RoundTripper {
	return transport{next, func() *slog.Logger { return logger }, func(request *http.Request) string {
		return request.URL.Scheme + "://" + request.URL.Host + "/<masked>"
	}}
}

type transport struct {
	next    http.RoundTripper
	logger  func() *slog.Logger
	showURL func(*http.Request) string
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
	logger.DebugContext(request.Context(), Message,
		"method", request.Method, "url", t.showURL(request), outcome, "duration", time.Since(start).Round(time.Millisecond))
	return response, err
}

var (
	// sessionID matches what follows the collection of Redfish sessions.
	sessionID = regexp.MustCompile(`(?i)(/sessions/).+`)
	// mediaToken matches the first path segment on the media server: its token, or the hash of it.
	mediaToken = regexp.MustCompile(`(://[^/\s]+/)(?:[0-9a-f]{16}|[a-z2-7]{26,})\b`)
	// lastSegment is masked in a DELETE, which ends a session wherever the BMC keeps it.
	lastSegment = regexp.MustCompile(`(/)[^/]+/?$`)
)

const mask = "$1<masked>"

// MaskMediaURLs hides the secret part of the media server's URLs in a text.
func MaskMediaURLs(text string) string { return mediaToken.ReplaceAllString(text, mask) }

func maskedURL(request *http.Request) string {
	path := sessionID.ReplaceAllString(request.URL.EscapedPath(), mask)
	if request.Method == http.MethodDelete {
		path = lastSegment.ReplaceAllString(path, mask)
	}
	return MaskMediaURLs(request.URL.Scheme + "://" + request.URL.Host + path)
}
