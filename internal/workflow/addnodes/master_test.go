package addnodes

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/pkg/config"
)

type object = kubetest.Object

// plane has a letter for each master, from master-0: r is Ready, d is dead, o has a member and no Node, and - has neither.
// An a is an arbiter that is Ready.
func plane(topology, states string) []object {
	members := object{}
	objects := []object{
		kubetest.New("v1", "ConfigMap", "openshift-etcd/etcd-endpoints", object{"data": members}),
		kubetest.New("config.openshift.io/v1", "Infrastructure", "cluster", object{"status": object{
			"platform": "None", "apiServerURL": "https://api.lab.example.com:6443", "controlPlaneTopology": topology,
		}}),
	}
	for i, state := range states {
		name, address := fmt.Sprint("master-", i), fmt.Sprint("127.0.113.2", i)
		if state != '-' {
			members[fmt.Sprint("e", i)] = address
		}
		node := kubetest.Node(name, map[rune]string{'r': "master", 'd': "master", 'a': "arbiter"}[state], address)
		if state == 'd' {
			node["status"].(object)["conditions"] = kubetest.Conditions("Ready=Unknown")
		}
		if state != '-' && state != 'o' {
			objects = append(objects, node)
		}
	}
	return objects
}

func machine(node, phase string) object {
	made := kubetest.New("machine.openshift.io/v1beta1", "Machine", "openshift-machine-api/lab-"+node, object{
		"status": object{"phase": phase, "nodeRef": object{"name": node}},
	})
	made["metadata"].(object)["labels"] = object{"machine.openshift.io/cluster-api-machine-role": "master"}
	made["metadata"].(object)["annotations"] = object{"metal3.io/BareMetalHost": "openshift-machine-api/host-" + node}
	return made
}

