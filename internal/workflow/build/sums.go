package build

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// Sums tells one build from another. If Image differs where Inputs does not, bareboot itself has changed.
type Sums struct{ Image, Inputs string }

// inputsSum covers all that goes into an image but bareboot's own code.
func (j *job) inputsSum() string {
	names := slices.Concat(configFiles, []string{config.SettingsFile, config.NodesConfigFile})
	for _, pattern := range []string{ztp.MirrorFolder + "/*", "openshift/*"} {
		found, _ := fs.Glob(os.DirFS(j.Dir), pattern) // loading reports what cannot be read
		names = append(names, found...)
	}
	if !j.sources.MirrorFiles {
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(mirrorFiles, name) })
	}
	if j.sources.Manifests {
		names = append(names, manifestFiles...)
	}
	return checksum(fmt.Append(nil, checksums(j.Dir, names...), j.Settings.IgnitionConfig, j.Release.Image,
		j.base.VolumeID(), j.base.Size(), j.system.Identity.Tokens.PublicKey, j.system.ServiceEnv))[:32]
}

// MatchesLastBuild reports whether the plan has the release, the hosts and the usable tokens that the directory recorded.
// That is all that can be compared with a rollout that was saved without the sum of its inputs.
func (p *Plan) MatchesLastBuild() bool {
	release, hosts := p.Release.Version, describeHosts(p.Servers())
	hasHosts := func(recorded []assetdir.HostID) bool {
		return slices.EqualFunc(recorded, hosts, func(a, b assetdir.HostID) bool {
			return a.Name == b.Name && a.Role == b.Role && slices.Equal(a.MACs, b.MACs) && slices.Equal(a.Addresses, b.Addresses)
		})
	}
	if p.joining != nil {
		nodes := p.state.Nodes
		return nodes.ClusterID == p.joining.ID && nodes.Version == release && hasHosts(nodes.Hosts) && !nodes.Tokens.RefusedBy(release)
	}
	install := p.state.Install
	rendezvous, _ := p.RendezvousIP()
	return p.state.Identity != nil && !p.state.Identity.Tokens.RefusedBy(release) &&
		install.Version == release && install.RendezvousIP == rendezvous && hasHosts(install.Hosts)
}
