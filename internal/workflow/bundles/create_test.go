package bundles_test

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/bundles"
)

func TestMain(m *testing.M) {
	sitetest.BlockNetwork()
	os.Setenv("HOME", "/nonexistent")
	m.Run()
}

// trip is a source with one release, and a request to bundle it.
type trip struct {
	*bundletest.Source
	bundles.Request
	t      *testing.T
	pushed releasetest.Pushed
	log    sitetest.Log
}

func newTrip(t *testing.T) *trip {
	t.Parallel()
	tr := &trip{t: t, Source: bundletest.NewSource(t)}
	tr.pushed = tr.Push(releasetest.Release{Version: "4.20.2"})
	tr.Request = bundles.Request{
		Dir: filepath.Join(t.TempDir(), "ocp"), Releases: []string{tr.pushed.ByTag},
		SignatureStores: []string{tr.Store}, SignatureKeys: []string{tr.KeyFile},
	}
	return tr
}

func (tr *trip) options() workflow.Options { return workflow.Options{Logger: tr.log.Logger()} }

func (tr *trip) create() (bundles.Listing, error) {
	return bundles.Create(tr.t.Context(), tr.options(), tr.Request)
}

func (tr *trip) mustCreate() bundles.Listing {
	tr.t.Helper()
	_, err := tr.create()
	require.NoError(tr.t, err)
	listing := tr.verify()
	require.Empty(tr.t, listing.Problems)
	return listing
}

func (tr *trip) verify() bundles.Listing {
	tr.t.Helper()
	listing, err := bundles.Verify(tr.t.Context(), tr.options(), tr.Dir, tr.KeyFile)
	require.NoError(tr.t, err)
	return listing
}

// addImage returns the digest of its one layer.
func (tr *trip) addImage(size int64) string {
	pullSpec, image := tr.PushImage("tools/debug:1", size)
	tr.Images = []string{pullSpec}
	return bundletest.LayerOf(image)
}

func TestABundleHasAReleaseWithBothKindsOfSignature(t *testing.T) {
	tr := newTrip(t)
	release := tr.mustCreate().Releases[0]
	assert.Equal(t, bundles.Image{Name: "openshift/release-images:4.20.2-x86_64", Source: tr.pushed.ByTag, Digest: tr.pushed.Digest}, release.Image)
	assert.Equal(t, []any{5, 6, "verified"}, []any{release.Components, release.SigstoreSignatures, release.Signature})
	assert.Regexp(t, `(?s)signed by key [0-9A-F]{40}.*The bundle takes .* free`, tr.log.String())
}

func TestABundleSuitsExFATAndHoldsNoSecret(t *testing.T) {
	tr := newTrip(t)
	tr.Intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		releasetest.WithLogin(registry, "user", "very-secret").ServeHTTP(w, r)
	})
	_, err := tr.create()
	require.ErrorContains(t, err, "requires credentials")

	secret := pullsecret.Of(tr.Host, "user", "very-secret")
	tr.PullSecretFile = filepath.Join(t.TempDir(), "secret.json")
	require.NoError(t, os.WriteFile(tr.PullSecretFile, []byte("\ufeff"+secret+"\r\n"), 0o600))
	tr.mustCreate()
	require.NoError(t, filepath.WalkDir(tr.Dir, func(path string, entry fs.DirEntry, err error) error {
		assert.NotRegexp(t, `["*:<>?\\|A-Z]|\.$`, entry.Name())
		assert.True(t, entry.IsDir() || entry.Type().IsRegular(), path)
		content, _ := os.ReadFile(path)
		assert.NotRegexp(t, "very-secret|dXNlcjp2ZXJ5", string(content))
		return err
	}))
}

