// Package config reads the input files of an asset directory, applies their
// defaults, and reports each mistake with its file and line.
package config

import (
	"github.com/bareboot/bareboot/internal/yamldoc"
	"github.com/bareboot/bareboot/internal/ztp"
)

// The input files of an asset directory.
const (
	InstallConfigFile = "install-config.yaml"
	AgentConfigFile   = "agent-config.yaml"
	SettingsFile      = "bareboot.yaml"
)

// File is the bare name and the content of a file.
type File struct {
	Name string
	Data []byte
}

// Config is the content of an asset directory's input files, with defaults.
type Config struct {
	// Install is nil if the file is missing or is not YAML. It also has the
	// mirrors of mirror/, and after LoadManifests it says what the manifests say.
	Install *InstallConfig
	// Agent is empty, not nil, without the file.
	Agent *AgentConfig
	// Hosts are those of agent-config.yaml, or else those of platform baremetal.
	Hosts []Host
	// Settings is bareboot.yaml.
	Settings Settings
	// ExtraManifests holds one file for each document in openshift/.
	ExtraManifests []File
	// Manifests holds the files of cluster-manifests/ with their defaults, after LoadManifests.
	Manifests []File

	dir string
	// given is Manifests, decoded.
	given     *ztp.Set
	documents map[string]*yamldoc.Document
	// written maps a field to the one that the user wrote in its place.
	written map[field]field
	loading Diagnostics
}

// Load reads the input files of a directory, but not the manifests that are
// generated from them. Validate reports what was wrong with them.
func Load(dir string) *Config {
	check := loadConfigs(dir)
	check.readMirrorSets()
	check.loading = check.found
	return check.Config
}

// LoadManifests is like Load, but the files of cluster-manifests/ take the place
// of install-config.yaml, and registries.conf and ca-bundle.crt in mirror/ count.
func LoadManifests(dir string) *Config {
	check := loadConfigs(dir)
	check.readManifests()
	check.readMirrorFiles()
	check.readMirrorSets()
	check.loading = check.found
	return check.Config
}

func loadConfigs(dir string) *checker {
	check := &checker{Config: &Config{Agent: &AgentConfig{}, dir: dir, documents: map[string]*yamldoc.Document{}, written: map[field]field{}}}
	var ic InstallConfig
	if check.read(InstallConfigFile, &ic, SeverityWarning) {
		check.Install = &ic
		check.convertInstallConfig()
		ic.setDefaults()
	}
	check.read(AgentConfigFile, check.Agent, SeverityError)
	check.chooseHosts()
	check.readSettings()
	check.readExtraManifests()
	return check
}

// Position returns where a field, such as hosts[0].role, was written in a file.
// For one that was left out it is the place of the nearest parent.
func (c *Config) Position(file, fieldPath string) Position {
	at := c.asWritten(field{file, fieldPath})
	position := Position{File: fileOf(at.file)}
	if document := c.documents[at.file]; document != nil {
		place := document.Place(at.path)
		position.Line, position.Column = place.Line, place.Column
	}
	return position
}

// Has reports whether the user wrote a field, as opposed to its default.
func (c *Config) Has(file, fieldPath string) bool {
	at := c.asWritten(field{file, fieldPath})
	return c.documents[at.file] != nil && c.documents[at.file].Has(at.path)
}
