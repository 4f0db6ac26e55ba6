// Package wipe boots hosts into an image that clears their local disks, follows them, and powers them off.
// It is a step of destroying a cluster, and of removing a node.
package wipe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/image"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// DefaultTimeout allows a large server to test its memory, and to boot over a slow BMC.
const DefaultTimeout = 45 * time.Minute

// Request says how disks are wiped.
type Request struct {
	// KeepDisks has the serial numbers or WWNs of those to spare.
	KeepDisks []string
	// Timeout is for the hosts to boot and report. It is 0 for no limit.
	Timeout time.Duration
}

// Run is the wiping of some hosts. The caller gives its Rollout a Cluster and a Survey, and calls Add, Check, Serve and Wipe in turn.
type Run struct {
	*provision.Run
	assets  workflow.Assets
	request Request
	batch   *rollout.Batch
	views   map[*rollout.Case]*status.Wipe
	// tokens guard the hosts' reports. They are this run's alone.
	tokens identity.Tokens
}

// New reads what earlier runs have wiped.
func New(assets workflow.Assets, boot provision.Options, request Request) (*Run, error) {
	// The list of disks rests on these.
	isHarmless := func(d config.Diagnostic) bool {
		return d.Severity != config.SeverityError || !assets.Inputs.IsAboutSettings(d) || !strings.Contains(d.Field, "wipeDisks")
	}
	if err := assets.Report(slices.DeleteFunc(slices.Clone(assets.Diagnostics), isHarmless)); err != nil {
		return nil, err
	}
	scope := assetdir.WipeScope(assets.Dir)
	if scope.IsServed() {
		return nil, mediaserver.ErrServed
	}
	hosts, err := provision.New(assets.Options, boot, provision.Workflow{Scope: scope, CommandGroup: "bareboot agent"}, nil)
	tokens := identity.Tokens{Watcher: rand.Text()}
	return &Run{Run: hosts, assets: assets, request: request, views: map[*rollout.Case]*status.Wipe{}, tokens: tokens}, err
}

// OwnRelease resolves that of the directory's install, without the warnings about an install that is over.
func OwnRelease(ctx context.Context, options workflow.Options) (workflow.Resolved, error) {
	options.OnDiagnostic = func(config.Diagnostic) {}
	_, resolved, err := workflow.LoadSite(ctx, options)
	return resolved, err
}

// Add makes a target of a host, with all that is known of it.
func (r *Run) Add(host site.Host, known assetdir.HostID) *rollout.Target {
	// A BMC may not list the disk that the host was installed on, or not by a name that Linux knows.
	if installed := assetdir.NewDiskToWipe(host.RootDeviceHints.SerialNumber, host.RootDeviceHints.WWN); installed.Name() != "" {
		host.WipeDisks = append(slices.Clip(host.WipeDisks), installed)
	}
	target := r.NewTarget(host)
	target.HostID, target.ReadsDisks = known, true
	r.Rollout.Targets = append(r.Rollout.Targets, target)
	return target
}

// Check takes the hosts to the gate, and lists their disks. If the hosts that prune leaves are not all allowed, none is wiped:
// once their cluster is down, less shows whose the others are.
func (r *Run) Check(ctx context.Context, prune func(*rollout.Batch)) (err error) {
	if r.batch, err = r.Run.Check(ctx, rollout.Wipe, nil); err != nil {
		return err
	}
	if prune(r.batch); len(r.batch.Cases) == 0 {
		return provision.ErrNoBMC
	}
	if err := provision.Failures(ctx, r.batch); err != nil {
		return errors.Join(err, errUnchanged)
	}
	if err := cmp.Or(r.listDisks(), provision.Failures(ctx, r.batch)); err != nil {
		return errors.Join(err, errUnchanged)
	}
	return nil
}

var errUnchanged = errors.New("nothing was changed")

// Rehearse checks that the hosts could be booted.
func (r *Run) Rehearse(ctx context.Context) error {
	r.Rollout.Rehearse(ctx, r.batch)
	return provision.Failures(ctx, r.batch)
}

// Serve makes the image, before anything is changed. It calls resolve only for the live ISO.
func (r *Run) Serve(ctx context.Context, spec site.Spec, resolve func() (workflow.Resolved, error)) (err error) {
	if !r.batch.HasWork() {
		return nil
	}
	resolved := workflow.Resolved{Site: site.Site{Spec: spec, Release: &release.Release{}}}
	if !image.IsFile(r.BaseISO) {
		if resolved, err = resolve(); err != nil {
			return err
		}
	}
	resolved.Hosts = nil
	for _, c := range r.batch.Cases {
		if host := r.HostOf(c.Target); c.IsAllowed() {
			host.WipeDisks = c.Disks
			resolved.Hosts = append(resolved.Hosts, host)
		}
	}
	network, err := ignition.Network(ctx, resolved.Hosts)
	if err != nil {
		return err
	}
	compose := func(*assetdir.Dir) (ignition.Part, identity.Tokens, error) {
		return ignition.Compose(network, ignition.Wipe(resolved.Site, r.tokens, time.Now())), r.tokens, nil
	}
	// A host that an earlier run left starting must not boot this list before the user has seen it.
	err = r.Scope.Update(ctx, func(state *assetdir.State) error {
		state.Wipe.Serving.Token, state.Wipe.Serving.URL = "", ""
		return nil
	})
	if err != nil {
		return err
	}
	return r.Run.Serve(ctx, provision.Image{Recipe: image.Recipe{Assets: r.assets, Site: resolved, Prefix: "wipe", Compose: compose}})
}

// Servers returns the hosts and their disks, as the user sees them.
func (r *Run) Servers() []status.Server {
	if r.batch == nil {
		return nil
	}
	servers := r.Run.Servers(r.batch)
	for i, c := range r.batch.Cases {
		servers[i].Wipe = r.views[c]
	}
	return servers
}

// HasWork reports whether any host is still to be wiped.
func (r *Run) HasWork() bool { return r.batch.HasWork() }

// noteAddresses has each host's record keep those from DHCP too, which it is likely to get again, and which only the cluster knows.
func (r *Run) noteAddresses() {
	for _, c := range r.batch.Cases {
		seen := r.batch.Observe(c.Server.Host)
		addresses := slices.Concat(c.Server.Host.Addresses, site.ParseAddresses(seen.Seen.Addresses), seen.Node.Addresses)
		slices.SortFunc(addresses, netip.Addr.Compare)
		c.Addresses = slices.Compact(addresses)
	}
}

// Wipe boots the hosts, and returns once each is off or has failed.
func (r *Run) Wipe(ctx context.Context) error {
	if r.HasWork() {
		r.noteAddresses()
		if err := r.Scope.Update(ctx, r.saveKeptDisks); err != nil {
			return err
		}
		if err := r.Launch(ctx, r.batch); err != nil {
			return err
		}
		r.follow(ctx)
	}
	r.Rollout.Close()
	return provision.Failures(ctx, r.batch)
}

// Forget is for the end of the whole command. Until then, a second run wipes no host again, and keeps the same disks.
func (r *Run) Forget(ctx context.Context) error {
	return r.Scope.Update(ctx, func(state *assetdir.State) error {
		for _, c := range r.batch.Cases {
			state.Wipe.Forget(c.HostID)
		}
		return nil
	})
}
