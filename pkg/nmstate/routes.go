package nmstate

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const (
	mainTable         = 254
	firstRulePriority = 30000
)

type renderedRoute struct {
	Route
	owner                  *profile
	source, value, options string
}

func (s *renderer) renderRoutes() {
	var routes []renderedRoute
	for i, r := range s.doc.Routes.Config {
		if r.State == "absent" {
			continue
		}
		if rendered, ok := s.readRoute(r, fmt.Sprintf("routes.config[%d]", i)); ok {
			routes = append(routes, rendered)
			s.routes = append(s.routes, rendered.Route)
		}
	}
	slices.SortStableFunc(routes, func(a, b renderedRoute) int {
		return cmp.Or(a.Table-b.Table,
			strings.Compare(a.Destination.String(), b.Destination.String()),
			strings.Compare(addressText(a.Gateway), addressText(b.Gateway)),
			strings.Compare(a.source, b.source))
	})
	written := map[[3]string]bool{}
	for _, r := range routes {
		if key := [3]string{r.owner.Name, r.value, r.options}; !written[key] {
			written[key] = true
			f := familyOf(r.Destination.Addr())
			r.owner.tables[f] = append(r.owner.tables[f], r.Table)
			r.owner.file.section(f.String()).set(r.owner.add(f, "route", r.value)+"_options", r.options)
		}
	}
}

func (s *renderer) readRoute(r route, path string) (renderedRoute, bool) {
	destination, ok := s.network(r.Destination, path+".destination")
	if !ok {
		return renderedRoute{}, false
	}
	f := familyOf(destination.Addr())
	gateway := s.optionalAddress(r.NextHop, f, path+".next-hop-address")
	source := addressText(s.optionalAddress(r.Source, f, path+".source"))
	owner := s.routeOwner(r, f, path)
	table := cmp.Or(int(r.Table), mainTable)

	options := fmt.Sprint("table=", table)
	if r.Weight != nil {
		if f == ipv6 {
			s.invalid(path+".weight", "only IPv4 routes have a weight", "remove it")
		}
		options += fmt.Sprint(",weight=", *r.Weight)
	}
	if r.Type != "" {
		options += ",type=" + r.Type
	}
	if r.Cwnd != nil {
		options += fmt.Sprintf(",cwnd=%d,lock-cwnd=true", *r.Cwnd)
	}
	if source != "" {
		options += ",src=" + source
	}
	return renderedRoute{
		Route: Route{Path: path, Destination: destination, Gateway: gateway, Interface: r.Interface, Table: table},
		owner: owner, source: source, options: options,
		value: fmt.Sprintf("%s,%s,%d", destination, addressText(gateway), max(r.Metric, 0)),
	}, owner != nil
}

func (s *renderer) routeOwner(r route, f family, path string) *profile {
	path += ".next-hop-interface"
	switch owner := s.byName[r.Interface]; {
	case r.Type != "" && (r.NextHop != "" || r.Interface != "" && r.Interface != "lo"):
		s.invalid(path, "a route of type "+r.Type+" has no next hop", "remove next-hop-interface and next-hop-address")
	case r.Type != "":
		return s.loopback()
	case r.Interface == "":
		s.invalid(path, "the route has no interface", "name the interface that holds the address")
	case owner == nil:
		s.invalid(path, fmt.Sprintf("the route goes through %q, which is not declared", r.Interface), s.nameRemedy(r.Interface))
	case !owner.isEnabled(f):
		s.invalid(path, fmt.Sprintf("the route goes through %q, where %s is not enabled", r.Interface, f),
			"name the interface that holds the address, or set enabled: true on it")
	default:
		return owner
	}
	return nil
}

func (s *renderer) renderRules() {
	priority := int64(firstRulePriority)
	for _, r := range s.doc.Rules.Config {
		if r.Priority != nil && r.State != "absent" {
			priority = max(priority, *r.Priority+1)
		}
	}
	for i, r := range s.doc.Rules.Config {
		if r.State == "absent" {
			continue
		}
		if r.Priority == nil || *r.Priority < 0 {
			r.Priority = new(priority)
			priority++
		}
		s.renderRule(r, fmt.Sprintf("route-rules.config[%d]", i))
	}
}

