package build

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

var (
	configFiles   = []string{config.InstallConfigFile, config.AgentConfigFile}
	mirrorFiles   = inFolder(ztp.MirrorFolder, ztp.RegistriesConfFile, ztp.CABundleFile)
	manifestFiles = inFolder(ztp.Folder, ztp.Files...)
)

func inFolder(folder string, names ...string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, path.Join(folder, name))
	}
	return paths
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// checksums returns those of the files that exist. Loading reports the ones that cannot be read.
func checksums(dir string, names ...string) map[string]string {
	sums := map[string]string{}
	for _, name := range names {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if info, err := os.Stat(file); err == nil {
			sums[name] = "unread"
			if !info.Mode().IsRegular() || info.Size() > 16<<20 {
				continue
			}
			if data, err := os.ReadFile(file); err == nil {
				sums[name] = checksum(data)
			}
		}
	}
	return sums
}

// inputs is the config of a directory, from whichever of its files are the user's.
type inputs struct {
	*config.Config
	sources config.Sources
	// rival is what the configs say, where they and the manifests have both changed.
	rival *config.Config
	// edited lists the files that are not as bareboot wrote them.
	edited []string
}

func loadInputs(dir string, record assetdir.Generated) inputs {
	configs, given, mirrors := checksums(dir, configFiles...), checksums(dir, manifestFiles...), checksums(dir, mirrorFiles...)
	var in inputs
	for _, name := range manifestFiles {
		if len(given) > 0 && given[name] != record.Files[name] {
			in.edited = append(in.edited, name)
		}
	}
	for _, name := range mirrorFiles {
		if sum, present := mirrors[name]; present && sum != record.Files[name] {
			in.sources.MirrorFiles = true
			if record.Files[name] != "" {
				in.edited = append(in.edited, name)
			}
		}
	}
	_, hasInstallConfig := configs[config.InstallConfigFile]
	if len(given) > 0 && (len(in.edited) > 0 || !hasInstallConfig) {
		if hasInstallConfig && !maps.Equal(configs, record.From) {
			in.rival = config.Load(dir, config.Sources{MirrorFiles: in.sources.MirrorFiles && record.Files == nil})
		}
		in.sources = config.Sources{Manifests: true, MirrorFiles: true}
	}
	in.Config = config.Load(dir, in.sources)
	return in
}

func (in inputs) validate(release version.Version, skip []string) config.Diagnostics {
	found := in.Validate(release)
	if in.rival != nil && !found.HasErrors() {
		if rival := in.rival.Validate(release); rival.HasErrors() {
			found = rival
		} else {
			found = append(found, in.disagreements(release)...)
		}
	}
	return slices.DeleteFunc(found, func(d config.Diagnostic) bool {
		return d.Severity == config.SeverityWarning && slices.Contains(skip, d.Check)
	})
}

// disagreements names the manifests that do not say what the configs say.
func (in inputs) disagreements(release version.Version) config.Diagnostics {
	ours, theirs := meaning(in.rival, release), meaning(in.Config, release)
	var found config.Diagnostics
	for _, name := range slices.Concat(manifestFiles, mirrorFiles) {
		if !reflect.DeepEqual(ours[name], theirs[name]) {
			found = append(found, config.Diagnostic{
				Position: config.Position{File: name}, Severity: config.SeverityError, Check: "manifests-disagree",
				Message: "this file disagrees with " + strings.Join(configFiles, " and ") + ", and neither side is as it was when the manifests were generated",
				Remedy:  "remove " + ztp.Folder + "/ and " + mirrorFiles[0] + " to build from the configs, or move " + config.InstallConfigFile + " away to build from the manifests",
			})
		}
	}
	return found
}

// meaning returns each generated file's values, whatever the release's name.
func meaning(cfg *config.Config, release version.Version) map[string]any {
	values := map[string]any{}
	set, err := manifests.Generate(cfg, release, "")
	if err != nil {
		return values
	}
	set.ClusterImageSet, set.AgentClusterInstall.Spec.ImageSetRef = ztp.ClusterImageSet{}, ztp.Reference{}
	files, _ := set.ClusterManifests()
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
	for _, file := range set.MirrorFiles() {
		values[path.Join(ztp.MirrorFolder, file.Name)] = string(file.Data)
	}
	return values
}

func withoutZeros(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if value[key] = withoutZeros(child); value[key] == nil {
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
