// Package manifests turns a configuration into the manifests that register a
// cluster with the assisted service.
package manifests

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/netip"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

const (
	agentAPI     = "agent-install.openshift.io/v1beta1"
	hiveAPI      = "hive.openshift.io/v1"
	installGroup = "extensions.hive.openshift.io"
)

// Generate returns the manifests of a valid configuration, for a release and
// its pull spec. Manifests that the user gave are completed, not replaced.
func Generate(cfg *config.Config, release version.Version, image string) (*ztp.Set, error) {
	set, err := given(cfg)
	if err != nil {
		return nil, err
	}
	meta := cfg.Install.Metadata
	if cfg.Nodes != nil {
		set = &ztp.Set{InfraEnv: infraEnv(cfg), Secret: pullSecret(meta, string(cfg.Install.PullSecret))}
	} else if set == nil {
		set = &ztp.Set{InfraEnv: infraEnv(cfg), Secret: pullSecret(meta, string(cfg.Install.PullSecret)), ClusterDeployment: clusterDeployment(cfg.Install)}
		if set.AgentClusterInstall, err = agentClusterInstall(cfg, release); err != nil {
			return nil, err
		}
	}
	if set.AgentClusterInstall != nil && !release.ReadsVIPLists() {
		setPrimaryVIPs(&set.AgentClusterInstall.Spec)
	}
	if set.ClusterImageSet.Kind == "" {
		set.ClusterImageSet.Object = object(hiveAPI, "ClusterImageSet", imageSetName(release), meta)
	}
	// Hosts use mirrors only for a digest, so a given tag is pinned too.
	set.ClusterImageSet.Spec.ReleaseImage = image
	if len(set.NMStateConfigs) == 0 {
		addNMStateConfigs(set, cfg.Hosts)
	}
	set.Mirrors, set.CABundle = Mirrors(cfg), certificates(cfg.Install.AdditionalTrustBundle)
	for _, file := range cfg.ExtraManifests {
		set.Extra = append(set.Extra, ztp.File(file))
	}
	return set, nil
}

func given(cfg *config.Config) (*ztp.Set, error) {
	if len(cfg.Manifests) == 0 {
		return nil, nil
	}
	var files []ztp.File
	for _, file := range cfg.Manifests {
		files = append(files, ztp.File(file))
	}
	return ztp.Parse(files)
}

// Mirrors returns the mirror rules of a configuration.
func Mirrors(cfg *config.Config) mirror.Rules {
	var rules mirror.Rules
	for _, source := range cfg.Install.ImageDigestSources {
		rules = append(rules, mirror.Rule{Source: source.Source, Mirrors: source.Mirrors, NeverContactSource: source.SourcePolicy == "NeverContactSource"})
	}
	return rules.Merge()
}

// certificates returns a bundle without the comments between its blocks.
func certificates(bundle string) []byte {
	var tidy []byte
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		tidy = append(tidy, pem.EncodeToMemory(block)...)
	}
	return tidy
}

func object(apiVersion, kind, name string, meta config.Metadata) ztp.Object {
	return ztp.Object{APIVersion: apiVersion, Kind: kind, Metadata: ztp.Metadata{Name: name, Namespace: meta.Namespace}}
}

func imageSetName(release version.Version) string { return "openshift-" + release.String() }

func secretName(meta config.Metadata) string { return meta.Name + "-pull-secret" }

func pullSecret(meta config.Metadata, secret string) ztp.Secret {
	return ztp.Secret{Object: object("v1", "Secret", secretName(meta), meta), StringData: map[string]string{ztp.PullSecretKey: secret}}
}

func clusterDeployment(ic *config.InstallConfig) *ztp.ClusterDeployment {
	name := ic.Metadata.Name
	return &ztp.ClusterDeployment{Object: object(hiveAPI, "ClusterDeployment", name, ic.Metadata), Spec: ztp.ClusterDeploymentSpec{
		ClusterName:        name,
		BaseDomain:         ic.BaseDomain,
		PullSecretRef:      ztp.Reference{Name: secretName(ic.Metadata)},
		ClusterInstallRef:  ztp.Reference{Group: installGroup, Version: "v1beta1", Kind: "AgentClusterInstall", Name: name},
		Platform:           json.RawMessage(`{}`),
		ControlPlaneConfig: json.RawMessage(`{"servingCertificates":{}}`),
	}}
}

func infraEnv(cfg *config.Config) ztp.InfraEnv {
	ic, meta, bundle := cfg.Install, cfg.Install.Metadata, cfg.Install.AdditionalTrustBundle
	if len(bundle) > ztp.MaxTrustBundle { // the hosts get it as a file, and a new cluster through the overrides
		bundle = ""
	}
	return ztp.InfraEnv{Object: object(agentAPI, "InfraEnv", meta.Name, meta), Spec: ztp.InfraEnvSpec{
		ClusterRef:                 ztp.Reference{Name: meta.Name, Namespace: meta.Namespace},
		PullSecretRef:              ztp.Reference{Name: secretName(meta)},
		SSHAuthorizedKey:           ic.SSHKey,
		CPUArchitecture:            arch.RPM(ic.ControlPlane.Architecture),
		NMStateConfigLabelSelector: ztp.LabelSelector{MatchLabels: map[string]string{ztp.InfraEnvLabel: meta.Name}},
		Proxy:                      proxy(cfg),
		AdditionalTrustBundle:      bundle,
		AdditionalNTPSources:       cfg.NTPSources(),
	}}
}

// proxy exempts the rendezvous host's network, since every host calls the service on it.
func proxy(cfg *config.Config) ztp.Proxy {
	if cfg.Install.Proxy == nil {
		return ztp.Proxy{}
	}
	result := ztp.Proxy(*cfg.Install.Proxy)
	rendezvous, _ := cfg.RendezvousIP() // manifests do not need one
	for _, network := range cfg.Install.Networking.MachineNetwork {
		if prefix, err := netip.ParsePrefix(network.CIDR); err == nil && prefix.Contains(rendezvous) {
			result.NoProxy = noproxy.With(result.NoProxy, prefix.String())
		}
	}
	return result
}

func addNMStateConfigs(set *ztp.Set, hosts []config.Host) {
	env := &set.InfraEnv
	for i, host := range hosts {
		if host.NetworkConfig == nil {
			continue
		}
		// The service takes only documents whose labels equal the selector.
		if selector := &env.Spec.NMStateConfigLabelSelector; len(selector.MatchLabels) == 0 {
			selector.MatchLabels = map[string]string{ztp.InfraEnvLabel: cmp.Or(env.Metadata.Name, set.ClusterName())}
		}
		network := ztp.NMStateConfig{
			Object: object(agentAPI, "NMStateConfig", fmt.Sprintf("%s-%d", set.ClusterName(), i), config.Metadata{Namespace: env.Metadata.Namespace}),
			Spec:   ztp.NMStateConfigSpec{Config: host.NetworkConfig},
		}
		network.Metadata.Labels = env.Spec.NMStateConfigLabelSelector.MatchLabels
		for _, card := range host.Interfaces {
			network.Spec.Interfaces = append(network.Spec.Interfaces, ztp.Interface(card))
		}
		set.NMStateConfigs = append(set.NMStateConfigs, network)
	}
}
