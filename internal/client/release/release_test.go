package release_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// registry can corrupt the layer that holds the ISO.
type registry struct {
	releasetest.Pushed
	host, iso string
	downloads atomic.Int32
	corrupt   func(try int32, w http.ResponseWriter, r *http.Request, layer []byte)
}

func newRegistry(t *testing.T) *registry {
	r := &registry{iso: filepath.Join(t.TempDir(), "base.iso")}
	inner := releasetest.NewRegistry(t.TempDir())
	require.NoError(t, isotest.Write(r.iso, isotest.Options{RootfsSize: 2 << 20}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		reply := httptest.NewRecorder()
		inner.ServeHTTP(reply, request)
		for key, values := range reply.Header() {
			w.Header()[key] = values
		}
		w.WriteHeader(reply.Code)
		if reply.Body.Len() > 1<<20 {
			if try := r.downloads.Add(1); r.corrupt != nil {
				r.corrupt(try, w, request, reply.Body.Bytes())
				return
			}
		}
		_, _ = io.Copy(w, reply.Body)
	}))
	t.Cleanup(server.Close)
	var err error
	r.host = server.Listener.Addr().String()
	r.Pushed, err = releasetest.Release{Version: "4.20.2", ISOs: map[string]string{"x86_64": r.iso}}.Push(r.host)
	require.NoError(t, err)
	return r
}

func (r *registry) fetch(t *testing.T, cacheDir, pullSpec string) (string, error) {
	cache, _ := isocache.New(cacheDir)
	client := &release.Client{Cache: cache, Log: slog.New(slog.DiscardHandler), IdleTimeout: 2 * time.Second}
	release.ShortenPauses(client)
	resolved, err := client.Resolve(t.Context(), release.Request{Name: pullSpec, Architecture: "x86_64"})
	if err != nil {
		return "", err
	}
	path, err := client.BaseISO(t.Context(), resolved)
	if err == nil {
		want, _ := isocache.HashFile(r.iso)
		got, _ := isocache.HashFile(path)
		assert.Equal(t, want, got)
	}
	return path, err
}

func TestEightRunsShareOneDownload(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	cache := t.TempDir()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			_, err := r.fetch(t, cache, r.ByTag)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.EqualValues(t, 1, r.downloads.Load())
}

func TestDamagedCacheEntryIsFetchedAgain(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	cache := t.TempDir()
	path, err := r.fetch(t, cache, r.ByTag)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(path, 1000))
	_, err = r.fetch(t, cache, r.ByTag)
	require.NoError(t, err)
	assert.EqualValues(t, 2, r.downloads.Load())
}

func TestRegistryThatTruncatesOrStallsIsTriedAgain(t *testing.T) {
	t.Parallel()
	for _, stalls := range []bool{false, true} {
		r := newRegistry(t)
		r.corrupt = func(try int32, w http.ResponseWriter, request *http.Request, layer []byte) {
			if try > 1 {
				_, _ = w.Write(layer)
				return
			}
			_, _ = w.Write(layer[:len(layer)/2])
			if stalls {
				<-request.Context().Done()
			}
		}
		_, err := r.fetch(t, t.TempDir(), r.ByTag)
		assert.NoError(t, err)
		assert.EqualValues(t, 2, r.downloads.Load())
	}
}

func TestRegistryThatLiesFillsNoCache(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	cache := t.TempDir()
	r.corrupt = func(_ int32, w http.ResponseWriter, _ *http.Request, layer []byte) {
		layer[len(layer)/2] ^= 1
		_, _ = w.Write(layer)
	}
	_, err := r.fetch(t, cache, r.ByTag)
	assert.ErrorContains(t, err, "checksum")
	left, _ := filepath.Glob(cache + "/iso/*.[ip]*")
	assert.Empty(t, left)
}

func TestPayloadMadeByOC(t *testing.T) {
	t.Parallel()
	oc := testenv.Program(t, "oc")
	r := newRegistry(t)
	dir := t.TempDir()
	// oc takes the manifests, and the list of what to keep, from operators' images.
	type object = map[string]any
	var tags []object
	arguments := []string{"adm", "release", "new", "--insecure", "--name=4.20.7", "--to-image=" + r.host + "/real/release:4.20.7", "--dir=" + dir}
	for tag, pullSpec := range r.Components {
		tags = append(tags, object{"name": tag, "from": object{"kind": "DockerImage", "name": "placeholder.invalid/" + tag}})
		arguments = append(arguments, tag+"="+pullSpec)
	}
	references, _ := json.Marshal(object{"kind": "ImageStream", "apiVersion": "image.openshift.io/v1", "spec": object{"tags": tags}})
	operator, err := releasetest.Image("amd64", v1.Config{Labels: map[string]string{"io.openshift.release.operator": "true"}}, []releasetest.File{
		{Path: "manifests/image-references", Text: string(references)},
		{Path: "manifests/coreos-bootimages.yaml", Text: "kind: ConfigMap\napiVersion: v1\ndata:\n  stream: '{}'\n"},
	})
	require.NoError(t, err)
	for _, tag := range []string{"installer", "cluster-version-operator"} {
		reference, _ := name.ParseReference(r.host + "/real/parts:" + tag)
		require.NoError(t, remote.Write(reference, operator))
		arguments = append(arguments, tag+"="+reference.String())
	}
	command := exec.Command(oc, arguments...)
	command.Env = []string{"HOME=" + dir, "HTTPS_PROXY=http://127.0.0.1:1"}
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))

	client := &release.Client{Log: slog.New(slog.DiscardHandler)}
	resolved, err := client.Resolve(t.Context(), release.Request{Name: r.host + "/real/release:4.20.7", Architecture: "x86_64"})
	require.NoError(t, err)
	assert.Equal(t, "4.20.7", resolved.Version.String())
	assert.Equal(t, r.Components, resolved.Components)
	assert.True(t, strings.Contains(string(output), resolved.Digest()), string(output))
	_, err = r.fetch(t, t.TempDir(), resolved.Image)
	assert.NoError(t, err)
}
