package manifests

import (
	"fmt"
	"regexp"
)

// File is one file's bare name and content.
type File struct {
	Name string
	Data []byte
	// Secret is set when only the owner may read the file.
	Secret bool
}

// secretPattern errs towards secrecy. It judges the text, so that it also
// covers fields that our types lack: passwords of BMCs, vCenter, Prism and
// 802.1X, MACsec and IPsec keys, Ignition, and credentials in a URL.
var secretPattern = regexp.MustCompile(`(?i)password|\bpsk\b|mka-cak|ignitionConfigOverride|://[^/\s]*@`)

// ClusterManifests returns the files of cluster-manifests/, sorted by name.
func (s *Set) ClusterManifests() ([]File, error) {
	type entry struct {
		name      string
		documents []Manifest
	}
	var entries []entry
	if s.AgentClusterInstall != nil {
		entries = append(entries, entry{"agent-cluster-install.yaml", []Manifest{s.AgentClusterInstall}})
	}
	if s.ClusterDeployment != nil {
		entries = append(entries, entry{"cluster-deployment.yaml", []Manifest{s.ClusterDeployment}})
	}
	entries = append(entries,
		entry{"cluster-image-set.yaml", []Manifest{&s.ClusterImageSet}},
		entry{"infraenv.yaml", []Manifest{&s.InfraEnv}})
	// The client refuses an nmstateconfig.yaml without a document.
	if len(s.NMStateConfigs) > 0 {
		networks := entry{name: "nmstateconfig.yaml"}
		for i := range s.NMStateConfigs {
			networks.documents = append(networks.documents, &s.NMStateConfigs[i])
		}
		entries = append(entries, networks)
	}
	const pullSecretFile = "pull-secret.yaml"
	entries = append(entries, entry{pullSecretFile, []Manifest{&s.Secret}})

	var files []File
	for _, e := range entries {
		data, err := encodeAll(e.documents)
		if err != nil {
			return nil, fmt.Errorf("writing %s: %w", e.name, err)
		}
		files = append(files, File{Name: e.name, Data: data, Secret: e.name == pullSecretFile || secretPattern.Match(data)})
	}
	return files, nil
}

// MirrorFiles returns the files of mirror/. Both exist even without mirrors.
func (s *Set) MirrorFiles() []File {
	return []File{
		{Name: "ca-bundle.crt", Data: s.CABundle},
		{Name: "registries.conf", Data: s.Mirrors.RegistriesConf()},
	}
}
