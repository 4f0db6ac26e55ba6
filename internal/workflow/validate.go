package workflow

import (
	"slices"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

// Validate returns the problems of an asset directory's files: those of the install, and those of the nodes to add.
// Either may be missing.
func Validate(options Options) (config.Diagnostics, error) {
	assets, err := Load(options)
	if err != nil {
		return nil, err
	}
	return assets.AllDiagnostics(), nil
}

// AllDiagnostics is Validate for a directory that is loaded.
func (a Assets) AllDiagnostics() config.Diagnostics {
	if err := a.checkBundleIsWhole(); err != nil && !a.Diagnostics.HasErrors() {
		a.Diagnostics = append(a.Diagnostics, a.bundleDiagnostic(err))
	}
	has := func(names ...string) bool { return len(site.Checksums(site.Dir(a.Dir), names...)) > 0 }
	if !has(config.NodesConfigFile) {
		return a.Diagnostics
	}
	nodes := a
	nodes.Inputs = site.LoadNodes(site.Dir(a.Dir), config.SingleNode{})
	found := nodes.validateFiles(a.Version())
	if !has(slices.Concat(site.ConfigFiles, site.ManifestFiles)...) {
		return found
	}
	// The install has reported on the files that the two share.
	found = slices.DeleteFunc(found, func(d config.Diagnostic) bool {
		return d.File != config.NodesConfigFile || slices.Contains(a.Diagnostics, d)
	})
	return append(a.Diagnostics, found...)
}
