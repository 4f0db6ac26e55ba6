package config

import (
	"bytes"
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
	var unread []string
	var butaneText []byte
	for _, entry := range c.list(extraDir) {
		file, name := path.Join(extraDir, entry.Name()), entry.Name()
		var text []byte
		if !entry.IsDir() && (isYAML(file) || isButane(file, nil)) {
			text, _ = c.text(file)
		}
		var documents []*yamldoc.Document
		switch {
		case !entry.IsDir() && isButane(file, text):
			documents, name = c.translateButane(file, text), name+".yaml"
			butaneText = append(butaneText, text...)
		case entry.IsDir() || !isYAML(file):
			unread = append(unread, name)
			continue
		default:
			documents, _ = c.parseText(file, text)
		}
		if strings.Contains(name, " ") {
			c.willFail(idServiceRefuses, field{file: file}, "the service refuses a file name with a space", "rename it")
		}
		for i, document := range documents {
			if !c.addExtraManifest(numbered(name, i), document, field{file: documentName(file, i)}) {
				return
			}
		}
	}
	for _, name := range unread {
		if !bytes.Contains(butaneText, []byte("local: "+name)) {
			c.advise(idNoEffect, field{file: path.Join(extraDir, name)},
				"this does not reach the cluster: only .yaml, .yml and .bu files directly in openshift/ do", "rename or move it")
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
			"move some to "+postInstallDir+"/")
		return false
	}
	c.ExtraManifests = append(c.ExtraManifests, File{name, data})
	c.objects = append(c.objects, newObject(content, data, at))
	return true
}
