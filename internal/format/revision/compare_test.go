package revision_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/format/revision"
)

func TestCompareFindsEachHostAgain(t *testing.T) {
	static := func(name, mac, address, network string) revision.Host {
		return revision.Host{Name: name, MACs: []string{mac}, Addresses: []netip.Addr{netip.MustParseAddr(address)}, Network: revision.Digest(network)}
	}
	a, b := static("a", "m1", "10.0.0.1", "a"), revision.Host{Name: "b", MACs: []string{"m2", "m3"}}
	for name, c := range map[string]struct {
		after []revision.Host
		want  []revision.Change
	}{
		"reordered": {after: []revision.Host{{Name: "b", MACs: []string{"m3", "m2"}}, a}},
		"by name": {
			[]revision.Host{static("a", "m9", "10.0.0.1", "other"), b},
			[]revision.Change{{Host: "a", Setting: "MACs", Action: "changed", From: "m1", To: "m9", NeedsImage: true}},
		},
		"by address": {
			[]revision.Host{static("c", "m9", "10.0.0.1", "other"), b},
			[]revision.Change{
				{Host: "c", Setting: "hostname", Action: "changed", From: "a", To: "c"},
				{Host: "c", Setting: "MACs", Action: "changed", From: "m1", To: "m9", NeedsImage: true},
			},
		},
		"another address": {
			[]revision.Host{static("a", "m1", "10.0.0.2", "other"), b},
			[]revision.Change{{Host: "a", Setting: "networkConfig", Action: "changed", From: "10.0.0.1", To: "10.0.0.2", NeedsImage: true}},
		},
		"to DHCP": {
			[]revision.Host{{Name: "a", MACs: []string{"m1"}}, b},
			[]revision.Change{{Host: "a", Setting: "networkConfig", Action: "removed", NeedsImage: true}},
		},
		"one goes and one comes": {
			[]revision.Host{a, {MACs: []string{"m4"}}},
			[]revision.Change{{Host: "m4", Setting: "host", Action: "added", To: "m4"}, {Host: "b", Setting: "host", Action: "removed", From: "m2 m3"}},
		},
	} {
		before := revision.Revision{Hosts: []revision.Host{a, b}}
		assert.Equal(t, c.want, revision.Compare(before, revision.Revision{Hosts: c.after}), name)
	}
}

func TestANameThatFencingGoesByNeedsAnImage(t *testing.T) {
	before := revision.Host{Name: "a", MACs: []string{"m1"}}
	after := revision.Host{Name: "b", MACs: before.MACs, IsFencedByName: true}
	entries := revision.Pair{Before: &before, After: &after}.Outdated()
	assert.Equal(t, []revision.Outdated{{MACs: before.MACs, OldName: "a"}}, revision.KeepOut(entries, []revision.Host{after}))
	assert.Equal(t, []revision.Outdated{{MACs: before.MACs}}, revision.KeepOut(entries, []revision.Host{before}), "undone")
}

func TestTheRestOfTheImageIsNamedOnlyIfNothingElseExplainsIt(t *testing.T) {
	with := func(rest, release string) revision.Revision {
		return revision.Revision{Settings: map[string]string{revision.LiveSystem: revision.Digest(rest), revision.Release: release}}
	}
	assert.Equal(t, []revision.Change{{Setting: revision.LiveSystem, Action: "changed", NeedsImage: true}},
		revision.Compare(with("a", "1"), with("b", "1")))
	assert.Equal(t, []revision.Change{{Setting: revision.Release, Action: "changed", From: "1", To: "2", NeedsImage: true}},
		revision.Compare(with("a", "1"), with("b", "2")))
}
