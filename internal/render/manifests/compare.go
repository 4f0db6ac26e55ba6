package manifests

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/version"
)

// Differences returns the paths of the files whose values differ between two sites, whatever their layout.
func Differences(a, b site.Spec, v version.Version) ([]string, error) {
	first, err := normalizedFiles(a, v)
	if err != nil {
		return nil, err
	}
	second, err := normalizedFiles(b, v)
	if err != nil {
		return nil, err
	}
	isSame := func(name string) bool { return reflect.DeepEqual(first[name], second[name]) }
	return slices.DeleteFunc(slices.Concat(site.ManifestFiles, site.MirrorFiles), isSame), nil
}

// normalizedFiles leaves out the release's name, which is checked when it is resolved.
func normalizedFiles(spec site.Spec, v version.Version) (map[string]any, error) {
	set, err := ForInstall(site.Site{Spec: spec, Release: &release.Release{Version: v}})
	if err != nil {
		return nil, err
	}
	set.ClusterImageSet = ztp.ClusterImageSet{}
	set.AgentClusterInstall.Spec.ImageSetRef = ztp.Reference{}
	files, err := set.ClusterManifests()
	values := map[string]any{}
	for _, file := range files {
		var documents []any
		for text := range strings.SplitSeq(string(file.Data), "\n---\n") {
			var document map[string]any
			_ = yaml.Unmarshal([]byte(text), &document) // it was generated a moment ago
			delete(document, "status")
			documents = append(documents, withoutZeros(document))
		}
		values[path.Join(ztp.Folder, file.Name)] = documents
	}
	for name, content := range MirrorFiles(spec.Registry) {
		values[path.Join(ztp.MirrorFolder, name)] = string(content)
	}
	return values, err
}

func withoutZeros(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = withoutZeros(child)
			if value[key] == nil {
				delete(value, key)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case string:
		var nested map[string]any
		if json.Unmarshal([]byte(value), &nested) == nil {
			return withoutZeros(nested)
		}
	}
	if value == "" || value == false {
		return nil
	}
	return value
}
