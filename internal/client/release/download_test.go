package release_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/util/hint"
)

func newClient(t *testing.T) *release.Client {
	cache, err := isocache.New(t.TempDir())
	require.NoError(t, err)
	client := &release.Client{Cache: cache, Log: slog.New(slog.DiscardHandler)}
	release.ShortenPauses(client)
	return client
}

func assertSplit(t *testing.T, err error, wantMessage, wantHint string) {
	t.Helper()
	require.Error(t, err, wantMessage)
	message, advice := hint.Split(err)
	assert.Contains(t, message, wantMessage)
	assert.Contains(t, advice, wantHint)
}

func smallISO(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "base.iso")
	require.NoError(t, isotest.Write(path, isotest.Options{Architecture: "ppc64le", NoMinimal: true}))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func serveFile(t *testing.T, content []byte) string {
	return serveOn(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	})
}

func TestDownloadDecompresses(t *testing.T) {
	content := smallISO(t)
	var gzipped, xzipped bytes.Buffer
	xzWriter, err := xz.NewWriter(&xzipped)
	require.NoError(t, err)
	for _, writer := range []io.WriteCloser{gzip.NewWriter(&gzipped), xzWriter} {
		_, err := writer.Write(content)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
	}
	for _, served := range [][]byte{content, gzipped.Bytes(), xzipped.Bytes()} {
		client := newClient(t)
		var progress [2]int64
		client.Progress = func(done, total int64) { progress = [2]int64{done, total} }
		path, err := client.Download(t.Context(), fmt.Sprintf("http://%s/a?sha256=%X", serveFile(t, served), sha256.Sum256(content)))
		require.NoError(t, err)
		cached, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content, cached))
		assert.Equal(t, [2]int64{int64(len(served)), int64(len(served))}, progress)
	}
}

func TestDownloadWithAChecksumIsMadeOnce(t *testing.T) {
	content := smallISO(t)
	var requests atomic.Int32
	host := serveOn(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		user, password, _ := r.BasicAuth()
		assert.Equal(t, []string{"me", "s3cret", "key=1"}, []string{user, password, r.URL.RawQuery})
		_, _ = w.Write(content)
	})
	client := newClient(t)
	for range 2 {
		_, err := client.Download(t.Context(), fmt.Sprintf("http://me:s3cret@%s/a?key=1&sha256=%x", host, sha256.Sum256(content)))
		require.NoError(t, err)
	}
	assert.EqualValues(t, 1, requests.Load())
}

func TestDownloadWithoutAChecksumIsCachedByItsETag(t *testing.T) {
	content := smallISO(t)
	var etag atomic.Value
	host := serveOn(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", etag.Load().(string))
		_, _ = w.Write(content)
	})
	client := newClient(t)
	for _, step := range []struct {
		etag         string
		isDownloaded bool
	}{{`"1"`, true}, {`"1"`, false}, {`"2"`, true}, {"", true}, {"", true}} {
		var log strings.Builder
		client.Log = slog.New(slog.NewTextHandler(&log, nil))
		etag.Store(step.etag)
		_, err := client.Download(t.Context(), "http://"+host+"/a")
		require.NoError(t, err)
		assert.Equal(t, step.isDownloaded, strings.Contains(log.String(), "Downloading"), step)
	}
}

func TestFailedDownloadsCacheNothingAndShowNoSecret(t *testing.T) {
	content := smallISO(t)
	loop := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) }
	for _, test := range []struct{ host, query, message, hint string }{
		{serveFile(t, content), "sha256=" + strings.Repeat("0", 64), "checksum mismatch", "correct the URL or its sha256"},
		{serveFile(t, content), "sha256=abc", "is not a SHA-256", "correct the URL or its sha256"},
		{serveFile(t, content[:len(content)/2]), "", "is truncated on its server", "put a complete RHCOS live ISO there"},
		{serveFile(t, []byte("<html>")), "", "CoreOS live ISO", "use the URL of an RHCOS live ISO"},
		{serveOn(t, "127.0.0.1", http.NotFound), "", "the server answers HTTP 404", "use Options.BaseISO with a file"},
		{serveOn(t, "127.0.0.1", loop), "", "probably in a loop", "correct the server's external URL"},
		{"127.0.0.1:1", "", "the connection is refused", "check the URL"},
		{"127.0.0.1:port", "", "URL is not valid", "percent-encode"},
	} {
		client := newClient(t)
		_, err := client.Download(t.Context(), "http://me:s3cret@"+test.host+"/a?signature=s3cret&"+test.query)
		assertSplit(t, err, test.message, test.hint)
		assert.NotContains(t, err.Error(), "s3cret")
		entries, err := client.Cache.List()
		require.NoError(t, err)
		assert.Empty(t, entries)
	}
}

func TestIsURL(t *testing.T) {
	for location, want := range map[string]bool{"https://a/b.iso": true, "http://a": true, "http.iso": false, "/http://a": false} {
		assert.Equal(t, want, release.IsURL(location), location)
	}
}
