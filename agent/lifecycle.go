package agent

import (
	"context"

	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

// BootOptions says how the hosts get their image, and who is asked and told.
// The callbacks are called one at a time.
type BootOptions struct {
	// ImageURL is where the BMCs read an ISO of CreateImage. Without it, they read
	// from a `bareboot agent serve` that runs for the directory, or else from this process.
	ImageURL string
	// Listen is the host:port to serve on. The default is that of the last run,
	// or else a free port of the address that leads to the BMCs.
	Listen string
	// HTTPS serves with the certificate in the two files, or without them a self-signed one.
	HTTPS             bool
	CertFile, KeyFile string
	// Allow, if set, lists the only addresses and networks that are served.
	Allow []string
	// Minimal serves the minimal ISO, and its root file system beside it.
	Minimal bool

	// Confirm sees the servers before any is changed, and stops the run with an
	// error. Those with an Error are left alone. Without it, no server is changed.
	Confirm func([]status.Server) error
	// ConfirmedHosts names the hosts that may be changed although their BMCs list no MACs.
	ConfirmedHosts []string

	// OnStep, if set, is called before each step and after it has succeeded. Its error stops the run.
	OnStep func(step status.Step, isDone bool) error
	// OnChecks, if set, hears the findings of the preflight.
	OnChecks func([]status.Check)
	// OnReport, if set, hears each look at the install, with the events since the last.
	OnReport func(status.Report, []status.Event)
	// OnReaders, if set, hears which hosts would lose their media if this process ended.
	OnReaders func(hosts []string)
}

func (o BootOptions) internal() provision.Options {
	return provision.Options{
		ImageURL: o.ImageURL, Listen: o.Listen, HTTPS: o.HTTPS, CertFile: o.CertFile, KeyFile: o.KeyFile, Allow: o.Allow, Minimal: o.Minimal,
		Confirm: o.Confirm, ConfirmedHosts: o.ConfirmedHosts,
		OnStep: o.OnStep, OnChecks: o.OnChecks, OnReport: o.OnReport, OnReaders: o.OnReaders,
	}
}

// Provision checks the site, boots the hosts, which erases them, and waits for
// the cluster. Called again after any interruption, it goes on from there, and
// never reboots a host that it has booted. An install that fails or outlasts
// the context gives a [*status.Error].
func Provision(ctx context.Context, options Options, boot BootOptions) (status.Report, error) {
	return install.CreateCluster(ctx, options.internal(), boot.internal())
}

// Deprovision ejects and powers off the hosts, and sets the directory's identity
// aside. It erases no disk. It returns what became of each server, also with an error.
func Deprovision(ctx context.Context, options Options, boot BootOptions) ([]status.Server, error) {
	return install.DestroyCluster(ctx, options.internal(), boot.internal())
}
