package config

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

var (
	inputNames = []string{
		InstallConfigFile, AgentConfigFile, SettingsFile, BMCFile, NodesConfigFile, extraDir, ztp.Folder, ztp.MirrorFolder, resourcesDir,
		postInstallDir,
	}
	// otherMethodsDirs hold the manifests of other ways to install.
	otherMethodsDirs = []string{"manifests", "extramanifest", "extramanifests", "custommanifests"}
	spelling         = strings.NewReplacer("-", "", "_", "", " ", "", ".txt", "", ".yaml", "", ".yml", "")
	clusterKinds     = regexp.MustCompile(`(?m)^kind: *"?(MachineConfig|ImageDigestMirrorSet|ImageContentSourcePolicy)"?\s*$`)
)

// stem is a file's name without what people get wrong in it.
func stem(name string) string { return spelling.Replace(strings.ToLower(name)) }

// findStrayFiles names what looks like input, but is not read where it lies.
func (c *loader) findStrayFiles() {
	for _, entry := range c.list(ztp.Folder) {
		if name := entry.Name(); !slices.Contains(ztp.Files, name) && name != ztp.GeneratedFolder {
			c.advise(idNoEffect, inManifest(name, ""), "a file of this name has no effect here",
				suggest.Remedy(name, ztp.Files)+"; a manifest for the cluster goes in openshift/")
		}
	}
	entries, _ := c.files.readDir(".") // the files that matter report their own errors
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(inputNames, name) && !strings.HasPrefix(name, ".") {
			c.checkStrayFile(entry)
		}
	}
}

func (c *loader) checkStrayFile(entry fs.DirEntry) {
	name, at := entry.Name(), field{file: entry.Name()}
	meant := slices.IndexFunc(inputNames, func(input string) bool {
		return stem(input) == stem(name) && (isYAML(input) && path.Ext(name) != "" || !isYAML(input) && entry.IsDir())
	})
	switch {
	case meant >= 0:
		// It may be a copy, or the same file where names ignore case.
		if _, err := c.files.stat(inputNames[meant]); err != nil {
			c.advise(idNoEffect, at, "this is not read under this name", "rename it to "+inputNames[meant])
		}
	case entry.IsDir() && slices.Contains(otherMethodsDirs, stem(name)) && len(c.list(name)) > 0:
		c.advise(idNoEffect, at, "the files in "+name+"/ do not reach the cluster: an agent-based install reads only openshift/",
			"move them there")
	case name == ztp.OperatorsFile || name == ztp.NMStateConfigFile:
		c.advise(idNoEffect, at, "this is not read here", "move it to "+ztp.Folder+"/, beside the other manifests")
	case name == ztp.RegistriesConfFile:
		c.advise(idNoEffect, at, "this is not read here", "move it to mirror/")
	case entry.Type().IsRegular() && isYAML(name):
		c.checkStrayManifest(name)
	}
}

func (c *loader) checkStrayManifest(name string) {
	text, _ := readText(c.files, name) // it is no input, so it may be anything
	kind := clusterKinds.FindSubmatch(text)
	if kind == nil {
		return
	}
	folder := extraDir
	if string(kind[1]) != "MachineConfig" {
		folder = ztp.MirrorFolder
	}
	if _, err := c.files.stat(path.Join(folder, name)); err != nil {
		c.advise(idNoEffect, field{file: name}, "this "+string(kind[1])+" is not read here", "move it to "+folder+"/")
	}
}
