package nmstate

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"strings"
)

type family int

const (
	ipv4 family = iota
	ipv6
)

var families = []family{ipv4, ipv6}

func (f family) String() string { return [...]string{"ipv4", "ipv6"}[f] }

func familyOf(address netip.Addr) family { return family(digit(!address.Is4())) }

// forever is how NetworkManager is told never to give up on DHCP.
const forever = math.MaxInt32

func (p *profile) ip(f family) *ip { return cmp.Or([...]*ip{p.IPv4, p.IPv6}[f], &ip{}) }

// carriesIP is false for the ports of a bond or bridge.
func (p *profile) carriesIP() bool { return p.controller == nil || p.controller.Type == typeVRF }

func (p *profile) isEnabled(f family) bool { return p.carriesIP() && p.ip(f).Enabled }

func (p *profile) isDynamic(f family) bool {
	return p.isEnabled(f) && (p.ip(f).DHCP || p.ip(f).Autoconf)
}

func (p *profile) takesGateway(f family) bool {
	settings := p.ip(f)
	table := *cmp.Or(settings.AutoRouteTable, new(uint32))
	return p.isDynamic(f) && isOn(settings.AutoGateway) && isOn(settings.AutoRoutes) && (table == 0 || table == mainTable)
}

func (p *profile) takesDNS(f family) bool { return p.isDynamic(f) && isOn(p.ip(f).AutoDNS) }

func (s *renderer) renderIP(p *profile) {
	for _, f := range families {
		settings := p.ip(f)
		path := p.path + "." + f.String()
		switch {
		case !p.carriesIP() && settings.Enabled:
			s.invalid(path+".enabled",
				fmt.Sprintf("%q is a port of %q and cannot have IP of its own", p.Name, p.controller.Name),
				"set enabled: false, and put the addresses on the controller")
		case !settings.Enabled && (settings.DHCP || len(settings.Addresses) > 0):
			s.report(NoEffect, path+".enabled", f.String()+" is not enabled, so its addresses and dhcp have no effect", "set enabled: true")
		case settings.Enabled:
			s.checkFamily(p, f, path)
			s.renderAddresses(p, f, path)
		}
		if p.isDynamic(f) {
			renderDynamic(p.file.section(f.String()), f, settings)
		}
		if p.carriesIP() && p.WaitIP != "" {
			p.file.section(f.String()).set("may-fail", !strings.Contains(p.WaitIP, f.String()))
			if strings.Contains(p.WaitIP, f.String()) && !settings.Enabled {
				s.invalid(p.path+".wait-ip", "it waits for "+f.String()+", which is not enabled", "enable it, or set wait-ip: any")
			}
		}
	}
}

func (s *renderer) checkFamily(p *profile, f family, path string) {
	settings := p.ip(f)
	switch {
	case f == ipv4 && (settings.Autoconf || settings.DUID != "" || settings.Token != "" || settings.AddrGenMode != ""):
		s.invalid(path, "autoconf, dhcp-duid, token and addr-gen-mode belong to ipv6", "move them there")
	case f == ipv6 && settings.ClientID != "":
		s.invalid(path+".dhcp-client-id", "this key belongs to ipv4", "use dhcp-duid")
	case settings.Token != "" && !isToken(settings.Token):
		s.invalid(path+".token", fmt.Sprintf("invalid token %q", settings.Token), "write the last 64 bits of the address, as in ::5")
	case f == ipv6 && settings.Autoconf && !settings.DHCP:
		s.invalid(path+".autoconf", "NetworkManager has no autoconf without dhcp", "set dhcp: true as well, or autoconf: false")
	case f == ipv6 && p.MTU != nil && *p.MTU > 0 && *p.MTU < 1280:
		s.invalid(p.path+".mtu", fmt.Sprintf("%d is too small for IPv6", *p.MTU), "use at least 1280")
	}
}

