// Package manifests renders the manifests that register a site with the assisted service.
package manifests

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"path"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/site"
)

const (
	agentAPI     = "agent-install.openshift.io/v1beta1"
	hiveAPI      = "hive.openshift.io/v1"
	installGroup = "extensions.hive.openshift.io"
)

// ForHosts returns the manifests that describe hosts, and no cluster to install.
func ForHosts(s site.Site) *ztp.Set {
	set := ztp.Set{InfraEnv: infraEnv(s), Secret: pullSecret(s)}
	if own := s.Install.Manifests; own != nil {
		set = ztp.Set{InfraEnv: own.InfraEnv, Secret: own.Secret, ClusterImageSet: own.ClusterImageSet, NMStateConfigs: own.NMStateConfigs}
	}
	if set.ClusterImageSet.Kind == "" {
		set.ClusterImageSet.Object = object(hiveAPI, "ClusterImageSet", imageSetName(s), s)
	}
	// Hosts use mirrors only for a digest, so a tag of the user's is pinned too.
	set.ClusterImageSet.Spec.ReleaseImage = s.Release.Image
	if len(set.NMStateConfigs) == 0 {
		addNMStateConfigs(&set, s)
	}
	return &set
}

// ForInstall adds the cluster to ForHosts. The user's own manifests are completed, not replaced.
func ForInstall(s site.Site) (*ztp.Set, error) {
	set := ForHosts(s)
	if own := s.Install.Manifests; own != nil {
		set.ClusterDeployment = new(*own.ClusterDeployment)
		set.AgentClusterInstall = new(*own.AgentClusterInstall)
		set.AgentClusterInstall.Metadata.Annotations = maps.Clone(own.AgentClusterInstall.Metadata.Annotations)
		set.Operators = own.Operators
	} else {
		install, err := agentClusterInstall(s)
		if err != nil {
			return nil, err
		}
		set.ClusterDeployment = clusterDeployment(s)
		set.AgentClusterInstall = install
	}
	day1.SetInCluster(&set.AgentClusterInstall.Spec, s)
	if !s.Release.Version.ReadsVIPLists() {
		setPrimaryVIPs(&set.AgentClusterInstall.Spec)
	}
	return set, nil
}

// Files returns cluster-manifests/ and mirror/ for an install.
func Files(s site.Site) (render.Files, error) {
	set, err := ForInstall(s)
	if err != nil {
		return nil, err
	}
	manifests, err := set.ClusterManifests()
	files := render.Files{}
	for _, file := range manifests {
		files.Add(path.Join(ztp.Folder, file.Name), file.Data)
	}
	for name, content := range MirrorFiles(s.Registry) {
		files.Add(path.Join(ztp.MirrorFolder, name), content)
	}
	return files, err
}

// MirrorFiles returns registries.conf and the CA bundle, by name. Both exist even without mirrors.
func MirrorFiles(registry site.Registry) map[string][]byte {
	// The comments between the certificates are left out.
	var certificates []byte
	for block, rest := pem.Decode([]byte(registry.TrustBundle)); block != nil; block, rest = pem.Decode(rest) {
		certificates = append(certificates, pem.EncodeToMemory(block)...)
	}
	return map[string][]byte{ztp.CABundleFile: certificates, ztp.RegistriesConfFile: registry.Mirrors.RegistriesConf()}
}

func object(apiVersion, kind, name string, s site.Site) ztp.Object {
	return ztp.Object{APIVersion: apiVersion, Kind: kind, Metadata: ztp.Metadata{Name: name, Namespace: s.Cluster.Namespace}}
}

func imageSetName(s site.Site) string { return "openshift-" + s.Release.Version.String() }

func secretName(s site.Site) string { return s.Cluster.Name + "-pull-secret" }

func pullSecret(s site.Site) ztp.Secret {
	return ztp.Secret{
		Object:     object("v1", "Secret", secretName(s), s),
		StringData: map[string]string{ztp.PullSecretKey: string(s.Registry.PullSecret)},
	}
}

func clusterDeployment(s site.Site) *ztp.ClusterDeployment {
	name := s.Cluster.Name
	return &ztp.ClusterDeployment{Object: object(hiveAPI, "ClusterDeployment", name, s), Spec: ztp.ClusterDeploymentSpec{
		ClusterName:        name,
		BaseDomain:         s.Cluster.BaseDomain,
		PullSecretRef:      ztp.Reference{Name: secretName(s)},
		ClusterInstallRef:  ztp.Reference{Group: installGroup, Version: "v1beta1", Kind: "AgentClusterInstall", Name: name},
		Platform:           json.RawMessage(`{}`),
		ControlPlaneConfig: json.RawMessage(`{"servingCertificates":{}}`),
	}}
}

func infraEnv(s site.Site) ztp.InfraEnv {
	name, bundle := s.Cluster.Name, s.Registry.TrustBundle
	if len(bundle) > ztp.MaxTrustBundle { // the hosts get it as a file, and a new cluster through the overrides
		bundle = ""
	}
	return ztp.InfraEnv{Object: object(agentAPI, "InfraEnv", name, s), Spec: ztp.InfraEnvSpec{
		ClusterRef:                 ztp.Reference{Name: name, Namespace: s.Cluster.Namespace},
		PullSecretRef:              ztp.Reference{Name: secretName(s)},
		SSHAuthorizedKey:           s.Live.SSHKeys,
		CPUArchitecture:            s.Cluster.Architecture,
		NMStateConfigLabelSelector: ztp.LabelSelector{MatchLabels: map[string]string{ztp.InfraEnvLabel: name}},
		Proxy:                      s.Live.Proxy,
		AdditionalTrustBundle:      bundle,
		AdditionalNTPSources:       s.Live.NTPSources,
	}}
}

func addNMStateConfigs(set *ztp.Set, s site.Site) {
	selector := &set.InfraEnv.Spec.NMStateConfigLabelSelector
	for i, host := range s.Hosts {
		if host.NetworkConfig == nil {
			continue
		}
		// The service takes only documents whose labels equal the selector.
		if len(selector.MatchLabels) == 0 {
			selector.MatchLabels = map[string]string{ztp.InfraEnvLabel: cmp.Or(set.InfraEnv.Metadata.Name, s.Cluster.Name)}
		}
		network := ztp.NMStateConfig{
			Object: object(agentAPI, "NMStateConfig", fmt.Sprintf("%s-%d", s.Cluster.Name, i), s),
			Spec:   ztp.NMStateConfigSpec{Config: host.NetworkConfig},
		}
		network.Metadata.Labels = selector.MatchLabels
		for _, nic := range host.NICs {
			network.Spec.Interfaces = append(network.Spec.Interfaces, ztp.Interface{Name: nic.Name, MACAddress: string(nic.MAC)})
		}
		set.NMStateConfigs = append(set.NMStateConfigs, network)
	}
}
