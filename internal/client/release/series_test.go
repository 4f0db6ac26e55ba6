package release_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

func TestNewestPatch(t *testing.T) {
	t.Parallel()
	pages := [][]string{
		{"4.2.30-x86_64", "4.20.9-x86_64", "4.20.11-aarch64", "4.20.12-multi", "4.20.13-multi-x86_64", "4.20.14", "4.20.0-okd-scos.9"},
		{"4.20.10-x86_64", "4.20.15-rc.1-x86_64", "4.21.0-ec.3-x86_64", "sha256-00.sig", "4.20.0-okd-scos.10", "4.20.0-okd-scos.ec.11"},
	}
	host := serveOn(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		tags := pages[1]
		if r.URL.Path != "/v2/ocp/release/tags/list" {
			tags = nil
		} else if r.URL.Query().Get("last") == "" {
			tags = pages[0]
			w.Header().Set("Link", fmt.Sprintf(`<%s?last=x>; rel="next"`, r.URL.Path))
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"tags": tags})
	})
	mirrors := []string{host + "/empty", host + "/ocp/release"}
	client := &release.Client{Log: slog.New(slog.DiscardHandler), Mirrors: mirror.Rules{
		{Source: releasetest.ReleaseSource, Mirrors: mirrors}, {Source: "quay.io/okd/scos-release", Mirrors: mirrors},
	}}
	for request, want := range map[release.Request]string{
		{Name: "4.20", Architecture: "x86_64"}:          "4.20.10",
		{Name: "v4.20", Architecture: "aarch64"}:        "4.20.11",
		{Name: "4.20-aarch64", Architecture: "aarch64"}: "4.20.11-aarch64",
		{Name: "4.20-multi", Architecture: "x86_64"}:    "4.20.12-multi",
		{Name: "4.20-okd", Architecture: "x86_64"}:      "4.20.0-okd-scos.10",
		{Name: "4.20.1", Architecture: "x86_64"}:        "4.20.1",
	} {
		newest, err := client.Newest(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, want, newest.Name)
	}
	_, err := client.Newest(t.Context(), release.Request{Name: "4.21", Architecture: "x86_64"})
	assert.ErrorContains(t, err, "it has no tag of a final release such as 4.21.N-x86_64")
}

func TestALockHoldsItsSeries(t *testing.T) {
	t.Parallel()
	client, exact := mirrored(t, releasetest.Release{Version: "4.20.2"})
	locked, err := client.Resolve(t.Context(), release.Request{Name: "4.20", Architecture: "x86_64"})
	require.NoError(t, err)
	assert.Equal(t, exact.Image, locked.Image)
	for name, want := range map[string]bool{
		"4.20": true, "4.20.2": true, "4.20.3": false, "4.2": false, "4.21": false, "4.20-multi": false, "4.20-okd": false,
	} {
		assert.Equal(t, want, locked.Satisfies(release.Request{Name: name, Architecture: "x86_64"}), name)
		assert.Equal(t, want, exact.Satisfies(release.Request{Name: name, Architecture: "x86_64"}), name)
	}
}
