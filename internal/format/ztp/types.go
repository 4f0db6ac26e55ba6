package ztp

import "encoding/json"

// The types have every key of their CRDs' specs. Those that bareboot neither
// writes nor reads are raw, and reach the service as the user wrote them.

// Object is what every manifest starts with.
type Object struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   Metadata        `json:"metadata"`
	Status     json.RawMessage `json:"status,omitempty"`
}

// Metadata names a manifest.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`

	CreationTimestamp string `json:"creationTimestamp,omitempty"`
}

// Reference points to another manifest.
type Reference struct {
	Group     string `json:"group,omitempty"`
	Version   string `json:"version,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// Proxy holds the values of HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
type Proxy struct {
	HTTPProxy  string `json:"httpProxy,omitempty"`
	HTTPSProxy string `json:"httpsProxy,omitempty"`
	NoProxy    string `json:"noProxy,omitempty"`
}

// ClusterDeployment names the cluster.
type ClusterDeployment struct {
	Object
	Spec ClusterDeploymentSpec `json:"spec"`
}

// ClusterDeploymentSpec is the spec of a ClusterDeployment.
type ClusterDeploymentSpec struct {
	ClusterName       string    `json:"clusterName"`
	BaseDomain        string    `json:"baseDomain"`
	PullSecretRef     Reference `json:"pullSecretRef,omitzero"`
	ClusterInstallRef Reference `json:"clusterInstallRef,omitzero"`
	Installed         bool      `json:"installed"`
	// Platform is required by the schema; the AgentClusterInstall has the real one.
	Platform           json.RawMessage `json:"platform,omitempty"`
	ControlPlaneConfig json.RawMessage `json:"controlPlaneConfig,omitempty"`

	BoundServiceAccountSigningKeySecretRef json.RawMessage `json:"boundServiceAccountSigningKeySecretRef,omitempty"`
	CertificateBundles                     json.RawMessage `json:"certificateBundles,omitempty"`
	ClusterMetadata                        json.RawMessage `json:"clusterMetadata,omitempty"`
	ClusterPoolRef                         json.RawMessage `json:"clusterPoolRef,omitempty"`
	HibernateAfter                         json.RawMessage `json:"hibernateAfter,omitempty"`
	Ingress                                json.RawMessage `json:"ingress,omitempty"`
	InstallAttemptsLimit                   json.RawMessage `json:"installAttemptsLimit,omitempty"`
	ManageDNS                              json.RawMessage `json:"manageDNS,omitempty"`
	PowerState                             json.RawMessage `json:"powerState,omitempty"`
	PreserveOnDelete                       json.RawMessage `json:"preserveOnDelete,omitempty"`
	Provisioning                           json.RawMessage `json:"provisioning,omitempty"`
}

// AgentClusterInstall describes the cluster's shape, networks and platform.
type AgentClusterInstall struct {
	Object
	Spec AgentClusterInstallSpec `json:"spec"`
}

// AgentClusterInstallSpec is the spec of an AgentClusterInstall.
type AgentClusterInstallSpec struct {
	ClusterDeploymentRef  Reference      `json:"clusterDeploymentRef"`
	ImageSetRef           Reference      `json:"imageSetRef,omitzero"`
	Networking            Networking     `json:"networking"`
	PlatformType          string         `json:"platformType,omitempty"`
	External              External       `json:"external,omitzero"`
	ProvisionRequirements HostCounts     `json:"provisionRequirements"`
	SSHPublicKey          string         `json:"sshPublicKey,omitempty"`
	APIVIP                string         `json:"apiVIP,omitempty"`
	APIVIPs               []string       `json:"apiVIPs,omitempty"`
	IngressVIP            string         `json:"ingressVIP,omitempty"`
	IngressVIPs           []string       `json:"ingressVIPs,omitempty"`
	LoadBalancer          LoadBalancer   `json:"loadBalancer,omitzero"`
	Proxy                 Proxy          `json:"proxy,omitzero"`
	DiskEncryption        DiskEncryption `json:"diskEncryption,omitzero"`

	Arbiter                json.RawMessage `json:"arbiter,omitempty"`
	ClusterMetadata        json.RawMessage `json:"clusterMetadata,omitempty"`
	Compute                json.RawMessage `json:"compute,omitempty"`
	ControlPlane           json.RawMessage `json:"controlPlane,omitempty"`
	HoldInstallation       json.RawMessage `json:"holdInstallation,omitempty"`
	IgnitionEndpoint       json.RawMessage `json:"ignitionEndpoint,omitempty"`
	ManifestsConfigMapRef  json.RawMessage `json:"manifestsConfigMapRef,omitempty"`
	ManifestsConfigMapRefs json.RawMessage `json:"manifestsConfigMapRefs,omitempty"`
	MastersSchedulable     json.RawMessage `json:"mastersSchedulable,omitempty"`
	MirrorRegistryRef      json.RawMessage `json:"mirrorRegistryRef,omitempty"`
	NTPSources             json.RawMessage `json:"ntpSources,omitempty"`
}

// DiskEncryption says which nodes encrypt their disks, and where the key is kept.
type DiskEncryption struct {
	EnableOn    string `json:"enableOn,omitempty"`
	Mode        string `json:"mode,omitempty"`
	TangServers string `json:"tangServers,omitempty"`
}

// Networking holds the cluster's networks and its network plugin.
type Networking struct {
	NetworkType           string           `json:"networkType,omitempty"`
	ClusterNetwork        []ClusterNetwork `json:"clusterNetwork,omitempty"`
	MachineNetwork        []MachineNetwork `json:"machineNetwork,omitempty"`
	ServiceNetwork        []string         `json:"serviceNetwork,omitempty"`
	UserManagedNetworking *bool            `json:"userManagedNetworking,omitempty"`
}

// ClusterNetwork is a range of pod addresses.
type ClusterNetwork struct {
	CIDR       string `json:"cidr"`
	HostPrefix int    `json:"hostPrefix,omitempty"`
}

// MachineNetwork is a range of host addresses.
type MachineNetwork struct {
	CIDR string `json:"cidr"`
}

// External names the provider on platform external.
type External struct {
	PlatformName           string `json:"platformName,omitempty"`
	CloudControllerManager string `json:"cloudControllerManager,omitempty"`
}

// HostCounts is how many hosts of each role the installation waits for.
type HostCounts struct {
	ControlPlane int `json:"controlPlaneAgents"`
	Arbiters     int `json:"arbiterAgents,omitempty"`
	Workers      int `json:"workerAgents,omitempty"`
}

// LoadBalancer says who serves the VIPs.
type LoadBalancer struct {
	Type string `json:"type"`
}

// InfraEnv describes the live system that the hosts boot.
type InfraEnv struct {
	Object
	Spec InfraEnvSpec `json:"spec"`
}

// InfraEnvSpec is the spec of an InfraEnv.
type InfraEnvSpec struct {
	ClusterRef                 Reference        `json:"clusterRef,omitzero"`
	PullSecretRef              Reference        `json:"pullSecretRef"`
	SSHAuthorizedKey           string           `json:"sshAuthorizedKey,omitempty"`
	CPUArchitecture            string           `json:"cpuArchitecture,omitempty"`
	NMStateConfigLabelSelector LabelSelector    `json:"nmStateConfigLabelSelector,omitzero"`
	IPXEScriptType             string           `json:"ipxeScriptType,omitempty"`
	Proxy                      Proxy            `json:"proxy,omitzero"`
	AdditionalTrustBundle      string           `json:"additionalTrustBundle,omitempty"`
	AdditionalNTPSources       []string         `json:"additionalNTPSources,omitempty"`
	KernelArguments            []KernelArgument `json:"kernelArguments,omitempty"`

	AgentApproval                json.RawMessage `json:"agentApproval,omitempty"`
	AgentLabels                  json.RawMessage `json:"agentLabels,omitempty"`
	IgnitionConfigOverride       json.RawMessage `json:"ignitionConfigOverride,omitempty"`
	ImageType                    json.RawMessage `json:"imageType,omitempty"`
	MirrorRegistryRef            json.RawMessage `json:"mirrorRegistryRef,omitempty"`
	NetworkDiscoveryDelaySeconds json.RawMessage `json:"networkDiscoveryDelaySeconds,omitempty"`
	NTPSources                   json.RawMessage `json:"ntpSources,omitempty"`
	OSImageVersion               json.RawMessage `json:"osImageVersion,omitempty"`
}

// KernelArgument changes the live system's kernel arguments. The service knows
// only the operation "append".
type KernelArgument struct {
	Operation string `json:"operation"`
	Value     string `json:"value"`
}

// LabelSelector picks the NMStateConfigs of an InfraEnv.
type LabelSelector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions json.RawMessage   `json:"matchExpressions,omitempty"`
}

// ClusterImageSet names the release.
type ClusterImageSet struct {
	Object
	Spec ClusterImageSetSpec `json:"spec"`
}

// ClusterImageSetSpec is the spec of a ClusterImageSet.
type ClusterImageSetSpec struct {
	ReleaseImage string `json:"releaseImage"`
}

// Secret holds the pull secret. The service reads stringData and never data.
type Secret struct {
	Object
	StringData map[string]string `json:"stringData"`

	Data      json.RawMessage `json:"data,omitempty"`
	Immutable json.RawMessage `json:"immutable,omitempty"`
	Type      json.RawMessage `json:"type,omitempty"`
}

// NMStateConfig is the static network of one host.
type NMStateConfig struct {
	Object
	Spec NMStateConfigSpec `json:"spec"`
}

// NMStateConfigSpec is the spec of an NMStateConfig.
type NMStateConfigSpec struct {
	// Config is the NMState document as JSON, which is also YAML.
	Config     json.RawMessage `json:"config"`
	Interfaces []Interface     `json:"interfaces"`
}

// Interface ties a name in an NMState document to a NIC.
type Interface struct {
	Name       string `json:"name"`
	MACAddress string `json:"macAddress"`
}
