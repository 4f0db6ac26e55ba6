package release

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/wait"
)

// resumable continues a download that is dropped or stalls. That is safe for a blob, which
// its digest checks, and for a file whose server sends a validator (ETag or Last-Modified).
func (c *Client) resumable(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusOK || request.Method != http.MethodGet {
			return response, err
		}
		body := &resumingBody{ReadCloser: response.Body, client: c, next: next, request: request}
		if blobPath.MatchString(request.URL.Path) {
			response.Body = body
		} else if validator := validatorOf(response); validator != "" {
			body.validator = validator
			response.Body = body
		}
		return response, nil
	})
}

func validatorOf(response *http.Response) string {
	return cmp.Or(response.Header.Get("ETag"), response.Header.Get("Last-Modified"))
}

type resumingBody struct {
	io.ReadCloser
	client  *Client
	next    http.RoundTripper
	request *http.Request
	// validator is empty for a blob.
	validator string
	// offset counts the bytes read. failures counts the tries since it was at mark.
	offset, mark int64
	failures     int
}

func (b *resumingBody) Read(p []byte) (int, error) {
	for {
		n, err := b.ReadCloser.Read(p)
		b.offset += int64(n)
		if err == nil || err == io.EOF {
			return n, err
		}
		if err := b.resume(err); err != nil || n > 0 {
			return n, err
		}
	}
}

func (b *resumingBody) resume(cause error) error {
	const tries, progress = 5, 64 << 10
	if b.offset-b.mark >= progress {
		b.mark = b.offset
		b.failures = 0
	}
	ctx := b.request.Context()
	for {
		kind, description := netcause.Of(cause)
		// A registry that restarts refuses connections for a moment.
		if ctx.Err() != nil || !isTransient(cause) && kind != netcause.Timeout && kind != netcause.Refused {
			return cause
		}
		b.failures++
		if b.failures > tries {
			return hint.Errorf("the download stops at byte %d in each of %d tries", b.offset, tries).
				WithHint("check the server and any proxy on the way")
		}
		b.client.Log.Warn(fmt.Sprintf("%s: %s; resuming at byte %d", b.request.URL.Host, description, b.offset))
		if err := wait.Sleep(ctx, b.client.retryPause(b.failures-1)); err != nil {
			return err
		}
		cause = b.reopen()
		if cause == nil {
			return nil
		}
	}
}

// reopen asks the first URL again, since a token or a signed redirect may have expired.
func (b *resumingBody) reopen() error {
	b.Close()
	request := b.request.Clone(b.request.Context())
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", b.offset))
	response, err := b.next.RoundTrip(request) //nolint:bodyclose // b.Close closes it
	if err != nil {
		return err
	}
	b.ReadCloser = response.Body
	isPartial := response.StatusCode == http.StatusPartialContent
	switch {
	case response.StatusCode >= http.StatusInternalServerError:
		return &transport.Error{StatusCode: response.StatusCode}
	case !isPartial && response.StatusCode != http.StatusOK: // some refuse a range without an end
		return errMustRestart
	case b.validator != "" && validatorOf(response) != b.validator:
		return errMustRestart
	case !isPartial: // the server ignores Range
		_, err := io.CopyN(io.Discard, response.Body, b.offset)
		return err
	case !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", b.offset)):
		return errMustRestart
	}
	return nil
}

func (c *Client) retryPause(try int) time.Duration {
	return time.Duration(try*try) * cmp.Or(c.firstRetryPause, 200*time.Millisecond)
}
