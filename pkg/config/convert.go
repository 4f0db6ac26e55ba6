package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// convertInstallConfig moves deprecated forms to their successors.
func (c *loader) convertInstallConfig() {
	ic := c.Install
	switch ic.APIVersion {
	case "v1", "v1beta3", "v1beta4":
		ic.APIVersion = "v1"
	case "":
		c.fail(idConversion, inInstall("apiVersion"), "a value is required", "add apiVersion: v1")
	default:
		c.fail(idConversion, inInstall("apiVersion"), fmt.Sprintf("%q is not a supported apiVersion", ic.APIVersion), "use v1")
	}
	ic.Networking = cmp.Or(ic.Networking, &Networking{})
	c.convertNetworking(ic.Networking)
	if len(ic.DeprecatedImageContentSources) > 0 && len(ic.ImageDigestSources) > 0 {
		c.fail(idValue, inInstall("imageContentSources"), "imageDigestSources is set as well", "move these entries there")
	} else if c.replaces(inInstall(""), "imageDigestSources", "imageContentSources", len(ic.ImageDigestSources) == 0) {
		for _, old := range ic.DeprecatedImageContentSources {
			ic.ImageDigestSources = append(ic.ImageDigestSources, ImageDigestSource{Source: old.Source, Mirrors: old.Mirrors})
		}
	}
	at := inInstall("platform." + ic.Platform.Name())
	convertVIPs := func(api, ingress *string, apis, ingresses *[]string) {
		c.convertVIP(at, "apiVIP", api, apis)
		c.convertVIP(at, "ingressVIP", ingress, ingresses)
	}
	if p := ic.Platform.BareMetal; p != nil {
		convertVIPs(&p.DeprecatedAPIVIP, &p.DeprecatedIngressVIP, &p.APIVIPs, &p.IngressVIPs)
		c.convertBareMetal(at, p)
	} else if p := ic.Platform.VSphere; p != nil {
		convertVIPs(&p.DeprecatedAPIVIP, &p.DeprecatedIngressVIP, &p.APIVIPs, &p.IngressVIPs)
		c.convertVSphere(at, p)
	} else if p := ic.Platform.Nutanix; p != nil {
		convertVIPs(&p.DeprecatedAPIVIP, &p.DeprecatedIngressVIP, &p.APIVIPs, &p.IngressVIPs)
	}
}

// replaces reports a deprecated key, and returns whether its value is to be
// used because its successor is empty.
func (c *loader) replaces(parent field, successor, deprecated string, successorIsEmpty bool) bool {
	old := parent.key(deprecated)
	if !c.has(old) {
		return false
	}
	name, _, _ := strings.Cut(successor, "[")
	if !successorIsEmpty {
		c.advise(idDeprecated, old, "this is deprecated, and "+name+" is used in its place", "remove it")
		return false
	}
	c.advise(idDeprecated, old, "this is deprecated", "use "+name)
	c.written[parent.key(successor)] = c.asWritten(old)
	return true
}

func (c *loader) convertNetworking(n *Networking) {
	at := inInstall("networking")
	if c.replaces(at, "networkType", "type", n.NetworkType == "") {
		n.NetworkType = n.DeprecatedType
	}
	if c.replaces(at, "machineNetwork[0].cidr", "machineCIDR", len(n.MachineNetwork) == 0) {
		n.MachineNetwork = []MachineNetwork{{CIDR: n.DeprecatedMachineCIDR}}
	}
	if c.replaces(at, "serviceNetwork[0]", "serviceCIDR", len(n.ServiceNetwork) == 0) {
		n.ServiceNetwork = []string{n.DeprecatedServiceCIDR}
	}
	if c.replaces(at, "clusterNetwork", "clusterNetworks", len(n.ClusterNetwork) == 0) {
		n.ClusterNetwork = n.DeprecatedClusterNetworks
	}
	n.DeprecatedType, n.DeprecatedMachineCIDR, n.DeprecatedServiceCIDR, n.DeprecatedClusterNetworks = "", "", "", nil
	for i := range n.ClusterNetwork {
		entry := &n.ClusterNetwork[i]
		prefix, err := netip.ParsePrefix(entry.CIDR)
		if c.replaces(at.key("clusterNetwork").index(i), "hostPrefix", "hostSubnetLength", entry.HostPrefix == 0) && err == nil {
			entry.HostPrefix = int32(prefix.Addr().BitLen()) - entry.DeprecatedHostSubnetLength
		}
		entry.DeprecatedHostSubnetLength = 0
	}
}

