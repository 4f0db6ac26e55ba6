package provision

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/netcause"
)

const imageURLCheck = "image-url"

// checkURL reads a given URL as a BMC will, before any BMC is touched. Its errors do not quote it: its path may be its protection.
func (r *Run) checkURL(ctx context.Context) error {
	parsed, err := url.Parse(r.ImageURL)
	if err != nil || parsed.Host == "" || parsed.User != nil {
		return errors.New("--image-url is not a URL without a login; write it as in http://192.0.2.1/images/agent.iso")
	}
	if slices.Contains(r.plan.SkipChecks, imageURLCheck) {
		return nil
	}
	if !strings.HasSuffix(parsed.Path, ".iso") || strings.ContainsAny(r.ImageURL, "?=") || path.Dir(parsed.Path) == "/" || len(r.ImageURL) > 200 {
		r.warn("Some BMCs refuse this URL; the safest is short, has a folder, ends in .iso, and has no ? or =")
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" {
		r.warn("A URL of scheme %s is not checked", parsed.Scheme)
		return nil
	}
	err = ask(ctx, http.MethodHead, r.ImageURL, http.StatusOK)
	if err == nil {
		err = ask(ctx, http.MethodGet, r.ImageURL, http.StatusPartialContent)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("a BMC could not read --image-url: %w; serve it with HEAD and Range, and with no redirect or login, as %s does. If only the BMCs reach it, give --skip-check %s",
			err, "`bareboot agent serve`", imageURLCheck)
	}
	return ctx.Err()
}

func ask(ctx context.Context, method, address string, want int) error {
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
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		_, cause := netcause.Of(err)
		return errors.New(cause)
	}
	response.Body.Close()
	if response.StatusCode != want || method == http.MethodHead && response.ContentLength <= 0 {
		return fmt.Errorf("it answers %s with HTTP %d and length %d, where HTTP %d is needed", method, response.StatusCode, response.ContentLength, want)
	}
	return nil
}
