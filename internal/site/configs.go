package site

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/config"
)

// fromConfigs is the loader for install-config.yaml and agent-config.yaml, or nodes-config.yaml.
// It takes what it can from files with errors, since their hosts may still have to be ejected.
func fromConfigs(cfg *config.Config) Spec {
	spec := Spec{
		Settings: cfg.Settings,
		Live: LiveSystem{
			NTPSources: cfg.NTPSources(), MinimalISO: cfg.Agent.MinimalISO, ArtifactsURL: strings.Trim(cfg.Agent.BootArtifactsBaseURL, "/"),
		},
	}
	for _, server := range cfg.Servers() {
		host := newHost(server)
		host.WipeDisks = disksToWipe(cfg.Settings, host)
		spec.Hosts = append(spec.Hosts, host)
	}
	if len(cfg.Hosts) == 0 {
		spec.Hosts, spec.BMCOnlyHosts = nil, spec.Hosts
	}
	if cfg.Nodes != nil {
		spec.Cluster.Architecture = cfg.Nodes.CPUArchitecture
		spec.Live.SSHKeys = cfg.Nodes.SSHKey
		return spec
	}
	rendezvousIP, _ := cfg.RendezvousIP() // only an image needs one
	spec.Cluster.RendezvousIP = rendezvousIP
	if cfg.Install == nil {
		spec.Install.ExtraManifests, spec.Install.PostInstall = ztpFiles(cfg.ExtraManifests), ztpFiles(cfg.PostInstall)
		return spec
	}
	spec.Cluster = clusterOf(cfg.Install, rendezvousIP)
	spec.Registry = Registry{
		PullSecret: cfg.Install.PullSecret, Mirrors: mirrorsOf(cfg.Install), TrustBundle: cfg.Install.AdditionalTrustBundle,
	}
	spec.Live.SSHKeys = cfg.Install.SSHKey
	spec.Live.Proxy = proxyOf(cfg.Install, spec.Cluster)
	spec.Install = installOf(cfg)
	return spec
}

func clusterOf(install *config.InstallConfig, rendezvousIP netip.Addr) Cluster {
	apiVIPs, ingressVIPs := install.Platform.VIPs()
	cluster := Cluster{
		Name: install.Metadata.Name, BaseDomain: install.BaseDomain, Namespace: install.Metadata.Namespace,
		Architecture: arch.RPM(install.ControlPlane.Architecture), OSImageStream: install.OSImageStream,
		FeatureSet: install.FeatureSet, FIPS: install.FIPS,
		HostCounts: ztp.HostCounts{
			ControlPlane: install.ControlPlane.Count(), Arbiters: install.Arbiter.Count(), Workers: install.Workers(),
		},
		RendezvousIP: rendezvousIP, APIVIPs: ParseAddresses(apiVIPs), IngressVIPs: ParseAddresses(ingressVIPs),
		HasUserLoadBalancer: install.HasUserLoadBalancer(),
	}
	if external := install.Platform.External; external != nil {
		cluster.IsExternal = true
		cluster.ExternalProvider = external.PlatformName
	}
	if fencing := install.ControlPlane.Fencing; fencing != nil {
		cluster.Fencing = fencing.Credentials
	}
	for _, network := range install.Networking.MachineNetwork {
		if prefix, err := netip.ParsePrefix(network.CIDR); err == nil {
			cluster.MachineNetworks = append(cluster.MachineNetworks, prefix)
		}
	}
	return cluster
}

func mirrorsOf(install *config.InstallConfig) mirror.Rules {
	var rules mirror.Rules
	for _, source := range install.ImageDigestSources {
		rules = append(rules, newRule(source.Source, source.Mirrors, source.SourcePolicy))
	}
	for _, source := range install.DeprecatedImageContentSources {
		rules = append(rules, newRule(source.Source, source.Mirrors, ""))
	}
	return rules.Merge()
}

func newRule(source string, mirrors []string, policy string) mirror.Rule {
	return mirror.Rule{Source: source, Mirrors: mirrors, NeverContactSource: policy == "NeverContactSource"}
}

// proxyOf exempts the rendezvous host's network, since every host calls the service there.
func proxyOf(install *config.InstallConfig, cluster Cluster) ztp.Proxy {
	if install.Proxy == nil {
		return ztp.Proxy{}
	}
	proxy := ztp.Proxy(*install.Proxy)
	if network, ok := cluster.MachineNetworkOf(cluster.RendezvousIP); ok {
		proxy.NoProxy = noproxy.With(proxy.NoProxy, network.String())
	}
	return proxy
}

var provisioningKeys = []string{
	"provisioningNetwork", "provisioningNetworkInterface", "provisioningNetworkCIDR", "provisioningDHCPRange", "clusterProvisioningIP",
}

func installOf(cfg *config.Config) Install {
	isSet := func(key string) bool { return cfg.Has(config.InstallConfigFile, "platform.baremetal."+key) }
	return Install{
		Config: *cfg.Install, AgentConfig: *cfg.Agent,
		SetsProvisioningNetwork: slices.ContainsFunc(provisioningKeys, isSet), ExtraManifests: ztpFiles(cfg.ExtraManifests),
		PostInstall: ztpFiles(cfg.PostInstall),
	}
}

func ztpFiles(files []config.File) []ztp.File {
	var converted []ztp.File
	for _, file := range files {
		converted = append(converted, ztp.File(file))
	}
	return converted
}
