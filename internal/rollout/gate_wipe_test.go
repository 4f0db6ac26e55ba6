package rollout

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	// ownUUID is that of cleanRack's server, as Linux may read it.
	ownUUID   = "33221100-5544-7766-8899-aabbccddeeff"
	otherUUID = "99999999-4455-6677-8899-aabbccddeeff"
)

func asNode(node Node) fact  { return func(e *evidence) { e.IsReported, e.Node = true, node } }
func leaving(node Node) fact { return func(e *evidence) { e.Leaving = &node } }
func removed(e *evidence)    { e.WasRemoved = true }
func wiping(e *evidence) {
	e.HoldsWipeImage, e.Record = true, assetdir.Record{URL: "u", State: assetdir.Booting}
}

func TestTheGateBeforeAWipeOrARemoval(t *testing.T) {
	ready, dead := Node{Name: "w0", IsReady: true}, Node{Name: "w0", UUID: ownUUID}
	elsewhere := Node{Name: "w0", UUID: otherUUID, IsReady: true}
	for _, c := range []struct {
		change  Change
		facts   []fact
		outcome Outcome
		reason  string
	}{
		{Wipe, []fact{asNode(ready)}, Allow, "runs this directory's cluster"},
		{Wipe, []fact{off, member, installed}, Allow, "installed it"},
		{Wipe, []fact{off, member, installed, inPhase(status.Installed)}, Refuse, "runs without it"},
		{PowerOff, []fact{asNode(elsewhere)}, Refuse, "it is not Node w0"},
		{AddNode, []fact{removed}, Refuse, "other use"},
		{Start, []fact{removed}, Refuse, "other use"},
		{AddNode, []fact{removed, off}, Allow, "not a Node"},
		{Wipe, []fact{off, member}, Refuse, "nothing shows"},
		{Wipe, []fact{off, recorded(assetdir.Booting)}, Allow, "an earlier run"},
		{Wipe, []fact{off, asNode(dead)}, Allow, "runs this directory's cluster"},
		{Wipe, []fact{wiping}, Allow, "an earlier run"},
		{Wipe, []fact{wiping, unlisted}, Allow, "an earlier run"},
		{Wipe, []fact{member, installed, recorded(assetdir.Rebooted), answering(Own)}, Refuse, "does not show it running"},
		{Wipe, []fact{asNode(dead)}, Refuse, "does not show it running"},
		{Wipe, []fact{asNode(elsewhere)}, Refuse, "it is not Node w0"},
		{Wipe, []fact{off, answering(Foreign)}, Refuse, "another identity"},
		{Wipe, []fact{wiping, answering(Foreign)}, Refuse, "another identity"},
		{Wipe, []fact{off, former}, Refuse, "belongs to cluster"},
		{Wipe, []fact{off, unlisted, added}, Refuse, "nothing shows"},
		{Wipe, []fact{withOverride}, Allow, "overridden"},
		{Wipe, []fact{off, withOverride, unlisted}, Refuse, "does not list it"},
		{Wipe, []fact{off, withOverride, otherMACs}, Refuse, "MAC mismatch"},
		{Wipe, []fact{off, withOverride, noMACs}, Refuse, "lists no MACs"},
		{Wipe, []fact{off, withOverride, renamed}, Refuse, "belongs to original"},
		{EndWipe, []fact{wiping, unlisted}, Allow, "wipe image"},
		{EndWipe, []fact{wiping, otherMACs}, Refuse, "MAC mismatch"},
		{EndWipe, nil, Refuse, "does not apply"},

		{RemoveNode, []fact{leaving(ready)}, Allow, "name or address"},
		{RemoveNode, []fact{leaving(dead), off}, Allow, "system UUID"},
		{RemoveNode, []fact{leaving(dead)}, Refuse, "other use"},
		{Wipe, []fact{leaving(dead), wiping}, Allow, "system UUID"},
		{Wipe, []fact{leaving(Node{Name: "w0"})}, Refuse, "other use"},
		{Wipe, []fact{leaving(elsewhere), off}, Refuse, "and the Node has"},
		{Wipe, []fact{leaving(Node{Name: "w0", UUID: otherUUID})}, Refuse, "and the Node has"},
		{RemoveNode, []fact{leaving(elsewhere), withOverride}, Allow, "overridden"},
		{RemoveNode, []fact{leaving(ready), withNode(Node{Name: "m", UUID: ownUUID}), withOverride}, Refuse, "it is Node m"},
		{RemoveNode, []fact{leaving(ready), withNode(Node{Name: "m", Addresses: []netip.Addr{hostAddress}})}, Refuse, "Node m has"},
		{RemoveNode, []fact{leaving(ready), otherID, withOverride}, Refuse, "the kubeconfig leads to"},
		{RemoveNode, nil, Refuse, "does not apply"},
	} {
		e := cleanRack()
		for _, apply := range c.facts {
			apply(&e)
		}
		verdict := Judge(c.change, e.Server, e.Site)
		assert.Equal(t, c.outcome, verdict.Outcome, "%s: %v", c.reason, verdict)
		assert.Contains(t, verdict.Reason, c.reason)
	}
}
