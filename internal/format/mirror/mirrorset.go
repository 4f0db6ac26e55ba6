package mirror

import (
	"bytes"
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

// ClusterSet returns the content of SetFile, or nil if no source is blocked and
// the installer's own will do. A policy in the user's manifests comes first,
// since the two must agree.
func (r Rules) ClusterSet(usersBlocks map[string]bool) []byte {
	var entries []setEntry
	isNeeded := false
	for _, rule := range r.effective() {
		entry := setEntry{Source: rule.Source, Mirrors: rule.Mirrors}
		isBlocked, isUsers := usersBlocks[rule.Source]
		if (isBlocked || !isUsers && rule.NeverContactSource) && rule.CanBlock() {
			entry.Policy = NeverContactSource
			isNeeded = true
		}
		entries = append(entries, entry)
	}
	if !isNeeded {
		return nil
	}
	text, _ := yaml.Marshal(map[string]any{ // it holds only strings
		"apiVersion": "config.openshift.io/v1", "kind": "ImageDigestMirrorSet",
		"metadata": map[string]any{"name": "image-digest-mirror"}, "spec": map[string]any{"imageDigestMirrors": entries},
	})
	return text
}