func (s *renderer) renderRule(r rule, path string) {
	f, selectors, ok := s.ruleSelectors(r, path)
	if !ok {
		return
	}
	text := fmt.Sprintf("priority %d%s", *r.Priority, selectors)
	if r.Iif != "" {
		if !validName().MatchString(r.Iif) {
			s.invalid(path+".iif", fmt.Sprintf("%q is not an interface name", r.Iif), s.nameRemedy(r.Iif))
		}
		text += " iif " + r.Iif
	}
	if length := cmp.Or(r.Suppress, r.SuppressAlias); length != nil {
		text += fmt.Sprint(" suppress_prefixlength ", *length)
	}
	if r.Action != "" {
		text += " type " + r.Action
	}
	table := cmp.Or(int(r.Table), mainTable)
	text += fmt.Sprint(" table ", table)
	if r.Fwmark != nil {
		text += fmt.Sprint(" fwmark ", *r.Fwmark)
	}
	if r.Fwmask != nil {
		if r.Fwmark == nil {
			s.invalid(path+".fwmask", "there is no fwmark to mask", "add it, or remove fwmask")
		}
		text += fmt.Sprint("/", *r.Fwmask)
	}
	s.ruleOwner(r.Iif, f, table).add(f, "routing-rule", text)
}

// ruleSelectors returns a rule's family and its " to … from …" text.
func (s *renderer) ruleSelectors(r rule, path string) (f family, text string, ok bool) {
	name := r.Family
	for _, side := range [][2]string{{"to", r.To}, {"from", r.From}} {
		if side[1] == "" {
			continue
		}
		network, ok := s.network(side[1], path+".ip-"+side[0])
		if !ok {
			return f, "", false
		}
		own := familyOf(network.Addr()).String()
		name = cmp.Or(name, own)
		if name != own {
			s.invalid(path, "the rule mixes IPv4 and IPv6", "write one rule for each family")
		}
		text += fmt.Sprintf(" %s %s", side[0], network)
	}
	if name == "" {
		s.invalid(path, "the rule has no family", "set ip-from, ip-to or family")
	}
	f = family(digit(name == "ipv6"))
	return f, cmp.Or(text, [...]string{" from 0.0.0.0/0", " from ::/0"}[f]), name != ""
}

// ruleOwner picks a profile on which the rule's family is up: on any other,
// NetworkManager would drop the rule.
func (s *renderer) ruleOwner(iif string, f family, table int) *profile {
	isUp := func(p *profile) bool { return p.method(f) != "disabled" }
	usesTable := func(p *profile) bool {
		auto := p.ip(f).AutoRouteTable
		return table == mainTable || slices.Contains(p.tables[f], table) || auto != nil && int(*auto) == table
	}
	owner := cmp.Or(
		s.first(func(p *profile) bool { return isUp(p) && p.Name == iif }),
		s.first(func(p *profile) bool { return isUp(p) && usesTable(p) }),
		s.first(isUp))
	if owner == nil {
		return s.loopback()
	}
	return owner
}

func (s *renderer) first(matches func(*profile) bool) *profile {
	if i := slices.IndexFunc(s.profiles, matches); i >= 0 {
		return s.profiles[i]
	}
	return nil
}

// network reads a CIDR, clearing its host bits, or one address.
func (s *renderer) network(text, path string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	if single, singleErr := netip.ParseAddr(text); singleErr == nil {
		prefix, err = single.Prefix(single.BitLen())
	}
	if err != nil {
		s.invalid(path, fmt.Sprintf("%q is not a network", text), "write it as in 192.0.2.0/24; the default route is 0.0.0.0/0 or ::/0")
	}
	return prefix.Masked(), err == nil
}

func (s *renderer) optionalAddress(text string, f family, path string) netip.Addr {
	parsed, err := netip.ParseAddr(text)
	if text != "" && (err != nil || parsed.Zone() != "" || familyOf(parsed) != f) {
		s.invalid(path, fmt.Sprintf("%q is not an %s address", text, f),
			"write an address of the destination's family, with no prefix length")
		return netip.Addr{}
	}
	return parsed
}

func addressText(address netip.Addr) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}
