package releasetest_test

import (
	"archive/tar"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

var auth = remote.WithAuth(&authn.Basic{Username: "user", Password: "password"})

// pull returns the files of the arm64 image of a pull spec, as the registry library extracts them.
func pull(t *testing.T, pullSpec string) map[string]string {
	reference, err := name.ParseReference(pullSpec)
	require.NoError(t, err)
	image, err := remote.Image(reference, auth, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	require.NoError(t, err)
	files := map[string]string{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		files[header.Name] = string(content) + header.Linkname
	}
}

func TestPush(t *testing.T) {
	server := httptest.NewServer(releasetest.WithLogin(releasetest.NewRegistry(t.TempDir()), "user", "password"))
	defer server.Close()
	host := server.Listener.Addr().String()
	iso := filepath.Join(t.TempDir(), "base.iso")
	require.NoError(t, os.WriteFile(iso, []byte("abc"), 0o600))
	own, err := releasetest.Image("arm64", v1.Config{}, []releasetest.File{{Path: "sh", Link: "bash"}})
	require.NoError(t, err)

	for _, test := range []struct {
		version, suffix, isoPath string
		isos                     map[string]string
	}{
		{"4.20.2", "aarch64", "coreos/coreos-aarch64.iso", map[string]string{"aarch64": iso}},
		{"5.0.1", "multi", "coreos/coreos10-aarch64.iso", map[string]string{"aarch64": iso, "x86_64": iso}},
		{"5.0.0-okd-scos.0", "aarch64", "coreos/coreos10-aarch64.iso", map[string]string{"aarch64": iso}},
	} {
		release := releasetest.Release{Version: test.version, ISOs: test.isos, Mirrored: true, Components: map[string]v1.Image{"own": own}}
		_, err := release.Push(host)
		require.ErrorContains(t, err, "401")
		release.Remote = []remote.Option{auth}
		pushed, err := release.Push(host)
		require.NoError(t, err)
		assert.Equal(t, host+"/ocp/release:"+test.version+"-"+test.suffix, pushed.ByTag)
		assert.Contains(t, pull(t, pushed.ByDigest)["release-manifests/image-references"], releasetest.ComponentSource+"@sha256:")
		assert.Equal(t, map[string]string{"sh": "bash"}, pull(t, pushed.Components["own"]))
		osImages := pull(t, pushed.Components["machine-os-images"])
		assert.Equal(t, "abc", osImages[test.isoPath])
		assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", osImages[test.isoPath+".sha256"])
	}
}

func TestMissingFilesFail(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	_, err := releasetest.Image("amd64", v1.Config{}, []releasetest.File{{Path: "a", From: missing}})
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = releasetest.Release{ISOs: map[string]string{"x86_64": missing}}.Push("127.0.0.1:1")
	assert.ErrorIs(t, err, os.ErrNotExist)
}