func TestOnlyNewBlobsAreFetched(t *testing.T) {
	tr := newTrip(t)
	tr.mustCreate()
	tr.Requests("")
	tr.mustCreate()
	assert.Empty(t, tr.Requests("/blobs/"))

	tr.Releases = []string{tr.Push(releasetest.Release{Version: "4.20.3"}).ByTag}
	tr.Requests("")
	before, _ := os.ReadDir(filepath.Join(tr.Dir, "blobs", "sha256"))
	assert.Len(t, tr.mustCreate().Releases, 2)
	fetched := strings.Join(tr.Requests("/blobs/"), "\n")
	require.NotEmpty(t, fetched)
	for _, blob := range before {
		assert.NotContains(t, fetched, blob.Name())
	}
}

func TestAMultiReleaseKeepsEveryArchitecture(t *testing.T) {
	tr := newTrip(t)
	tr.Releases = []string{tr.Push(releasetest.Release{Version: "4.21.0"}, "x86_64", "aarch64").ByTag}
	release := tr.mustCreate().Releases[0]
	assert.Equal(t, "multi", release.Architecture)
	assert.Equal(t, 12, release.SigstoreSignatures)
}

func TestAReleaseOfAnotherArchitectureIsRefused(t *testing.T) {
	tr := newTrip(t)
	arm := tr.Push(releasetest.Release{Version: "4.20.2"}, "aarch64")
	tr.Releases = []string{arm.ByDigest}
	_, err := tr.create()
	assert.ErrorContains(t, err, "the release is for architecture arm64")
	tr.Architecture = "arm64"
	assert.Equal(t, "aarch64", tr.mustCreate().Releases[0].Architecture)
}

// cutAfter sends the start of a blob, and then calls end.
func cutAfter(size int, digest string, end func()) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if !strings.HasSuffix(r.URL.Path, digest) {
			registry.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		registry.ServeHTTP(whole, r)
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		w.Header()["Content-Range"] = whole.Header()["Content-Range"]
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:min(size, whole.Body.Len())])
		_ = http.NewResponseController(w).Flush()
		end()
	}
}

func TestADownloadGoesOnAfterCuts(t *testing.T) {
	tr := newTrip(t)
	layer := tr.addImage(1 << 20)
	tr.Intercept(cutAfter(400<<10, layer, func() {}))
	tr.mustCreate()
	assert.Contains(t, strings.Join(tr.Requests(layer), "\n"), "bytes=819200-")
}

func TestAStoppedRunIsResumed(t *testing.T) {
	for _, isDamaged := range []bool{false, true} {
		t.Run(fmt.Sprint("damaged=", isDamaged), func(t *testing.T) {
			tr := newTrip(t)
			layer := tr.addImage(4 << 20)
			ctx, stop := context.WithCancel(t.Context())
			options := tr.options()
			options.OnDownload = func(done, _ int64) {
				if done >= 2<<20 {
					stop()
				}
			}
			tr.Intercept(cutAfter(3<<20, layer, func() { <-ctx.Done() }))
			_, err := bundles.Create(ctx, options, tr.Request)
			require.ErrorIs(t, err, context.Canceled)
			_, err = bundles.List(tr.Dir)
			assert.ErrorContains(t, err, "is unfinished")

			if isDamaged {
				bundletest.FlipByte(t, filepath.Join(tr.Dir, "partial", strings.TrimPrefix(layer, "sha256:")))
			}
			tr.Intercept(nil)
			tr.Requests("")
			tr.mustCreate()
			requests := tr.Requests(layer)
			assert.Regexp(t, `bytes=[1-9]\d{5,}-`, requests[0])
			assert.Equal(t, isDamaged, len(requests) == 2)
			assert.NoDirExists(t, filepath.Join(tr.Dir, "partial"))
		})
	}
}

