package main

import (
	"crypto/x509"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/text/encoding/unicode"

	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

func TestRebuildKeepsIdentityAndBytesAndNeedsNoRegistry(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	registry := httptest.NewServer(releasetest.NewRegistry(t.TempDir()))
	pushed, err := releasetest.Release{Version: "4.20.2", ISOs: map[string]string{"x86_64": baseISO(t, "x86_64")}}.Push(registry.Listener.Addr().String())
	require.NoError(t, err)
	require.NoError(t, os.Remove(s.path("bareboot.yaml")))
	s.run("agent create image").exits(1).says("no release is chosen", "--release")
	assert.Equal(t, agentISO+"\n", s.ok("agent create image --release "+pushed.ByTag).stdout)
	first := s.files()
	registry.Close()
	require.NoError(t, os.RemoveAll(s.path("auth")))
	booted := s.build()
	assert.True(t, assert.ObjectsAreEqual(first, s.files()), "a rebuild changes files")
	assert.NoError(t, bcrypt.CompareHashAndPassword([]byte(booted.files["/opt/agent/tls/kubeadmin-password.hash"]), []byte(first["auth/kubeadmin-password"])))
	assert.Contains(t, booted.files["/etc/bareboot/service.env"], "PUBLIC_CONTAINER_REGISTRIES="+registry.Listener.Addr().String())
	for name, want := range map[string]fs.FileMode{agentISO: 0o600, "auth/kubeconfig": 0o600, "auth/kubeadmin-password": 0o600, ".bareboot": 0o700, "release.lock": 0o644} {
		info, err := os.Stat(s.path(name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestCopiedDirectoryIsRefusedUntilNewIdentity(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.build()
	password := s.read("auth/kubeadmin-password")
	s.set("install-config.yaml", "metadata.name", "other")
	s.run("agent create image").exits(1).says("belongs to cluster sno.example.com", "--new-identity")
	s.ok("agent create image --new-identity")
	assert.NotEqual(t, password, s.read("auth/kubeadmin-password"))
}

func TestCertificatesAreThoseOfLaterImages(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.ok("agent create certificates")
	signer := s.build().files["/opt/agent/tls/kube-apiserver-lb-signer.crt"]
	assert.Equal(t, s.read("tls/kube-apiserver-lb-signer.crt"), signer)
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM([]byte(signer)))
}

func TestBadInputLeavesNothing(t *testing.T) {
	t.Parallel()
	base, _ := os.ReadFile(baseISO(t, "x86_64"))
	push := func(t *testing.T, release releasetest.Release, host string) string {
		release.Version, release.ISOs = "4.20.9", map[string]string{"x86_64": baseISO(t, "x86_64")}
		pushed, err := release.Push(host)
		require.NoError(t, err)
		return pushed.ByTag
	}
	for name, c := range map[string]struct {
		spoil func(*site)
		code  int
		says  string
	}{
		"missing file":   {func(s *site) { os.Remove(s.path("install-config.yaml")) }, 1, "install-config.yaml: error: the file is missing"},
		"malformed file": {func(s *site) { s.write("install-config.yaml", "a: [\n") }, 3, "install-config.yaml:"},
		"unreachable":    {func(s *site) { s.set("bareboot.yaml", "release", "127.0.0.1:1/ocp/release:4.20.2") }, 1, "the connection is refused; check that the registry is up"},
		"other hosts":    {func(s *site) { s.useRelease("4.20.2", "aarch64") }, 1, "the release is for architecture arm64"},
		"too old":        {func(s *site) { s.useRelease("4.13.0") }, 1, "4.14 or later"},
		"not an ISO":     {func(s *site) { s.set("bareboot.yaml", "baseISO", "agent-config.yaml") }, 1, "not a whole CoreOS live ISO"},
		"other ISO":      {func(s *site) { s.set("bareboot.yaml", "baseISO", baseISO(s.t, "ppc64le")) }, 1, "is for ppc64le"},
		"cut short": {func(s *site) {
			s.write("base.iso", string(base[:len(base)/2]))
			s.set("bareboot.yaml", "baseISO", "base.iso")
		}, 1, "it is cut short"},
		"checksum": {func(s *site) {
			s.set("bareboot.yaml", "release", push(s.t, releasetest.Release{ListedSHA256: strings.Repeat("0", 64)}, shared.registry))
		}, 1, "checksum mismatch"},
		"wrong login": {func(s *site) {
			server := httptest.NewServer(releasetest.WithLogin(releasetest.NewRegistry(s.t.TempDir()), "user", "other"))
			s.t.Cleanup(server.Close)
			s.replace("install-config.yaml", "registry.example.com", server.Listener.Addr().String())
			s.set("bareboot.yaml", "release", server.Listener.Addr().String()+"/ocp/release:4.20.2")
		}, 1, "refuses the credentials (unauthorized); check the pull secret's entry"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "single-node")
			c.spoil(s)
			before := s.files()
			r := s.run("agent create image").exits(c.code).says(c.says).omits("dXNlcjpwYXNzd29yZA")
			assert.Equal(t, 1, strings.Count(r.stderr, "error: "), r.stderr)
			assert.Equal(t, before, s.files())
		})
	}
}

func TestMirrorsAreTriedInOrderAndTheSourceOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	s, source := newSite(t, "single-node"), shared.registry+"/ocp"
	s.set("install-config.yaml", "imageDigestSources", []object{{"source": source, "mirrors": []string{"127.0.0.1:1/dead", shared.registry + "/empty"}}})
	s.run("agent create image").exits(1).says("127.0.0.1:1/dead/release: the connection is refused", "/empty/release: the registry has no such image", "--allow-source")
	s.ok("agent create image --allow-source")

	s = newSite(t, "single-node")
	s.set("install-config.yaml", "imageDigestSources", []object{{"source": "quay.io/openshift-release-dev/ocp-release", "mirrors": []string{"127.0.0.1:1/dead", source + "/release"}}})
	s.ok("agent create image --release 4.20.2").says("Skipped 127.0.0.1:1/dead")
	assert.Contains(t, s.systemOf(agentISO).files["/etc/bareboot/settings"], "RELEASE_IMAGE=quay.io/openshift-release-dev/ocp-release@sha256:")
}

func TestEditedManifests(t *testing.T) {
	t.Parallel()
	const install = "cluster-manifests/agent-cluster-install.yaml"
	s := newSite(t, "three-node")
	s.ok("agent create cluster-manifests")
	s.replace("install-config.yaml", "192.168.111.6", "192.168.111.7")
	assert.Contains(t, s.build().files["/etc/assisted/manifests/agent-cluster-install.yaml"], "192.168.111.7", "manifests that nobody edited follow the configs")
	s.replace(install, "192.168.111.7", "192.168.111.8")
	assert.Contains(t, s.build().files["/etc/assisted/manifests/agent-cluster-install.yaml"], "192.168.111.8")
	s.replace("install-config.yaml", "192.168.111.7", "192.168.111.9")
	s.run("agent create image").exits(1).says(install + ": error: this file disagrees with install-config.yaml").omits("infraenv.yaml")
	require.NoError(t, os.Remove(s.path("install-config.yaml")))
	booted := s.build()
	assert.Contains(t, booted.files["/etc/assisted/manifests/agent-cluster-install.yaml"], "192.168.111.8")
	assert.Contains(t, booted.files["/etc/assisted/network/host0/bond0.100.nmconnection"], "192.168.111.20/24")
}

func TestWhatReachesTheHosts(t *testing.T) {
	t.Parallel()
	s, ca := newSite(t, "three-node"), testca.New().PEM()
	s.set("install-config.yaml", "additionalTrustBundle", ca)
	s.set("install-config.yaml", "fips", true)
	s.set("install-config.yaml", "sshKey", nil)
	s.set("install-config.yaml", "proxy.httpsProxy", "http://me:p%40ss@proxy.example.com:3128")
	s.write("openshift/two.yaml", "kind: A\napiVersion: v1\n---\nkind: B\napiVersion: v1\n")
	s.write("mirror/idms-oc-mirror.yaml", "kind: ImageDigestMirrorSet\nspec:\n  imageDigestMirrors:\n  - source: quay.io/a\n    mirrors: [registry.example.com/a]\n")
	s.write("extra.ign", `{"ignition":{"version":"3.4.0"},"storage":{"files":[{"path":"/etc/mine","contents":{"source":"data:,mine"}}]}}`)
	s.set("bareboot.yaml", "ignition", "extra.ign")
	s.set("bareboot.yaml", "kernelArguments", []string{"console=ttyS1"})
	s.set("bareboot.yaml", "hardwareMinimums.master.memoryMiB", 1234)
	s.ok("agent create image").says("made on this build machine")
	files := s.systemOf(agentISO).files
	for path, want := range map[string]string{
		"/etc/mine": "mine", "/etc/assisted/extra-manifests/two-1.yaml": "kind: B", "/etc/pki/ca-trust/source/anchors/domain.crt": ca,
		"/etc/containers/registries.conf": "registry.example.com/a", "/etc/bareboot/service.env": `"ram_mib":1234`,
		"/etc/systemd/system.conf.d/10-default-env.conf":           "p%%40ss@proxy.example.com:3128\"\nDefaultEnvironment=NO_PROXY=\"192.168.111.0/24\"",
		"/etc/assisted/hostnames/52:54:00:00:02:01":                "master-1",
		"/etc/assisted/hostconfig/master-2/root-device-hints.yaml": "deviceName: /dev/disk/by-path/",
		"/etc/assisted/manifests/agent-cluster-install.yaml":       `{"fips":true}`,
	} {
		assert.Contains(t, files[path], want, path)
	}
	arguments, _ := s.openISO(agentISO).KernelArgs()
	assert.Equal(t, []string{"fips=1", "console=ttyS1"}, arguments[len(arguments)-2:])
}

func TestATrustBundleThatTheServiceRefusesInAnInfraEnv(t *testing.T) {
	t.Parallel()
	s, bundle := newSite(t, "single-node"), ""
	for len(bundle) <= 65535 {
		bundle += testca.New().PEM()
	}
	s.set("install-config.yaml", "additionalTrustBundle", bundle)
	files := s.build().files
	assert.Equal(t, bundle, files["/etc/pki/ca-trust/source/anchors/domain.crt"])
	assert.NotContains(t, files["/etc/assisted/manifests/infraenv.yaml"], "CERTIFICATE")
	assert.Contains(t, files["/etc/assisted/manifests/agent-cluster-install.yaml"], `{"additionalTrustBundle":"`)
}

// Each row is the first release that gets a text, and the one before it.
func TestReleaseTable(t *testing.T) {
	t.Parallel()
	written := map[string]string{}
	of := func(version string) string {
		if written[version] == "" {
			s := newSite(t, "three-node")
			s.useRelease(version)
			s.set("install-config.yaml", "additionalTrustBundlePolicy", "Always")
			s.set("agent-config.yaml", "hosts.0.bmc", object{"address": "redfish-virtualmedia://bmc.example.com/", "username": "u", "password": "p"})
			output, booted := s.ok("agent create image").stderr, s.systemOf(agentISO)
			written[version] = fmt.Sprint(booted.files["/etc/bareboot/settings"], booted.files["/etc/bareboot/service.env"], booted.files["/etc/assisted/manifests/agent-cluster-install.yaml"],
				"iscsi=", booted.isEnabled("bareboot-iscsi.service"), " warns=", strings.Contains(output, "has no authentication"))
		}
		return written[version]
	}
	for _, row := range [][3]string{
		{"4.14.1", "4.15.1", "iscsi=true"}, {"4.14.1", "4.15.1", "bmc.example.com"},
		{"4.16.1", "4.17.1", "AUTH_TYPE=agent-installer-local"}, {"4.16.1", "4.17.1", "EC_PUBLIC_KEY_PEM="}, {"4.16.1", "4.17.1", "warns=false"},
		{"4.18.1", "4.18.20", "additionalTrustBundlePolicy"}, {"4.19.1", "4.20.1", "additionalTrustBundlePolicy"},
		{"4.18.1", "4.19.1", "TNA_CLUSTERS_SUPPORT=true"}, {"4.19.1", "4.20.1", `"arbiter":{`}, {"4.20.1", "4.21.1", "TNF_CLUSTERS_SUPPORT=true"},
		{"4.21.1", "4.22.1", `"sno":{"cpu_cores":4`},
	} {
		assert.NotContains(t, of(row[0]), row[2], row[0])
		assert.Contains(t, of(row[1]), row[2], row[1])
	}
	for version, warning := range map[string]string{"4.17.0-okd-scos.1": "reported not to install", "4.99.0": "newer than this bareboot knows"} {
		s := newSite(t, "single-node")
		s.useRelease(version)
		s.ok("agent create image").says(warning)
	}
	s := newSite(t, "single-node")
	s.set("bareboot.yaml", "release", rhel9OnlyRelease(t, "5.0.0"))
	s.run("agent create image").exits(1).says("has no /coreos/coreos10-x86_64.iso")
}

// The client of 4.14 reads one VIP of each kind, on every platform.
func TestEveryVIPReachesAClientThatReadsNoLists(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"baremetal", "vsphere"} {
		s := newSite(t, "three-node")
		s.useRelease("4.14.1")
		s.set("install-config.yaml", "networking", object{
			"machineNetwork": []object{{"cidr": "192.168.111.0/24"}, {"cidr": "fd00:1::/64"}},
			"clusterNetwork": []object{{"cidr": "10.128.0.0/14", "hostPrefix": 23}, {"cidr": "fd01::/48", "hostPrefix": 64}},
			"serviceNetwork": []string{"172.30.0.0/16", "fd02::/112"},
		})
		s.set("install-config.yaml", "platform", object{platform: object{
			"apiVIPs": []string{"192.168.111.5", "fd00:1::5"}, "ingressVIPs": []string{"192.168.111.4", "fd00:1::4"},
		}})
		install := s.build().files["/etc/assisted/manifests/agent-cluster-install.yaml"]
		assert.Contains(t, install, "apiVIP: 192.168.111.5\n", platform)
		assert.Contains(t, install, "ingressVIP: 192.168.111.4\n", platform)
		assert.Contains(t, install, `"`+platform+`":{"apiVIPs":["192.168.111.5","fd00:1::5"],"ingressVIPs":["192.168.111.4","fd00:1::4"]`)
	}
}

