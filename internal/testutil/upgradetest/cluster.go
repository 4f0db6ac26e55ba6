// Package upgradetest plays the operators that upgrade a cluster, on a real or a fake API server. They act only when a test says so.
package upgradetest

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

type object = kubetest.Object

const (
	configAPI = "config.openshift.io/v1"
	mcoAPI    = "machineconfiguration.openshift.io/v1"
	// MCO starts the annotations of the machine config operator.
	MCO = "machineconfiguration.openshift.io/"
)

// The resources that tests look at, beside those of package kube.
var (
	Pools        = kube.Resource{Group: "machineconfiguration.openshift.io", Version: "v1", Plural: "machineconfigpools"}
	HealthChecks = kube.Resource{
		Group: "machine.openshift.io", Version: "v1beta1", Plural: "machinehealthchecks", Namespace: "openshift-machine-api",
	}
	Managed = kube.ConfigMaps("openshift-config-managed")
	Config  = kube.ConfigMaps("openshift-config")
)

var operators = []string{"etcd", "kube-apiserver", "machine-config"}

// Cluster is one that has been installed.
type Cluster struct {
	// API is the server, and Admin reaches it.
	API   interface{ Apply(...object) error }
	Admin *kube.Client
	// Source has the key that the cluster trusts, and its signature store.
	Source *bundletest.Source
	// Nodes has their names by pool.
	Nodes map[string][]string

	tb testing.TB
	// version and image are those of the release that it has accepted.
	version, image string
}

// Install adds the objects of a healthy cluster, with one MachineHealthCheck.
func (c *Cluster) Install(tb testing.TB, domain, version, image, pullSecret string) {
	c.tb, c.version, c.image = tb, version, image
	objects := slices.DeleteFunc(kubetest.Running(domain, version, image, pullSecret), func(o object) bool { return o["kind"] == "Node" })
	objects[0]["status"] = object{
		"desired": object{"version": version, "image": image},
		"history": []object{{"state": "Completed", "version": version, "image": image}},
	}
	verification := kubetest.New("v1", "ConfigMap", "openshift-config-managed/release-verification", object{
		"data": object{"verifier-public-key-test": string(c.Source.Key.Public()), "store-test": c.Source.Store},
	})
	verification["metadata"].(object)["annotations"] = object{"release.openshift.io/verification-config-map": ""}
	objects = append(objects, verification,
		kubetest.New("v1", "ConfigMap", "openshift-config-managed/admin-gates", object{}),
		kubetest.New("v1", "ConfigMap", "openshift-config/admin-acks", object{}),
		kubetest.New("machine.openshift.io/v1beta1", "MachineHealthCheck", "openshift-machine-api/workers", object{}))
	for _, name := range operators {
		objects = append(objects, kubetest.Operator(name, "Available=True", "Degraded=False"))
	}
	for pool, names := range c.Nodes {
		each := kubetest.New(mcoAPI, "MachineConfigPool", pool, object{})
		if pool == "master" {
			each["metadata"].(object)["labels"] = object{"operator." + MCO + "required-for-upgrade": ""}
		}
		objects = append(objects, each)
		for _, name := range names {
			objects = append(objects, kubetest.Node(name, pool, "127.0.0.1"))
		}
	}
	c.Apply(objects...)
	c.UpgradeOperators()
	for pool, names := range c.Nodes {
		c.UpgradeNodes(pool, len(names))
	}
	c.Complete()
	c.SetConditions("Available=True", "Failing=False", "ReleaseAccepted=True=Payload loaded "+describe(version, image))
}

// Apply adds objects.
func (c *Cluster) Apply(objects ...object) { require.NoError(c.tb, c.API.Apply(objects...)) }

// Merge patches an object.
func (c *Cluster) Merge(resource kube.Resource, name string, patch object) {
	require.NoError(c.tb, c.Admin.Merge(c.tb.Context(), resource, name, patch, false))
}

// Get returns the value at a path in an object, or nil.
func (c *Cluster) Get(resource kube.Resource, name string, path ...string) (value any) {
	_, err := c.Admin.Get(c.tb.Context(), resource, name, &value)
	require.NoError(c.tb, err)
	for _, key := range path {
		inner, _ := value.(object)
		value = inner[key]
	}
	return value
}

// Annotate sets a Node's annotations of the machine config operator.
func (c *Cluster) Annotate(node string, values map[string]string) {
	annotations := object{}
	for key, value := range values {
		annotations[MCO+key] = value
	}
	c.Merge(kube.Nodes, node, object{"metadata": object{"annotations": annotations}})
}

// Drain shows a Node that waits to be drained.
func (c *Cluster) Drain(pool, node string) {
	rendered := c.rendered(pool)
	c.Annotate(node, map[string]string{"state": "Working", "desiredConfig": rendered, "desiredDrain": "drain-" + rendered})
}

func (c *Cluster) rendered(pool string) string { return "rendered-" + pool + "-" + c.version }

// UpgradeOperators brings them to the accepted release. The last renders the pools' configurations, whose statuses lag behind.
func (c *Cluster) UpgradeOperators() {
	for _, name := range operators {
		c.Merge(kube.ClusterOperators, name, object{"status": object{"versions": []object{{"name": "operator", "version": c.version}}}})
	}
	for _, pool := range slices.Sorted(maps.Keys(c.Nodes)) {
		rendered := kubetest.New(mcoAPI, "MachineConfig", c.rendered(pool), object{})
		rendered["metadata"].(object)["annotations"] = object{MCO + "release-image-version": c.version}
		c.Apply(rendered)
		c.Merge(Pools, pool, object{"spec": object{"configuration": object{"name": c.rendered(pool)}}})
	}
}

// UpgradeNodes shows the first nodes of a pool as done.
func (c *Cluster) UpgradeNodes(pool string, count int) {
	rendered := c.rendered(pool)
	for _, name := range c.Nodes[pool][:count] {
		c.Annotate(name, map[string]string{
			"state": "Done", "reason": "", "currentConfig": rendered, "desiredConfig": rendered,
			"desiredDrain": "uncordon-" + rendered, "lastAppliedDrain": "uncordon-" + rendered,
		})
	}
	// Without a status subresource, this patch itself raises the generation.
	generation, _ := c.Get(Pools, pool, "metadata", "generation").(float64)
	status := object{"machineCount": len(c.Nodes[pool]), "updatedMachineCount": count, "observedGeneration": int(generation) + 1}
	if count == len(c.Nodes[pool]) {
		status["configuration"] = object{"name": rendered}
	}
	c.Merge(Pools, pool, object{"status": status})
}

// Finish does all that is left of an accepted upgrade, but for paused pools.
func (c *Cluster) Finish() {
	c.UpgradeOperators()
	for pool, names := range c.Nodes {
		if c.Get(Pools, pool, "spec", "paused") != true {
			c.UpgradeNodes(pool, len(names))
		}
	}
	c.Complete()
}