func TestWrongBytesAreNeverKept(t *testing.T) {
	tr := newTrip(t)
	layer := tr.addImage(1000)
	for _, path := range []string{layer, "/manifests/" + strings.Split(tr.pushed.Components["machine-os-images"], "@")[1]} {
		tr.Intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
			whole := httptest.NewRecorder()
			registry.ServeHTTP(whole, r)
			if body := whole.Body.Bytes(); strings.HasSuffix(r.URL.Path, path) {
				body[len(body)-5] ^= 1
			}
			w.Header()["Content-Type"] = whole.Header()["Content-Type"]
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Bytes())
		})
		_, err := tr.create()
		require.Error(t, err)
		assert.Regexp(t, "digest", err.Error())
		assert.NoFileExists(t, bundletest.BlobPath(tr.Dir, layer))
		assert.NoFileExists(t, filepath.Join(tr.Dir, "index.json"))
	}
}

func TestVerifyNamesEachDamageAndCreateRepairsIt(t *testing.T) {
	tr := newTrip(t)
	layer := tr.addImage(1000)
	tr.mustCreate()
	tr.Releases, tr.Images = nil, nil
	blob, manifest := bundletest.BlobPath(tr.Dir, layer), bundletest.BlobPath(tr.Dir, tr.pushed.Digest)
	signature := filepath.Join(tr.Dir, bundle.SignatureFile(tr.pushed.Digest, 1))
	outside := filepath.Join(t.TempDir(), "outside")
	for _, c := range []struct {
		path, want string
		damage     func(string) error
	}{
		{blob, "checksum is wrong", func(path string) error { bundletest.FlipByte(t, path); return nil }},
		{blob, "has 10 bytes", func(path string) error { return os.Truncate(path, 10) }},
		{blob, "is missing", os.Remove},
		{blob, "escapes", func(path string) error { _ = os.Rename(path, outside); return os.Symlink(outside, path) }},
		{blob, "not a regular file", func(path string) error { _ = os.Remove(path); return os.Mkdir(path, 0o755) }},
		{manifest, "checksum is wrong", func(path string) error { bundletest.FlipByte(t, path); return nil }},
		{manifest, "is missing", os.Remove},
		{signature, "as a signature", func(path string) error { bundletest.FlipByte(t, path); return nil }},
		{signature, "is missing", os.Remove},
	} {
		require.NoError(t, c.damage(c.path))
		listing := tr.verify()
		require.Len(t, listing.Problems, 1, c.want)
		assert.Equal(t, c.path, filepath.Join(tr.Dir, listing.Problems[0].File))
		assert.Contains(t, listing.Problems[0].Message, c.want)
		assert.ErrorContains(t, listing.Err(), "bareboot bundle create")
		assert.Equal(t, "verified", tr.mustCreate().Releases[0].Signature)
	}
	assert.FileExists(t, outside)
}

func TestADamagedIndexIsKeptAndReplaced(t *testing.T) {
	tr := newTrip(t)
	tr.mustCreate()
	index := filepath.Join(tr.Dir, "index.json")
	require.NoError(t, os.Truncate(index, 100))
	_, err := bundles.List(tr.Dir)
	assert.ErrorContains(t, err, "index.json is damaged")
	tr.mustCreate()
	assert.FileExists(t, index+".damaged")

	for want, text := range map[string]string{
		"another program's": `{"schemaVersion":2,"manifests":[]}`,
		"newer bareboot":    `{"annotations":{"io.bareboot.bundle.format":"2"}}`,
	} {
		require.NoError(t, os.WriteFile(index, []byte(text), 0o644))
		_, err = tr.create()
		assert.ErrorContains(t, err, want)
		kept, _ := os.ReadFile(index)
		assert.Equal(t, text, string(kept))
	}
}

