package config

import (
	"path"
	"strings"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// mirrorSet is an ImageDigestMirrorSet, or the older ImageContentSourcePolicy.
type mirrorSet struct {
	Kind string `json:"kind"`
	Spec struct {
		ImageDigestMirrors      []mirrorSetEntry `json:"imageDigestMirrors"`
		RepositoryDigestMirrors []mirrorSetEntry `json:"repositoryDigestMirrors"`
	} `json:"spec"`
}

type mirrorSetEntry struct {
	Source  string   `json:"source"`
	Mirrors []string `json:"mirrors"`
	Policy  string   `json:"mirrorSourcePolicy"`
}

// readMirrorSets adds the mirrors of the files that oc-mirror writes.
func (c *loader) readMirrorSets() {
	for _, entry := range c.list(ztp.MirrorFolder) {
		file := path.Join(ztp.MirrorFolder, entry.Name())
		if entry.Name() == ztp.RegistriesConfFile || entry.Name() == ztp.CABundleFile {
			continue
		}
		if entry.IsDir() || !isYAML(file) {
			c.advise(idNoEffect, field{file: file}, "this has no effect: only registries.conf, ca-bundle.crt and YAML files in mirror/ are read",
				"if it is the mirror's CA, add it to ca-bundle.crt or to additionalTrustBundle")
			continue
		}
		documents, _ := c.parse(file)
		for i, document := range documents {
			var set mirrorSet
			at := field{file: documentName(file, i)}
			if !c.decode(at.file, document, &set, ignoreUnknownKeys) {
				continue
			}
			list, entries := at.key("spec.imageDigestMirrors"), set.Spec.ImageDigestMirrors
			if len(entries) == 0 {
				list, entries = at.key("spec.repositoryDigestMirrors"), set.Spec.RepositoryDigestMirrors
			}
			if len(entries) == 0 {
				c.advise(idNoEffect, at.key("kind"),
					"this has no effect here: it is not an ImageDigestMirrorSet with spec.imageDigestMirrors",
					"move it to openshift/ to have it in the cluster")
			}
			for j, e := range entries {
				c.addMirror(ImageDigestSource{Source: e.Source, Mirrors: e.Mirrors, SourcePolicy: e.Policy}, list.index(j))
			}
		}
	}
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
