package manifests

import (
	"cmp"
	"encoding/json"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

func agentClusterInstall(cfg *config.Config, release version.Version) (*ztp.AgentClusterInstall, error) {
	ic := cfg.Install
	install := &ztp.AgentClusterInstall{
		Object: object(installGroup+"/v1beta1", "AgentClusterInstall", ic.Metadata.Name, ic.Metadata),
		Spec: ztp.AgentClusterInstallSpec{
			ClusterDeploymentRef:  ztp.Reference{Name: ic.Metadata.Name},
			ImageSetRef:           ztp.Reference{Name: imageSetName(release)},
			Networking:            networking(ic),
			ProvisionRequirements: ztp.HostCounts{ControlPlane: ic.ControlPlane.Count(), Arbiters: ic.Arbiter.Count(), Workers: ic.Workers()},
			SSHPublicKey:          ic.SSHKey,
			Proxy:                 proxy(cfg),
		},
	}
	setPlatform(&install.Spec, ic.Platform)
	text, err := json.Marshal(overridesOf(cfg, release))
	if string(text) != "{}" {
		install.Metadata.Annotations = map[string]string{ztp.OverridesAnnotation: string(text)}
	}
	return install, err
}

func isThirdParty(n *config.Networking) bool {
	return n.NetworkType != config.OVNKubernetes && n.NetworkType != config.OpenShiftSDN
}

func networking(ic *config.InstallConfig) ztp.Networking {
	n := copyNetworks(ic.Networking)
	n.UserManagedNetworking = new(ic.Platform.None != nil || ic.Platform.External != nil)
	// The service knows two plugins; the overrides carry any other.
	if isThirdParty(ic.Networking) {
		n.NetworkType = config.OVNKubernetes
	}
	return n
}

func copyNetworks(from *config.Networking) ztp.Networking {
	n := ztp.Networking{NetworkType: from.NetworkType, ServiceNetwork: from.ServiceNetwork}
	for _, entry := range from.ClusterNetwork {
		n.ClusterNetwork = append(n.ClusterNetwork, ztp.ClusterNetwork{CIDR: entry.CIDR, HostPrefix: int(entry.HostPrefix)})
	}
	for _, entry := range from.MachineNetwork {
		n.MachineNetwork = append(n.MachineNetwork, ztp.MachineNetwork(entry))
	}
	return n
}

func setPlatform(spec *ztp.AgentClusterInstallSpec, p config.Platform) {
	spec.PlatformType = ztp.PlatformTypes[p.Name()]
	spec.APIVIPs, spec.IngressVIPs = p.VIPs()
	if p.External != nil {
		spec.External.PlatformName = p.External.PlatformName
		if p.External.PlatformName == "oci" {
			spec.External.CloudControllerManager = "External"
		}
	}
	if p.BareMetal == nil {
		return
	}
	setPrimaryVIPs(spec)
	if lb := p.BareMetal.LoadBalancer; lb.IsUserManaged() {
		spec.LoadBalancer.Type = "UserManaged"
	} else if lb != nil {
		spec.LoadBalancer.Type = "ClusterManaged"
	}
}

func setPrimaryVIPs(spec *ztp.AgentClusterInstallSpec) {
	if len(spec.APIVIPs) > 0 && len(spec.IngressVIPs) > 0 {
		spec.APIVIP, spec.IngressVIP = cmp.Or(spec.APIVIP, spec.APIVIPs[0]), cmp.Or(spec.IngressVIP, spec.IngressVIPs[0])
	}
}
