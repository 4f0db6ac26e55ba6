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
	// BaseISO is a path or URL to use instead of the release's own ISO. It is
	// remembered for that release; the word "release" forgets it.
	BaseISO string
	// Bundle is the directory of a bundle, in place of the one in bareboot.yaml. The release and its ISO are read from it.
	Bundle string
	// CacheDir holds base ISOs. The default is bareboot in the user's cache directory.
	CacheDir string
	// AllowSource lets a repository whose mirrors all fail be read at its source.
	AllowSource bool
	// NewIdentity replaces the directory's keys, which earlier images then do not match.
	NewIdentity bool
	// SkipChecks lists the ids of the warnings and preflight checks to skip. An unknown id gets a warning.
	SkipChecks []string
	// Getenv, if set, looks up the OPENSHIFT_INSTALL_ variables and those that bmc.yaml names.
	// Without it the environment is not read for them; pass os.Getenv to do as the command line does.
	Getenv func(name string) string
	// Logger, if set, receives progress and warnings, and at the debug level a record for each HTTP request.
	Logger *slog.Logger
	// OnDiagnostic, if set, is called for each warning about an input file, instead of Logger.
	OnDiagnostic func(config.Diagnostic)
	// OnDownload, if set, is called with the progress of a download, in bytes. The total is -1 if it is unknown.
	OnDownload func(done, total int64)
}

func (o Options) internal() workflow.Options {
	return workflow.Options{
		Dir: o.Dir, Release: o.Release, BaseISO: o.BaseISO, Bundle: o.Bundle, CacheDir: o.CacheDir,
		AllowSource: o.AllowSource, NewIdentity: o.NewIdentity, SkipChecks: o.SkipChecks,
		Getenv: o.Getenv, Logger: o.Logger, OnDiagnostic: o.OnDiagnostic, OnDownload: o.OnDownload,
	}
}

// Validate returns every problem in the input files. It needs no network and writes nothing.
func Validate(options Options) (config.Diagnostics, error) {
	return workflow.Validate(options.internal())
}

// CreateImage writes agent.<arch>.iso, auth/ and rendezvousIP, and returns the paths
// of the media: the ISO, then for a minimal one the root file system to publish.
// A host that boots the ISO is erased.
func CreateImage(ctx context.Context, options Options) ([]string, error) {
	paths, err := install.CreateImage(ctx, options.internal())
	return paths, markUnreachable(err)
}
