package rollout

import (
	"slices"

	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// judgeWipe asks more than judgePowerOff: that a server was once booted from here does not show whose data it has now.
func judgeWipe(server Server, site Site) Verdict {
	foreign, hasForeign := site.answerOf(Foreign)
	_, isMember := site.memberWith(server.Host.MACs)
	// A Node outlives its server's use in the cluster.
	mayBeStale := server.Node.Name != "" && !server.Node.IsReady
	switch {
	case server.Node.contradicts(server):
		return refuse(checkOwnership, "by its system UUID it is not Node %s", server.Node.Name)
	case server.IsReported && (!server.IsOn || !mayBeStale):
		return allow("it runs this directory's cluster")
	case hasForeign:
		return refuse("use that cluster's directory, or "+checkOwnership, "a cluster with another identity is running at %s", foreign)
	case server.HoldsWipeImage:
		return allow("an earlier run began to wipe it")
	case server.IsOn:
		return refuse(checkOwnership, "it is on, and this directory's cluster does not show it running")
	case server.FormerCluster != "":
		return refuse(checkOwnership, "it belongs to cluster %s", server.FormerCluster)
	case server.Record.State != assetdir.Untouched:
		return allow("an earlier run began to wipe it")
	case site.isAnswering():
		return refuse(checkOwnership, "it is off, and this directory's cluster runs without it")
	case isMember && (site.HasBegun || site.IsInstalled):
		return allow("it is off, and this directory installed it")
	}
	return refuse(checkOwnership, "it is off, and nothing shows that it is a node of this directory's cluster")
}

// judgeLeaving asks whether a server is the Node that leaves. Names and addresses count only where no UUID tells.
func judgeLeaving(server Server, site Site) Verdict {
	const remedy = "correct its BMC and MACs in the files"
	leaving := *site.Leaving
	if i := slices.IndexFunc(site.Nodes, func(node Node) bool { return isSameUUID(node.UUID, server.UUID) }); i >= 0 {
		return refuse(remedy, "by its system UUID it is Node %s", site.Nodes[i].Name)
	}
	other := slices.IndexFunc(site.Nodes, func(node Node) bool { return node.mayMatch(server.Host, "") })
	var verdict Verdict
	switch {
	case leaving.contradicts(server):
		verdict = refuse(remedy+", or if it is that server use "+override,
			"its BMC shows the system UUID %s, and the Node has %s", server.UUID, leaving.UUID)
	case server.IsOn && !leaving.IsReady && !server.HoldsWipeImage:
		verdict = refuse("look at its console; if it is that Node, and hangs, use "+override,
			"it is on, but no Node that is ready runs on it, so it may have been put to other use")
	case isSameUUID(leaving.UUID, server.UUID):
		return allow("it has that Node's system UUID")
	case other >= 0:
		verdict = refuse(remedy, "Node %s has its name or address too", site.Nodes[other].Name)
	default:
		return allow("it has that Node's name or address")
	}
	return overridden(verdict, site)
}
