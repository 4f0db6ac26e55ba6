package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// Joining is the running cluster that hosts are added to.
type Joining struct {
	Cluster assetdir.Cluster
	Nodes   func(context.Context) ([]kube.Node, error)
	// NewMonitor is called once the image exists.
	NewMonitor func() (Monitor, error)
}

// Monitor follows the hosts to add.
type Monitor interface {
	Observe(context.Context) rollout.Observer
	Drop(assetdir.HostID)
	// Wait returns when each host is Ready or has failed.
	Wait(context.Context, func(monitor.Poll) error) (status.Report, error)
}

// Nodes boots the hosts to add, follows them in, and ejects each in time.
func (r *Run) Nodes(ctx context.Context, joining Joining) (status.Report, error) {
	r.rollout.Cluster = joining.Cluster
	r.rollout.Survey = func(ctx context.Context, _ assetdir.State) (rollout.Site, rollout.Observer, error) {
		return r.surveyNodes(ctx, joining.Nodes)
	}
	if err := cmp.Or(rollout.JudgeCluster(rollout.AddNode, r.rollout.Recorded()).Err(), r.checkNames(r.rollout.Hosts, nil)); err != nil {
		return status.Report{}, err
	}
	if !slices.ContainsFunc(r.rollout.Hosts, hasBMC) {
		return status.Report{}, cmp.Or(r.checkByHand(ctx), errNoBMC)
	}
	if err := r.offer(ctx, true); err != nil {
		return status.Report{}, err
	}
	nodes, err := joining.NewMonitor()
	if err != nil {
		return status.Report{}, err
	}
	r.newLook = func() (Look, error) { return nodes.Observe, nil }
	defer r.tellWhoHasMedia()
	if len(r.readers()) > 0 {
		r.startFollowing(ctx)
	}
	// Each node joins on its own, so one failed BMC leaves the others to go on.
	failed := r.bootTheRest(ctx, rollout.AddNode)
	isBooted := func(h *rollout.Host) bool { return !r.rollout.IsUnbooted(h) }
	if ctx.Err() != nil || !slices.ContainsFunc(r.rollout.Hosts, isBooted) {
		return status.Report{}, cmp.Or(ctx.Err(), failed)
	}
	if failed != nil {
		r.warn("Not booted: %v", failed)
	}
	r.tellOfServing()
	for _, h := range withBMC(r.rollout.Hosts) {
		if !isBooted(h) {
			nodes.Drop(h.HostID)
		}
	}
	report, err := nodes.Wait(ctx, func(poll monitor.Poll) error {
		r.onPoll(ctx, poll)
		return nil
	})
	return report, errors.Join(failed, err)
}

// checkByHand names a host that must not be booted at all, before the user is told to give it a BMC.
func (r *Run) checkByHand(ctx context.Context) error {
	site, err := r.rollout.CheckSite(ctx)
	for _, h := range r.rollout.Hosts {
		err = cmp.Or(err, rollout.JudgeNode(rollout.Server{Host: h.HostID}, site).Err())
	}
	return err
}

// WasBooted reports whether this directory has booted a host to join the cluster.
func (r *Run) WasBooted(host assetdir.HostID) bool {
	return slices.ContainsFunc(r.rollout.Hosts, func(h *rollout.Host) bool {
		return h.SharesMAC(host.MACs) && r.rollout.Record(h).State != assetdir.Untouched
	})
}
