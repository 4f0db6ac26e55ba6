// Package workflow has what all workflows start from: their options, the loaded
// asset directory, and its release. Each package below it is one family of
// commands, and is the only code that knows the order of their steps.
package workflow

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/memo"
	"github.com/bareboot/bareboot/pkg/config"
)

// Options is what every workflow takes. The fields are described at agent.Options.
type Options struct {
	Dir          string
	Release      string
	BaseISO      string
	Bundle       string
	CacheDir     string
	AllowSource  bool
	NewIdentity  bool
	SkipChecks   []string
	Getenv       func(string) string
	Logger       *slog.Logger
	OnDiagnostic func(config.Diagnostic)
	OnDownload   func(done, total int64)
	// Shared is set for the sites of a fleet, which look each release up once.
	Shared *memo.Table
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

// Skips reports whether a check is to be left out.
func (o Options) Skips(id string) bool { return slices.Contains(o.SkipChecks, id) }

// Infof logs progress.
func (o Options) Infof(format string, args ...any) { o.Logger.Info(fmt.Sprintf(format, args...)) }

// Warnf logs a warning.
func (o Options) Warnf(format string, args ...any) { o.Logger.Warn(fmt.Sprintf(format, args...)) }

// OpenDir locks the asset directory.
func (o Options) OpenDir(ctx context.Context) (*assetdir.Dir, error) {
	dir, err := assetdir.Open(ctx, o.Dir, func() { o.Infof("Waiting for another run in %s", o.Dir) })
	if err != nil {
		return nil, err
	}
	dir.OnUnignored = func(names []string) {
		o.Warnf("git would add files with secrets: %s; list them in %s", strings.Join(names, ", "), dir.Path(".gitignore"))
	}
	return dir, nil
}

// Report passes the warnings to OnDiagnostic, and returns the errors as a *config.Error.
func (o Options) Report(found config.Diagnostics) error {
	var failures config.Diagnostics
	for _, d := range found {
		if d.Severity == config.SeverityError {
			failures = append(failures, d)
		} else {
			o.OnDiagnostic(d)
		}
	}
	if len(failures) > 0 {
		return &config.Error{Diagnostics: failures}
	}
	return nil
}

// The variables that users of openshift-install know.
const (
	ReleaseVariable     = "OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE"
	BaseISOVariable     = "OPENSHIFT_INSTALL_OS_IMAGE_OVERRIDE"
	ImagePolicyVariable = "OPENSHIFT_INSTALL_EXPERIMENTAL_DISABLE_IMAGE_POLICY"
)

// ServiceEnv returns the variables of this process that are passed on to the assisted service.
func (o Options) ServiceEnv() map[string]string {
	if value := o.Getenv(ImagePolicyVariable); value != "" {
		return map[string]string{ImagePolicyVariable: value}
	}
	return nil
}

// Endpoint reads the password and the CA of a BMC.
func (o Options) Endpoint(bmc config.BMCHost) (redfish.Endpoint, error) {
	endpoint, err := redfish.NewEndpoint(bmc, o.Dir, o.Getenv)
	endpoint.Logger = o.Logger
	return endpoint, err
}
