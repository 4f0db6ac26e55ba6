package addnodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/image"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

// run is one command's work on the hosts to add.
type run struct {
	*provision.Run
	assets workflow.Assets
	nodes  site.Spec
}

func newRun(request Request, boot provision.Options) (run, error) {
	assets, nodes, err := workflow.LoadNodes(request.Options, request.Single)
	if err != nil {
		return run{}, err
	}
	hosts, err := provision.New(assets.Options, boot, provision.Workflow{
		Scope:         assetdir.NodesScope(assets.Dir),
		WaitingPhases: []status.Phase{status.Installing, status.Failed},
		CommandGroup:  "bareboot node-image",
		StartOver:     "`bareboot node-image eject` and this command",
		ServeAgain:    "run this again",
	}, nodes.Hosts)
	return run{hosts, assets, nodes}, err
}

// Eject takes the image out of the hosts' virtual drives, which is also how a host is started over.
func Eject(ctx context.Context, request Request, boot provision.Options, ejection provision.Ejection) ([]status.Server, error) {
	r, err := newRun(request, boot)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Eject(ctx, ejection, true)
}

// Boot serves the image, boots the hosts, follows them in, and ejects each in time.
func Boot(ctx context.Context, request Request, boot provision.Options, approve bool) (status.Report, error) {
	r, err := newRun(request, boot)
	if err != nil {
		return status.Report{}, err
	}
	defer r.Close()
	target, err := readCluster(ctx, request, r.assets, r.nodes, r.bootedHosts())
	if err != nil {
		return status.Report{}, err
	}
	recipe, err := newRecipe(ctx, request, r.assets, target)
	if err != nil {
		return status.Report{}, err
	}
	if err := r.check(ctx, target); err != nil {
		return status.Report{}, err
	}
	if err := r.Serve(ctx, r.imageOf(recipe, target)); err != nil {
		return status.Report{}, err
	}
	state, err := r.Scope.Read()
	if err != nil {
		return status.Report{}, err
	}
	report, err := r.bootAndFollow(ctx, monitor.NewNodes(monitor.NodesOptions{
		Client: target.client, Image: state.Nodes, Hosts: site.IDs(r.nodes.Hosts), Approve: approve, Logger: r.Logger,
		ToleratesForbidden: true, // to end would take the hosts' image away
	}))
	labelJoined(ctx, r.Options, target.client, report)
	return report, err
}

// bootedHosts returns the hosts that this directory has booted, which may have joined already.
func (r run) bootedHosts() []assetdir.HostID {
	var booted []assetdir.HostID
	for _, target := range r.Rollout.Targets {
		if r.Rollout.Record(target).State != assetdir.Untouched {
			booted = append(booted, target.HostID)
		}
	}
	return booted
}

// check points the rollout at the cluster, and refuses what would fail later, while that is still harmless.
func (r run) check(ctx context.Context, target cluster) error {
	if err := cmp.Or(checkCluster(ctx, r.Options, target.client), monitor.CheckCSRAccess(ctx, target.client)); err != nil {
		return err
	}
	for _, host := range r.nodes.Hosts {
		if host.Name == "" && len(host.Addresses) == 0 {
			return hint.Errorf("the host with %s has neither a hostname nor a static address, so it could not be followed", host.Label()).
				WithHint("give it one")
		}
	}
	r.Rollout.Cluster = assetdir.Cluster{Name: target.spec.Cluster.Domain(), ID: target.ID}
	r.Rollout.Survey = func(ctx context.Context, _ assetdir.State) (rollout.Site, rollout.Observer, error) {
		found, err := r.survey(ctx, target.client)
		return found, rollout.NoObserver, err
	}
	if err := cmp.Or(rollout.JudgeCluster(rollout.AddNode, r.Rollout.Recorded()).Err(), r.CheckNames()); err != nil {
		return err
	}
	if len(r.WithBMC()) > 0 {
		return nil
	}
	// A host that must not be booted at all is named before the user is told to give it a BMC.
	found, err := r.Rollout.CheckSite(ctx)
	for _, each := range r.Rollout.Targets {
		err = cmp.Or(err, rollout.JudgeNode(rollout.Server{Host: each.HostID}, found).Err())
	}
	return cmp.Or(err, provision.ErrNoBMC)
}

// checkCluster can be skipped, like the gate's other checks of an added node.
func checkCluster(ctx context.Context, options workflow.Options, client *kube.Client) error {
	if options.Skips(rollout.RunningCheck) {
		return nil
	}
	_, _, err := workflow.CheckCluster(ctx, options.Dir, client)
	return err
}

// survey looks for the hosts to add among the cluster's Nodes, and at their own addresses.
func (r run) survey(ctx context.Context, client *kube.Client) (rollout.Site, error) {
	found := rollout.Site{Answers: rollout.Probe{Addresses: r.Rollout.Addresses(), Logger: r.Logger}.Answers(ctx)}
	var nodes []kube.Node
	err := client.List(ctx, kube.Nodes, &nodes)
	found.Nodes = monitor.GateNodes(nodes)
	return found, client.ReadError(kube.Nodes, "", err)
}

func (r run) imageOf(recipe image.Recipe, target cluster) provision.Image {
	last, release := r.assets.State.Nodes, recipe.Site.Release.Version
	return provision.Image{
		Recipe:    recipe,
		MustMatch: true,
		MatchesLastBuild: last.ClusterID == target.ID && last.Version == release && !last.Tokens.RefusedBy(release) &&
			slices.EqualFunc(last.Hosts, site.IDs(r.nodes.Hosts), assetdir.HostID.Equal),
		// Each node installs on its own, so only one that still has the image is bound to it.
		MayDiffer: func(before assetdir.Rollout) (bool, error) {
			holders := before.Holders("")
			if len(holders) > 0 && time.Now().After(last.Tokens.Expiry) {
				return false, hint.Errorf("the image in %s has expired", strings.Join(holders, ", ")).
					WithHint("start over with %s", r.StartOver)
			}
			return len(holders) == 0, nil
		},
	}
}

func (r run) bootAndFollow(ctx context.Context, nodes *monitor.Nodes) (status.Report, error) {
	defer r.LogInsertedMedia()
	r.FollowWith(nodes.Observe)
	if len(r.Readers()) > 0 {
		r.StartFollowing(ctx)
	}
	// Each node joins on its own, so one failed BMC leaves the others to continue.
	failed := r.BootRemaining(ctx, rollout.AddNode, r.warnMissingHosts)
	isBooted := func(target *rollout.Target) bool { return !r.Rollout.IsUnbooted(target) }
	if ctx.Err() != nil || !slices.ContainsFunc(r.Rollout.Targets, isBooted) {
		return status.Report{}, cmp.Or(ctx.Err(), failed)
	}
	if failed != nil {
		r.Warnf("Not booted: %v", failed)
	}
	r.LogServing()
	for _, target := range r.WithBMC() {
		if !isBooted(target) {
			nodes.Drop(target.HostID)
		}
	}
	report, err := nodes.Wait(ctx, func(poll monitor.Poll) error {
		r.OnPoll(ctx, poll)
		return nil
	})
	return report, errors.Join(failed, err)
}

func (r run) warnMissingHosts(batch *rollout.Batch) {
	for _, target := range r.Rollout.Targets {
		if r.Rollout.IsUnbooted(target) {
			r.WarnIfMissing(batch, target)
			continue
		}
		name := target.Label()
		r.Infof("%s was booted before, and is not booted again; to start it over, run %s first", name, r.Command("eject "+name))
	}
}