func (c *loader) convertVIP(platform field, key string, single *string, list *[]string) {
	if *single != "" && len(*list) > 0 && !slices.Contains(*list, *single) {
		c.fail(idConversion, platform.key(key), fmt.Sprintf("%q is not in %ss", *single, key), "remove "+key+", which is deprecated")
	} else if *single != "" && c.replaces(platform, key+"s[0]", key, len(*list) == 0) {
		*list = []string{*single}
	}
	*single = ""
}

func (c *loader) convertBareMetal(at field, p *BareMetal) {
	if p.DeprecatedProvisioningDHCPExternal &&
		c.replaces(at, "provisioningNetwork", "provisioningDHCPExternal", p.ProvisioningNetwork == "") {
		p.ProvisioningNetwork = provisioningUnmanaged
	}
	old := p.DeprecatedProvisioningHostIP
	if old != "" && p.ClusterProvisioningIP != "" && old != p.ClusterProvisioningIP {
		c.fail(idConversion, at.key("provisioningHostIP"), fmt.Sprintf("%q differs from clusterProvisioningIP", old),
			"remove it: it is deprecated")
	} else if c.replaces(at, "clusterProvisioningIP", "provisioningHostIP", p.ClusterProvisioningIP == "") {
		p.ClusterProvisioningIP = old
	}
}

const generatedFailureDomain = "generated-failure-domain"

func (c *loader) convertVSphere(at field, p *VSphere) {
	var usesVCenter, usesTopology bool
	for _, pair := range [][2]string{{"server", "vCenter"}, {"user", "username"}, {"password", "password"}, {"datacenters", "datacenter"}} {
		usesVCenter = c.replaces(at, "vcenters[0]."+pair[0], pair[1], len(p.VCenters) == 0) || usesVCenter
	}
	for _, pair := range [][2]string{
		{"computeCluster", "cluster"}, {"datastore", "defaultDatastore"},
		{"networks", "network"}, {"folder", "folder"}, {"resourcePool", "resourcePool"},
	} {
		usesTopology = c.replaces(at, "failureDomains[0].topology."+pair[0], pair[1], len(p.FailureDomains) == 0) || usesTopology
	}
	if usesVCenter {
		p.addDeprecatedVCenter()
	}
	for i := range p.FailureDomains {
		for _, key := range p.FailureDomains[i].Topology.expandPaths() {
			c.advise(idDeprecated, at.key("failureDomains").index(i).key("topology."+key), "a bare name is deprecated",
				"write the whole path, from /<datacenter>/")
		}
	}
	if len(p.FailureDomains) == 0 && (usesTopology || len(p.VCenters) > 0) {
		domain := VSphereFailureDomain{Name: generatedFailureDomain, Region: "generated-region", Zone: "generated-zone",
			Topology: VSphereTopology{
				Datacenter: p.DeprecatedDatacenter, ComputeCluster: p.DeprecatedCluster, Datastore: p.DeprecatedDefaultDatastore,
				Networks: []string{p.DeprecatedNetwork}, Folder: p.DeprecatedFolder, ResourcePool: p.DeprecatedResourcePool,
			}}
		if len(p.VCenters) > 0 {
			domain.Server = p.VCenters[0].Server
		}
		domain.Topology.expandPaths()
		p.FailureDomains = []VSphereFailureDomain{domain}
	}
}

func (p *VSphere) addDeprecatedVCenter() {
	vcenter := VCenter{Server: p.DeprecatedVCenter, Port: 443, Username: p.DeprecatedUsername, Password: p.DeprecatedPassword}
	datacenters := []string{p.DeprecatedDatacenter}
	for i := range p.FailureDomains {
		domain := &p.FailureDomains[i]
		domain.Server = cmp.Or(domain.Server, vcenter.Server)
		domain.Topology.Datacenter = cmp.Or(domain.Topology.Datacenter, p.DeprecatedDatacenter)
		datacenters = append(datacenters, domain.Topology.Datacenter)
	}
	for _, name := range datacenters {
		if name != "" && !slices.Contains(vcenter.Datacenters, name) {
			vcenter.Datacenters = append(vcenter.Datacenters, name)
		}
	}
	p.VCenters = []VCenter{vcenter}
}

type inventoryPath struct {
	key, kind string
	value     *string
}

func (t *VSphereTopology) paths() []inventoryPath {
	return []inventoryPath{
		{"computeCluster", "host", &t.ComputeCluster}, {"datastore", "datastore", &t.Datastore},
		{"folder", "vm", &t.Folder},
	}
}

// expandPaths turns bare names into inventory paths, and returns their keys.
func (t *VSphereTopology) expandPaths() (expanded []string) {
	for _, p := range t.paths() {
		if *p.value != "" && !path.IsAbs(*p.value) {
			*p.value = "/" + t.Datacenter + "/" + p.kind + "/" + *p.value
			expanded = append(expanded, p.key)
		}
	}
	return expanded
}
