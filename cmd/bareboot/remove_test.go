package main

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

const (
	removeYes   = "node remove worker-0 --yes"
	workerMAC   = "52:54:00:00:09:00"
	machinesAPI = "machine.openshift.io/v1beta1"
	inMachines  = "/apis/" + machinesAPI + "/namespaces/openshift-machine-api/"
	hostPath    = "/apis/metal3.io/v1alpha1/namespaces/openshift-machine-api/baremetalhosts/host-0"
)

// leaver is a rack's cluster, on a real API server, with a worker that was added by hand. Commands run under the documented role.
type leaver struct {
	rack
	kube    *kubetest.Real
	bmc     *bmctest.BMC
	address string
}

func newLeaver(t *testing.T) leaver {
	testenv.Program(t, "kube-apiserver")
	testenv.Program(t, "etcd")
	api := startAPI(t)
	l := leaver{rack: newRack(t), kube: api.real, bmc: bmctest.Plain("W", workerMAC), address: assistedtest.Address()}
	api.grantFrom(t, "removing-nodes.md", "bareboot-remove-nodes")
	l.env = append(l.env, "KUBECONFIG="+api.kubeconfig(t, kubetest.Limited))
	l.apply(append(runningCluster(rackCluster, "4.20.2", fakeRelease(t, "4.20.2").ByDigest),
		kubetest.Node("worker-0", "worker", l.address), kubetest.Node("worker-1", "worker", "127.0.0.9"))...)
	l.set("nodes-config.yaml", "hosts", []object{{"hostname": "worker-0", "interfaces": []object{{"name": "eth0", "macAddress": workerMAC}}}})
	l.write("bmc.yaml", "hosts: [{hostname: worker-0, address: "+serveBMC(t, l.bmc)+", username: "+bmctest.Username+", passwordEnv: BMC_PASSWORD}]")
	l.bmc.Change(func() { l.bmc.System()["PowerState"] = "On" })
	return l
}

func (l leaver) apply(objects ...object) { require.NoError(l.t, l.kube.Apply(objects...)) }

func (l leaver) has(path string) bool { return l.kube.Call(http.MethodGet, path, nil, nil) == nil }

func (l leaver) get(path string) (found struct {
	Metadata struct {
		Annotations       map[string]string
		DeletionTimestamp string
	}
	Spec struct {
		Unschedulable bool
		Replicas      int
	}
},
) {
	require.NoError(l.t, l.kube.Call(http.MethodGet, path, nil, &found))
	return found
}

func (l leaver) setStatus(path string, of object, status object) {
	patch := object{"apiVersion": of["apiVersion"], "kind": of["kind"], "status": status}
	require.NoError(l.t, l.kube.Call(http.MethodPatch, path+"/status?fieldManager=controller&force=true", patch, nil))
}

func ownedBy(o object, kind, name string) object {
	o["metadata"].(object)["ownerReferences"] = []object{{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}}
	return o
}

// runPod returns the path of a pod that is ready.
func (l leaver) runPod(name, node, owner string) string {
	pod := kubetest.New("v1", "Pod", "shop/"+name, object{"spec": object{"nodeName": node, "containers": []object{{"name": "a", "image": "a"}}}})
	pod["metadata"].(object)["labels"] = object{"app": name}
	if owner != "" {
		ownedBy(pod, owner, name)
	}
	path := "/api/v1/namespaces/shop/pods/" + name
	l.apply(kubetest.New("v1", "ServiceAccount", "shop/default", object{}), pod)
	l.setStatus(path, pod, object{"phase": "Running", "conditions": kubetest.Conditions("Ready=True")})
	return path
}

// allowDisruptions plays the controller of the budget for the pod web.
func (l leaver) allowDisruptions(count int) {
	budget := kubetest.New("policy/v1", "PodDisruptionBudget", "shop/web", object{"spec": object{
		"minAvailable": 1, "selector": object{"matchLabels": object{"app": "web"}},
	}})
	l.apply(budget)
	l.setStatus("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web", budget, object{
		"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1 + count, "desiredHealthy": 1, "expectedPods": 2,
	})
}

