package release_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

const credentials = "dXNlcjpwYXNzd29yZA=="

// front is a server that a test puts before a registry, and a client of it.
type front struct {
	*release.Client
	host, iso string
	registry  http.Handler
	logs      lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func serveOn(t *testing.T, address string, handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", address+":0")
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().String()
}

// newFront pushes a release, and then passes each request to handle.
func newFront(t *testing.T, handle func(f *front, w http.ResponseWriter, r *http.Request)) *front {
	f := &front{iso: filepath.Join(t.TempDir(), "base.iso"), registry: releasetest.NewRegistry(t.TempDir())}
	require.NoError(t, isotest.Write(f.iso, isotest.Options{RootfsSize: 2 << 20}))
	var isPushed atomic.Bool
	f.host = serveOn(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		if isPushed.Load() {
			handle(f, w, r)
		} else {
			f.registry.ServeHTTP(w, r)
		}
	})
	_, err := releasetest.Release{Version: "4.20.2", ISOs: map[string]string{"x86_64": f.iso}}.Push(f.host)
	require.NoError(t, err)
	isPushed.Store(true)
	cache, _ := isocache.New(t.TempDir())
	f.Client = &release.Client{
		Cache: cache, Log: slog.New(slog.NewTextHandler(&f.logs, &slog.HandlerOptions{Level: slog.LevelDebug})),
		IdleTimeout: 2 * time.Second, Secret: pullsecret.Secret{f.host: {Auth: credentials}},
	}
	release.ShortenPauses(f.Client)
	return f
}

func (f *front) fetch(t *testing.T) error {
	resolved, err := f.Resolve(t.Context(), release.Request{Name: f.host + "/ocp/release:4.20.2-x86_64", Architecture: "x86_64"})
	if err != nil {
		return err
	}
	path, err := f.BaseISO(t.Context(), resolved)
	if err == nil {
		f.assertIsTheISO(t, path)
	}
	return err
}

func (f *front) assertIsTheISO(t *testing.T, path string) {
	want, _ := isocache.HashFile(f.iso)
	got, _ := isocache.HashFile(path)
	assert.Equal(t, want, got)
}

// largeBlob returns the layer that holds the ISO, if that is what the request is for.
func (f *front) largeBlob(r *http.Request) []byte {
	reply := httptest.NewRecorder()
	f.registry.ServeHTTP(reply, httptest.NewRequest(r.Method, r.URL.Path, nil))
	if reply.Body.Len() < 1<<20 {
		return nil
	}
	return reply.Body.Bytes()
}

// cutWriter drops its connection after some bytes.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	if len(p) <= w.left {
		w.left -= len(p)
		return w.ResponseWriter.Write(p)
	}
	_, _ = w.ResponseWriter.Write(p[:w.left])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

func TestCutBlobIsResumed(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	f := newFront(t, func(f *front, w http.ResponseWriter, r *http.Request) {
		if blob := f.largeBlob(r); blob != nil {
			requests.Add(1)
			http.ServeContent(&cutWriter{w, len(blob)/8 + 1}, r, "", time.Time{}, bytes.NewReader(blob))
			return
		}
		f.registry.ServeHTTP(w, r)
	})
	require.NoError(t, f.fetch(t))
	assert.EqualValues(t, 8, requests.Load())
}

func TestBlobThatNeverGetsFurtherFails(t *testing.T) {
	t.Parallel()
	f := newFront(t, func(f *front, w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		f.registry.ServeHTTP(&cutWriter{w, 1 << 20}, r)
	})
	assert.ErrorContains(t, f.fetch(t), "stops at byte 1048576 in each of 5 tries")
}

func TestRetryAfterIsHonored(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		var opensAt atomic.Pointer[time.Time]
		var refusals atomic.Int32
		f := newFront(t, func(f *front, w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/manifests/") {
				opensAt.CompareAndSwap(nil, new(time.Now().Add(time.Second)))
				if time.Now().Before(*opensAt.Load()) {
					refusals.Add(1)
					w.Header().Set("Retry-After", "1")
					w.WriteHeader(status)
					return
				}
			}
			f.registry.ServeHTTP(w, r)
		})
		require.NoError(t, f.fetch(t))
		assert.EqualValues(t, 1, refusals.Load())
		assert.Contains(t, f.logs.String(), "trying again in 1s")
	}
	f := newFront(t, func(_ *front, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusTooManyRequests)
	})
	assert.ErrorContains(t, f.fetch(t), "asks for a pause of")
}

