// Package agent installs OpenShift and OKD from an asset directory: it checks
// the files there, makes boot media from them, and follows the install.
//
// A workflow that fails over its input files returns a [*config.Error].
package agent

import (
	"context"
	"log/slog"

	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/pkg/config"
)

// Options says what to build from. The zero value builds in the working directory.
type Options struct {
	// Dir is the asset directory.
	Dir string
	// Release is a version or a pull spec. Without it, the directory's files name one.
	Release string
	// BaseISO is a path or URL in place of the release's own ISO. It is
	// remembered for that release; the word "release" forgets it.
	BaseISO string
	// CacheDir holds base ISOs. The default is bareboot in the user's cache folder.
	CacheDir string
	// AllowSource lets a repository whose mirrors all fail be read at its source.
	AllowSource bool
	// NewIdentity replaces the directory's keys, which earlier images then do not match.
	NewIdentity bool
	// SkipChecks lists the ids of the warnings and preflight checks to leave out.
	SkipChecks []string
	// Getenv, if set, is asked for the OPENSHIFT_INSTALL_ variables and those that bmc.yaml names.
	Getenv func(name string) string
	// Logger, if set, hears progress and warnings.
	Logger *slog.Logger
	// OnDiagnostic, if set, hears the warnings about input files in place of Logger.
	OnDiagnostic func(config.Diagnostic)
	// OnDownload, if set, hears how many bytes of a download are done. Total is -1 if it is not known.
	OnDownload func(done, total int64)
}

func (o Options) internal() workflow.Options {
	return workflow.Options{
		Dir: o.Dir, Release: o.Release, BaseISO: o.BaseISO, CacheDir: o.CacheDir,
		AllowSource: o.AllowSource, NewIdentity: o.NewIdentity, SkipChecks: o.SkipChecks,
		Getenv: o.Getenv, Logger: o.Logger, OnDiagnostic: o.OnDiagnostic, OnDownload: o.OnDownload,
	}
}

// Validate returns every problem of the input files. It needs no network and writes nothing.
func Validate(options Options) (config.Diagnostics, error) {
	assets, err := workflow.Load(options.internal())
	return assets.Diagnostics, err
}

// CreateImage writes agent.<arch>.iso, auth/ and rendezvousIP, and returns the paths
// of the media: the ISO, then for a minimal one the root file system to publish.
func CreateImage(ctx context.Context, options Options) ([]string, error) {
	return install.CreateImage(ctx, options.internal())
}
