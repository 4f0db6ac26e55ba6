package revision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The names of the settings that are treated apart. The others are keys of the manifests, or start with ManifestPrefix.
const (
	APIVIPs     = "apiVIPs"
	IngressVIPs = "ingressVIPs"
	NTPSources  = "additionalNTPSources"
	SSHKey      = "sshKey"
	NoProxy     = "proxy.noProxy"

	Release         = "release"
	ClusterName     = "cluster name"
	RendezvousIP    = "rendezvousIP"
	PullSecret      = "pullSecret"
	Mirrors         = "imageDigestSources"
	TrustBundle     = "additionalTrustBundle"
	Proxy           = "proxy"
	KernelArguments = "kernel arguments"
	UserIgnition    = "ignition"
	Identity        = "identity"
	// LiveSystem covers the rest of the image. It changes with most of the others in this group.
	LiveSystem = "the live system"

	ManifestPrefix = "manifest "
)

// The names of a host's settings.
const (
	Hostname = "hostname"
	Role     = "role"
	Hints    = "rootDeviceHints"
	MACs     = "MACs"
	Network  = "networkConfig"
	// WipeDisks is also a setting of the cluster, for the hosts that only bmc.yaml lists.
	WipeDisks = "wipeDisks"
	// Membership is changed by adding or removing the host.
	Membership = "host"
)

// inEveryImage has the settings that a host takes from its image as it boots.
var inEveryImage = []string{
	Release, ClusterName, RendezvousIP, PullSecret, Mirrors, TrustBundle, Proxy, KernelArguments, UserIgnition, Identity, LiveSystem,
	WipeDisks,
}

// Change is one difference between two revisions.
type Change struct {
	// Host is empty for a setting of the cluster.
	Host    string `json:"host,omitempty"`
	Setting string `json:"setting"`
	// Action is "added", "removed" or "changed". From and To are empty for a secret or long value.
	Action string `json:"action"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	// NeedsImage is set if the host, or without one every host, must boot again.
	NeedsImage bool `json:"needsImage,omitempty"`
}

// Pair is a host in two revisions. Before is nil for one that was added, and After for one that was removed.
type Pair struct{ Before, After *Host }

// NeedsImage reports whether a host that stays must boot again: its network, its live name and its disks to wipe come from its image.
func (p Pair) NeedsImage() bool {
	if p.Before == nil || p.After == nil {
		return p.After != nil && (p.After.Network != "" || p.After.WipeDisks != "")
	}
	return p.Before.Network != p.After.Network || p.needsOwnName() || p.Before.WipeDisks != p.After.WipeDisks || p.movesWipeDisks()
}

// movesWipeDisks reports whether the image lists the host's disks under other MACs.
func (p Pair) movesWipeDisks() bool {
	return p.After.WipeDisks != "" && sorted(p.Before.MACs) != sorted(p.After.MACs)
}

func sorted(macs []string) string { return strings.Join(slices.Sorted(slices.Values(macs)), " ") }

// needsOwnName reports whether a change of the name must reach the live system, and not only the service.
func (p Pair) needsOwnName() bool {
	return p.Before != nil && p.Before.Name != p.After.Name && (p.After.Name == "" || p.After.IsFencedByName)
}

// Compare returns the changes of the cluster, and then those of each host.
func Compare(before, after Revision) []Change {
	names := slices.Concat(slices.Collect(maps.Keys(before.Settings)), slices.Collect(maps.Keys(after.Settings)))
	slices.Sort(names)
	var changes []Change
	for _, name := range slices.Compact(names) {
		if from, to := before.Settings[name], after.Settings[name]; from != to {
			changes = append(changes, newChange("", name, from, to, slices.Contains(inEveryImage, name)))
		}
	}
	if slices.ContainsFunc(changes, func(c Change) bool { return c.NeedsImage && c.Setting != LiveSystem }) {
		changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Setting == LiveSystem })
	}
	for _, pair := range Pairs(before.Hosts, after.Hosts) {
		changes = append(changes, pair.changes()...)
	}
	return changes
}

func newChange(host, setting, from, to string, needsImage bool) Change {
	change := Change{Host: host, Setting: setting, Action: "changed", NeedsImage: needsImage}
	if from == "" {
		change.Action = "added"
	} else if to == "" {
		change.Action = "removed"
	}
	if !strings.HasPrefix(from, digestPrefix) && !strings.HasPrefix(to, digestPrefix) {
		change.From, change.To = from, to
	}
	return change
}

func (p Pair) changes() []Change {
	before, after := p.Before, p.After
	if before == nil {
		return []Change{newChange(after.Label(), Membership, "", strings.Join(after.MACs, " "), p.NeedsImage())}
	}
	if after == nil {
		return []Change{newChange(before.Label(), Membership, strings.Join(before.MACs, " "), "", false)}
	}
	var changes []Change
	add := func(setting, from, to string, needsImage bool) {
		if from != to {
			changes = append(changes, newChange(after.Label(), setting, from, to, needsImage))
		}
	}
	add(Hostname, before.Name, after.Name, p.needsOwnName())
	add(Role, before.Role, after.Role, false)
	add(Hints, before.Hints, after.Hints, false)
	add(MACs, sorted(before.MACs), sorted(after.MACs), before.Network != after.Network || p.movesWipeDisks())
	add(WipeDisks, before.WipeDisks, after.WipeDisks, true)
	if !slices.Equal(before.Addresses, after.Addresses) && (before.Network == "") == (after.Network == "") {
		add(Network, addresses(before), addresses(after), true)
	} else if sorted(before.MACs) == sorted(after.MACs) || (before.Network == "") != (after.Network == "") {
		add(Network, before.Network, after.Network, true)
	}
	return changes
}

func addresses(host *Host) string {
	return cmp.Or(strings.Trim(fmt.Sprint(host.Addresses), "[]"), "no address")
}

// Pairs finds each host again after an edit: by a MAC, or else by its name, or else by an address.
func Pairs(before, after []Host) []Pair {
	pairs := make([]Pair, len(after))
	for i := range after {
		pairs[i].After = &after[i]
	}
	isTaken := make([]bool, len(before))
	for _, isSame := range []func(a, b Host) bool{
		func(a, b Host) bool { return a.SharesMAC(b.MACs) },
		func(a, b Host) bool { return a.Name != "" && a.Name == b.Name },
		func(a, b Host) bool { return len(a.Addresses) > 0 && slices.Contains(b.Addresses, a.Addresses[0]) },
	} {
		for i := range pairs {
			for j := 0; j < len(before) && pairs[i].Before == nil; j++ {
				if !isTaken[j] && isSame(before[j], after[i]) {
					pairs[i].Before, isTaken[j] = &before[j], true
				}
			}
		}
	}
	for j := range before {
		if !isTaken[j] {
			pairs = append(pairs, Pair{Before: &before[j]})
		}
	}
	return pairs
}
