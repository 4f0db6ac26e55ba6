package agent

import (
	"context"

	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

// BootOptions says how the hosts get their image, and has the callbacks of a run.
// The callbacks are called one at a time.
type BootOptions struct {
	// ImageURL is where the BMCs read an ISO of CreateImage. Without it, they read
	// from a `bareboot agent serve` that runs for the directory, or else from this process.
	ImageURL string
	// Listen is the host:port to serve on. The default is that of the last run,
	// or else a free port on the address that routes to the BMCs.
	Listen string
	// HTTPS serves with the certificate in the two files, or without them a self-signed one.
	HTTPS             bool
	CertFile, KeyFile string
	// Allow, if set, lists the only addresses and networks that are served.
	Allow []string
	// Minimal serves the minimal ISO, and its root file system beside it.
	Minimal bool

	// Confirm is called with the servers before any is changed, and its error stops the run. Those with an
	// Error are left alone. It is required: without it no server is changed, and the run gives ErrConfirmRequired.
	Confirm func([]status.Server) error
	// ConfirmedHosts names the hosts that may be changed although their BMCs list no MACs.
	ConfirmedHosts []string

	// OnStep, if set, is called before each step and after it has succeeded. Its error stops the run.
	OnStep func(step status.Step, isDone bool) error
	// OnChecks, if set, is called with the results of the preflight.
	OnChecks func([]status.Check)
	// OnReport, if set, is called after each status poll, with the events since the previous one.
	OnReport func(status.Report, []status.Event)
	// OnReaders, if set, is called with the hosts that would lose their media if this process ended.
	OnReaders func(hosts []string)
}

func (o BootOptions) internal() provision.Options {
	return provision.Options{
		ImageURL: o.ImageURL, Listen: o.Listen, HTTPS: o.HTTPS, CertFile: o.CertFile, KeyFile: o.KeyFile,
		Allow: o.Allow, Minimal: o.Minimal, Confirm: o.Confirm, ConfirmedHosts: o.ConfirmedHosts,
		OnStep: o.OnStep, OnChecks: o.OnChecks, OnReport: o.OnReport, OnReaders: o.OnReaders,
	}
}

// Provision erases the hosts and installs the cluster: it checks the site, boots the
// hosts, and waits. Hosts without a BMC are named in a warning, to be booted by hand.
// Called again after any interruption, it resumes, and never reboots a host that it
// has booted. An install that fails or outlasts the context gives a [*status.Error].
func Provision(ctx context.Context, options Options, boot BootOptions) (status.Report, error) {
	report, err := install.CreateCluster(ctx, options.internal(), boot.internal())
	return report, markUnreachable(err)
}

// Deprovision ejects and powers off the hosts, and archives the directory's identity.
// It erases no disk. It returns the result for each server, even with an error.
func Deprovision(ctx context.Context, options Options, boot BootOptions) ([]status.Server, error) {
	return install.DestroyCluster(ctx, options.internal(), boot.internal(), install.Removal{})
}
