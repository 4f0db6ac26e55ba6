package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

func TestAClusterIsToldFromItsTwin(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.build()
	const configure, refusal = "cluster configure --kubeconfig", "leads to another cluster named " + rackCluster
	isRefused := func(kubeconfig, reason string) {
		for _, line := range []string{"cluster configure", "node remove worker-0 --yes", "cluster upgrade --release 4.20.3 --yes"} {
			r.run(line+" --kubeconfig", kubeconfig).exits(1).says(refusal, reason)
		}
	}
	install := func(id string) {
		api := r.runCluster(r.signers())
		version := kubetest.ClusterVersion("Available=True", "Progressing=False", "Failing=False")
		version["spec"] = object{"clusterID": id}
		require.NoError(t, api.Apply(version))
		r.ok("agent wait-for install-complete")
		api.Close()
	}
	other := newRack(t)
	other.build()
	_, foreign := other.joinable(rackCluster, "foreign")
	_, own := r.joinable(rackCluster, "own")
	_, sameKeys := r.joinable(rackCluster, "same-keys")

	// No id is recorded before the install's end, or by the first release.
	r.editState(func(state *assetdir.State) { state.Rollout.HasBegun = true })
	isRefused(foreign, "no certificate that this directory has signed")
	r.ok(configure, own)

	install("own")
	r.build()
	assert.Equal(t, "own", r.state().Install.ClusterID)
	isRefused(sameKeys, "(id same-keys) than this directory's (id own)")
	r.ok(configure, own)

	// A reinstall outdates the id of the cluster that nodes were added to.
	r.editState(func(state *assetdir.State) {
		state.Nodes.Rollout.Cluster = assetdir.Cluster{Name: rackCluster, ID: "own"}
	})
	install("same-keys")
	r.ok(configure, sameKeys)
	r.write("nodes-config.yaml", nodesConfig("worker-1 127.0.0.9"))
	r.set("bmc.yaml", "hosts.3", object{"hostname": "worker-1", "address": serveBMC(t, bmctest.Plain("SN9", workerMAC))})
	r.run("node-image create --boot --kubeconfig", sameKeys).exits(1).says("pass --yes")

	for _, startOver := range []string{"agent create image --new-identity --base-iso " + baseISO(t, "x86_64"), "agent destroy cluster --yes"} {
		r.editState(func(state *assetdir.State) { state.Install.ClusterID = "earlier" })
		r.ok(startOver)
		r.build()
		r.editState(func(state *assetdir.State) { state.Rollout.HasBegun = true })
		_, next := r.joinable(rackCluster, "next")
		r.ok(configure, next)
		r.run(configure, own).exits(1).says(refusal)
	}
}
