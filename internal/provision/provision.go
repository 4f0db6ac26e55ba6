// Package provision boots hosts through their BMCs, follows them, and takes their media away in time.
package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/build"
	"github.com/bareboot/bareboot/internal/serve"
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
	plan  *build.Plan
	place serve.Place
	hosts []*host

	// url is the image's, and sum that of the media if they are ours.
	url, sum string
	// server is nil unless this run serves.
	server *serve.Server
	close  func()
}

// New prepares a run on a plan that was read.
func New(plan *build.Plan, options Options) *Run {
	r := &Run{Options: options, plan: plan, place: serve.Place{Dir: plan.Dir, IsForNodes: plan.Nodes != nil}, close: func() {}}
	for _, server := range plan.Servers() {
		if len(server.Interfaces) > 0 {
			r.hosts = append(r.hosts, newHost(server, plan.Options))
		}
	}
	return r
}

// Read prepares a run on the hosts of an install. Only the files that describe hosts must be sound.
func Read(options build.Options, boot Options) (*Run, error) {
	plan, err := build.Read(options)
	if err != nil {
		return nil, err
	}
	r := New(plan, boot)
	stopping := slices.DeleteFunc(slices.Clone(plan.Diagnostics), func(d config.Diagnostic) bool {
		return d.Severity != config.SeverityError || len(r.hosts) > 0 && d.File == config.InstallConfigFile && !strings.Contains(d.Field, "hosts")
	})
	if len(stopping) > 0 {
		return nil, &config.Error{Diagnostics: stopping}
	}
	return r, nil
}

// Close stops serving.
func (r *Run) Close() { r.close() }

func (r *Run) info(format string, args ...any) { r.plan.Logger.Info(fmt.Sprintf(format, args...)) }
func (r *Run) warn(format string, args ...any) { r.plan.Logger.Warn(fmt.Sprintf(format, args...)) }

// command names a subcommand of the workflow at hand.
func (r *Run) command(name string) string {
	if r.place.IsForNodes {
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
func (r *Run) Serve(ctx context.Context) (*serve.Server, error) {
	if r.place.IsServed() {
		return nil, errors.New("another bareboot serves this directory already; use that one, or stop it")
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
	before, err := r.place.Read()
	if err == nil {
		err = r.plan.Complete(ctx)
	}
	if err != nil {
		return err
	}
	isServed := r.place.IsServed()
	set, err := r.plan.Media(ctx, func(sum string) error {
		switch {
		case isServed && sum != before.Serving.Image:
			return errors.New("the files have changed since `bareboot agent serve` started; start it again")
		case sum == before.Image || before.Image == "" || before.Image == givenImage:
		case r.place.IsForNodes && len(r.readers(before, "")) == 0: // each node installs on its own
		case mustKeepImage:
			return fmt.Errorf("the files have changed since hosts were booted, and all hosts need the same image; undo the change, or start over with %s", r.startOver())
		case len(r.readers(before, before.Serving.URL)) > 0:
			r.warn("The files have changed since %s booted; boot them again, or they will not match", strings.Join(r.readers(before, before.Serving.URL), ", "))
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.sum, r.close = set.Sum(), func() { set.Base.Close() }
	if isServed {
		r.url = before.Serving.URL
		r.info("Using the `serve` that runs for this directory")
		return nil
	}
	if r.server, err = serve.Start(ctx, set, r.serveOptions(set.HasMinimal())); err != nil {
		return err
	}
	r.url, r.close = r.server.URL, func() {
		r.server.Close()
		set.Base.Close()
	}
	return nil
}

func (r *Run) startOver() string {
	if r.place.IsForNodes {
		return r.command("eject") + " and this command"
	}
	return r.command("destroy cluster") + " and " + r.command("create cluster")
}

func (r *Run) serveOptions(hasMinimal bool) serve.Options {
	o := serve.Options{
		Place: r.place, Listen: r.Listen, HTTPS: r.HTTPS, CertFile: r.CertFile, KeyFile: r.KeyFile, Allow: r.Allow,
		Minimal: r.Minimal || r.plan.Agent.MinimalISO || r.plan.WantsMinimal() && hasMinimal, Logger: r.plan.Logger,
	}
	if rendezvous, err := r.plan.RendezvousIP(); err == nil {
		o.Host = rendezvous.String()
	}
	for _, h := range r.hosts {
		if h.endpoint.Address.Origin != "" {
			o.BMC = cmp.Or(o.BMC, h.endpoint.Address.Host())
		}
	}
	return o
}

// bytesReadBy returns what a host's BMC has read from this run's server, if that can be told.
func (r *Run) bytesReadBy(h *host) (int64, bool) {
	address, err := netip.ParseAddr(h.endpoint.Address.Host())
	if err != nil || r.server == nil {
		return 0, false
	}
	return r.server.Read(address), true
}

// A server can take this long to test its memory and boot over a slow BMC.
const bootPatience = 20 * time.Minute
