package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/internal/workflow/configure"
)

const olmAPI = "operators.coreos.com/v1alpha1"

// defineKind adds a CRD whose objects may have any field.
func defineKind(t testing.TB, api *kubetest.Real, apiVersion, kind, scope string) {
	group, version, _ := strings.Cut(apiVersion, "/")
	plural := strings.ToLower(kind) + "s"
	schema := object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
	require.NoError(t, api.Apply(kubetest.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group, object{"spec": object{
		"group": group, "scope": scope, "names": object{"kind": kind, "plural": plural},
		"versions": []object{{"name": version, "served": true, "storage": true, "schema": schema}},
	}})))
}

func defineOLM(t testing.TB, api *kubetest.Real) {
	defineKind(t, api, "operators.coreos.com/v1", "OperatorGroup", "Namespaced")
	defineKind(t, api, olmAPI, "Subscription", "Namespaced")
	defineKind(t, api, olmAPI, "ClusterServiceVersion", "Namespaced")
}

// showOperator plays the Operator Lifecycle Manager.
func showOperator(t testing.TB, api *kubetest.Real, namespace, name, phase string) {
	require.NoError(t, api.Apply(
		kubetest.New(olmAPI, "ClusterServiceVersion", namespace+"/"+name+".v1", object{"status": object{"phase": phase}}),
		kubetest.New(olmAPI, "Subscription", namespace+"/"+name, object{"status": object{"installedCSV": name + ".v1"}}),
	))
}

// configurable returns a real API server of a cluster with that name, which the site's commands use.
func configurable(t testing.TB, s *site, name string) *kubetest.Real {
	testenv.Program(t, "kube-apiserver")
	testenv.Program(t, "etcd")
	api := startAPI(t)
	require.NoError(t, api.Apply(runningCluster(name, "4.20.2", fakeRelease(t, "4.20.2").ByDigest)...))
	s.env = append(s.env, "KUBECONFIG="+api.kubeconfig(t, kubetest.Root))
	defineOLM(t, api.real)
	return api.real
}

func (r result) objects() map[string]string {
	r.t.Helper()
	var document struct{ Objects []configure.Item }
	r.decode(&document)
	results := map[string]string{}
	for _, item := range document.Objects {
		results[item.Object] = item.Result
	}
	return results
}

type stored struct {
	Metadata struct {
		ResourceVersion string
		Labels          map[string]string
	}
	Data map[string]string
}

func read(t testing.TB, api *kubetest.Real, path string) (found stored) {
	require.NoError(t, api.Call(http.MethodGet, path, nil, &found))
	return found
}

func TestTheTelcoExampleIsConfiguredOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, "telco-single-node")
	s.ok("agent validate --strict").says("Warnings: 0")
	api := configurable(t, s, "telco.example.com")
	require.NoError(t, api.Apply(kubetest.Node("sno-0", "master", "192.168.111.20")))
	defineKind(t, api, "performance.openshift.io/v2", "PerformanceProfile", "Cluster")
	defineKind(t, api, "sriovnetwork.openshift.io/v1", "SriovOperatorConfig", "Namespaced")
	const node, storage = "/api/v1/nodes/sno-0", "/apis/lvm.topolvm.io/v1alpha1/namespaces/openshift-storage/lvmclusters/local"

	planned := s.ok("cluster configure --dry-run -o json").objects()
	assert.Subset(t, planned, map[string]string{
		"Node sno-0": "configured", "Namespace openshift-ptp": "created", "PerformanceProfile cell": "created", "LVMCluster openshift-storage/local": "waiting",
	})
	assert.Empty(t, read(t, api, node).Metadata.Labels["example.com/cell"])
	assert.Error(t, api.Call(http.MethodGet, "/api/v1/namespaces/openshift-ptp", nil, nil))

	run := s.start("cluster configure")
	run.await("operator sriov-network-operator: waiting")
	showOperator(t, api, "openshift-ptp", "ptp-operator", "Succeeded")
	showOperator(t, api, "openshift-storage", "lvms-operator", "Succeeded")
	showOperator(t, api, "openshift-sriov-network-operator", "sriov-network-operator", "Installing")
	run.await("sriov-network-operator.v1 is Installing")
	assert.NotContains(t, run.seen.String(), "SriovOperatorConfig", "its CRD is there, but not yet its operator")
	showOperator(t, api, "openshift-sriov-network-operator", "sriov-network-operator", "Succeeded")
	run.await("LVMCluster openshift-storage/local: waiting: the cluster has no such kind")
	defineKind(t, api, "lvm.topolvm.io/v1alpha1", "LVMCluster", "Namespaced")
	run.finish().exits(0).says("LVMCluster openshift-storage/local: created")
	assert.Equal(t, "0417", read(t, api, node).Metadata.Labels["example.com/cell"])

	paths := []string{node, storage, "/api/v1/namespaces/openshift-ptp", "/apis/" + olmAPI + "/namespaces/openshift-ptp/subscriptions/ptp-operator"}
	versions := func() (all []string) {
		for _, path := range paths {
			all = append(all, read(t, api, path).Metadata.ResourceVersion)
		}
		return all
	}
	before := versions()
	again := s.ok("cluster configure -o json").objects()
	assert.Len(t, again, 16)
	for name, result := range again {
		assert.Contains(t, []string{"unchanged", "ready"}, result, name)
	}
	assert.Equal(t, before, versions())

	s.set("bareboot.yaml", "nodes.1.labels", nil)
	assert.Equal(t, "configured", s.ok("cluster configure -o json").objects()["Node sno-0"])
	assert.Equal(t, map[string]string{"node-role.kubernetes.io/master": ""}, read(t, api, node).Metadata.Labels)
}

func TestConfigureGoesOnPastARefusalAndSparesOtherClusters(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	api := configurable(t, s, rackCluster)
	s.ok("cluster configure").says("Nothing to do")

	// The namespace comes after its objects, and the site's own object replaces the shared one.
	s.set("bareboot.yaml", "extends", "shared/all.yaml")
	s.write("shared/all.yaml", "nodes: [{hostname: later, labels: {a: b}}]\n")
	s.write("shared/post-install/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: mine}, data: {from: shared}}")
	s.write("post-install/1.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: mine}, data: {from: own}}\n---\n"+
		"{apiVersion: v1, kind: Secret, metadata: {name: good}, stringData: {key: first-secret-value}}")
	s.write("post-install/2.json", `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "mine"}}]}`)
	s.write("post-install/3.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, dta: {}}\n---\n"+
		"{apiVersion: v1, kind: Secret, metadata: {name: bad}, stringData: {key: [second-secret-value]}}")
	s.set("install-config.yaml", "metadata.name", "another")
	s.run("cluster configure").exits(1).says("the kubeconfig leads to cluster compact.example.com", "--kubeconfig")
	assert.Error(t, api.Call(http.MethodGet, "/api/v1/namespaces/mine", nil, nil))

	s.set("install-config.yaml", "metadata.name", "compact")
	first := s.run("cluster configure -o json --log-level debug").exits(1).says("ConfigMap typo (post-install/3.yaml): failed", ".dta").omits("secret-value")
	assert.Equal(t, map[string]string{
		"Node later": "skipped", "ConfigMap mine/a": "created", "Secret good": "created", "Namespace mine": "created",
		"ConfigMap typo": "failed", "Secret bad": "failed",
	}, first.objects())
	assert.Equal(t, "own", read(t, api, "/api/v1/namespaces/mine/configmaps/a").Data["from"])
	assert.NotContains(t, s.read(logfile.Current), "secret-value")
	require.NoError(t, os.Remove(s.path("post-install/3.yaml")))
	before := read(t, api, "/api/v1/namespaces/default/secrets/good")
	assert.Equal(t, "unchanged", s.ok("cluster configure -o json").objects()["Secret good"])
	assert.Equal(t, before, read(t, api, "/api/v1/namespaces/default/secrets/good"))

	// The console has installed this one under other names, and its catalog is down.
	require.NoError(t, api.Apply(
		kubetest.New("operators.coreos.com/v1", "OperatorGroup", "openshift-nfd/nfd-x7k2p", object{}),
		kubetest.New(olmAPI, "Subscription", "openshift-nfd/mine", object{"spec": object{"name": "nfd"}, "status": object{
			"conditions": []object{{"type": "ResolutionFailed", "status": "True", "message": "no operators found in the catalog"}},
		}}),
	))
	s.set("bareboot.yaml", "operators", []object{{"name": "nfd"}})
	s.write("post-install/4.yaml", "{apiVersion: nfd.openshift.io/v1, kind: NodeFeatureDiscovery, metadata: {name: a}}")
	assert.Subset(t, s.run("cluster configure --timeout 3s -o json").exits(1).says("no operators found in the catalog", "waiting: for operator nfd").objects(),
		map[string]string{"OperatorGroup openshift-nfd/openshift-nfd": "skipped", "Subscription openshift-nfd/nfd": "skipped", "operator nfd": "waiting"})

	s.write("post-install/4.yaml", "kind: [")
	s.run("cluster configure").exits(1).says("post-install/4.yaml:1:")
}

