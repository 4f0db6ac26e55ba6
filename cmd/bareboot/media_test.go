package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

func TestMinimalISO(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.set("agent-config.yaml", "minimalISO", true)
	s.set("install-config.yaml", "proxy", object{"httpProxy": "http://user:p%40ss@proxy:3128"})
	s.ok("agent create image").says("the hosts fetch https://")
	early := unpackLast(t, s.read(agentISO))
	assert.Contains(t, string(early["etc/systemd/system/coreos-livepxe-rootfs.service.d/10-proxy.conf"]), `"http_proxy=http://user:p%%40ss@proxy:3128"`)
	assert.Contains(t, early, "etc/assisted/network/host2/bond0.100.nmconnection")
	assert.Contains(t, early, "etc/systemd/system/initrd.target.wants/bareboot-initrd-network.service")

	// The release's URL has the root file system of the release's own ISO.
	other := filepath.Join(t.TempDir(), "other.iso")
	require.NoError(t, isotest.Write(other, isotest.Options{RootfsSize: 5000}))
	s.run("agent create image --base-iso", other).exits(1).says("agent-config.yaml:", "set bootArtifactsBaseURL")
	s.set("agent-config.yaml", "bootArtifactsBaseURL", "http://192.168.111.1/boot/")
	s.ok("agent create pxe-files")
	assert.Contains(t, fmt.Sprintf("%s", unpackLast(t, s.read("boot-artifacts/agent.x86_64-initrd.img"))), `"no_proxy=192.168.111.0/24,192.168.111.1"`)
	s.ok("agent create image --base-iso", other)
	assert.Len(t, s.read("boot-artifacts/agent.x86_64-rootfs.img"), 5000)
	assert.NoFileExists(t, s.path("boot-artifacts/agent.x86_64-initrd.img"))
	s.ok("agent inspect", agentISO).says("minimal ISO", "coreos.live.rootfs_url=http://192.168.111.1/boot/agent.x86_64-rootfs.img").omits("coreos.liveiso")

	require.NoError(t, isotest.Write(other, isotest.Options{NoMinimal: true}))
	s.run("agent create image").exits(1).says("no coreos/miniso.dat")
	s.set("agent-config.yaml", "minimalISO", nil)
	s.set("install-config.yaml", "platform", object{"external": object{"platformName": "oci", "cloudControllerManager": "External"}})
	s.ok("agent create image").says("gets a full ISO")
	assert.Contains(t, s.systemOf(agentISO).files["/etc/bareboot/client.env"], "IMAGE_TYPE_ISO=minimal-iso")
	s.ok("agent create image --base-iso release").says("The ISO is minimal")
}

func TestEveryMediumOnEveryArchitecture(t *testing.T) {
	t.Parallel()
	for name, architecture := range map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"} {
		s := newSite(t, "single-node")
		s.useRelease("4.20.2", architecture)
		s.set("install-config.yaml", "controlPlane.architecture", name)
		s.set("bareboot.yaml", "kernelArguments", []string{"rd.debug"})
		s.set("agent-config.yaml", "bootArtifactsBaseURL", "http://192.0.2.1")
		image, prefix := "agent."+architecture+".iso", "boot-artifacts/agent."+architecture
		s.ok("agent create image")
		want := s.systemOf(image).files
		s.ok("agent create pxe-files")
		assert.Equal(t, want, s.systemOf(prefix+"-initrd.img").files)
		assert.Equal(t, "stand-in kernel\n", s.read(prefix+"-vmlinuz"))
		assert.Contains(t, s.read(prefix+".ipxe"), " ignition.firstboot ignition.platform.id=metal rd.debug\nboot\n")
		s.ok("agent inspect", prefix+"-initrd.img").says("PXE initrd", "sno.example.com")
		if architecture == "s390x" {
			assert.Contains(t, s.read(prefix+"-generic.prm"), "coreos.live.rootfs_url=http://192.0.2.1/agent.s390x-rootfs.img ")
			assert.EqualValues(t, len(s.read(prefix+"-initrd.img")), binary.BigEndian.Uint64([]byte(s.read(prefix + "-initrd.addrsize"))[8:]))
		}
		s.set("agent-config.yaml", "minimalISO", true)
		s.ok("agent create image")
		assert.Equal(t, want["/etc/bareboot/settings"], s.systemOf(image).files["/etc/bareboot/settings"])
		s.ok("agent inspect", image).says("minimal ISO", "rd.debug")
	}
}

