// Package schema generates JSON Schemas of the input files from their types.
package schema

import (
	"maps"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/bareboot/bareboot/pkg/config"
)

var files = map[string]any{
	"install-config": config.InstallConfig{}, "agent-config": config.AgentConfig{}, "nodes-config": config.NodesConfig{},
	"bareboot": config.Settings{}, "bmc": config.BMCConfig{},
}

// Names returns the names of the files, without .yaml.
func Names() []string { return slices.Sorted(maps.Keys(files)) }

// All returns the schemas by name.
func All() map[string]*jsonschema.Schema {
	// Defaults and release rules decide what is required, so that is left to validation.
	reflector := jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, RequiredFromJSONSchemaTags: true}
	schemas := map[string]*jsonschema.Schema{}
	for name, file := range files {
		schemas[name] = reflector.Reflect(file)
		schemas[name].Title = name + ".yaml"
	}
	return schemas
}
