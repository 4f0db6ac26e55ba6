package assetdir

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// DiskToWipe names a disk by its serial number, its WWNs or both. The hosts read the same form.
type DiskToWipe struct {
	Serial string `json:"serial,omitempty"`
	// WWNs are hex digits in lower case.
	WWNs []string `json:"wwns,omitempty"`
	// Bytes is 0 if no BMC has told.
	Bytes int64 `json:"bytes,omitempty"`
	// IsOptional is set for one that was named for several hosts, of which one has it.
	IsOptional bool `json:"optional,omitempty"`
	// IsKept is set for one that the user spares, whatever else names it. Such disks end a list.
	IsKept bool `json:"kept,omitempty"`
}

// NewDiskToWipe takes WWNs as people and BMCs write them, and drops those that stand for none.
func NewDiskToWipe(serial string, wwns ...string) DiskToWipe {
	disk := DiskToWipe{Serial: strings.TrimSpace(serial)}
	for _, wwn := range wwns {
		digits := wwnNoise.Replace(strings.ToLower(strings.TrimSpace(wwn)))
		if strings.Trim(digits, "0") != "" && !slices.Contains(disk.WWNs, digits) {
			disk.WWNs = append(disk.WWNs, digits)
		}
	}
	return disk
}

var wwnNoise = strings.NewReplacer("0x", "", "eui.", "", "naa.", "", "-", "", ":", "")

// Name returns the serial number, or else a WWN, or "" for a disk that nothing identifies.
func (d DiskToWipe) Name() string {
	if len(d.WWNs) == 0 {
		return d.Serial
	}
	return cmp.Or(d.Serial, "0x"+d.WWNs[0])
}

// Is reports whether the two have their serial number or a WWN in common.
func (d DiskToWipe) Is(other DiskToWipe) bool {
	hasWWN := func(wwn string) bool { return slices.Contains(other.WWNs, wwn) }
	return d.Serial != "" && strings.EqualFold(d.Serial, other.Serial) || slices.ContainsFunc(d.WWNs, hasWWN)
}

// ForgetNode records that a host has left the cluster, so that no later command takes it for a member.
func (s *State) ForgetNode(host HostID) {
	isIt := func(other HostID) bool { return other.SharesMAC(host.MACs) }
	s.Nodes.Hosts = slices.DeleteFunc(s.Nodes.Hosts, isIt)
	s.Nodes.Rollout.Added = slices.DeleteFunc(s.Nodes.Rollout.Added, isIt)
	s.Rollout.Forget(host)
	s.Nodes.Rollout.Forget(host)
	isEarlier := func(other HostID) bool { return isIt(other) || len(other.MACs) == 0 && other.Name == host.Name }
	s.Removed = append(slices.DeleteFunc(s.Removed, isEarlier), host)
}

// LastRemoved returns the last host that left the cluster under a Node's name.
func (s State) LastRemoved(name string) (HostID, bool) {
	for _, host := range slices.Backward(s.Removed) {
		if host.Name == name {
			return host, true
		}
	}
	return HostID{}, false
}

// WasRemoved reports whether a host has left the cluster, and was not booted since, for this one or the next.
func (s State) WasRemoved(host HostID) bool {
	isIt := func(other HostID) bool { return other.SharesMAC(host.MACs) }
	if !slices.ContainsFunc(s.Removed, isIt) || slices.ContainsFunc(s.Nodes.Rollout.Added, isIt) {
		return false
	}
	for _, record := range s.Rollout.Records {
		if isIt(record.Host) {
			return false
		}
	}
	return true
}

// Forget drops a host's record, and which of its disks are kept.
func (r *Rollout) Forget(host HostID) {
	r.Records, r.KeptDisks = maps.Clone(r.Records), maps.Clone(r.KeptDisks) // a snapshot may share them
	maps.DeleteFunc(r.Records, func(_ string, record Record) bool { return record.Host.SharesMAC(host.MACs) })
	maps.DeleteFunc(r.KeptDisks, func(mac string, _ []DiskToWipe) bool { return slices.Contains(host.MACs, mac) })
}