func TestColdCacheIsAwaited(t *testing.T) {
	t.Parallel()
	for _, sendsHeaders := range []bool{false, true} {
		var requests atomic.Int32
		f := newFront(t, func(f *front, w http.ResponseWriter, r *http.Request) {
			if f.largeBlob(r) != nil {
				requests.Add(1)
				if sendsHeaders {
					_ = http.NewResponseController(w).Flush()
				}
				assert.Eventually(t, func() bool { return strings.Contains(f.logs.String(), "pull-through cache") }, time.Minute, 100*time.Millisecond)
			}
			f.registry.ServeHTTP(w, r)
		})
		f.IdleTimeout = time.Second
		require.NoError(t, f.fetch(t))
		assert.EqualValues(t, 1, requests.Load())
	}
}

func TestBlobRedirects(t *testing.T) {
	t.Parallel()
	redirecting := func(target func(*front) string) *front {
		return newFront(t, func(f *front, w http.ResponseWriter, r *http.Request) {
			releasetest.WithLogin(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.URL.Path, "/blobs/") {
					http.Redirect(w, r, "http://"+target(f)+r.URL.Path+"?signature=secret", http.StatusTemporaryRedirect)
					return
				}
				f.registry.ServeHTTP(w, r)
			}), "user", "password").ServeHTTP(w, r)
		})
	}
	for _, address := range []string{"127.0.0.1", "127.0.0.2"} {
		var f *front
		store := serveOn(t, address, func(w http.ResponseWriter, r *http.Request) {
			assert.Empty(t, r.Header.Get("Authorization"))
			f.registry.ServeHTTP(w, r)
		})
		f = redirecting(func(*front) string { return store })
		assert.NoError(t, f.fetch(t))
		assert.Contains(t, f.logs.String(), "url=http://"+store+"/v2/ocp/components/blobs/sha256:")
		assert.NotContains(t, f.logs.String(), "secret")
	}
	err := redirecting(func(f *front) string { return f.host }).fetch(t)
	require.ErrorContains(t, err, "in a loop")
	assert.NotContains(t, err.Error(), "secret")
	// No interface has this name, so the address could not be dialled in any case.
	assert.ErrorContains(t, redirecting(func(*front) string { return "[fe80::1%25nowhere]" }).fetch(t), "link-local")
}

func TestTokenServers(t *testing.T) {
	t.Parallel()
	var issued, authorized atomic.Int32
	tokenServer := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Basic "+credentials {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		authorized.Add(1)
		assert.Regexp(t, "^repository:ocp/(release|components):pull$", r.URL.Query().Get("scope"))
		fmt.Fprintf(w, `{"access_token": "%s-%d"}`, r.URL.Query().Get("service"), issued.Load())
	}
	withRealm := func(realm string) *front {
		return newFront(t, func(f *front, w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != fmt.Sprint("Bearer mirror-", issued.Load()) {
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+realm+`/token",service="mirror"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			issued.Add(1) // each token expires after one use
			f.registry.ServeHTTP(w, r)
		})
	}
	assert.NoError(t, withRealm(serveOn(t, "127.0.0.1", tokenServer)).fetch(t), "another port")

	authorized.Store(0)
	other := serveOn(t, "127.0.0.2", tokenServer)
	f := withRealm(other)
	assert.ErrorContains(t, f.fetch(t), "give the pull secret a valid entry for "+other)
	assert.Zero(t, authorized.Load())
	f.Secret[other] = pullsecret.Entry{Auth: credentials}
	assert.NoError(t, f.fetch(t))
}

func TestDownloadThatIsCutShortIsNotCached(t *testing.T) {
	t.Parallel()
	var isCut atomic.Bool
	f := newFront(t, func(f *front, w http.ResponseWriter, _ *http.Request) {
		content, _ := os.ReadFile(f.iso)
		if isCut.Load() {
			content = content[:len(content)/2]
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\nETag: \"1\"\r\n\r\n"+string(content))
	})
	isCut.Store(true)
	_, err := f.Download(t.Context(), "http://"+f.host+"/base.iso")
	require.ErrorContains(t, err, "cut short")
	isCut.Store(false)
	path, err := f.Download(t.Context(), "http://"+f.host+"/base.iso")
	require.NoError(t, err)
	f.assertIsTheISO(t, path)
}

func TestDownloadResumesOnlyTheSameFile(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	f := newFront(t, func(f *front, w http.ResponseWriter, r *http.Request) {
		content, _ := os.ReadFile(f.iso)
		w.Header().Set("ETag", `"new"`)
		if requests.Add(1) == 1 {
			w.Header().Set("ETag", `"old"`)
			content[1000] ^= 1
		}
		http.ServeContent(&cutWriter{w, len(content) * 2 / 3}, r, "", time.Time{}, bytes.NewReader(content))
	})
	path, err := f.Download(t.Context(), "http://"+f.host+"/base.iso")
	require.NoError(t, err)
	f.assertIsTheISO(t, path)
}
