// Package configs writes the input files of an asset directory, as a person would: short, in the usual order, and with comments.
package configs

import (
	"fmt"
	"net/netip"

	"github.com/bareboot/bareboot/internal/site/sheet"
)

// Host is a row of a sheet, with its ports and its disk chosen.
type Host struct {
	sheet.Host
	// DiskNotes and PortNotes become comments.
	DiskNotes, PortNotes []string
}

// Agent is what agent-config.yaml says. Any part may be missing.
type Agent struct {
	Name         string
	RendezvousIP netip.Addr
	NTPSources   []string
	Hosts        []Host
	// Introduction is the comment at the top.
	Introduction []string
}

// AgentConfig returns agent-config.yaml.
func AgentConfig(a Agent) ([]byte, error) {
	document := mapping{{"apiVersion", withComment("v1beta1", a.Introduction...)}, {"kind", "AgentConfig"}}
	if a.Name != "" {
		document.add("metadata", mapping{{"name", a.Name}})
	}
	if a.RendezvousIP.IsValid() {
		document.add("rendezvousIP", a.RendezvousIP.String())
	}
	if len(a.NTPSources) > 0 {
		document.add("additionalNTPSources", a.NTPSources)
	}
	var hosts []mapping
	for _, host := range a.Hosts {
		hosts = append(hosts, host.entry())
	}
	if len(hosts) > 0 {
		document.add("hosts", hosts)
	}
	return encode(document)
}

func (h Host) entry() mapping {
	host := mapping{{"hostname", h.Hostname}}
	if h.Role != "" {
		host.add("role", h.Role)
	}
	if h.Disk.Key != "" {
		host.add("rootDeviceHints", commented{mapping{{h.Disk.Key, quoted(h.Disk.Value)}}, h.DiskNotes})
	}
	var interfaces []mapping
	for i, mac := range h.MACs {
		interfaces = append(interfaces, mapping{{"name", nicName(i)}, {"macAddress", quoted(mac)}})
	}
	host.add("interfaces", commented{interfaces, h.PortNotes})
	if !h.IsPlainDHCP() {
		host.add("networkConfig", h.networkConfig())
	}
	return host
}

func nicName(i int) string { return fmt.Sprint("eth", i) }

// networkConfig returns the NMState document for a host.
func (h Host) networkConfig() mapping {
	interfaces, top := h.interfaceStack()
	last := len(interfaces) - 1
	interfaces[last] = append(interfaces[last], h.ipConfig()...)
	document := mapping{{"interfaces", interfaces}}
	if len(h.Static()) > 0 && len(h.DNS) > 0 {
		document.add("dns-resolver", mapping{{"config", mapping{{"server", texts(h.DNS)}}}})
	}
	var routes []mapping
	for _, address := range h.Static() {
		destination := "0.0.0.0/0"
		if address.IP.Is6() {
			destination = "::/0"
		}
		if address.Gateway.IsValid() {
			routes = append(routes,
				mapping{{"destination", destination}, {"next-hop-address", address.Gateway.String()}, {"next-hop-interface", top}})
		}
	}
	if len(routes) > 0 {
		document.add("routes", mapping{{"config", routes}})
	}
	return document
}

func texts[T fmt.Stringer](values []T) (list []string) {
	for _, value := range values {
		list = append(list, value.String())
	}
	return list
}

// interfaceStack returns the NICs, then any bond, then any VLAN. The last one, named top, gets the address.
func (h Host) interfaceStack() (interfaces []mapping, top string) {
	push := func(name, kind string, settings ...entry) {
		link := mapping{{"name", name}, {"type", kind}, {"state", "up"}}
		if h.MTU != 0 {
			link.add("mtu", h.MTU)
		}
		interfaces, top = append(interfaces, append(link, settings...)), name
	}
	if h.Bond == "" {
		push(nicName(0), "ethernet", entry{"mac-address", quoted(h.MACs[0])})
	} else {
		var ports []string
		for i := range h.MACs {
			push(nicName(i), "ethernet") // a bond sets the MACs of its ports
			ports = append(ports, top)
		}
		aggregation := mapping{{"mode", h.Bond}, {"options", mapping{{"miimon", 100}}}, {"port", ports}}
		push("bond0", "bond", entry{"link-aggregation", aggregation})
	}
	if h.VLAN != 0 {
		base := &interfaces[len(interfaces)-1]
		base.add("ipv4", disabled())
		base.add("ipv6", disabled())
		push(fmt.Sprint(top, ".", h.VLAN), "vlan", entry{"vlan", mapping{{"base-iface", top}, {"id", h.VLAN}}})
	}
	return interfaces, top
}

func disabled() mapping { return mapping{{"enabled", false}} }

// ipConfig enables the families of the host's addresses, or DHCPv4 if it has none.
func (h Host) ipConfig() mapping {
	static := func(a sheet.Address) mapping {
		if !a.IP.IsValid() {
			return disabled()
		}
		address := mapping{{"ip", a.IP.String()}, {"prefix-length", a.PrefixLength}}
		return mapping{{"enabled", true}, {"dhcp", false}, {"address", []mapping{address}}}
	}
	switch {
	case h.IPv4.IP.IsValid():
		return mapping{{"ipv4", static(h.IPv4)}, {"ipv6", static(h.IPv6)}}
	case h.IPv6.IP.IsValid():
		return mapping{{"ipv6", static(h.IPv6)}, {"ipv4", disabled()}}
	}
	return mapping{{"ipv4", mapping{{"enabled", true}, {"dhcp", true}}}, {"ipv6", disabled()}}
}
