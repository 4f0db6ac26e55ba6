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
}

func (e BMCHost) describes(host *Host) bool {
	if e.MACAddress != "" {
		return host.HasMAC(e.MACAddress)
	}
	return e.Hostname != "" && strings.EqualFold(e.Hostname, host.Hostname)
}

// Servers returns every host that is known by MAC, with its BMC where a file
// gives one: bmc.yaml, or else hosts[].bmc of either config.
func (c *Config) Servers() []Server {
	var servers []Server
	for _, host := range c.Hosts {
		servers = append(servers, Server{Host: host, Controller: c.controllerOf(&host)})
	}
	if others, room := c.undescribed(); len(others) <= room {
		for _, entry := range others {
			host := Host{Hostname: entry.Hostname, Interfaces: []Interface{{MACAddress: entry.MACAddress}}}
			servers = append(servers, Server{Host: host, Controller: c.controllerOf(&host)})
		}
	}
	return servers
}

// undescribed returns the entries of bmc.yaml whose MACs no config lists, and how many such hosts the cluster has.
func (c *Config) undescribed() (entries []BMCHost, room int) {
	for _, entry := range c.bmcs.Hosts {
		if entry.MACAddress != "" && !slices.ContainsFunc(c.Hosts, func(h Host) bool { return entry.describes(&h) }) {
			entries = append(entries, entry)
		}
	}
	if c.describesCluster() {
		room = c.HostCount() - len(c.Hosts)
	}
	return entries, room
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
	if others, room := c.undescribed(); room > 0 && len(others) > room {
		c.advise("bmc-unmatched", inBMCs("hosts"), fmt.Sprintf("%d of these MACs are in no config, and the cluster has only %d more hosts, so none of them is booted", len(others), room), "list the cluster's hosts in "+AgentConfigFile)
	}
	addresses, owners := map[bmcaddr.Address]field{}, map[int]field{}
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

func (c *checker) checkBMCOwner(entry BMCHost, at field, owners map[int]field) {
	owner := slices.IndexFunc(c.Hosts, func(h Host) bool { return entry.describes(&h) })
	var names []string
	for _, host := range c.Hosts {
		names = append(names, host.Hostname)
	}
	switch {
	case entry.Hostname+entry.MACAddress == "":
		c.fail(checkRequired, at, "the entry names no host", "add hostname or macAddress")
	case entry.MACAddress != "" && !c.mac(at.key("macAddress"), entry.MACAddress):
	case owner >= 0 && entry.Hostname != "" && names[owner] != "" && !strings.EqualFold(entry.Hostname, names[owner]):
		c.fail("bmc", at.key("macAddress"), fmt.Sprintf("%q belongs to %q, not to %q", entry.MACAddress, names[owner], entry.Hostname), "correct the name or the MAC")
	case owner >= 0:
		unique(owners, owner, at, func(first field) {
			c.fail("bmc", at, "this host is also in "+c.where(first), "keep one of the two")
		})
	case entry.MACAddress == "":
		// Days 1 and 2 share the file, so only a near miss is worth a word.
		if near := suggest.Closest(entry.Hostname, names); near != "" && c.controllerOf(&c.Hosts[slices.Index(names, near)]).Address == "" {
			c.advise("bmc-unmatched", at.key("hostname"), fmt.Sprintf("no host is named %q, so this BMC is not used", entry.Hostname), fmt.Sprintf("did you mean %q?", near))
		}
	}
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
