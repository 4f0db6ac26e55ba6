package rollout

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/status"
)

type evidence struct {
	Server
	Site
}

var (
	hostAddress = netip.MustParseAddr("192.0.2.20")
	master      = assetdir.HostID{Name: "master-0", MACs: []string{"52:54:00:00:00:01"}}
	otherMaster = assetdir.HostID{Name: "master-1", MACs: []string{"52:54:00:00:00:02"}}
)

// cleanRack is a listed server that is on, in a fresh directory, with nothing answering.
func cleanRack() evidence {
	host := assetdir.HostID{Name: "w0", MACs: []string{"52:54:00:00:00:09"}, Addresses: []netip.Addr{hostAddress}}
	return evidence{
		Server{Host: host, IsListed: true, MAC: host.MACs[0], IsOn: true, UUID: "00112233-4455-6677-8899-aabbccddeeff"},
		Site{Cluster: assetdir.Cluster{Name: "a.example.com"}, Phase: status.Unreachable},
	}
}

type fact func(*evidence)

func answering(owner Owner) fact {
	return func(e *evidence) {
		e.Answers = append(e.Answers, Answer{Endpoint: "192.0.2.20:6443", Address: hostAddress, Owner: owner})
	}
}

func inPhase(phase status.Phase) fact { return func(e *evidence) { e.Phase = phase } }
func withNode(node Node) fact         { return func(e *evidence) { e.Nodes = append(e.Nodes, node) } }
func recorded(state assetdir.HostState) fact {
	return func(e *evidence) { e.Record.State, e.IsResumed = state, true }
}

func off(e *evidence)          { e.IsOn = false }
func unlisted(e *evidence)     { e.IsListed = false }
func added(e *evidence)        { e.WasAdded = true }
func otherMACs(e *evidence)    { e.MAC, e.Mismatch = "", hint.New("MAC mismatch", "correct the address") }
func noMACs(e *evidence)       { e.MAC = "" }
func confirmed(e *evidence)    { e.IsConfirmed = true }
func reported(e *evidence)     { e.IsReported = true }
func resumed(e *evidence)      { e.IsResumed = true }
func begun(e *evidence)        { e.HasBegun = true }
func installed(e *evidence)    { e.IsInstalled = true }
func withOverride(e *evidence) { e.IsOverridden = true }
func renamed(e *evidence)      { e.Recorded.Name = "original.example.com" }
func former(e *evidence)       { e.FormerCluster = "original.example.com" }
func otherID(e *evidence) {
	e.Cluster.ID, e.Recorded = "b", assetdir.Cluster{Name: e.Cluster.Name, ID: "a"}
}
func member(e *evidence) {
	e.Host.MACs, e.Members = master.MACs, []assetdir.HostID{master, otherMaster}
}
func namelessMember(e *evidence) {
	e.Host.MACs, e.Members = master.MACs, []assetdir.HostID{{MACs: master.MACs}, otherMaster}
}

