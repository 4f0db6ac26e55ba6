package config

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/initrdnet"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

var (
	// The service pastes a URL into YAML as it is.
	tangURL = regexp.MustCompile(`^https?://[\w.:\[\]-]+[\w\]](/[\w./-]*)?$`)
	// A thumbprint is a SHA-1 or a SHA-256, in base64url.
	tangThumbprint = lazy.Regexp(`^([\w-]{27}|[\w-]{43})$`)
)

// Covers reports whether a role's disks are encrypted. Those of an unknown role may be. A nil DiskEncryption covers none.
func (e *DiskEncryption) Covers(role string) bool {
	return e != nil && (len(e.Roles) == 0 || role == "" || slices.Contains(e.Roles, role))
}

func (c *checker) checkEncryption() {
	encryption, at := c.Settings.DiskEncryption, inSettings("diskEncryption")
	if encryption == nil {
		return
	}
	if c.required(at.key("mode"), encryption.Mode) {
		c.oneOf(at.key("mode"), encryption.Mode, EncryptionTPM2, EncryptionTang)
	}
	for i, role := range encryption.Roles {
		if c.oneOf(at.key("roles").index(i), role, RoleMaster, RoleWorker, RoleArbiter) && role == RoleArbiter {
			c.needs(c.release.HasEncryptionByRoleList(), at.key("roles").index(i), "naming the arbiter here", "4.20")
		}
	}
	if len(encryption.Roles) == 0 && c.describesCluster() && c.Install.Arbiter.Count() > 0 && !c.release.HasEncryptionByRoleList() {
		c.advise(idEncryption, at, fmt.Sprintf("release %s leaves the arbiter's disk in the clear", c.release),
			"use 4.20 or later, or set roles to [master, worker]")
	}
	switch {
	case encryption.Mode == EncryptionTPM2 && len(encryption.Servers) > 0:
		c.fail(idEncryption, at.key("servers"), "the service cannot combine a TPM with Tang", "remove the servers, or use mode tang")
	case encryption.Mode == EncryptionTang && len(encryption.Servers) == 0:
		c.fail(idRequired, at.key("servers"), "mode tang needs a server", "add one, as {url: http://192.0.2.9:7500, thumbprint: ...}")
	case encryption.Mode == EncryptionTang:
		c.checkTang(encryption, at.key("servers"))
	}
}

func (c *checker) checkTang(encryption *DiskEncryption, at field) {
	var peers []string
	for i, server := range encryption.Servers {
		address, err := url.Parse(server.URL)
		if err != nil || !tangURL.MatchString(server.URL) {
			c.fail(idValue, at.index(i).key("url"), fmt.Sprintf("%q is not a Tang server's URL", redactURL(server.URL)),
				"write it as in http://192.0.2.9:7500")
			return
		}
		if !tangThumbprint().MatchString(server.Thumbprint) {
			c.fail(idValue, at.index(i).key("thumbprint"), fmt.Sprintf("%q is not a thumbprint", server.Thumbprint),
				"paste what `tang-show-keys` prints on that server")
		}
		if !strings.ContainsAny(address.Hostname(), ".:") {
			c.fail(idEncryption, at.index(i).key("url"), "the initramfs has no search domain, so a node could not unlock its disk",
				"write the server's full name, or its address")
		}
		peers = append(peers, address.Hostname())
	}
	for _, host := range c.Hosts {
		role := host.Role
		if c.Nodes != nil && role == "" {
			role = RoleWorker
		}
		network := host.Network()
		if network == nil || !encryption.Covers(role) {
			continue
		}
		macs := map[string]string{}
		for _, nic := range host.Interfaces {
			macs[nic.Name] = nic.MACAddress
		}
		if _, err := initrdnet.Arguments(network, macs, peers); err != nil && !hasInvalidNetwork(host) {
			c.fail(idEncryption, host.at.key("networkConfig"),
				"this host could not reach Tang at its second boot, when only kernel arguments describe its network: "+err.Error(),
				"reach Tang through a NIC, a bond or a VLAN, or encrypt with tpm2")
		}
	}
}

// hasInvalidNetwork spares a second error for what has one.
func hasInvalidNetwork(host Host) bool {
	return slices.ContainsFunc(host.Network().Problems(), func(p nmstate.Problem) bool { return p.Kind == nmstate.Invalid })
}
