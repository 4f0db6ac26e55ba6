package config

import (
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

// maxHosts is the size of the largest cluster that OpenShift is tested with.
const maxHosts = 2000

var (
	predictableName = regexp.MustCompile(`^en[PsvxXbucaipod]`)
	// otherNICName matches what the kernel and biosdevname call a NIC.
	otherNICName    = regexp.MustCompile(`^(eth\d|em\d|p\d+p\d|ib)`)
	serviceHostname = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*(\.[a-z0-9-]+)*$`)
	localhost       = regexp.MustCompile(`^localhost(\.localdomain|4(\.localdomain4)?|6(\.localdomain6)?)?$`)
)

func (c *checker) checkHosts() {
	if len(c.Hosts) > maxHosts {
		c.fail(idLimit, c.Hosts[maxHosts].at, fmt.Sprintf("there are %d hosts", len(c.Hosts)), fmt.Sprintf("list at most %d", maxHosts))
		return
	}
	macs, names := map[string]field{}, map[string]field{}
	for i := range c.Hosts {
		host := &c.Hosts[i]
		c.checkHostname(host, names)
		c.oneOf(host.at.key("role"), host.Role, RoleMaster, RoleWorker, RoleArbiter)
		c.checkInterfaces(host, macs)
		c.checkHints(host.RootDeviceHints, host.at.key("rootDeviceHints"))
		if host.Network() != nil {
			c.checkNetworkConfig(host)
			c.checkNICNames(host)
		}
		if c.describesCluster() && c.Install.Platform.BareMetal == nil && host.BMC != (BMC{}) {
			c.advise(idNoEffect, host.at.key("bmc"),
				"this boots the host, and does not reach the cluster: only platform baremetal manages its hosts",
				"you can move it to "+BMCFile)
		}
	}
	if c.describesCluster() {
		c.checkHostCounts()
	}
}

func (c *checker) checkHostname(host *Host, seen map[string]field) {
	name, at := host.Hostname, host.at.key("hostname")
	const remedy = "use up to 63 lower-case letters, digits, dashes and dots, and not localhost"
	switch {
	case name == "":
	case strings.ContainsAny(name, `/\`) || strings.HasPrefix(name, ".") || strings.ContainsFunc(name, unicode.IsControl) ||
		len(name) > maxDNSName:
		c.fail(idHostname, at, fmt.Sprintf("%q is not a hostname", name), remedy)
	case !serviceHostname.MatchString(name) || len(name) > maxLabel || localhost.MatchString(name):
		c.willFail(idHostname, at, fmt.Sprintf("the service refuses a host named %q", name), remedy)
	case !isDNSName(name):
		c.mayFail(idHostname, at, fmt.Sprintf("Kubernetes refuses a Node named %q", name),
			"start and end each label with a letter or digit")
	default:
		unique(seen, name, at, func(first field) {
			c.willFail(idDuplicateHostname, at,
				fmt.Sprintf("duplicate hostname %q, first used in %s", name, c.where(first)), "give each host its own name")
		})
	}
}

func (c *checker) checkInterfaces(host *Host, macs map[string]field) {
	list := host.at.key("interfaces")
	if len(host.Interfaces) == 0 {
		c.fail(idRequired, list, "a host needs at least one interface, whose MAC identifies it", "add one, with name and macAddress")
	}
	boot := host.at.key("bootMACAddress")
	hasBootMAC := host.at.file == InstallConfigFile && c.required(boot, host.BootMACAddress)
	if hasBootMAC && !host.HasMAC(host.BootMACAddress) && c.mac(boot, host.BootMACAddress) {
		c.advise(idMACMismatch, boot,
			fmt.Sprintf("%q is not in networkConfig, so it does not identify the host", host.BootMACAddress),
			"add that NIC to networkConfig, or correct the MAC")
	}
	names := map[string]field{}
	for i, nic := range host.Interfaces {
		name, mac := list.index(i).key("name"), list.index(i).key("macAddress")
		if c.required(mac, nic.MACAddress) && c.mac(mac, nic.MACAddress) {
			unique(macs, nic.MACAddress, mac, func(first field) {
				c.fail(idDuplicateMAC, mac,
					fmt.Sprintf("duplicate MAC address %q, first used in %s", nic.MACAddress, c.where(first)), "give each NIC its own MAC")
			})
		}
		if host.Network() == nil || !c.required(name, nic.Name) {
			continue
		}
		if strings.ContainsFunc(nic.Name, func(r rune) bool { return r <= ' ' || r == '=' || r == '\\' }) {
			c.fail(idValue, name, fmt.Sprintf("%q is not an interface name", nic.Name), "use letters, digits, dots and dashes")
		}
		unique(names, nic.Name, name, func(first field) {
			c.fail(idValue, name, fmt.Sprintf("duplicate interface name %q, first used in %s", nic.Name, c.where(first)),
				"give each NIC its own name")
		})
	}
}

func (c *checker) mac(at field, text string) bool {
	switch mac, err := net.ParseMAC(text); {
	case err != nil || len(mac) != 6:
		c.fail(idValue, at, fmt.Sprintf("%q is not a MAC address", text), "write six pairs of hex digits, as in 52:54:00:aa:bb:01")
	case mac[0]&1 != 0:
		c.fail(idValue, at, fmt.Sprintf("%q is a multicast address, which no NIC has", text), "check its first two digits")
	default:
		return true
	}
	return false
}

func (c *checker) checkNetworkConfig(host *Host) {
	for _, p := range host.Network().Problems() {
		at := host.at.key("networkConfig").key(p.Path)
		switch p.Kind {
		case nmstate.Invalid:
			c.fail(idNetworkConfig, at, p.Message, p.Remedy)
		case nmstate.Unsupported:
			if _, err := exec.LookPath("nmstatectl"); err == nil {
				c.advise(idNeedsNmstatectl, at, p.Message+", so nmstatectl renders this host's network", "check that it is not a typo")
			} else {
				c.fail(idNeedsNmstatectl, at, p.Message+", and nmstatectl is not on PATH", p.Remedy)
			}
		case nmstate.NoEffect:
			c.advise(idNoEffect, at, p.Message, p.Remedy)
		case nmstate.Undeclared:
			c.checkUndeclared(host, p, at)
		}
	}
}

func (c *checker) checkUndeclared(host *Host, p nmstate.Problem, at field) {
	isRefused := strings.Contains(p.Path, ".link-aggregation.port[") && c.serviceChecksNICNames(host)
	switch {
	case host.nic(p.Value) != nil:
		c.advise(idUndeclaredInterface, at,
			p.Message+" in networkConfig; its MAC finds it, and the install goes ahead", "declare it, with type: ethernet")
	case predictableName.MatchString(p.Value), otherNICName.MatchString(p.Value) && !isRefused:
		c.mayFail(idUndeclaredInterface, at, p.Message+", and works only if a NIC has exactly that name", p.Remedy)
	default:
		c.willFail(idUndeclaredInterface, at, p.Message, p.Remedy)
	}
}

// serviceChecksNICNames reports whether the service gets this host's network, and wants a MAC or a predictable name for each NIC.
func (c *checker) serviceChecksNICNames(host *Host) bool {
	first := slices.IndexFunc(c.Hosts, func(h Host) bool { return h.Network() != nil })
	return c.release.RefusesUnmappedInterface() && (c.release.ReadsAllNMStateDocuments() || host == &c.Hosts[first])
}

func (h *Host) nic(name string) *Interface {
	if i := slices.IndexFunc(h.Interfaces, func(nic Interface) bool { return nic.Name == name }); i >= 0 {
		return &h.Interfaces[i]
	}
	return nil
}

// checkNICNames compares interfaces, which finds NICs by MAC, with networkConfig, which sets them up by name.
func (c *checker) checkNICNames(host *Host) {
	used := map[string]bool{}
	for _, p := range host.Network().Problems() {
		used[p.Value] = true
	}
	for _, link := range host.links() {
		at, nic := host.at.key("networkConfig."+link.Path), host.nic(link.Name)
		isDeclared := !used[link.Name]
		used[link.Name] = true
		switch {
		case !isNIC(link) || !isDeclared:
		case nic != nil && link.MAC != "" && link.MAC != nic.MACAddress:
			c.mayFail(idMACMismatch, at.key("mac-address"),
				fmt.Sprintf("%q differs from %s in interfaces, and would replace the NIC's own MAC", link.MAC, nic.MACAddress),
				"use the NIC's MAC in both")
		case nic != nil || link.MatchesByMAC || predictableName.MatchString(link.Name):
		case !c.serviceChecksNICNames(host):
			c.mayFail(idUnmappedInterface, at.key("name"),
				fmt.Sprintf("interfaces gives no MAC for %q, which works only if a NIC has exactly that name", link.Name),
				"list it in interfaces under the same name")
		default:
			c.willFail(idUnmappedInterface, at.key("name"),
				fmt.Sprintf("the service refuses %q, which interfaces gives no MAC for", link.Name),
				"list it in interfaces under the same name")
		}
	}
	for i, nic := range host.Interfaces {
		if !used[nic.Name] && nic.Name != "" && host.at.file != InstallConfigFile {
			c.mayFail(idUnusedInterface, host.at.key("interfaces").index(i).key("name"),
				fmt.Sprintf("%q is not in networkConfig, and that NIC gets no settings", nic.Name), "use the same name in both")
		}
	}
}

func (c *checker) checkHostCounts() {
	ic := c.Install
	byRole := map[string][]*Host{}
	for i := range c.Hosts {
		byRole[c.Hosts[i].Role] = append(byRole[c.Hosts[i].Role], &c.Hosts[i])
	}
	spare := byRole[""]
	for _, pool := range []struct {
		role, key string
		replicas  int
	}{
		{RoleMaster, "controlPlane", ic.ControlPlane.Count()},
		{RoleArbiter, "arbiter", ic.Arbiter.Count()},
		{RoleWorker, "compute", ic.Workers()},
	} {
		hosts, replicas := byRole[pool.role], max(pool.replicas, 0)
		take := min(max(replicas-len(hosts), 0), len(spare))
		if pool.role == RoleWorker {
			take = len(spare)
		}
		hosts = append(hosts, spare[:take]...)
		spare = spare[take:]
		message := fmt.Sprintf("%d hosts count as %s, and %s has %d replicas", len(hosts), pool.role, pool.key, replicas)
		if len(hosts) > replicas {
			c.fail(idHostCount, hosts[replicas].at, message, "correct the hosts' roles, or the replicas in "+InstallConfigFile)
		} else if len(hosts) < replicas && len(c.Hosts) > 0 {
			c.advise(idHostCount, inInstall(pool.key), message+"; the install waits until the others boot, with DHCP",
				"list every host, or correct the replicas")
		}
	}
}
