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
	if err := assets.checkBundleIsWhole(); err != nil && !assets.Diagnostics.HasErrors() {
		assets.Diagnostics = append(assets.Diagnostics, assets.bundleDiagnostic(err))
	}
	has := func(names ...string) bool { return len(site.Checksums(site.Dir(assets.Dir), names...)) > 0 }
	if !has(config.NodesConfigFile) {
		return assets.Diagnostics, nil
	}
	nodes := assets
	nodes.Inputs = site.LoadNodes(site.Dir(assets.Dir), config.SingleNode{})
	found := nodes.validateFiles(assets.Version())
	if !has(slices.Concat(site.ConfigFiles, site.ManifestFiles)...) {
		return found, nil
	}
	// The install has reported on the files that the two share.
	found = slices.DeleteFunc(found, func(d config.Diagnostic) bool {
		return d.File != config.NodesConfigFile || slices.Contains(assets.Diagnostics, d)
	})
	return append(assets.Diagnostics, found...), nil
}
