// Package ztp holds the manifests that register a cluster with the assisted
// service, which OpenShift calls ZTP manifests.
package ztp

import (
	"cmp"
	"encoding/json"

	"github.com/bareboot/bareboot/internal/format/arch"
)

// Names that the service imposes.
const (
	PullSecretKey       = ".dockerconfigjson"
	OverridesAnnotation = "agent-install.openshift.io/install-config-overrides"
)

// InfraEnvLabel ties a resource to the InfraEnv that its value names.
const InfraEnvLabel = "infraenvs.agent-install.openshift.io"

// MaxTrustBundle is the length of the longest that the service takes in an InfraEnv.
const MaxTrustBundle = 65535

// PlatformTypes spells each platform of install-config.yaml as the service does.
var PlatformTypes = map[string]string{
	"baremetal": "BareMetal", "none": "None", "external": "External",
	"vsphere": "VSphere", "nutanix": "Nutanix",
}

// Set is the manifests of one cluster.
type Set struct {
	// ClusterDeployment and AgentClusterInstall are nil in an image that adds
	// nodes to a running cluster.
	ClusterDeployment   *ClusterDeployment
	AgentClusterInstall *AgentClusterInstall
	InfraEnv            InfraEnv
	ClusterImageSet     ClusterImageSet
	Secret              Secret
	NMStateConfigs      []NMStateConfig

	// Operators is the user's operators.yaml, or nil.
	Operators []byte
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
func (s *Set) Architecture() string { return arch.RPM(s.InfraEnv.Spec.CPUArchitecture) }

// ReleaseImage returns the release's pull spec.
func (s *Set) ReleaseImage() string { return s.ClusterImageSet.Spec.ReleaseImage }

// PullSecret returns the registry credentials as JSON.
func (s *Set) PullSecret() string { return s.Secret.StringData[PullSecretKey] }

// NTPSources returns the time servers of the live system.
func (s *Set) NTPSources() []string { return s.InfraEnv.Spec.AdditionalNTPSources }

// FIPS reports whether the install-config overrides turn FIPS mode on.
func (s *Set) FIPS() bool {
	var overrides struct {
		FIPS bool `json:"fips"`
	}
	err := json.Unmarshal([]byte(s.install().Metadata.Annotations[OverridesAnnotation]), &overrides)
	return err == nil && overrides.FIPS
}

// ExternalPlatformName returns the provider on platform external, such as "oci".
func (s *Set) ExternalPlatformName() string { return s.install().Spec.External.PlatformName }

// HostCounts returns how many hosts the installation waits for.
func (s *Set) HostCounts() HostCounts { return s.install().Spec.ProvisionRequirements }

// install returns the AgentClusterInstall, or an empty one when adding nodes.
func (s *Set) install() *AgentClusterInstall {
	return cmp.Or(s.AgentClusterInstall, &AgentClusterInstall{})
}

// Total returns the number of hosts of all roles.
func (c HostCounts) Total() int { return c.ControlPlane + c.Arbiters + c.Workers }

// HasOverrides reports whether there are install-config overrides.
func (s *Set) HasOverrides() bool { return s.install().Metadata.Annotations[OverridesAnnotation] != "" }
