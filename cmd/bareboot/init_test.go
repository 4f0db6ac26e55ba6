package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

const initLine = "init --hosts hosts.csv --pull-secret secret.json --ssh-key key.pub"

// withExampleSheet has the sheet of several clusters. No BMC is dialled, since the variable with their password is not set.
func withExampleSheet(t *testing.T) *site {
	s := emptySite(t)
	sheet, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "sites", "hosts.csv"))
	require.NoError(t, err)
	s.write("hosts.csv", strings.ReplaceAll(string(sheet), ",192.0.2.", ",127.0.2."))
	s.write("secret.json", `{"auths": {"quay.io": {"auth": "bWU6c2VjcmV0dG9rZW4="}}}`)
	s.write("key.pub", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMQ78IsGLfAZlGC5WX+Ur+i9XDNDzaAAhFPvmYpI/o2f test")
	return s
}

// mirrorWith returns a registry with releases, and the flags that lead to it.
func mirrorWith(t *testing.T, versions ...string) (*bundletest.Source, []string) {
	source := bundletest.NewSource(t)
	for _, version := range versions {
		pushTo(t, source, version)
	}
	return source, []string{
		"--mirror", releasetest.ReleaseSource + "=" + source.Host + "/ocp/release",
		"--mirror", releasetest.ComponentSource + "=" + source.Host + "/ocp/components",
	}
}

func pushTo(t *testing.T, source *bundletest.Source, version string) {
	source.Push(releasetest.Release{Version: version, Mirrored: true, ISOs: map[string]string{"x86_64": baseISO(t, "x86_64")}})
}

func TestInitResolvesTheReleaseOnceForAllClusters(t *testing.T) {
	t.Parallel()
	s := withExampleSheet(t)
	source, mirrors := mirrorWith(t, "4.20.9", "4.20.10", "4.21.1")
	s.ok(initLine+" --dir sites --release 4.20", mirrors...).says("is 4.20.10", "Next: bareboot fleet create cluster --dir sites")
	assert.Len(t, source.Requests("/tags/list"), 1)
	assert.Contains(t, s.read("sites/bareboot.yaml"), "release: 4.20.10\n")
	for _, name := range []string{"core", "edge-1", "edge-2"} {
		s.ok("agent validate --strict --dir sites/" + name).says("Errors: 0")
		assert.Contains(t, s.read("sites/"+name+"/release.lock"), "version: 4.20.10\n")
	}

	pushTo(t, source, "4.20.11")
	assert.Equal(t, "4.20.11\n4.20.10\n4.20.9\n", s.ok("release list 4.20 --dir sites").stdout)
	s.replace("hosts.csv", "edge-2", "edge-3")
	require.NoError(t, os.RemoveAll(s.path("sites/edge-2")))
	s.ok("init --dir sites --release 4.20")
	s.ok("agent create image --dir sites/edge-3").says("Release 4.20.10")

	s.ok("init --dir sites --release 4.21")
	assert.Contains(t, s.read("sites/core/release.lock"), "version: 4.21.1\n")
}

func TestAMinorReleaseInTheSettingsIsHeldByTheLock(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	source, _ := mirrorWith(t, "4.20.9", "4.20.10")
	s.set("install-config.yaml", "imageDigestSources", []object{
		{"source": releasetest.ReleaseSource, "mirrors": []string{source.Host + "/ocp/release"}},
		{"source": releasetest.ComponentSource, "mirrors": []string{source.Host + "/ocp/components"}},
	})
	s.write("bareboot.yaml", "release: 4.20\n")
	s.ok("agent create image").says("Release 4.20.10")
	pushTo(t, source, "4.20.11")
	s.ok("agent create image").says("Release 4.20.10")
	var listed struct{ Versions []string }
	s.ok("release list -o json").decode(&listed)
	assert.Equal(t, []string{"4.20.11", "4.20.10", "4.20.9"}, listed.Versions)

	require.NoError(t, os.Remove(s.path("release.lock")))
	s.ok("agent create image").says("Release 4.20.11")
	s.run("agent create image --release 4.19").exits(1).says("cannot find the newest patch of 4.19")
	s.run("release list 4.20.11").exits(1).says("is not a minor release")
}

func TestAMinorReleaseGetsItsOwnRulesWithoutARegistry(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.set("install-config.yaml", "additionalTrustBundlePolicy", "Always")
	s.ok("agent validate --release 4.17").says("release 4.17 does not support it")
	s.ok("agent validate --release 4.18").omits("does not support it")
}

