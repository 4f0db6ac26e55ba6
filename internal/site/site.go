// Package site has the one value that everything is rendered from, and its three loaders:
// the config files, cluster-manifests/, and a running cluster.
//
// A Site is never changed once it is loaded. It is passed by value, and code
// that needs a variant of one of its slices or manifests makes a copy.
package site

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/config"
)

// Site is a Spec and its resolved release.
type Site struct {
	Spec
	Release *release.Release
}

// Spec is all that is known of a site before a registry is asked.
type Spec struct {
	Cluster Cluster
	// Hosts are described by the configs or the manifests, and go into the image.
	Hosts []Host
	// BMCOnlyHosts are listed by bmc.yaml alone. They are booted, but the image does not know them.
	BMCOnlyHosts []Host
	Registry     Registry
	Live         LiveSystem
	Settings     config.Settings
	Install      Install
}

// AllHosts returns every host that can be booted.
func (s Spec) AllHosts() []Host { return slices.Concat(s.Hosts, s.BMCOnlyHosts) }

// Cluster has the facts of the cluster that is installed or joined.
type Cluster struct {
	Name, BaseDomain string
	// Namespace is that of the manifests.
	Namespace string
	// Architecture is x86_64, aarch64, ppc64le or s390x.
	Architecture  string
	OSImageStream string
	FeatureSet    string
	FIPS          bool
	// IsExternal is set on platform external, and ExternalProvider is its name there, such as "oci".
	IsExternal       bool
	ExternalProvider string

	// LacksRoleSettings is set for a running cluster that has no MachineConfig with what bareboot.yaml gives the added hosts' role.
	LacksRoleSettings bool

	// The rest is zero for a running cluster.

	HostCounts           ztp.HostCounts
	RendezvousIP         netip.Addr
	APIVIPs, IngressVIPs []netip.Addr
	HasUserLoadBalancer  bool
	MachineNetworks      []netip.Prefix
	Fencing              []config.FencingCredential
}

// Domain returns "<name>.<base domain>", or "" if either is missing.
func (c Cluster) Domain() string {
	if c.Name == "" || c.BaseDomain == "" {
		return ""
	}
	return c.Name + "." + strings.TrimSuffix(c.BaseDomain, ".")
}

// VIPs returns those of the API and of the ingress.
func (c Cluster) VIPs() []netip.Addr { return slices.Concat(c.APIVIPs, c.IngressVIPs) }

// MachineNetworkOf returns the machine network that has an address.
func (c Cluster) MachineNetworkOf(address netip.Addr) (netip.Prefix, bool) {
	for _, network := range c.MachineNetworks {
		if network.Contains(address) {
			return network, true
		}
	}
	return netip.Prefix{}, false
}

// DNSRecord is a record that a cluster needs under its domain.
type DNSRecord struct {
	Name string
	// Service is what the record leads to, and Addresses is where that is, if the cluster has VIPs.
	Service   string
	Addresses []netip.Addr
	// IsOptional is set if the cluster answers for the name itself.
	IsOptional bool
}

// DNSRecords returns api, api-int and *.apps.
func (c Cluster) DNSRecords() []DNSRecord {
	return []DNSRecord{
		{Name: "api", Service: "the API", Addresses: c.APIVIPs},
		{Name: "api-int", Service: "the API", Addresses: c.APIVIPs, IsOptional: len(c.APIVIPs) > 0},
		{Name: "*.apps", Service: "the ingress", Addresses: c.IngressVIPs},
	}
}

// Registry is how the release is reached, by this machine and by the hosts.
type Registry struct {
	PullSecret config.Secret
	Mirrors    mirror.Rules
	// TagMirrors are those of a bundle's images that the cluster asks for by tag.
	TagMirrors mirror.Rules
	// TrustBundle is PEM, with any comments that the user wrote.
	TrustBundle string
}

// LiveSystem has the settings of the system that the hosts boot.
type LiveSystem struct {
	// SSHKeys has one key a line.
	SSHKeys    string
	Proxy      ztp.Proxy
	NTPSources []string
	// KernelArguments are those of the InfraEnv. Settings has more.
	KernelArguments []string
	MinimalISO      bool
	// ArtifactsURL is where the user publishes the PXE files. It has no slash at its end.
	ArtifactsURL string
}

// Install is what bareboot passes on to the installer. It is zero for a running cluster.
type Install struct {
	Config      config.InstallConfig
	AgentConfig config.AgentConfig
	// SetsProvisioningNetwork tells the user's provisioning network from the defaults in Config.
	SetsProvisioningNetwork bool
	// Manifests are the user's own, which take the place of generated ones. It may be nil.
	Manifests *ztp.Set
	// ExtraManifests are applied to the installed cluster.
	ExtraManifests []ztp.File
	// PostInstall has an object each, as JSON, to be applied once the cluster is up.
	PostInstall []ztp.File
}

// RoleSettingsName is that of the MachineConfig with a role's kernel arguments and partitions.
func RoleSettingsName(role string) string { return "99-" + role + "-bareboot" }

// ParseAddresses returns those of the texts that are IP addresses.
func ParseAddresses(texts []string) []netip.Addr {
	var addresses []netip.Addr
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address.Unmap())
		}
	}
	return addresses
}
