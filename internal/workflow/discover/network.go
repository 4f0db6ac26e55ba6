package discover

import (
	"cmp"
	"fmt"

	"github.com/bareboot/bareboot/internal/util/option"
)

// Network describes the network that all hosts are on.
type Network struct {
	Gateway string
	DNS     []string
	// PrefixLength is for addresses that have none.
	PrefixLength int
	VLAN         int
	// Bond is a bond's mode, or empty for none.
	Bond string
	// Ports has the ports to use, each by its id on the BMC or by its position in the BMC's list, from 1.
	Ports []string
}

// needsNetworkConfig is false for plain DHCP.
func (d *discovery) needsNetworkConfig(r inventoriedRow) bool {
	return r.address.IsValid() || d.Bond != "" || d.VLAN != 0
}

func nicName(i int) string { return fmt.Sprint("eth", i) }

// networkConfig returns the NMState document for a host.
func (d *discovery) networkConfig(r inventoriedRow, macs []string) mapping {
	interfaces, top := d.interfaceStack(macs)
	last := len(interfaces) - 1
	interfaces[last] = append(interfaces[last], d.ipConfig(r)...)
	document := mapping{{"interfaces", interfaces}}
	if !r.address.IsValid() {
		return document
	}
	if len(d.DNS) > 0 {
		document.add("dns-resolver", mapping{{"config", mapping{{"server", d.DNS}}}})
	} else {
		d.askToConfirm("the hosts have no DNS server; add one, or use %s", option.DNS)
	}
	if d.Gateway == "" {
		d.askToConfirm("the hosts have no default route, without which the install fails; add one, or use %s", option.Gateway)
		return document
	}
	destination := "0.0.0.0/0"
	if r.address.Is6() {
		destination = "::/0"
	}
	route := mapping{{"destination", destination}, {"next-hop-address", d.Gateway}, {"next-hop-interface", top}}
	document.add("routes", mapping{{"config", []mapping{route}}})
	return document
}

// interfaceStack returns the NICs, then any bond, then any VLAN. The last one, named top, gets the address.
func (d *discovery) interfaceStack(macs []string) (interfaces []mapping, top string) {
	push := func(name, kind string, settings ...entry) {
		interfaces = append(interfaces, append(mapping{{"name", name}, {"type", kind}, {"state", "up"}}, settings...))
		top = name
	}
	if d.Bond == "" {
		push(nicName(0), "ethernet", entry{"mac-address", quoted(macs[0])})
	} else {
		var ports []string
		for i := range macs {
			push(nicName(i), "ethernet") // a bond sets the MACs of its ports
			ports = append(ports, top)
		}
		aggregation := mapping{{"mode", d.Bond}, {"options", mapping{{"miimon", 100}}}, {"port", ports}}
		push("bond0", "bond", entry{"link-aggregation", aggregation})
	}
	if d.VLAN != 0 {
		base := &interfaces[len(interfaces)-1]
		base.add("ipv4", disabled())
		base.add("ipv6", disabled())
		push(fmt.Sprint(top, ".", d.VLAN), "vlan", entry{"vlan", mapping{{"base-iface", top}, {"id", d.VLAN}}})
	}
	return interfaces, top
}

func disabled() mapping { return mapping{{"enabled", false}} }

// ipConfig enables the family of the host's address, or DHCPv4 if it has none.
func (d *discovery) ipConfig(r inventoriedRow) mapping {
	enabled := mapping{{"enabled", true}, {"dhcp", !r.address.IsValid()}}
	if r.address.IsValid() {
		enabled.add("address", []mapping{{{"ip", r.address.String()}, {"prefix-length", d.prefixLengthOf(r)}}})
	}
	if r.address.Is6() {
		return mapping{{"ipv6", enabled}, {"ipv4", disabled()}}
	}
	return mapping{{"ipv4", enabled}, {"ipv6", disabled()}}
}

func (d *discovery) prefixLengthOf(r inventoriedRow) int {
	if length := cmp.Or(r.prefixLength, d.PrefixLength); length > 0 {
		return length
	}
	if network, ok := d.cluster.MachineNetworkOf(r.address); ok {
		return network.Bits()
	}
	length := 64
	if r.address.Is4() {
		length = 24
	}
	d.askToConfirm("the prefix length %d is a guess; confirm it, or use %s", length, option.PrefixLength)
	return length
}
