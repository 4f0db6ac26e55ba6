package rollout

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/status"
)

// The cluster is surveyed again if the user took longer than this to confirm.
const evidenceLifetime = 10 * time.Second

// Case is one host before the gate.
type Case struct {
	*Target
	Server  Server
	Verdict Verdict
	// Storage is read for a Target that ReadsDisks. Disks are those that the workflow then gives the wipe image.
	Storage redfish.Storage
	Disks   []assetdir.DiskToWipe
	// images is what its virtual drives held when it was checked for a Wipe.
	images []string
	// Power is the state that the BMC last reported, and Result what was done.
	Power, Result string
	// Err is the refusal or the first failure. Nothing more is done to such a host.
	Err error
}

// IsAllowed reports whether the change may still be made.
func (c *Case) IsAllowed() bool { return c.Err == nil && c.Verdict.Outcome == Allow }

// Batch is one change to several hosts, with the gate's verdicts.
type Batch struct {
	Change Change
	Cases  []*Case
	Site   Site
	// Observe shows the hosts as they were when Site was gathered.
	Observe Observer

	judgedAt time.Time
}

// HasWork reports whether the change may be made to any host.
func (b *Batch) HasWork() bool { return slices.ContainsFunc(b.Cases, (*Case).IsAllowed) }

// OtherNodes returns the names of the cluster's Nodes that are none of the hosts.
func (b *Batch) OtherNodes() (names []string) {
	for _, node := range b.Site.Nodes {
		if !slices.ContainsFunc(b.Cases, func(c *Case) bool { return node.mayMatch(c.Server.Host, c.Server.UUID) }) {
			names = append(names, node.Name)
		}
	}
	return names
}

// Check gathers the evidence for a change, and asks the gate about each host. It changes no server.
func (r *Rollout) Check(ctx context.Context, change Change, hosts []*Target) (*Batch, error) {
	r.Refresh()
	b := &Batch{Change: change, Site: r.Recorded(), Observe: NoObserver}
	for _, h := range hosts {
		b.Cases = append(b.Cases, &Case{Target: h})
	}
	if len(hosts) > 0 && len(r.skipUnneeded(b)) == 0 {
		return b, nil
	}
	if err := r.survey(ctx, b); err != nil {
		return nil, err
	}
	var group sync.WaitGroup
	for _, c := range r.skipUnneeded(b) {
		group.Go(func() {
			c.Err = r.session(ctx, c, func(controller Controller) error {
				return cmp.Or(r.reconcileRecord(ctx, c, controller), readDisks(ctx, change, c, controller))
			})
			r.judge(b, c)
		})
	}
	group.Wait()
	r.Refresh()
	return b, ctx.Err()
}

// readDisks takes a BMC that cannot list them for one that lists none.
func readDisks(ctx context.Context, change Change, c *Case, controller Controller) (err error) {
	if !c.ReadsDisks || c.Server.Mismatch != nil || !change.Erases() && change != Wipe {
		return nil
	}
	if c.Storage, err = controller.Storage(ctx); err != nil {
		c.Storage.Gap, _ = hint.Split(err)
	}
	if change != Wipe {
		return nil
	}
	c.images, err = controller.Images(ctx)
	return err
}

// skipUnneeded gives their verdict to the cases that need no change, and returns the others.
// A broken BMC must not stop a run that does not need it.
func (r *Rollout) skipUnneeded(b *Batch) (cases []*Case) {
	for _, c := range b.Cases {
		r.addHistory(b, c)
		isCertain := c.Server.Record.State == assetdir.Untouched || c.Server.Record.Host.SharesMAC(c.MACs)
		if need := judgeNeed(b.Change, c.Server, b.Site); need.Outcome == Skip && isCertain {
			c.Verdict = need
		} else {
			cases = append(cases, c)
		}
	}
	return cases
}

// CheckSite returns the evidence about the cluster, without asking any BMC.
func (r *Rollout) CheckSite(ctx context.Context) (Site, error) {
	b := &Batch{Change: Start}
	err := r.survey(ctx, b)
	return b.Site, err
}

func (r *Rollout) survey(ctx context.Context, b *Batch) error {
	state := r.cache.snapshot()
	b.Observe = NoObserver
	if b.Change != Tend && b.Change != EjectAny && b.Change != EndWipe {
		var err error
		b.Site, b.Observe, err = r.Survey(ctx, state)
		if err != nil {
			return err
		}
	}
	b.Site = r.withRecorded(b.Site, state)
	b.judgedAt = r.Now()
	return nil
}

