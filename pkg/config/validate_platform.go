package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const platformRemedy = "bareboot installs on baremetal, none, external, vsphere and nutanix: set one of those"

var cloudPlatforms = []string{"aws", "azure", "gcp", "ibmcloud", "openstack", "ovirt", "powervs", "powervc", "alibabacloud", "libvirt"}

func (c *checker) checkPlatform() {
	p, at := c.Install.Platform, inInstall("platform")
	for _, cloud := range cloudPlatforms {
		if c.has(at.key(cloud)) {
			c.fail(idPlatform, at.key(cloud), "this is a cloud platform", platformRemedy)
			return
		}
	}
	switch names := p.names(); {
	case len(names) == 0:
		c.fail(idPlatform, at, "no platform is set (an empty one is written as in none: {})", platformRemedy)
		return
	case len(names) > 1:
		c.fail(idPlatform, at, "there are several platforms: "+strings.Join(names, ", "), "keep one")
		return
	}
	at = at.key(p.Name())
	switch {
	case p.BareMetal != nil:
		c.checkVIPs(at, p.BareMetal.LoadBalancer)
		c.checkBareMetal(p.BareMetal, at)
	case p.VSphere != nil:
		c.checkVIPs(at, p.VSphere.LoadBalancer)
		c.checkVSphere(p.VSphere, at)
	case p.Nutanix != nil:
		c.checkVIPs(at, p.Nutanix.LoadBalancer)
		c.checkNutanix(p.Nutanix, at)
	case p.External != nil:
		manager := at.key("cloudControllerManager")
		if c.oneOf(manager, p.External.CloudControllerManager, "External") && p.External.PlatformName == "oci" &&
			p.External.CloudControllerManager == "" {
			c.fail(idRequired, manager, "platform oci needs an external cloud controller manager", "add cloudControllerManager: External")
		}
		c.checkCloudControllerManifests(p.External, manager)
		if p.External.CloudControllerManager != "" && !c.release.HasExternalCloudController() {
			c.willFail(idServiceRefuses, manager, fmt.Sprintf("the service of release %s refuses this key", c.release),
				"use 4.14.11 or later")
		}
		if p.External.PlatformName != "oci" && !c.release.HasAnyExternalPlatform() {
			c.willFail(idServiceRefuses, at.key("platformName"),
				fmt.Sprintf("release %s supports no external platform other than oci", c.release), "use platform none, or 4.16 or later")
		}
	}
}

// IsUserManaged reports whether the user serves the VIPs. It is false for nil.
func (lb *LoadBalancer) IsUserManaged() bool { return lb != nil && lb.Type == "UserManaged" }

func (c *checker) checkVIPs(platform field, lb *LoadBalancer) {
	if lb != nil {
		c.oneOf(platform.key("loadBalancer.type"), lb.Type, "OpenShiftManagedDefault", "UserManaged")
	}
	report := c.fail
	if lb.IsUserManaged() {
		report = c.willFail // openshift-install checks no such VIP, but the service does
	}
	// Only baremetal tells the service who manages the load balancer.
	mayShare := lb.IsUserManaged() && c.Install.Platform.BareMetal != nil
	api, ingress := c.Install.Platform.VIPs()
	apiVIPs := c.vipList(platform.key("apiVIPs"), api)
	ingressVIPs := c.vipList(platform.key("ingressVIPs"), ingress)
	machineNetworks := c.Install.Networking.machinePrefixes()
	for key, vips := range map[string][]netip.Addr{"apiVIPs": apiVIPs, "ingressVIPs": ingressVIPs} {
		for i, vip := range vips {
			network, ok := networkContaining(machineNetworks, vip)
			switch at := platform.key(key).index(i); {
			case !ok && len(machineNetworks) > 0:
				report(idVIP, at, fmt.Sprintf("%s is outside the machine networks %v", vip, machineNetworks),
					"use a free address in one, or correct networking.machineNetwork")
			case key == "ingressVIPs" && slices.Contains(apiVIPs, vip) && !mayShare:
				report(idVIP, at, fmt.Sprintf("%s is also an API VIP", vip), "give each its own address")
			case !ok || isHostAddress(network, vip):
			case vip == network.Addr():
				c.mayFail(idServiceRefuses, at, fmt.Sprintf("%s is the first address of %s, which many systems cannot reach", vip, network),
					"use another")
			default:
				c.willFail(idServiceRefuses, at, fmt.Sprintf("the service refuses %s, the broadcast address of %s", vip, network),
					"use another")
			}
		}
	}
	if len(apiVIPs) > 0 && len(ingressVIPs) > 0 && len(apiVIPs) != len(ingressVIPs) {
		c.willFail(idServiceRefuses, platform.key("ingressVIPs"),
			fmt.Sprintf("the service refuses %d API VIPs with %d for ingress", len(apiVIPs), len(ingressVIPs)),
			"give both the same families")
	}
}

