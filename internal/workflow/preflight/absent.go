package preflight

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/nmstate"
	"github.com/bareboot/bareboot/pkg/status"
)

// need is a service that a host gets from any one of several addresses.
type need struct {
	host    string
	choices []string
	// hasOtherWay is set if the host may do without them all.
	hasOtherWay bool
}

// checkNeeds asks each address once. One that is proved absent gets a single row, which fails if a host is left with none.
func checkNeeds(needs []need, id, kind string, ask func(address string) (checks []status.Check, absence string)) []status.Check {
	var addresses []string
	for _, each := range needs {
		addresses = append(addresses, each.choices...)
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	found, absences := make([][]status.Check, len(addresses)), make([]string, len(addresses))
	var group sync.WaitGroup
	for i, address := range addresses {
		group.Go(func() { found[i], absences[i] = ask(address) })
	}
	group.Wait()
	mayWork := func(address string) bool { return absences[slices.Index(addresses, address)] == "" }
	for i, address := range addresses {
		if mayWork(address) {
			continue
		}
		var stranded []string
		for _, each := range needs {
			if slices.Contains(each.choices, address) && !each.hasOtherWay && !slices.ContainsFunc(each.choices, mayWork) {
				stranded = append(stranded, each.host)
			}
		}
		outcome, detail := status.CheckWarning, absences[i]+", but its hosts may do without it"
		if len(stranded) > 0 {
			outcome, detail = status.CheckFailed, fmt.Sprintf("%s, which leaves %s with no %s", absences[i], some(stranded), kind)
		}
		found[i] = subject{id, kind + " " + address}.is(outcome, detail, "start it, or correct its address in the hosts' networkConfig")
	}
	return slices.Concat(found...)
}

func some(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// isDynamic reports whether a host may learn of further DNS servers and gateways.
func isDynamic(state *nmstate.State) bool {
	return slices.ContainsFunc(state.Interfaces(), func(i nmstate.Interface) bool { return i.Dynamic4 || i.Dynamic6 })
}

// isOfTheCluster reports whether an address is one that only the install brings up.
func (s *checker) isOfTheCluster(address netip.Addr) bool {
	if address == s.Cluster.RendezvousIP || slices.Contains(s.Cluster.VIPs(), address) {
		return true
	}
	return slices.ContainsFunc(s.Hosts, func(h site.Host) bool { return slices.Contains(h.Addresses, address) })
}

func (s *checker) checkGateways(ctx context.Context) []status.Check {
	var needs []need
	for _, host := range s.Hosts {
		state := host.Network
		defaults := need{host: host.Label(), hasOtherWay: isDynamic(state)}
		for _, route := range state.Routes() {
			hasGateway, isDefault := route.Gateway.IsValid() && !route.Gateway.IsUnspecified(), route.Destination.Bits() == 0
			switch {
			case hasGateway && isDefault:
				defaults.choices = append(defaults.choices, route.Gateway.String())
			case hasGateway:
				needs = append(needs, need{choices: []string{route.Gateway.String()}, hasOtherWay: true})
			case isDefault:
				defaults.hasOtherWay = true
			}
		}
		needs = append(needs, defaults)
	}
	return checkNeeds(needs, workflow.CheckGateway, "gateway", func(gateway string) ([]status.Check, string) {
		return s.askGateway(ctx, netip.MustParseAddr(gateway))
	})
}

func (s *checker) askGateway(ctx context.Context, address netip.Addr) (checks []status.Check, absence string) {
	about, link := subject{workflow.CheckGateway, "gateway " + address.String()}, s.network.linkTo(address)
	switch {
	case s.isOfTheCluster(address):
		return about.is(status.NotChecked, "it is an address of the cluster itself", ""), ""
	case link.name == "":
		return about.is(status.NotChecked, "it is on none of this machine's subnets", "run the preflight on the hosts' network"), ""
	case link.isSelf:
		return about.passed("it is this machine"), ""
	}
	switch s.network.neighbour(ctx, address) {
	case present:
		return about.passed("it answers on " + link.name), ""
	case absent:
		return nil, link.absence()
	}
	return about.is(status.NotChecked, "this machine cannot tell whether it answers on "+link.name, ""), ""
}