func TestReplacingAMaster(t *testing.T) {
	t.Parallel()
	const ha = "HighlyAvailable"
	secret := kubetest.New("v1", "Secret", "openshift-etcd/etcd-peer-master-2", object{})
	endpoints := func(data object) object {
		return kubetest.New("v1", "ConfigMap", "openshift-etcd/etcd-endpoints", object{"data": data})
	}
	for name, test := range map[string]struct {
		cluster []object
		// host is the new master's name and the end of its address.
		host, at, refusal string
		says, omits       []string
	}{
		"a single node":     {cluster: plane("SingleReplica", "r"), refusal: "single-node cluster"},
		"fencing":           {cluster: plane("DualReplica", "rd"), refusal: "two nodes with fencing"},
		"two of three dead": {cluster: plane(ha, "rdd"), refusal: "only 1 of its 3 nodes are Ready"},
		"and deleted":       {cluster: plane(ha, "roo"), refusal: "only 1 of its 3 nodes are Ready"},
		"the operator knows better": {refusal: "lost its quorum: 1 of 3", cluster: append(plane(ha, "rrd"), kubetest.New("operator.openshift.io/v1", "Etcd", "cluster",
			object{"status": object{"conditions": kubetest.Conditions("EtcdMembersAvailable=False=1 of 3")}}))},
		"none is dead":        {cluster: plane(ha, "rrr"), refusal: "no master is dead: all 3 are Ready"},
		"nor with an arbiter": {cluster: plane("HighlyAvailableArbiter", "rra"), refusal: "no master is dead: all 2 are Ready"},
		"a live name":         {cluster: plane(ha, "rrd"), host: "master-1", refusal: "Node master-1, which is Ready"},
		"a live address":      {cluster: plane(ha, "rrd"), at: "21", refusal: "Node master-1, which is Ready"},

		"the dead one's name and address": {
			cluster: append(plane(ha, "rrd"), secret), host: "master-2", at: "22", refusal: "in: Node master-2, etcd member e2, Secret etcd-peer-master-2;",
			says: []string{
				"oc debug node/master-0", "exec etcd-master-0 -c etcdctl -- etcdctl member remove e2", "oc delete node master-2",
				"delete secret etcd-peer-master-2 etcd-serving-master-2 etcd-serving-metrics-master-2 -", `"unsupportedConfigOverrides":null`,
			},
			omits: []string{"Machine"},
		},
		"only its member is left": {cluster: plane(ha, "rro"), at: "22", refusal: "in: etcd member e2;", says: []string{"member remove e2"}, omits: []string{"delete node"}},
		"only a Secret is left":   {cluster: append(plane(ha, "rr-"), secret), host: "master-2", refusal: "in: Secret", says: []string{"delete secret etcd-peer-master-2 -"}},
		"all is cleared":          {cluster: plane(ha, "rr-"), host: "master-2", at: "22", says: []string{"Boot master-2"}, omits: []string{"member remove", "delete"}},
		"another name":            {cluster: plane(ha, "drr"), says: []string{"exec etcd-master-1", "member remove e0", "delete node master-0", "Boot new"}},
		"beside an arbiter":       {cluster: plane("HighlyAvailableArbiter", "adr"), says: []string{"exec etcd-master-2", "member remove e1"}},
		"the second dead of five": {cluster: plane(ha, "rrrdd"), host: "master-4", refusal: "Node master-4", says: []string{"member remove e4"}, omits: []string{"e3", "master-3"}},
		"one of five is cleared": {says: []string{"Boot new"}, cluster: append(plane(ha, "rrrr-"),
			kubetest.New("v1", "ConfigMap", "kube-system/cluster-config-v1", object{"data": object{"install-config": "controlPlane: {replicas: 5}"}}))},
		"members by the names of Nodes": {
			cluster: append(plane(ha, "rrd")[1:], endpoints(object{"master-0": "127.0.113.20", "master-1": "127.0.113.21", "master-2": "127.0.113.22"})),
			says:    []string{"member remove ID"}, omits: []string{"member remove master-2"},
		},
		"by names that look like ids": {
			cluster: append(plane(ha, "--d")[1:], kubetest.Node("a0", "master", "127.0.113.20"), kubetest.Node("a1", "master", "127.0.113.21"),
				endpoints(object{"a0": "127.0.113.20", "a1": "127.0.113.21", "a2": "127.0.113.22"})),
			says: []string{"member remove ID"}, omits: []string{"member remove a2"},
		},
		"with Machines": {
			cluster: append(plane(ha, "rrd"), machine("master-0", "Running"), machine("master-2", "Failed")),
			says:    []string{"delete machine lab-master-2", "delete baremetalhost host-master-2", "This cluster uses Machines"}, omits: []string{"lab-master-0"},
		},
		"Machines that never ran": {cluster: append(plane(ha, "rrd"), machine("master-0", "Provisioning")), omits: []string{"Machine"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := sitetest.New(t).With(config.NodesConfigFile, fmt.Sprintf(`hosts:
- {hostname: %s, role: master, interfaces: [{name: eth0, macAddress: "%s"}], networkConfig: {interfaces: [
    {name: eth0, type: ethernet, state: up, ipv4: {enabled: true, address: [{ip: 127.0.113.%s, prefix-length: 24}]}}]}}`,
				cmp.Or(test.host, "new"), workerMAC, cmp.Or(test.at, "90")))
			request, api := newRequest(t, files)
			api.Delete(kubetest.Node("master-0", "", ""))
			require.NoError(t, api.Apply(test.cluster...))
			var steps string
			request.OnSteps = func(given []Step) { steps = fmt.Sprint(given) }
			_, err := Create(t.Context(), request, Output{DescribeError: error.Error})
			_, missing := os.Stat(filepath.Join(request.Dir, "node.x86_64.iso"))
			if test.refusal == "" {
				require.NoError(t, cmp.Or(err, missing))
			} else {
				require.ErrorContains(t, err, test.refusal)
				assert.Error(t, missing)
				assert.Equal(t, test.says == nil, steps == "", "steps are shown only where they help")
			}
			for _, text := range test.says {
				assert.Contains(t, steps, text)
			}
			for _, text := range test.omits {
				assert.NotContains(t, steps, text)
			}
		})
	}
}
