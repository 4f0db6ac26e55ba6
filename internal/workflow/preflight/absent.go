package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/nmstate"
	"github.com/bareboot/bareboot/pkg/status"
)

// dependency is a service that a host can get from any one of several servers.
type dependency struct {
	host    string
	servers []string
	// isOptional is set if the host may work without any of them.
	isOptional bool
}

// A serverProbe returns the checks of a server, or else the evidence that it is absent.
type serverProbe func(address string) (checks []status.Check, absence string)

// checkServers probes each server once. An absent server gets a single check, which fails if it leaves a host with none.
// The name of kind says what the servers are, such as "gateway".
func checkServers(kind subject, dependencies []dependency, probe serverProbe) []status.Check {
	var servers []string
	for _, each := range dependencies {
		servers = append(servers, each.servers...)
	}
	slices.Sort(servers)
	servers = slices.Compact(servers)

	results := make([][]status.Check, len(servers))
	absences := make([]string, len(servers))
	var group sync.WaitGroup
	for i, server := range servers {
		group.Go(func() { results[i], absences[i] = probe(server) })
	}
	group.Wait()

	const remedy = "start it, or correct its address in the hosts' networkConfig"
	mayWork := func(server string) bool { return absences[slices.Index(servers, server)] == "" }
	for i, server := range servers {
		if mayWork(server) {
			continue
		}
		var stranded []string
		for _, each := range dependencies {
			if slices.Contains(each.servers, server) && !each.isOptional && !slices.ContainsFunc(each.servers, mayWork) {
				stranded = append(stranded, each.host)
			}
		}
		about := kind
		about.name += " " + server
		if len(stranded) == 0 {
			results[i] = about.warning(absences[i]+", but its hosts may work without it", remedy)
		} else {
			results[i] = about.failed(fmt.Sprintf("%s, which leaves %s with no %s", absences[i], abridge(stranded, 3), kind.name), remedy)
		}
	}
	return slices.Concat(results...)
}

// abridge lists the first names, and counts the rest.
func abridge(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}

// learnsDNS reports whether DHCP or a router may give a host further DNS servers.
func learnsDNS(state *nmstate.State) bool {
	return slices.ContainsFunc(state.Interfaces(), func(i nmstate.Interface) bool { return i.AutoDNS })
}

// learnsGateway is the same for a default route.
func learnsGateway(state *nmstate.State) bool {
	return slices.ContainsFunc(state.Interfaces(), func(i nmstate.Interface) bool { return i.AutoGateway4 || i.AutoGateway6 })
}

// isClusterAddress reports whether an address is one that only the install brings up.
func (c *checker) isClusterAddress(address netip.Addr) bool {
	if address == c.Cluster.RendezvousIP || slices.Contains(c.Cluster.VIPs(), address) {
		return true
	}
	return slices.ContainsFunc(c.Hosts, func(host site.Host) bool { return slices.Contains(host.Addresses, address) })
}
