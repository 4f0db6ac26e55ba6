package install

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/internal/workflow/siteserver"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// run is one command's work on the hosts of an install.
type run struct {
	*provision.Run
	assets workflow.Assets
	spec   site.Spec
	// resolved is nil until a step needs the release.
	resolved *workflow.Resolved
	// monitor is nil unless this run follows the install.
	monitor *monitor.Install
}

var clusterSetting = regexp.MustCompile(`^(bundle|siteServer\.services|pullSecretFile|diskEncryption|nodes|operators)\b`)

// newRun needs only the files that describe hosts to be valid, so that a broken config can still be ejected or destroyed.
func newRun(options workflow.Options, boot provision.Options) (*run, error) {
	assets, err := workflow.Load(options)
	if err != nil {
		return nil, err
	}
	spec, err := assets.Inputs.Spec()
	if err != nil {
		return nil, err
	}
	hosts, err := provision.New(assets.Options, boot, provision.Workflow{
		Scope:         assetdir.InstallScope(assets.Dir),
		WaitingPhases: []status.Phase{status.Unreachable, status.Waiting},
		CommandGroup:  "bareboot agent",
		StartOver:     "`bareboot agent destroy cluster` and `bareboot agent create cluster`",
		// Not `boot`, which would boot the hosts once more.
		ServeAgain: "run `bareboot agent create cluster` or `bareboot agent serve`",
	}, spec.AllHosts())
	if err != nil {
		return nil, err
	}
	fatal := slices.DeleteFunc(slices.Clone(assets.Diagnostics), func(d config.Diagnostic) bool {
		isOnlyAboutCluster := d.File == config.InstallConfigFile && !strings.Contains(d.Field, "hosts") ||
			assets.Inputs.IsAboutSettings(d) && clusterSetting.MatchString(d.Field) || strings.Contains(d.File, "post-install/")
		return d.Severity != config.SeverityError || isOnlyAboutCluster && len(hosts.Rollout.Targets) > 0
	})
	if len(fatal) > 0 {
		return nil, &config.Error{Diagnostics: fatal}
	}
	r := &run{Run: hosts, assets: assets, spec: spec}
	r.Rollout.Cluster = assetdir.Cluster{Name: spec.Cluster.Domain()}
	r.Rollout.Survey = r.survey
	return r, nil
}

// resolve asks the registry until it has answered once.
func (r *run) resolve(ctx context.Context) (workflow.Resolved, error) {
	if r.resolved != nil {
		return *r.resolved, nil
	}
	if err := r.storeRegistry(ctx); err != nil {
		return workflow.Resolved{}, err
	}
	resolved, err := r.assets.Resolve(ctx)
	if err == nil {
		r.resolved = &resolved
	}
	return resolved, err
}

// storeRegistry replaces the stand-in for the site registry's CA and login, on which an image's checksum depends.
func (r *run) storeRegistry(ctx context.Context) error {
	if r.assets.Diagnostics.HasErrors() {
		return nil
	}
	assets, err := r.assets.WithRegistry(ctx)
	if err == nil {
		r.assets = assets
	}
	return err
}

// provideImage checks the user's URL, or else serves the image. With mustMatch, it must be the one that hosts were booted from.
func (r *run) provideImage(ctx context.Context, mustMatch bool) error {
	if r.Boot.ImageURL != "" {
		return r.UseImageURL(ctx)
	}
	resolved, err := r.resolve(ctx)
	if err != nil {
		return err
	}
	recipe, err := newRecipe(ctx, r.assets, resolved)
	if err != nil {
		return err
	}
	return r.Serve(ctx, provision.Image{
		Recipe: recipe, MustMatch: mustMatch, MatchesLastBuild: matchesLastBuild(r.assets.State, resolved.Site),
		OrApply: "take it to the waiting hosts with `bareboot agent apply`, ",
	})
}

// matchesLastBuild reports whether a site has the release, the hosts and the usable tokens that the directory recorded.
func matchesLastBuild(state assetdir.State, s site.Site) bool {
	last, release := state.Install, s.Release.Version
	return state.Identity != nil && !state.Identity.Tokens.RefusedBy(release) && last.Version == release &&
		last.RendezvousIP == s.Cluster.RendezvousIP && slices.EqualFunc(last.Hosts, site.IDs(s.AllHosts()), assetdir.HostID.Equal)
}

// openMonitors reads all that the waits need, while the directory is sure to be there.
// The polls in the background have a monitor of their own, so that they use up no events.
func (r *run) openMonitors() error {
	foreground, err := monitor.NewInstall(r.Dir, r.Logger)
	if err != nil {
		return err
	}
	background, err := monitor.NewInstall(r.Dir, r.Logger)
	if err != nil {
		return err
	}
	r.monitor = foreground
	r.FollowWith(func(ctx context.Context) rollout.Observer { return background.Poll(ctx).Observe })
	return nil
}

// checkIdentity refuses to replace an identity that booted hosts may depend on.
func (r *run) checkIdentity() error {
	recorded := r.Rollout.Recorded()
	if !r.NewIdentity || !recorded.IsResumed {
		return nil
	}
	// A renamed copy must not be told to destroy the original.
	if err := rollout.JudgeCluster(rollout.Start, recorded).Err(); err != nil {
		return err
	}
	return hint.New("hosts were booted with this directory's identity, so it is kept", "start over with "+r.StartOver)
}

func (r *run) warnOfFailedBoots(err error) {
	r.Warnf("Not all hosts are booted: %v\nThe others still need the image, so this continues; "+
		"fix the error, then run %s in another terminal",
		err, r.Command("boot HOST"))
}

// Serve serves the media until the context ends. It calls onStarted once they can be read.
func Serve(ctx context.Context, options workflow.Options, boot provision.Options, onStarted func(*mediaserver.Server) error) error {
	r, err := newRun(options, boot)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.startServer(ctx); err != nil {
		return err
	}
	if err := onStarted(r.Server()); err != nil {
		return err
	}
	siteserver.WarnIfSilent(ctx, r.assets)
	r.WatchReaders(ctx)
	return nil
}

// StartServing serves the media until stop is called.
func StartServing(ctx context.Context, options workflow.Options, boot provision.Options) (_ *mediaserver.Server, stop func(), err error) {
	r, err := newRun(options, boot)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	if err := r.startServer(ctx); err != nil {
		return nil, nil, err
	}
	siteserver.WarnIfSilent(ctx, r.assets)
	server, stop := r.Detach()
	return server, stop, nil
}

func (r *run) startServer(ctx context.Context) error {
	if r.Scope.IsServed() {
		return mediaserver.ErrServed
	}
	if err := r.provideImage(ctx, false); err != nil {
		return err
	}
	if r.Server() == nil { // another was started meanwhile
		return mediaserver.ErrServed
	}
	return nil
}

// Eject takes the image out of the hosts' virtual drives.
func Eject(ctx context.Context, options workflow.Options, boot provision.Options, ejection provision.Ejection) ([]status.Server, error) {
	r, err := newRun(options, boot)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Eject(ctx, ejection, false)
}