// endPod plays the kubelet.
func (l leaver) endPod(path string) {
	require.Eventually(l.t, func() bool { return l.get(path).Metadata.DeletionTimestamp != "" }, time.Minute, 50*time.Millisecond)
	l.endPodNow(path)
}

func (l leaver) endPodNow(path string) {
	require.NoError(l.t, l.kube.Call(http.MethodDelete, path, object{"gracePeriodSeconds": 0}, nil))
}

func (l leaver) isUntouched() {
	l.t.Helper()
	assert.False(l.t, l.get("/api/v1/nodes/worker-0").Spec.Unschedulable)
	assert.Empty(l.t, l.bmc.State().Changes)
}

func TestARemovalWaitsForABudgetAndPowersOffBeforeItDeletes(t *testing.T) {
	t.Parallel()
	l := newLeaver(t)
	web, bare := l.runPod("web", "worker-0", "ReplicaSet"), l.runPod("bare", "worker-0", "")
	staying := []string{l.runPod("agent", "worker-0", "DaemonSet"), l.runPod("other", "worker-1", "ReplicaSet")}
	l.allowDisruptions(0)
	l.apply(kubetest.New("v1", "PersistentVolume", "local", object{"spec": object{
		"capacity": object{"storage": "1Gi"}, "accessModes": []string{"ReadWriteOnce"}, "local": object{"path": "/mnt"},
		"claimRef": object{"namespace": "shop", "name": "orders"}, "nodeAffinity": object{"required": object{"nodeSelectorTerms": []object{
			{"matchExpressions": []object{{"key": "topology.topolvm.io/node", "operator": "In", "values": []string{"worker-0"}}}},
		}}},
	}}))

	l.ok("node remove worker-0 --dry-run").says("evict its 2 pods", "Power its server off", "Delete Node worker-0", "Nothing was changed",
		"wait for pod shop/web: its PodDisruptionBudget web needs 1 healthy pods", "these pods elsewhere: shop/bare", "lost with it: shop/orders")
	l.run("node remove worker-0").exits(1).says("pass --yes")
	l.run("node remove master-0 --yes").exits(1).says("belongs to the control plane")
	l.run("node remove worker --yes").exits(1).says("has no Node named", "worker-0, worker-1")
	l.run("node remove worker-1 --yes --wipe").exits(1).says("--wipe needs the Node's BMC")
	l.replace("install-config.yaml", "name: compact", "name: another")
	l.run(removeYes + " --skip-check cluster-running").exits(1).says("this directory belongs to another.example.com")
	l.replace("install-config.yaml", "name: another", "name: compact")
	l.isUntouched()
	assert.Empty(t, l.get(bare).Metadata.DeletionTimestamp)

	l.run(removeYes+" --timeout 3s").exits(1).says("timed out after 3s, waiting for the eviction of shop/web", "oc adm uncordon worker-0")
	assert.True(t, l.get("/api/v1/nodes/worker-0").Spec.Unschedulable)
	assert.Empty(t, l.get(web).Metadata.DeletionTimestamp)
	l.endPod(bare)

	hadNode := false
	l.bmc.Change(func() {
		l.bmc.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			hadNode = l.has("/api/v1/nodes/worker-0")
			next(w, r)
		}
	})
	again := l.start(removeYes)
	again.await("Waiting for the eviction of shop/web")
	l.allowDisruptions(1)
	again.await("Waiting for the end of shop/web")
	assert.Equal(t, "On", l.bmc.State().Power)
	l.endPod(web)
	again.finish().exits(0).says("powered off", "Node worker-0 is removed")
	assert.Equal(t, "Off", l.bmc.State().Power)
	assert.True(t, hadNode)
	assert.False(t, l.has("/api/v1/nodes/worker-0"))
	for _, path := range staying {
		assert.Empty(t, l.get(path).Metadata.DeletionTimestamp)
	}
	l.ok(removeYes).says("Node worker-0 is removed")
	l.ok("node remove worker-1 --dry-run").says("evict pod shop/other;")
	l.endPodNow(staying[1])
	l.ok("node remove worker-1 --yes").says("has no pods to evict", "bareboot does not power it off")

	// Its disks can still be wiped, unless it has been put to other use.
	l.bmc.Change(func() { l.bmc.System()["PowerState"] = "On" })
	l.run(removeYes + " --wipe").exits(1).says("may have been put to other use")
	l.bmc.Change(func() { l.bmc.System()["PowerState"] = "Off" })
	wiping := l.start(removeYes + " --wipe")
	reportWipe(t, l.bootedSystem(l.bmc), l.address, workerMAC, "wiped", allDone)
	wiping.finish().exits(0).says("wiped: serial secondW", "ready for reuse")
}

