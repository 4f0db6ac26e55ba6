package monitor

import (
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Poll is the result of one poll.
type Poll struct {
	Report status.Report
	// Events are those since the last poll.
	Events []status.Event
	// Observe gives the rollout its view of each host.
	Observe rollout.Observer
	// Nodes are those of an install's cluster.
	Nodes []rollout.Node
	// ServiceErr is why the rendezvous host's service could not be read.
	ServiceErr error

	cluster *assisted.Cluster
}

// installSnapshot is what one poll showed of an install's hosts.
type installSnapshot struct {
	install    assetdir.Install
	cluster    *assisted.Cluster
	serviceErr error
	nodes      []kube.Node
	phase      status.Phase
}

func (s installSnapshot) observe(host assetdir.HostID) rollout.Observation {
	o := observeService(s.cluster, s.serviceErr, host)
	o.RebootsAtOnce = s.install.HostCount == 1
	o.RunsService = o.RebootsAtOnce || o.Seen.IsRendezvous || slices.Contains(host.Addresses, s.install.RendezvousIP)
	// An installed cluster has all of its control plane, but may lack workers.
	isNeeded := host.Role == config.RoleMaster || host.Role == config.RoleArbiter || o.RunsService
	o.MustHaveJoined = len(s.nodes) >= s.install.HostCount || s.phase == status.Installed && isNeeded
	if i := slices.IndexFunc(s.nodes, func(node kube.Node) bool { return IsHost(DescribeNode(node), host) }); i >= 0 {
		o.HasJoined, o.Node = true, gateNode(s.nodes[i])
	}
	return o
}

// GateNodes converts Nodes to evidence for the gate.
func GateNodes(nodes []kube.Node) (converted []rollout.Node) {
	for _, node := range nodes {
		converted = append(converted, gateNode(node))
	}
	return converted
}

func gateNode(node kube.Node) rollout.Node {
	return rollout.Node{
		Name: node.Metadata.Name, UUID: node.Status.NodeInfo.SystemUUID, Addresses: site.ParseAddresses(node.IPs()),
		IsReady: node.Status.Conditions.Is("Ready"),
	}
}

// observeService converts a service's reply to an observation of one host.
func observeService(cluster *assisted.Cluster, err error, host assetdir.HostID) rollout.Observation {
	if err != nil {
		if kind, _ := netcause.Of(err); kind == netcause.Refused {
			return rollout.Observation{Service: rollout.ServiceGone}
		}
		return rollout.Observation{Service: rollout.ServiceUnreachable}
	}
	o := rollout.Observation{Service: rollout.ServiceUp}
	if cluster == nil {
		return o
	}
	o.InstallID = cluster.ID
	for _, reported := range cluster.Hosts {
		if slices.ContainsFunc(host.MACs, reported.HasMAC) && reported.Status != "disconnected" {
			o.Seen, o.Reported = describeHost(reported), stateOf(reported)
			o.CheckIn = strings.Join([]string{reported.CheckedIn, reported.Progress.Stage, reported.Progress.Info}, "/")
		}
	}
	return o
}

func stateOf(host assisted.Host) assetdir.HostState {
	stage := host.Progress.Stage
	switch {
	case host.Status == "installing-pending-user-action" && strings.Contains(host.StatusInfo, "booted the installation image"):
		return assetdir.BootedAgain
	case host.Status == "added-to-existing-cluster", stage == "Rebooting": // an added node has the stage Done from this moment
		return assetdir.Rebooting
	case slices.Contains([]string{"Waiting for ignition", "Configuring", "Joined", "Done"}, stage):
		return assetdir.Rebooted
	case host.Status == "error", host.Status == "cancelled":
		return assetdir.Failed
	case stage == "Writing image to disk" && host.Progress.Info == "100%":
		return assetdir.Written
	case stage == "Writing image to disk":
		return assetdir.Writing
	case strings.HasPrefix(host.Status, "installing"):
		return assetdir.Installing
	}
	return assetdir.Registered
}
