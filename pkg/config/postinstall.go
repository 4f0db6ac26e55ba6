package config

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// postInstallDir has the manifests that are applied once the cluster is up.
const postInstallDir = "post-install"

// readPostInstall takes the folder beside the shared settings too, and first.
func (c *loader) readPostInstall() {
	shared := path.Join(path.Dir(filepath.ToSlash(c.Settings.Extends)), postInstallDir)
	for _, dir := range slices.Compact([]string{shared, postInstallDir}) {
		for _, entry := range c.list(dir) {
			file := path.Join(dir, entry.Name())
			switch {
			case stem(entry.Name()) == "kustomization":
				c.advise(idNoEffect, field{file: file}, "this is not read: the files beside it are applied as they are",
					"put the output of `oc kustomize` here")
			case entry.IsDir() || !isYAML(file) && path.Ext(file) != ".json":
				c.advise(idNoEffect, field{file: file}, "this is not applied: only YAML and JSON files directly in "+dir+"/ are",
					"rename or move it")
			default:
				c.readLateFile(file)
			}
		}
	}
}

func (c *loader) readLateFile(file string) {
	documents, _ := c.parse(file)
	for i, document := range documents {
		var content map[string]json.RawMessage
		if at := (field{file: documentName(file, i)}); c.decode(at.file, document, &content, SeverityError) && len(content) > 0 {
			c.addLateObject(content, at)
		}
	}
}

func (c *loader) addLateObject(content map[string]json.RawMessage, at field) {
	data, _ := json.Marshal(content) // it was decoded from JSON a moment ago
	o := newObject(content, data, at)
	var items []map[string]json.RawMessage
	switch {
	case strings.HasSuffix(o.kind, "List") && json.Unmarshal(content["items"], &items) == nil:
		for i, item := range items {
			c.addLateObject(item, at.key("items").index(i))
		}
	case o.kind == "" || o.apiVersion == "" || o.metadata.Name == "":
		c.fail(idRequired, at, "an object needs apiVersion, kind and metadata.name", "add them, or remove it")
	case c.lateSize > maxExtraManifests:
	case c.lateSize+len(data) > maxExtraManifests:
		c.lateSize += len(data)
		c.fail(idLimit, at, fmt.Sprintf("the manifests in %s/ are over the limit of %d MiB", postInstallDir, maxExtraManifests>>20),
			"apply some with oc")
	default:
		c.lateSize += len(data)
		c.PostInstall = append(c.PostInstall, File{fileOf(at.file), data})
		c.lateObjects = append(c.lateObjects, o)
	}
}

// checkPostInstall refuses an object that one folder has twice, since each would undo the other.
func (c *checker) checkPostInstall() {
	seen := map[[5]string]field{}
	for _, o := range c.lateObjects {
		id := [5]string{path.Dir(fileOf(o.at.file)), o.group(), o.kind, o.metadata.Namespace, o.metadata.Name}
		unique(seen, id, o.at, func(first field) {
			c.fail(idExtraManifest, o.at.key("metadata.name"), fmt.Sprintf("%s has this %s too", c.where(first), o.kind), "merge them")
		})
	}
}
