package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	ignition "github.com/coreos/ignition/v2/config/v3_2"

	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/version"
)

// Settings is bareboot.yaml: all that the files of openshift-install cannot say.
type Settings struct {
	// Extends is the path of a file of shared settings. It gives each top-level key that this one lacks.
	Extends string `json:"extends,omitempty"`
	// Release is a version or a pull spec.
	Release string `json:"release,omitempty"`
	// BaseISO is a URL, or a path from the asset directory.
	BaseISO string `json:"baseISO,omitempty"`
	// KernelArguments are added to those of the live system.
	KernelArguments []string `json:"kernelArguments,omitempty"`
	// Ignition is the path of a config to merge into that of the live system.
	Ignition         string           `json:"ignition,omitempty"`
	HardwareMinimums HardwareMinimums `json:"hardwareMinimums,omitzero"`
	// PullSecretFile is the path of a pull secret. Its entries are added to those of the config, and replace those for the same registry.
	PullSecretFile string `json:"pullSecretFile,omitempty"`
	// Bundle is the directory of `bareboot bundle create`, or of oc-mirror's archives.
	Bundle string `json:"bundle,omitempty"`
	// SiteServer is nil for a site that has its own registry, DNS and NTP.
	SiteServer *SiteServer `json:"siteServer,omitempty"`

	// The rest of the keys are for the installed cluster.

	// DiskEncryption is nil for none.
	DiskEncryption *DiskEncryption `json:"diskEncryption,omitempty"`
	// SchedulableMasters lets the masters run workloads beside two or more workers. With fewer, they always do.
	SchedulableMasters *bool `json:"schedulableMasters,omitempty"`
	// Nodes has entries that add to each other. Of two values for a label, the later one holds.
	Nodes     []NodeSettings `json:"nodes,omitempty"`
	Operators []Operator     `json:"operators,omitempty"`

	// IgnitionConfig is the content of the file that Ignition names, in spec 3.2.
	IgnitionConfig []byte `json:"-"`
}

// HardwareMinimums replaces what the service asks of a host, by role.
type HardwareMinimums struct {
	Master     Hardware `json:"master,omitzero"`
	Worker     Hardware `json:"worker,omitzero"`
	Arbiter    Hardware `json:"arbiter,omitzero"`
	SingleNode Hardware `json:"singleNode,omitzero"`
}

// Hardware is the size of a host. Zero keeps the release's own minimum.
type Hardware struct {
	CPUCores  uint16 `json:"cpuCores,omitempty"`
	MemoryMiB uint32 `json:"memoryMiB,omitempty"`
	DiskGB    uint32 `json:"diskGB,omitempty"`
}

// WithDefaults returns the minimums with a release's own in place of each zero.
func (m HardwareMinimums) WithDefaults(release version.Version) HardwareMinimums {
	singleNode := Hardware{8, 16384, 100}
	if release.HasFourCoreSingleNode() {
		singleNode.CPUCores = 4
	}
	worker := m.Worker.or(Hardware{2, 8192, 100})
	arbiter := m.Arbiter.or(Hardware{2, 8192, 50})
	if !release.HasArbiterHardware() {
		arbiter = worker
	}
	return HardwareMinimums{Master: m.Master.or(Hardware{4, 16384, 100}), Worker: worker, Arbiter: arbiter,
		SingleNode: m.SingleNode.or(singleNode)}
}

func (h Hardware) or(other Hardware) Hardware {
	return Hardware{cmp.Or(h.CPUCores, other.CPUCores), cmp.Or(h.MemoryMiB, other.MemoryMiB), cmp.Or(h.DiskGB, other.DiskGB)}
}

func inSettings(path string) field { return field{SettingsFile, path} }

func (c *loader) readSettings() {
	c.read(SettingsFile, &c.Settings, SeverityError)
	c.readSharedSettings()
	c.Settings.setNodeDefaults()
	file := c.Settings.Ignition
	if file == "" || !c.exists(inSettings("ignition"), file) {
		return
	}
	if text, ok := c.text(file); ok {
		c.Settings.IgnitionConfig = c.readIgnition(file, text)
	}
}

// readIgnition returns a config in spec 3.2, which every release boots. A later
// spec is taken as long as it uses nothing new, as most of Butane's output does.
func (c *loader) readIgnition(file string, text []byte) []byte {
	var header struct {
		Ignition struct{ Version string }
	}
	if json.Unmarshal(text, &header) == nil && strings.HasPrefix(header.Ignition.Version, "3.") {
		text = []byte(strings.Replace(string(text), `"`+header.Ignition.Version+`"`, `"3.2.0"`, 1))
	}
	parsed, report, err := ignition.Parse(text)
	for _, entry := range report.Entries {
		d := Diagnostic{Position: Position{File: file}, Severity: SeverityError, Check: idIgnition,
			Field:   strings.TrimPrefix(entry.Context.String(), "$."),
			Message: entry.Message, Remedy: "write a config that Ignition spec 3.2 accepts without warnings"}
		if start := entry.Marker.StartP; start != nil {
			d.Line, d.Column = int(start.Line), int(start.Column)
		}
		c.found = append(c.found, d)
	}
	if err != nil && len(report.Entries) == 0 {
		c.fail(idIgnition, field{file: file}, err.Error(), `write JSON that starts as {"ignition": {"version": "3.2.0"}`)
	}
	data, _ := json.Marshal(parsed) // it was JSON a moment ago
	return data
}

func (c *checker) checkSettings() {
	c.checkSiteServer()
	c.checkEncryption()
	c.checkNodeSettings()
	c.checkSubscriptions()
	c.checkPostInstall()
	for i, argument := range c.Settings.KernelArguments {
		c.kernelArgument(inSettings("kernelArguments").index(i), argument)
	}
	if c.Settings.HardwareMinimums.Arbiter != (Hardware{}) && !c.release.HasArbiterHardware() {
		c.advise(idNoEffect, inSettings("hardwareMinimums.arbiter"),
			fmt.Sprintf("this has no effect: release %s applies the worker minimums to an arbiter", c.release),
			"set hardwareMinimums.worker")
	}
}

func (c *checker) kernelArgument(at field, argument string) {
	if err := iso.CheckKernelArg(argument); err != nil {
		c.fail(idValue, at, err.Error(), "list each argument on its own, without spaces, quotes or shell characters")
	}
}
