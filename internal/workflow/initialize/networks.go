package initialize

import (
	"net/netip"
	"slices"

	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/workflow/discover"
)

// The choices for the networks of pods and of services, with OpenShift's default for each family first.
var (
	clusterNetworks = []string{"10.128.0.0/14", "10.132.0.0/14", "172.20.0.0/14", "172.24.0.0/14", "fd01::/48", "fd03::/48"}
	serviceNetworks = []string{"172.30.0.0/16", "172.31.0.0/16", "10.136.0.0/16", "fd02::/112", "fd04::/112"}
)

// machineNetworks returns the rendezvous host's subnets, IPv4 first: the service takes only one of each family.
// With DHCP that host is known only by its address.
func machineNetworks(cluster *sheet.Cluster) (networks []netip.Prefix) {
	rendezvous := discover.RendezvousIP(cluster)
	for _, host := range cluster.Hosts {
		if len(host.Static()) == 0 && rendezvous.Is4() {
			host.IPv4.IP = rendezvous
		}
		if !host.FamilyOf(rendezvous).Subnet().Contains(rendezvous) {
			continue
		}
		for _, address := range host.Static() {
			networks = append(networks, address.Subnet())
		}
		break
	}
	return networks
}

// chooseNetworks returns, for each family of the hosts, the first choice that hides none of the site's own addresses.
// If all do, it is the default, and validation says so.
func (r *run) chooseNetworks(cluster *sheet.Cluster, choices []string) (chosen []netip.Prefix) {
	machine := machineNetworks(cluster)
	used := slices.Concat(machine, addressesOf(cluster))
	for _, is4 := range []bool{true, false} {
		if !slices.ContainsFunc(machine, func(network netip.Prefix) bool { return network.Addr().Is4() == is4 }) {
			continue
		}
		var family []netip.Prefix
		for _, choice := range choices {
			if network := netip.MustParsePrefix(choice); network.Addr().Is4() == is4 {
				family = append(family, network)
			}
		}
		i := max(slices.IndexFunc(family, func(network netip.Prefix) bool { return !slices.ContainsFunc(used, network.Overlaps) }), 0)
		if i > 0 {
			r.survey.AskToConfirm("the site has addresses in %s, so the cluster uses %s inside; confirm that the site has none there",
				family[0], family[i])
		}
		chosen = append(chosen, family[i])
	}
	return chosen
}

// addressesOf returns a cluster's subnets, and its DNS and time servers.
func addressesOf(cluster *sheet.Cluster) (used []netip.Prefix) {
	for _, host := range cluster.Hosts {
		used = append(used, host.IPv4.Subnet(), host.IPv6.Subnet())
		for _, address := range host.DNS {
			used = append(used, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	for _, source := range cluster.NTPSources {
		if address, err := netip.ParseAddr(source); err == nil {
			used = append(used, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	return used
}