// vipList returns the addresses, or none if any is wrong.
func (c *checker) vipList(at field, list []string) []netip.Addr {
	var vips []netip.Addr
	for i, text := range list {
		if vip, ok := c.address(at.index(i), text); ok {
			vips = append(vips, vip)
		}
	}
	services := c.Install.Networking.ServiceNetwork
	switch {
	case len(list) == 0:
		c.fail(idRequired, at, "platform "+c.Install.Platform.Name()+" needs this", "list a free address of the machine network")
	case len(vips) != len(list):
		return nil
	case len(vips) > 2 || len(vips) == 2 && vips[0].Is4() == vips[1].Is4():
		c.fail(idVIP, at, fmt.Sprintf("there are %d addresses", len(vips)), "list one, or one of each family")
	case len(services) == 2 && vips[0].Is6() != strings.Contains(services[0], ":"):
		c.fail(idVIP, at.index(0), fmt.Sprintf("%s is not of the family that comes first in the networks", vips[0]),
			"list the VIPs in the order of the networks")
	}
	return vips
}

func (c *checker) checkNutanix(p *Nutanix, at field) {
	endpoint := func(e PrismEndpoint, at field) {
		if c.required(at.key("address"), e.Address) {
			c.hostOrIP(at.key("address"), e.Address)
		}
		if e.Port < 1 || e.Port > 65535 {
			c.fail(idValue, at.key("port"), fmt.Sprintf("%d is not a port", e.Port), "use a number from 1 to 65535; Prism has 9440")
		}
	}
	endpoint(p.PrismCentral.Endpoint, at.key("prismCentral.endpoint"))
	c.required(at.key("prismCentral.username"), p.PrismCentral.Username)
	c.required(at.key("prismCentral.password"), string(p.PrismCentral.Password))
	if len(p.PrismElements) != 1 {
		c.fail(idValue, at.key("prismElements"), fmt.Sprintf("there are %d Prism Elements", len(p.PrismElements)), "list exactly one")
	}
	for i, element := range p.PrismElements {
		c.required(at.key("prismElements").index(i).key("uuid"), element.UUID)
		endpoint(element.Endpoint, at.key("prismElements").index(i).key("endpoint"))
	}
	if len(p.SubnetUUIDs) < 1 || len(p.SubnetUUIDs) > 32 {
		c.fail(idValue, at.key("subnetUUIDs"), fmt.Sprintf("there are %d subnets", len(p.SubnetUUIDs)), "list 1 to 32")
	}
	seen := map[string]field{}
	for i, id := range p.SubnetUUIDs {
		entry := at.key("subnetUUIDs").index(i)
		c.required(entry, id)
		unique(seen, id, entry, func(field) { c.fail(idValue, entry, fmt.Sprintf("%q is listed twice", id), "remove one") })
	}
	c.checkDNSRecordsType(at, p.DNSRecordsType)
	c.noEffect(at, "clusterOSImage", "preloadedOSImageName", "defaultMachinePlatform", "loadBalancer",
		"prismAPICallTimeout", "failureDomains")
}

func (c *checker) checkDNSRecordsType(platform field, value string) {
	at := platform.key("dnsRecordsType")
	if c.oneOf(at, value, "Internal", "External") && value == "External" && c.gated(at, "OnPremDNSRecords") {
		c.noEffect(at, "")
	}
}
