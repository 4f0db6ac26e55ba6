// Package manifests turns a configuration into the manifests that register a
// cluster with the assisted service.
package manifests

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"strings"

	"github.com/bareboot/bareboot/internal/mirror"
)

const (
	pullSecretKey       = ".dockerconfigjson"
	overridesAnnotation = "agent-install.openshift.io/install-config-overrides"
	infraEnvLabel       = "infraenvs.agent-install.openshift.io"
	platformExternal    = "External"
)

// Set is all that an image says about its cluster. Its methods read the
// manifests and not the configuration, so they also serve manifests that a
// user wrote.
type Set struct {
	// ClusterDeployment and AgentClusterInstall are nil in an image that adds
	// nodes to a running cluster.
	ClusterDeployment   *ClusterDeployment
	AgentClusterInstall *AgentClusterInstall
	InfraEnv            InfraEnv
	ClusterImageSet     ClusterImageSet
	Secret              Secret
	NMStateConfigs      []NMStateConfig

	Mirrors mirror.Rules
	// CABundle holds PEM certificates, or nothing.
	CABundle []byte
	// Extra holds the user's own manifests for the installed cluster.
	Extra []File

	// Warnings name the settings that cannot reach the cluster. The caller shows them.
	Warnings []string
}

// ClusterName returns the cluster's name.
func (s *Set) ClusterName() string {
	if s.ClusterDeployment == nil {
		return s.InfraEnv.Spec.ClusterRef.Name
	}
	return s.ClusterDeployment.Spec.ClusterName
}

// BaseDomain returns the domain above the cluster's own, or "" when adding nodes.
func (s *Set) BaseDomain() string {
	if s.ClusterDeployment == nil {
		return ""
	}
	return s.ClusterDeployment.Spec.BaseDomain
}

// Architecture returns x86_64, aarch64, ppc64le or s390x.
func (s *Set) Architecture() string { return rpmArchitecture(s.InfraEnv.Spec.CPUArchitecture) }

// ReleaseImage returns the release's pull spec.
func (s *Set) ReleaseImage() string { return s.ClusterImageSet.Spec.ReleaseImage }

// PullSecret returns the registry credentials as JSON.
func (s *Set) PullSecret() string { return s.Secret.StringData[pullSecretKey] }

// SSHKeys returns the authorized keys of the live system, one an entry.
func (s *Set) SSHKeys() []string {
	var keys []string
	for line := range strings.Lines(s.InfraEnv.Spec.SSHAuthorizedKey) {
		if key := strings.TrimSpace(line); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// Proxy returns the proxy of the live system; the zero value if it has none.
func (s *Set) Proxy() Proxy { return s.InfraEnv.Spec.Proxy }

// NTPSources returns the time servers of the live system.
func (s *Set) NTPSources() []string { return s.InfraEnv.Spec.AdditionalNTPSources }

// FIPS reports whether the install-config overrides turn FIPS mode on.
func (s *Set) FIPS() bool {
	var overrides struct {
		FIPS bool `json:"fips"`
	}
	err := json.Unmarshal([]byte(s.install().Metadata.Annotations[overridesAnnotation]), &overrides)
	return err == nil && overrides.FIPS
}

// IsExternal reports whether the platform is external.
func (s *Set) IsExternal() bool {
	return strings.EqualFold(s.install().Spec.PlatformType, platformExternal)
}

// ExternalPlatformName returns the provider on platform external, such as "oci".
func (s *Set) ExternalPlatformName() string { return s.install().Spec.External.PlatformName }

// MachineNetworks returns the hosts' networks in order, without any that do
// not parse: validation reports those.
func (s *Set) MachineNetworks() []netip.Prefix {
	return prefixes(s.install().Spec.Networking.MachineNetwork)
}

// HostCounts returns how many hosts the installation waits for.
func (s *Set) HostCounts() HostCounts { return s.install().Spec.ProvisionRequirements }

// install returns the AgentClusterInstall, or an empty one when adding nodes.
func (s *Set) install() *AgentClusterInstall {
	return cmp.Or(s.AgentClusterInstall, &AgentClusterInstall{})
}

func prefixes(networks []MachineNetwork) []netip.Prefix {
	var parsed []netip.Prefix
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.CIDR); err == nil {
			parsed = append(parsed, prefix.Masked())
		}
	}
	return parsed
}

// rpmArchitecture returns the spelling that the service insists on.
func rpmArchitecture(name string) string {
	switch name {
	case "", "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	}
	return name
}
