package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

func (c *checker) checkBareMetal(p *BareMetal, at field) {
	c.oneOf(at.key("provisioningNetwork"), p.ProvisioningNetwork, provisioningManaged, provisioningUnmanaged, provisioningDisabled)
	for key, text := range map[string]string{
		"clusterProvisioningIP":   p.ClusterProvisioningIP,
		"bootstrapProvisioningIP": p.BootstrapProvisioningIP,
	} {
		if text != "" {
			c.address(at.key(key), text)
		}
	}
	for i, server := range p.AdditionalNTPServers {
		c.ntpSource(at.key("additionalNTPServers").index(i), server)
	}
	if p.LoadBalancer.IsUserManaged() {
		c.needs(c.release.HasUserLoadBalancer(), at.key("loadBalancer.type"), "a UserManaged load balancer", "4.19")
	}
	c.checkDNSRecordsType(at, p.DNSRecordsType)
	c.checkIgnoredBareMetal(p, at)
	if !slices.ContainsFunc(p.Hosts, func(h BareMetalHost) bool { return h.BMC.Address != "" }) {
		return
	}
	c.checkBMCs(p, at.key("hosts"))
	if p.ProvisioningNetwork != provisioningDisabled {
		c.checkProvisioningNetwork(p, at)
	} else if address, err := netip.ParseAddr(p.ClusterProvisioningIP); err == nil {
		if _, ok := networkContaining(c.Install.Networking.machinePrefixes(), address); !ok {
			c.fail(idProvisioningNetwork, at.key("clusterProvisioningIP"),
				fmt.Sprintf("%s is outside the machine networks, and there is no provisioning network", address), "remove it")
		}
	}
}

func (c *checker) checkIgnoredBareMetal(p *BareMetal, at field) {
	c.noEffect(at, "defaultMachinePlatform", "libvirtURI", "bootstrapProvisioningIP", "bootstrapExternalStaticIP",
		"bootstrapExternalStaticGateway", "bootstrapExternalStaticDNS", "bootstrapOSImage", "clusterOSImage",
		"externalMACAddress", "provisioningMACAddress", "externalBridge", "provisioningBridge", "provisioningNetworkGateway", "bmcVerifyCA")
	if len(c.Agent.Hosts) == 0 {
		for i, host := range p.Hosts {
			entry := at.key("hosts").index(i)
			if c.oneOf(entry.key("bootMode"), host.BootMode, "UEFI", "UEFISecureBoot", "legacy") && host.BootMode != "UEFI" {
				c.noEffect(entry, "bootMode")
			}
			c.noEffect(entry, "hardwareProfile")
		}
	}
	if c.release.HasBMCOverrides() {
		return
	}
	lost := []field{
		at.key("clusterProvisioningIP"), at.key("provisioningNetworkInterface"),
		at.key("provisioningNetworkCIDR"), at.key("provisioningDHCPRange"),
	}
	for _, host := range c.Hosts {
		lost = append(lost, host.at.key("bmc"))
	}
	for _, setting := range lost {
		if c.has(setting) {
			c.advise(idNoEffect, setting,
				fmt.Sprintf("this does not reach the cluster: release %s does not support it", c.release),
				"use 4.15 or later, or set it after the install")
		}
	}
}

// virtualMediaDrivers boot a host without a provisioning network.
var virtualMediaDrivers = []string{"redfish-virtualmedia", "idrac-virtualmedia", "ilo5-virtualmedia", "redfish-uefihttp"}

func (c *checker) checkBMCs(p *BareMetal, list field) {
	seen := map[string]field{}
	for i, host := range p.Hosts {
		at, address := list.index(i).key("bmc"), host.BMC.Address
		c.required(at.key("username"), host.BMC.Username)
		c.required(at.key("password"), string(host.BMC.Password))
		if !c.required(at.key("address"), address) {
			continue
		}
		unique(seen, address, at.key("address"), func(first field) {
			c.fail(idBMC, at.key("address"), fmt.Sprintf("%q is also in %s", redactURL(address), c.where(first)),
				"give each host its own BMC")
		})
		scheme, _, _ := strings.Cut(address, ":")
		driver, _, _ := strings.Cut(scheme, "+")
		if p.ProvisioningNetwork == provisioningDisabled && !slices.Contains(virtualMediaDrivers, driver) {
			c.fail(idBMC, at.key("address"),
				fmt.Sprintf("%q needs a provisioning network, and that is Disabled", redactURL(address)),
				"use redfish-virtualmedia:// or idrac-virtualmedia://")
		}
	}
}

func (c *checker) checkProvisioningNetwork(p *BareMetal, at field) {
	cidr := at.key("provisioningNetworkCIDR")
	network, ok := c.network(cidr, p.ProvisioningNetworkCIDR)
	if !ok {
		return
	}
	if slices.ContainsFunc(c.Install.Networking.machinePrefixes(), network.Overlaps) {
		c.fail(idProvisioningNetwork, cidr, fmt.Sprintf("%s overlaps a machine network", network),
			"move it, or set provisioningNetwork: Disabled")
	}
	if p.ProvisioningNetwork == provisioningManaged && network.Addr().Is6() && network.Bits() < 64 {
		c.fail(idProvisioningNetwork, cidr, fmt.Sprintf("%s is too large to be managed", network), "use /64 or longer")
	}
	clusterIP, err := netip.ParseAddr(p.ClusterProvisioningIP)
	if err == nil && !network.Contains(clusterIP) {
		c.fail(idProvisioningNetwork, at.key("clusterProvisioningIP"),
			fmt.Sprintf("%s is outside the provisioning network %s", clusterIP, network), "use an address in it")
	}
	if p.ProvisioningDHCPRange == "" {
		return
	}
	bootstrapIP, _ := netip.ParseAddr(p.BootstrapProvisioningIP)
	pool, err := netipx.ParseIPRange(strings.Replace(p.ProvisioningDHCPRange, ",", "-", 1))
	switch {
	case err != nil || !strings.Contains(p.ProvisioningDHCPRange, ",") || !network.Contains(pool.From()) || !network.Contains(pool.To()):
		c.fail(idProvisioningNetwork, at.key("provisioningDHCPRange"),
			fmt.Sprintf("%q is not a range in %s", p.ProvisioningDHCPRange, network),
			"write the first and last address with a comma between")
	case pool.Contains(clusterIP) || pool.Contains(bootstrapIP):
		c.fail(idProvisioningNetwork, at.key("provisioningDHCPRange"),
			fmt.Sprintf("%q contains clusterProvisioningIP %s or bootstrapProvisioningIP %s", p.ProvisioningDHCPRange,
				clusterIP, bootstrapIP), "start the range after them")
	}
}

// isHostAddress is false for the network and broadcast addresses of an IPv4 network.
func isHostAddress(network netip.Prefix, address netip.Addr) bool {
	return !address.Is4() || network.Bits() > 30 || address != network.Masked().Addr() && address != netipx.PrefixLastIP(network)
}
