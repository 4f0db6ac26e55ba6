package config

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/lazy"
)

var tagID = lazy.Regexp(`^urn:vmomi:InventoryServiceTag:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}:GLOBAL$`)

// HasCredentials reports whether any part of an account is given.
func (v VCenter) HasCredentials() bool {
	return v.Server != "" || v.Username != "" || v.Password != "" || len(v.Datacenters) > 0
}

func (c *checker) checkVSphere(p *VSphere, at field) {
	var servers []string
	for i, vcenter := range p.VCenters {
		if !vcenter.HasCredentials() {
			continue
		}
		entry := at.key("vcenters").index(i)
		servers = append(servers, vcenter.Server)
		if !c.release.HasVCenterCredentials() {
			c.advise(idNoEffect, entry,
				fmt.Sprintf("this has no effect: release %s does not support a vCenter account", c.release),
				"use 4.15 or later, or configure the vSphere connection after the install")
		}
		for _, part := range [][2]string{
			{"server", vcenter.Server}, {"user", vcenter.Username},
			{"password", string(vcenter.Password)}, {"datacenters", strings.Join(vcenter.Datacenters, "")},
		} {
			if part[1] == "" {
				c.fail(idRequired, entry.key(part[0]), "this is required once any of the vCenter's credentials is given",
					"set all of server, user, password and datacenters, or none")
			}
		}
		if vcenter.Server != "" {
			c.hostOrIP(entry.key("server"), vcenter.Server)
		}
	}
	names := map[string]field{}
	for i, domain := range p.FailureDomains {
		entry := at.key("failureDomains").index(i)
		if len(servers) > 0 && domain.Topology.Folder == "" {
			c.fail(idRequired, entry.key("topology.folder"), "the folder is required with vCenter credentials",
				"add the path of the folder that holds the machines")
		}
		if domain.Name != generatedFailureDomain {
			c.checkFailureDomain(domain, servers, entry)
			c.checkDatacenter(p.VCenters, domain, entry.key("topology.datacenter"))
			unique(names, domain.Name, entry, func(field) {
				c.fail(idVSphere, entry.key("name"), fmt.Sprintf("there are two failure domains named %q", domain.Name), "rename one")
			})
		}
	}
	c.oneOf(at.key("diskType"), p.DiskType, "thin", "thick", "eagerZeroedThick")
	if p.NodeNetworking != nil {
		c.checkNodeNetwork(p, p.NodeNetworking.External, at.key("nodeNetworking.external"))
		c.checkNodeNetwork(p, p.NodeNetworking.Internal, at.key("nodeNetworking.internal"))
	}
	c.checkDNSRecordsType(at, p.DNSRecordsType)
	c.noEffect(at, "clusterOSImage", "defaultMachinePlatform", "diskType", "loadBalancer", "hosts", "nodeNetworking")
}

func (c *checker) checkFailureDomain(domain VSphereFailureDomain, servers []string, at field) {
	t, topology := domain.Topology, at.key("topology")
	for _, part := range [][2]string{
		{"name", domain.Name}, {"region", domain.Region}, {"zone", domain.Zone}, {"topology.datacenter", t.Datacenter},
		{"topology.computeCluster", t.ComputeCluster}, {"topology.datastore", t.Datastore},
		{"topology.networks", strings.Join(t.Networks, "")},
	} {
		c.required(at.key(part[0]), part[1])
	}
	if c.required(at.key("server"), domain.Server) && !slices.Contains(servers, domain.Server) {
		c.fail(idVSphere, at.key("server"), fmt.Sprintf("%q is not in vcenters", domain.Server), "add that vCenter, or correct the name")
	}
	for _, p := range t.paths() {
		datacenter, _, found := strings.Cut(*p.value, "/"+p.kind+"/")
		if *p.value != "" && (!found || !strings.Contains(datacenter, t.Datacenter)) {
			c.fail(idVSphere, topology.key(p.key), fmt.Sprintf("%q is not a path in datacenter %q", *p.value, t.Datacenter),
				fmt.Sprintf("write /%s/%s/<name>", t.Datacenter, p.kind))
		}
	}
	if t.ComputeCluster != "" && !strings.HasPrefix(path.Clean(t.ResourcePool), path.Clean(t.ComputeCluster)+"/") {
		c.fail(idVSphere, topology.key("resourcePool"), fmt.Sprintf("%q is not under the cluster", t.ResourcePool),
			"write "+t.ComputeCluster+"/Resources/<name>")
	}
	if len(t.TagIDs) > 10 {
		c.fail(idVSphere, topology.key("tagIDs"), fmt.Sprintf("there are %d tags", len(t.TagIDs)), "list at most 10")
	}
	for i, id := range t.TagIDs {
		if !tagID().MatchString(id) {
			c.fail(idVSphere, topology.key("tagIDs").index(i), fmt.Sprintf("%q is not a tag id", id),
				"write urn:vmomi:InventoryServiceTag:<uuid>:GLOBAL")
		}
	}
	c.checkZoneTypes(domain, at)
	c.noEffect(at, "regionType", "zoneType", "topology.template", "topology.tagIDs", "topology.hostGroup")
}

