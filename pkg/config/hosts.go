package config

import (
	"cmp"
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
	c.normalizeHosts(c.Agent.Hosts)
	c.Hosts = c.Agent.Hosts
	if len(c.Hosts) == 0 {
		c.Hosts = c.convertBareMetalHosts()
	} else if len(c.Install.bareMetalHosts()) > 0 {
		c.advise(idNoEffect, inInstall("platform.baremetal.hosts"),
			"these hosts have no effect on the cluster, and their BMCs serve only for booting, because "+AgentConfigFile+" lists hosts",
			"describe the hosts in one file")
	}
}

func (ic *InstallConfig) bareMetalHosts() []BareMetalHost {
	if ic == nil || ic.Platform.BareMetal == nil {
		return nil
	}
	return ic.Platform.BareMetal.Hosts
}

func (c *Config) convertBareMetalHosts() []Host {
	var hosts []Host
	for i, host := range c.Install.bareMetalHosts() {
		hosts = append(hosts, c.convertHost(host, inInstall("platform.baremetal.hosts").index(i)))
	}
	return hosts
}

// normalize replaces the slices that it changes, since a caller's Host may share them.
func (h *Host) normalize() {
	h.BootMACAddress = macaddr.Normalize(h.BootMACAddress)
	h.Interfaces = slices.Clone(h.Interfaces)
	for i := range h.Interfaces {
		h.Interfaces[i].MACAddress = macaddr.Normalize(h.Interfaces[i].MACAddress)
	}
	h.parsed = h.Network()
	h.NetworkConfig = nil
	if h.parsed != nil {
		h.NetworkConfig = h.parsed.JSON()
	}
	h.parsedJSON = string(h.NetworkConfig)
}

// Network returns the parsed NetworkConfig, or nil for DHCP.
func (h *Host) Network() *nmstate.State {
	switch {
	case h.parsed != nil && h.parsedJSON == string(h.NetworkConfig):
		return h.parsed
	case !isSet(h.NetworkConfig):
		return nil
	}
	return nmstate.Parse(h.NetworkConfig)
}

func (c *Config) convertHost(from BareMetalHost, at field) Host {
	host := Host{Hostname: from.Name, Role: from.Role, NetworkConfig: from.NetworkConfig, BMC: from.BMC,
		BootMACAddress: from.BootMACAddress, at: at}
	if from.RootDeviceHints != nil {
		host.RootDeviceHints = *from.RootDeviceHints
	}
	host.normalize()
	c.written[at.key("hostname")] = at.key("name")
	add := func(name, mac string, written field) {
		c.written[at.key("interfaces").index(len(host.Interfaces)).key("macAddress")] = written
		host.Interfaces = append(host.Interfaces, Interface{Name: name, MACAddress: mac})
	}
	for _, link := range host.links() {
		// A bond or VLAN borrows the MAC of a NIC.
		if link.MAC != "" && isNIC(link) {
			add(link.Name, link.MAC, at.key("networkConfig."+link.Path+".mac-address"))
		}
	}
	if len(host.Interfaces) == 0 {
		add("boot", host.BootMACAddress, at.key("bootMACAddress"))
	}
	return host
}

func isNIC(link nmstate.Interface) bool { return link.Type == "ethernet" }

func (h *Host) links() []nmstate.Interface {
	if network := h.Network(); network != nil {
		return network.Interfaces()
	}
	return nil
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
	if network := h.Network(); network != nil {
		return network.DNSServers()
	}
	return nil
}

// MACs returns the MAC addresses of the host's interfaces, in lower case with colons.
func (h *Host) MACs() []string {
	var macs []string
	for _, nic := range h.Interfaces {
		macs = append(macs, macaddr.Normalize(nic.MACAddress))
	}
	return macs
}

func (h *Host) hasAddress(address netip.Addr) bool {
	return slices.ContainsFunc(h.addresses(), func(a nmstate.Address) bool { return a.Prefix.Addr() == address })
}

// RendezvousIP returns the address of the host that runs the installer: the
// given one, or else the first static address of a host that is not a worker.
func (c *Config) RendezvousIP() (netip.Addr, error) { return c.withHostsResolved().rendezvousIP() }

func (c *Config) rendezvousIP() (netip.Addr, error) {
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
	return netip.Addr{},
		errors.New("there is no rendezvousIP, and no control-plane host has a static address in its networkConfig to take it from")
}

// NTPSources returns the time servers of both files, or those of the manifests.
func (c *Config) NTPSources() []string {
	if c.given != nil {
		return c.given.NTPSources()
	}
	sources := cmp.Or(c.Agent, &AgentConfig{}).AdditionalNTPSources
	if c.Install != nil && c.Install.Platform.BareMetal != nil {
		sources = slices.Concat(sources, c.Install.Platform.BareMetal.AdditionalNTPServers)
	}
	return distinct(mapped(sources, normalizeHost))
}

// isSet reports whether a free-form block has content.
func isSet(block json.RawMessage) bool {
	return len(block) > 0 && string(block) != "null" && string(block) != "{}"
}

// HasMAC reports whether one of the host's interfaces has a MAC address, in any notation.
func (h *Host) HasMAC(mac string) bool {
	mac = macaddr.Normalize(mac)
	return slices.ContainsFunc(h.Interfaces, func(i Interface) bool { return macaddr.Normalize(i.MACAddress) == mac })
}
