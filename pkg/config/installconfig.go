package config

import "encoding/json"

// InstallConfig is install-config.yaml. Addresses and networks are kept as
// text, so that Validate can quote a wrong one.
type InstallConfig struct {
	APIVersion string   `json:"apiVersion,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	Metadata   Metadata `json:"metadata"`

	AdditionalTrustBundle       string `json:"additionalTrustBundle,omitempty"`
	AdditionalTrustBundlePolicy string `json:"additionalTrustBundlePolicy,omitempty"`
	SSHKey                      string `json:"sshKey,omitempty"`
	BaseDomain                  string `json:"baseDomain"`

	// Networking and ControlPlane are never nil after Load.
	Networking   *Networking   `json:"networking,omitempty"`
	ControlPlane *MachinePool  `json:"controlPlane,omitempty"`
	Arbiter      *MachinePool  `json:"arbiter,omitempty"`
	Compute      []MachinePool `json:"compute,omitempty"`

	Platform   Platform `json:"platform"`
	PullSecret Secret   `json:"pullSecret" text:"json"`
	Proxy      *Proxy   `json:"proxy,omitempty"`

	// Load copies DeprecatedImageContentSources to an empty ImageDigestSources.
	DeprecatedImageContentSources []ImageContentSource `json:"imageContentSources,omitempty"`
	ImageDigestSources            []ImageDigestSource  `json:"imageDigestSources,omitempty"`

	Publish                    string                      `json:"publish,omitempty"`
	OperatorPublishingStrategy *OperatorPublishingStrategy `json:"operatorPublishingStrategy,omitempty"`
	FIPS                       bool                        `json:"fips,omitempty"`
	CPUPartitioningMode        string                      `json:"cpuPartitioningMode,omitempty"`
	CredentialsMode            string                      `json:"credentialsMode,omitempty"`
	BootstrapInPlace           *BootstrapInPlace           `json:"bootstrapInPlace,omitempty"`
	Capabilities               *Capabilities               `json:"capabilities,omitempty"`
	FeatureSet                 string                      `json:"featureSet,omitempty"`
	FeatureGates               []string                    `json:"featureGates,omitempty"`
	OSImageStream              string                      `json:"osImageStream,omitempty"`
	PKI                        json.RawMessage             `json:"pki,omitempty"`
}

// Metadata is the part of Kubernetes object metadata that turns up in the files.
type Metadata struct {
	Name              string            `json:"name,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	CreationTimestamp string            `json:"creationTimestamp,omitempty"`
}

// Networking holds the cluster's networks. Load moves each deprecated field
// to its successor and clears it.
type Networking struct {
	NetworkType         string               `json:"networkType,omitempty"`
	MachineNetwork      []MachineNetwork     `json:"machineNetwork,omitempty"`
	ClusterNetwork      []ClusterNetwork     `json:"clusterNetwork,omitempty"`
	ServiceNetwork      []string             `json:"serviceNetwork,omitempty"`
	ClusterNetworkMTU   uint32               `json:"clusterNetworkMTU,omitempty"`
	OVNKubernetesConfig *OVNKubernetesConfig `json:"ovnKubernetesConfig,omitempty"`

	DeprecatedMachineCIDR     string           `json:"machineCIDR,omitempty"`
	DeprecatedType            string           `json:"type,omitempty"`
	DeprecatedServiceCIDR     string           `json:"serviceCIDR,omitempty"`
	DeprecatedClusterNetworks []ClusterNetwork `json:"clusterNetworks,omitempty"`
}

// The network plugins that OpenShift ships.
const (
	OVNKubernetes = "OVNKubernetes"
	OpenShiftSDN  = "OpenShiftSDN"
)

// MachineNetwork is a network that the hosts are on.
type MachineNetwork struct {
	CIDR string `json:"cidr"`
}

// ClusterNetwork is a network for pods, of which each node gets a HostPrefix.
type ClusterNetwork struct {
	CIDR                       string `json:"cidr"`
	HostPrefix                 int32  `json:"hostPrefix,omitempty"`
	DeprecatedHostSubnetLength int32  `json:"hostSubnetLength,omitempty"`
}

// OVNKubernetesConfig tunes the OVNKubernetes plugin.
type OVNKubernetesConfig struct {
	IPv4 *OVNKubernetesIPv4 `json:"ipv4,omitempty"`
}

// OVNKubernetesIPv4 replaces the plugin's internal IPv4 networks.
type OVNKubernetesIPv4 struct {
	InternalJoinSubnet string `json:"internalJoinSubnet,omitempty"`
}

// Proxy is the cluster-wide proxy. Its URLs may hold a password.
type Proxy struct {
	HTTPProxy  string `json:"httpProxy,omitempty"`
	HTTPSProxy string `json:"httpsProxy,omitempty"`
	NoProxy    string `json:"noProxy,omitempty"`
}

// ImageContentSource is the deprecated form of ImageDigestSource.
type ImageContentSource struct {
	Source  string   `json:"source"`
	Mirrors []string `json:"mirrors,omitempty"`
}

// ImageDigestSource lists the mirrors of a repository, in the order to try them.
type ImageDigestSource struct {
	Source       string   `json:"source"`
	Mirrors      []string `json:"mirrors,omitempty"`
	SourcePolicy string   `json:"sourcePolicy,omitempty"`
}

// OperatorPublishingStrategy applies to cloud platforms only.
type OperatorPublishingStrategy struct {
	Ingress   string `json:"ingress,omitempty"`
	APIServer string `json:"apiserver,omitempty"`
}

// BootstrapInPlace belongs to another way of installing a single node.
type BootstrapInPlace struct {
	InstallationDisk string `json:"installationDisk"`
}

// Capabilities chooses the optional parts of the cluster.
type Capabilities struct {
	BaselineCapabilitySet         string   `json:"baselineCapabilitySet,omitempty"`
	AdditionalEnabledCapabilities []string `json:"additionalEnabledCapabilities,omitempty"`
}
