package main

import (
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

func TestAddNodesCasesUnderTheDocumentedRole(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kube-apiserver")
	testenv.Program(t, "etcd")
	eachCase(t, "upstream-cases", func(c externalCase) bool { return c.Command == "add-nodes" }, func(s *site, c externalCase) {
		api := startAPI(s.t)
		api.grant(s.t, "bareboot-add-nodes")
		paths, _ := filepath.Glob(filepath.Join(c.dir, "cluster", "*"))
		for _, path := range paths {
			require.NoError(s.t, api.Apply(parseYAML(s.t, c.read(s.t, "cluster/"+filepath.Base(path)))...))
		}
		// Through this command the files land in the directory itself.
		for i, name := range c.Creates {
			c.Creates[i] = filepath.Base(name)
		}
		for _, byFile := range []map[string][]string{c.Contains, c.Lacks} {
			for name, parts := range maps.Clone(byFile) {
				delete(byFile, name)
				byFile[filepath.Base(name)] = parts
			}
		}
		c.check(s, "node-image create --kubeconfig "+api.kubeconfig(s.t, kubetest.Limited), c.Flags...)
	})
}

const nodeISO = "node.x86_64.iso"

func nodesConfig(hosts ...string) string {
	text := "hosts:\n"
	for i, host := range hosts {
		name, address, _ := strings.Cut(host, " ")
		text += fmt.Sprintf(`- hostname: %s
  interfaces: [{name: eth0, macAddress: "52:54:00:00:09:%02x"}]
  networkConfig:
    interfaces: [{name: eth0, type: ethernet, state: up, ipv4: {enabled: true, address: [{ip: %s, prefix-length: 8}]}}]
`, name, i, address)
	}
	return text
}

func TestNodeImage(t *testing.T) {
	t.Parallel()
	api, s := startAPI(t), newSite(t, "three-node")
	s.build()
	s.env = append(s.env, "KUBECONFIG="+api.kubeconfig(t, kubetest.Root))
	s.write("nodes-config.yaml", nodesConfig("master-0 192.168.111.20"))
	s.run("node-image create").exits(1).says("has no clusterversions named version")
	image := fakeRelease(t, "4.21.3", "x86_64", "aarch64").ByDigest
	require.NoError(t, api.Apply(runningCluster(rackCluster, "4.16.9", image)...))
	s.run("node-image create").exits(1).says("4.17 or later")
	require.NoError(t, api.Apply(append(runningCluster(rackCluster, "4.21.3", image),
		kubetest.New("config.openshift.io/v1", "Proxy", "cluster", object{"spec": object{"httpProxy": "http://proxy:3128", "noProxy": "a,b,a"}}),
		kubetest.New("machineconfiguration.openshift.io/v1", "MachineConfig", "50-workers-chrony-configuration", object{"spec": object{"config": object{
			"storage": object{"files": []object{{"path": "/etc/chrony.conf", "contents": object{"source": "data:,server%20ntp.example.com"}}}},
		}}}))...))
	s.run("node-image create").exits(1).
		says(`nodes-config.yaml:2:13: error: hosts[0].hostname: Node master-0 has "master-0" already`, `has "192.168.111.20" already`)
	assert.Contains(t, s.read("report.json"), `"exit_code": 1`)
	if api.real != nil {
		s.run("node-image create --kubeconfig", api.kubeconfig(t, kubetest.Limited)).exits(1).says("forbidden", "clusterversions.config.openshift.io version")
	}
	s.run("node-image create --server https://127.0.0.1:1").exits(1).says("cannot read clusterversions", "refused")

	t.Run("a day-1 directory is not harmed", func(t *testing.T) {
		s.write("nodes-config.yaml", nodesConfig("worker-0 127.0.0.9"))
		before, identity := s.files(), s.state().Identity
		s.ok("node-image create --report").says("The image expires at " + time.Now().UTC().Add(48*time.Hour).Format("2006-01-"))
		assert.Equal(t, identity, s.state().Identity)
		for _, name := range []string{"auth/kubeconfig", "release.lock", "rendezvousIP", agentISO} {
			assert.Equal(t, before[name], s.read(name), name)
		}
		files := s.systemOf(nodeISO).files
		assert.Equal(t, "server ntp.example.com", files["/etc/chrony.conf"])
		assert.Contains(t, files["/etc/systemd/system.conf.d/10-default-env.conf"], `NO_PROXY="a,b"`)
		assert.Contains(t, files["/etc/assisted/clusterconfig/worker-ignition-endpoint.json"], "https://api-int.compact.example.com:22623/config/worker")
		assert.NotContains(t, fmt.Sprint(files), "BEGIN RSA PRIVATE KEY")
		assert.Equal(t, s.read("node-password"), files["/etc/bareboot/password"]+"\n")
		assert.Contains(t, files["/etc/bareboot/secrets"], s.read("node-password"))
		first := s.read(nodeISO)
		s.ok("node-image create")
		assert.True(t, first == s.read(nodeISO))
		s.ok("agent inspect", nodeISO).says("add nodes", "expire at", "worker-0", "  match this directory's")
	})

	t.Run("single-node flags", func(t *testing.T) {
		s.write("key.pub", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKjECsXsGhC7ESa+0BaAGWKMmL7vPMmgtRXrzMfEI1OV other\r\n")
		s.write("net.yaml", "interfaces:\n- name: eth0\n  type: ethernet\n  ipv4: {enabled: true, address: [{ip: 192.0.2.7, prefix-length: 99}]}\n")
		const line = "node-image create -m 52-54-00-00-09-AA --hostname arm-0 -c arm64 -k key.pub " +
			"--network-config-path net.yaml -o arm.iso --root-device-hint minSizeGigabytes:200"
		s.run(line).exits(1).says("net.yaml:4:")
		s.run("node-image create --hostname x").exits(1).says("--mac-address")
		s.run("node-image create -m nonsense --root-device-hint serial:1").exits(1).
			says("--mac-address: error", "--root-device-hint: error: serial: unknown key")
		s.replace("net.yaml", "99", "24")
		s.ok(line)
		s.run(line).exits(1).says("exists already")
		booted := s.systemOf("arm.iso")
		assert.Equal(t, "aarch64", s.openISO("arm.iso").Architecture())
		assert.Equal(t, "minSizeGigabytes: 200\n", booted.files["/etc/assisted/hostconfig/arm-0/root-device-hints.yaml"])
		assert.Contains(t, booted.files["/etc/assisted/network/host0/eth0.nmconnection"], "192.0.2.7/24")
		assert.Regexp(t, " other$", booted.Passwd.Users[0].SSHAuthorizedKeys[0])
	})

	t.Run("boot", func(t *testing.T) {
		s.run("node-image create --boot --yes -m 52:54:00:00:01:01 --hostname other").exits(1).says("is a MAC of master-0")
		s.run("node-image create --boot --yes -m 52:54:00:00:09:01").exits(1).says("could not be followed")
		controller := bmctest.Plain("SN", "52:54:00:00:09:00")
		s.write("nodes-config.yaml", nodesConfig("worker-5 127.0.0.15"))
		s.set("bmc.yaml", "hosts", []object{
			{"hostname": "worker-5", "address": serveBMC(t, controller), "username": bmctest.Username, "password": bmctest.Password},
		})
		s.run("node-image create --boot").exits(1).says("--yes")
		adding := s.start("node-image create --boot --yes")
		adding.await("0 of 1")
		require.NoError(t, api.Apply(kubetest.Node("worker-5", "worker", "127.0.0.15")))
		adding.finish().exits(0).says("worker-5: ejected")
		s.ok("node-image create --boot --yes").says("not booted again")
		s.ok("node-image eject")
		s.run("node-image create --boot --yes").exits(1).says(`Node worker-5 has "worker-5" already`)
		assert.Len(t, controller.State().Boots, 1)
	})

	t.Run("monitor", func(t *testing.T) { monitorOneNode(t, s, api) })
}

func monitorOneNode(t *testing.T, s *site, api runningAPI) {
	address := assistedtest.Address()
	s.write("nodes-config.yaml", nodesConfig("worker-1 "+address))
	s.ok("node-image create")
	api.grant(t, "bareboot-add-nodes")
	line := "node-image monitor --kubeconfig " + api.kubeconfig(t, kubetest.Limited)
	service := assistedtest.StartCluster(t, address, s.state().Nodes.Tokens.Watcher, clusterOf("adding-hosts", master(0, "known", "")))
	monitor := s.start(line)
	monitor.await("other MACs")
	for _, stage := range nodeStages() {
		service.ShowCluster(stage.cluster)
		monitor.await(stage.says)
	}
	service.Close()

	changed := func(c kubetest.CSR, change func(*kubetest.CSR)) kubetest.CSR {
		change(&c)
		return c
	}
	client, serving := kubetest.ClientCSR("worker-1"), kubetest.ServingCSR("worker-1", address)
	for name, request := range map[string]kubetest.CSR{
		"client": client, "serving": serving, "look-alike": kubetest.ClientCSR("worker-10"), "look-alike-serving": kubetest.ServingCSR("worker-10", address),
		"requester":     changed(client, func(c *kubetest.CSR) { c.Requester = "someone" }),
		"signer":        changed(client, func(c *kubetest.CSR) { c.Signer = "kubernetes.io/kube-apiserver-client" }),
		"subject":       changed(client, func(c *kubetest.CSR) { c.Subject.Organization = []string{"system:nodes", "system:masters"} }),
		"usage":         changed(client, func(c *kubetest.CSR) { c.Usages = []string{"client auth", "server auth"} }),
		"client-san":    changed(client, func(c *kubetest.CSR) { c.DNSNames = []string{"worker-1"} }),
		"other-node":    changed(serving, func(c *kubetest.CSR) { c.Requester = "system:node:worker-10" }),
		"foreign-name":  changed(serving, func(c *kubetest.CSR) { c.DNSNames = []string{"worker-1", "api.compact.example.com"} }),
		"foreign-ip":    changed(serving, func(c *kubetest.CSR) { c.IPAddresses = append(c.IPAddresses, net.ParseIP("192.168.111.5")) }),
		"foreign-email": changed(serving, func(c *kubetest.CSR) { c.EmailAddresses = []string{"a@example.com"} }),
	} {
		require.NoError(t, api.Submit(name, request))
	}
	approvedAre := func(want ...string) {
		t.Helper()
		names, err := api.Approved()
		require.NoError(t, err)
		assert.Equal(t, want, names)
	}
	monitor.await("oc adm certificate approve client")
	if api.real != nil {
		s.run(line + " --approve").exits(1).says("forbidden to approve")
	}
	approvedAre()
	api.grant(t, "bareboot-approve-nodes")
	approver := s.start(line + " --approve")
	approver.await("Approved the client CSR client")
	node := kubetest.Node("worker-1", "worker", address)
	node["status"].(object)["conditions"] = kubetest.Conditions("Ready=False")
	require.NoError(t, api.Apply(node))
	require.NoError(t, api.Submit("client-again", client))
	approver.await("client-again is not approved: that Node exists already")
	require.NoError(t, api.Apply(kubetest.Node("worker-1", "worker", address)))
	approver.finish().exits(0).says("it asks for the name api.compact.example.com")
	monitor.finish().exits(0)
	approvedAre("client", "serving")
	s.ok(line+" --ip-addresses", address)
	s.run(line + " --ip-addresses worker-1").exits(1).says("invalid IP address")
}
