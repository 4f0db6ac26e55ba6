package site

import (
	"maps"
	"slices"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/version"
)

// ManifestBlocks returns, for each source in the user's manifests, whether they block it.
func (s Spec) ManifestBlocks() map[string]bool {
	blocks := map[string]bool{}
	for _, file := range s.Install.ExtraManifests {
		maps.Copy(blocks, mirror.Blocks(file.Data))
	}
	return blocks
}

// Blocks returns the one policy of each source, in a cluster that is installed with a release.
// The machine config operator refuses sets that disagree.
func (s Spec) Blocks(installed version.Version) map[string]bool {
	if !installed.HasDigestMirrorSet() {
		return s.ManifestBlocks()
	}
	return s.Registry.Mirrors.Policies(s.ManifestBlocks())
}

// MirrorSets returns the manifests for the mirrors that registries.conf cannot bring to the cluster.
func (s Site) MirrorSets(blocks map[string]bool) []ztp.File {
	kind := mirror.DigestSet
	if !s.Release.Version.HasDigestMirrorSet() {
		kind = mirror.SourcePolicy // as the installer writes
	}
	files := mirrorSet("cluster-mirrors", kind, s.Registry.Mirrors.ClusterOnly(), blocks)
	files = append(files, tagMirrorSet(s.Registry.TagMirrors, blocks)...)
	return slices.DeleteFunc(files, func(file ztp.File) bool {
		return slices.ContainsFunc(s.Install.ExtraManifests, func(own ztp.File) bool { return isSameObject(own.Data, file.Data) })
	})
}

func tagMirrorSet(rules mirror.Rules, blocks map[string]bool) []ztp.File {
	return mirrorSet("tag-mirrors", mirror.TagSet, rules, blocks)
}

func mirrorSet(name string, kind mirror.Kind, rules mirror.Rules, blocks map[string]bool) []ztp.File {
	if len(rules) == 0 {
		return nil
	}
	return []ztp.File{{Name: "bareboot-" + name + ".yaml", Data: rules.Set(kind, "bareboot-"+name, blocks)}}
}
