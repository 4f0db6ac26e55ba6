// Package provision has the steps that workflows share when they boot hosts: serving the
// image, asking the user, and following each host until it is ejected. Package rollout
// decides and makes every change to a server.
package provision

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/image"
	"github.com/bareboot/bareboot/pkg/status"
)

// Options says how hosts are booted. The fields are described at agent.BootOptions.
type Options struct {
	ImageURL          string
	Listen            string
	HTTPS             bool
	CertFile, KeyFile string
	Allow             []string
	Minimal           bool
	Confirm           func([]status.Server) error
	ConfirmedHosts    []string
	OnStep            func(step status.Step, isDone bool) error
	OnChecks          func([]status.Check)
	OnReport          func(status.Report, []status.Event)
	OnReaders         func(hosts []string)
	// Pool is set for the sites of a fleet, which are served on one port.
	Pool *mediaserver.Pool
	// FailsIfBusy does not wait for another run that is booting hosts, since other sites wait for this one.
	FailsIfBusy bool
}

// Workflow is what differs between the workflows that boot hosts.
type Workflow struct {
	// Scope is where its rollout is stored.
	Scope assetdir.Scope
	// WaitingPhases are those of its monitor in which a booted host has yet to appear.
	WaitingPhases []status.Phase
	// CommandGroup is the parent of its commands. StartOver and ServeAgain complete the advice in messages.
	CommandGroup, StartOver, ServeAgain string
}

// Command returns one of the workflow's commands, quoted for a message.
func (w Workflow) Command(name string) string { return "`" + w.CommandGroup + " " + name + "`" }

// Run is one command's work on the hosts of a directory.
type Run struct {
	workflow.Options
	Workflow
	Boot    Options
	Rollout *rollout.Rollout

	details map[*rollout.Target]targetDetails
	started time.Time

	// url is the image's, and sums are those of the media if they are ours.
	url  string
	sums image.Sums
	// server is nil unless this run serves.
	server     *mediaserver.Server
	closeMedia func()

	follower follower
	// warned has the warnings that are given only once.
	warned map[string]bool
	// callbacks is held during each call of one of the Options.
	callbacks sync.Mutex
}

// New reads the saved rollout. The workflow then gives Rollout its Cluster and its Survey.
func New(options workflow.Options, boot Options, w Workflow, hosts []site.Host) (*Run, error) {
	r := &Run{
		Options: options, Workflow: w, Boot: boot, started: time.Now(),
		details: map[*rollout.Target]targetDetails{}, warned: map[string]bool{}, closeMedia: func() {},
	}
	settings := rollout.Config{
		Store: w.Scope, LastRead: r.lastRead, IsOverridden: options.Skips(rollout.RunningCheck), RenewsIdentity: options.NewIdentity,
		EjectCommand: w.CommandGroup + " eject", Now: time.Now, Logger: options.Logger,
	}
	for _, host := range hosts {
		if len(host.NICs) > 0 {
			settings.Targets = append(settings.Targets, r.NewTarget(host))
		}
	}
	var err error
	r.Rollout, err = rollout.Open(settings)
	return r, err
}

// Close waits for the work on BMCs, and stops serving.
func (r *Run) Close() {
	r.Rollout.Close()
	if r.server != nil {
		r.server.Close()
	}
	r.closeMedia()
}

// Step runs one step of a workflow between two calls of OnStep.
func (r *Run) Step(step status.Step, work func() error) error {
	if r.Boot.OnStep == nil {
		return work()
	}
	if err := r.Boot.OnStep(step, false); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return r.Boot.OnStep(step, true)
}

// ReportChecks passes the results of a preflight to OnChecks.
func (r *Run) ReportChecks(checks []status.Check) {
	if r.Boot.OnChecks == nil {
		return
	}
	r.callbacks.Lock()
	defer r.callbacks.Unlock()
	r.Boot.OnChecks(checks)
}

// lockLaunches keeps two runs from deciding at once which hosts are still to be booted.
func (r *Run) lockLaunches(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	lock, err := assetdir.Lock(ctx, r.Dir, "boot.lock", func() {
		if r.Boot.FailsIfBusy {
			cancel(hint.New("another run is booting its hosts, or waits for an answer", "let that one finish"))
		} else {
			r.Infof("Waiting for another run that is booting hosts")
		}
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return func() { lock.Close() }, nil
}
