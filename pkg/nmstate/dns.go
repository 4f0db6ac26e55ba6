package nmstate

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const (
	dnsPath          = "dns-resolver.config"
	firstDNSPriority = 40
)

func (s *renderer) renderDNS() {
	config := s.doc.DNS.Config
	for _, word := range slices.Concat(config.Search, config.Options) {
		if word == "" || strings.ContainsAny(word, "; ,\t\n") {
			s.invalid(dnsPath, fmt.Sprintf("%q is not one search domain or option", word), "put each on a line of its own")
		}
	}
	order, servers, zones := s.dnsServers()
	for i, f := range order {
		owner := s.dnsOwner(f, zones[f])
		if owner == nil {
			s.invalid(dnsPath+".server", fmt.Sprintf("no interface has %s to reach %s with", f, servers[f][0]),
				"give an interface an address of that family, with enabled: true, or remove the server")
			continue
		}
		sec := owner.file.section(f.String())
		sec.set("dns", strings.Join(servers[f], ";"))
		sec.set("dns-priority", firstDNSPriority+10*i)
		if i == 0 {
			renderSearch(sec, config)
		}
	}
	if len(config.Server) == 0 && len(config.Search)+len(config.Options) > 0 {
		s.renderSearchAlone(config)
	}
}

// dnsServers splits the servers by family, and notes the interface that a
// link-local one names.
func (s *renderer) dnsServers() (order []family, servers [2][]string, zones [2]string) {
	for i, text := range s.doc.DNS.Config.Server {
		path := fmt.Sprintf("%s.server[%d]", dnsPath, i)
		server, err := netip.ParseAddr(text)
		if err != nil {
			s.invalid(path, fmt.Sprintf("%q is not an IP address", text), "put each server's address on a line of its own")
			continue
		}
		f := familyOf(server)
		if !slices.Contains(order, f) {
			order = append(order, f)
		} else if order[len(order)-1] != f {
			s.invalid(path, "IPv4 and IPv6 servers alternate, which NetworkManager cannot keep", "list all servers of one family first")
		}
		servers[f] = append(servers[f], server.WithZone("").String())
		zones[f] = cmp.Or(zones[f], server.Zone())
	}
	return order, servers, zones
}

func (s *renderer) dnsOwner(f family, zone string) *profile {
	usable := func(p *profile) bool { return p.Type != typeLoopback && p.isEnabled(f) }
	if zone != "" {
		return s.first(func(p *profile) bool { return usable(p) && p.Name == zone })
	}
	return cmp.Or(
		s.first(func(p *profile) bool {
			// The written addresses, so that a wrong one is not reported twice.
			if !p.isDynamic(f) {
				return usable(p) && len(p.ip(f).Addresses) > 0
			}
			return usable(p) && (len(p.addresses[f]) > 0 || !isOn(p.ip(f).AutoDNS))
		}),
		s.first(func(p *profile) bool { return usable(p) && p.isDynamic(f) }))
}

func (s *renderer) renderSearchAlone(config dns) {
	for _, qualifies := range []func(*profile, family) bool{(*profile).isDynamic, (*profile).isEnabled} {
		for _, p := range s.profiles {
			for _, f := range []family{ipv6, ipv4} {
				if p.Type != typeLoopback && qualifies(p, f) {
					renderSearch(p.file.section(f.String()), config)
					return
				}
			}
		}
	}
	s.invalid(dnsPath, "no interface has IP to hold the search domains and options", "set enabled: true on one")
}

func renderSearch(sec section, config dns) {
	sec.set("dns-search", strings.Join(config.Search, ";"))
	sec.set("dns-options", strings.Join(config.Options, ";"))
	sec.set("dns-priority", firstDNSPriority)
}
