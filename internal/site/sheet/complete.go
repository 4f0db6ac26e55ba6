package sheet

import (
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/bareboot/bareboot/internal/util/option"
)

// Defaults are for the cells that are empty or missing.
type Defaults struct {
	Gateways, DNS []netip.Addr
	PrefixLength  int
	// Subnets give the prefix length of the addresses in them, after PrefixLength.
	Subnets   []netip.Prefix
	VLAN, MTU int
	Bond      string

	Domain               string
	APIVIPs, IngressVIPs []netip.Addr
	RendezvousIP         netip.Addr
	NTPSources           []string
}

// Complete fills a cluster in with the defaults, and adds to Err the values that cannot be right together.
func (s *Sheet) Complete(c *Cluster, defaults Defaults) {
	c.fillIn(defaults)
	firstStated := map[Column]int{}
	for _, host := range slices.Backward(c.Hosts) {
		for column, isStated := range host.stated {
			if isStated && host.hasValue(column) {
				firstStated[column] = host.Line
			}
		}
	}
	for i := range c.Hosts {
		host := &c.Hosts[i]
		host.fillIn(defaults)
		s.checkGaps(host, firstStated)
		for _, address := range host.Static() {
			s.checkAddress(host, *address)
		}
	}
	s.checkNeighbours(c)
	s.checkVIPs(c)
}

// checkNeighbours finds what dragging a cell downwards does: it counts a gateway or a VLAN up.
func (s *Sheet) checkNeighbours(c *Cluster) {
	firstOn, lineOf := map[netip.Prefix]*Host{}, map[netip.Addr]int{}
	for i := range c.Hosts {
		for _, a := range c.Hosts[i].Static() {
			lineOf[a.IP] = c.Hosts[i].Line
		}
	}
	for i := range c.Hosts {
		host := &c.Hosts[i]
		for _, a := range host.Static() {
			switch first := firstOn[a.Subnet()]; {
			case lineOf[a.Gateway] > 0 && a.Gateway != a.IP && host.stated[Gateway]:
				s.Fail(host.Line, s.TitleFor(Gateway, a.IP.Is6()),
					fmt.Sprintf("the gateway %s is the address of the host on line %d", a.Gateway, lineOf[a.Gateway]),
					"correct one of them")
			case !a.Subnet().IsValid():
			case first == nil:
				firstOn[a.Subnet()] = host
			case first.VLAN != host.VLAN || first.FamilyOf(a.IP).Gateway != a.Gateway:
				s.warnf("%s:%d: the host has another gateway or VLAN than that on line %d, in the same subnet; check that this is meant",
					s.Path, host.Line, first.Line)
			}
		}
	}
}

func (c *Cluster) fillIn(defaults Defaults) {
	fill(&c.Domain, defaults.Domain, c.Lines[Domain] > 0)
	fill(&c.APIVIPs, defaults.APIVIPs, c.Lines[APIVIP] > 0)
	fill(&c.IngressVIPs, defaults.IngressVIPs, c.Lines[IngressVIP] > 0)
	fill(&c.RendezvousIP, defaults.RendezvousIP, c.Lines[RendezvousIP] > 0)
	fill(&c.NTPSources, defaults.NTPSources, c.Lines[NTP] > 0)
}

func fill[T any](value *T, fallback T, isStated bool) {
	if !isStated {
		*value = fallback
	}
}

func (h *Host) fillIn(defaults Defaults) {
	fill(&h.DNS, defaults.DNS, h.stated[DNS])
	fill(&h.VLAN, defaults.VLAN, h.stated[VLAN])
	fill(&h.Bond, defaults.Bond, h.stated[Bond])
	fill(&h.MTU, defaults.MTU, h.stated[MTU])
	saysNoGateway := h.stated[Gateway] && !h.IPv4.Gateway.IsValid() && !h.IPv6.Gateway.IsValid()
	for _, gateway := range defaults.Gateways {
		if family := h.FamilyOf(gateway); !family.Gateway.IsValid() && !saysNoGateway {
			family.Gateway = gateway
		}
	}
	family := &h.IPv4
	if defaults.PrefixLength > 32 || h.IPv6.IP.IsValid() && !h.IPv4.IP.IsValid() {
		family = &h.IPv6
	}
	fill(&family.PrefixLength, defaults.PrefixLength, family.PrefixLength > 0)
	for _, subnet := range defaults.Subnets {
		if family := h.FamilyOf(subnet.Addr()); family.PrefixLength == 0 && subnet.Contains(family.IP) {
			family.PrefixLength = subnet.Bits()
		}
	}
}

