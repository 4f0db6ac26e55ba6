package initialize

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/discover"
	"github.com/bareboot/bareboot/pkg/config"
)

func (r *run) nameOf(cluster *sheet.Cluster) string {
	return cmp.Or(cluster.Name, strings.ToLower(r.request.Name))
}

func (r *run) needsVIPs(cluster *sheet.Cluster) bool {
	return len(cluster.Hosts) > 1 && r.request.Platform != config.PlatformNone
}

func countRole(cluster *sheet.Cluster, role string) (count int) {
	for _, host := range cluster.Hosts {
		if host.Role == role {
			count++
		}
	}
	return count
}

// assignRoles makes masters of the first hosts without a role, until the control plane is whole, and workers of the rest.
func (r *run) assignRoles(cluster *sheet.Cluster) {
	masters, arbiters, unassigned := countRole(cluster, config.RoleMaster), countRole(cluster, config.RoleArbiter), countRole(cluster, "")
	wanted := 3 - min(arbiters, 1)
	var chosen []string
	for i := range cluster.Hosts {
		switch host := &cluster.Hosts[i]; {
		case host.Role != "":
		case masters < wanted:
			host.Role, chosen = config.RoleMaster, append(chosen, host.Hostname)
			masters++
		default:
			host.Role = config.RoleWorker
		}
	}
	if len(chosen) > 0 && len(chosen) < unassigned {
		r.survey.AskToConfirm("the roles are a guess; confirm that %s are masters, or fill in a role column", strings.Join(chosen, ", "))
	}
	isWhole := len(cluster.Hosts) == 1 && masters == 1 || masters >= 3 && masters <= 5 && arbiters == 0 || masters == 2 && arbiters == 1
	if !isWhole {
		r.sheet.Fail(cluster.Hosts[0].Line, r.sheet.Title(sheet.Role),
			fmt.Sprintf("no cluster can have this row's mix of hosts: masters %d, arbiters %d, workers %d",
				masters, arbiters, len(cluster.Hosts)-masters-arbiters),
			"use one master alone, 3 to 5 masters, or 2 masters and an arbiter")
	}
}

// directoryName is also safe as a path.
var directoryName = lazy.Regexp(`^[a-z0-9]([a-z0-9-]{0,52}[a-z0-9])?$`)

// checkClusters adds to the sheet's problems those that only a whole cluster has.
func (r *run) checkClusters() {
	for _, cluster := range r.sheet.Clusters {
		if cluster.Name != "" && !directoryName().MatchString(cluster.Name) {
			r.sheet.Fail(cluster.Hosts[0].Line, r.sheet.Title(sheet.ClusterName), "invalid name of a cluster",
				"use at most 54 letters from a to z, digits and dashes; if this column does not name clusters, give it another title")
		}
		r.checkUnusedVIPs(cluster)
		r.checkSubnets(cluster)
		r.findHostsWithoutAddress(cluster)
	}
	if len(r.sheet.Clusters) > 1 {
		r.requireOwn(sheet.APIVIP, len(r.request.APIVIPs) > 0, r.needsVIPs)
		r.requireOwn(sheet.IngressVIP, len(r.request.IngressVIPs) > 0, r.needsVIPs)
		r.requireOwn(sheet.RendezvousIP, r.request.RendezvousIP != "", func(cluster *sheet.Cluster) bool {
			return r.request.RendezvousIP != "" || !discover.RendezvousIP(cluster).IsValid()
		})
		r.findSharedAddress()
	}
}

// requireOwn fails the clusters that need an address and lack it. An option can give it to only one of several.
func (r *run) requireOwn(column sheet.Column, hasOption bool, isNeeded func(*sheet.Cluster) bool) {
	lacking := slices.DeleteFunc(slices.Clone(r.sheet.Clusters), func(c *sheet.Cluster) bool { return c.Lines[column] > 0 || !isNeeded(c) })
	if len(lacking) == 1 && hasOption {
		return
	}
	for _, cluster := range lacking {
		r.sheet.Fail(cluster.Hosts[0].Line, r.sheet.Title(column), "this row's cluster needs an address of its own here",
			"write it in one of the cluster's rows, in a column of that name")
	}
}

