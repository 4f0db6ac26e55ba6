package mirror

import (
	"bytes"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"
)

// NeverContactSource is the policy of a source that hosts must not fall back to.
const NeverContactSource = "NeverContactSource"

// SetFile is the name under which the release's installer writes the cluster's
// mirrors. The bootstrap copies the extra manifests over the installer's, so one
// of this name replaces it. A second set beside it would not do: the machine
// config operator refuses two policies for one source.
const SetFile = "image-digest-mirror-set.yaml"

type setEntry struct {
	Source  string   `json:"source"`
	Mirrors []string `json:"mirrors"`
	Policy  string   `json:"mirrorSourcePolicy,omitempty"`
}

// Blocks returns, for each source that a manifest gives mirrors, whether it also
// blocks that source. A manifest of another kind has none.
func Blocks(manifest []byte) map[string]bool {
	var set struct {
		Spec struct{ ImageDigestMirrors, ImageTagMirrors, RepositoryDigestMirrors []setEntry }
	}
	if bytes.Contains(manifest, []byte("Mirrors")) { // the others can be large
		_ = yaml.Unmarshal(manifest, &set)
	}
	blocks := map[string]bool{}
	for _, entry := range slices.Concat(set.Spec.ImageDigestMirrors, set.Spec.ImageTagMirrors, set.Spec.RepositoryDigestMirrors) {
		blocks[entry.Source] = entry.Policy == NeverContactSource
	}
	return blocks
}

// CanBlock reports whether a cluster lets the source be blocked, which it does not if the source is its own mirror.
func (r Rule) CanBlock() bool { return !slices.Contains(r.Mirrors, r.Source) }

// Policies returns whether a cluster blocks each source. Every set that names the source must say the same,
// so the policy in the user's manifests comes first.
func (r Rules) Policies(usersBlocks map[string]bool) map[string]bool {
	blocks := map[string]bool{}
	maps.Copy(blocks, usersBlocks)
	for _, rule := range r.effective() {
		isBlocked, isUsers := usersBlocks[rule.Source]
		blocks[rule.Source] = (isBlocked || !isUsers && rule.NeverContactSource) && rule.CanBlock()
	}
	return blocks
}

// Kind is that of a manifest with mirrors.
type Kind struct{ apiVersion, name, key string }

// The kinds. A SourcePolicy is the older form of a DigestSet, and blocks nothing.
var (
	DigestSet    = Kind{"config.openshift.io/v1", "ImageDigestMirrorSet", "imageDigestMirrors"}
	TagSet       = Kind{"config.openshift.io/v1", "ImageTagMirrorSet", "imageTagMirrors"}
	SourcePolicy = Kind{"operator.openshift.io/v1alpha1", "ImageContentSourcePolicy", "repositoryDigestMirrors"}
)

// Set returns the rules as a manifest, with the policies of blocks.
func (r Rules) Set(kind Kind, name string, blocks map[string]bool) []byte {
	var entries []setEntry
	for _, rule := range r {
		entry := setEntry{Source: rule.Source, Mirrors: rule.Mirrors}
		if blocks[rule.Source] && kind != SourcePolicy {
			entry.Policy = NeverContactSource
		}
		entries = append(entries, entry)
	}
	text, _ := yaml.Marshal(map[string]any{ // it holds only strings
		"apiVersion": kind.apiVersion, "kind": kind.name,
		"metadata": map[string]any{"name": name}, "spec": map[string]any{kind.key: entries},
	})
	return text
}

// ClusterSet returns the content of SetFile, or nil if no source is blocked and the installer's own will do.
func (r Rules) ClusterSet(usersBlocks map[string]bool) []byte {
	rules, blocks := r.OnHosts(), r.Policies(usersBlocks)
	if !slices.ContainsFunc(rules, func(rule Rule) bool { return blocks[rule.Source] }) {
		return nil
	}
	return rules.Set(DigestSet, "image-digest-mirror", blocks)
}
