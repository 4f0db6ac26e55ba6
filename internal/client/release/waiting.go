package release

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
)

const (
	// coldCacheLimit is how long a registry may take to start on a blob.
	coldCacheLimit = 30 * time.Minute
	// commitLimit is how long a registry may take to store what it was sent.
	commitLimit = 10 * time.Minute
	// pauseLimit is the longest Retry-After that is waited for.
	pauseLimit = 5 * time.Minute
)

var (
	blobPath     = regexp.MustCompile(`^/v2/.+/blobs/sha256:`)
	errColdCache = hint.Errorf("it sent nothing of a layer for %v", coldCacheLimit).
			WithHint("if it is a pull-through cache, try again when it has fetched the release")
)

// withStallLimit fails a request whose server falls silent. A limit on the whole
// request would also fail a large download on a slow link.
func (c *Client) withStallLimit(next http.RoundTripper) http.RoundTripper {
	limit := cmp.Or(c.IdleTimeout, 20*time.Second)
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithCancelCause(request.Context())
		body := &watchedBody{ctx: ctx, cancel: cancel, limit: limit}
		body.timer = time.AfterFunc(limit, func() { cancel(os.ErrDeadlineExceeded) })
		if request.Method == http.MethodGet && blobPath.MatchString(request.URL.Path) && request.Header.Get("Range") == "" {
			body.timer.Stop()
			defer c.awaitColdCache(request.URL.Host, limit, cancel)()
		}
		request = request.WithContext(ctx)
		if request.Body != nil && request.Body != http.NoBody {
			request.Body = watchedUpload(request.Body, body.timer, limit)
		} else if request.Method == http.MethodPut {
			body.timer.Reset(commitLimit)
		}
		response, err := next.RoundTrip(request)
		if err != nil {
			defer body.release()
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		body.ReadCloser = response.Body
		size := int64(256 << 10)
		if response.ContentLength >= 0 {
			size = min(size, response.ContentLength)
		}
		buffered := bufio.NewReaderSize(body, int(size))
		response.Body = readCloser{buffered, body}
		if response.StatusCode == http.StatusOK {
			// A cache may send the headers long before the first byte.
			body.isUntimed = true
			_, _ = buffered.Peek(1)
			body.isUntimed = false
		}
		body.timer.Stop()
		return response, nil
	})
}

// watchedUpload puts a timer off for as long as the server takes what is sent.
func watchedUpload(body io.ReadCloser, timer *time.Timer, limit time.Duration) io.ReadCloser {
	return readCloser{readerFunc(func(p []byte) (int, error) {
		timer.Stop()
		n, err := body.Read(p)
		if err == nil {
			timer.Reset(limit)
		} else {
			timer.Reset(commitLimit)
		}
		return n, err
	}), body}
}

// awaitColdCache allows for a pull-through cache, which sends nothing until it has the whole blob.
func (c *Client) awaitColdCache(host string, silence time.Duration, cancel context.CancelCauseFunc) (stop func()) {
	notice := time.AfterFunc(silence, func() {
		c.Log.Info(fmt.Sprintf("%s has not started to send a layer. A pull-through cache first fetches all of it; waiting up to %v",
			host, coldCacheLimit))
	})
	end := time.AfterFunc(coldCacheLimit, func() { cancel(errColdCache) })
	return func() {
		notice.Stop()
		end.Stop()
	}
}

type readCloser struct {
	io.Reader
	io.Closer
}

// watchedBody runs its timer only during a read, so that a slow disk is no stall.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
	// isUntimed is set while the request's own limit still applies.
	isUntimed bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if !b.isUntimed {
		b.timer.Reset(b.limit)
		defer b.timer.Stop()
	}
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

func (b *watchedBody) release() {
	b.timer.Stop()
	b.cancel(nil)
}

// honorRetryAfter pauses for a server that is rate-limiting or that names a time to come back.
func (c *Client) honorRetryAfter(next http.RoundTripper) http.RoundTripper {
	const tries = 6
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		for try := 1; ; try++ {
			response, err := next.RoundTrip(request)
			if err != nil {
				return nil, err
			}
			pause, hasRetryAfter := retryAfter(response.Header.Get("Retry-After"))
			status := response.StatusCode
			isBusy := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable && hasRetryAfter
			if !isBusy {
				return response, nil
			}
			response.Body.Close()
			if !hasRetryAfter {
				pause = time.Second << try
			}
			if pause > pauseLimit {
				return nil, hint.Errorf("it answers HTTP %d, and asks for a pause of %v", status, pause).WithHint("try again then")
			}
			if try == tries {
				return nil, hint.Errorf("it still answers HTTP %d after %d tries", status, tries).
					WithHint("try again later, or raise its rate limit")
			}
			c.Log.Info(fmt.Sprintf("%s is busy (HTTP %d); trying again in %v", request.URL.Host, status, pause))
			if err := wait.Sleep(request.Context(), pause); err != nil {
				return nil, err
			}
			if request, err = rewound(request); err != nil {
				return nil, err
			}
		}
	})
}

// retryAfter reads a number of seconds, or a date.
func retryAfter(header string) (pause time.Duration, ok bool) {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(header)
	return max(time.Until(date), 0).Truncate(time.Second) + time.Second, err == nil
}
