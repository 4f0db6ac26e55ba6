package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/version"
)

// Validate returns every problem of the Config, checked against a release. The zero
// Version has the rules of the newest one.
func (c *Config) Validate(release version.Version) Diagnostics {
	c = c.resolved()
	check := &checker{Config: c, release: release}
	switch {
	case c.Nodes != nil:
		check.checkNodes()
	case c.Install != nil && c.sources.NoCluster:
		check.checkPullSecret()
		check.checkTrustBundle()
		check.checkMirrors()
	case c.Install != nil:
		check.checkInstallConfig()
	case !slices.ContainsFunc(c.loading, func(d Diagnostic) bool { return d.File == InstallConfigFile || isManifest(d.File) }):
		check.fail(idRequired, inInstall(""), "the file is missing",
			fmt.Sprintf("put it in the directory, or use %s to choose another directory", option.Dir))
	}
	check.checkAgentConfig()
	check.checkHosts()
	check.checkSite()
	check.checkSettings()
	check.checkBMCFile()
	if c.given != nil {
		check.checkManifests()
	}
	return c.withLoading(check.found)
}

// describesCluster reports whether the files give a cluster's shape and networks.
func (c *Config) describesCluster() bool {
	return c.Install != nil && c.Nodes == nil && !c.sources.NoCluster
}

func (c *checker) checkInstallConfig() {
	c.checkIdentity()
	c.checkPullSecret()
	c.checkSSHKeys(inInstall("sshKey"), c.Install.SSHKey)
	c.checkTrustBundle()
	c.checkProxy()
	c.checkMirrors()
	c.checkSourcePolicies()
	c.checkNetworking()
	c.checkPools()
	c.checkPlatform()
	c.checkCombinations()
	c.checkFeatures()
	c.checkCapabilities()
	c.checkExtraManifests()
}

// ValidateAgentConfig returns the problems of agent-config.yaml alone.
func ValidateAgentConfig(dir string) Diagnostics {
	found := Load(dir, Sources{}).Validate(version.Version{})
	return slices.DeleteFunc(found, func(d Diagnostic) bool { return d.File != AgentConfigFile })
}

