package config

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// mirrorSet is an ImageDigestMirrorSet, or the older ImageContentSourcePolicy.
type mirrorSet struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   json.RawMessage `json:"metadata"`
	Status     json.RawMessage `json:"status"`
	Spec       struct {
		ImageDigestMirrors      []mirrorSetEntry `json:"imageDigestMirrors"`
		RepositoryDigestMirrors []mirrorSetEntry `json:"repositoryDigestMirrors"`
	} `json:"spec"`
}

type mirrorSetEntry struct {
	Source  string   `json:"source"`
	Mirrors []string `json:"mirrors"`
	Policy  string   `json:"mirrorSourcePolicy"`
}

// resourcesDir is the folder that oc-mirror writes.
const resourcesDir = "cluster-resources"

// readMirrorSets reads the files that oc-mirror writes: in mirror/, or in their own folder there or beside it.
func (c *loader) readMirrorSets() {
	for _, dir := range []string{ztp.MirrorFolder, path.Join(ztp.MirrorFolder, resourcesDir), resourcesDir} {
		for _, entry := range c.list(dir) {
			if dir != ztp.MirrorFolder || !slices.Contains([]string{ztp.RegistriesConfFile, ztp.CABundleFile, resourcesDir}, entry.Name()) {
				c.readMirrorResources(path.Join(dir, entry.Name()), entry)
			}
		}
	}
}

func (c *loader) readMirrorResources(file string, entry fs.DirEntry) {
	// oc-mirror writes the release signatures in both forms.
	if twin, isJSON := strings.CutSuffix(file, ".json"); isJSON {
		if _, err := c.files.stat(twin + ".yaml"); err == nil {
			return
		}
	}
	if entry.IsDir() || !isYAML(file) {
		c.advise(idNoEffect, field{file: file},
			"this has no effect: only registries.conf, ca-bundle.crt and YAML files in mirror/ are read",
			"if it is the mirror's CA, add it to mirror/ca-bundle.crt or to additionalTrustBundle")
		return
	}
	documents, _ := c.parse(file)
	for i, document := range documents {
		var header struct {
			Kind string                     `json:"kind"`
			Spec map[string]json.RawMessage `json:"spec"`
		}
		at := field{file: documentName(file, i)}
		if !c.decode(at.file, document, &header, ignoreUnknownKeys) {
			continue
		}
		if header.Spec["imageDigestMirrors"] != nil || header.Spec["repositoryDigestMirrors"] != nil {
			c.readMirrorSet(document, at)
			continue
		}
		switch header.Kind {
		case "ImageDigestMirrorSet", "ImageContentSourcePolicy":
			c.readMirrorSet(document, at) // which says what it lacks
		case "ImageTagMirrorSet", "CatalogSource", "OperatorHub", "ConfigMap":
			c.readClusterResource(header.Kind, numbered(entry.Name(), i), document, at)
		case "ClusterCatalog", "UpdateService":
			c.advise(idNoEffect, at.key("kind"), "this is left out, since the cluster can take it only once its operator runs",
				"move the file to "+postInstallDir+"/")
		default:
			c.advise(idNoEffect, at.key("kind"), "this has no effect here: it is none of oc-mirror's cluster resources",
				"move it to openshift/ to have it in the cluster")
		}
	}
}

func (c *loader) readMirrorSet(document *yamldoc.Document, at field) {
	var set mirrorSet
	c.decode(at.file, document, &set, SeverityWarning)
	if len(set.Spec.ImageDigestMirrors)+len(set.Spec.RepositoryDigestMirrors) == 0 {
		c.advise(idNoEffect, at.key("kind"), "this has no effect: it has no spec.imageDigestMirrors", "list the mirrors, or remove it")
	}
	add := func(key string, entries []mirrorSetEntry) {
		for i, e := range entries {
			c.addMirror(ImageDigestSource{Source: e.Source, Mirrors: e.Mirrors, SourcePolicy: e.Policy}, at.key(key).index(i))
		}
	}
	add("spec.imageDigestMirrors", set.Spec.ImageDigestMirrors)
	add("spec.repositoryDigestMirrors", set.Spec.RepositoryDigestMirrors)
}

// readClusterResource makes an extra manifest of one that the bootstrap can create.
func (c *loader) readClusterResource(kind, name string, document *yamldoc.Document, at field) {
	if c.sources.NoCluster {
		return
	}
	if (kind == "CatalogSource" || kind == "OperatorHub") && c.lacksMarketplace {
		c.advise(idNoEffect, at.key("kind"), "this is left out, since the capability marketplace is off",
			"add it to additionalEnabledCapabilities, or remove the file")
		return
	}
	// The count keeps apart the same name in two folders.
	c.addExtraManifest(fmt.Sprintf("mirror-%d-%s", len(c.ExtraManifests), strings.ReplaceAll(name, " ", "-")), document, at)
}

func (c *Capabilities) hasMarketplace() bool {
	return c == nil || c.BaselineCapabilitySet != "None" || slices.Contains(c.AdditionalEnabledCapabilities, "marketplace")
}

func (c *loader) addMirror(source ImageDigestSource, written field) {
	if c.Install == nil {
		return
	}
	list := inInstall("imageDigestSources")
	if len(c.Install.ImageDigestSources) == 0 {
		c.written[list] = written
	}
	entry := list.index(len(c.Install.ImageDigestSources))
	c.written[entry] = written
	c.written[entry.key("sourcePolicy")] = written.key("mirrorSourcePolicy")
	c.Install.ImageDigestSources = append(c.Install.ImageDigestSources, source)
}

// readMirrorFiles adds registries.conf and ca-bundle.crt.
func (c *loader) readMirrorFiles() {
	at := field{file: path.Join(ztp.MirrorFolder, ztp.RegistriesConfFile)}
	text, _ := c.text(at.file)
	rules, losses, err := mirror.ParseRegistriesConf(text)
	if err != nil {
		message, remedy := hint.Split(err)
		c.fail(idRegistriesConf, at, message, remedy)
	}
	for _, loss := range losses {
		if loss.MayFail {
			c.mayFail(idRegistriesConf, at, loss.Message, loss.Remedy)
		} else {
			c.advise(idNoEffect, at, loss.Message, loss.Remedy)
		}
	}
	for i, rule := range rules {
		source := ImageDigestSource{Source: rule.Source, Mirrors: rule.Mirrors}
		if rule.NeverContactSource {
			source.SourcePolicy = "NeverContactSource"
		}
		c.addMirror(source, at.key("registry").index(i))
	}
	at = field{file: path.Join(ztp.MirrorFolder, ztp.CABundleFile)}
	text, _ = c.text(at.file)
	bundle := strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if c.Install == nil || strings.Contains(c.Install.AdditionalTrustBundle, bundle) {
		return
	}
	c.written[inInstall("additionalTrustBundle")] = at
	if before := strings.TrimSpace(c.Install.AdditionalTrustBundle); !strings.Contains(bundle, before) {
		bundle = before + "\n" + bundle
	}
	c.Install.AdditionalTrustBundle = bundle + "\n"
}
