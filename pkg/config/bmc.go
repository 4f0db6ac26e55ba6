package config

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/bmcaddr"
	"github.com/bareboot/bareboot/internal/macaddr"
	"github.com/bareboot/bareboot/internal/suggest"
)

// BMCFile says how to reach the hosts' BMCs. It is for booting only, and never goes into an image.
const BMCFile = "bmc.yaml"

const checkUnmatched = "bmc-unmatched"

// BMCConfig is bmc.yaml.
type BMCConfig struct {
	// Defaults fills in what a host leaves out.
	Defaults BMCAccess `json:"defaults,omitzero"`
	Hosts    []BMCHost `json:"hosts,omitempty"`
}

// BMCHost is the BMC of the host with that MAC, or else with that name.
type BMCHost struct {
	Hostname   string `json:"hostname,omitempty"`
	MACAddress string `json:"macAddress,omitempty"`
	Address    string `json:"address,omitempty"`
	BMCAccess
}

// BMCAccess is a login, with one source for its password, and at most one way to trust the certificate.
type BMCAccess struct {
	Username string `json:"username,omitempty"`
	Password Secret `json:"password,omitempty"`
	// PasswordEnv names a variable. PasswordFile and CAFile are paths from the asset directory.
	PasswordEnv  string `json:"passwordEnv,omitempty"`
	PasswordFile string `json:"passwordFile,omitempty"`

	CAFile string `json:"caFile,omitempty"`
	// Fingerprint is the SHA-256 of the BMC's certificate, in hex.
	Fingerprint                    string `json:"fingerprint,omitempty"`
	DisableCertificateVerification *bool  `json:"disableCertificateVerification,omitempty"`
}

func (a BMCAccess) passwordSources() int {
	return countTrue(a.Password != "", a.PasswordEnv != "", a.PasswordFile != "")
}

func (a BMCAccess) isUnverified() bool {
	return a.DisableCertificateVerification != nil && *a.DisableCertificateVerification
}

func countTrue(facts ...bool) int {
	return len(slices.DeleteFunc(facts, func(fact bool) bool { return !fact }))
}

func (a BMCAccess) or(defaults BMCAccess) BMCAccess {
	a.Username = cmp.Or(a.Username, defaults.Username)
	if a.passwordSources() == 0 {
		a.Password, a.PasswordEnv, a.PasswordFile = defaults.Password, defaults.PasswordEnv, defaults.PasswordFile
	}
	if a.CAFile+a.Fingerprint == "" && !a.isUnverified() {
		a.CAFile, a.Fingerprint = defaults.CAFile, defaults.Fingerprint
		a.DisableCertificateVerification = cmp.Or(a.DisableCertificateVerification, defaults.DisableCertificateVerification)
	}
	return a
}

func inBMCs(path string) field { return field{BMCFile, path} }

func (c *checker) readBMCs() {
	c.read(BMCFile, &c.bmcs, SeverityError)
	for i := range c.bmcs.Hosts {
		c.bmcs.Hosts[i].MACAddress = macaddr.Tidy(c.bmcs.Hosts[i].MACAddress)
	}
	if len(c.bmcs.Hosts) > 0 {
		c.other = c.readOtherWorkflow()
	}
}

// otherWorkflow is the hosts that share bmc.yaml with ours: the added nodes for an install, and the reverse.
type otherWorkflow struct {
	// names is in lower case.
	names, macs map[string]bool
	// isInDoubt is set if a file has a mistake, which may hide a host.
	isInDoubt bool
}

func (o otherWorkflow) has(entry BMCHost) bool {
	return entry.Hostname != "" && o.names[strings.ToLower(entry.Hostname)] || entry.MACAddress != "" && o.macs[entry.MACAddress]
}

// readOtherWorkflow uses a checker of its own, since those files' mistakes are not this workflow's.
func (c *Config) readOtherWorkflow() otherWorkflow {
	apart := newChecker(c.dir)
	var hosts []Host
	if c.Nodes == nil {
		var nodes NodesConfig
		apart.read(NodesConfigFile, &nodes, SeverityError)
		hosts = nodes.Hosts
	} else {
		hosts = apart.readInstalledHosts()
	}
	other := otherWorkflow{names: map[string]bool{}, macs: map[string]bool{}, isInDoubt: len(apart.found) > 0}
	for _, host := range hosts {
		other.names[strings.ToLower(host.Hostname)] = true
		for _, mac := range host.MACs() {
			other.macs[macaddr.Tidy(mac)] = true
		}
	}
	return other
}

// readInstalledHosts returns the hosts of both files of the install.
func (c *checker) readInstalledHosts() []Host {
	var install InstallConfig
	c.read(AgentConfigFile, c.Agent, SeverityError)
	c.read(InstallConfigFile, &install, ignoreUnknownKeys)
	hosts := c.Agent.Hosts
	if install.Platform.BareMetal == nil {
		return hosts
	}
	for _, host := range install.Platform.BareMetal.Hosts {
		hosts = append(hosts, Host{Hostname: host.Name, Interfaces: []Interface{{MACAddress: host.BootMACAddress}}})
	}
	return hosts
}

