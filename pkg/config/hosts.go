package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

// chooseHosts takes one file's hosts whole: the two lists are never merged.
func (c *loader) chooseHosts() {
	for i, host := range c.Agent.Hosts {
		host.at = inAgent("hosts").index(i)
		host.tidy()
		c.Agent.Hosts[i] = host
	}
	c.Hosts = c.Agent.Hosts
	if c.Install == nil || c.Install.Platform.BareMetal == nil || len(c.Install.Platform.BareMetal.Hosts) == 0 {
		return
	}
	at := inInstall("platform.baremetal.hosts")
	if len(c.Hosts) > 0 {
		c.advise(idNoEffect, at, "these hosts have no effect on the cluster, and their BMCs serve only for booting, because "+AgentConfigFile+" lists hosts", "describe the hosts in one file")
		return
	}
	for i, host := range c.Install.Platform.BareMetal.Hosts {
		c.Hosts = append(c.Hosts, c.convertHost(host, at.index(i)))
	}
}

func (h *Host) tidy() {
	for i := range h.Interfaces {
		h.Interfaces[i].MACAddress = macaddr.Normalize(h.Interfaces[i].MACAddress)
	}
	if !isSet(h.NetworkConfig) {
		h.NetworkConfig = nil
		return
	}
	h.network = nmstate.Parse(h.NetworkConfig)
	h.NetworkConfig = h.network.JSON()
}

func (c *loader) convertHost(from BareMetalHost, at field) Host {
	host := Host{Hostname: from.Name, Role: from.Role, NetworkConfig: from.NetworkConfig, BMC: from.BMC, BootMACAddress: macaddr.Normalize(from.BootMACAddress), at: at}
	if from.RootDeviceHints != nil {
		host.RootDeviceHints = *from.RootDeviceHints
	}
	host.tidy()
	c.written[at.key("hostname")] = at.key("name")
	add := func(name, mac string, written field) {
		c.written[at.key("interfaces").index(len(host.Interfaces)).key("macAddress")] = written
		host.Interfaces = append(host.Interfaces, Interface{Name: name, MACAddress: mac})
	}
	for _, link := range host.links() {
		// A bond or VLAN borrows the MAC of a card.
		if link.MAC != "" && isCard(link) {
			add(link.Name, link.MAC, at.key("networkConfig."+link.Path+".mac-address"))
		}
	}
	if len(host.Interfaces) == 0 {
		add("boot", host.BootMACAddress, at.key("bootMACAddress"))
	}
	return host
}

func isCard(link nmstate.Interface) bool { return link.Type == "ethernet" }

func (h *Host) links() []nmstate.Interface {
	if h.network == nil {
		return nil
	}
	return h.network.Interfaces()
}

// addresses returns the host's static addresses, in the order of its interfaces.
func (h *Host) addresses() []nmstate.Address {
	var all []nmstate.Address
	for _, link := range h.links() {
		if link.Type != "loopback" {
			all = append(all, link.Addresses...)
		}
	}
	return all
}

// StaticAddresses returns the addresses of the host's networkConfig.
func (h *Host) StaticAddresses() []netip.Addr {
	var all []netip.Addr
	for _, address := range h.addresses() {
		all = append(all, address.Prefix.Addr())
	}
	return all
}

// DNSServers returns the resolvers of the host's networkConfig.
func (h *Host) DNSServers() []string {
	if h.network == nil {
		return nil
	}
	return h.network.DNSServers()
}

// MACs returns those of the host's interfaces.
func (h *Host) MACs() []string {
	var macs []string
	for _, card := range h.Interfaces {
		macs = append(macs, card.MACAddress)
	}
	return macs
}

func (h *Host) holds(address netip.Addr) bool {
	return slices.ContainsFunc(h.addresses(), func(a nmstate.Address) bool { return a.Prefix.Addr() == address })
}

// RendezvousIP returns the address of the host that runs the installer: the
// given one, or else the first static address of a host that is not a worker.
func (c *Config) RendezvousIP() (netip.Addr, error) {
	if given := strings.TrimSpace(c.Agent.RendezvousIP); given != "" {
		address, err := netip.ParseAddr(given)
		if err != nil || address.Zone() != "" {
			return netip.Addr{}, fmt.Errorf("%q is not an IP address", given)
		}
		return address.Unmap(), nil
	}
	for _, roles := range [][]string{{RoleMaster, RoleArbiter}, {""}} {
		for _, host := range c.Hosts {
			if addresses := host.addresses(); len(addresses) > 0 && slices.Contains(roles, host.Role) {
				return addresses[0].Prefix.Addr(), nil
			}
		}
	}
	return netip.Addr{}, errors.New("there is no rendezvousIP, and no control-plane host has a static address in its networkConfig to take it from")
}

// NTPSources returns the time servers of both files, or those of the manifests.
func (c *Config) NTPSources() []string {
	if c.given != nil {
		return c.given.NTPSources()
	}
	sources := slices.Clone(c.Agent.AdditionalNTPSources)
	if c.Install != nil && c.Install.Platform.BareMetal != nil {
		for _, server := range c.Install.Platform.BareMetal.AdditionalNTPServers {
			if !slices.Contains(sources, server) {
				sources = append(sources, server)
			}
		}
	}
	return sources
}

// isSet reports whether a free-form block has content.
func isSet(block json.RawMessage) bool {
	return !slices.Contains([]string{"", "null", "{}"}, string(block))
}

// HasMAC reports whether one of the host's interfaces has a MAC, given in lower case.
func (h *Host) HasMAC(mac string) bool {
	return slices.ContainsFunc(h.Interfaces, func(i Interface) bool { return i.MACAddress == mac })
}