func TestAMinorReleaseFromABundle(t *testing.T) {
	t.Parallel()
	s := withExampleSheet(t)
	source, mirrors := mirrorWith(t, "4.20.9", "4.20.10")
	s.ok("bundle create usb --release 4.20,4.20.9 --signature-store "+source.Store+" --signature-key "+source.KeyFile, mirrors...)
	source.Close()
	assert.Equal(t, "4.20.10\n4.20.9\n", s.ok("release list 4.20 --bundle usb").stdout)
	s.run("release list 4.20 --bundle usb --arch aarch64").exits(1).says("has no such release for aarch64")
	s.run(initLine + " --dir sites --bundle usb --release 4.21").exits(1).says("lacks release 4.21")
	s.ok(initLine + " --dir sites --bundle usb --release 4.20").says("is 4.20.10")
	require.NoError(t, os.Remove(s.path("sites/core/release.lock")))
	s.ok("agent validate --strict --dir sites/core --release 4.20")
	s.ok("agent create image --dir sites/core --release 4.20").says("Release 4.20.10")
}

func TestInitSetsUpASiteServerAndAddedNodesGetItsNetwork(t *testing.T) {
	t.Parallel()
	g := newAirGap(withExampleSheet(t)).cutOff()
	require.NoError(t, os.Remove(g.path("bareboot.yaml")))
	g.run(initLine + " --site-server 127.0.111.2 --bundle " + g.bundle).exits(1).says("--site-server is for one cluster")

	const sheet = "hostname,mac,ip\nsno,52:54:00:00:01:00,127.0.111.20/24\n"
	const line = "init --hosts hosts.csv --ssh-key key.pub --name sno --domain example.com --gateway 127.0.111.1 --vlan 100 --site-server 127.0.111.2"
	g.write("hosts.csv", sheet)
	g.run(line + " --release 4.20.2").exits(1).says("missing: --bundle")
	g.run(line+".3").exits(1).says("--site-server", "127.0.111.2.3")
	g.ok(line + " --bundle " + g.bundle)
	g.ok("agent validate --strict").says("Warnings: 0")
	assert.Contains(t, g.build().files["/etc/containers/registries.conf"], "127.0.111.2:5000")

	g.write("hosts.csv", sheet+"worker-0,52:54:00:00:02:00,127.0.111.30/24\n")
	g.ok("node-image discover --hosts hosts.csv")
	assert.Regexp(t, `(?s)id: 100.*- 127.0.111.2\n.*next-hop-address: 127.0.111.1`, g.read("nodes-config.yaml"))
	g.ok("node-image discover --hosts hosts.csv --force --vlan 0")
	assert.NotContains(t, g.read("nodes-config.yaml"), "vlan")
}

// form answers on a terminal. It reads what arrives, since a form draws no whole lines.
type form struct {
	*running
	keys io.Writer
}

func (s *site) startForm(line string) form {
	r, keys := s.startOnTerminal(line)
	r.lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if len(data) == 0 {
			return 0, nil, nil
		}
		return len(data), bytes.Clone(data), nil
	})
	return form{r, keys}
}

func (f form) awaitText(text string) {
	for !strings.Contains(strings.ReplaceAll(f.seen.String(), "\n", ""), text) {
		require.True(f.t, f.lines.Scan(), "%q was never shown:\n%s", text, &f.seen)
		f.seen.Write(f.lines.Bytes())
	}
}

// answer waits for a question, which the form shows only once it is the current one.
func (f form) answer(question, text string) {
	f.awaitText(question)
	_, err := io.WriteString(f.keys, text)
	require.NoError(f.t, err)
}

func TestInitAsksOnATerminal(t *testing.T) {
	t.Parallel()
	s := withExampleSheet(t)
	s.env = []string{"TERM=xterm"}
	f := s.startForm("init --dir sites")
	f.answer("--hosts", "nowhere.csv\r")
	f.answer("no such file", "\x15hosts.csv\r")
	f.answer("--release", "4.20.2\r")
	f.answer("--ssh-key", "key.pub\r")
	f.answer("--pull-secret", "secret.json\r")
	f.awaitText("Next: bareboot fleet create cluster --dir sites")
	f.finish().exits(0).omits("--domain", "--name", "--api-vip")
	s.ok("agent validate --strict --dir sites/core")

	f = s.startForm("init --dir other")
	f.answer("--hosts", "\x03")
	f.finish().exits(exitInterrupt)
	assert.NoDirExists(t, s.path("other"))
}

func TestAStoredOriginUpdatesItsDirectory(t *testing.T) {
	t.Parallel()
	s := openStored(t, "format-1-init")
	// The BMC of that sheet is gone, so its ports and disks can only come from the record.
	s.replace("hosts.csv", "127.0.111.20", "127.0.111.21")
	s.ok("init").omits("your changes")
	result{t: t, stdout: s.read("agent-config.yaml")}.says("ip: 127.0.111.21", "bond0.100", "52:54:00:00:01:01", `serialNumber: "firstSN"`)
	s.ok("agent validate --strict")

	s.replace(assetdir.OriginFile, `"format": 1`, `"format": 2`)
	s.run("init").exits(1).says("init.json has format 2, which a newer bareboot wrote")
}
