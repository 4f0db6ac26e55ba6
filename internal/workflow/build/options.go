// Package build turns an asset directory into manifests and boot media.
package build

import (
	"log/slog"

	"github.com/bareboot/bareboot/pkg/config"
)

// Options has the fields of agent.Options, where they are described.
type Options struct {
	Dir          string
	Release      string
	BaseISO      string
	CacheDir     string
	AllowSource  bool
	NewIdentity  bool
	SkipChecks   []string
	Getenv       func(string) string
	Logger       *slog.Logger
	OnDiagnostic func(config.Diagnostic)
	OnDownload   func(done, total int64)
}

// WithDefaults returns options whose functions can all be called.
func (o Options) WithDefaults() Options {
	if o.Dir == "" {
		o.Dir = "."
	}
	if o.Getenv == nil {
		o.Getenv = func(string) string { return "" }
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.OnDiagnostic == nil {
		o.OnDiagnostic = func(d config.Diagnostic) { o.Logger.Warn(d.String()) }
	}
	return o
}

// The variables that users of openshift-install know.
const (
	releaseVariable     = "OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE"
	baseISOVariable     = "OPENSHIFT_INSTALL_OS_IMAGE_OVERRIDE"
	imagePolicyVariable = "OPENSHIFT_INSTALL_EXPERIMENTAL_DISABLE_IMAGE_POLICY"
)
