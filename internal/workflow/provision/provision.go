// Package provision has the commands that boot, follow and power off hosts. Package rollout makes their changes.
package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/build"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Options has the fields of agent.BootOptions, where they are described.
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
}

// givenImage is saved in place of a sum for an image at a URL of the user's.
const givenImage = "given"

// Run is one command's work on the hosts of a directory.
type Run struct {
	Options
	plan    *build.Plan
	scope   assetdir.Scope
	rollout *rollout.Rollout
	details map[*rollout.Host]*hostDetails
	started time.Time

	// url is the image's, and sums those of the media if they are ours.
	url  string
	sums build.Sums
	// server is nil unless this run serves.
	server *mediaserver.Server
	close  func()

	// watcher is nil unless this run follows an install.
	watcher *monitor.Watcher
	newLook func() (Look, error)
	// isHeldBack is set once this run may boot no more hosts, but must serve on.
	isHeldBack bool
	// said has the warnings that are given only once.
	said map[string]bool
	// callbacks is held during each call of one of the Options.
	callbacks  sync.Mutex
	background struct {
		sync.Mutex
		stop func()
	}
}

// New prepares a run on a plan that was read.
func New(plan *build.Plan, options Options) (*Run, error) {
	r := &Run{
		Options: options, plan: plan, scope: assetdir.Scope{Dir: plan.Dir, IsForNodes: plan.Nodes != nil}, started: time.Now(),
		details: map[*rollout.Host]*hostDetails{}, said: map[string]bool{}, close: func() {},
	}
	r.newLook = r.newInstallLook
	settings := rollout.Config{
		Store: r.scope, Cluster: assetdir.Cluster{Name: r.configuredCluster()}, Survey: r.surveyInstall, LastRead: r.lastRead,
		IsOverridden: slices.Contains(plan.SkipChecks, rollout.RunningCheck), RenewsIdentity: plan.NewIdentity,
		EjectCommand: strings.Trim(r.command("eject"), "`"), Now: time.Now, Logger: plan.Logger,
	}
	for _, server := range plan.Servers() {
		if len(server.Interfaces) > 0 {
			settings.Hosts = append(settings.Hosts, r.newHost(server))
		}
	}
	var err error
	r.rollout, err = rollout.Open(settings)
	return r, err
}

// Read prepares a run on the hosts of an install. Only the files that describe hosts must be sound.
func Read(options build.Options, boot Options) (*Run, error) {
	plan, err := build.Read(options)
	if err != nil {
		return nil, err
	}
	r, err := New(plan, boot)
	if err != nil {
		return nil, err
	}
	stopping := slices.DeleteFunc(slices.Clone(plan.Diagnostics), func(d config.Diagnostic) bool {
		return d.Severity != config.SeverityError || len(r.rollout.Hosts) > 0 && d.File == config.InstallConfigFile && !strings.Contains(d.Field, "hosts")
	})
	if len(stopping) > 0 {
		return nil, &config.Error{Diagnostics: stopping}
	}
	return r, nil
}

// Close waits for the work on BMCs, and stops serving.
func (r *Run) Close() {
	r.rollout.Close()
	r.close()
}

func (r *Run) info(format string, args ...any) { r.plan.Logger.Info(fmt.Sprintf(format, args...)) }
func (r *Run) warn(format string, args ...any) { r.plan.Logger.Warn(fmt.Sprintf(format, args...)) }

// command names a subcommand of the workflow at hand.
func (r *Run) command(name string) string {
	if r.scope.IsForNodes {
		return "`bareboot node-image " + name + "`"
	}
	return "`bareboot agent " + name + "`"
}

func (r *Run) step(step status.Step, work func() error) error {
	if r.OnStep == nil {
		return work()
	}
	if err := r.OnStep(step, false); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return r.OnStep(step, true)
}

// Serve builds the media and serves them until Close.
func (r *Run) Serve(ctx context.Context) (*mediaserver.Server, error) {
	if r.scope.IsServed() {
		return nil, mediaserver.ErrServed
	}
	err := r.offer(ctx, false)
	return r.server, err
}

// offer finds the image's URL: the given one, that of a running server, or that of one which it starts.
func (r *Run) offer(ctx context.Context, mustKeepImage bool) error {
	if r.ImageURL != "" {
		r.url = r.ImageURL
		return r.checkURL(ctx)
	}
	if err := r.plan.Complete(ctx); err != nil {
		return err
	}
	r.rollout.Refresh()
	before, isServed := r.rollout.Saved(), r.scope.IsServed()
	set, err := r.plan.Media(ctx, func(sums build.Sums) error {
		r.sums = sums
		switch {
		case isServed && sums.Image != before.Serving.Image:
			return errors.New("the files have changed since `bareboot agent serve` started; start it again")
		case sums.Image == before.Image || before.Image == "" || before.Image == givenImage:
		case r.scope.IsForNodes && len(before.Holders("")) == 0: // each node installs on its own
		case r.scope.IsForNodes && r.hasExpired():
			return fmt.Errorf("the image in %s has expired; start over with %s", strings.Join(before.Holders(""), ", "), r.startOver())
		case sums.Inputs == before.Inputs:
			r.info("The hosts were booted by another version of bareboot, from the same files")
		case before.Inputs == "" && r.plan.MatchesLastBuild():
			r.warn("The hosts were booted by an earlier bareboot, so an edit of the files since then cannot be detected; they go on with what they booted")
		case mustKeepImage:
			return fmt.Errorf("the files have changed since hosts were booted, and all hosts need the same image; undo the change, or start over with %s", r.startOver())
		case len(before.Holders(before.Serving.URL)) > 0:
			r.warn("The files have changed since %s booted; boot them again, or they will not match", strings.Join(before.Holders(before.Serving.URL), ", "))
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.close = func() { set.Base.Close() }
	if err := r.rollout.Adopt(); err != nil {
		return err
	}
	if isServed {
		r.url = before.Serving.URL
		r.info("Using the `serve` that runs for this directory")
		return nil
	}
	options := r.serveOptions(set.HasMinimal())
	if options.Minimal {
		r.plan.WarnIfFullISOIsNeeded()
	}
	if r.server, err = mediaserver.Start(ctx, set, options); err != nil {
		return err
	}
	r.url, r.close = r.server.URL, func() {
		r.server.Close()
		set.Base.Close()
	}
	r.rollout.Refresh()
	return nil
}

func (r *Run) hasExpired() bool {
	state, err := r.scope.Read()
	return err == nil && time.Now().After(state.Nodes.Tokens.Expiry)
}

func (r *Run) startOver() string {
	if r.scope.IsForNodes {
		return r.command("eject") + " and this command"
	}
	return r.command("destroy cluster") + " and " + r.command("create cluster")
}

func (r *Run) serveOptions(hasMinimal bool) mediaserver.Options {
	o := mediaserver.Options{
		Scope: r.scope, Listen: r.Listen, HTTPS: r.HTTPS, CertFile: r.CertFile, KeyFile: r.KeyFile, Allow: r.Allow,
		Minimal: r.Minimal || r.plan.Agent.MinimalISO || r.plan.WantsMinimal() && hasMinimal, Logger: r.plan.Logger,
	}
	if rendezvous, err := r.plan.RendezvousIP(); err == nil {
		o.Host = rendezvous.String()
	}
	for _, h := range r.rollout.Hosts {
		o.BMC = cmp.Or(o.BMC, r.details[h].bmcHost)
	}
	return o
}
