package provision

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/httplog"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
)

// UseImageURL reads the user's URL as a BMC will, before any BMC is touched.
// Its errors do not quote the URL, whose path may be its protection.
func (r *Run) UseImageURL(ctx context.Context) error {
	r.url = r.Boot.ImageURL
	parsed, err := url.Parse(r.url)
	if err != nil || parsed.Host == "" || parsed.User != nil {
		return hint.Errorf("%s must be a URL without credentials", option.ImageURL).
			WithHint("write it as in http://192.0.2.1/images/agent.iso")
	}
	if r.Skips(workflow.CheckImageURL) {
		return nil
	}
	if !strings.HasSuffix(parsed.Path, ".iso") || strings.ContainsAny(r.url, "?=") || path.Dir(parsed.Path) == "/" || len(r.url) > 200 {
		r.Warnf("Some BMCs refuse this URL; the safest is short, has a directory, ends in .iso, and has no ? or =")
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" {
		r.Warnf("A URL of scheme %s is not checked", parsed.Scheme)
		return nil
	}
	if err := r.readAsBMC(ctx, r.url); err != nil && ctx.Err() == nil {
		return hint.Errorf("a BMC could not read %s: %w", option.ImageURL, err).
			WithHint("serve it with HEAD and Range, and with no redirect or authentication, as `bareboot agent serve` does. "+
				"If only the BMCs reach it, use %s", option.SkipChecks.Is(workflow.CheckImageURL))
	}
	return ctx.Err()
}

func (r *Run) readAsBMC(ctx context.Context, address string) error {
	if err := r.expectStatus(ctx, http.MethodHead, address, http.StatusOK); err != nil {
		return err
	}
	return r.expectStatus(ctx, http.MethodGet, address, http.StatusPartialContent)
}

func (r *Run) expectStatus(ctx context.Context, method, address string, want int) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return err
	}
	if want == http.StatusPartialContent {
		request.Header.Set("Range", "bytes=0-0")
	}
	// Nothing is sent or kept, and whether to trust the server is the BMC's own setting.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := httplog.WithoutPath(transport, r.Logger).RoundTrip(request)
	if err != nil {
		_, cause := netcause.Of(err)
		return errors.New(cause)
	}
	response.Body.Close()
	if response.StatusCode != want || method == http.MethodHead && response.ContentLength <= 0 {
		return fmt.Errorf("it answers %s with HTTP %d and length %d, where HTTP %d is needed",
			method, response.StatusCode, response.ContentLength, want)
	}
	return nil
}
