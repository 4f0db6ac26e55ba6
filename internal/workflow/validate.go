package workflow

import (
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// ValidateFor returns the problems of files for the release of that name. Until the version is known, a series gets its newest rules.
func ValidateFor(inputs site.Inputs, name string, known version.Version) config.Diagnostics {
	series, isSeries := release.SeriesOf(name)
	if !isSeries || !known.IsZero() {
		return inputs.Named(name).Validate(known)
	}
	found := inputs.Named(name).Validate(series.Rules())
	for i := range found {
		found[i].Message = strings.ReplaceAll(found[i].Message, series.Rules().String(), name)
	}
	return found
}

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
