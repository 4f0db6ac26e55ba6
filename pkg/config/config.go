package config

import (
	"io/fs"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/format/ztp"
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
	// mirrors of mirror/, and with Sources.Manifests it says what the manifests say.
	Install *InstallConfig
	// Agent is empty, not nil, without the file.
	Agent *AgentConfig
	// Hosts are those of agent-config.yaml, or else those of platform baremetal.
	// While this slice is as it was loaded, or is empty in a Config built by hand,
	// the methods follow edits of those lists. Once it is assigned, they use it alone.
	Hosts []Host
	// Nodes is nil unless LoadNodes made the Config.
	Nodes *NodesConfig
	// Settings is bareboot.yaml.
	Settings Settings
	// ExtraManifests holds one file for each document in openshift/, and for those of oc-mirror's that the cluster needs.
	ExtraManifests []File
	// PostInstall holds each object of post-install/ as JSON, under the path of its file.
	PostInstall []File
	// Manifests holds the files of cluster-manifests/ with their defaults, if they are input.
	Manifests []File

	sources   Sources
	bmcs      BMCConfig
	operators []operator
	// objects and lateObjects describe ExtraManifests and PostInstall as they were loaded.
	objects, lateObjects []object
	// other is read only where bmc.yaml or the settings have entries for hosts.
	other otherWorkflow
	// given is Manifests, decoded.
	given *ztp.Set
	// overriddenCapabilities are those of its install-config overrides.
	overriddenCapabilities *Capabilities
	documents              map[string]*yamldoc.Document
	// written maps a field to the one that the user wrote in its place.
	written map[field]field
	// assigned takes the place of documents for an InstallConfig that was built by hand.
	assigned map[field]bool
	// loading holds the problems that were found while reading.
	loading Diagnostics
	loaded  hostLists
}

// Sources says which files count as input among those that bareboot can also generate.
type Sources struct {
	// Manifests lets cluster-manifests/ take the place of install-config.yaml.
	Manifests bool
	// MirrorFiles adds registries.conf and ca-bundle.crt in mirror/.
	MirrorFiles bool
	// NoCluster, with Manifests, reads only what a host needs before it has a cluster.
	//
	// Deprecated: It serves the command that builds an unconfigured image, and is of no use elsewhere.
	NoCluster bool
}

// Load reads the input files of a directory. Validate reports what was wrong with them.
func Load(dir string, sources Sources) *Config { return newLoader(osDir(dir)).load(sources) }

// LoadFS is Load for the root of a file system. A path in a setting must stay inside it.
func LoadFS(fsys fs.FS, sources Sources) *Config { return newLoader(rootedFS{fsys}).load(sources) }

// loader reads files into a Config, and collects the problems that only reading can find.
type loader struct {
	checker
	files fileSource
	// extraSize and lateSize are the sizes of ExtraManifests and PostInstall so far.
	extraSize, lateSize int
	// lacksMarketplace is set if the cluster has no namespace for a CatalogSource.
	lacksMarketplace bool
	// secretInFile is the content of Settings.PullSecretFile, if that is valid.
	secretInFile string
}

func (c *loader) load(sources Sources) *Config {
	c.sources = sources
	if !sources.NoCluster {
		c.readConfigs()
	}
	c.readSettings()
	c.readPullSecretFile()
	if sources.Manifests {
		c.readManifests()
	}
	if sources.MirrorFiles {
		c.readMirrorFiles()
	}
	c.readMirrorSets()
	if !sources.NoCluster {
		c.readPostInstall()
	}
	c.findStrayFiles()
	return c.finish()
}

func (c *loader) finish() *Config {
	if len(c.bmcs.Hosts)+len(c.Settings.Nodes) > 0 {
		c.other = c.readOtherWorkflow()
	}
	c.setOperatorDefaults()
	c.loading = c.found
	c.loaded = c.hostLists()
	return c.Config
}

func newLoader(files fileSource) *loader {
	empty := &Config{Agent: &AgentConfig{}, documents: map[string]*yamldoc.Document{}, written: map[field]field{}}
	return &loader{checker: checker{Config: empty}, files: files}
}

func (c *loader) readConfigs() {
	var ic InstallConfig
	if c.read(InstallConfigFile, &ic, SeverityWarning) {
		c.Install = &ic
		c.convertInstallConfig()
		ic.PullSecret = orAnonymous(ic.PullSecret)
		ic.setDefaults()
		c.lacksMarketplace = !ic.Capabilities.hasMarketplace()
	}
	c.read(AgentConfigFile, c.Agent, SeverityError)
	c.chooseHosts()
	c.readExtraManifests()
	c.readBMCs()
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
	return c.assigned[at] || c.documents[at.file] != nil && c.documents[at.file].Has(at.path)
}
