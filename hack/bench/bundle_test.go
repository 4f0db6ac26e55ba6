//go:build bench && linux

package bench

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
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

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// payload is a release of a real one's shape: 190 images that share two base layers, a few of them large.
type payload struct {
	fixture
	// latency is added to each request, in nanoseconds.
	latency *atomic.Int64
}

const (
	payloadImages = 190
	mib           = 1 << 20
)

// storedLayer is one that the registry's storage has already, so nothing uploads it.
type storedLayer struct {
	digest, diffID v1.Hash
	size           int64
}

func (l storedLayer) Digest() (v1.Hash, error)            { return l.digest, nil }
func (l storedLayer) DiffID() (v1.Hash, error)            { return l.diffID, nil }
func (l storedLayer) Size() (int64, error)                { return l.size, nil }
func (l storedLayer) MediaType() (types.MediaType, error) { return types.DockerLayer, nil }
func (l storedLayer) Compressed() (io.ReadCloser, error)  { return nil, os.ErrNotExist }

// storeLayer writes a valid layer with one file of random bytes.
func (p payload) storeLayer(seed byte, size int64) v1.Layer {
	file, err := os.Create(p.dir + "/layer")
	require.NoError(p.b, err)
	defer file.Close()
	packed, unpacked := sha256.New(), sha256.New()
	zipper, _ := gzip.NewWriterLevel(io.MultiWriter(file, packed), gzip.NoCompression)
	archive := tar.NewWriter(io.MultiWriter(zipper, unpacked))
	require.NoError(p.b, archive.WriteHeader(&tar.Header{Name: fmt.Sprint("file", seed), Mode: 0o644, Size: size}))
	_, err = io.CopyN(archive, rand.NewChaCha8([32]byte{seed}), size)
	require.NoError(p.b, err)
	require.NoError(p.b, archive.Close())
	require.NoError(p.b, zipper.Close())
	hash := func(sum []byte) v1.Hash { return v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sum)} }
	stored := storedLayer{digest: hash(packed.Sum(nil)), diffID: hash(unpacked.Sum(nil))}
	stored.size, _ = file.Seek(0, io.SeekCurrent)
	require.NoError(p.b, os.Rename(file.Name(), p.dir+"/sha256/"+stored.digest.Hex))
	layer, err := partial.CompressedToLayer(stored)
	require.NoError(p.b, err)
	return layer
}

func newPayload(b *testing.B) payload {
	p := payload{fixture: emptyFixture(b), latency: &atomic.Int64{}}
	p.empty("sha256")
	registry := releasetest.NewRegistry(p.dir)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Duration(p.latency.Load()))
		// The test registry hashes a blob for each request, which would be all that is measured.
		if _, hex, isBlob := strings.Cut(r.URL.Path, "/blobs/sha256:"); isBlob {
			w.Header().Set("Docker-Content-Digest", "sha256:"+hex)
			http.ServeFile(w, r, p.dir+"/sha256/"+filepath.Base(hex))
			return
		}
		registry.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	p.host = server.Listener.Addr().String()

	base, err := mutate.AppendLayers(empty.Image, p.storeLayer(255, 80*mib), p.storeLayer(254, 20*mib))
	require.NoError(b, err)
	components := map[string]v1.Image{}
	for i := range byte(payloadImages - len(releasetest.Tags) - 1) {
		size := int64(2+i%24) * mib
		if i < 3 {
			size = 550 * mib
		}
		image, err := mutate.AppendLayers(base, p.storeLayer(i, size))
		require.NoError(b, err)
		components[fmt.Sprint("component-", i)] = image
	}
	require.NoError(b, isotest.Write(p.base, isotest.Options{}))
	p.Pushed, err = releasetest.Release{Version: "4.20.2", ISOs: map[string]string{"x86_64": p.base}, Components: components}.Push(p.host)
	require.NoError(b, err)
	return p
}

// copyWith times a shell command that fills the directory $0, and the flush to disk.
func (p payload) copyWith(script string) cost {
	p.empty("copy")
	touchMemory(p.b, 5<<30)
	return p.measure("sh", "-ec", script+"\nsync", p.dir+"/copy", bareboot, p.ByTag, "http://"+p.host+"/store")
}

const createBundle = `"$1" bundle create "$0" --release "$2" --signature-store "$3"`

func BenchmarkBundle(b *testing.B) {
	p := newPayload(b)
	images := []string{p.ByDigest}
	for _, pullSpec := range p.Components {
		images = append(images, pullSpec)
	}
	require.NoError(b, os.WriteFile(p.dir+"/images", []byte(strings.Join(images, "\n")), 0o600))
	for _, latency := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(latency.String(), func(b *testing.B) {
			p.latency.Store(int64(latency))
			// oc limits its own rate of requests, so one run tells. After the copy it fails, for want of a signature.
			oc := p.copyWith(`oc adm release mirror --insecure --from "$2" --to-dir "$0" 2>&1 | grep 'Mirroring completed'`)
			c := medians(3, func() cost { return p.copyWith(createBundle) }, func() cost {
				// The shared directory keeps skopeo from fetching a base layer for each image.
				return p.copyWith(`xargs -a "$0/../images" -n 1 -P 8 sh -c 'skopeo --insecure-policy copy -q --src-tls-verify=false --preserve-digests ` +
					`--dest-shared-blob-dir "$0/blobs" "docker://$1" "oci:$0/${1##*:}"' "$0"`)
			})
			b.ReportMetric(c[0].seconds, "s")
			atMost(b, "x-oc", c[0].seconds/oc.seconds, 1)
			atMost(b, "x-skopeo", c[0].seconds/c[1].seconds, 1)
			atMost(b, "MiB", c[0].mib, memoryMiB)
		})
	}
}

