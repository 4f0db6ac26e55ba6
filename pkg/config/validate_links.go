package config

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

const (
	defaultMTU = 1500
	// overlayOverhead is what OVN-Kubernetes adds to each packet.
	overlayOverhead = 100
)

func (h *Host) linkAt(link nmstate.Interface) field { return h.at.key("networkConfig." + link.Path) }

func (h *Host) link(name string) (nmstate.Interface, bool) {
	links := h.links()
	if i := slices.IndexFunc(links, func(link nmstate.Interface) bool { return link.Name == name }); i >= 0 {
		return links[i], true
	}
	return nmstate.Interface{}, false
}

// hasLink reports whether an interface that starts at boot matches.
func (h *Host) hasLink(matches func(nmstate.Interface) bool) bool {
	return slices.ContainsFunc(h.links(), func(link nmstate.Interface) bool { return !link.IsDown && matches(link) })
}

func (h *Host) hasStaticAddress(is4 bool) bool {
	return h.hasLink(func(link nmstate.Interface) bool {
		return slices.ContainsFunc(link.Addresses, func(a nmstate.Address) bool { return a.Prefix.Addr().Is4() == is4 })
	})
}

// checkSubnets applies the service's non-overlapping-subnets, which looks at the cluster's IP families only.
func (c *checker) checkSubnets(host *Host) {
	type subnet struct {
		link   string
		prefix netip.Prefix
	}
	var seen []subnet
	for _, link := range host.links() {
		if link.IsDown || !slices.Contains([]string{"ethernet", "bond", "vlan"}, link.Type) {
			continue // not every agent reports other kinds
		}
		for _, a := range link.Addresses {
			own := subnet{link.Name, a.Prefix.Masked()}
			if !c.hasFamily(a.Prefix.Addr().Is4()) || a.Prefix.Addr().IsLinkLocalUnicast() || slices.Contains(seen, own) {
				continue
			}
			if i := slices.IndexFunc(seen, func(other subnet) bool { return other.prefix.Overlaps(own.prefix) }); i >= 0 {
				c.willFail(idSubnetOverlap, host.addressAt(a).key("ip"),
					fmt.Sprintf("the service refuses a host whose subnets overlap: %s on %q, and %s on %q",
						own.prefix, own.link, seen[i].prefix, seen[i].link),
					"bond the interfaces, or give them different subnets")
			}
			seen = append(seen, own)
		}
	}
}

// hasFamily reports whether the files describe a cluster that uses IPv4, or IPv6.
func (c *checker) hasFamily(is4 bool) bool {
	return c.describesCluster() && slices.ContainsFunc(c.Install.Networking.ServiceNetwork, func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix.Addr().Is4() == is4
	})
}

// checkLinks looks for interfaces that will not come up as they are written.
func (c *checker) checkLinks(host *Host) {
	links := host.links()
	for _, link := range links {
		at := host.linkAt(link)
		if parent, ok := host.link(link.Parent); ok && parent.MTU > 0 && link.MTU > parent.MTU {
			c.mayFail(idMTU, at.key("mtu"),
				fmt.Sprintf("the MTU %d is above the %d of its parent %q, which the kernel does not allow",
					link.MTU, parent.MTU, parent.Name),
				"raise the parent's MTU, or lower this one")
		}
		if controller, ok := host.link(link.Controller); ok && link.MTU > 0 && controller.MTU > link.MTU {
			c.mayFail(idMTU, at.key("mtu"),
				fmt.Sprintf("the MTU %d is below the %d of %q, whose port this is", link.MTU, controller.MTU, controller.Name),
				"give both the same MTU")
		}
		if link.IsDown && len(link.Addresses) > 0 {
			c.mayFail(idNetworkConfig, at.key("state"), fmt.Sprintf("%q stays down, and never gets its addresses", link.Name),
				"set state: up")
		}
		if link.Type == "bond" && !slices.ContainsFunc(links, func(port nmstate.Interface) bool { return port.Controller == link.Name }) {
			c.mayFail(idNetworkConfig, at.key("link-aggregation"), fmt.Sprintf("the bond %q has no ports", link.Name),
				"list its NICs under port")
		}
	}
}