func TestConfigImageCompletesAnUnconfiguredHost(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	whole := s.build()
	s.ok("agent create cluster-manifests")
	s.ok("agent create unconfigured-ignition")
	s.ok("agent create config-image")
	const name = "agentconfig.noarch.iso"
	host, first := s.systemOf("unconfigured-agent.ign"), s.read(name)
	assert.True(t, host.isEnabled("bareboot-config.service") && !host.isEnabled("bareboot-agent.service") && !whole.isEnabled("bareboot-config.service"))
	assert.NotContains(t, fmt.Sprint(host.files), s.state().Identity.Tokens.Agent)
	config := s.systemOf(name).files
	assert.Equal(t, host.files["/etc/bareboot/release"], config["/etc/bareboot/release"])
	maps.Copy(host.files, config)
	assert.Subset(t, host.files, whole.files)
	s.ok("agent create config-image")
	assert.True(t, first == s.read(name))
	s.ok("agent inspect", name).says("config image, install", "master-2")
	s.ok("agent inspect unconfigured-agent.ign").says("unconfigured", "@sha256:")

	extracted := filepath.Join(t.TempDir(), "config.gz")
	outside(t, "xorriso", "-osirrox", "on", "-indev", s.path(name), "-extract", "/config.gz", extracted)
	assert.Contains(t, outside(t, "sh", "-c", `gzip -dc "$0" | cpio --list`, extracted), "/etc/bareboot/settings\n")
}

func TestInspect(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.build()
	id := s.state().Identity
	s.ok("agent inspect", agentISO).says("full ISO, install", "compact.example.com", "4.20.2", "192.168.111.20", "master-1 master 52:54:00:00:02:00", "never expire", "  match this").omits(id.Tokens.User, id.KubeadminHash)
	s.ok("agent create certificates --new-identity")
	s.ok("agent inspect -o json", agentISO).says(`"matchesDirectory": false`)
	for _, other := range []string{baseISO(t, "x86_64"), "install-config.yaml", "."} {
		s.run("agent inspect", other).exits(1).says("is not an image that bareboot made")
	}
}

func TestHubTakesTheKustomization(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.set("install-config.yaml", "imageDigestSources", []object{{"source": "quay.io/other", "mirrors": []string{"registry.example.com/other"}}})
	s.set("bareboot.yaml", "kernelArguments", []string{"rd.debug"})
	s.set("agent-config.yaml", "hosts.0.bmc", object{"address": "idrac-virtualmedia://192.0.2.10/redfish/v1/Systems/System.Embedded.1", "username": "root", "password": bmctest.Password})
	s.set("bmc.yaml", "defaults", object{"username": "admin", "password": bmctest.Password, "disableCertificateVerification": true})
	s.set("bmc.yaml", "hosts", []object{{"hostname": "master-1", "address": "192.0.2.11"}, {"hostname": "master-2", "address": "http://192.0.2.12:8000"}})
	s.write("openshift/extra.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: plain}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: extra-marker}\n")
	s.ok("agent create hub-manifests").says("master-1: the BMC's address has no system path", "its own mirrors").omits("master-0: the BMC")
	for name, content := range s.files() {
		if strings.HasPrefix(name, "hub-manifests/") && !strings.HasPrefix(name, "hub-manifests/secrets/") {
			result{t: t, stdout: content}.omits(bmctest.Password, "dXNlcjpwYXNzd29yZA==", "extra-marker", "mirrorRegistryRef")
		}
	}
	assert.FileExists(t, s.path("hub-manifests/agent-cluster-install.yaml"))
	result{t: t, stdout: s.read("hub-manifests/baremetalhosts.yaml")}.says("idrac-virtualmedia://192.0.2.10/", "redfish-virtualmedia://192.0.2.11", "redfish-virtualmedia+http://192.0.2.12:8000")

	api, kinds := apiWithCRDs(t), map[any]int{}
	require.NoError(t, api.Apply(kubetest.New("v1", "Namespace", "compact", object{})))
	for _, manifest := range parseYAML(t, outside(t, "oc", "kustomize", s.path("hub-manifests"))) {
		if kinds[manifest["kind"]]++; manifest["kind"] != "Namespace" {
			assert.NoError(t, api.Check(manifest))
		}
	}
	assert.Equal(t, map[any]int{"Namespace": 1, "Secret": 4, "ClusterImageSet": 1, "ClusterDeployment": 1, "AgentClusterInstall": 1, "InfraEnv": 1, "NMStateConfig": 3, "BareMetalHost": 3, "ConfigMap": 3}, kinds)

	require.NoError(t, os.RemoveAll(s.path("openshift")))
	s.ok("agent create hub-manifests")
	assert.NoFileExists(t, s.path("hub-manifests/secrets/extra-manifest-1.yaml"))
	s.replace("hub-manifests/infraenv.yaml", "rd.debug", "mine")
	s.run("agent create hub-manifests").exits(1).says("infraenv.yaml is not as bareboot wrote it")
}

func TestSiteFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	zone := func(s *site, domain string) string {
		return strings.Join(strings.Fields(outside(t, "named-checkzone", "-i", "none", "-D", domain, s.path("site-files/"+domain+".zone"))), " ")
	}
	s.ok("agent create site-files")
	assert.NoFileExists(t, s.path("site-files/haproxy.cfg"))
	result{t: t, stdout: zone(s, "compact.example.com")}.says("api-int.compact.example.com. 300 IN A 192.168.111.5", "*.apps.compact.example.com. 300 IN A 192.168.111.6", "master-2.compact.example.com. 300 IN A 192.168.111.22")

	s.set("install-config.yaml", "platform", object{"none": object{}})
	s.set("install-config.yaml", "proxy", object{"httpProxy": "http://proxy:3128", "noProxy": ".example.com"})
	s.write("nodes-config.yaml", nodesConfig("worker-0 192.168.111.30"))
	s.ok("agent create site-files").says("give --load-balancer")
	assert.NotContains(t, zone(s, "compact.example.com"), "api")
	s.ok("agent create site-files --load-balancer 192.168.111.2,fd00::2")
	assert.Contains(t, zone(s, "compact.example.com"), "api.compact.example.com. 300 IN AAAA fd00::2")
	assert.NotContains(t, outside(t, "haproxy", "-c", "-f", s.path("site-files/haproxy.cfg")), "arning")
	result{t: t, stdout: s.read("site-files/haproxy.cfg")}.says("master-1 192.168.111.21:22623", "master-1 192.168.111.21:443", "worker-0 192.168.111.30:80").omits("192.168.111.30:6443")
	var inventory struct {
		Masters  struct{ Hosts []string }
		NewNodes struct{ Hosts []string }             `json:"new_nodes"`
		Meta     struct{ Hostvars map[string]object } `json:"_meta"`
	}
	require.NoError(t, json.Unmarshal([]byte(outside(t, "ansible-inventory", "--list", "-i", s.path("site-files/inventory.yaml"))), &inventory))
	assert.Equal(t, []string{"master-0", "master-1", "master-2", "worker-0"}, append(inventory.Masters.Hosts, inventory.NewNodes.Hosts...))
	assert.Subset(t, inventory.Meta.Hostvars["worker-0"], object{"ansible_host": "192.168.111.30", "http_proxy": "http://proxy:3128"})

	single := newSite(t, "single-node")
	single.ok("agent create site-files")
	assert.Contains(t, zone(single, "sno.example.com"), "*.apps.sno.example.com. 300 IN A 192.168.111.20")
}