// Recorded returns the evidence about the cluster that needs no network.
func (r *Rollout) Recorded() Site { return r.withRecorded(Site{}, r.cache.snapshot()) }

func (r *Rollout) withRecorded(site Site, state assetdir.State) Site {
	saved := r.Store.Rollout(&state)
	site.Cluster = r.Cluster
	site.IsOverridden = r.IsOverridden
	site.Members = state.Install.Members()
	site.IsResumed = saved.MayHaveBooted()
	site.HasBegun = state.Rollout.HasBegun
	site.IsInstalled = state.IsInstalled()
	for _, record := range state.Rollout.Records {
		site.HasBegun = site.HasBegun || record.InstallID != "" && isAtLeast(record.State, assetdir.Installing)
	}
	// The last image for added nodes counts only if nothing else is recorded: it may come from a wrong kubeconfig.
	site.Recorded = cmp.Or(saved.Cluster, assetdir.Cluster{Name: state.ClusterName()})
	if r.Cluster.ID != "" {
		site.Recorded = cmp.Or(site.Recorded, assetdir.Cluster{Name: state.Nodes.Cluster, ID: state.Nodes.ClusterID})
	}
	// A reinstall outdates the id that earlier nodes were booted for.
	if r.Cluster.ID != "" && r.Cluster == state.OwnCluster() {
		site.Recorded = r.Cluster
	}
	if r.RenewsIdentity && !site.IsResumed && !site.IsInstalled && !site.HasBegun {
		site.Recorded = assetdir.Cluster{}
	}
	return site
}

// renew surveys the cluster and asks the gate again, if the last survey is old.
func (r *Rollout) renew(ctx context.Context, b *Batch) error {
	if r.Now().Sub(b.judgedAt) < evidenceLifetime {
		return nil
	}
	r.Refresh()
	if err := r.survey(ctx, b); err != nil {
		return err
	}
	for _, c := range b.Cases {
		if c.IsAllowed() {
			r.judge(b, c)
		}
	}
	return nil
}

func (r *Rollout) judge(b *Batch, c *Case) {
	if c.Err != nil {
		return
	}
	r.addHistory(b, c)
	c.Verdict = Judge(b.Change, c.Server, b.Site)
	c.Err = c.Verdict.Err()
}

// addHistory adds what the directory and the cluster know of a server.
func (r *Rollout) addHistory(b *Batch, c *Case) {
	state := r.cache.snapshot()
	_, c.Server.Record = r.find(*r.Store.Rollout(&state), c.Target)
	c.Server.Host = withRecord(c.Target, c.Server.Record)
	c.Server.IsOutdated = r.Store.Rollout(&state).IsOutdated(c.MACs)
	c.Server.WasRemoved = state.WasRemoved(c.HostID)
	// Some BMCs show only the file's name.
	isOurs := func(image string) bool { return path.Base(image) == path.Base(c.Server.Record.URL) }
	c.Server.HoldsWipeImage = c.Server.Record.HasMedia() && slices.ContainsFunc(c.images, isOurs) &&
		r.Now().Sub(c.Server.Record.Time) < ignition.WipeLifetime
	seen := b.Observe(c.Server.Host)
	c.Server.IsReported = seen.Reported != assetdir.Untouched || seen.HasJoined
	c.Server.Node = seen.Node
	for _, record := range state.Nodes.Rollout.Records {
		c.Server.IsJoining = c.Server.IsJoining || record.HasMedia() && record.Host.SharesMAC(c.MACs)
	}
	isThisHost := func(host assetdir.HostID) bool { return host.SharesMAC(c.MACs) }
	for _, former := range state.Former {
		if former.Name != r.Cluster.Name && slices.ContainsFunc(former.Hosts, isThisHost) {
			c.Server.FormerCluster = former.Name
		}
	}
}

// View converts a case for the public API.
func (c *Case) View() status.Server {
	view := status.Server{
		Host: c.Label(), BMC: c.BMC, Model: c.Server.Model, Serial: c.Server.Serial, Power: c.Power, MAC: c.Server.MAC, Result: c.Result,
	}
	if c.Verdict.Reason != "" {
		view.Verdict, view.Reason = c.Verdict.Outcome.String(), c.Verdict.Reason
	}
	if c.Err != nil {
		view.Error = c.Err.Error()
	}
	return view
}