// hasValue is also true if the host needs none, as with DHCP.
func (h *Host) hasValue(column Column) bool {
	switch column {
	case Prefix:
		return !slices.ContainsFunc(h.Static(), func(a *Address) bool { return a.PrefixLength == 0 })
	case Gateway:
		return len(h.Static()) == 0 || h.IPv4.Gateway.IsValid() || h.IPv6.Gateway.IsValid()
	case DNS:
		return len(h.Static()) == 0 || len(h.DNS) > 0
	case VLAN:
		return h.VLAN != 0
	case Bond:
		return h.Bond != ""
	default:
		return h.MTU != 0
	}
}

// checkGaps refuses an empty cell below or above a filled one, which may mean "the same" as well as "none".
func (s *Sheet) checkGaps(h *Host, firstStated map[Column]int) {
	for _, column := range []Column{Prefix, Gateway, DNS, VLAN, Bond, MTU} {
		if line := firstStated[column]; line > 0 && !h.stated[column] && !h.hasValue(column) {
			s.Fail(h.Line, s.Title(column), fmt.Sprintf("the cell is empty, and line %d of the same cluster has a value", line),
				"repeat the value in each row, or write none")
		}
	}
}

func (s *Sheet) checkAddress(h *Host, a Address) {
	const remedy = "correct it, or the host's address or prefix"
	subnet, gateway := a.Subnet(), s.TitleFor(Gateway, a.IP.Is6())
	if !h.stated[Gateway] {
		gateway = string(option.Gateway)
	}
	switch {
	case isEdge(subnet, a.IP):
		s.Fail(h.Line, s.TitleFor(IP, a.IP.Is6()), fmt.Sprintf("%s is the network or broadcast address of %s", a.IP, subnet),
			"correct it, or the prefix")
	case a.IP.IsLinkLocalUnicast():
		s.Fail(h.Line, s.TitleFor(IP, a.IP.Is6()), fmt.Sprintf("%s is link-local", a.IP), "use the host's address on the machine network")
	case a.Gateway == a.IP:
		s.Fail(h.Line, gateway, fmt.Sprintf("the gateway %s is the host's own address", a.Gateway), remedy)
	case !a.Gateway.IsValid() || !subnet.IsValid() || a.Gateway.IsLinkLocalUnicast():
	case !subnet.Contains(a.Gateway):
		s.Fail(h.Line, gateway, fmt.Sprintf("the gateway %s is not in the host's subnet, %s", a.Gateway, subnet), remedy)
	case isEdge(subnet, a.Gateway):
		s.Fail(h.Line, gateway, fmt.Sprintf("the gateway %s is the network or broadcast address of %s", a.Gateway, subnet), remedy)
	}
}

// isEdge reports the first and the last address of an IPv4 subnet that has others.
func isEdge(subnet netip.Prefix, address netip.Addr) bool {
	return subnet.IsValid() && address.Is4() && subnet.Bits() < 31 && (address == subnet.Addr() || address == netipx.PrefixLastIP(subnet))
}

// checkVIPs leaves a single node alone, whose own address is its API's.
func (s *Sheet) checkVIPs(c *Cluster) {
	if len(c.Hosts) == 1 {
		return
	}
	check := func(column Column, name option.Name, vips []netip.Addr) {
		for _, vip := range vips {
			line, title := c.Lines[column], s.TitleFor(column, vip.Is6())
			if line == 0 {
				line, title = c.Hosts[0].Line, string(name)
			}
			if problem := c.whyNotFree(vip); problem != "" {
				s.Fail(line, title, fmt.Sprintf("the VIP %s %s", vip, problem), "use a free address of the hosts' subnet")
			} else if column == IngressVIP && slices.Contains(c.APIVIPs, vip) {
				s.Fail(line, title, fmt.Sprintf("%s is the API's VIP too", vip), "give each its own address")
			}
		}
	}
	check(APIVIP, option.APIVIPs, c.APIVIPs)
	check(IngressVIP, option.IngressVIPs, c.IngressVIPs)
}

// whyNotFree returns "" if the address may be a VIP, as far as the rows tell.
func (c *Cluster) whyNotFree(vip netip.Addr) string {
	mayBeInside := false
	for _, host := range c.Hosts {
		a := host.FamilyOf(vip)
		switch subnet := a.Subnet(); {
		case a.IP == vip:
			return fmt.Sprintf("is the address of the host on line %d", host.Line)
		case a.Gateway == vip:
			return "is the gateway"
		case isEdge(subnet, vip):
			return fmt.Sprintf("is the network or broadcast address of %s", subnet)
		case subnet.Contains(vip), !subnet.IsValid() && (a.IP.IsValid() || len(host.Static()) == 0):
			mayBeInside = true
		}
	}
	if !mayBeInside {
		return "is in no subnet of the hosts"
	}
	return ""
}
