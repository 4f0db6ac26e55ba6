package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

const (
	nodeSettingsFile = "/etc/assisted/hostconfig/node-settings.json"
	generated        = "cluster-manifests/generated/"
)

var withTang = object{"mode": "tang", "servers": []object{{"url": "http://127.0.0.9:7500", "thumbprint": strings.Repeat("a", 27)}}}

func (s system) nodeSettings(t testing.TB) []day1.Host {
	var file struct{ Hosts []day1.Host }
	require.NoError(t, json.Unmarshal([]byte(s.files[nodeSettingsFile]), &file))
	return file.Hosts
}

func TestDay1SettingsReachTheImageAndAreShown(t *testing.T) {
	t.Parallel()
	s := newSite(t, "telco-single-node")
	s.ok("agent create cluster-manifests").says(generated+"bareboot-machineconfig-master.yaml", generated+"node-settings.yaml")

	// An edit of the manifests no longer blocks the settings, nor they it.
	s.set("cluster-manifests/agent-cluster-install.yaml", "spec.networking.serviceNetwork", []string{"172.31.0.0/16"})
	s.set("bareboot.yaml", "diskEncryption", withTang)
	s.set("bareboot.yaml", "operators", []object{{"name": "nfd"}})
	s.set("bareboot.yaml", "nodes.1", nil)
	s.ok("agent validate").says("in the clear").omits(generated)
	files := s.build().files
	assert.Contains(t, files["/etc/bareboot/service.env"], "ENABLE_SKIP_MCO_REBOOT=false\n")
	install := files["/etc/assisted/manifests/agent-cluster-install.yaml"]
	assert.Contains(t, install, "172.31.0.0/16")
	assert.Contains(t, install, "diskEncryption:\n    enableOn: all\n    mode: tang\n")
	assert.Equal(t, []string{"--append-karg", "ip=192.168.111.20::192.168.111.1:255.255.255.0::52-54-00-00-01-00:none", "--append-karg", "nameserver=192.168.111.1"},
		s.systemOf(agentISO).nodeSettings(t)[0].InstallerArgs)

	shown, _ := filepath.Glob(s.path(generated + "bareboot-*"))
	require.Len(t, shown, 4)
	for _, path := range shown {
		assert.Equal(t, s.read(generated+filepath.Base(path)), files["/etc/assisted/extra-manifests/"+filepath.Base(path)])
	}
	config, _ := json.Marshal(parseYAML(t, s.read(generated+"bareboot-machineconfig-master.yaml"))[0]["spec"].(object)["config"])
	assert.Equal(t, "var-lib-containers.mount", parseSystem(t, config).Systemd.Units[0].Name)

	s.write(generated+"node-settings.yaml", "mine")
	s.ok("agent create image").says("node-settings.yaml was edited, but nothing reads it")
	assert.Equal(t, "mine", s.read(generated+"node-settings.yaml"))
	s.ok("schema bareboot").says(`"diskEncryption"`, `"startMiB"`, `"schedulableMasters"`, `"allNamespaces"`)
}

func TestDay1SettingsReachAHubOrAreNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "telco-single-node")
	s.set("bareboot.yaml", "diskEncryption", withTang)
	s.ok("agent create hub-manifests").says("post-install/ is not carried over", "more than 4.2 TB", "its own kernel arguments, partitions and labels are not carried")
	s.set("bmc.yaml", "hosts", []object{{"hostname": "sno-0", "address": "https://127.0.0.1:1/redfish/v1/Systems/1", "username": "a", "password": "b"}})
	s.ok("agent create hub-manifests").omits("labels are not carried")

	const prefix = "bmac.agent-install.openshift.io"
	annotations := parseYAML(t, s.read("hub-manifests/baremetalhosts.yaml"))[0]["metadata"].(object)["annotations"].(object)
	assert.Equal(t, "0417", annotations[prefix+".node-label.example.com/cell"])
	assert.Regexp(t, `^\["--append-karg","ip=192[^"]+","--append-karg","nameserver=.*"console=ttyS1"\]$`, annotations[prefix+"/installer-args"])
	assert.Equal(t, "volumes", *parseSystem(t, []byte(annotations[prefix+"/ignition-config-overrides"].(string))).Storage.Disks[0].Partitions[0].Label)
	assert.Contains(t, s.read("hub-manifests/agent-cluster-install.yaml"), "mode: tang")
	assert.Contains(t, s.read("hub-manifests/extra-manifest-0.yaml"), "99-master-bareboot")
	assert.Contains(t, s.read("hub-manifests/extra-manifest-3.yaml"), "kind: Subscription")
}

func TestDay1SettingsReachAddedNodes(t *testing.T) {
	t.Parallel()
	api, s := startAPI(t), emptySite(t)
	api.grant(t, "bareboot-add-nodes")
	require.NoError(t, api.Apply(runningCluster(rackCluster, "4.20.2", fakeRelease(t, "4.20.2").ByDigest)...))
	create := func() result { return s.ok("node-image create --kubeconfig", api.kubeconfig(t, kubetest.Limited)) }
	arguments := func() string {
		return strings.ReplaceAll(strings.Join(s.systemOf(nodeISO).nodeSettings(t)[0].InstallerArgs, " "), "--append-karg ", "")
	}
	machineConfig := func(name string, spec object) {
		require.NoError(t, api.Apply(kubetest.New("machineconfiguration.openshift.io/v1", "MachineConfig", name, object{"spec": spec})))
	}
	s.write("nodes-config.yaml", nodesConfig("worker-0 127.0.0.8"))
	s.write("bareboot.yaml", `diskEncryption: {mode: tpm2}
nodes:
- {role: worker, kernelArguments: [for=workers], labels: {rack: r1}}
- {role: master, kernelArguments: [for=masters]}
- {hostname: worker-0, kernelArguments: [for=me]}
`)
	create().says("each host gets them as its own", "diskEncryption is not carried", "The image carries no labels")
	assert.Equal(t, "for=workers for=me", arguments())

	machineConfig("99-worker-bareboot", object{"kernelArguments": []string{"for=workers"}})
	machineConfig("worker-tang", object{"config": object{"storage": object{"luks": []object{
		{"name": "root", "clevis": object{"tang": []object{{"url": "http://127.0.0.9:7500"}}}},
	}}}})
	create().omits("not carried")
	assert.Equal(t, "ip=127.0.0.8:::255.0.0.0::52-54-00-00-09-00:none for=me", arguments())
	s.replace("bareboot.yaml", "for=workers", "new=value")
	create().says("now has for all workers is not carried")

	if api.real == nil {
		return
	}
	require.NoError(t, api.Apply(kubetest.Node("worker-0", "worker", "127.0.0.8"), kubetest.Node("worker-9", "worker", "127.0.0.99")))
	s.ok("node-image monitor --kubeconfig", api.kubeconfig(t, kubetest.Limited)).says("The nodes lack their labels", "forbidden")
	s.ok("node-image monitor --kubeconfig", api.kubeconfig(t, kubetest.Root)).says("Node worker-0: configured")
	assert.Equal(t, "r1", read(t, api.real, "/api/v1/nodes/worker-0").Metadata.Labels["rack"])
	assert.Empty(t, read(t, api.real, "/api/v1/nodes/worker-9").Metadata.Labels["rack"])
}
