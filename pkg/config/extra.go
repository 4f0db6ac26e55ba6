package config

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	extraDir = "openshift"
	// Other install methods also read this directory.
	otherMethodsDir = "manifests"
	// The service takes no larger manifest.
	maxExtraManifest = 1 << 20
	// The manifests live in the memory of every host.
	maxExtraManifests = 64 << 20
)

// readExtraManifests splits the files of openshift/ into their documents.
func (c *loader) readExtraManifests() {
	if len(c.list(otherMethodsDir)) > 0 {
		c.advise(idNoEffect, field{file: otherMethodsDir},
			"the files in manifests/ do not reach the cluster: an agent-based install reads only openshift/", "move them there")
	}
	total := 0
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
			var content map[string]json.RawMessage
			at := field{file: documentName(file, i)}
			if !c.decode(at.file, document, &content, SeverityError) || len(content) == 0 {
				continue
			}
			data, _ := yaml.Marshal(content) // it was decoded from JSON a moment ago
			if len(data) > maxExtraManifest {
				c.willFail(idServiceRefuses, at, fmt.Sprintf("the service refuses a manifest of %d bytes", len(data)),
					"keep each under 1 MiB")
			}
			if content["kind"] == nil || content["apiVersion"] == nil {
				c.mayFail(idExtraManifest, at, "without kind and apiVersion the cluster cannot create this object", "add them")
			}
			total += len(data)
			if total > maxExtraManifests {
				c.fail(idLimit, at,
					fmt.Sprintf("the manifests in openshift/ are over the limit of %d MiB", maxExtraManifests>>20),
					"apply some after the install")
				return
			}
			extension := path.Ext(file)
			name := fmt.Sprintf("%s-%d%s", strings.TrimSuffix(entry.Name(), extension), i, strings.ToLower(extension))
			c.ExtraManifests = append(c.ExtraManifests, File{name, data})
		}
	}
}
