package addnodes

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// replacement is a host that is to take the place of a dead master.
type replacement struct {
	site.ControlPlane
	host site.Host
	// alive and dead are the Nodes that run etcd, by whether they are Ready.
	alive, dead []kube.Node
}

func newReplacement(running site.RunningCluster, host site.Host) replacement {
	r := replacement{ControlPlane: *running.ControlPlane, host: host}
	for _, node := range running.Nodes {
		switch {
		case node.Role() == config.RoleWorker:
		case node.Status.Conditions.Is("Ready"):
			r.alive = append(r.alive, node)
		default:
			r.dead = append(r.dead, node)
		}
	}
	return r
}

// checkReplacement shows the steps around the boot of a master, and refuses one that would fail or do harm.
func checkReplacement(request Request, running site.RunningCluster, host site.Host, wasBooted bool) error {
	r := newReplacement(running, host)
	// The cluster may be whole again by now, and a refusal would take the image from the host.
	if wasBooted {
		request.showSteps(r.stepsAfter())
		return nil
	}
	if err := r.judge(); err != nil {
		return err
	}
	request.showSteps(slices.Concat(r.stepsBefore(), []Step{bootStep(host)}, r.stepsAfter()))
	if stale := r.stale(); len(stale) > 0 {
		return hint.Errorf("the cluster still has the name or address of %s in: %s", host.Label(), strings.Join(stale, ", ")).
			WithHint("do the steps above that come before its boot, and run this again")
	}
	return nil
}

// judge refuses the cases that need another procedure, or none.
func (r replacement) judge() error {
	const restore = "restore the cluster from an etcd backup, as OpenShift's guide to disaster recovery describes"
	voters := max(len(r.Members), len(r.alive)+len(r.dead))
	members := r.Etcd.Find("EtcdMembersAvailable")
	switch live := slices.IndexFunc(r.alive, r.isHost); {
	case r.Topology == "SingleReplica":
		return hint.New("a single-node cluster has no master that could be replaced", "reinstall it, or "+restore)
	case r.Topology == "DualReplica":
		return hint.New("in a cluster of two nodes with fencing, Pacemaker runs etcd, and these steps do not apply",
			"follow OpenShift's procedure for replacing one of its nodes")
	case r.Topology == "External":
		return hint.New("this cluster's control plane is hosted elsewhere", "remove the role, to add a worker")
	case live >= 0:
		return hint.Errorf("%s has the name or address of Node %s, which is Ready", r.host.Label(), r.alive[live].Metadata.Name).
			WithHint("only a dead master is replaced: correct %s", config.NodesConfigFile)
	case members.Status == "False":
		return hint.Errorf("etcd has lost its quorum: %s", members.Message).WithHint(restore)
	case len(r.alive) <= voters/2:
		return hint.Errorf("etcd has lost its quorum: only %d of its %d nodes are Ready", len(r.alive), voters).WithHint(restore)
	case len(r.deadMasters())+len(r.orphans()) == 0 && r.countMasters() >= r.expectedMasters():
		return hint.Errorf("no master is dead: all %d are Ready", r.countMasters()).WithHint("remove the role, to add a worker")
	}
	return nil
}

func (r replacement) expectedMasters() int {
	if r.Topology == "HighlyAvailableArbiter" {
		return max(r.Installed, 2)
	}
	return max(r.Installed, 3)
}

func mastersAmong(nodes []kube.Node) []kube.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node kube.Node) bool { return node.Role() != config.RoleMaster })
}

func (r replacement) countMasters() int { return len(mastersAmong(r.alive)) }

func (r replacement) deadMasters() []kube.Node { return mastersAmong(r.dead) }

func (r replacement) isHost(node kube.Node) bool {
	short := func(name string) string { return strings.ToLower(strings.Split(name, ".")[0]) }
	return short(node.Metadata.Name) == short(r.host.Name) || slices.ContainsFunc(r.host.Addresses, hasAddress(node))
}

// orphans returns the ids of the members that have no Node.
func (r replacement) orphans() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Members)), func(id string) bool {
		return slices.ContainsFunc(slices.Concat(r.alive, r.dead), func(node kube.Node) bool { return hasAddress(node)(r.Members[id]) })
	})
}

// memberAt returns the id of the member with one of some addresses, or "".
func (r replacement) memberAt(addresses []netip.Addr) string {
	for id, address := range r.Members {
		if slices.Contains(addresses, address) {
			return id
		}
	}
	return ""
}

// former returns the Node and the member that the host replaces. Either is empty once it is gone.
// Of several, it is the one with the host's name or address, or else the first.
func (r replacement) former() (node, member string) {
	dead, own := r.deadMasters(), r.memberAt(r.host.Addresses)
	i := slices.IndexFunc(dead, r.isHost)
	if i < 0 && (own != "" || len(dead) == 0) {
		return "", cmp.Or(own, cmp.Or(r.orphans()...))
	}
	chosen := dead[max(i, 0)]
	return chosen.Metadata.Name, r.memberAt(site.ParseAddresses(chosen.IPs()))
}

// stale names what the host would collide with.
func (r replacement) stale() (names []string) {
	for _, node := range r.dead {
		if r.isHost(node) {
			names = append(names, "Node "+node.Metadata.Name)
		}
	}
	if id := r.memberAt(r.host.Addresses); id != "" {
		names = append(names, "etcd member "+id)
	}
	for _, name := range r.StaleSecrets {
		names = append(names, "Secret "+name)
	}
	return names
}

func hasAddress(node kube.Node) func(netip.Addr) bool {
	return func(address netip.Addr) bool { return slices.Contains(site.ParseAddresses(node.IPs()), address) }
}
