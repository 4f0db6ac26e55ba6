package preflight

import (
	"context"
	"net/netip"

	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

func (c *checker) checkGateways(ctx context.Context) []status.Check {
	var dependencies []dependency
	for _, host := range c.Hosts {
		defaultRoute := dependency{host: host.Label(), isOptional: learnsGateway(host.Network)}
		for _, route := range host.Network.Routes() {
			hasGateway := route.Gateway.IsValid() && !route.Gateway.IsUnspecified()
			isDefault := route.Destination.Bits() == 0
			switch {
			case hasGateway && isDefault:
				defaultRoute.servers = append(defaultRoute.servers, route.Gateway.String())
			case hasGateway:
				dependencies = append(dependencies, dependency{servers: []string{route.Gateway.String()}, isOptional: true})
			case isDefault:
				defaultRoute.isOptional = true
			}
		}
		dependencies = append(dependencies, defaultRoute)
	}
	return checkServers(subject{workflow.CheckGateway, "gateway"}, dependencies, func(gateway string) ([]status.Check, string) {
		return c.probeGateway(ctx, netip.MustParseAddr(gateway))
	})
}

func (c *checker) probeGateway(ctx context.Context, address netip.Addr) (checks []status.Check, absence string) {
	about := subject{workflow.CheckGateway, "gateway " + address.String()}
	link := c.network.linkTo(address)
	switch {
	case c.isClusterAddress(address):
		return about.notChecked("it is an address of the cluster itself", ""), ""
	case link.name == "":
		return about.notChecked("it is on none of this machine's subnets", "run the preflight on the hosts' network"), ""
	case link.isSelf:
		return about.passed("it is this machine"), ""
	}
	switch c.network.neighbour(ctx, address) {
	case present:
		return about.passed("it answers on " + link.name), ""
	case absent:
		return nil, link.absence()
	}
	return about.notChecked("this machine cannot tell whether it answers on "+link.name, ""), ""
}
