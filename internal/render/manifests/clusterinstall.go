package manifests

import (
	"cmp"
	"encoding/json"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

func agentClusterInstall(s site.Site) (*ztp.AgentClusterInstall, error) {
	ic := &s.Install.Config
	install := &ztp.AgentClusterInstall{
		Object: object(installGroup+"/v1beta1", "AgentClusterInstall", s.Cluster.Name, s),
		Spec: ztp.AgentClusterInstallSpec{
			ClusterDeploymentRef:  ztp.Reference{Name: s.Cluster.Name},
			ImageSetRef:           ztp.Reference{Name: imageSetName(s)},
			Networking:            networking(ic),
			ProvisionRequirements: s.Cluster.HostCounts,
			SSHPublicKey:          ic.SSHKey,
			Proxy:                 s.Live.Proxy,
		},
	}
	setPlatform(&install.Spec, ic.Platform)
	text, err := json.Marshal(overridesOf(s))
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
		spec.APIVIP = cmp.Or(spec.APIVIP, spec.APIVIPs[0])
		spec.IngressVIP = cmp.Or(spec.IngressVIP, spec.IngressVIPs[0])
	}
}