func TestSignaturesAreJudged(t *testing.T) {
	tr := newTrip(t)
	digest := tr.pushed.Digest
	for want, signature := range map[string][]byte{
		"signs another image": tr.Key.Sign("sha256:" + strings.Repeat("0", 64)),
		"does not know":       bundletest.NewKey().Sign(digest),
		"is not valid":        []byte("junk"),
	} {
		tr.Publish(digest, signature)
		_, err := tr.create()
		assert.ErrorContains(t, err, want)
		assert.NoFileExists(t, filepath.Join(tr.Dir, "index.json"))
	}

	tr.Publish(digest)
	assert.Equal(t, "none", tr.mustCreate().Releases[0].Signature)
	assert.Contains(t, tr.log.String(), "WARN Release 4.20.2-x86_64 has no OpenPGP signature")
	tr.SignatureStores = []string{"http://127.0.0.1:1/store"}
	tr.mustCreate()
	assert.Contains(t, tr.log.String(), "WARN No OpenPGP signature could be fetched")

	// One good signature is enough, from any store.
	tr.SignatureStores = append(tr.SignatureStores, tr.Store)
	tr.Publish(digest, bundletest.NewKey().Sign(digest), tr.Key.Sign(digest))
	assert.Equal(t, "verified", tr.mustCreate().Releases[0].Signature)
	listing, err := bundles.List(tr.Dir)
	require.NoError(t, err)
	assert.Equal(t, "unverified", listing.Releases[0].Signature)
}

func TestAMirrorWithoutTheRequiredSigstoreSignaturesGetsAWarning(t *testing.T) {
	tr := newTrip(t)
	tr.Push(releasetest.Release{Version: "4.22.1", Mirrored: true, IsUnsigned: true})
	tr.Releases = []string{"4.22.1"}
	tr.Mirrors = []string{releasetest.ReleaseSource + "=" + tr.Host + "/ocp/release", releasetest.ComponentSource + "=" + tr.Host + "/ocp/components"}
	assert.Equal(t, releasetest.ReleaseSource+":4.22.1-x86_64", tr.mustCreate().Releases[0].Source)
	assert.Regexp(t, `WARN The source has no sigstore signature for \d images of release 4.22.1`, tr.log.String())
}

func TestBadRequestsWriteNothing(t *testing.T) {
	tr := newTrip(t)
	for want, request := range map[string]bundles.Request{
		"is not a release":     {Releases: []string{"stable"}},
		"not the full name":    {Images: []string{"library/busybox"}},
		"unknown architecture": {Releases: tr.Releases, Architecture: "sparc"},
		"say what it is to":    {},
		"no pull secret at":    {Releases: tr.Releases, Access: bundles.Access{PullSecretFile: "absent.json"}},
		"is the secret itself": {Releases: tr.Releases, Access: bundles.Access{PullSecretFile: sitetest.PullSecret}},
		"invalid Bundle.Mirr":  {Releases: tr.Releases, Access: bundles.Access{Mirrors: []string{"quay.io=https://user:pw@mirror"}}},
		"no PEM certificate":   {Releases: tr.Releases, Access: bundles.Access{CAFile: tr.KeyFile}},
	} {
		request.Dir = tr.Dir
		_, err := bundles.Create(t.Context(), tr.options(), request)
		require.ErrorContains(t, err, want)
		assert.NotRegexp(t, "dXNlc|user:pw", err.Error())
		assert.NoDirExists(t, tr.Dir)
	}
}

func TestOneNameOnTheMirrorHoldsOneImage(t *testing.T) {
	tr := newTrip(t)
	tr.addImage(10)
	first := tr.mustCreate().Images[0]
	tr.addImage(20)
	assert.NotEqual(t, first.Digest, tr.mustCreate().Images[0].Digest, "a tag that moved is followed")

	other, _ := bundletest.NewSource(t).PushImage("tools/debug:1", 10)
	tr.Images = []string{other}
	_, err := tr.create()
	assert.ErrorContains(t, err, "would both be tools/debug:1")

	tr.Images = nil
	tr.Push(releasetest.Release{Version: "4.20.2", ListedSHA256: strings.Repeat("0", 64)})
	_, err = tr.create()
	assert.ErrorContains(t, err, "another build")
}
