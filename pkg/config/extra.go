package config

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
)

const (
	extraDir = "openshift"
	// The service takes no larger manifest.
	maxExtraManifest = 1 << 20
	// The manifests live in the memory of every host.
	maxExtraManifests = 64 << 20
)

// readExtraManifests splits the files of openshift/ into their documents.
func (c *loader) readExtraManifests() {
	for _, entry := range c.list(extraDir) {
		file := path.Join(extraDir, entry.Name())
		if entry.IsDir() || !isYAML(file) {
			c.advise(idNoEffect, field{file: file},
				"this does not reach the cluster: only .yaml and .yml files directly in openshift/ do", "rename or move it")
			continue
		}
		if strings.Contains(entry.Name(), " ") {
			c.willFail(idServiceRefuses, field{file: file}, "the service refuses a file name with a space", "rename it")
		}
		documents, _ := c.parse(file)
		for i, document := range documents {
			if !c.addExtraManifest(numbered(entry.Name(), i), document, field{file: documentName(file, i)}) {
				return
			}
		}
	}
}

// numbered names one document of a file.
func numbered(name string, document int) string {
	extension := path.Ext(name)
	return fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, extension), document, strings.ToLower(extension))
}

// addExtraManifest reports whether there is room for more.
func (c *loader) addExtraManifest(name string, document *yamldoc.Document, at field) bool {
	var content map[string]json.RawMessage
	if !c.decode(at.file, document, &content, SeverityError) || len(content) == 0 {
		return true
	}
	data, _ := yaml.Marshal(content) // it was decoded from JSON a moment ago
	if len(data) > maxExtraManifest {
		c.willFail(idServiceRefuses, at, fmt.Sprintf("the service refuses a manifest of %d bytes", len(data)), "keep each under 1 MiB")
	}
	c.extraSize += len(data)
	if c.extraSize > maxExtraManifests {
		c.fail(idLimit, at, fmt.Sprintf("the manifests in openshift/ are over the limit of %d MiB", maxExtraManifests>>20),
			"apply some after the install")
		return false
	}
	c.ExtraManifests = append(c.ExtraManifests, File{name, data})
	c.objects = append(c.objects, newObject(content, data, at))
	return true
}
