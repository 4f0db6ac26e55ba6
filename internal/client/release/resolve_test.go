package release_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

// mirrored returns a release that was looked up by its version on a mirror.
func mirrored(t *testing.T, fake releasetest.Release, architectures ...string) (*release.Client, *release.Release) {
	host := serveOn(t, "127.0.0.1", releasetest.NewRegistry(t.TempDir()).ServeHTTP)
	fake.Mirrored = true
	fake.ISOs = map[string]string{}
	for _, architecture := range append(architectures, "x86_64") {
		fake.ISOs[architecture] = filepath.Join(t.TempDir(), "base.iso")
		require.NoError(t, isotest.Write(fake.ISOs[architecture], isotest.Options{Architecture: architecture}))
	}
	_, err := fake.Push(host)
	require.NoError(t, err)
	cache, _ := isocache.New(t.TempDir())
	client := &release.Client{Cache: cache, Log: slog.New(slog.DiscardHandler), Mirrors: mirror.Rules{
		{Source: "quay.io/okd/scos-release", Mirrors: []string{host + "/ocp/release"}},
		{Source: releasetest.ReleaseSource, Mirrors: []string{host + "/ocp/release"}},
		{Source: releasetest.ComponentSource, Mirrors: []string{host + "/ocp/components"}},
	}}
	request := release.Request{Name: fake.Version, Architecture: "x86_64"}
	if len(architectures) > 0 {
		request.Name += "-multi"
	}
	resolved, err := client.Resolve(t.Context(), request)
	require.NoError(t, err)
	return client, resolved
}

func TestOKDIsFoundByEitherISOName(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"4.22.0-okd-scos.9", "5.0.0-okd-scos.0"} {
		for _, prefixes := range [][]string{{"coreos"}, {"coreos10"}, {"coreos", "coreos10"}} {
			client, resolved := mirrored(t, releasetest.Release{Version: version, Prefixes: prefixes})
			assert.NotEmpty(t, resolved.BaseISO.RootfsURL)
			_, err := client.BaseISO(t.Context(), resolved)
			assert.NoError(t, err, "%s %s", version, prefixes)
		}
	}
}

func TestLockIsGoodForItsDefaultStreamOnly(t *testing.T) {
	t.Parallel()
	_, resolved := mirrored(t, releasetest.Release{Version: "5.0.1"})
	assert.Equal(t, "/coreos/coreos10-x86_64.iso", resolved.BaseISO.Path)
	request := release.Request{Name: "5.0.1", Architecture: "x86_64", OSImageStream: "rhel-10"}
	assert.True(t, resolved.Satisfies(request))
	request.OSImageStream = "rhel-9"
	assert.False(t, resolved.Satisfies(request))
}

func TestEditedLockIsRefused(t *testing.T) {
	t.Parallel()
	client, resolved := mirrored(t, releasetest.Release{Version: "4.20.2"})
	text, err := resolved.Lock()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), release.LockFile)
	for tag, pullSpec := range resolved.Components {
		for _, edit := range []string{"x", pullspec.Repository(pullSpec), pullSpec[:len(pullSpec)-1]} {
			require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), pullSpec, edit, 1)), 0o600))
			_, err := release.ReadLock(path)
			assert.ErrorContains(t, err, "no valid image for "+tag)
		}
	}
	resolved.Components[release.AgentImage] = resolved.Components[release.ServiceImage]
	_, err = client.Audit(t.Context(), resolved, nil)
	assert.ErrorContains(t, err, "names another image for "+release.AgentImage)
}

func TestSignatureOfAnIndexIsThatOfTheHostsArchitecture(t *testing.T) {
	t.Parallel()
	client, resolved := mirrored(t, releasetest.Release{Version: "4.22.1"}, "aarch64")
	signed := resolved.SignedRepositories("")
	found, err := client.Audit(t.Context(), resolved, signed)
	require.NoError(t, err)
	assert.Equal(t, release.Findings{Images: 5, Signatures: 6}, found)

	onMirror, err := name.ParseReference(resolved.MirrorImage(client.Mirrors))
	require.NoError(t, err)
	amd64, err := remote.Image(onMirror)
	require.NoError(t, err)
	digest, _ := amd64.Digest()
	signature := onMirror.Context().Tag("sha256-" + digest.Hex + ".sig")
	require.NoError(t, remote.Delete(signature))
	found, err = client.Audit(t.Context(), resolved, signed)
	require.NoError(t, err)
	assert.Equal(t, release.Findings{Images: 5, Signatures: 6, Unsigned: []string{"release"}, FirstUnsigned: signature.String()}, found)
}

func TestLockIsReadBackUnchanged(t *testing.T) {
	t.Parallel()
	_, resolved := mirrored(t, releasetest.Release{Version: "4.20.2"})
	text, err := resolved.Lock()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), release.LockFile)
	require.NoError(t, os.WriteFile(path, text, 0o600))
	locked, err := release.ReadLock(path)
	require.NoError(t, err)
	assert.Equal(t, resolved, locked)
}

func TestAnISOThatTheReleaseMisdescribesIsFetchedOnce(t *testing.T) {
	t.Parallel()
	client, resolved := mirrored(t, releasetest.Release{Version: "4.20.2"})
	actual := resolved.BaseISO.SHA256
	for range 2 {
		resolved.BaseISO.SHA256 = strings.Repeat("0", 64)
		_, err := client.BaseISO(t.Context(), resolved)
		require.NoError(t, err)
		assert.Equal(t, actual, resolved.BaseISO.SHA256)
		client.Mirrors[2].Mirrors[0] = "127.0.0.1:1/gone"
	}
}

func TestPublicRegistries(t *testing.T) {
	r := &release.Release{Image: "source.example/release@sha256:ab", Components: map[string]string{
		release.ServiceImage: "open.example:5000/a@sha256:cd", release.AgentImage: "private.example/a@sha256:ef",
	}}
	rules := mirror.Rules{{Source: "source.example/release", Mirrors: []string{"mirror.example/r"}}}
	secret := pullsecret.Secret{"private.example": {}, "source.example": {}}
	assert.Equal(t, []string{"mirror.example", "open.example:5000", "quay.io", "source.example"}, r.PublicRegistries(secret, rules))
	assert.Equal(t, []string{"open.example:5000", "quay.io"}, r.PublicRegistries(secret, nil))
	assert.Equal(t, "sha256:ab", r.Digest())
}
