package site

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

// MAC is a hardware address in lower case with colons, the only form that the service compares.
type MAC string

// NewMAC normalizes an address. Validation reports text that is not one.
func NewMAC(text string) MAC { return MAC(macaddr.Normalize(text)) }

// NIC ties a name in a host's network config to a port.
type NIC struct {
	Name string
	MAC  MAC
}

// Host is one server.
type Host struct {
	// Name and Role may be empty: DHCP then names the host, and the service chooses its role.
	Name, Role string
	NICs       []NIC
	// BootMAC is the one that Metal3 knows the host by.
	BootMAC         MAC
	RootDeviceHints config.RootDeviceHints
	// WipeDisks are cleared before the host is installed, or by the wipe image.
	WipeDisks []assetdir.DiskToWipe

	// NetworkConfig is an NMState document as JSON, or nil for DHCP. Network is its parsed form, and is never nil.
	NetworkConfig json.RawMessage
	Network       *nmstate.State
	// Addresses are the static ones.
	Addresses []netip.Addr

	// BMC boots the host. It has no Address for a host that is booted by hand.
	BMC config.BMCHost
	// ClusterBMC is the one that the configs give to the installed cluster.
	ClusterBMC config.BMC
}

func newHost(server config.Server) Host {
	host := Host{
		Name: server.Hostname, Role: server.Role, BootMAC: NewMAC(server.BootMACAddress), RootDeviceHints: server.RootDeviceHints,
		NetworkConfig: server.NetworkConfig, Network: cmp.Or(server.Network(), &nmstate.State{}), Addresses: server.StaticAddresses(),
		BMC: server.Controller, ClusterBMC: server.BMC,
	}
	for _, each := range server.Interfaces {
		nic := NIC{Name: each.Name, MAC: NewMAC(each.MACAddress)}
		host.NICs = append(host.NICs, nic)
		host.BootMAC = cmp.Or(host.BootMAC, nic.MAC)
	}
	return host
}

// HasMAC reports whether one of the host's NICs has an address.
func (h Host) HasMAC(mac MAC) bool {
	return slices.ContainsFunc(h.NICs, func(nic NIC) bool { return nic.MAC == mac })
}

// ID returns what the host is stored as, and recognized by once it has booted.
func (h Host) ID() assetdir.HostID {
	id := assetdir.HostID{Name: h.Name, Role: h.Role, Addresses: h.Addresses}
	for _, nic := range h.NICs {
		id.MACs = append(id.MACs, string(nic.MAC))
	}
	return id
}

// Label names the host in messages.
func (h Host) Label() string { return h.ID().Label() }

// IDs returns the ID of each host.
func IDs(hosts []Host) []assetdir.HostID {
	var ids []assetdir.HostID
	for _, host := range hosts {
		ids = append(ids, host.ID())
	}
	return ids
}