func TestConfigureAsksWhereNoClusterIsNamed(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	api := configurable(t, s, rackCluster)
	const node, shared = "/api/v1/nodes/master-0", "/api/v1/namespaces/default/configmaps/shared"
	s.write("bareboot.yaml", "nodes: [{role: master, labels: {a: b}}]\n")
	s.ok("cluster configure --dry-run").says("names no cluster", rackCluster)
	s.run("cluster configure").exits(1).says("pass --yes", rackCluster)
	assert.Empty(t, read(t, api, node).Metadata.Labels["a"])
	s.ok("cluster configure --yes")
	s.write("bareboot.yaml", "release: 4.20.2\n")
	s.run("cluster configure").exits(1).says("pass --yes")

	require.NoError(t, os.Remove(s.path("bareboot.yaml")))
	s.ok("cluster configure").says("Nothing to do")
	s.write("post-install/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}")
	s.run("cluster configure").exits(1).says("pass --yes")
	assert.Error(t, api.Call(http.MethodGet, shared, nil, nil))
	s.ok("cluster configure --yes").says("ConfigMap shared: created")
	assert.Equal(t, "b", read(t, api, node).Metadata.Labels["a"])
}

func TestAFleetIsConfiguredAtTheEndOfItsInstall(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kube-apiserver")
	testenv.Program(t, "etcd")
	f := newStores(t, "a", "b")
	a := f.byName["a"]
	f.set("bareboot.yaml", "nodes", []object{{"role": "master", "labels": object{"fleet": "stores"}}})
	f.write("post-install/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, dta: {}}")
	run := f.start("fleet create cluster --yes a")
	run.await("node: powered on")
	api := kubetest.StartReal(t, a.api, a.signers(), "api.a.example.com")
	require.NoError(t, api.Apply(runningCluster("a.example.com", "4.20.2", "unused")[1], kubetest.Node("node", "master", a.rendezvous)))
	require.NoError(t, api.Apply(kubetest.Installed("a.example.com", testca.New().PEM())...))
	run.finish().exits(1).says("a: Node node: configured", "not fully configured")
	assert.Equal(t, "stores", read(t, api, "/api/v1/nodes/node").Metadata.Labels["fleet"])

	a.env = f.env
	a.run("agent create cluster").exits(1).says(a.read("auth/kubeadmin-password"), "`bareboot cluster configure` goes on from here")
	a.ok("agent wait-for install-complete").says("run `bareboot cluster configure`")
	f.replace("post-install/a.yaml", "dta", "data")
	assert.Equal(t, map[string]string{"a": "configured (dry run)", "b": "not started"}, f.ok("fleet configure --dry-run -o json").results())
	f.ok("fleet create cluster a").says("ConfigMap shared: created", "installed before")
	f.ok("fleet create cluster a").omits("ConfigMap")
	f.ok("fleet configure a").says("unchanged  0 of 2 objects differed")
	a.ok("agent wait-for install-complete").omits("cluster configure")
}
