package preflight

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/httplog"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

func (c *checker) tangProbes() (probes []probe) {
	if encryption := c.Settings.DiskEncryption; encryption != nil {
		for _, server := range encryption.Servers {
			probes = append(probes, func(ctx context.Context) []status.Check { return c.checkTang(ctx, server) })
		}
	}
	return probes
}

// checkTang asks without a proxy, as a node's initramfs does.
func (c *checker) checkTang(ctx context.Context, server config.TangServer) []status.Check {
	about := subject{workflow.CheckTang, server.URL}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server.URL, "/")+"/adv", nil)
	if err != nil {
		return about.fromError(status.CheckFailed, err)
	}
	response, err := httplog.WithoutPath(&http.Transport{DisableKeepAlives: true}, c.Logger).RoundTrip(request)
	if err != nil {
		_, cause := netcause.Of(err)
		return about.notChecked("it does not answer this machine: "+cause, "check that the hosts reach it")
	}
	defer response.Body.Close()
	thumbprints, err := signingThumbprints(io.LimitReader(response.Body, 1<<20))
	switch {
	case err != nil:
		return about.failed(fmt.Sprintf("it answers with HTTP %d, and advertises no Tang keys", response.StatusCode), "correct the URL")
	case !slices.Contains(thumbprints, server.Thumbprint):
		// A key that it names here could be an impostor's.
		return about.failed("none of its signing keys has that thumbprint", "paste what `tang-show-keys` prints on that server")
	}
	return about.passed("it advertises the key with that thumbprint")
}

// signingThumbprints returns those of RFC 7638, by both hashes that clevis takes.
func signingThumbprints(advertisement io.Reader) (thumbprints []string, err error) {
	var signed struct{ Payload string }
	var set struct {
		Keys []struct {
			Crv, Kty, X, Y string
			Operations     []string `json:"key_ops"`
		}
	}
	readErr := json.NewDecoder(advertisement).Decode(&signed)
	payload, decodeErr := base64.RawURLEncoding.DecodeString(signed.Payload)
	if err := errors.Join(readErr, decodeErr, json.Unmarshal(payload, &set)); err != nil {
		return nil, err
	}
	for _, key := range set.Keys {
		if slices.Contains(key.Operations, "verify") {
			canonical, _ := json.Marshal(map[string]string{"crv": key.Crv, "kty": key.Kty, "x": key.X, "y": key.Y})
			short, long := sha1.Sum(canonical), sha256.Sum256(canonical)
			thumbprints = append(thumbprints, base64.RawURLEncoding.EncodeToString(short[:]), base64.RawURLEncoding.EncodeToString(long[:]))
		}
	}
	return thumbprints, nil
}
