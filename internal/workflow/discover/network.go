package discover

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

// Network is the one network of all hosts.
type Network struct {
	Gateway string
	DNS     []string
	// PrefixLength is for addresses that have none.
	PrefixLength int
	VLAN         int
	// Bond is a bond's mode, or empty for none.
	Bond string
	// Ports has the ports to use, each by its id on the BMC or by its place in the BMC's list, from 1.
	Ports []string
}

var bondModes = []string{"balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"}

func (r *Request) check() error {
	for flag, values := range map[string][]string{"--gateway": {r.Gateway}, "--dns": r.DNS, "--rendezvous-ip": {r.RendezvousIP}} {
		for _, text := range values {
			if _, err := netip.ParseAddr(text); err != nil && text != "" {
				return fmt.Errorf("%s: %q is not an IP address; write it as in 192.0.2.1", flag, text)
			}
		}
	}
	switch {
	case r.VLAN < 0 || r.VLAN > 4094:
		return fmt.Errorf("--vlan: %d is no VLAN id; use 1 to 4094", r.VLAN)
	case r.PrefixLength < 0 || r.PrefixLength > 128:
		return fmt.Errorf("--prefix-length: %d is none; use 24 for 255.255.255.0", r.PrefixLength)
	case r.Bond != "" && !slices.Contains(bondModes, r.Bond):
		return fmt.Errorf("--bond: %q is no bond mode; %s", r.Bond, suggest.Remedy(r.Bond, bondModes))
	case r.Bond == "" && len(r.Ports) > 1:
		return errors.New("--ports names several, so they need a bond; give its mode with --bond")
	case r.Insecure && r.CAFile != "":
		return errors.New("--insecure and --bmc-ca contradict each other; give one")
	}
	return nil
}

// choosePorts returns the MACs that the host uses, and the ports that it leaves.
func (d *discovery) choosePorts(h *host) (macs []string, others []redfish.Port, err error) {
	wanted := 1
	if d.Bond != "" {
		wanted = 2
	}
	others = slices.Clone(h.ports)
	take := func(port redfish.Port) {
		macs, others = append(macs, port.MACs[0]), slices.DeleteFunc(others, func(p redfish.Port) bool { return p.MACs[0] == port.MACs[0] })
	}
	switch {
	case len(h.macs) > 0:
		macs = h.macs
	case len(d.Ports) > 0:
		for _, name := range d.Ports {
			i := slices.IndexFunc(h.ports, func(port redfish.Port) bool { return strings.EqualFold(port.ID, name) })
			if place, err := strconv.Atoi(name); i < 0 && err == nil && place <= len(h.ports) {
				i = place - 1
			}
			if i < 0 || slices.Contains(macs, h.ports[i].MACs[0]) {
				return nil, nil, fmt.Errorf("--ports: %s has no port %q, or it is named twice; it has %s", h.hostname, name, describePorts(h.ports))
			}
			take(h.ports[i])
		}
	default:
		linked := slices.DeleteFunc(slices.Clone(h.ports), func(port redfish.Port) bool { return !port.HasLink })
		for _, port := range slices.Concat(linked, h.ports) {
			if len(macs) < wanted && !slices.Contains(macs, port.MACs[0]) {
				take(port)
			}
		}
		// With plain DHCP any port serves to recognise the host.
		if len(others) > 0 && d.hasOwnNetwork(h) {
			d.ask("%s: the port is a guess; confirm that %s is cabled, or give --ports", h.hostname, strings.Join(macs, " and "))
		}
	}
	if len(macs) < wanted {
		d.ask("%s: its bond has one port; add the other's MAC", h.hostname)
	}
	return macs, others, nil
}

func describePorts(ports []redfish.Port) string {
	var parts []string
	for _, port := range ports {
		parts = append(parts, port.ID+" "+port.MACs[0]+map[bool]string{true: " (link up)"}[port.HasLink])
	}
	return strings.Join(parts, ", ")
}

func (d *discovery) hasOwnNetwork(h *host) bool {
	return h.address.IsValid() || d.Bond != "" || d.VLAN != 0
}

func (d *discovery) prefixLength(h *host) int {
	if bits := cmp.Or(h.bits, d.PrefixLength); bits > 0 {
		return bits
	}
	if d.install != nil {
		for _, network := range d.install.Networking.MachineNetwork {
			if prefix, err := netip.ParsePrefix(network.CIDR); err == nil && prefix.Contains(h.address) && d.hasMachineNetwork {
				return prefix.Bits()
			}
		}
	}
	bits := map[bool]int{true: 24, false: 64}[h.address.Is4()]
	d.ask("the prefix length %d is a guess; confirm it, or give --prefix-length", bits)
	return bits
}

func portName(i int) string { return fmt.Sprint("eth", i) }

// networkConfig returns the NMState document for a host's ports.
func (d *discovery) networkConfig(h *host, macs []string) mapping {
	var links []mapping
	var ports []string
	if d.Bond == "" {
		macs = macs[:1]
	}
	for i, mac := range macs {
		ports = append(ports, portName(i))
		links = append(links, mapping{{"name", portName(i)}, {"type", "ethernet"}, {"state", "up"}, {"mac-address", quoted(mac)}})
	}
	top := ports[0]
	if d.Bond != "" {
		for i := range links {
			links[i] = links[i][:3] // a bond sets the MACs of its ports
		}
		top = "bond0"
		links = append(links, mapping{{"name", top}, {"type", "bond"}, {"state", "up"}, {"link-aggregation", mapping{{"mode", d.Bond}, {"options", mapping{{"miimon", 100}}}, {"port", ports}}}})
	}
	off := mapping{{"enabled", false}}
	if parent := top; d.VLAN != 0 {
		top = fmt.Sprint(parent, ".", d.VLAN)
		links[len(links)-1] = append(links[len(links)-1], mapping{{"ipv4", off}, {"ipv6", off}}...)
		links = append(links, mapping{{"name", top}, {"type", "vlan"}, {"state", "up"}, {"vlan", mapping{{"base-iface", parent}, {"id", d.VLAN}}}})
	}
	used, unused, anywhere, ip := "ipv4", "ipv6", "0.0.0.0/0", mapping{{"enabled", true}, {"dhcp", !h.address.IsValid()}}
	if h.address.Is6() {
		used, unused, anywhere = unused, used, "::/0"
	}
	if h.address.IsValid() {
		ip = append(ip, entry{"address", []mapping{{{"ip", h.address.String()}, {"prefix-length", d.prefixLength(h)}}}})
	}
	links[len(links)-1] = append(links[len(links)-1], mapping{{used, ip}, {unused, off}}...)
	document := mapping{{"interfaces", links}}
	if !h.address.IsValid() {
		return document
	}
	if len(d.DNS) > 0 {
		document = append(document, entry{"dns-resolver", mapping{{"config", mapping{{"server", d.DNS}}}}})
	} else {
		d.ask("the hosts have no DNS server; add one, or give --dns")
	}
	if d.Gateway == "" {
		d.ask("the hosts have no default route, without which the install fails; add one, or give --gateway")
		return document
	}
	return append(document, entry{"routes", mapping{{"config", []mapping{{{"destination", anywhere}, {"next-hop-address", d.Gateway}, {"next-hop-interface", top}}}}}})
}
