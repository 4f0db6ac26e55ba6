package config

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

// checkSite compares the hosts' addresses with each other and with the cluster's networks.
func (c *checker) checkSite() {
	if len(c.Hosts) > maxHosts {
		return
	}
	var machineNetworks []netip.Prefix
	vips := map[netip.Addr]bool{}
	if c.describesCluster() {
		machineNetworks = c.Install.Networking.machinePrefixes()
		api, ingress := c.Install.Platform.VIPs()
		for _, text := range slices.Concat(api, ingress) {
			vip, _ := netip.ParseAddr(text)
			vips[vip] = true
		}
	}
	seen := map[netip.Addr]field{}
	for i := range c.Hosts {
		host := &c.Hosts[i]
		for _, a := range host.addresses() {
			at, address := host.addressAt(a).key("ip"), a.Prefix.Addr()
			unique(seen, address, at, func(first field) {
				c.willFail(idDuplicateAddress, at, fmt.Sprintf("%s is also in %s", address, c.where(first)),
					"give each interface its own address")
			})
			if vips[address] {
				report := c.willFail
				if c.Install.HasUserLoadBalancer() && c.Install.Platform.BareMetal != nil {
					report = c.mayFail // the service does not look whether such a VIP is free
				}
				report(idVIPOnHost, at, fmt.Sprintf("%s is also a VIP, which must be free", address),
					"give the VIP an address that no host has")
			}
			if !isHostAddress(a.Prefix, address) {
				report := c.willFail
				if address == a.Prefix.Masked().Addr() {
					report = c.mayFail // Linux can use it, unlike many of its peers
				}
				report(idHostAddress, at,
					fmt.Sprintf("%s is the first or last address of its network, which is reserved", a.Prefix),
					"correct the address or its prefix-length")
			}
		}
		if host.isReadable() {
			c.checkMachineNetwork(host, machineNetworks)
			c.checkRoutes(host)
			c.checkSubnets(host)
			c.checkLinks(host)
			c.checkInternalOverlaps(host)
			c.checkResolver(host, vips)
		}
	}
	c.checkMachineMTUs(machineNetworks)
	c.checkClonedMACs()
	if c.Nodes == nil && !c.sources.NoCluster {
		c.checkRendezvousIP(machineNetworks)
	}
}

func (h *Host) addressAt(a nmstate.Address) field { return h.at.key("networkConfig." + a.Path) }

// isReadable reports whether the host has a static network that is known in full.
func (h *Host) isReadable() bool {
	return h.Network() != nil && !slices.ContainsFunc(h.Network().Problems(), func(p nmstate.Problem) bool {
		return p.Kind == nmstate.Invalid || p.Kind == nmstate.Unsupported
	})
}

// usesDHCP reports whether the host may get an address of a family that the config does not show.
func (h *Host) usesDHCP(is4 bool) bool {
	return !h.isReadable() || slices.ContainsFunc(h.links(), func(link nmstate.Interface) bool {
		return is4 && link.Dynamic4 || !is4 && link.Dynamic6
	})
}

func (c *checker) checkMachineNetwork(host *Host, networks []netip.Prefix) {
	for _, is4 := range []bool{true, false} {
		ofFamily := slices.DeleteFunc(slices.Clone(networks), func(n netip.Prefix) bool { return n.Addr().Is4() != is4 })
		at, message := host.at.key("networkConfig"), "the host has no address in"
		inside := false
		for _, a := range slices.Backward(host.addresses()) {
			network, ok := networkContaining(ofFamily, a.Prefix.Addr())
			inside = inside || ok
			if ok && network.Bits() != a.Prefix.Bits() {
				// With VIPs the service takes the hosts' prefix instead, which works if they all agree.
				c.mayFail(idPrefixMismatch, host.addressAt(a).key("prefix-length"),
					fmt.Sprintf("%s has a different prefix length from the machine network %s", a.Prefix, network), "use the same in both")
			}
			if a.Prefix.Addr().Is4() == is4 {
				at, message = host.addressAt(a).key("ip"), a.Prefix.Addr().String()+" is outside"
			}
		}
		if len(ofFamily) > 0 && !inside && !host.usesDHCP(is4) {
			report := c.willFail
			if !c.Install.Platform.hasVIPs() && c.Install.ControlPlane.Count() > 1 {
				report = c.mayFail // with the user's own load balancer, hosts may be on several networks
			}
			report(idOutsideMachineNetwork, at, fmt.Sprintf("%s the machine networks %v", message, ofFamily),
				"correct the address, or networking.machineNetwork")
		}
	}
}

func (c *checker) checkRendezvousIP(machineNetworks []netip.Prefix) {
	at := inAgent("rendezvousIP")
	address, err := c.rendezvousIP()
	if err != nil {
		unreadable := c.loading.HasErrors() || slices.ContainsFunc(c.Hosts, func(h Host) bool {
			return h.Network() != nil && !h.isReadable()
		})
		if c.Agent.RendezvousIP == "" && !unreadable && c.Install != nil {
			c.add(Diagnostic{
				Severity: SeverityWarning, Check: idRendezvousIP, WillFail: true,
				Message: err.Error() + ", so no image can be built", Remedy: "set it to the address of one control-plane host",
			}, at)
		}
		return
	}
	owner := slices.IndexFunc(c.Hosts, func(h Host) bool { return h.hasAddress(address) })
	if owner >= 0 && c.Agent.RendezvousIP == "" {
		at = c.Hosts[owner].addressAt(c.Hosts[owner].addresses()[0]).key("ip")
	}
	if _, ok := networkContaining(machineNetworks, address); !ok && len(machineNetworks) > 0 {
		c.willFail(idOutsideMachineNetwork, at,
			fmt.Sprintf("the rendezvous IP %s is outside the machine networks %v", address, machineNetworks),
			"correct rendezvousIP, or networking.machineNetwork")
	}
	if owner >= 0 && c.Hosts[owner].Role == RoleWorker {
		c.fail(idRendezvousIP, at, fmt.Sprintf("%s belongs to the worker in %s", address, c.where(c.Hosts[owner].at)),
			"use the address of a control-plane host")
	}
	if owner < 0 && c.Install != nil {
		c.checkUnownedRendezvousIP(address, at)
	}
}

func (c *checker) checkUnownedRendezvousIP(address netip.Addr, at field) {
	const remedy = "use the address of one control-plane host"
	api, ingress := c.Install.Platform.VIPs()
	static, dynamic := 0, 0
	for _, host := range c.Hosts {
		if host.Role != RoleWorker && host.usesDHCP(address.Is4()) {
			dynamic++
		} else if host.Role != RoleWorker {
			static++
		}
	}
	message := fmt.Sprintf("no host has %s as a static address", address)
	switch {
	case slices.Contains(slices.Concat(api, ingress), address.String()):
		c.willFail(idVIPOnHost, at, fmt.Sprintf("%s is a VIP, which no host has at boot", address), remedy)
	case dynamic == 0 && static >= c.Install.ControlPlane.Count():
		c.willFail(idRendezvousUnowned, at, message, remedy)
	case static > 0:
		c.mayFail(idRendezvousUnowned, at, message, remedy+", or have DHCP give it to one")
	}
}
