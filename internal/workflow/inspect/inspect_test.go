package inspect_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow/inspect"
	"github.com/bareboot/bareboot/iso"
)

type object = map[string]any

var installFiles = map[string]string{
	"/etc/bareboot/settings":                         "CLUSTER=c.example.com\nRELEASE_VERSION=4.20.2\nRENDEZVOUS_IP=192.0.2.20\n",
	"/etc/bareboot/user.header":                      "Authorization: user-token\n",
	"/etc/assisted/manifests/cluster-image-set.yaml": "spec:\n  releaseImage: registry.example.com/release@sha256:abc\n",
	"/etc/assisted/hostconfig/a/mac_addresses":       "52:54:00:00:00:01\n52:54:00:00:00:02\n",
	"/etc/assisted/hostconfig/a/role":                "master",
	"/etc/assisted/hostnames/52:54:00:00:00:01":      "master-0",
	"/etc/assisted/hostconfig/b/mac_addresses":       "52:54:00:00:00:03\n",
	"/etc/assisted/hostconfig/c/mac_addresses":       "\n",
}

// ignition also has a file without contents and one that is fetched, which inspect must pass over.
func ignition(t *testing.T, files map[string]string) []byte {
	list := []object{{"path": "/empty"}, {"path": "/remote", "contents": object{"source": "https://example.invalid/file"}}}
	for name, content := range files {
		list = append(list, object{"path": name, "contents": object{"source": "data:;base64," + base64.StdEncoding.EncodeToString([]byte(content))}})
	}
	config, err := json.Marshal(object{"ignition": object{"version": "3.2.0"}, "storage": object{"files": list}})
	require.NoError(t, err)
	return config
}

func configImage(t *testing.T, files map[string]string) []byte {
	var members []cpiogz.File
	for name, content := range files {
		members = append(members, cpiogz.File{Path: name, Mode: 0o600, Data: []byte(content)})
	}
	archive, err := cpiogz.Pack(members)
	require.NoError(t, err)
	return configimage.Pack(archive)
}

func baseISO(t *testing.T) *iso.Image {
	path := filepath.Join(t.TempDir(), "base.iso")
	require.NoError(t, isotest.Write(path, isotest.Options{VolumeID: "test-os"}))
	base, err := iso.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { base.Close() })
	return base
}

func withConfig(t *testing.T, base *iso.Image, config []byte) []byte {
	image, err := base.WithIgnition(config)
	require.NoError(t, err)
	return readAll(t, io.NewSectionReader(image, 0, image.Size()))
}

func readAll(t *testing.T, r io.Reader) []byte {
	content, err := io.ReadAll(r)
	require.NoError(t, err)
	return content
}

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "image")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func describe(t *testing.T, content []byte) inspect.Image {
	image, err := inspect.File(save(t, content), t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, image.Cluster != "", image.NotCompared != "", "the directory is empty")
	image.NotCompared = ""
	return image
}

func asJSON(t *testing.T, image inspect.Image) string {
	text, err := json.Marshal(image)
	require.NoError(t, err)
	return string(text)
}

func TestEachMedium(t *testing.T) {
	config := ignition(t, installFiles)
	base, err := baseISO(t).WithKernelArgs("console=ttyS1")
	require.NoError(t, err)
	minimal, err := baseISO(t).Minimal("http://192.0.2.1/rootfs.img")
	require.NoError(t, err)
	initrd, err := base.Initrd(config)
	require.NoError(t, err)

	for _, test := range []struct {
		medium        string
		content       []byte
		os, kernelArg string
	}{
		{"full ISO", withConfig(t, base, config), "test-os", "console=ttyS1"},
		{"minimal ISO", withConfig(t, minimal, config), "test-os", "coreos.live.rootfs_url=http://192.0.2.1/rootfs.img"},
		{"PXE initrd", readAll(t, initrd), "", ""},
		{"config image", configImage(t, installFiles), "", ""},
		{"Ignition config", config, "", ""},
	} {
		t.Run(test.medium, func(t *testing.T) {
			image := describe(t, test.content)
			if test.kernelArg != "" {
				assert.Contains(t, image.KernelArgs, test.kernelArg)
				image.KernelArgs = nil
			}
			assert.Equal(t, inspect.Image{
				Medium: test.medium, Purpose: "install", Cluster: "c.example.com", Version: "4.20.2", OS: test.os,
				ReleaseImage: "registry.example.com/release@sha256:abc", RendezvousIP: "192.0.2.20",
				Hosts: []assetdir.HostID{
					{Name: "master-0", Role: "master", MACs: []string{"52:54:00:00:00:01", "52:54:00:00:00:02"}},
					{MACs: []string{"52:54:00:00:00:03"}},
				},
			}, image)
		})
	}
}

