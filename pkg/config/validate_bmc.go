package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

func (c *checker) checkBMCFile() {
	c.checkBMCAccess(c.bmcs.Defaults, inBMCs("defaults"))
	c.checkUnlistedBMCs()
	addresses, serials := map[bmcaddr.Address]field{}, map[string]field{}
	owners := c.indexOwners()
	for i, entry := range c.bmcs.Hosts {
		at := inBMCs("hosts").index(i)
		c.checkBMCAccess(entry.BMCAccess, at)
		access := entry.or(c.bmcs.Defaults)
		c.required(at.key("username"), access.Username)
		if access.passwordSources() == 0 {
			c.fail(idRequired, at.key("password"), "a value is required", "add password, passwordEnv or passwordFile")
		}
		address, err := bmcaddr.Parse(entry.Address)
		if c.required(at.key("address"), entry.Address) && err != nil {
			c.fail(idBMC, at.key("address"), fmt.Sprintf("%q cannot be used: %v", redactURL(entry.Address), err),
				"write the BMC's name or IP address, or redfish-virtualmedia://HOST/redfish/v1/Systems/ID")
		} else if err == nil {
			unique(addresses, address, at.key("address"), func(first field) {
				c.fail(idBMC, at.key("address"), fmt.Sprintf("%s is also in %s", address, c.where(first)),
					"give each host its own BMC, or its own system's path")
			})
		}
		c.checkBMCOwner(entry, at, owners)
		c.checkSerial(entry.SerialNumber, at.key("serialNumber"), serials)
	}
}

// placeholderSerial matches what manufacturers leave in the firmware of many boards.
var placeholderSerial = regexp.MustCompile(`^(0*|0?1234567890?|n/?a|none|unknown|not (specified|available)|` +
	`default string|to be filled by o\.e\.m\.|system serial number)$`)

func (c *checker) checkSerial(serial string, at field, seen map[string]field) {
	key := strings.ToLower(strings.TrimSpace(serial))
	switch {
	case key == "":
	case placeholderSerial.MatchString(key):
		c.fail(idBMC, at, fmt.Sprintf("%q is a placeholder that many servers share", serial),
			"remove it, and add a MAC that the BMC lists to the host's interfaces")
	default:
		unique(seen, key, at, func(first field) {
			c.fail(idBMC, at, fmt.Sprintf("%q is also in %s", serial, c.where(first)), "give each host its own server's serial number")
		})
	}
}

// bmcOwners finds the host that an entry describes, and remembers which hosts have one.
type bmcOwners struct {
	byMAC, byName map[string]*Host
	names         []string
	seen          map[string]field
	// searchesLeft bounds the searches for a near name, each of which compares with all hosts.
	searchesLeft int
}

func (c *checker) indexOwners() *bmcOwners {
	owners := &bmcOwners{byMAC: map[string]*Host{}, byName: map[string]*Host{}, seen: map[string]field{}, searchesLeft: 50}
	for i := range slices.Backward(c.Hosts) {
		host := &c.Hosts[i]
		owners.byName[strings.ToLower(host.Hostname)] = host
		for _, mac := range host.MACs() {
			owners.byMAC[mac] = host
		}
	}
	for _, host := range c.Hosts {
		owners.names = append(owners.names, host.Hostname)
	}
	return owners
}

func (o *bmcOwners) of(entry BMCHost) *Host {
	if entry.MACAddress != "" {
		return o.byMAC[entry.MACAddress]
	}
	return o.byName[strings.ToLower(entry.Hostname)]
}

// checkUnlistedBMCs warns if the cluster lacks hosts that an entry might have been meant for.
func (c *checker) checkUnlistedBMCs() {
	missing := c.HostCount() - len(c.Hosts)
	if !c.describesCluster() || missing <= 0 {
		return
	}
	unlisted := c.unlisted()
	if len(c.Hosts) == 0 {
		reason := c.whyAmbiguous(unlisted)
		if reason != "" && len(unlisted) > 0 {
			c.advise(idBMCUnmatched, inBMCs("hosts"), reason+", so none of them is booted",
				"correct that, or list the cluster's hosts in "+AgentConfigFile)
		}
		return
	}
	// A host that was never listed looks the same as one that was taken out to spare it.
	for _, i := range unlisted {
		c.willFail(idBMCUnmatched, inBMCs("hosts").index(i).key("macAddress"),
			fmt.Sprintf("no listed host has %q, and only listed hosts are booted: the cluster lacks %d of its %d",
				c.bmcs.Hosts[i].MACAddress, missing, c.HostCount()),
			"to install that server, list the host in "+c.Position(c.Hosts[0].at.file, "").File+
				"; to leave it alone, correct the replicas or remove this entry")
	}
}

func (c *checker) checkBMCOwner(entry BMCHost, at field, owners *bmcOwners) {
	key, name := entry.MACAddress, ""
	if owner := owners.of(entry); owner != nil {
		key, name = fmt.Sprint(owner.at), owner.Hostname
	}
	switch {
	case entry.Hostname+entry.MACAddress == "":
		c.fail(idRequired, at, "the entry does not identify a host", "add hostname or macAddress")
	case entry.MACAddress != "" && !c.mac(at.key("macAddress"), entry.MACAddress):
	case entry.Hostname != "" && name != "" && !strings.EqualFold(entry.Hostname, name):
		c.fail(idBMC, at.key("macAddress"), fmt.Sprintf("%q belongs to %q, not to %q", entry.MACAddress, name, entry.Hostname),
			"correct the name or the MAC")
	case key != "":
		unique(owners.seen, key, at, func(first field) {
			c.fail(idBMC, at, "this host is also in "+c.where(first), "keep one of the two")
		})
	case !c.other.has(entry) && c.isNearAHostWithoutBMC(entry.Hostname, owners):
		// The near name is not offered: worker-1 is as near to worker-2 as any misspelling.
		c.advise(idBMCUnmatched, at.key("hostname"), fmt.Sprintf("no host is named %q, so this BMC is not used", entry.Hostname),
			"correct the name only if it is misspelt; a host with a similar name needs an entry with its own BMC's address")
	}
}

func (c *Config) isNearAHostWithoutBMC(name string, owners *bmcOwners) bool {
	if owners.searchesLeft == 0 {
		return false
	}
	owners.searchesLeft--
	near := suggest.Closest(name, owners.names)
	return near != "" && c.controllerOf(owners.byName[strings.ToLower(near)]).Address == ""
}

func (c *checker) checkBMCAccess(access BMCAccess, at field) {
	if access.passwordSources() > 1 {
		c.fail(idBMC, at, "the password has more than one source", "keep one of password, passwordEnv and passwordFile")
	}
	if countTrue(access.CAFile != "", access.Fingerprint != "", access.isUnverified()) > 1 {
		c.fail(idBMC, at, "there is more than one way to trust the certificate",
			"keep one of caFile, fingerprint and disableCertificateVerification")
	}
	if _, err := access.CertificateSum(); err != nil {
		c.fail(idValue, at.key("fingerprint"), err.Error(), "write its 64 hex digits, with or without colons")
	}
}