func TestJudge(t *testing.T) {
	boots, erasing := []Change{Start, BootAll, BootNamed}, []Change{Start, BootAll, BootNamed, AddNode}
	every := []Change{Start, BootAll, BootNamed, AddNode, PowerOff, Tend, Restart, EjectAny}
	one := func(change Change) []Change { return []Change{change} }
	byUser := []Change{BootAll, BootNamed}
	for name, c := range map[string]struct {
		changes []Change
		facts   []fact
		want    Outcome
		text    string
	}{
		"a clean rack that is on":  {erasing, nil, Allow, ""},
		"a clean rack that is off": {every, []fact{off}, Allow, ""},
		"an unknown change":        {one(0), nil, Refuse, "unknown"},

		"a host that the config does not list": {every, []fact{off, unlisted, withOverride}, Refuse, "does not list"},
		"an added node is not booted":          {boots, []fact{unlisted, added}, Refuse, "does not list"},
		"another server's BMC":                 {every, []fact{off, otherMACs, confirmed, withOverride}, Refuse, "MAC mismatch"},
		"a BMC without MACs": {
			append(erasing, PowerOff, EjectAny), []fact{off, noMACs, withOverride}, Refuse, "use BootOptions.ConfirmedHosts=w0",
		},
		"a confirmed BMC without MACs":  {every, []fact{off, noMACs, confirmed}, Allow, ""},
		"our own image is proof enough": {one(Tend), []fact{noMACs}, Allow, ""},

		"an unreadable config":                   {one(Tend), []fact{renamed, func(e *evidence) { e.Cluster.Name = "" }}, Allow, ""},
		"an eject without a kubeconfig":          {one(Tend), []fact{otherID, func(e *evidence) { e.Cluster.ID = "" }}, Allow, ""},
		"the first added node":                   {one(AddNode), []fact{otherID, func(e *evidence) { e.Recorded.ID = "" }}, Allow, ""},
		"a later added node":                     {one(AddNode), []fact{otherID, func(e *evidence) { e.Recorded.ID = "b" }}, Allow, ""},
		"an override with nothing to do":         {boots, []fact{withOverride, func(e *evidence) { e.Host.Name = "" }}, Allow, "no sign"},
		"a foreign cluster is named first":       {byUser, []fact{former, answering(Foreign)}, Refuse, "another identity"},
		"a begun install is named first":         {byUser, []fact{recorded(assetdir.Booting), begun}, Refuse, "has begun"},
		"a fresh directory of a running cluster": {one(Start), []fact{reported, inPhase(status.Installed)}, Refuse, "already running"},
		"no UUID on either side":                 {one(AddNode), []fact{withNode(Node{Name: "x"}), func(e *evidence) { e.UUID = "" }}, Allow, ""},
		"a restart needs more than our image":    {one(Restart), []fact{noMACs}, Refuse, "BootOptions.ConfirmedHosts"},
		"a restart of another serial number": {
			one(Restart), []fact{noMACs, func(e *evidence) { e.Record.URL, e.Record.Serial = "url", "other" }}, Refuse, "",
		},
		"a restart of a server confirmed before": {one(Restart), []fact{noMACs, func(e *evidence) { e.Record.URL = "url" }}, Allow, ""},
		"that confirmation covers no new boot":   {one(BootNamed), []fact{noMACs, func(e *evidence) { e.Record.URL = "url" }}, Refuse, ""},
		"destroy: a node that has left":          {one(PowerOff), []fact{unlisted, added, inPhase(status.Installed)}, Refuse, "no longer a Node"},
		"destroy: a node on its way in": {
			one(PowerOff), []fact{unlisted, added, inPhase(status.Installed), func(e *evidence) { e.IsJoining = true }}, Allow, "",
		},
		"destroy: a host without a Node": {one(PowerOff), []fact{recorded(assetdir.Rebooted), inPhase(status.Installed)}, Allow, ""},
		"a renamed copy":                 {append(boots, PowerOff, Tend), []fact{off, renamed, withOverride}, Refuse, "belongs to original"},
		"the servers of the original":    {erasing, []fact{former}, Refuse, "belongs to cluster original"},
		"the original's, overridden":     {erasing, []fact{former, withOverride}, Allow, "overridden"},
		"the original's, taken over":     {one(BootNamed), []fact{former, recorded(assetdir.Booting)}, Allow, ""},
		"the kubeconfig of another name": {one(AddNode), []fact{renamed}, Refuse, "KUBECONFIG"},
		"the kubeconfig of another id":   {one(AddNode), []fact{otherID, recorded(assetdir.Rebooted)}, Refuse, "KUBECONFIG"},
		"another id, overridden":         {one(AddNode), []fact{otherID, recorded(assetdir.Rebooted), withOverride}, Allow, ""},

		"status shows the cluster installed":    {boots, []fact{inPhase(status.Installed)}, Refuse, "already running (installed)"},
		"disks are being written":               {boots, []fact{inPhase(status.Installing)}, Refuse, "wait-for"},
		"installed, and out of reach":           {boots, []fact{installed}, Refuse, "was installed from this directory"},
		"begun, and out of reach":               {byUser, []fact{begun, resumed}, Refuse, "has begun"},
		"a foreign cluster":                     {boots, []fact{answering(Foreign)}, Refuse, "another identity"},
		"a foreign API at our recorded cluster": {boots, []fact{answering(Foreign), installed}, Refuse, "another identity"},
		"our API, under no name":                {boots, []fact{answering(Own)}, Refuse, "already running at"},
		"an error reply is an answer":           {erasing, []fact{answering(Unknown)}, Refuse, "something answers"},
		"a running cluster, overridden":         {erasing, []fact{answering(Foreign), installed, withOverride}, Allow, "overridden"},

		"a restart before the install":       {byUser, []fact{recorded(assetdir.Registered), reported, inPhase(status.Waiting)}, Allow, ""},
		"a host that never appeared":         {one(BootNamed), []fact{recorded(assetdir.Booting)}, Allow, ""},
		"all again, with no service":         {one(BootAll), []fact{recorded(assetdir.Booting)}, Refuse, "may be installing"},
		"all again, and off":                 {one(BootAll), []fact{recorded(assetdir.Booting), off}, Allow, ""},
		"starting over after a failure":      {byUser, []fact{begun, inPhase(status.Failed), answering(Unknown)}, Allow, "failed"},
		"a failure beside a foreign cluster": {byUser, []fact{inPhase(status.Failed), answering(Foreign)}, Refuse, "another identity"},
		"a failure after the install ended":  {byUser, []fact{inPhase(status.Failed), installed}, Refuse, "was installed"},

		"a resume":                          {[]Change{Start, AddNode}, []fact{recorded(assetdir.Booting), withOverride}, Skip, ""},
		"a resume of a host left armed":     {[]Change{Start, AddNode}, []fact{recorded(assetdir.Armed), off}, Allow, ""},
		"a host that was booted by hand":    {one(Start), []fact{reported, inPhase(status.Waiting)}, Skip, ""},
		"by hand, and the install ended":    {one(Start), []fact{resumed, installed, withOverride}, Skip, ""},
		"by hand, and the install began":    {one(Start), []fact{resumed, begun, withOverride}, Skip, ""},
		"by hand, and the install is shown": {one(Start), []fact{resumed, inPhase(status.Installing), withOverride}, Skip, ""},

		"a Node with the long name":    {one(AddNode), []fact{withNode(Node{Name: "W0.example.com"})}, Refuse, "Node W0.example.com"},
		"a Node with the address":      {one(AddNode), []fact{withNode(Node{Name: "x", Addresses: []netip.Addr{hostAddress}})}, Refuse, "Node x"},
		"a Node with the UUID":         {one(AddNode), []fact{withNode(Node{Name: "x", UUID: "00112233-4455-6677-8899-AABBCCDDEEFF"})}, Refuse, "Node x"},
		"a Node with the swapped UUID": {one(AddNode), []fact{withNode(Node{Name: "x", UUID: "33221100-5544-7766-8899-aabbccddeeff"})}, Refuse, "Node x"},
		"other Nodes":                  {one(AddNode), []fact{withNode(Node{Name: "w01"})}, Allow, ""},
		"a master under another name": {
			one(AddNode), []fact{member, withNode(Node{Name: "master-0"}), withNode(Node{Name: "master-1"})}, Refuse, "MAC of master-0",
		},
		"a master, with foreign Nodes":   {one(AddNode), []fact{member, withNode(Node{Name: "x"})}, Refuse, "MAC of master-0"},
		"a master that has no name":      {one(AddNode), []fact{namelessMember, withNode(Node{Name: "master-1"})}, Refuse, "which this directory installed"},
		"a member whose Node is deleted": {one(AddNode), []fact{member, withNode(Node{Name: "master-1"})}, Allow, ""},

		"destroy: our running cluster":         {one(PowerOff), []fact{reported, answering(Foreign)}, Allow, ""},
		"destroy: a host that we booted":       {one(PowerOff), []fact{recorded(assetdir.Booting), answering(Unknown)}, Allow, ""},
		"destroy: an added node":               {one(PowerOff), []fact{unlisted, added}, Allow, ""},
		"destroy: a node added by hand":        {one(PowerOff), []fact{unlisted, reported}, Allow, ""},
		"destroy: by hand, our API answers":    {one(PowerOff), []fact{member, answering(Own)}, Allow, ""},
		"destroy: by hand, seen to begin":      {one(PowerOff), []fact{member, begun}, Allow, ""},
		"destroy: by hand, seen to end":        {one(PowerOff), []fact{member, installed}, Allow, ""},
		"destroy: a host listed since":         {one(PowerOff), []fact{installed, answering(Own)}, Refuse, "nothing shows"},
		"destroy: only an image was built":     {one(PowerOff), []fact{member}, Refuse, "nothing shows"},
		"destroy: reinstalled by someone else": {one(PowerOff), []fact{recorded(assetdir.Rebooted), answering(Foreign)}, Refuse, "another identity"},
		"destroy: overridden":                  {one(PowerOff), []fact{answering(Foreign), withOverride}, Allow, "overridden"},
	} {
		t.Run(name, func(t *testing.T) {
			e := cleanRack()
			for _, apply := range c.facts {
				apply(&e)
			}
			_, hasForeign := e.answerOf(Foreign)
			for _, change := range c.changes {
				verdict := Judge(change, e.Server, e.Site)
				assert.Equal(t, c.want, verdict.Outcome, "change %d: %s", change, verdict)
				assert.Contains(t, verdict.String(), c.text)
				assert.Equal(t, slices.Contains(erasing, change), change.Erases())
				assert.Equal(t, c.want == Refuse, verdict.Err() != nil)
				if c.want == Refuse {
					err := fmt.Errorf("w0: %w", verdict.Err())
					assert.ErrorIs(t, err, ErrRefused)
					message, advice := hint.Split(err)
					assert.Equal(t, "w0: "+verdict.Reason, message)
					assert.Equal(t, verdict.Remedy, advice)
					assert.Equal(t, change != 0, advice != "", "every refusal of a known change has advice")
				}
				if verdict.Outcome == Allow && !strings.Contains(name, "overridden") {
					assert.NotContains(t, verdict.Reason, "overridden")
				}
				if hasForeign || e.Recorded.Name != "" || e.FormerCluster != "" {
					assert.NotContains(t, verdict.Remedy, "destroy", "that would harm another cluster")
				}
			}
		})
	}
}