func (c *checker) checkDatacenter(vcenters []VCenter, domain VSphereFailureDomain, at field) {
	name := domain.Topology.Datacenter
	for _, vcenter := range vcenters {
		if vcenter.Server == domain.Server && name != "" && len(vcenter.Datacenters) > 0 && !slices.Contains(vcenter.Datacenters, name) {
			c.mayFail(idVSphere, at, fmt.Sprintf("%q is not among the datacenters of vCenter %s", name, vcenter.Server),
				"add it there, or correct the name")
		}
	}
}

func (c *checker) checkZoneTypes(domain VSphereFailureDomain, at field) {
	c.oneOf(at.key("regionType"), domain.RegionType, "Datacenter", "ComputeCluster")
	c.oneOf(at.key("zoneType"), domain.ZoneType, "ComputeCluster", "HostGroup")
	switch {
	case (domain.RegionType == "") != (domain.ZoneType == ""):
		c.fail(idVSphere, at, "only one of regionType and zoneType is set", "set both, or neither")
	case domain.RegionType == "ComputeCluster" && domain.ZoneType != "HostGroup":
		c.fail(idVSphere, at.key("zoneType"), "the zones of a ComputeCluster region are host groups", "use HostGroup")
	case domain.ZoneType == "HostGroup":
		c.required(at.key("topology.hostGroup"), domain.Topology.HostGroup)
	}
}

func (c *checker) checkNodeNetwork(p *VSphere, n VSphereNodeNetwork, at field) {
	for key, list := range map[string][]string{
		"networkSubnetCidr":        n.NetworkSubnetCIDR,
		"excludeNetworkSubnetCidr": n.ExcludeNetworkSubnetCIDR,
	} {
		for i, cidr := range list {
			if _, err := netip.ParsePrefix(cidr); err != nil {
				c.network(at.key(key).index(i), cidr)
			}
		}
	}
	if n.Network != "" &&
		!slices.ContainsFunc(p.FailureDomains,
			func(d VSphereFailureDomain) bool { return slices.Contains(d.Topology.Networks, n.Network) }) {
		c.fail(idVSphere, at.key("network"), fmt.Sprintf("%q is in no failure domain", n.Network), "use a name from topology.networks")
	}
}

// checkPoolPlatform applies the rules of a pool's own platform block. Only vsphere has any.
func (c *checker) checkPoolPlatform(platform string, block json.RawMessage, at field) {
	p := c.Install.Platform.VSphere
	if platform != PlatformVSphere || p == nil {
		return
	}
	var pool struct {
		CPUs, CoresPerSocket, MemoryMB int
		OSDisk                         struct{ DiskSizeGB int }
		Zones                          []string
	}
	if json.Unmarshal(block, &pool) != nil {
		c.fail(idValue, at, "cpus, coresPerSocket, memoryMB and osDisk.diskSizeGB must be numbers, and zones a list",
			"correct or remove the block")
	}
	if min(pool.CPUs, pool.CoresPerSocket, pool.MemoryMB, pool.OSDisk.DiskSizeGB) < 0 {
		c.fail(idValue, at, "a size is negative", "correct or remove the block")
	}
	if pool.CPUs > 0 && pool.CoresPerSocket > 0 && pool.CPUs%pool.CoresPerSocket != 0 {
		c.fail(idValue, at.key("cpus"),
			fmt.Sprintf("%d is not a multiple of coresPerSocket, %d", pool.CPUs, pool.CoresPerSocket), "correct or remove the block")
	}
	for i, zone := range pool.Zones {
		if !slices.ContainsFunc(p.FailureDomains, func(d VSphereFailureDomain) bool { return d.Name == zone }) {
			c.fail(idValue, at.key("zones").index(i), fmt.Sprintf("no failure domain is named %q", zone), "use a name from failureDomains")
		}
	}
}
