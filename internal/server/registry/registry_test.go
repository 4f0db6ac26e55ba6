package registry

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

type served struct {
	t                    *testing.T
	archive              bundletest.Archive
	dir, url             string
	manifest, layer, raw string
	log                  sitetest.Log
}

func serve(t *testing.T) *served {
	image, err := random.Image(4<<20, 1)
	require.NoError(t, err)
	s := &served{t: t, archive: bundletest.Archive{}, dir: filepath.Join(t.TempDir(), "bundle"), layer: bundletest.LayerOf(image)}
	s.manifest = s.archive.Add("a/b:1", image)
	s.raw = s.archive[bundletest.BlobName(s.layer)]
	s.archive.AddRandom("a/b:2")
	s.archive.AddRandom("a/b-c:1")
	s.write()
	b, err := bundle.Open(s.dir)
	require.NoError(t, err)
	server := httptest.NewServer(New(b, "user", "password", s.log.Logger()))
	t.Cleanup(server.Close)
	s.url = strings.Replace(server.URL, "//", "//user:password@", 1)
	return s
}

func (s *served) write() { s.archive.Write(s.t, filepath.Join(s.dir, "mirror_000001.tar")) }

type response struct {
	code   int
	header http.Header
	body   string
	err    error
}

func (s *served) ask(method, path, ranges string) response {
	request, err := http.NewRequest(method, s.url+path, nil)
	require.NoError(s.t, err)
	if ranges != "" {
		request.Header.Set("Range", ranges)
	}
	got, err := http.DefaultClient.Do(request)
	if err != nil {
		return response{err: err}
	}
	defer got.Body.Close()
	body, err := io.ReadAll(got.Body)
	return response{got.StatusCode, got.Header, string(body), err}
}

func TestEveryRouteNeedsTheLogin(t *testing.T) {
	s := serve(t)
	for _, login := range []string{"", "user:wrong@", "other:password@"} {
		s := &served{t: t, url: strings.Replace(s.url, "user:password@", login, 1), layer: s.layer}
		for _, path := range []string{"/v2/", "/v2/_catalog", "/v2/a/b/manifests/1", "/v2/a/b/blobs/" + s.layer, "/v2/a/b/tags/list"} {
			got := s.ask("GET", path, "")
			assert.Equal(t, http.StatusUnauthorized, got.code)
			assert.Equal(t, `Basic realm="bareboot"`, got.header.Get("WWW-Authenticate"))
		}
	}
}

func TestWhatAMirrorMustAnswer(t *testing.T) {
	s := serve(t)
	unknown := "sha256:" + strings.Repeat("0", 64)
	for _, c := range []struct {
		method, path, ranges string
		code                 int
		body                 string
	}{
		{"GET", "/v2/", "", 200, "{}"},
		{"GET", "/v2/a/b/manifests/1", "", 200, s.archive[bundletest.BlobName(s.manifest)]},
		{"GET", "/v2/any/manifests/" + s.manifest, "", 200, s.layer},
		{"GET", "/v2/a/b/manifests/3", "", 404, "MANIFEST_UNKNOWN"},
		{"GET", "/v2/a/b/manifests/" + unknown, "", 404, "MANIFEST_UNKNOWN"},
		{"GET", "/v2/a/b/manifests/" + s.layer, "", 404, "MANIFEST_UNKNOWN"},
		{"GET", "/v2/a/b/blobs/" + s.layer, "", 200, s.raw},
		{"GET", "/v2/a/b/blobs/" + s.layer, "bytes=4000000-", 206, s.raw[4000000:]},
		{"GET", "/v2/a/b/blobs/" + s.layer, "bytes=7-7", 206, s.raw[7:8]},
		{"GET", "/v2/a/b/blobs/" + s.layer, "bytes=0-1,3-4", 200, s.raw},
		{"GET", "/v2/a/b/blobs/" + s.layer, "bytes=9000000-", 416, ""},
		{"GET", "/v2/a/b/blobs/" + unknown, "", 404, "BLOB_UNKNOWN"},
		{"GET", "/v2/a/b/blobs/sha256:..%2F..%2Fmirror_000001.tar", "", 404, "errors"},
		{"GET", "/v2/a/b/tags/list", "", 200, `{"name":"a/b","tags":["1","2"]}`},
		{"GET", "/v2/a/b/tags/list?n=1&last=1", "", 200, `"tags":["2"]`},
		{"GET", "/v2/a/tags/list", "", 404, "NAME_UNKNOWN"},
		{"GET", "/v2/_catalog?n=1", "", 200, `["a/b"]`},
		{"PUT", "/v2/a/b/manifests/1", "", 405, "read-only"},
		{"DELETE", "/v2/a/b/blobs/" + s.layer, "", 405, "read-only"},
		{"POST", "/v2/a/b/blobs/uploads/", "", 405, "read-only"},
	} {
		got := s.ask(c.method, c.path, c.ranges)
		require.NoError(t, got.err)
		assert.Equal(t, c.code, got.code, c.path)
		assert.True(t, strings.Contains(got.body, c.body), c.path)
	}
	head := s.ask("HEAD", "/v2/a/b/manifests/1", "").header
	assert.Equal(t, s.manifest, head.Get("Docker-Content-Digest"))
	assert.Equal(t, "application/vnd.docker.distribution.manifest.v2+json", head.Get("Content-Type"))
	assert.Empty(t, s.log.String())
}