// pull has 20 clients each fetch every 20th image, as a runtime does: its manifest, and each blob that the client lacks.
func pull(b *testing.B, registry string, images []bundle.Image) (c cost, bytes int64) {
	const clients = 20
	var group sync.WaitGroup
	var total atomic.Int64
	start := time.Now()
	for first := range clients {
		group.Go(func() {
			transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ReadBufferSize: 64 << 10}
			defer transport.CloseIdleConnections()
			get := func(path string, into io.Writer) {
				request, _ := http.NewRequest(http.MethodGet, registry+"/v2/"+bundle.ComponentRepository+path, nil)
				request.Header["Accept"] = bundle.MediaTypes
				if response, err := (&http.Client{Transport: transport}).Do(request); assert.NoError(b, err) {
					n, err := io.Copy(into, response.Body)
					response.Body.Close()
					assert.True(b, err == nil && response.StatusCode == http.StatusOK, "%s: %s, %v", path, response.Status, err)
					total.Add(n)
				}
			}
			has := map[string]bool{}
			for i := first; i < len(images); i += clients {
				var text strings.Builder
				get("/manifests/"+images[i].Digest, &text)
				manifest, _ := bundle.ParseManifest([]byte(text.String()))
				for _, blob := range manifest.Blobs {
					if !has[blob.Digest] {
						has[blob.Digest] = true
						get("/blobs/"+blob.Digest, io.Discard)
					}
				}
			}
		})
	}
	group.Wait()
	return cost{seconds: time.Since(start).Seconds()}, total.Load()
}

func (p payload) startDockerRegistry(address string) {
	certificate, key := testca.Encode(testca.New().Server("127.0.0.1"))
	settings, _ := json.Marshal(map[string]any{
		"version": "0.1", "log": map[string]any{"level": "error", "accesslog": map[string]any{"disabled": true}},
		"storage": map[string]any{"filesystem": map[string]any{"rootdirectory": p.empty("storage")}, "cache": map[string]any{"blobdescriptor": "inmemory"}},
		"http":    map[string]any{"addr": address, "tls": map[string]any{"certificate": p.dir + "/tls.crt", "key": p.dir + "/tls.key"}},
	})
	for name, content := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "registry.yaml": settings} {
		require.NoError(p.b, os.WriteFile(filepath.Join(p.dir, name), content, 0o600))
	}
	command := exec.CommandContext(p.b.Context(), "docker-registry", "serve", p.dir+"/registry.yaml")
	require.NoError(p.b, command.Start())
	p.b.Cleanup(func() { _ = command.Wait() })
	require.Eventually(p.b, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 50*time.Millisecond)
}

func BenchmarkRegistry(b *testing.B) {
	const ours, theirs = "127.115.0.1", "127.115.0.2:5000"
	p := newPayload(b)
	p.copyWith(createBundle)
	p.startDockerRegistry(theirs)
	p.measure(bareboot, "bundle", "push", "--insecure", p.dir+"/copy", theirs)
	dir := p.assets(3)
	require.NoError(b, os.WriteFile(dir+"/bareboot.yaml", []byte("bundle: ../copy\nsiteServer: {address: "+ours+", services: [registry]}"), 0o600))
	p.measure(bareboot, "bundle", "verify", p.dir+"/copy") // into the page cache
	serve := exec.CommandContext(b.Context(), bareboot, "site", "serve", "--dir", dir)
	startServer(b, serve)
	login, err := assetdir.ReadRegistry(dir)
	require.NoError(b, err)
	copied, err := bundle.Open(p.dir + "/copy")
	require.NoError(b, err)

	var bytes int64
	from := func(registry string) func() cost {
		return func() (c cost) {
			c, bytes = pull(b, registry, copied.Components(copied.Releases()[0]))
			return c
		}
	}
	fromOurs := from("https://" + login.User + ":" + login.Password + "@" + ours + ":5000")
	first := fromOurs() // the server has just started, and is still reading the blobs for their checksums
	c := medians(5, fromOurs, from("https://"+theirs))
	b.ReportMetric(float64(bytes)/mib/c[0].seconds, "MiB/s")
	b.ReportMetric(first.seconds/c[1].seconds, "x-first-pull")
	atMost(b, "x-docker-registry-time", c[0].seconds/c[1].seconds, 1)
	atMost(b, "MiB", peakOf(b, serve), memoryMiB)
}
