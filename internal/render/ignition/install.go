package ignition

import (
	"cmp"
	"slices"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	manifestsDirectory      = "/etc/assisted/manifests"
	extraManifestsDirectory = "/etc/assisted/extra-manifests"
	tlsDirectory            = "/opt/agent/tls"
)

// Install is the part that installs a new cluster, from a service on the rendezvous host.
// The variables of serviceEnv are added to that service's.
func Install(s site.Site, id *identity.Identity, serviceEnv map[string]string) Part {
	set, err := manifests.ForInstall(s)
	if err != nil {
		return Part{err: err}
	}
	assisted := service{
		site: s, manifests: set, address: s.Cluster.RendezvousIP, infraEnvID: id.InfraEnvID, tokens: id.Tokens,
		settings:   variables{"CERTIFICATES_VALID_FROM": strconv.FormatInt(id.ValidFrom.Unix(), 10)},
		clientEnv:  variables{"WORKFLOW_TYPE": "install"},
		serviceEnv: serviceEnv,
		secrets:    []string{id.KubeadminHash},
	}
	return Compose(assisted.part(), credentialsPart(id), extraManifestsPart(s), agentConfigPart(s))
}

// credentialsPart makes auth/ valid for the cluster. The kubeadmin password itself never reaches a host.
func credentialsPart(id *identity.Identity) Part {
	part := newPart()
	for name, content := range id.SignerFiles() {
		part.Files.Secret(tlsDirectory+"/"+name, content)
	}
	// The release's installer takes the hash byte for byte, so it has no newline.
	part.Files.Secret(tlsDirectory+"/kubeadmin-password.hash", []byte(id.KubeadminHash))
	part.passwordHash = id.KubeadminHash
	return part
}

// manifestsPart has what agent-installer-client registers.
func manifestsPart(set *ztp.Set) Part {
	part := newPart()
	files, err := set.ClusterManifests()
	for _, file := range files {
		part.Files.Secret(manifestsDirectory+"/"+file.Name, file.Data)
	}
	part.err = err
	return part
}

// extraManifestsPart has the user's manifests for the cluster, those of bareboot.yaml, and those for what the service drops of the mirrors.
func extraManifestsPart(s site.Site) Part {
	part := newPart()
	blocks := s.Blocks(s.Release.Version)
	for _, file := range slices.Concat(s.Install.ExtraManifests, s.MirrorSets(blocks), day1.Manifests(s.Spec)) {
		part.Files.Secret(extraManifestsDirectory+"/"+file.Name, file.Data)
	}
	if mirrorSet := s.Registry.Mirrors.ClusterSet(blocks); mirrorSet != nil && s.Release.Version.HasDigestMirrorSet() {
		part.Files.Secret(extraManifestsDirectory+"/"+mirror.SetFile, mirrorSet)
	}
	return part
}

// agentConfigPart has a copy for people who log in to a host. No program reads it, so it needs no BMC.
func agentConfigPart(s site.Site) Part {
	part, agentConfig := newPart(), s.Install.AgentConfig
	if agentConfig.APIVersion == "" {
		return part
	}
	hosts := agentConfig.Hosts
	agentConfig.Hosts = nil
	text, err := yaml.Marshal(agentConfig)
	if len(hosts) > 0 {
		text = append(text, "hosts:\n"...)
	}
	// The encoder holds 70 times the bytes that it writes, so it gets one host at a time.
	for _, host := range hosts {
		host.BMC = config.BMC{}
		entry, hostErr := yaml.Marshal([]config.Host{host})
		text, err = append(text, entry...), cmp.Or(err, hostErr)
	}
	part.Files.Secret(manifestsDirectory+"/"+config.AgentConfigFile, text)
	part.err = err
	return part
}