// The expected JSON is what the first release prints for the same file.
func TestConfigImageOfTheFirstRelease(t *testing.T) {
	packed, err := os.ReadFile("testdata/first-release-config.iso.gz")
	require.NoError(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"medium": "config image", "purpose": "install", "cluster": "sno.example.com", "version": "4.20.2",
		"releaseImage": "127.0.0.1:37269/ocp/release@sha256:4b0fe42733a5b6fe07e1537698bf9724466986b5bb15a5546550322f3867237b",
		"rendezvousIP": "192.168.111.20", "hosts": [{"name": "sno-0", "role": "master", "macs": ["52:54:00:00:01:00"]}],
		"matchesDirectory": false
	}`, asJSON(t, describe(t, readAll(t, unpacked))))
}

func TestOtherPurposes(t *testing.T) {
	unconfigured := describe(t, ignition(t, map[string]string{"/etc/bareboot/release": "4.20.2"}))
	assert.JSONEq(t, `{"medium": "Ignition config", "purpose": "unconfigured", "releaseImage": "", "hosts": [], "matchesDirectory": false}`,
		asJSON(t, unconfigured))

	nodes := describe(t, ignition(t, map[string]string{
		"/etc/bareboot/settings": "CLUSTER=c.example.com\nWORKFLOW=addnodes\nRENDEZVOUS_IP=127.0.0.1\nTOKENS_EXPIRE=86400\n",
	}))
	assert.Equal(t, "add nodes", nodes.Purpose)
	assert.Empty(t, nodes.RendezvousIP)
	assert.Equal(t, time.Date(1970, 1, 2, 0, 0, 0, 0, time.UTC), nodes.TokenExpiry)
}

func TestMatchesDirectory(t *testing.T) {
	withToken := save(t, ignition(t, installFiles))
	files := maps.Clone(installFiles)
	delete(files, "/etc/bareboot/user.header")
	withoutToken := save(t, ignition(t, files))
	for _, test := range []struct {
		name, image, nodesToken string
		want                    bool
	}{
		{"the token for adding nodes", withToken, "user-token", true},
		{"another token", withToken, "other", false},
		{"no token on either side", withoutToken, "", false},
	} {
		dir := t.TempDir()
		require.NoError(t, assetdir.Update(t.Context(), dir, func(state *assetdir.State) error {
			state.Nodes = assetdir.Nodes{Cluster: "c.example.com", Tokens: identity.Tokens{User: test.nodesToken}}
			return nil
		}))
		image, err := inspect.File(test.image, dir)
		require.NoError(t, err)
		assert.Equal(t, test.want, image.MatchesDirectory, test.name)
		assert.NotContains(t, asJSON(t, image), "user-token")
	}
}

func TestMatchesTheInstallsIdentity(t *testing.T) {
	id, err := identity.New()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, assetdir.Update(t.Context(), dir, func(state *assetdir.State) error {
		state.Identity = id
		return nil
	}))
	for token, want := range map[string]bool{id.Tokens.User: true, id.Tokens.Agent: false} {
		files := maps.Clone(installFiles)
		files["/etc/bareboot/user.header"] = "Authorization: " + token
		image, err := inspect.File(save(t, ignition(t, files)), dir)
		require.NoError(t, err)
		assert.Equal(t, want, image.MatchesDirectory)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	base := baseISO(t)
	whole := withConfig(t, base, ignition(t, installFiles))
	for _, test := range []struct {
		name    string
		content []byte
		cause   string
	}{
		{"text", []byte("hello"), iso.ErrNotLiveISO.Error()},
		{"a base ISO", readAll(t, io.NewSectionReader(base, 0, base.Size())), "it contains no Ignition config"},
		{"a truncated ISO", whole[:len(whole)/2], iso.ErrTruncated.Error()},
		{"another tool's Ignition config", ignition(t, map[string]string{"/etc/motd": "hello"}), "it contains no bareboot config"},
		{"another tool's config image", configImage(t, map[string]string{"/etc/motd": "hello"}), "it contains no bareboot config"},
		{"a truncated config image", configImage(t, installFiles)[:21*2048+10], "cannot read config.gz"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := inspect.File(save(t, test.content), t.TempDir())
			require.Error(t, err)
			message, advice := hint.Split(err)
			assert.Contains(t, message, "is not an image that bareboot made")
			assert.Contains(t, message, test.cause)
			assert.Contains(t, advice, "a PXE initrd")
		})
	}
	_, err := inspect.File(filepath.Join(t.TempDir(), "missing"), t.TempDir())
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
