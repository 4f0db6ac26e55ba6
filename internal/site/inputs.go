package site

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// Inputs is a site's files as they were read, with any errors.
type Inputs struct {
	// FromManifests is set if cluster-manifests/ is input, and not an output of the configs.
	FromManifests bool
	// ConfigsToCompare is set if the configs and the manifests were both modified, and so must agree.
	ConfigsToCompare *Inputs

	files  fs.FS
	config *config.Config
	// hasMirrorFiles is set if those of mirror/ are input.
	hasMirrorFiles bool
	// provided is nil without a bundle or a site server.
	provided *provided
}

// Load reads the files of an install. The record of what bareboot generated
// tells the user's manifests from those that only repeat the configs.
func Load(files fs.FS, generated assetdir.Generated) Inputs {
	configs, manifests := Checksums(files, ConfigFiles...), Checksums(files, ManifestFiles...)
	isEdited := slices.ContainsFunc(ManifestFiles, func(name string) bool { return manifests[name] != generated.Files[name] })
	hasOwnMirrors := false
	for name, sum := range Checksums(files, MirrorFiles...) {
		if sum != generated.Files[name] {
			hasOwnMirrors = true
			isEdited = isEdited || generated.Files[name] != ""
		}
	}
	_, hasInstallConfig := configs[config.InstallConfigFile]
	if len(manifests) == 0 || hasInstallConfig && !isEdited {
		return load(files, config.Sources{MirrorFiles: hasOwnMirrors})
	}
	inputs := load(files, config.Sources{Manifests: true, MirrorFiles: true})
	if hasInstallConfig && !maps.Equal(configs, generated.From) {
		inputs.ConfigsToCompare = new(load(files, config.Sources{MirrorFiles: hasOwnMirrors && generated.Files == nil}))
	}
	return inputs
}

// LoadUnconfigured reads the manifests that a host needs before it has a cluster.
func LoadUnconfigured(files fs.FS) Inputs {
	return load(files, config.Sources{Manifests: true, MirrorFiles: true, NoCluster: true})
}

func load(files fs.FS, sources config.Sources) Inputs {
	inputs := Inputs{FromManifests: sources.Manifests, files: files, hasMirrorFiles: sources.MirrorFiles}
	if dir, ok := files.(Dir); ok {
		inputs.config = config.Load(string(dir), sources)
	} else {
		inputs.config = config.LoadFS(files, sources)
	}
	return inputs
}

// LoadNodes reads the hosts to add to a running cluster. FromCluster completes their Spec.
func LoadNodes(files fs.FS, single config.SingleNode) Inputs {
	if dir, ok := files.(Dir); ok {
		return Inputs{files: files, config: config.LoadNodes(string(dir), single)}
	}
	return Inputs{files: files, config: config.LoadNodesFS(files, single)}
}

// Spec returns the site that the files describe. If they have errors, it may lack any part.
func (in Inputs) Spec() (Spec, error) {
	if !in.FromManifests {
		return in.provided.complete(fromConfigs(in.config)), nil
	}
	spec, err := fromManifests(in.config)
	return in.provided.complete(spec), err
}

// Settings returns bareboot.yaml.
func (in Inputs) Settings() config.Settings { return in.config.Settings }

// SettingsFiles returns bareboot.yaml, and the file that it extends, if any. That may lie outside the directory.
func (in Inputs) SettingsFiles() []string {
	if shared := in.Settings().Extends; shared != "" {
		return []string{config.SettingsFile, shared}
	}
	return []string{config.SettingsFile}
}

// IsAboutSettings reports whether a diagnostic is about one of the SettingsFiles.
func (in Inputs) IsAboutSettings(d config.Diagnostic) bool {
	return slices.Contains(in.SettingsFiles(), d.File)
}

// Validate returns every problem of the files, for a release.
func (in Inputs) Validate(release version.Version) config.Diagnostics {
	return in.config.Validate(release)
}

// Named returns the inputs for checks that depend on how the release is named: its registry, or a tag such as 4.20.2-multi.
func (in Inputs) Named(release string) Inputs {
	in.config = new(*in.config)
	in.config.Settings.Release = release
	return in
}

// Position returns where a field was written.
func (in Inputs) Position(file, field string) config.Position { return in.config.Position(file, field) }

// Releases returns the release that bareboot.yaml names, and that of the user's manifests. Either may be empty.
func (in Inputs) Releases() (inSettings, inManifests string) {
	return in.config.Settings.Release, in.config.GivenRelease()
}

// Conflicts reports the hostnames and addresses that are keys of nodes, which has the Node that uses each.
func (in Inputs) Conflicts(nodes map[string]string) config.Diagnostics {
	return in.config.Conflicts(nodes)
}

// RequireRendezvousIP returns an error if the files give none.
func (in Inputs) RequireRendezvousIP() error {
	_, err := in.config.RendezvousIP()
	if err == nil {
		return nil
	}
	message, _ := hint.Split(err)
	return &config.Error{Diagnostics: config.Diagnostics{{
		Position: in.Position(config.AgentConfigFile, "rendezvousIP"), Severity: config.SeverityError, Check: "rendezvous-ip",
		Field: "rendezvousIP", Message: message, Remedy: "set it to the address of a control-plane host",
	}}}
}

// Checksums returns those of all the files that count as input.
func (in Inputs) Checksums() map[string]string {
	names := slices.Concat(ConfigFiles, []string{config.SettingsFile, config.NodesConfigFile})
	for _, folder := range []string{ztp.MirrorFolder, ztp.MirrorFolder + "/cluster-resources", "cluster-resources", "openshift"} {
		found, _ := fs.Glob(in.files, folder+"/*") // Validate reports what cannot be read
		names = append(names, found...)
	}
	if !in.hasMirrorFiles {
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(MirrorFiles, name) })
	}
	if in.FromManifests {
		names = append(names, ManifestFiles...)
	}
	sums := Checksums(in.files, names...)
	if settings := in.Settings(); in.config.Install != nil && (in.provided != nil || settings.PullSecretFile != "") {
		install := in.config.Install
		sums["outside the directory"] = Checksum(fmt.Append(nil,
			string(install.PullSecret), install.AdditionalTrustBundle, install.ImageDigestSources, in.config.ExtraManifests))
	}
	if in.provided != nil && len(in.provided.byTag) > 0 {
		sums["mirrors by tag"] = Checksum(fmt.Append(nil, in.provided.byTag))
	}
	if settings := in.Settings(); settings.Extends != "" {
		settings.Release, settings.Bundle = "", "" // options replace these, and the release is summed once it is resolved
		inEffect, _ := json.Marshal(settings)      // it was decoded from JSON
		sums["shared settings"] = Checksum(inEffect)
	}
	return sums
}
