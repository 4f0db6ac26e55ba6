package bundles_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/workflow/bundles"
)

func (tr *trip) push(location string) (string, error) {
	files, err := bundles.Push(tr.t.Context(), tr.options(), tr.Dir, location, tr.Access)
	var text string
	for _, file := range files {
		text += string(file.Data)
	}
	return text, err
}

func TestPushFillsARegistryAndDescribesIt(t *testing.T) {
	tr := newTrip(t)
	tr.addImage(1000)
	tr.Releases = append(tr.Releases, tr.Push(releasetest.Release{Version: "4.21.0"}, "x86_64", "aarch64").ByTag)
	tr.mustCreate()
	target := bundletest.NewSource(t)
	manifests, err := tr.push("docker://" + target.Host + "/site/")
	require.NoError(t, err)
	for _, want := range []string{
		"- mirrors:\n    - " + target.Host + "/site/openshift/release-images\n    source: " + tr.Host + "/ocp/release\n",
		"- mirrors:\n    - " + target.Host + "/site/openshift/release\n    source: " + tr.Host + "/ocp/components\n",
		"imageTagMirrors:\n  - mirrors:\n    - " + target.Host + "/site/tools\n    source: " + tr.Host + "/tools\n",
		"release.openshift.io/verification-signatures",
	} {
		assert.Contains(t, manifests, want)
	}
	b, err := bundle.Open(tr.Dir)
	require.NoError(t, err)
	for _, image := range b.Images() {
		digest, err := crane.Digest(target.Host + "/site/" + image.Name())
		require.NoError(t, err)
		assert.Equal(t, image.Digest, digest)
	}

	target.Requests("")
	_, err = tr.push(target.Host + "/site")
	require.NoError(t, err)
	assert.Empty(t, target.Requests("/uploads"))
}

func TestPushSendsNoDamagedBlobAndNoReleaseWithoutIt(t *testing.T) {
	tr := newTrip(t)
	layer := tr.addImage(1 << 20)
	tr.mustCreate()
	bundletest.FlipByte(t, bundletest.BlobPath(tr.Dir, layer))
	target := bundletest.NewSource(t)
	_, err := tr.push(target.Host)
	assert.ErrorContains(t, err, strings.TrimPrefix(layer, "sha256:")+" is damaged")
	assert.Empty(t, target.Requests("/manifests/"))
}

// A token may expire between two requests of an upload.
func TestPushLogsInAgainInTheMiddleOfAnUpload(t *testing.T) {
	tr := newTrip(t)
	tr.mustCreate()
	target := bundletest.NewSource(t)
	target.Intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if r.Method == http.MethodPatch || r.Method == http.MethodPut {
			registry = releasetest.WithLogin(registry, "user", "password")
		}
		registry.ServeHTTP(w, r)
	})
	_, err := tr.push(target.Host)
	assert.ErrorContains(t, err, "requires credentials")

	tr.PullSecretFile = filepath.Join(t.TempDir(), "auth.json")
	require.NoError(t, os.WriteFile(tr.PullSecretFile, []byte(pullsecret.Of(target.Host, "user", "password")), 0o600))
	_, err = tr.push(target.Host)
	assert.NoError(t, err)
}

func TestPushRefusesWhatIsNoLocation(t *testing.T) {
	tr := newTrip(t)
	for _, location := range []string{"https://registry.example.com", "ocp", "registry.example.com/ocp:4", "me:pw@registry.example.com", "a.b/OCP"} {
		_, err := tr.push(location)
		assert.ErrorContains(t, err, "the destination is not a registry", location)
	}
}
