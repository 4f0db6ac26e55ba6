package registry

import (
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

func FuzzServeHTTP(f *testing.F) {
	const outside, layer = "OUTSIDE", "0123456789"
	manifest := `{"schemaVersion":2,"config":{"digest":"` + bundle.DigestOf([]byte(layer)) + `","size":10}}`
	blobs, archive, parent := map[string]string{}, bundletest.Archive{}, f.TempDir()
	for _, content := range []string{layer, manifest} {
		digest := bundle.DigestOf([]byte(content))
		blobs[digest], archive[bundletest.BlobName(digest)] = content, content
	}
	archive.Link("a/b:1", bundle.DigestOf([]byte(manifest)))
	archive.Link("a/b:2", bundle.DigestOf([]byte(manifest)))
	dir := filepath.Join(parent, "bundle")
	archive.Write(f, filepath.Join(dir, "mirror_000001.tar"))
	// A link leads out of the bundle, to a file that has the right checksum.
	link := bundletest.BlobPath(dir, bundle.DigestOf([]byte(outside)))
	require.NoError(f, os.MkdirAll(filepath.Dir(link), 0o700))
	require.NoError(f, os.WriteFile(filepath.Join(parent, "secret"), []byte(outside), 0o600))
	require.NoError(f, os.Symlink("../../../secret", link))
	from, err := bundle.Open(dir)
	require.NoError(f, err)
	registry := New(from, "user", "password", slog.New(slog.DiscardHandler))

	login := base64.StdEncoding.EncodeToString([]byte("user:password"))
	for _, target := range []string{
		"/v2/_catalog?n=1", "/v2/a/b/tags/list?n=1&last=0", "/v2/a/b/manifests/1", "/v2/a/blobs/" + bundle.DigestOf([]byte(layer)),
		"/v2/a/blobs/" + bundle.DigestOf([]byte(outside)), "/v2/a/blobs/sha256:..%2f..%2f..%2fsecret",
	} {
		f.Add("GET", target, "bytes=2-5", "")
		f.Add("HEAD", target, "bytes=0-1,-3", "Basic dXNlcjo=")
	}
	f.Fuzz(func(t *testing.T, method, target, ranges, otherLogin string) {
		fuzztest.LimitAllocation(t, 32)
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		ask := func(authorization string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			registry.ServeHTTP(w, &http.Request{Method: method, URL: address, Header: http.Header{"Range": {ranges}, "Authorization": {authorization}}})
			return w
		}
		// Base64 leaves some bits of its last digit unused, and may have line breaks.
		if !strings.Contains(strings.NewReplacer("\r", "", "\n", "").Replace(otherLogin), login[:len(login)-3]) {
			require.Equal(t, http.StatusUnauthorized, ask(otherLogin).Code)
		}
		w := ask("Basic " + login)
		require.NotContains(t, w.Body.String(), outside)
		require.NotContains(t, w.Body.String(), parent)
		if digest := w.Header().Get("Docker-Content-Digest"); digest != "" && w.Code < 300 {
			require.Contains(t, blobs, digest)
			require.Contains(t, []string{"GET", "HEAD"}, method)
			if !strings.HasPrefix(w.Header().Get("Content-Type"), "multipart/") {
				require.Contains(t, blobs[digest], w.Body.String())
			}
		}
	})
}
