package config

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/arch"
)

// Workers returns the number of workers over all compute pools.
func (ic *InstallConfig) Workers() int {
	total := 0
	for i := range ic.Compute {
		total += ic.Compute[i].Count()
	}
	return total
}

func (ic *InstallConfig) nodeCount() int {
	return ic.ControlPlane.Count() + ic.Arbiter.Count() + ic.Workers()
}

func (c *checker) checkPools() {
	ic := c.Install
	c.checkPool(ic.ControlPlane, inInstall("controlPlane"))
	if ic.Arbiter != nil {
		c.checkPool(ic.Arbiter, inInstall("arbiter"))
	}
	names := map[string]field{}
	for i := range ic.Compute {
		pool, at := &ic.Compute[i], inInstall("compute").index(i)
		c.checkPool(pool, at)
		if pool.Name != RoleWorker {
			c.fail(idValue, at.key("name"), fmt.Sprintf("%q is not allowed", pool.Name), `name the pool "worker"`)
		}
		unique(names, pool.Name, at, func(field) {
			c.fail(idValue, at.key("name"), fmt.Sprintf("there are two pools named %q", pool.Name), "merge them")
		})
	}
	name, external := ic.ControlPlane.Architecture, ic.Platform.External
	isAllowedExternal := name == "s390x" && external != nil && external.PlatformName != "oci" && c.release.HasExternalOnS390X()
	if (name == "ppc64le" || name == "s390x") && ic.Platform.None == nil && !isAllowedExternal {
		c.fail(idArchitecture, inInstall("controlPlane.architecture"),
			fmt.Sprintf("%s does not run on platform %s", name, ic.Platform.Name()), "use platform none")
	}
	c.checkControlPlaneSize()
	c.checkArbiter()
	c.checkFencing()
}

func (c *checker) checkPool(pool *MachinePool, at field) {
	if *pool.Replicas < 0 || *pool.Replicas > maxHosts {
		c.fail(idValue, at.key("replicas"), fmt.Sprintf("%d is out of range", *pool.Replicas),
			fmt.Sprintf("use a number from 0 to %d", maxHosts))
	}
	if c.oneOf(at.key("hyperthreading"), pool.Hyperthreading, "Enabled", "Disabled") && pool.Hyperthreading == "Disabled" {
		c.advise(idNoEffect, at.key("hyperthreading"), `"Disabled" has no effect on an agent-based install`,
			"turn hyperthreading off in the firmware")
	}
	c.checkArchitecture(pool, at.key("architecture"))
	for _, name := range slices.Sorted(maps.Keys(pool.Platform)) {
		block := at.key("platform." + name)
		own := c.Install.Platform.Name()
		switch lower := strings.ToLower(name); {
		case string(pool.Platform[name]) == "null":
		case lower != own && own != "" && slices.Contains(append([]string{PlatformBareMetal, PlatformVSphere}, cloudPlatforms...), lower):
			c.fail(idValue, block, "the cluster's platform is "+own, "remove this block")
		case isSet(pool.Platform[name]):
			c.noEffect(block, "")
			c.checkPoolPlatform(lower, pool.Platform[name], block)
		}
	}
	if pool.Management != "" {
		c.fail(idValue, at.key("management"), fmt.Sprintf("%q is set, which only AWS allows", pool.Management), "remove it")
	}
	if pool.Fencing != nil && pool != c.Install.ControlPlane {
		c.fail(idFencing, at.key("fencing"), "only the control plane has fencing", "move it to controlPlane")
	}
	c.checkDiskSetup(pool, at.key("diskSetup"))
}