// withLoading merges and sorts, leaving out what follows from a value that could not be read.
func (c *Config) withLoading(found Diagnostics) Diagnostics {
	unread := map[field]bool{}
	for _, d := range c.loading {
		unread[field{d.File, d.Field}] = d.Field != "" && (d.Check == idValueType || d.Check == idYAMLSyntax)
	}
	all := slices.Concat(c.loading, slices.DeleteFunc(found, func(d Diagnostic) bool {
		for path := d.Field; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
			if unread[field{d.File, path}] {
				return true
			}
		}
		return false
	}))
	// A cloud platform has its own message.
	all = slices.DeleteFunc(all, func(d Diagnostic) bool {
		return d.Check == idUnknownKey && slices.Contains(cloudPlatforms, strings.ToLower(strings.TrimPrefix(d.Field, "platform.")))
	})
	rank := func(file string) int { return -slices.Index([]string{AgentConfigFile, InstallConfigFile}, file) }
	slices.SortStableFunc(all, func(a, b Diagnostic) int {
		return cmp.Or(rank(a.File)-rank(b.File), strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	return slices.Compact(all)
}

func (c *checker) checkIdentity() {
	ic := c.Install
	name, domain := inInstall("metadata.name"), inInstall("baseDomain")
	nameIsValid := c.required(name, ic.Metadata.Name) && c.dnsName(name, ic.Metadata.Name)
	domainIsValid := c.required(domain, ic.BaseDomain) && c.dnsName(domain, strings.TrimSuffix(ic.BaseDomain, "."))
	switch {
	case len(ic.Metadata.Name) > 54:
		c.fail(idValue, name, fmt.Sprintf("%q has %d characters", ic.Metadata.Name, len(ic.Metadata.Name)), "use at most 54")
	case nameIsValid && strings.Contains(ic.Metadata.Name, ".") && ic.Platform.hasVIPs():
		c.fail(idValue, name,
			fmt.Sprintf("%q has a dot, which platform %s does not allow", ic.Metadata.Name, ic.Platform.Name()),
			"move the rest of the name to baseDomain")
	case nameIsValid && strings.Contains(ic.Metadata.Name, ".") && ic.Platform.External != nil:
		c.willFail(idServiceRefuses, name, fmt.Sprintf("the service refuses the dot in %q on platform external", ic.Metadata.Name),
			"move the rest of the name to baseDomain")
	case nameIsValid && domainIsValid && len(ic.Metadata.Name+"."+ic.BaseDomain) > maxDNSName:
		c.fail(idValue, domain, "with the cluster's name, the domain is longer than DNS allows", "shorten one of them")
	case domainIsValid:
		c.checkServiceDomain(domain)
	}
	if ic.Metadata.Namespace != "" {
		c.dnsName(inInstall("metadata.namespace"), ic.Metadata.Namespace)
	}
}

func (c *checker) checkAgentConfig() {
	if c.Nodes != nil {
		return
	}
	ac := c.Agent
	if ac.APIVersion == "" && c.documents[AgentConfigFile] != nil {
		c.fail(idRequired, inAgent("apiVersion"), "a value is required", "add apiVersion: v1beta1")
	}
	c.oneOf(inAgent("apiVersion"), ac.APIVersion, "v1beta1", "v1alpha1")
	for i, source := range ac.AdditionalNTPSources {
		c.ntpSource(inAgent("additionalNTPSources").index(i), source)
	}
	if _, err := c.rendezvousIP(); err != nil && strings.TrimSpace(ac.RendezvousIP) != "" {
		c.fail(idValue, inAgent("rendezvousIP"), err.Error(), "write the address of a control-plane host, with no prefix length")
	}
	c.checkBaseURL(inAgent("bootArtifactsBaseURL"), ac.BootArtifactsBaseURL)
}

// checkBaseURL also keeps syntax out of a boot loader's script.
func (c *checker) checkBaseURL(at field, text string) {
	if text == "" {
		return
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme == "" || parsed.Host == "" || parsed.User != nil || iso.CheckKernelArg(text) != nil {
		c.fail(idValue, at, fmt.Sprintf("%q is not a plain, absolute URL without credentials", redactURL(text)),
			"write it as in http://192.0.2.1:8080/boot")
	}
}

const (
	maxDNSName = 253
	maxLabel   = 63
)

var (
	dnsName  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	userinfo = regexp.MustCompile(`(?s)^([a-zA-Z0-9+-]+://)?.*@`)
)

func isDNSName(name string) bool { return len(name) <= maxDNSName && dnsName.MatchString(name) }

func hasLongLabel(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "."), func(label string) bool { return len(label) > maxLabel })
}

func isHostOrIP(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Zone() == "" || isDNSName(strings.ToLower(strings.TrimSuffix(text, ".")))
}

// redactURL hides the credentials in a URL, so that a message can quote it.
func redactURL(text string) string { return userinfo.ReplaceAllString(text, "${1}***@") }

func (c *checker) dnsName(at field, name string) bool {
	if !isDNSName(name) {
		c.fail(idValue, at, fmt.Sprintf("%q is not a DNS name", name), "use lower-case letters, digits, dashes and dots")
	}
	return isDNSName(name)
}

func (c *checker) hostOrIP(at field, text string) {
	if !isHostOrIP(text) {
		c.fail(idValue, at, fmt.Sprintf("%q is neither an IP address nor a DNS name", redactURL(text)),
			"use one name or address, with no scheme or port")
	}
}

func (c *checker) ntpSource(at field, text string) {
	c.hostOrIP(at, text)
	if name := normalizeHost(text); isDNSName(name) && (len(name) < 2 || len(name) > maxLabel) {
		c.willFail(idServiceRefuses, at, fmt.Sprintf("the service refuses a time server's name of %d characters", len(name)),
			"use its address")
	}
}

func (c *checker) address(at field, text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		c.fail(idValue, at, fmt.Sprintf("%q is not an IP address", text), "write it as in 192.0.2.5 or 2001:db8::5, with no prefix length")
		return netip.Addr{}, false
	}
	return address, true
}

// network reads a CIDR that has no host bits set.
func (c *checker) network(at field, text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		c.fail(idValue, at, fmt.Sprintf("%q is not a network", text), "write it as in 192.0.2.0/24")
	case prefix.Addr().IsUnspecified():
		c.fail(idValue, at, fmt.Sprintf("%q starts with the unspecified address", text), "write the network's own address")
	case prefix != prefix.Masked():
		c.fail(idValue, at, fmt.Sprintf("%q has host bits set", text), fmt.Sprintf("did you mean %q?", prefix.Masked()))
	default:
		return prefix, true
	}
	return netip.Prefix{}, false
}

// unique reports the second use of a value. It returns whether this is the first.
func unique[T comparable](seen map[T]field, value T, at field, report func(first field)) bool {
	first, repeated := seen[value]
	if repeated {
		report(first)
	} else {
		seen[value] = at
	}
	return !repeated
}

// where names another field in a message.
func (c *checker) where(at field) string {
	path := c.asWritten(at).path
	if line := c.Position(at.file, at.path).Line; line > 0 {
		return fmt.Sprintf("%s (line %d)", path, line)
	}
	return path
}
