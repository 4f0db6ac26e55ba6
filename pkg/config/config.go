// Package config reads install-config.yaml and agent-config.yaml, applies
// their defaults, and reports each mistake with its file and line.
package config

import (
	"errors"
	"net/netip"

	"github.com/bareboot/bareboot/pkg/version"
)

// The input files of an asset directory.
const (
	InstallConfigFile = "install-config.yaml"
	AgentConfigFile   = "agent-config.yaml"
)

const (
	checkRead       = "file-read"
	checkSyntax     = "yaml-syntax"
	checkType       = "value-type"
	checkConversion = "conversion"
)

// Config is the content of an asset directory's input files.
type Config struct {
	Install *InstallConfig
	Agent   *AgentConfig
	Hosts   []Host
}

// Load is not written yet.
func Load(dir string) (*Config, Diagnostics) {
	return &Config{}, Diagnostics{{Severity: SeverityError, Message: "loading is not written yet"}}
}

// Position is not written yet.
func (c *Config) Position(file, fieldPath string) Position { return Position{File: file} }

// RendezvousIP is not written yet.
func (c *Config) RendezvousIP() (netip.Addr, error) { return netip.Addr{}, errors.ErrUnsupported }

// Validate is not written yet.
func (c *Config) Validate(release version.Version) Diagnostics {
	return Diagnostics{{Severity: SeverityError, Message: "validation is not written yet"}}
}