func TestADamagedBlobIsNeverDelivered(t *testing.T) {
	defer func(before time.Duration) { patience = before }(patience)
	for _, patience = range []time.Duration{time.Minute, 0} {
		s := serve(t)
		path := "/v2/a/b/blobs/" + s.layer
		require.Equal(t, s.raw, s.ask("GET", path, "").body)
		s.archive[bundletest.BlobName(s.layer)] = s.raw[:1000] + "damage" + s.raw[1006:]
		s.write()
		require.NoError(t, os.Chtimes(filepath.Join(s.dir, "mirror_000001.tar"), time.Time{}, time.Unix(1, 0)))
		for _, ranges := range []string{"", "bytes=1000-1005", "bytes=1000-"} {
			got := s.ask("GET", path, ranges)
			assert.True(t, got.code == http.StatusInternalServerError || patience == 0 && got.err != nil, "%d for %q", got.code, ranges)
			assert.NotContains(t, got.body, s.dir)
		}
		assert.Equal(t, 1, strings.Count(s.log.String(), "checksum is wrong"))
	}
}

func TestABlobArrivesWholeOverTLS(t *testing.T) {
	s, ca := serve(t), testca.New()
	b, err := bundle.Open(s.dir)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		_ = New(b, "user", "password", s.log.Logger()).Serve(t.Context(), listener, ca.Server("127.0.0.1"))
	}()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}}
	for range 2 { // the second time on the same connection
		got, err := client.Get("https://user:password@" + listener.Addr().String() + "/v2/a/b/blobs/" + s.layer)
		require.NoError(t, err)
		body, err := io.ReadAll(got.Body)
		require.NoError(t, errors.Join(err, got.Body.Close()))
		assert.Equal(t, s.layer, bundle.DigestOf(body))
	}
}

func TestDamageToAReleaseIsReportedBeforeAnyPull(t *testing.T) {
	s := serve(t)
	s.archive.Link("openshift/release-images:4.20.2-x86_64", s.manifest)
	s.archive[bundletest.BlobName(s.layer)] = "x" + s.raw[1:]
	s.write()
	b, err := bundle.Open(s.dir)
	require.NoError(t, err)
	New(b, "user", "password", s.log.Logger()).CheckAhead(t.Context())
	assert.Contains(t, s.log.String(), "checksum is wrong")
}

func TestTheBundleMayGoAndComeBackWithMore(t *testing.T) {
	s := serve(t)
	require.NoError(t, os.Rename(s.dir, s.dir+".away"))
	for _, path := range []string{"/v2/a/b/manifests/1", "/v2/a/b/manifests/" + s.manifest, "/v2/a/b/blobs/" + s.layer} {
		assert.Equal(t, http.StatusServiceUnavailable, s.ask("GET", path, "").code)
	}
	assert.Contains(t, s.log.String(), "plug its disk in again")

	// The new archive has everything at other offsets.
	for range 20 {
		s.archive.AddRandom("a/new:%s")
	}
	s.archive.AddRandom("a/new:1")
	s.write()
	assert.True(t, s.raw == s.ask("GET", "/v2/a/b/blobs/"+s.layer, "").body)
	assert.Equal(t, http.StatusOK, s.ask("GET", "/v2/a/new/manifests/1", "").code)
}
