package manifests

import (
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// overrides is merged into the install-config that the service generates. The
// service refuses a key that it does not know, so only those are here.
type overrides struct {
	FIPS     bool `json:"fips,omitempty"`
	Platform struct {
		BareMetal bareMetalOverrides `json:"baremetal,omitzero"`
		VSphere   vSphereOverrides   `json:"vsphere,omitzero"`
		External  *config.External   `json:"external,omitempty"`
		Nutanix   *config.Nutanix    `json:"nutanix,omitempty"`
	} `json:"platform,omitzero"`
	Capabilities                *config.Capabilities `json:"capabilities,omitempty"`
	Networking                  ztp.Networking       `json:"networking,omitzero"`
	CPUPartitioningMode         string               `json:"cpuPartitioningMode,omitempty"`
	AdditionalTrustBundlePolicy string               `json:"additionalTrustBundlePolicy,omitempty"`
	AdditionalTrustBundle       string               `json:"additionalTrustBundle,omitempty"`
	FeatureSet                  string               `json:"featureSet,omitempty"`
	FeatureGates                []string             `json:"featureGates,omitempty"`
	OSImageStream               string               `json:"osImageStream,omitempty"`
}

type bareMetalOverrides struct {
	APIVIPs                      []string               `json:"apiVIPs,omitempty"`
	IngressVIPs                  []string               `json:"ingressVIPs,omitempty"`
	Hosts                        []config.BareMetalHost `json:"hosts,omitempty"`
	ClusterProvisioningIP        string                 `json:"clusterProvisioningIP,omitempty"`
	ProvisioningNetwork          string                 `json:"provisioningNetwork,omitempty"`
	ProvisioningNetworkInterface string                 `json:"provisioningNetworkInterface,omitempty"`
	ProvisioningNetworkCIDR      string                 `json:"provisioningNetworkCIDR,omitempty"`
	ProvisioningDHCPRange        string                 `json:"provisioningDHCPRange,omitempty"`
}

type vSphereOverrides struct {
	APIVIPs        []string                      `json:"apiVIPs,omitempty"`
	IngressVIPs    []string                      `json:"ingressVIPs,omitempty"`
	VCenters       []config.VCenter              `json:"vcenters,omitempty"`
	FailureDomains []config.VSphereFailureDomain `json:"failureDomains,omitempty"`
}

func overridesOf(s site.Site) overrides {
	ic, release := s.Install.Config, s.Release.Version
	o := overrides{
		FIPS: ic.FIPS, Capabilities: ic.Capabilities, CPUPartitioningMode: ic.CPUPartitioningMode,
		FeatureSet: ic.FeatureSet, FeatureGates: ic.FeatureGates, OSImageStream: ic.OSImageStream,
	}
	if ic.AdditionalTrustBundlePolicy != "Proxyonly" && release.HasTrustBundlePolicy() {
		o.AdditionalTrustBundlePolicy = ic.AdditionalTrustBundlePolicy
	}
	if len(ic.AdditionalTrustBundle) > ztp.MaxTrustBundle {
		o.AdditionalTrustBundle = ic.AdditionalTrustBundle
	}
	if isThirdParty(ic.Networking) {
		o.Networking = copyNetworks(ic.Networking)
	}
	switch p := ic.Platform; {
	case p.BareMetal != nil:
		o.Platform.BareMetal = bareMetal(s)
	case p.VSphere != nil:
		o.Platform.VSphere = vSphere(p.VSphere, release)
	case p.External != nil:
		o.Platform.External = p.External
	case p.Nutanix != nil:
		n := p.Nutanix
		o.Platform.Nutanix = &config.Nutanix{
			PrismCentral: n.PrismCentral, PrismElements: n.PrismElements, SubnetUUIDs: n.SubnetUUIDs,
			APIVIPs: n.APIVIPs, IngressVIPs: n.IngressVIPs,
		}
	}
	return o
}

func bareMetal(s site.Site) bareMetalOverrides {
	var o bareMetalOverrides
	p, release := s.Install.Config.Platform.BareMetal, s.Release.Version
	if len(p.APIVIPs) > 1 && !release.ReadsVIPLists() {
		o.APIVIPs, o.IngressVIPs = p.APIVIPs, p.IngressVIPs
	}
	for _, host := range s.Hosts {
		if bmc := host.ClusterBMC; release.HasBMCOverrides() && (bmc.Address != "" || bmc.Username != "" || bmc.Password != "") {
			o.Hosts = append(o.Hosts, config.BareMetalHost{
				Name: host.Name, BMC: bmc, Role: host.Role, BootMACAddress: string(host.BootMAC),
			})
		}
	}
	// The defaults describe a provisioning network, which only hosts with BMCs use.
	if len(o.Hosts) == 0 && !s.Install.SetsProvisioningNetwork {
		return o
	}
	o.ProvisioningNetwork = p.ProvisioningNetwork
	if release.HasBMCOverrides() {
		o.ClusterProvisioningIP, o.ProvisioningNetworkInterface = p.ClusterProvisioningIP, p.ProvisioningNetworkInterface
		o.ProvisioningNetworkCIDR, o.ProvisioningDHCPRange = p.ProvisioningNetworkCIDR, p.ProvisioningDHCPRange
	}
	return o
}

func vSphere(p *config.VSphere, release version.Version) vSphereOverrides {
	var o vSphereOverrides
	if len(p.APIVIPs) > 1 {
		o.APIVIPs, o.IngressVIPs = p.APIVIPs, p.IngressVIPs
	}
	for _, vcenter := range p.VCenters {
		if vcenter.HasCredentials() && release.HasVCenterCredentials() {
			o.VCenters = append(o.VCenters, vcenter)
		}
	}
	if len(o.VCenters) == 0 {
		return o
	}
	for _, domain := range p.FailureDomains {
		domain.RegionType, domain.ZoneType = "", ""
		domain.Topology.Template, domain.Topology.TagIDs, domain.Topology.HostGroup = "", nil, ""
		o.FailureDomains = append(o.FailureDomains, domain)
	}
	return o
}
