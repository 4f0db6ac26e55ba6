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
	for name, want := range map[string]fs.FileMode{
		agentISO: 0o600, "auth/kubeconfig": 0o600, "auth/kubeadmin-password": 0o600, ".bareboot": 0o700, "release.lock": 0o644,
	} {
		info, err := os.Stat(s.path(name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestCertificatesAreThoseOfLaterImages(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.ok("agent create certificates")
	signer := s.build().files["/opt/agent/tls/kube-apiserver-lb-signer.crt"]
	assert.Equal(t, s.read("tls/kube-apiserver-lb-signer.crt"), signer)
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM([]byte(signer)))
}

func TestWhatReachesTheHosts(t *testing.T) {
	t.Parallel()
	s, ca := newSite(t, "three-node"), testca.New().PEM()
	s.set("install-config.yaml", "additionalTrustBundle", ca)
	s.set("install-config.yaml", "fips", true)
	s.set("install-config.yaml", "sshKey", nil)
	s.set("install-config.yaml", "proxy.httpsProxy", "http://me:p%40ss@proxy.example.com:3128")
	s.write("openshift/two.yaml", "kind: A\napiVersion: v1\n---\nkind: B\napiVersion: v1\n")
	s.write("mirror/idms-oc-mirror.yaml",
		"kind: ImageDigestMirrorSet\nspec:\n  imageDigestMirrors:\n  - source: quay.io/a\n    mirrors: [registry.example.com/a]\n")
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
			written[version] = fmt.Sprint(booted.files["/etc/bareboot/settings"], booted.files["/etc/bareboot/service.env"],
				booted.files["/etc/assisted/manifests/agent-cluster-install.yaml"],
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
		"CRLF":     replacing("\n", "\r\n"),
		"key case": replacing("baseDomain", "basedomain", "rendezvousIP", "RendezvousIp", "macAddress", "MACAddress", "apiVIPs", "apiVips"),
		"quoted numbers": replacing("replicas: 3", `replicas: "3"`, "hostPrefix: 23", "hostPrefix: '23'",
			"prefix-length: 24", `prefix-length: "24"`, "id: 100", `id: "100"`),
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
	files := s.build().files
	directoryOf := map[string]string{} // by the content of mac_interface.ini
	for i := range 500 {
		directory := fmt.Sprintf("/etc/assisted/network/host%d/", i)
		directoryOf[fmt.Sprint(strings.Fields(files[directory+"mac_interface.ini"]))] = directory
	}
	for i := range 500 {
		mac := fmt.Sprintf("52:54:00:%02x:%02x", 1+i/200, 1+i%200)
		directory := directoryOf[fmt.Sprint([]string{mac + ":00=a", mac + ":01=b"})]
		require.NotEmpty(t, directory, mac)
		require.Contains(t, files[directory+"bond0.7.nmconnection"], fmt.Sprintf("=10.0.%d.%d/16\n", 1+i/200, 1+i%200))
		require.Equal(t, fmt.Sprint("host-", i), files["/etc/assisted/hostnames/"+mac+":00"])
	}
	assert.NotContains(t, files, "/etc/assisted/network/host500/mac_interface.ini")
	assert.Len(t, parseYAML(t, files["/etc/assisted/manifests/nmstateconfig.yaml"]), 500)
}