func (c *checker) checkArchitecture(pool *MachinePool, at field) {
	controlPlane := c.Install.ControlPlane.Architecture
	if pool != c.Install.ControlPlane && pool.Architecture == controlPlane && !c.has(at) {
		return // it is inherited, and was checked there
	}
	if spelling := arch.OCI(pool.Architecture); spelling != pool.Architecture {
		c.fail(idValue, at, fmt.Sprintf("%q is not allowed", pool.Architecture), fmt.Sprintf("did you mean %q?", spelling))
		return
	}
	if !c.oneOf(at, pool.Architecture, "amd64", "arm64", "ppc64le", "s390x") || pool.Architecture == controlPlane {
		return
	}
	message := fmt.Sprintf("%q differs from the control plane's %q", pool.Architecture, controlPlane)
	switch {
	case c.Install.Platform.BareMetal == nil || controlPlane != "amd64" || pool.Architecture != "arm64":
		c.fail(idArchitecture, at, message, "use the same architecture in all pools")
	case pool.Count() > 0:
		c.willFail(idArchitecture, at, message+", and one image boots one architecture",
			"set replicas: 0, and add these nodes to the installed cluster")
	}
}

// block returns the key of the block that the disk's type needs, or "" for an unknown type.
func (d Disk) block() (key string, isSet bool) {
	switch d.Type {
	case "etcd":
		return "etcd", d.Etcd != nil
	case "swap":
		return "swap", d.Swap != nil
	case "user-defined":
		return "userDefined", d.UserDefined != nil
	}
	return "", false
}

func (c *checker) checkDiskSetup(pool *MachinePool, list field) {
	if len(pool.DiskSetup) == 0 {
		return
	}
	if c.gated(list, "MultiDiskSetup") {
		c.advise(idNoEffect, list, "this has no effect: the service has no such field",
			"set up the disks with a MachineConfig in openshift/")
	}
	seen := map[string]field{}
	for i, disk := range pool.DiskSetup {
		at := list.index(i)
		block, hasBlock := disk.block()
		switch {
		case block == "":
		case !hasBlock:
			c.fail(idRequired, at.key(block), fmt.Sprintf("a disk of type %q needs this block", disk.Type), "add it, with a platformDiskID")
		case disk.Type == "etcd" && pool.Name != RoleMaster:
			c.fail(idValue, at.key("type"), "only the master pool has an etcd disk", "move it to controlPlane")
		case block == "userDefined" && len(disk.UserDefined.PlatformDiskID) > 12:
			c.fail(idValue, at.key("userDefined.platformDiskID"),
				fmt.Sprintf("%q is too long", disk.UserDefined.PlatformDiskID), "use at most 12 characters")
		case block != "userDefined":
			unique(seen, disk.Type, at, func(field) {
				c.fail(idValue, at.key("type"), fmt.Sprintf("there are two disks of type %q", disk.Type), "keep one")
			})
		}
	}
}

func (c *checker) checkControlPlaneSize() {
	ic, at := c.Install, inInstall("controlPlane.replicas")
	platform := ic.Platform.Name()
	switch count := ic.ControlPlane.Count(); count {
	case 1:
		if ic.Workers() != 0 {
			c.fail(idTopology, inInstall("compute[0].replicas"),
				fmt.Sprintf("a single node has no workers, and there are %d (3 if compute is left out)", ic.Workers()),
				"add a compute pool named worker with replicas: 0")
		}
		if ic.Platform.hasVIPs() {
			c.fail(idTopology, inInstall("platform."+platform), "a single node does not run on platform "+platform,
				"use platform none or external")
		}
	case 2:
		if platform == PlatformVSphere || platform == PlatformNutanix {
			c.fail(idTopology, at, "2 control-plane nodes do not run on platform "+platform,
				"use 3, or platform baremetal, none or external")
		}
		if ic.Arbiter == nil && len(ic.ControlPlane.credentials()) != 2 {
			c.fail(idTopology, at,
				fmt.Sprintf("2 control-plane nodes need an arbiter or 2 fencing credentials, and there are %d",
					len(ic.ControlPlane.credentials())),
				"use 3 nodes, add an arbiter pool, or list both nodes in controlPlane.fencing.credentials")
		}
	case 3:
	case 4, 5:
		c.needs(c.release.HasLargeControlPlane(), at, fmt.Sprintf("%d control-plane nodes", count), "4.18")
	default:
		c.fail(idTopology, at, fmt.Sprintf("%d is not a valid control plane size", count),
			"use 1, 3, 4 or 5, or 2 with an arbiter or fencing")
	}
}