func TestARemovalTakesItsOwnMachineAndNoOther(t *testing.T) {
	t.Parallel()
	l := newLeaver(t)
	defineKind(t, l.kube, "metal3.io/v1alpha1", "BareMetalHost", "Namespaced")
	machine := func(name, node, failure string, finalizers ...string) object {
		o := kubetest.New(machinesAPI, "Machine", "openshift-machine-api/"+name, object{"status": object{"nodeRef": object{"name": node}, "errorReason": failure}})
		o["metadata"].(object)["finalizers"] = finalizers
		return ownedBy(o, "MachineSet", "workers")
	}
	host := func(state string) object {
		return kubetest.New("metal3.io/v1alpha1", "BareMetalHost", "openshift-machine-api/host-0", object{
			"spec":   object{"bmc": object{"address": "redfish://127.0.0.1"}, "consumerRef": object{"name": "m0"}},
			"status": object{"provisioning": object{"state": "provisioned"}, "operationalStatus": state},
		})
	}
	l.apply(kubetest.New(machinesAPI, "MachineSet", "openshift-machine-api/workers", object{"spec": object{"replicas": 2}}),
		machine("m0", "worker-0", "", "machine.machine.openshift.io/test"), machine("m1", "worker-1", "UpdateError"), host("OK"))
	l.run(removeYes).exits(1).says("might delete Machine m1 in place of this Node's")
	l.apply(machine("m1", "worker-1", ""))

	node := kubetest.Node("worker-0", "worker", l.address)
	node["status"].(object)["nodeInfo"] = object{"systemUUID": "00000000-0000-4000-8000-000000000001"}
	l.apply(node)
	l.bmc.Change(func() { l.bmc.System()["UUID"] = "00000000-0000-4000-8000-000000000002" })
	l.run(removeYes).exits(1).says("its BMC shows the system UUID", "--skip-power-off")
	l.bmc.Change(func() { l.bmc.System()["UUID"] = "00000000-0000-4000-8000-000000000001" })
	l.ok("node remove worker-0 --dry-run").says("Detach BareMetalHost host-0", "Scale MachineSet workers down", "Delete Machine m0")
	l.isUntouched()
	assert.Empty(t, l.get(hostPath).Metadata.Annotations)

	first := l.start(removeYes + " --timeout 6s")
	first.await("Waiting for Metal3 to detach BareMetalHost host-0")
	assert.Equal(t, "On", l.bmc.State().Power, "Metal3 would power it on again")
	assert.NotEmpty(t, l.get(inMachines + "machines/m0").Metadata.Annotations["machine.openshift.io/delete-machine"])
	assert.Contains(t, l.get(hostPath).Metadata.Annotations, "baremetalhost.metal3.io/detached")
	l.apply(host("detached"))
	first.finish().exits(1).says("Deleted BareMetalHost host-0", "waiting for Machine m0 to go")

	second := l.start(removeYes)
	second.await("Waiting for Machine m0 to go")
	l.apply(machine("m0", "worker-0", ""))
	second.finish().exits(0)
	assert.Equal(t, 1, l.get(inMachines+"machinesets/workers").Spec.Replicas)
	assert.Equal(t, []bool{false, false, true}, []bool{l.has("/api/v1/nodes/worker-0"), l.has(inMachines + "machines/m0"), l.has(inMachines + "machines/m1")})
}

