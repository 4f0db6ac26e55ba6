package config

import "encoding/json"

// The platforms that bareboot installs, as install-config.yaml spells them.
const (
	PlatformBareMetal = "baremetal"
	PlatformNone      = "none"
	PlatformExternal  = "external"
	PlatformVSphere   = "vsphere"
	PlatformNutanix   = "nutanix"
)

// Platform has exactly one field set in a valid config.
type Platform struct {
	BareMetal *BareMetal `json:"baremetal,omitempty"`
	None      *None      `json:"none,omitempty"`
	External  *External  `json:"external,omitempty"`
	VSphere   *VSphere   `json:"vsphere,omitempty"`
	Nutanix   *Nutanix   `json:"nutanix,omitempty"`
}

// Name returns the name of the platform, or "" if none is set.
func (p Platform) Name() string {
	if names := p.names(); len(names) > 0 {
		return names[0]
	}
	return ""
}

func (p Platform) names() []string {
	var names []string
	add := func(name string, isSet bool) {
		if isSet {
			names = append(names, name)
		}
	}
	add(PlatformBareMetal, p.BareMetal != nil)
	add(PlatformNone, p.None != nil)
	add(PlatformExternal, p.External != nil)
	add(PlatformVSphere, p.VSphere != nil)
	add(PlatformNutanix, p.Nutanix != nil)
	return names
}

// VIPs returns the virtual addresses of the API and of ingress. Platforms none
// and external have neither.
func (p Platform) VIPs() (api, ingress []string) {
	switch {
	case p.BareMetal != nil:
		return p.BareMetal.APIVIPs, p.BareMetal.IngressVIPs
	case p.VSphere != nil:
		return p.VSphere.APIVIPs, p.VSphere.IngressVIPs
	case p.Nutanix != nil:
		return p.Nutanix.APIVIPs, p.Nutanix.IngressVIPs
	}
	return nil, nil
}

// None is the platform on which the user provides DNS and load balancing.
type None struct{}

// External is a platform that a partner's own components integrate.
type External struct {
	PlatformName           string `json:"platformName,omitempty"`
	CloudControllerManager string `json:"cloudControllerManager,omitempty"`
}

// LoadBalancer says who serves the VIPs: OpenShiftManagedDefault or UserManaged.
type LoadBalancer struct {
	Type string `json:"type,omitempty"`
}

// BareMetal is the platform on which the cluster manages its own servers.
type BareMetal struct {
	LibvirtURI                   string `json:"libvirtURI,omitempty"`
	ClusterProvisioningIP        string `json:"clusterProvisioningIP,omitempty"`
	DeprecatedProvisioningHostIP string `json:"provisioningHostIP,omitempty"`
	BootstrapProvisioningIP      string `json:"bootstrapProvisioningIP,omitempty"`
	ExternalBridge               string `json:"externalBridge,omitempty"`
	ExternalMACAddress           string `json:"externalMACAddress,omitempty"`

	ProvisioningNetwork                string `json:"provisioningNetwork,omitempty"`
	ProvisioningBridge                 string `json:"provisioningBridge,omitempty"`
	ProvisioningMACAddress             string `json:"provisioningMACAddress,omitempty"`
	ProvisioningNetworkInterface       string `json:"provisioningNetworkInterface"`
	ProvisioningNetworkCIDR            string `json:"provisioningNetworkCIDR,omitempty"`
	ProvisioningNetworkGateway         string `json:"provisioningNetworkGateway,omitempty"`
	DeprecatedProvisioningDHCPExternal bool   `json:"provisioningDHCPExternal,omitempty"`
	ProvisioningDHCPRange              string `json:"provisioningDHCPRange,omitempty"`

	Hosts                  []BareMetalHost `json:"hosts"`
	DefaultMachinePlatform json.RawMessage `json:"defaultMachinePlatform,omitempty"`

	DeprecatedAPIVIP     string   `json:"apiVIP,omitempty"`
	APIVIPs              []string `json:"apiVIPs,omitempty"`
	DeprecatedIngressVIP string   `json:"ingressVIP,omitempty"`
	IngressVIPs          []string `json:"ingressVIPs,omitempty"`

	BootstrapOSImage               string        `json:"bootstrapOSImage,omitempty"`
	ClusterOSImage                 string        `json:"clusterOSImage,omitempty"`
	BootstrapExternalStaticIP      string        `json:"bootstrapExternalStaticIP,omitempty"`
	BootstrapExternalStaticGateway string        `json:"bootstrapExternalStaticGateway,omitempty"`
	BootstrapExternalStaticDNS     string        `json:"bootstrapExternalStaticDNS,omitempty"`
	LoadBalancer                   *LoadBalancer `json:"loadBalancer,omitempty"`
	DNSRecordsType                 string        `json:"dnsRecordsType,omitempty"`
	AdditionalNTPServers           []string      `json:"additionalNTPServers,omitempty"`
	BMCVerifyCA                    string        `json:"bmcVerifyCA,omitempty"`
}

// BareMetalHost is a server as install-config.yaml lists it.
type BareMetalHost struct {
	Name            string           `json:"name,omitempty"`
	BMC             BMC              `json:"bmc"`
	Role            string           `json:"role"`
	BootMACAddress  string           `json:"bootMACAddress"`
	HardwareProfile string           `json:"hardwareProfile"`
	RootDeviceHints *RootDeviceHints `json:"rootDeviceHints,omitempty"`
	BootMode        string           `json:"bootMode,omitempty"`
	NetworkConfig   json.RawMessage  `json:"networkConfig,omitempty"`
}

func (p Platform) hasVIPs() bool { return p.BareMetal != nil || p.VSphere != nil || p.Nutanix != nil }

// HasUserLoadBalancer reports whether the API and the ingress are served by something outside the cluster.
func (ic *InstallConfig) HasUserLoadBalancer() bool {
	switch p := ic.Platform; {
	case p.BareMetal != nil:
		return p.BareMetal.LoadBalancer.IsUserManaged()
	case p.VSphere != nil:
		return p.VSphere.LoadBalancer.IsUserManaged()
	case p.Nutanix != nil:
		return p.Nutanix.LoadBalancer.IsUserManaged()
	}
	return ic.ControlPlane.Count() > 1
}