func (s *renderer) renderAddresses(p *profile, f family, path string) {
	for i, a := range p.ip(f).Addresses {
		at := fmt.Sprintf("%s.address[%d]", path, i)
		parsed, err := netip.ParseAddr(a.IP)
		lifetime := cmp.Or(a.ValidLifeTime, a.ValidLeft, a.ValidLft, "forever")
		switch {
		case err != nil || parsed.Zone() != "" || familyOf(parsed) != f:
			s.invalid(at+".ip", fmt.Sprintf("%q is not an %s address", a.IP, f), "write the address alone, and its length in prefix-length")
		case a.PrefixLength == nil:
			s.invalid(at+".prefix-length", "the prefix length is missing", "add it, as in prefix-length: 24")
		case *a.PrefixLength < 0 || *a.PrefixLength > parsed.BitLen():
			s.invalid(at+".prefix-length", fmt.Sprintf("%d is out of range", *a.PrefixLength),
				fmt.Sprintf("use a number from 0 to %d", parsed.BitLen()))
		case lifetime != "forever" || f == ipv6 && parsed.IsLinkLocalUnicast():
			s.report(NoEffect, at, a.IP+" is link-local or has a lifetime, so it is not set", "remove it, or its lifetime")
		default:
			prefix := netip.PrefixFrom(parsed, *a.PrefixLength)
			p.addresses[f] = append(p.addresses[f], Address{Path: at, Prefix: prefix})
			p.add(f, "address", prefix)
		}
	}
}

func renderDynamic(sec section, f family, settings *ip) {
	sec.fill("", settings)
	sec.set("dhcp-send-hostname", isOn(settings.SendHostname))
	sec.set("ignore-auto-dns", !isOn(settings.AutoDNS))
	sec.set("ignore-auto-routes", !isOn(settings.AutoRoutes))
	sec.set("never-default", !isOn(settings.AutoGateway))
	if f == ipv4 && strings.Contains(settings.CustomHostname, ".") {
		sec.set("dhcp-fqdn", settings.CustomHostname)
	} else {
		sec.set("dhcp-hostname", settings.CustomHostname)
	}
	if f == ipv4 {
		sec.set("dhcp-client-id", clientID(settings.ClientID))
		return
	}
	sec.set("dhcp-duid", duid(settings.DUID))
	sec.set("dhcp-iaid", "mac")
	sec.set("ra-timeout", forever)
	sec.set("token", token(settings.Token))
}

// duid writes the named kinds in lower case, the only spelling that NetworkManager knows.
func duid(text string) string {
	if name := strings.ToLower(cmp.Or(text, "ll")); name == "ll" || name == "llt" || name == "uuid" {
		return name
	}
	return text
}

// token writes an interface id as nmstate does: as the end of an address, so never with dots.
func token(text string) string {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return text
	}
	const prefix = "2001:db8"
	whole := address.As16()
	copy(whole[:], []byte{0x20, 0x01, 0x0d, 0xb8})
	return strings.TrimPrefix(netip.AddrFrom16(whole).String(), prefix)
}

func isToken(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && netip.MustParsePrefix("::/64").Contains(address)
}

// clientID translates nmstate's names for a DHCP client id to NetworkManager's.
func clientID(id string) string {
	switch strings.ToLower(id) {
	case "", "ll":
		return "mac"
	case "iaid+duid":
		return "duid"
	}
	return id
}

// finishIP sets each family's method, which depends on its routes too.
func (p *profile) finishIP() {
	if !p.carriesIP() {
		return
	}
	for _, f := range families {
		sec := p.file.section(f.String())
		sec.set("dhcp-timeout", forever)
		sec.set("method", p.method(f))
	}
	if p.IPv6 != nil {
		p.file.section("ipv6").set("addr-gen-mode", digit(p.IPv6.AddrGenMode == "stable-privacy"))
	}
}

func (p *profile) method(f family) string {
	switch {
	case p.isDynamic(f) && f == ipv6 && !p.IPv6.Autoconf:
		return "dhcp"
	case p.isDynamic(f):
		return "auto"
	case len(p.addresses[f])+len(p.tables[f]) > 0:
		return "manual"
	case p.isEnabled(f) && f == ipv6:
		return "link-local"
	}
	return "disabled"
}
