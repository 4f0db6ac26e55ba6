package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// SiteServer is the machine on which bareboot runs what a site lacks.
type SiteServer struct {
	// Address is the machine's IP address, as the hosts see it.
	Address string `json:"address"`
	// Services are any of registry, dns and ntp. The default is all three.
	Services []string `json:"services,omitempty"`
	// RegistryPort is 5000 by default. A cluster has it built in.
	RegistryPort uint16 `json:"registryPort,omitempty"`
	// Forwarders are the DNS servers for all other names, as address or address:port. Without any, such queries are refused.
	Forwarders []string `json:"forwarders,omitempty"`
	// LoadBalancers are the addresses of api, api-int and *.apps for a cluster without VIPs.
	LoadBalancers []string `json:"loadBalancers,omitempty"`
}

// The services of a SiteServer.
const (
	ServiceRegistry = "registry"
	ServiceDNS      = "dns"
	ServiceNTP      = "ntp"
)

var allServices = []string{ServiceRegistry, ServiceDNS, ServiceNTP}

// Runs reports whether the server has a service. A nil server has none.
func (s *SiteServer) Runs(service string) bool {
	return s != nil && (len(s.Services) == 0 ||
		slices.ContainsFunc(s.Services, func(each string) bool { return strings.EqualFold(each, service) }))
}

func inSiteServer(path string) field { return inSettings("siteServer").key(path) }

func (c *checker) checkSiteServer() {
	server := c.Settings.SiteServer
	if server == nil {
		return
	}
	for i, service := range server.Services {
		c.oneOf(inSiteServer("services").index(i), cmp.Or(strings.ToLower(service), " "), allServices...)
	}
	if server.Runs(ServiceRegistry) && c.Settings.Bundle == "" && c.Nodes == nil {
		c.fail(idRequired, inSiteServer("services"), "the registry has no bundle to serve",
			"set bundle to its directory, or list only the other services")
	}
	for i, text := range server.LoadBalancers {
		c.serverAddress(inSiteServer("loadBalancers").index(i), text)
	}
	if !c.required(inSiteServer("address"), server.Address) {
		return
	}
	address, ok := c.serverAddress(inSiteServer("address"), server.Address)
	if !ok {
		return
	}
	c.checkForwarders(address)
	c.checkServerIsReachable(address)
	if server.Runs(ServiceDNS) {
		c.checkServerIsAsked(address)
	}
}

func (c *checker) serverAddress(at field, text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	ok := err == nil && address.Zone() == "" && (address.IsGlobalUnicast() || address.IsLoopback())
	if !ok {
		c.fail(idValue, at, fmt.Sprintf("%q is not an IP address that hosts can reach", redactURL(text)),
			"write one as in 192.168.111.2, with no prefix length or port")
	}
	return address.Unmap(), ok
}

func (c *checker) checkForwarders(own netip.Addr) {
	for i, text := range c.Settings.SiteServer.Forwarders {
		at := inSiteServer("forwarders").index(i)
		if withPort, err := netip.ParseAddrPort(text); err == nil && withPort.Port() != 53 {
			continue
		} else if err == nil {
			text = withPort.Addr().String()
		}
		if address, err := netip.ParseAddr(text); err != nil {
			c.fail(idValue, at, fmt.Sprintf("%q is not an IP address", redactURL(text)), "write one as in 192.0.2.53 or 192.0.2.53:5353")
		} else if address.Unmap() == own {
			c.fail(idValue, at, "the DNS server would forward to itself", "name another server, or remove this one")
		}
	}
}

func (c *checker) checkServerIsReachable(address netip.Addr) {
	const remedy = "use the address that this machine has on the hosts' network"
	at := inSiteServer("address")
	rendezvous, _ := c.rendezvousIP()
	if address == rendezvous || slices.ContainsFunc(c.Hosts, func(host Host) bool { return host.hasAddress(address) }) {
		c.willFail(idSiteServer, at, fmt.Sprintf("%s is also the address of a host", address), remedy)
	}
	if address.IsLoopback() && rendezvous.IsValid() && !rendezvous.IsLoopback() {
		c.mayFail(idSiteServer, at, "a loopback address leads each host to itself", remedy)
	}
	if !c.describesCluster() {
		return
	}
	api, ingress := c.Install.Platform.VIPs()
	if slices.Contains(slices.Concat(api, ingress), address.String()) && !c.Install.HasUserLoadBalancer() {
		c.willFail(idSiteServer, at, fmt.Sprintf("%s is also a VIP", address), remedy)
	}
	hasFamily := false
	for _, network := range c.Install.Networking.networks() {
		hasFamily = hasFamily || network.prefix.Addr().Is4() == address.Is4()
		if network.kind != machineKind && network.prefix.Contains(address) {
			c.willFail(idSiteServer, at, fmt.Sprintf("%s is inside the %s %s", address, network.kind, network.prefix), "move that network")
		}
	}
	if !hasFamily {
		c.mayFail(idSiteServer, at, "the cluster has no network of this IP family", remedy)
	}
}

// checkServerIsAsked cannot see what DHCP tells the hosts.
func (c *checker) checkServerIsAsked(address netip.Addr) {
	for i := range c.Hosts {
		host := &c.Hosts[i]
		if !host.isReadable() || len(host.Network().DNSServers()) == 0 {
			continue
		}
		if !slices.ContainsFunc(host.Network().DNSServers(), func(text string) bool {
			server, _ := netip.ParseAddr(text)
			return server == address
		}) {
			c.mayFail(idSiteServer, host.at.key("networkConfig.dns-resolver"),
				fmt.Sprintf("the host does not ask the site server, %s, which has the cluster's names", address),
				"put that address first in dns-resolver.config.server, or take dns out of siteServer.services")
		}
	}
	if !c.describesCluster() || len(c.Settings.SiteServer.LoadBalancers) > 0 {
		return
	}
	if api, _ := c.Install.Platform.VIPs(); len(api) == 0 && c.Install.ControlPlane.Count() > 1 {
		c.mayFail(idSiteServer, inSiteServer("services"), "the cluster has no VIPs, and the DNS server has no address for api and *.apps",
			"set siteServer.loadBalancers")
	}
}
