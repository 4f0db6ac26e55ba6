package site

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"github.com/bareboot/bareboot/pkg/config"
)

// Server is the machine that runs what the site lacks. It is zero for a site that lacks nothing.
type Server struct {
	Address                     netip.Addr
	HasRegistry, HasDNS, HasNTP bool
	// Registry is where the registry listens, and RegistryHost is that as pull specs have it.
	Registry     netip.AddrPort
	RegistryHost string
	// RegistryName is the registry's in DNS.
	RegistryName  string
	Forwarders    []netip.AddrPort
	LoadBalancers []netip.Addr
}

// The ports of a Server. Hosts can be told of no other for DNS and NTP.
const (
	defaultRegistryPort = 5000
	DNSPort             = 53
	NTPPort             = 123
)

// Server returns the site's, or a zero one if its address is missing or invalid.
func (s Spec) Server() Server {
	settings := cmp.Or(s.Settings.SiteServer, &config.SiteServer{})
	address, err := netip.ParseAddr(settings.Address)
	if err != nil {
		return Server{}
	}
	address = address.Unmap()
	server := Server{
		Address:     address,
		HasRegistry: settings.Runs(config.ServiceRegistry),
		HasDNS:      settings.Runs(config.ServiceDNS), HasNTP: settings.Runs(config.ServiceNTP),
		Registry:     netip.AddrPortFrom(address, cmp.Or(settings.RegistryPort, defaultRegistryPort)),
		RegistryName: "registry." + s.Cluster.Domain(), LoadBalancers: ParseAddresses(settings.LoadBalancers),
	}
	// An address needs no DNS, but a cluster's mirror sets take no IPv6 address.
	server.RegistryHost = server.Registry.String()
	if address.Is6() {
		server.RegistryHost = net.JoinHostPort(server.RegistryName, strconv.Itoa(int(server.Registry.Port())))
	}
	for _, text := range settings.Forwarders {
		if forwarder, err := netip.ParseAddrPort(text); err == nil {
			server.Forwarders = append(server.Forwarders, forwarder)
		} else if forwarder, err := netip.ParseAddr(text); err == nil {
			server.Forwarders = append(server.Forwarders, netip.AddrPortFrom(forwarder, DNSPort))
		}
	}
	return server
}

// registryHostname returns RegistryHost without its port.
func (s Server) registryHostname() string {
	host, _, _ := net.SplitHostPort(s.RegistryHost)
	return host
}
