package config

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/macaddr"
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
	// SerialNumber is the one on the server's label. It identifies a server whose BMC does not list the host's MACs.
	SerialNumber string `json:"serialNumber,omitempty"`
	BMCAccess
}

// BMCAccess is a set of credentials, with one source for its password, and at most one way to trust the certificate.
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
	// LegacyTLS allows TLS 1.0 and CBC ciphers, for old firmware.
	LegacyTLS *bool `json:"legacyTLS,omitempty"`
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
	a.LegacyTLS = cmp.Or(a.LegacyTLS, defaults.LegacyTLS)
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

func (c *loader) readBMCs() {
	c.read(BMCFile, &c.bmcs, SeverityError)
	for i := range c.bmcs.Hosts {
		c.bmcs.Hosts[i].MACAddress = macaddr.Normalize(c.bmcs.Hosts[i].MACAddress)
	}
}

// otherWorkflow is the hosts that share bmc.yaml and bareboot.yaml with ours: the added nodes for an install, and the reverse.
type otherWorkflow struct {
	// names is in lower case.
	names, macs map[string]bool
	// hasErrors is set if a file has a mistake, which may hide a host.
	hasErrors bool
}

func (o otherWorkflow) has(entry BMCHost) bool {
	return entry.Hostname != "" && o.names[strings.ToLower(entry.Hostname)] || entry.MACAddress != "" && o.macs[entry.MACAddress]
}

// readOtherWorkflow uses a loader of its own, since those files' mistakes are not this workflow's.
func (c *loader) readOtherWorkflow() otherWorkflow {
	separate := newLoader(c.files)
	var hosts []Host
	if c.Nodes == nil {
		var nodes NodesConfig
		separate.read(NodesConfigFile, &nodes, SeverityError)
		hosts = nodes.Hosts
	} else {
		hosts = separate.readInstalledHosts()
	}
	other := otherWorkflow{names: map[string]bool{}, macs: map[string]bool{}, hasErrors: len(separate.found) > 0}
	for _, host := range hosts {
		other.names[strings.ToLower(host.Hostname)] = true
		for _, mac := range host.MACs() {
			other.macs[mac] = true
		}
	}
	return other
}

// readInstalledHosts returns the hosts of both files of the install.
func (c *loader) readInstalledHosts() []Host {
	var install InstallConfig
	c.read(AgentConfigFile, c.Agent, SeverityError)
	c.read(InstallConfigFile, &install, ignoreUnknownKeys)
	hosts := c.Agent.Hosts
	for _, host := range install.bareMetalHosts() {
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
	c = c.withHostsResolved()
	var servers []Server
	for _, host := range c.Hosts {
		servers = append(servers, Server{Host: host, Controller: c.controllerOf(&host)})
	}
	if !c.describesCluster() || len(c.Hosts) > 0 {
		return servers
	}
	unlisted := c.unlisted()
	if c.whyAmbiguous(unlisted) != "" {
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

// whyAmbiguous says why the unlisted entries may not be the hosts of an install that lists none, or returns "".
func (c *Config) whyAmbiguous(unlisted []int) string {
	switch {
	case c.loading.hasErrorIn(AgentConfigFile):
		return AgentConfigFile + " has an error that may hide its hosts"
	case c.other.hasErrors:
		return NodesConfigFile + " has an error that may hide which of these are added nodes"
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
	return c.Install.nodeCount()
}

// Server is a host and the settings of its BMC.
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
	if given.Address == "" {
		for _, other := range c.Install.bareMetalHosts() {
			if host.HasMAC(other.BootMACAddress) {
				given = other.BMC
			}
		}
	}
	// Metal3 takes an address without a scheme for IPMI.
	_, rest, _ := strings.Cut(given.Address, ":")
	hasScheme := strings.HasPrefix(rest, "//") || strings.Contains(given.Address, "redfish") ||
		strings.Contains(given.Address, "virtualmedia")
	if given.Address != "" && !hasScheme {
		given.Address = "ipmi://" + given.Address
	}
	access := BMCAccess{Username: given.Username, Password: given.Password}
	if given.DisableCertificateVerification {
		access.DisableCertificateVerification = new(true)
	}
	return BMCHost{Address: given.Address, BMCAccess: access.or(c.bmcs.Defaults)}
}

// CertificateSum returns the bytes of Fingerprint, or nil without one.
func (a BMCAccess) CertificateSum() ([]byte, error) {
	if a.Fingerprint == "" {
		return nil, nil
	}
	decoration := strings.NewReplacer("sha256", "", "fingerprint", "", "=", "", ":", "", " ", "")
	digits := decoration.Replace(strings.ToLower(a.Fingerprint))
	sum, err := hex.DecodeString(digits)
	if err != nil || len(sum) != 32 {
		return nil, errors.New("invalid SHA-256 fingerprint")
	}
	return sum, nil
}
