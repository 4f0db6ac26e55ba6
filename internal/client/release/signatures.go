package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/util/netcause"
)

// Signatures returns the OpenPGP signatures that a store has for a release. They are not verified.
func (c *Client) Signatures(ctx context.Context, store, digest string) (signatures [][]byte, err error) {
	for n := 1; n <= releasesig.MaxCount; n++ {
		var signature []byte
		err := c.retry(ctx, "the signature store", func() (err error) {
			signature, err = c.fetchSignature(ctx, strings.TrimSuffix(store, "/")+"/"+releasesig.Path(digest, n))
			return err
		})
		if err != nil {
			_, cause := netcause.Of(err)
			return signatures, errors.New(cause)
		}
		if signature == nil {
			break
		}
		signatures = append(signatures, signature)
	}
	return signatures, nil
}

// fetchSignature returns nil if there is none.
func (c *Client) fetchSignature(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent)
	response, err := c.downloadTransport(request.URL.Host).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, releasesig.MaxSize))
	case http.StatusNotFound:
		return nil, nil
	}
	return nil, fmt.Errorf("it answers HTTP %d", response.StatusCode)
}
