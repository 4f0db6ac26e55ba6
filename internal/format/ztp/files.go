package ztp

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

// The directories of an asset directory that hold manifests, and their files.
const (
	Folder                  = "cluster-manifests"
	AgentClusterInstallFile = "agent-cluster-install.yaml"
	ClusterDeploymentFile   = "cluster-deployment.yaml"
	ClusterImageSetFile     = "cluster-image-set.yaml"
	InfraEnvFile            = "infraenv.yaml"
	NMStateConfigFile       = "nmstateconfig.yaml"
	OperatorsFile           = "operators.yaml"
	PullSecretFile          = "pull-secret.yaml"
	// GeneratedFolder, in Folder, shows what bareboot.yaml adds. Nothing reads it.
	GeneratedFolder = "generated"

	MirrorFolder       = "mirror"
	CABundleFile       = "ca-bundle.crt"
	RegistriesConfFile = "registries.conf"
)

// Files lists what Folder may hold.
var Files = []string{
	AgentClusterInstallFile, ClusterDeploymentFile, ClusterImageSetFile, InfraEnvFile, NMStateConfigFile,
	OperatorsFile, PullSecretFile,
}

// File is one file's bare name and content.
type File struct {
	Name string
	Data []byte
}

// secretPattern errs towards secrecy. It matches the text, so that it also
// covers raw fields: passwords of BMCs, vCenter, Prism and 802.1X, MACsec and
// IPsec keys, Ignition, and credentials in a URL.
var secretPattern = regexp.MustCompile(`(?i)dockerconfigjson|password|\bpsk\b|mka-cak|ignitionConfigOverride|://[^/\s]*@`)

// IsSecret reports whether only the owner may read the file.
func (f File) IsSecret() bool { return secretPattern.Match(f.Data) }

// Older clients read only up to the first separator, so none stands in front.
const separator = "---\n"

// ClusterManifests returns the files of Folder, sorted by name.
func (s *Set) ClusterManifests() ([]File, error) {
	documents := map[string][]any{ClusterImageSetFile: {s.ClusterImageSet}, InfraEnvFile: {s.InfraEnv}, PullSecretFile: {s.Secret}}
	if s.AgentClusterInstall != nil {
		documents[AgentClusterInstallFile] = []any{s.AgentClusterInstall}
	}
	if s.ClusterDeployment != nil {
		documents[ClusterDeploymentFile] = []any{s.ClusterDeployment}
	}
	for _, network := range s.NMStateConfigs {
		documents[NMStateConfigFile] = append(documents[NMStateConfigFile], network)
	}
	contents := map[string][]byte{}
	for name, manifests := range documents {
		for i, manifest := range manifests {
			text, err := yaml.Marshal(manifest)
			if err != nil {
				return nil, fmt.Errorf("writing %s: %w", name, err)
			}
			if i > 0 {
				contents[name] = append(contents[name], separator...)
			}
			contents[name] = append(contents[name], text...)
		}
	}
	if s.Operators != nil {
		contents[OperatorsFile] = s.Operators
	}
	var files []File
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		files = append(files, File{name, contents[name]})
	}
	return files, nil
}

// Parse is the reverse of ClusterManifests.
func Parse(files []File) (*Set, error) {
	s := &Set{}
	single := map[string]any{
		AgentClusterInstallFile: &s.AgentClusterInstall, ClusterDeploymentFile: &s.ClusterDeployment,
		ClusterImageSetFile: &s.ClusterImageSet, InfraEnvFile: &s.InfraEnv, PullSecretFile: &s.Secret,
	}
	var errs []error
	for _, file := range files {
		switch file.Name {
		case OperatorsFile:
			s.Operators = file.Data
		case NMStateConfigFile:
			for document := range bytes.SplitSeq(file.Data, []byte("\n"+separator)) {
				var network NMStateConfig
				errs = append(errs, yaml.Unmarshal(document, &network))
				s.NMStateConfigs = append(s.NMStateConfigs, network)
			}
		default:
			if into, ok := single[file.Name]; ok {
				errs = append(errs, yaml.Unmarshal(file.Data, into))
			}
		}
	}
	return s, errors.Join(errs...)
}
