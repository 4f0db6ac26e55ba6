package configs

import (
	"fmt"
	"net/netip"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/pkg/config"
)

// Install is what install-config.yaml says.
type Install struct {
	Name, Domain string
	// Architecture is spelt as in amd64.
	Architecture               string
	Masters, Arbiters, Workers int
	// The lists of networks have IPv4 first.
	MachineNetworks, ClusterNetworks, ServiceNetworks []netip.Prefix
	// Without VIPs the platform is none.
	APIVIPs, IngressVIPs []netip.Addr
	Mirrors              mirror.Rules
	TrustBundle          string
	// PullSecret is empty if bareboot.yaml names its file.
	PullSecret config.Secret
	SSHKey     string
}

// InstallConfig returns install-config.yaml, with only keys that openshift-install knows.
func InstallConfig(in Install) ([]byte, error) {
	pool := func(name string, replicas int) mapping {
		return mapping{{"name", name}, {"architecture", in.Architecture}, {"replicas", replicas}}
	}
	document := mapping{
		{"apiVersion", withComment("v1", "The cluster. Its hosts are in "+config.AgentConfigFile+".")},
		{"metadata", mapping{{"name", in.Name}}},
		{"baseDomain", in.Domain},
		{"controlPlane", pool(config.RoleMaster, in.Masters)},
	}
	if in.Arbiters > 0 {
		document.add("arbiter", pool(config.RoleArbiter, in.Arbiters))
	}
	document.add("compute", []mapping{pool(config.RoleWorker, in.Workers)})
	document.add("networking", in.networking())
	document.add("platform", in.platform())
	var sources []mapping
	for _, rule := range in.Mirrors {
		sources = append(sources, mapping{{"source", rule.Source}, {"mirrors", rule.Mirrors}})
	}
	if len(sources) > 0 {
		document.add("imageDigestSources", sources)
	}
	if in.TrustBundle != "" {
		document.add("additionalTrustBundle", in.TrustBundle)
	}
	if in.PullSecret != "" {
		document.add("pullSecret", string(in.PullSecret))
	}
	document.add("sshKey", withComment(in.SSHKey, "This key logs in to the hosts as core."))
	return encode(document)
}

func (in Install) networking() mapping {
	var machine, cluster []mapping
	for _, network := range in.MachineNetworks {
		machine = append(machine, mapping{{"cidr", network.String()}})
	}
	for _, network := range in.ClusterNetworks {
		hostPrefix := 23
		if network.Addr().Is6() {
			hostPrefix = 64
		}
		cluster = append(cluster, mapping{{"cidr", network.String()}, {"hostPrefix", hostPrefix}})
	}
	return mapping{
		{"networkType", "OVNKubernetes"},
		{"machineNetwork", withComment(machine, "The hosts' subnets.")},
		{"clusterNetwork", withComment(cluster, "Pods and services. Neither may overlap a network that the cluster must reach.")},
		{"serviceNetwork", texts(in.ServiceNetworks)},
	}
}

func (in Install) platform() commented {
	names := fmt.Sprintf("api.%[1]s.%[2]s, api-int.%[1]s.%[2]s and *.apps.%[1]s.%[2]s", in.Name, in.Domain)
	none := mapping{{"none", mapping{}}}
	switch {
	case len(in.APIVIPs) > 0:
		return withComment(mapping{{"baremetal", mapping{
			{"apiVIPs", withComment(texts(in.APIVIPs), fmt.Sprintf("DNS must give this for api.%s.%s.", in.Name, in.Domain))},
			{"ingressVIPs", withComment(texts(in.IngressVIPs), fmt.Sprintf("DNS must give this for *.apps.%s.%s.", in.Name, in.Domain))},
		}}})
	case in.Masters == 1:
		return withComment(none, "DNS must give the node's address for", names+".")
	}
	return withComment(none, "DNS must give your load balancer's address for", names+".")
}

// Settings is what bareboot.yaml says. Any part may be missing.
type Settings struct {
	Extends, Release, PullSecretFile, Bundle, SiteServer string
}

// SettingsFile returns bareboot.yaml.
func SettingsFile(s Settings) ([]byte, error) {
	var document mapping
	add := func(key, value, comment string) {
		if value != "" {
			document.add(key, withComment(value, comment))
		}
	}
	add("extends", s.Extends, "The settings that all clusters share. A key that you add here replaces the shared one.")
	add("release", s.Release, "A version or a pull spec. `bareboot release list` shows the versions.")
	add("pullSecretFile", s.PullSecretFile, "The logins for the registries.")
	add("bundle", s.Bundle, "The release is read from here. Hosts that reach no registry also need siteServer.")
	if s.SiteServer != "" {
		document.add("siteServer", withComment(mapping{{"address", s.SiteServer}}, "This machine is the registry, DNS and NTP server."))
	}
	return encode(document)
}
