package main

import (
	"encoding/binary"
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
	"github.com/bareboot/bareboot/internal/testutil/testenv"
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

	t.Run("xorriso", func(t *testing.T) {
		testenv.Program(t, "cpio")
		extracted := filepath.Join(t.TempDir(), "config.gz")
		external(t, "xorriso", "-osirrox", "on", "-indev", s.path(name), "-extract", "/config.gz", extracted)
		assert.Contains(t, external(t, "sh", "-c", `gzip -dc "$0" | cpio --list`, extracted), "/etc/bareboot/settings\n")
	})
}

func TestHubTakesTheKustomization(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.set("install-config.yaml", "imageDigestSources", []object{{"source": "quay.io/other", "mirrors": []string{"registry.example.com/other"}}})
	s.set("bareboot.yaml", "kernelArguments", []string{"rd.debug"})
	s.set("agent-config.yaml", "hosts.0.bmc", object{
		"address": "idrac-virtualmedia://192.0.2.10/redfish/v1/Systems/System.Embedded.1", "username": "root", "password": bmctest.Password,
	})
	s.set("bmc.yaml", "defaults", object{"username": "admin", "password": bmctest.Password, "disableCertificateVerification": true})
	s.set("bmc.yaml", "hosts", []object{{"hostname": "master-1", "address": "192.0.2.11"}, {"hostname": "master-2", "address": "http://192.0.2.12:8000"}})
	s.write("openshift/extra.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: plain}\n---\n"+
		"apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: extra-marker}\n")
	s.ok("agent create hub-manifests").says("master-1: the BMC's address has no system path", "its own mirrors").omits("master-0: the BMC")
	for name, content := range s.files() {
		if strings.HasPrefix(name, "hub-manifests/") && !strings.HasPrefix(name, "hub-manifests/secrets/") {
			result{t: t, stdout: content}.omits(bmctest.Password, "dXNlcjpwYXNzd29yZA==", "extra-marker", "mirrorRegistryRef")
		}
	}
	assert.FileExists(t, s.path("hub-manifests/agent-cluster-install.yaml"))
	result{t: t, stdout: s.read("hub-manifests/baremetalhosts.yaml")}.
		says("idrac-virtualmedia://192.0.2.10/", "redfish-virtualmedia://192.0.2.11", "redfish-virtualmedia+http://192.0.2.12:8000")

	t.Run("real CRDs", func(t *testing.T) {
		api, kinds := apiWithCRDs(t), map[any]int{}
		require.NoError(t, api.Apply(kubetest.New("v1", "Namespace", "compact", object{})))
		for _, manifest := range parseYAML(t, external(t, "oc", "kustomize", s.path("hub-manifests"))) {
			kinds[manifest["kind"]]++
			if manifest["kind"] != "Namespace" {
				assert.NoError(t, api.Check(manifest))
			}
		}
		assert.Equal(t, map[any]int{
			"Namespace": 1, "Secret": 4, "ClusterImageSet": 1, "ClusterDeployment": 1, "AgentClusterInstall": 1, "InfraEnv": 1,
			"NMStateConfig": 3, "BareMetalHost": 3, "ConfigMap": 3,
		}, kinds)
	})

	require.NoError(t, os.RemoveAll(s.path("openshift")))
	s.ok("agent create hub-manifests")
	assert.NoFileExists(t, s.path("hub-manifests/secrets/extra-manifest-1.yaml"))
	s.replace("hub-manifests/infraenv.yaml", "rd.debug", "mine")
	s.run("agent create hub-manifests").exits(1).says("infraenv.yaml is not as bareboot wrote it")
}