func (e BMCHost) describes(host *Host) bool {
	if e.MACAddress != "" {
		return host.HasMAC(e.MACAddress)
	}
	return e.Hostname != "" && strings.EqualFold(e.Hostname, host.Hostname)
}

// Servers returns the hosts that the config lists, each with its BMC where a file gives one: bmc.yaml, or else
// hosts[].bmc of either config. Only for an install that lists no hosts do the MACs of bmc.yaml stand for them.
func (c *Config) Servers() []Server {
	var servers []Server
	for _, host := range c.Hosts {
		servers = append(servers, Server{Host: host, Controller: c.controllerOf(&host)})
	}
	if !c.describesCluster() || len(c.Hosts) > 0 {
		return servers
	}
	unlisted := c.unlisted()
	if c.doubtAbout(unlisted) != "" {
		return nil
	}
	for _, i := range unlisted {
		entry := c.bmcs.Hosts[i]
		entry.BMCAccess = entry.or(c.bmcs.Defaults)
		host := Host{Hostname: entry.Hostname, Interfaces: []Interface{{MACAddress: entry.MACAddress}}}
		servers = append(servers, Server{Host: host, Controller: entry})
	}
	return servers
}

// unlisted returns the indexes of the entries that have a MAC, and belong to no host of either workflow.
func (c *Config) unlisted() (indexes []int) {
	for i, entry := range c.bmcs.Hosts {
		isListed := slices.ContainsFunc(c.Hosts, func(h Host) bool { return entry.describes(&h) })
		if entry.MACAddress != "" && !isListed && !c.other.has(entry) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// doubtAbout says why the unlisted entries may not be the hosts of an install that lists none, or returns "".
func (c *Config) doubtAbout(unlisted []int) string {
	switch {
	case slices.ContainsFunc(c.loading, func(d Diagnostic) bool { return d.File == AgentConfigFile && d.Severity == SeverityError }):
		return AgentConfigFile + " has a mistake that may hide its hosts"
	case c.other.isInDoubt:
		return NodesConfigFile + " has a mistake that may hide which of these are added nodes"
	case len(unlisted) > c.HostCount():
		return fmt.Sprintf("%d of these MACs are in no config, and the cluster has only %d hosts", len(unlisted), c.HostCount())
	}
	return ""
}

// HostCount returns how many hosts the cluster has, described or not.
func (c *Config) HostCount() int {
	if c.Install == nil {
		return 0
	}
	return c.Install.ControlPlane.Count() + c.Install.Arbiter.Count() + c.Install.Workers()
}

// Server is a host and the way to its BMC.
type Server struct {
	Host
	// Controller has no Address for a host that is booted by hand.
	Controller BMCHost
}

func (c *Config) controllerOf(host *Host) BMCHost {
	if i := slices.IndexFunc(c.bmcs.Hosts, func(entry BMCHost) bool { return entry.describes(host) }); i >= 0 {
		entry := c.bmcs.Hosts[i]
		entry.BMCAccess = entry.or(c.bmcs.Defaults)
		return entry
	}
	given := host.BMC
	if given.Address == "" && c.Install != nil && c.Install.Platform.BareMetal != nil {
		for _, other := range c.Install.Platform.BareMetal.Hosts {
			if host.HasMAC(macaddr.Tidy(other.BootMACAddress)) {
				given = other.BMC
			}
		}
	}
	// Metal3 takes an address without a scheme for IPMI.
	if _, rest, _ := strings.Cut(given.Address, ":"); given.Address != "" && !strings.HasPrefix(rest, "//") && !strings.Contains(given.Address, "redfish") && !strings.Contains(given.Address, "virtualmedia") {
		given.Address = "ipmi://" + given.Address
	}
	access := BMCAccess{Username: given.Username, Password: given.Password}
	if given.DisableCertificateVerification {
		access.DisableCertificateVerification = new(true)
	}
	return BMCHost{Address: given.Address, BMCAccess: access.or(c.bmcs.Defaults)}
}

func (c *checker) checkBMCFile() {
	c.checkBMCAccess(c.bmcs.Defaults, inBMCs("defaults"))
	c.checkUnlistedBMCs()
	addresses, owners := map[bmcaddr.Address]field{}, map[string]field{}
	for i, entry := range c.bmcs.Hosts {
		at := inBMCs("hosts").index(i)
		c.checkBMCAccess(entry.BMCAccess, at)
		access := entry.or(c.bmcs.Defaults)
		c.required(at.key("username"), access.Username)
		if access.passwordSources() == 0 {
			c.fail(checkRequired, at.key("password"), "a value is required", "add password, passwordEnv or passwordFile")
		}
		if address, err := bmcaddr.Parse(entry.Address); c.required(at.key("address"), entry.Address) && err != nil {
			c.fail("bmc", at.key("address"), fmt.Sprintf("%q cannot be used: %v", withoutLogin(entry.Address), err), "write the BMC's name or IP address, or redfish-virtualmedia://HOST/redfish/v1/Systems/ID")
		} else if err == nil {
			unique(addresses, address, at.key("address"), func(first field) {
				c.fail("bmc", at.key("address"), fmt.Sprintf("%s is also in %s", address, c.where(first)), "give each host its own BMC, or its own system's path")
			})
		}
		c.checkBMCOwner(entry, at, owners)
	}
}

// checkUnlistedBMCs speaks where the cluster lacks hosts that an entry might have been meant for.
func (c *checker) checkUnlistedBMCs() {
	missing := c.HostCount() - len(c.Hosts)
	if !c.describesCluster() || missing <= 0 {
		return
	}
	unlisted := c.unlisted()
	if len(c.Hosts) == 0 {
		doubt := c.doubtAbout(unlisted)
		if doubt != "" && len(unlisted) > 0 {
			c.advise(checkUnmatched, inBMCs("hosts"), doubt+", so none of them is booted",
				"correct that, or list the cluster's hosts in "+AgentConfigFile)
		}
		return
	}
	// A host that was never listed looks the same as one that was taken out to spare it.
	for _, i := range unlisted {
		c.willFail(checkUnmatched, inBMCs("hosts").index(i).key("macAddress"),
			fmt.Sprintf("no listed host has %q, and only listed hosts are booted: the cluster lacks %d of its %d",
				c.bmcs.Hosts[i].MACAddress, missing, c.HostCount()),
			"to install that server, list the host in "+c.Position(c.Hosts[0].at.file, "").File+
				"; to leave it alone, correct the replicas or remove this entry")
	}
}

func (c *checker) checkBMCOwner(entry BMCHost, at field, owners map[string]field) {
	owner := slices.IndexFunc(c.Hosts, func(h Host) bool { return entry.describes(&h) })
	key, name := entry.MACAddress, ""
	if owner >= 0 {
		key, name = fmt.Sprint(owner), c.Hosts[owner].Hostname
	}
	switch {
	case entry.Hostname+entry.MACAddress == "":
		c.fail(checkRequired, at, "the entry names no host", "add hostname or macAddress")
	case entry.MACAddress != "" && !c.mac(at.key("macAddress"), entry.MACAddress):
	case entry.Hostname != "" && name != "" && !strings.EqualFold(entry.Hostname, name):
		c.fail("bmc", at.key("macAddress"), fmt.Sprintf("%q belongs to %q, not to %q", entry.MACAddress, name, entry.Hostname),
			"correct the name or the MAC")
	case key != "":
		unique(owners, key, at, func(first field) {
			c.fail("bmc", at, "this host is also in "+c.where(first), "keep one of the two")
		})
	case !c.other.has(entry) && c.isNearAHostWithoutBMC(entry.Hostname):
		// The near name is not offered: worker-1 is as near to worker-2 as any misspelling.
		c.advise(checkUnmatched, at.key("hostname"), fmt.Sprintf("no host is named %q, so this BMC is not used", entry.Hostname),
			"correct the name only if it is misspelt; a host with a like name needs an entry with its own BMC's address")
	}
}

func (c *Config) isNearAHostWithoutBMC(name string) bool {
	var names []string
	for _, host := range c.Hosts {
		names = append(names, host.Hostname)
	}
	near := suggest.Closest(name, names)
	return near != "" && c.controllerOf(&c.Hosts[slices.Index(names, near)]).Address == ""
}

func (c *checker) checkBMCAccess(access BMCAccess, at field) {
	if access.passwordSources() > 1 {
		c.fail("bmc", at, "the password has more than one source", "keep one of password, passwordEnv and passwordFile")
	}
	if countTrue(access.CAFile != "", access.Fingerprint != "", access.isUnverified()) > 1 {
		c.fail("bmc", at, "there is more than one way to trust the certificate", "keep one of caFile, fingerprint and disableCertificateVerification")
	}
	if _, err := access.CertificateSum(); err != nil {
		c.fail(checkValue, at.key("fingerprint"), err.Error(), "write its 64 hex digits, with or without colons")
	}
}

// CertificateSum returns the bytes of Fingerprint, or nil without one.
func (a BMCAccess) CertificateSum() ([]byte, error) {
	if a.Fingerprint == "" {
		return nil, nil
	}
	digits := strings.NewReplacer("sha256", "", "fingerprint", "", "=", "", ":", "", " ", "").Replace(strings.ToLower(a.Fingerprint))
	sum, err := hex.DecodeString(digits)
	if err != nil || len(sum) != 32 {
		return nil, errors.New("this is not a SHA-256 fingerprint")
	}
	return sum, nil
}
