package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

func (c *checker) checkRoutes(host *Host) {
	at := host.at.key("networkConfig")
	links, routes := host.links(), host.Network().Routes()
	for _, route := range routes {
		i := slices.IndexFunc(links, func(link nmstate.Interface) bool { return link.Name == route.Interface })
		needsSubnet := route.Gateway.IsValid() && !route.Gateway.IsUnspecified() && !route.Gateway.IsLinkLocalUnicast()
		if i < 0 || !needsSubnet {
			continue
		}
		if isOnLink(route.Gateway, links[i], routes) {
			c.checkGateway(route.Gateway, links[i], at.key(route.Path+".next-hop-address"))
			continue
		}
		report := c.mayFail
		if route.Destination.Bits() == 0 {
			report = c.willFail
		}
		report(idGatewayOffSubnet, at.key(route.Path+".next-hop-address"),
			fmt.Sprintf("%s is on no subnet of %q", route.Gateway, route.Interface),
			"correct the gateway, or the interface's address and prefix-length")
	}
	c.checkDefaultRoutes(host)
}

// checkDefaultRoutes counts a route as the service does: in the main table, and through a gateway.
func (c *checker) checkDefaultRoutes(host *Host) {
	const mainTable = 254
	at, routes := host.at.key("networkConfig.routes"), host.Network().Routes()
	hasDefault := func(is4 bool) bool {
		return host.hasLink(func(link nmstate.Interface) bool {
			return is4 && link.AutoGateway4 || !is4 && link.AutoGateway6
		}) || slices.ContainsFunc(routes, func(r nmstate.Route) bool {
			return r.Destination.Bits() == 0 && r.Destination.Addr().Is4() == is4 &&
				r.Table == mainTable && r.Gateway.IsValid() && !r.Gateway.IsUnspecified()
		})
	}
	if !hasDefault(true) && !hasDefault(false) {
		c.willFail(idNoDefaultRoute, at, "the host has no default route through a gateway in the main table, which the service requires",
			"add a route to 0.0.0.0/0 or ::/0, with a next-hop-address and no table-id, or leave auto-gateway and auto-routes on")
		return
	}
	for _, destination := range []string{"0.0.0.0/0", "::/0"} {
		if is4 := destination != "::/0"; c.hasFamily(is4) && host.hasStaticAddress(is4) && !hasDefault(is4) {
			c.mayFail(idNoDefaultRoute, at,
				"the host has no default route to "+destination+", and OVN-Kubernetes needs one for each IP family of the cluster",
				"add one")
		}
	}
}

func isOnLink(gateway netip.Addr, link nmstate.Interface, routes []nmstate.Route) bool {
	return gateway.Is4() && link.Dynamic4 || gateway.Is6() && link.Dynamic6 ||
		slices.ContainsFunc(link.Addresses, func(a nmstate.Address) bool { return a.Prefix.Contains(gateway) }) ||
		slices.ContainsFunc(routes, func(r nmstate.Route) bool {
			return r.Interface == link.Name && !r.Gateway.IsValid() && r.Destination.Contains(gateway)
		})
}

// checkGateway looks for an address on the right subnet that is no router's.
func (c *checker) checkGateway(gateway netip.Addr, link nmstate.Interface, at field) {
	const remedy = "use the router's address"
	for _, a := range link.Addresses {
		if a.Prefix.Addr() == gateway {
			c.mayFail(idGatewayOffSubnet, at, fmt.Sprintf("%s is the host's own address", gateway), remedy)
		} else if a.Prefix.Contains(gateway) && !isHostAddress(a.Prefix, gateway) {
			c.mayFail(idGatewayOffSubnet, at, fmt.Sprintf("%s is the first or last address of its network", gateway), remedy)
		}
	}
	if !c.describesCluster() || c.Install.HasUserLoadBalancer() {
		return
	}
	if api, ingress := c.Install.Platform.VIPs(); slices.Contains(slices.Concat(api, ingress), gateway.String()) {
		c.mayFail(idVIPOnHost, at, fmt.Sprintf("the gateway %s is also a VIP, which must be free", gateway), "correct one of them")
	}
}

func (c *checker) checkResolver(host *Host, vips map[netip.Addr]bool) {
	at, servers := host.at.key("networkConfig.dns-resolver"), host.Network().DNSServers()
	// Nothing answers on the host itself or at a VIP before the cluster exists.
	isUsable := func(text string) bool {
		server, _ := netip.ParseAddr(text)
		return !host.hasAddress(server) && (!vips[server] || c.Install.HasUserLoadBalancer())
	}
	if !slices.ContainsFunc(servers, isUsable) && !host.hasLink(func(link nmstate.Interface) bool { return link.AutoDNS }) {
		c.mayFail(idNoDNS, at, "the host has no DNS server outside the cluster to find the registry and the cluster's names",
			"add one to dns-resolver.config.server")
	}
	if !c.describesCluster() {
		return
	}
	apps := "apps." + c.Install.Metadata.Name + "." + c.Install.BaseDomain
	for i, domain := range host.Network().SearchDomains() {
		if strings.HasSuffix("."+normalizeHost(domain), "."+apps) {
			c.mayFail(idServiceRefuses, at.key("config.search").index(i),
				fmt.Sprintf("with this search domain every name resolves through *.%s, which the service refuses", apps), "remove it")
		}
	}
}