func TestARemovalScalesNoSetThatSomeoneElseHasScaled(t *testing.T) {
	t.Parallel()
	l := newLeaver(t)
	setOf := func(replicas int) object {
		return kubetest.New(machinesAPI, "MachineSet", "openshift-machine-api/workers", object{"spec": object{"replicas": replicas}})
	}
	machineOf := func(node string) object {
		fields := object{"status": object{"nodeRef": object{"name": node}}}
		return ownedBy(kubetest.New(machinesAPI, "Machine", "openshift-machine-api/"+node, fields), "MachineSet", "workers")
	}
	l.apply(setOf(4), machineOf("worker-0"), machineOf("worker-1"), machineOf("worker-2"))
	l.run(removeYes).exits(1).says("wants 4 Machines, and has 3")

	// The set's controller may have deleted the marked Machine by then, or not yet.
	for i, node := range []string{"worker-0", "worker-1"} {
		l.apply(setOf(3 - i))
		pod := l.runPod("web", node, "ReplicaSet")
		removal := l.start("node remove --yes", node)
		removal.await("Waiting for the end of shop/web")
		l.apply(setOf(2 - i))
		if i == 0 {
			require.NoError(t, l.kube.Call(http.MethodDelete, inMachines+"machines/"+node, nil, nil))
		}
		l.endPod(pod)
		removal.finish().exits(0)
		assert.Equal(t, 2-i, l.get(inMachines+"machinesets/workers").Spec.Replicas)
	}
}

func TestADeadWorkerIsRemovedAndItsServerThenLeftAlone(t *testing.T) {
	t.Parallel()
	l := newLeaver(t)
	l.set("install-config.yaml", "compute", []object{{"name": "worker", "replicas": 1}})
	l.replace("agent-config.yaml", "hosts:\n", "hosts:\n- {hostname: worker-0, role: worker, interfaces: [{name: eth0, macAddress: '"+workerMAC+"'}]}\n")
	require.NoError(t, os.Remove(l.path("nodes-config.yaml")))
	l.build()
	l.editState(func(state *assetdir.State) { state.Rollout.HasBegun = true })
	l.run(removeYes).exits(1).says("leads to another cluster named " + rackCluster)
	l.editState(func(state *assetdir.State) { state.Install.ClusterID = kubetest.ClusterID })
	l.runPod("web", "worker-0", "StatefulSet")
	dead := kubetest.Node("worker-0", "worker", l.address)
	dead["status"].(object)["conditions"] = kubetest.Conditions("Ready=Unknown")
	l.apply(dead)

	l.run(removeYes).exits(1).says("may have been put to other use")
	l.isUntouched()
	l.ok(removeYes + " --skip-power-off").says("Node worker-0 is removed")
	assert.Len(t, l.state().Members(), 3)
	l.ok("agent destroy cluster --yes").says("worker-0 is left as it is: it was removed")
	l.bmc.Change(func() { l.bmc.System()["PowerState"] = "Off" })
	l.run(wipeYes).exits(1).says("worker-0 is left as it is: it was removed")
	assert.Empty(t, l.bmc.State().Changes)
}

func TestARemovalThatResumesWipesNothingAgain(t *testing.T) {
	t.Parallel()
	l := newLeaver(t)
	machine := kubetest.New(machinesAPI, "Machine", "openshift-machine-api/m0", object{"status": object{"nodeRef": object{"name": "worker-0"}}})
	machine["metadata"].(object)["finalizers"] = []string{"example.com/slow"}
	l.apply(machine)
	first := l.start(removeYes + " --wipe --keep-disk secondW")
	reportWipe(t, l.bootedSystem(l.bmc), l.address, workerMAC, "wiped", allDone)
	require.Eventually(t, func() bool { return l.get(inMachines+"machines/m0").Metadata.DeletionTimestamp != "" }, time.Minute, 50*time.Millisecond)
	require.NoError(t, first.Signal(os.Interrupt))
	first.finish().exits(exitInterrupt)

	l.run(removeYes + " --wipe --timeout 1s").exits(1).says("timed out")
	assert.Len(t, l.bmc.State().Boots, 1)
}
