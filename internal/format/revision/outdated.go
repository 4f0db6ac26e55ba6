package revision

import "slices"

// Outdated keeps a host with one of the MACs from registering: one that was removed, unless the files list another of its MACs,
// or one whose image has another Network or other WipeDisks, or OldName.
type Outdated struct {
	MACs      []string `json:"macs"`
	Network   string   `json:"network,omitempty"`
	WipeDisks string   `json:"wipeDisks,omitempty"`
	OldName   string   `json:"oldName,omitempty"`
	IsRemoved bool     `json:"removed,omitempty"`
}

// Outdated returns what keeps the old image or the old server of a pair out.
func (p Pair) Outdated() []Outdated {
	var entries []Outdated
	if p.NeedsImage() {
		entry := Outdated{MACs: p.After.MACs}
		if p.needsOwnName() {
			entry.OldName = p.Before.Name
		}
		entries = append(entries, entry)
	}
	if p.Before != nil && (p.After == nil || !p.After.SharesMAC(p.Before.MACs)) {
		entries = append(entries, Outdated{MACs: p.Before.MACs, IsRemoved: true})
	}
	return entries
}

// KeepOut brings entries up to date for the hosts that the files list now. An entry is never dropped, since a host may not have
// booted again yet, or may boot its old image once more.
func KeepOut(entries []Outdated, hosts []Host) []Outdated {
	var kept []Outdated
	isListed := make([]bool, len(entries))
	for _, host := range hosts {
		current, isOutdated := Outdated{MACs: host.MACs, Network: host.Network, WipeDisks: host.WipeDisks}, false
		for i, entry := range entries {
			if !host.SharesMAC(entry.MACs) {
				continue
			}
			isListed[i], isOutdated = true, true
			if entry.OldName != "" && entry.OldName != host.Name {
				current.OldName = entry.OldName
			}
		}
		if isOutdated {
			kept = append(kept, current)
		}
	}
	for i, entry := range entries {
		isRepeated := slices.ContainsFunc(kept, func(other Outdated) bool { return slices.Equal(other.MACs, entry.MACs) })
		if entry.IsRemoved && !isListed[i] && !isRepeated {
			kept = append(kept, entry)
		}
	}
	return kept
}