// checkUnusedVIPs refuses those that the user may have put in DNS, and that no host would answer on.
func (r *run) checkUnusedVIPs(cluster *sheet.Cluster) {
	if r.needsVIPs(cluster) {
		return
	}
	check := func(column sheet.Column, name option.Name, vips []netip.Addr) {
		line, title := cluster.Lines[column], r.sheet.Title(column)
		isForeign := func(vip netip.Addr) bool {
			return cluster.Hosts[0].FamilyOf(vip).IP != vip && vip != cluster.RendezvousIP
		}
		switch {
		case line == 0 && len(r.sheet.Clusters) > 1, !slices.ContainsFunc(vips, isForeign):
			return
		case line == 0:
			line, title = cluster.Hosts[0].Line, string(name)
		}
		r.sheet.Fail(line, title, "a single node, and a cluster on platform none, has no VIPs", "leave this empty")
	}
	check(sheet.APIVIP, option.APIVIPs, cluster.APIVIPs)
	check(sheet.IngressVIP, option.IngressVIPs, cluster.IngressVIPs)
	cluster.APIVIPs, cluster.IngressVIPs = nil, nil
}

// checkSubnets finds hosts that disagree about the size of their subnet, or about the cluster's IP families.
func (r *run) checkSubnets(cluster *sheet.Cluster) {
	type use struct {
		subnet netip.Prefix
		host   *sheet.Host
	}
	var seen []use
	for i := range cluster.Hosts {
		host := &cluster.Hosts[i]
		if len(seen) > 0 && len(host.Static()) > 0 && !hasSameFamilies(host, seen[0].host) {
			r.sheet.Fail(host.Line, r.sheet.TitleFor(sheet.IP, host.IPv6.IP.IsValid() != seen[0].host.IPv6.IP.IsValid()),
				fmt.Sprintf("the host has other IP families than that on line %d", seen[0].host.Line),
				"give all hosts of a cluster the same")
			continue
		}
		for _, address := range host.Static() {
			subnet := address.Subnet()
			switch j := slices.IndexFunc(seen, func(other use) bool { return other.subnet.Overlaps(subnet) }); {
			case !subnet.IsValid():
			case j < 0 && r.needsVIPs(cluster) && slices.ContainsFunc(seen, func(other use) bool { return other.host != host }):
				r.sheet.Fail(host.Line, r.sheet.TitleFor(sheet.IP, address.IP.Is6()),
					fmt.Sprintf("the host's subnet %s is not that of line %d, and VIPs need all hosts on one", subnet, seen[0].host.Line),
					fmt.Sprintf("correct it, or use %s and your own load balancer", option.Platform.Is(config.PlatformNone)))
			case j < 0:
				seen = append(seen, use{subnet, host})
			case seen[j].subnet != subnet:
				r.sheet.Fail(host.Line, r.sheet.TitleFor(sheet.Prefix, address.IP.Is6()),
					fmt.Sprintf("the host's subnet %s overlaps %s, that of line %d", subnet, seen[j].subnet, seen[j].host.Line),
					"give the hosts of one subnet the same prefix")
			}
		}
	}
}

// findHostsWithoutAddress is for a cell that may have been forgotten.
func (r *run) findHostsWithoutAddress(cluster *sheet.Cluster) {
	dynamic := slices.DeleteFunc(slices.Clone(cluster.Hosts), func(host sheet.Host) bool { return len(host.Static()) > 0 })
	if len(dynamic) == len(cluster.Hosts) {
		return
	}
	for _, host := range dynamic {
		r.survey.AskToConfirm("%s:%d: %s has no address, unlike others of its cluster; confirm that it uses DHCP",
			r.sheet.Path, host.Line, host.Hostname)
	}
}

func hasSameFamilies(a, b *sheet.Host) bool {
	return a.IPv4.IP.IsValid() == b.IPv4.IP.IsValid() && a.IPv6.IP.IsValid() == b.IPv6.IP.IsValid()
}

// findSharedAddress names the first, since sites that are apart may all use the same ones.
func (r *run) findSharedAddress() {
	owners := map[netip.Addr]string{}
	for _, cluster := range r.sheet.Clusters {
		addresses := slices.Concat(cluster.APIVIPs, cluster.IngressVIPs)
		for _, host := range cluster.Hosts {
			for _, address := range host.Static() {
				addresses = append(addresses, address.IP)
			}
		}
		for _, address := range addresses {
			if owner := owners[address]; owner != "" && owner != cluster.Name {
				r.survey.AskToConfirm("%s and %s both use %s; confirm that clusters with the same addresses are on separate networks",
					owner, cluster.Name, address)
				return
			}
			owners[address] = cluster.Name
		}
	}
}
