// Package config reads install-config.yaml and agent-config.yaml, applies
// their defaults, and reports each mistake with its file and line.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/bareboot/bareboot/internal/yamldoc"
)

// The input files of an asset directory.
const (
	InstallConfigFile = "install-config.yaml"
	AgentConfigFile   = "agent-config.yaml"
)

// Config is the content of an asset directory's input files, with defaults.
type Config struct {
	// Install is nil if the file is missing or is not YAML.
	Install *InstallConfig
	// Agent is empty, not nil, without the file.
	Agent *AgentConfig
	// Hosts are those of agent-config.yaml, or else those of platform baremetal.
	Hosts []Host

	documents map[string]*yamldoc.Document
	// written maps a field to the one that the user wrote in its place.
	written map[field]field
	loading Diagnostics
}

// Load reads the input files of a directory. Validate reports what was wrong with them.
func Load(dir string) *Config {
	c := &Config{Agent: &AgentConfig{}, documents: map[string]*yamldoc.Document{}, written: map[field]field{}}
	check := &checker{Config: c}
	var ic InstallConfig
	if check.read(dir, InstallConfigFile, &ic, SeverityWarning) {
		c.Install = &ic
		check.convertInstallConfig()
		ic.setDefaults()
	}
	check.read(dir, AgentConfigFile, c.Agent, SeverityError)
	check.chooseHosts()
	c.loading = check.found
	return c
}

// read decodes a file, and reports whether it exists and is YAML.
func (c *checker) read(dir, file string, into any, unknownKeys Severity) bool {
	whole := field{file: file}
	text, err := yamldoc.ReadText(filepath.Join(dir, filepath.FromSlash(file)))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	} else if err != nil {
		c.fail(checkRead, whole, err.Error(), "check that it is the right file and that you may read it")
		return false
	}
	documents, problem := yamldoc.Parse(text)
	switch {
	case problem != nil:
		c.addProblem(file, *problem, unknownKeys)
		return false
	case len(documents) == 0:
		c.fail(checkSyntax, whole, "the file is empty", "fill it in, or remove it")
		return false
	case len(documents) > 1:
		c.addProblem(file, yamldoc.Problem{Place: documents[1].Place(""), Message: fmt.Sprintf("the file has %d YAML documents", len(documents)),
			Remedy: "remove the --- line above this one, or move what follows it to a file of its own"}, unknownKeys)
	}
	c.documents[file] = documents[0]
	_, problems := documents[0].Decode(into)
	for _, problem := range problems {
		c.addProblem(file, problem, unknownKeys)
	}
	return !slices.ContainsFunc(problems, func(p yamldoc.Problem) bool { return p.Path == "" })
}

func (c *checker) addProblem(file string, p yamldoc.Problem, unknownKeys Severity) {
	d := Diagnostic{
		Position: Position{File: file, Line: p.Line, Column: p.Column},
		Severity: SeverityError, Check: checkSyntax, Field: p.Path, Message: p.Message, Remedy: p.Remedy,
	}
	switch p.Kind {
	case yamldoc.WrongType:
		d.Check = checkType
	case yamldoc.UnknownKey:
		d.Check, d.Severity = checkUnknownKey, unknownKeys
	case yamldoc.Syntax:
	}
	c.found = append(c.found, d)
}

// Position returns where a field, such as hosts[0].role, was written in a file.
// For one that was left out it is the place of the nearest parent.
func (c *Config) Position(file, fieldPath string) Position {
	at := c.asWritten(field{file, fieldPath})
	position := Position{File: at.file}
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