// The service of 4.14 refuses the key "user", and with it the whole registration.
func TestVCenterAccountsGoOnlyToAServiceThatTakesThem(t *testing.T) {
	t.Parallel()
	const install = "/etc/assisted/manifests/agent-cluster-install.yaml"
	s := newSite(t, "three-node")
	s.set("install-config.yaml", "platform", object{"vsphere": object{
		"apiVIPs": []string{"192.168.111.5"}, "ingressVIPs": []string{"192.168.111.4"},
		"vCenter": "vcenter.example.com", "username": "u", "password": "vcenter-secret",
		"datacenter": "dc", "cluster": "c", "defaultDatastore": "ds", "network": "n", "folder": "/dc/vm/f",
	}})
	s.useRelease("4.14.1")
	s.ok("agent create image").says("does not take a vCenter account")
	assert.NotContains(t, s.systemOf(agentISO).files[install], "vcenters")
	s.useRelease("4.15.1")
	assert.Contains(t, s.build().files[install], `"user":"u"`)
}

func TestFencingCredentialsByNameAndByMAC(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.write("agent-config.yaml", strings.Split(s.read("agent-config.yaml"), "  - hostname: master-2")[0])
	s.set("install-config.yaml", "featureSet", "TechPreviewNoUpgrade")
	s.set("install-config.yaml", "controlPlane", object{"replicas": 2, "fencing": object{"credentials": []object{
		{"hostName": "master-0", "username": "a", "password": "first", "address": "redfish+https://a.example.com/redfish/v1/Systems/1"},
		{"macAddress": "52:54:00:00:02:01", "username": "b", "password": "second", "address": "redfish+https://b.example.com/redfish/v1/Systems/1"},
	}}})
	s.useRelease("4.22.1")
	s.run("agent create image").exits(1).says("does not take fencing credentials by MAC")
	s.useRelease("4.23.0")
	files := s.build().files
	assert.Contains(t, files["/etc/assisted/hostconfig/fencing-credentials.yaml"], "hostname: master-0\n  password: first")
	assert.Contains(t, files["/etc/assisted/hostconfig/master-1/fencing-credentials.yaml"], "password: second")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.build()
	clean := s.files()
	replacing := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	for name, save := range map[string]func(string) string{
		"BOM":       func(text string) string { return "\ufeff" + text },
		"separator": func(text string) string { return "---\n" + text + "\n\n" },
		"UTF-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return text
		},
		"CRLF":           replacing("\n", "\r\n"),
		"key case":       replacing("baseDomain", "basedomain", "rendezvousIP", "RendezvousIp", "macAddress", "MACAddress", "apiVIPs", "apiVips"),
		"quoted numbers": replacing("replicas: 3", `replicas: "3"`, "hostPrefix: 23", "hostPrefix: '23'", "prefix-length: 24", `prefix-length: "24"`, "id: 100", `id: "100"`),
		"dashed MACs":    replacing("52:54:00:00:01:00", "52-54-00-00-01-00", `"52:54:00:00:02:01"`, "52:54:00:00:02:01"),
		"merge keys":     replacing("    role: master\n", "    <<: {role: master}\n", "name: compact", "name: &name compact"),
		"wrapped secret": replacing(`pullSecret: '{"auths":{`, "pullSecret: '{\n  \"auths\": {\n  ", "dXNlcjpw", "dXNl\n  cjpw"),
	} {
		for _, file := range []string{"install-config.yaml", "agent-config.yaml"} {
			s.write(file, save(clean[file]))
		}
		s.ok("agent create image").omits("agent-config.yaml:", "install-config.yaml:")
		assert.True(t, clean[agentISO] == s.read(agentISO), "%s changes the image", name)
	}
}

func TestFiveHundredHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	for name, text := range testenv.LargeCluster(500) {
		s.write(name, text)
	}
	assert.Contains(t, s.build().files, "/etc/assisted/network/host499/mac_interface.ini")
}
