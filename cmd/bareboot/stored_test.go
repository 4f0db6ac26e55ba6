package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
)

// The fixtures in testdata/format-* are what a release wrote. Never change them: add a directory for each new format.

func openStored(t *testing.T, name string) *site {
	s := emptySite(t)
	require.NoError(t, os.CopyFS(s.dir, os.DirFS(filepath.Join("testdata", name, "assets"))))
	require.NoError(t, os.Rename(s.path("dot-bareboot"), s.path(".bareboot")))
	if name == "format-1-site" {
		require.NoError(t, os.CopyFS(s.path("usb"), os.DirFS("../../internal/store/bundle/testdata/format-1")))
	}
	return s
}

// assertKeeps compares two decoded documents, and lets objects gain keys.
func assertKeeps(t *testing.T, stored, opened any, path string) {
	switch stored := stored.(type) {
	case object:
		fields, _ := opened.(object)
		for key, value := range stored {
			assertKeeps(t, value, fields[key], path+"."+key)
		}
	case []any:
		items, _ := opened.([]any)
		require.Len(t, items, len(stored), path)
		for i := range stored {
			assertKeeps(t, stored[i], items[i], fmt.Sprint(path, ".", i))
		}
	default:
		assert.Equal(t, stored, opened, path)
	}
}

func TestStoredFormatsOpenWhole(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob("testdata/format-*")
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		s := openStored(t, filepath.Base(fixture))
		origin, err := assetdir.ReadOrigin(s.dir)
		require.NoError(t, err)
		last, _, err := assetdir.ReadRevision(s.dir)
		require.NoError(t, err)
		for name, opened := range map[string]any{assetdir.StateFile: s.state(), assetdir.OriginFile: origin, assetdir.RevisionFile: last} {
			if stored, isStored := s.files()[name]; isStored {
				written, err := json.Marshal(opened)
				require.NoError(t, err)
				assertKeeps(t, parseYAML(t, stored)[0], parseYAML(t, string(written))[0], fixture+" "+name)
			}
		}
		s.ok("agent validate").omits("bareboot.yaml:", "bmc.yaml:", "[unknown-key]")
	}
}

func TestAStoredLockAndCacheBuildWithoutTheRegistry(t *testing.T) {
	t.Parallel()
	s := openStored(t, "format-1")
	require.NoError(t, os.CopyFS(s.cache, os.DirFS("testdata/format-1/cache")))
	packed, _ := filepath.Glob(s.cache + "/bareboot/iso/*.iso.gz")
	require.Len(t, packed, 1)
	gunzip(t, packed[0])
	before := s.read(assetdir.StateFile)

	assert.Contains(t, s.build().files["/etc/bareboot/service.env"], `"ram_mib":12288`)
	assertKeeps(t, parseYAML(t, before)[0], parseYAML(t, s.read(assetdir.StateFile))[0], "state")
	assert.Contains(t, before, s.read("auth/kubeadmin-password"))
	s.ok("cache list").says("rhcos-stand-in x86_64", "Images: 1")
	s.ok("cache prune").says("Removed: 0")
	s.ok("cache prune --all").says("Removed: 1")
	s.ok("cache list -o json").says(`"images": []`)
}

// gunzip replaces a file with its decompressed content.
func gunzip(t *testing.T, path string) {
	packed, err := os.ReadFile(path)
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	content, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(strings.TrimSuffix(path, ".gz"), content, 0o600))
	require.NoError(t, os.Remove(path))
}

func TestStoredLedgersTellOurFilesFromEditedOnes(t *testing.T) {
	t.Parallel()
	s := openStored(t, "format-1-rollout")
	s.ok("agent create site-files --load-balancer 127.0.111.3")
	assert.Contains(t, s.read("site-files/compact.example.com.zone"), "127.0.111.3")
	s.set("agent-config.yaml", "additionalNTPSources", []string{"ntp.example.com"})
	s.ok("agent create cluster-manifests")
	assert.Contains(t, s.read("cluster-manifests/infraenv.yaml"), "ntp.example.com")

	s = openStored(t, "format-1-rollout")
	s.replace("site-files/haproxy.cfg", "6443", "7443")
	s.run("agent create site-files --load-balancer 127.0.111.3").exits(1).says("haproxy.cfg")
}

func TestAStoredRolloutIsContinued(t *testing.T) {
	t.Parallel()
	r := rack{builtSite: builtSite{site: openStored(t, "format-1-rollout")}}
	const nodeURL = "http://127.0.0.1:36881/dlffgzlz23uvh53bmn7neho3w6/node.x86_64.iso"
	var stored config.BMCConfig
	require.NoError(t, yaml.UnmarshalStrict([]byte(r.read("bmc.yaml")), &stored))
	require.Len(t, stored.Hosts, 4)
	assert.True(t, *stored.Defaults.DisableCertificateVerification)
	for i, mac := range []string{rackMAC(0), rackMAC(1), rackMAC(2), "52:54:00:00:09:00"} {
		r.bmcs = append(r.bmcs, bmctest.Plain(fmt.Sprint("SN", i), mac))
		r.set("bmc.yaml", fmt.Sprint("hosts.", i, ".address"), serveBMC(t, r.bmcs[i]))
	}
	r.powerOn()
	r.bmcs[3].Change(func() { maps.Copy(r.bmcs[3].Resources[bmctest.SlotPath], object{"Inserted": true, "Image": nodeURL}) })

	// The cluster counts as installed, and the added node's image as this directory's.
	r.changesNothing("agent boot --yes --image-url", fileServer(t, withRanges)).says("agent destroy cluster")
	r.ok("node-image eject")
	assert.Equal(t, []int{0, 0, 0, 0}, r.counts(images))

	// The served path and the certificate stay.
	certificate := r.state().Rollout.Serving.Certificate
	server := r.start("agent serve --tls --listen 127.0.0.1:0 --base-iso", baseISO(t, "x86_64"))
	assert.Contains(t, server.await("https://127."), "/w7awgkjbwxmczhfnbrxr7llfcl/"+agentISO)
	assert.Equal(t, certificate, r.state().Rollout.Serving.Certificate)
}

// If the sums in a revision came out differently, an unchanged directory would ask for every host to be booted again.
func TestAStoredRevisionStillDescribesItsFiles(t *testing.T) {
	t.Parallel()
	s := openStored(t, "format-1-apply")
	stored, _, err := assetdir.ReadRevision(s.dir)
	require.NoError(t, err)
	require.NotEmpty(t, stored.Outdated)

	s.ok("agent create image --base-iso", baseISO(t, "x86_64"))
	built, _, err := assetdir.ReadRevision(s.dir)
	require.NoError(t, err)
	built.Settings[revision.LiveSystem] = stored.Settings[revision.LiveSystem] // it covers the scripts, which may change
	assert.Equal(t, stored.Settings, built.Settings)
	assert.Equal(t, stored.Hosts, built.Hosts)
	assert.Equal(t, stored.Outdated, built.Outdated)
}
