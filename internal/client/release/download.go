package release

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/ulikunitz/xz"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/iso"
)

// IsURL reports whether a base ISO is to be downloaded.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://")
}

// Download returns the path in the cache of the ISO at a URL. A query parameter
// sha256 gives its checksum after unpacking, and avoids the network once it is cached.
func (c *Client) Download(ctx context.Context, location string) (path string, err error) {
	address, err := url.Parse(location)
	if err != nil {
		return "", hint.New("the base ISO's URL is not valid", "percent-encode its special characters")
	}
	query := address.Query()
	want := strings.ToLower(query.Get("sha256"))
	if query.Has("sha256") {
		query.Del("sha256")
		address.RawQuery = query.Encode()
	}
	if path, ok := c.Cache.Find(want); ok {
		return path, nil
	}
	// Credentials and signed queries are secrets.
	shown := (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	err = c.retry(ctx, shown, func() (err error) {
		path, err = c.downloadOnce(ctx, address.String(), shown, want)
		return err
	})
	if err == nil || isFinal(err) {
		return path, err
	}
	if own, ok := errors.AsType[*hint.Error](err); ok {
		return "", fmt.Errorf("cannot download the base ISO %s: %w", shown, own)
	}
	_, cause := netcause.Of(err)
	if status := statusOf(err); status != 0 {
		cause = fmt.Sprintf("the server answers HTTP %d", status)
	}
	return "", hint.Errorf("cannot download the base ISO %s: %s", shown, cause).
		WithHint("check the URL, or use %s with a file", option.BaseISO)
}

func (c *Client) downloadOnce(ctx context.Context, address, shown, want string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := c.downloadTransport(request.URL.Host).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", &transport.Error{StatusCode: response.StatusCode}
	}
	validator := want + response.Header.Get("ETag") + response.Header.Get("Last-Modified")
	source := fmt.Sprint(address, validator, response.ContentLength)
	download, err := c.Cache.Begin(ctx, source, c.onWait)
	if err != nil {
		return "", err
	}
	defer download.Close()
	// An earlier bareboot cached downloads that were truncated.
	if path, _, ok := c.Cache.FindSource(source); ok && validator != "" && checkISO(path) == nil {
		return path, nil
	}
	c.Log.Info("Downloading the base ISO from " + shown)
	content, err := decompressed(c.counted(response.Body, response.ContentLength))
	if err != nil {
		return "", err
	}
	sum, err := download.Write(content)
	if err != nil {
		return "", err
	}
	if want != "" && sum != want {
		return "", finalError{checksumError(shown, sum, want, "correct the URL or its sha256")}
	}
	// Without a Content-Length, only the ISO's own size shows that it was truncated.
	switch err := checkISO(download.Path()); {
	case errors.Is(err, iso.ErrTruncated) && want == "" && response.ContentLength < 0:
		return "", io.ErrUnexpectedEOF
	case errors.Is(err, iso.ErrTruncated):
		return "", finalError{hint.Errorf("the base ISO %s is truncated on its server", shown).
			WithHint("put a complete RHCOS live ISO there")}
	case err != nil:
		return "", finalError{hint.Errorf("%s is %w", shown, iso.ErrNotLiveISO).WithHint("use the URL of an RHCOS live ISO")}
	}
	return download.Keep(sum)
}

func checkISO(path string) error {
	image, err := iso.Open(path)
	if err != nil {
		return err
	}
	return image.Close()
}

func decompressed(body io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(body, 256<<10)
	switch magic, _ := buffered.Peek(6); {
	case strings.HasPrefix(string(magic), "\x1f\x8b"):
		return gzip.NewReader(buffered)
	case string(magic) == "\xfd7zXZ\x00":
		return xz.NewReader(buffered)
	}
	return buffered, nil
}
