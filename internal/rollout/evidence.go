package rollout

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// Server is the gate's evidence about one server.
type Server struct {
	Host assetdir.HostID
	// IsListed is set if the config of the workflow at hand lists the host, and WasAdded if this directory added it as a node.
	IsListed, WasAdded bool
	// WasRemoved is set if this directory took it out of its cluster, and has not booted it since.
	WasRemoved bool
	// IsJoining is set for an added node that still holds our image.
	IsJoining bool
	// MAC is the host's MAC that the BMC lists for that system. Mismatch is set if it lists only others.
	MAC      string
	Mismatch error
	// IsConfirmed is set if the user confirmed a server whose BMC lists no MACs.
	IsConfirmed         bool
	Model, Serial, UUID string
	IsOn                bool

	Record assetdir.Record
	// IsReported is set if this directory's service or cluster shows the host now.
	IsReported bool
	// Node is the one with its name or address, if any.
	Node Node
	// IsOutdated is set if it runs an image with values that have changed since, and that only a boot can change.
	IsOutdated bool
	// HoldsWipeImage is set if this directory gave it one that has not expired, and its BMC still shows that.
	HoldsWipeImage bool
	// FormerCluster is the cluster under another name that the server was installed for, if any.
	FormerCluster string
}

func (s Server) wasBooted() bool {
	return !slices.Contains([]assetdir.HostState{assetdir.Untouched, assetdir.Arming, assetdir.Armed}, s.Record.State)
}

// Site is the gate's evidence about the cluster.
type Site struct {
	// Cluster is the one that the config names or the kubeconfig leads to. Recorded is the directory's.
	Cluster, Recorded assetdir.Cluster
	// IsResumed, HasBegun and IsInstalled are what the directory has recorded, and Members the hosts of its install.
	IsResumed, HasBegun, IsInstalled bool
	Members                          []assetdir.HostID
	// Phase is what this directory's service or cluster says now.
	Phase   status.Phase
	Answers []Answer
	Nodes   []Node
	// Leaving is the Node that is being removed, which Nodes then lacks. It has only a name once it is deleted.
	Leaving *Node
	// IsOverridden is set by skipping RunningCheck.
	IsOverridden bool
}

func (s Site) isInstalling() bool { return s.isAnswering() && s.Phase != status.Waiting }

// isAnswering reports whether this directory's service or cluster says which hosts it has.
func (s Site) isAnswering() bool { return s.Phase != "" && s.Phase != status.Unreachable }

func (s Site) answerOf(owner Owner) (Answer, bool) {
	for _, answer := range s.Answers {
		if answer.Owner == owner {
			return answer, true
		}
	}
	return Answer{}, false
}

func (s Site) memberWith(macs []string) (assetdir.HostID, bool) {
	for _, member := range s.Members {
		if member.SharesMAC(macs) {
			return member, true
		}
	}
	return assetdir.HostID{}, false
}

func (s Site) hasNodeOf(host assetdir.HostID) bool {
	return slices.ContainsFunc(s.Nodes, func(node Node) bool { return node.mayMatch(host, "") })
}

// isNodeDeleted reports whether a member's Node was deleted. If no member has a Node, these are another cluster's Nodes.
func (s Site) isNodeDeleted(member assetdir.HostID) bool {
	return member.Name != "" && !s.hasNodeOf(member) && slices.ContainsFunc(s.Members, s.hasNodeOf)
}

// Owner says whose cluster an answer comes from.
type Owner int

// The owners.
const (
	Unknown Owner = iota
	Own
	Foreign
)

// Answer is a response on one of a cluster's ports.
type Answer struct {
	// Endpoint is host:port. Address is zero if the host is a name.
	Endpoint string
	Address  netip.Addr
	Owner    Owner
}

func (a Answer) String() string { return a.Endpoint }

// Node is a host that has joined a cluster.
type Node struct {
	Name, UUID string
	Addresses  []netip.Addr
	IsReady    bool
}

// mayMatch prefers a false match, which is the safe error for the gate.
func (n Node) mayMatch(host assetdir.HostID, systemUUID string) bool {
	hasAddress := slices.ContainsFunc(n.Addresses, func(address netip.Addr) bool { return slices.Contains(host.Addresses, address) })
	return hasAddress || shortName(host.Name) == shortName(n.Name) || isSameUUID(n.UUID, systemUUID)
}

func shortName(name string) string {
	short, _, _ := strings.Cut(strings.ToLower(name), ".")
	return short
}

// contradicts reports whether the Node is known to run on another server.
func (n Node) contradicts(server Server) bool {
	return n.UUID != "" && server.UUID != "" && !isSameUUID(n.UUID, server.UUID)
}

// isSameUUID accepts both byte orders, since BMCs and Linux may read the first three SMBIOS fields differently.
func isSameUUID(first, second string) bool {
	a, errA := uuid.Parse(first)
	b, errB := uuid.Parse(second)
	if errors.Join(errA, errB) != nil {
		return false
	}
	swapped := b
	slices.Reverse(swapped[0:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	return a == b || a == swapped
}