func (c *checker) checkArbiter() {
	ic, at := c.Install, inInstall("arbiter")
	if ic.Arbiter == nil {
		return
	}
	c.needs(c.release.HasArbiter(), at, "an arbiter", "4.19")
	switch nodes, arbiters := ic.ControlPlane.Count(), ic.Arbiter.Count(); {
	case nodes < 2:
		c.fail(idTopology, at, fmt.Sprintf("an arbiter needs at least 2 control-plane replicas, and there are %d", nodes), "remove arbiter")
	case arbiters < 1 || nodes == 2 && arbiters != 1:
		c.fail(idTopology, at.key("replicas"),
			fmt.Sprintf("%d arbiters are not valid with %d control-plane nodes", arbiters, nodes), "use 1")
	}
}

func (p *MachinePool) credentials() []FencingCredential {
	if p.Fencing == nil {
		return nil
	}
	return p.Fencing.Credentials
}

func (c *checker) checkFencing() {
	pool, at := c.Install.ControlPlane, inInstall("controlPlane.fencing")
	if len(pool.credentials()) == 0 {
		return
	}
	c.needs(c.release.HasFencing(), at, "fencing credentials", "4.22")
	if pool.Count() != 2 || c.Install.Arbiter != nil {
		c.fail(idFencing, at, "only a control plane of 2 nodes without an arbiter has fencing credentials", "remove them")
	}
	seen := map[string]field{}
	for i, credential := range pool.credentials() {
		entry := at.key("credentials").index(i)
		c.required(entry.key("username"), credential.Username)
		c.required(entry.key("password"), string(credential.Password))
		c.oneOf(entry.key("certificateVerification"), credential.CertificateVerification, "Enabled", "Disabled")
		if c.required(entry.key("address"), credential.Address) && !isFencingAddress(credential.Address) {
			c.fail(idFencing, entry.key("address"), fmt.Sprintf("%q is not a Redfish URL", redactURL(credential.Address)),
				"write it as in redfish+https://192.0.2.9/redfish/v1/Systems/1")
		}
		c.checkFencedHost(credential, entry)
		keys := map[string]string{"hostName": credential.HostName, "macAddress": credential.MACAddress, "address": credential.Address}
		for key, value := range keys {
			if value != "" {
				unique(seen, key+value, entry.key(key), func(first field) {
					c.fail(idFencing, entry.key(key), fmt.Sprintf("%q is also in %s", redactURL(value), c.where(first)),
						"give each node its own")
				})
			}
		}
	}
}

func isFencingAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && strings.Contains(address, "redfish") && parsed.Host != "" &&
		(parsed.Port() != "" || strings.Contains(parsed.Scheme, "http") || strings.Contains(parsed.Scheme, "redfish"))
}

func (c *checker) checkFencedHost(credential FencingCredential, at field) {
	switch {
	case credential.HostName != "":
		allNamed := len(c.Hosts) >= c.Install.nodeCount() && !slices.ContainsFunc(c.Hosts, func(h Host) bool { return h.Hostname == "" })
		if allNamed && !slices.ContainsFunc(c.Hosts, func(h Host) bool { return h.Hostname == credential.HostName }) {
			c.willFail(idFencing, at.key("hostName"), fmt.Sprintf("no host is named %q", credential.HostName),
				"use the hostname of a control-plane host")
		}
	case credential.MACAddress == "":
		c.fail(idRequired, at.key("hostName"), "hostName or macAddress is required", "name the node that this BMC belongs to")
	case !slices.ContainsFunc(c.Hosts, func(h Host) bool { return h.HasMAC(credential.MACAddress) }):
		c.fail(idFencing, at.key("macAddress"), fmt.Sprintf("no host has an interface with %q", credential.MACAddress),
			"use a MAC from hosts, or a hostName")
	default:
		c.needs(c.release.HasFencingByMAC(), at.key("macAddress"), "fencing credentials by MAC", "4.23")
	}
}