// checkClonedMACs finds a bond's or a bridge's MAC that was copied with the rest of another host's block.
func (c *checker) checkClonedMACs() {
	owners := map[string]*Host{}
	for i := range c.Hosts {
		for _, mac := range c.Hosts[i].MACs() {
			owners[mac] = &c.Hosts[i]
		}
	}
	for i := range c.Hosts {
		host := &c.Hosts[i]
		for _, link := range host.links() {
			if link.MAC == "" || isNIC(link) || link.Type == "loopback" {
				continue
			}
			owners[link.MAC] = cmp.Or(owners[link.MAC], host)
			if owner := owners[link.MAC]; owner != host {
				c.mayFail(idDuplicateMAC, host.linkAt(link).key("mac-address"),
					fmt.Sprintf("%q is also a MAC of the host in %s", link.MAC, c.where(owner.at)),
					"use the MAC of one of this host's NICs")
			}
		}
	}
}

// checkInternalOverlaps finds subnets and DNS servers of a host that the cluster's own networks will hide.
// Addresses in a machine network were checked with that network.
func (c *checker) checkInternalOverlaps(host *Host) {
	if !c.describesCluster() {
		return
	}
	machineNetworks := c.Install.Networking.machinePrefixes()
	internal := append(c.Install.Networking.networks(), network{kind: "network of podman", prefix: podmanNetwork})
	check := func(at field, prefix netip.Prefix, text string) {
		if _, ok := networkContaining(machineNetworks, prefix.Addr()); ok {
			return
		}
		for _, other := range internal {
			if other.kind != machineKind && other.prefix.Overlaps(prefix) {
				c.mayFail(idNetworkOverlap, at, fmt.Sprintf("%s overlaps the %s, %s", text, other.kind, other.prefix), "move one of them")
			}
		}
	}
	for _, a := range host.addresses() {
		check(host.addressAt(a).key("ip"), a.Prefix, a.Prefix.String())
	}
	for i, text := range host.DNSServers() {
		server, _ := netip.ParseAddr(text)
		check(host.at.key("networkConfig.dns-resolver.config.server").index(i), netip.PrefixFrom(server, server.BitLen()), text)
	}
}

// machineLink returns the interface that has a static address in a machine network, and its MTU if the config sets one.
func (h *Host) machineLink(networks []netip.Prefix) (link nmstate.Interface, mtu int, ok bool) {
	for _, link := range h.links() {
		if slices.ContainsFunc(link.Addresses, func(a nmstate.Address) bool {
			_, isInside := networkContaining(networks, a.Prefix.Addr())
			return isInside
		}) {
			parent, _ := h.link(link.Parent)
			return link, cmp.Or(link.MTU, parent.MTU), true
		}
	}
	return nmstate.Interface{}, 0, false
}

// checkMachineMTUs compares the hosts' MTUs with each other, and with that of the cluster network.
func (c *checker) checkMachineMTUs(networks []netip.Prefix) {
	overlay := c.overlayMTU()
	var first *Host
	var firstMTU int
	for i := range c.Hosts {
		host := &c.Hosts[i]
		link, setMTU, ok := host.machineLink(networks)
		if !ok || !host.isReadable() {
			continue
		}
		mtu, at := cmp.Or(setMTU, defaultMTU), host.linkAt(link).key("mtu")
		if overlay+overlayOverhead > mtu && overlay > 0 {
			c.mayFail(idMTU, at,
				fmt.Sprintf("a manifest in openshift/ sets the cluster network's MTU to %d, and OVN-Kubernetes needs %d more than that "+
					"on %q, which has %d", overlay, overlayOverhead, link.Name, mtu),
				fmt.Sprintf("set the manifest's mtu to %d, or raise this one", mtu-overlayOverhead))
		}
		if first == nil {
			first, firstMTU = host, mtu
		}
		if mtu != firstMTU {
			c.mayFail(idMTU, at, fmt.Sprintf("the MTU %d differs from the %d of the host in %s", mtu, firstMTU, c.where(first.at)),
				"give all hosts the same MTU on the machine network")
		}
	}
}

// overlayMTU returns the MTU that a manifest gives OVN-Kubernetes, or 0.
func (c *checker) overlayMTU() int {
	for _, file := range c.ExtraManifests {
		var manifest struct {
			Kind string
			Spec struct {
				DefaultNetwork struct{ OVNKubernetesConfig struct{ MTU int } }
			}
		}
		if !bytes.Contains(file.Data, []byte("ovnKubernetesConfig")) || yaml.Unmarshal(file.Data, &manifest) != nil {
			continue
		}
		if mtu := manifest.Spec.DefaultNetwork.OVNKubernetesConfig.MTU; manifest.Kind == "Network" && mtu > 0 {
			return mtu
		}
	}
	return 0
}
