package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/workflow/addnodes"
)

func TestAMasterIsReplaced(t *testing.T) {
	t.Parallel()
	api, s := startAPI(t), newSite(t, "three-node")
	s.moveToLoopback()
	s.build()
	s.env = append(s.env, "KUBECONFIG="+api.kubeconfig(t, kubetest.Root))
	const address, mco = "127.0.111.22", "machineconfiguration.openshift.io/v1"
	members := func(data object) object {
		return kubetest.New("v1", "ConfigMap", "openshift-etcd/etcd-endpoints", object{"data": data})
	}
	userData := `{"ignition": {"config": {"merge": [{"source": "https://api-int.compact.example.com:22623/config/master"}]},
		"security": {"tls": {"certificateAuthorities": [{"source": "data:text/plain;base64,Q0E="}]}}}}`
	require.NoError(t, api.Apply(append(runningCluster(rackCluster, "4.20.2", fakeRelease(t, "4.20.2").ByDigest),
		kubetest.Node("master-0", "master", "127.0.111.20"), kubetest.Node("master-1", "master", "127.0.111.21"),
		members(object{"a0": "127.0.111.20", "b1": "127.0.111.21", "c2": address}),
		kubetest.New("v1", "Secret", "openshift-machine-api/master-user-data-managed", object{"data": object{"userData": []byte(userData)}}),
		kubetest.New(mco, "MachineConfig", "master-tang", object{"spec": object{"config": object{"storage": object{"luks": []object{
			{"name": "root", "clevis": object{"tang": []object{{"url": "http://127.0.111.9:7500"}}}},
		}}}}}))...))
	s.set("bareboot.yaml", "nodes", []object{
		{"role": "master", "kernelArguments": []string{"for=masters"}, "labels": object{"tier": "control"}},
		{"role": "worker", "kernelArguments": []string{"for=workers"}, "labels": object{"tier": "work"}},
	})
	s.write("nodes-config.yaml", nodesConfig("master-2 "+address)+"  role: master\n")
	s.ok("agent validate")

	var refused struct{ Steps []addnodes.Step }
	s.run("node-image create -o json").exits(1).says("\n     oc -n openshift-etcd exec etcd-master-0 -c etcdctl -- etcdctl member remove c2\n", "in: etcd member c2").decode(&refused)
	assert.Len(t, refused.Steps, 6)

	require.NoError(t, api.Apply(members(object{"a0": "127.0.111.20", "b1": "127.0.111.21"})))
	s.ok("node-image create").says("node-image monitor --approve", "Turn the quorum guard on again").omits("member remove")
	files := s.systemOf(nodeISO).files
	assert.Equal(t, "master", files["/etc/assisted/hostconfig/master-2/role"])
	assert.Contains(t, files["/etc/assisted/clusterconfig/worker-ignition-endpoint.json"], ":22623/config/master")
	settings := files["/etc/assisted/hostconfig/node-settings.json"]
	assert.Regexp(t, "ip="+address+".*for=masters", settings)
	assert.NotContains(t, settings, "for=workers")

	// The gate knows a live master's server by its MAC, whatever name and address the file gives it.
	bmcOf := func(mac string) *bmctest.BMC {
		controller := bmctest.Plain("SN"+mac, mac)
		s.set("nodes-config.yaml", "hosts.0.interfaces.0.macAddress", mac)
		s.set("bmc.yaml", "hosts", []object{
			{"hostname": "master-2", "address": serveBMC(t, controller), "username": bmctest.Username, "password": bmctest.Password},
		})
		return controller
	}
	live := bmcOf("52:54:00:00:01:01")
	s.run("node-image create --boot --yes").exits(1).says("is a MAC of master-0")
	assert.Empty(t, live.State().Boots)

	spare := bmcOf("52:54:00:00:09:00")
	adding := s.start("node-image create --boot --yes --approve")
	adding.await("0 of 1")
	require.NoError(t, api.Submit("client", kubetest.ClientCSR("master-2")))
	adding.await("Approved the client CSR")
	require.NoError(t, api.Submit("serving", kubetest.ServingCSR("master-2", address)))
	require.NoError(t, api.Apply(kubetest.Node("master-2", "master", address)))
	adding.finish().exits(0).says("Approved the serving CSR", "The master may not be in etcd yet")
	s.ok("node-image create --boot --yes").says("not booted again", "Turn the quorum guard on again")
	assert.Len(t, spare.State().Boots, 1)
	if api.real != nil {
		assert.Equal(t, "control", read(t, api.real, "/api/v1/nodes/master-2").Metadata.Labels["tier"])
	}
}
