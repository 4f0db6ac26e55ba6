// Package bundletest has what bundles are made from: a registry with a signature store, and the archives of oc-mirror.
package bundletest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

// Source is a registry and a signature store on loopback.
type Source struct {
	Host string
	// Store is the URL of the signatures, and KeyFile has the public key that Sign uses.
	Store, KeyFile string
	Key            *Key
	Close          func()

	tb         testing.TB
	mutex      sync.Mutex
	signatures map[string][]byte
	requests   []string
	intercept  func(http.ResponseWriter, *http.Request, http.Handler)
}

// NewSource starts an empty one.
func NewSource(tb testing.TB) *Source {
	s := &Source{tb: tb, Key: NewKey(), KeyFile: filepath.Join(tb.TempDir(), "key.asc"), signatures: map[string][]byte{}}
	require.NoError(tb, os.WriteFile(s.KeyFile, s.Key.Public(), 0o600))
	registry := releasetest.NewRegistry(tb.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		s.requests = append(s.requests, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+r.Header.Get("Range")))
		signature, intercept := s.signatures[r.URL.Path], s.intercept
		s.mutex.Unlock()
		switch {
		case signature != nil:
			_, _ = w.Write(signature)
		case strings.HasPrefix(r.URL.Path, "/store/"):
			http.NotFound(w, r)
		case intercept != nil:
			intercept(w, r, registry)
		default:
			registry.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(server.Close)
	s.Host, s.Store, s.Close = server.Listener.Addr().String(), server.URL+"/store", server.Close
	return s
}

// Intercept puts a function in front of the registry. Nil removes it.
func (s *Source) Intercept(intercept func(w http.ResponseWriter, r *http.Request, registry http.Handler)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.intercept = intercept
}

// Requests returns those since the last call that contain a text, each as its method, path and range.
func (s *Source) Requests(text string) (matching []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, request := range s.requests {
		if strings.Contains(request, text) {
			matching = append(matching, request)
		}
	}
	s.requests = nil
	return matching
}

// Push uploads a signed release. Without ISOs it gets one for x86_64.
func (s *Source) Push(release releasetest.Release, architectures ...string) releasetest.Pushed {
	if release.ISOs == nil {
		if len(architectures) == 0 {
			architectures = []string{"x86_64"}
		}
		release.ISOs = map[string]string{}
		for _, architecture := range architectures {
			release.ISOs[architecture] = filepath.Join(s.tb.TempDir(), "live.iso")
			require.NoError(s.tb, isotest.Write(release.ISOs[architecture], isotest.Options{Architecture: architecture}))
		}
	}
	pushed, err := release.Push(s.Host)
	require.NoError(s.tb, err)
	s.Publish(pushed.Digest, s.Key.Sign(pushed.Digest))
	return pushed
}

// PushImage uploads an image with one layer of random bytes, and returns its pull spec.
func (s *Source) PushImage(repositoryAndTag string, size int64) (string, v1.Image) {
	image, err := random.Image(size, 1)
	require.NoError(s.tb, err)
	reference, err := name.ParseReference(s.Host + "/" + repositoryAndTag)
	require.NoError(s.tb, err)
	require.NoError(s.tb, remote.Write(reference, image))
	return reference.String(), image
}

// Publish replaces a release's signatures in the store.
func (s *Source) Publish(digest string, signatures ...[]byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for i := range releasesig.MaxCount {
		path := "/store/" + releasesig.Path(digest, i+1)
		delete(s.signatures, path)
		if i < len(signatures) {
			s.signatures[path] = signatures[i]
		}
	}
}

// Key signs releases.
type Key struct{ entity *openpgp.Entity }

// NewKey makes one.
func NewKey() *Key {
	return &Key{must(openpgp.NewEntity("Test releases", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))}
}

// Public returns the public key, armored.
func (k *Key) Public() []byte {
	var text bytes.Buffer
	writer := must(armor.Encode(&text, openpgp.PublicKeyType, nil))
	_ = k.entity.Serialize(writer)
	writer.Close()
	return text.Bytes()
}

// Claim returns what a release's signature signs.
func Claim(digest string) string {
	return fmt.Sprintf(`{"critical":{"type":"atomic container signature","image":{"docker-manifest-digest":%q},`+
		`"identity":{"docker-reference":"registry.example.com/release:1"}},"optional":{}}`, digest)
}

// Sign returns the signature of a release.
func (k *Key) Sign(digest string) []byte { return k.SignText(Claim(digest)) }

// SignText returns a signed message.
func (k *Key) SignText(text string) []byte {
	var signature bytes.Buffer
	writer := must(openpgp.Sign(&signature, k.entity, &openpgp.FileHints{IsBinary: true}, nil))
	must(writer.Write([]byte(text)))
	writer.Close()
	return signature.Bytes()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
