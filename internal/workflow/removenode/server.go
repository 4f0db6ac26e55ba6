package removenode

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/internal/workflow/wipe"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// server is the Node's, as far as the directory knows it. At most one of power and wipe is set.
type server struct {
	id    assetdir.HostID
	power *provision.Run
	batch *rollout.Batch
	wipe  *wipe.Run
}

func (s *server) views() []status.Server {
	switch {
	case s.wipe != nil && s.wipe.Servers() != nil:
		return s.wipe.Servers()
	case s.batch != nil:
		return s.power.Servers(s.batch)
	}
	return []status.Server{}
}

func (s *server) close() {
	if s.wipe != nil {
		s.wipe.Close()
	}
	if s.power != nil {
		s.power.Close()
	}
}

// isNode is stricter than the gate, which then checks the choice against the server itself.
func (r *run) isNode(host assetdir.HostID) bool {
	short, _, _ := strings.Cut(r.Name, ".")
	hasAddress := func(address netip.Addr) bool { return slices.Contains(host.Addresses, address) }
	return len(host.MACs) > 0 && (strings.EqualFold(host.Name, r.Name) || strings.EqualFold(host.Name, short) ||
		slices.ContainsFunc(site.ParseAddresses(r.node.IPs()), hasAddress))
}

// findServer prefers one that was booted to one that is only listed: the files may already describe its replacement.
func (r *run) findServer() (site.Host, error) {
	spec, _ := r.assets.Inputs.Spec()
	added, _ := site.LoadNodes(site.Dir(r.Dir), config.SingleNode{}).Spec() // only manifests can fail to load
	listed, state := slices.Concat(spec.AllHosts(), added.Hosts), r.assets.State
	choices := [][]assetdir.HostID{state.Members(), slices.Concat(state.Nodes.Hosts, site.IDs(listed))}
	if last, wasRemoved := state.LastRemoved(r.Name); wasRemoved && !r.exists() {
		choices = [][]assetdir.HostID{{last}}
	}
	for _, hosts := range choices {
		hosts = slices.DeleteFunc(slices.Clone(hosts), func(host assetdir.HostID) bool { return !r.isNode(host) })
		if len(hosts) == 0 {
			continue
		}
		r.server.id = hosts[0]
		if i := slices.IndexFunc(hosts, func(other assetdir.HostID) bool { return !other.SharesMAC(hosts[0].MACs) }); i >= 0 {
			r.server.id = assetdir.HostID{}
			return site.Host{}, hint.Errorf("both %s and %s have the name or an address of this Node", hosts[0].MACs[0], hosts[i].MACs[0]).
				WithHint("power it off yourself, and use %s", option.SkipPowerOff)
		}
		if i := slices.IndexFunc(listed, func(host site.Host) bool { return hosts[0].SharesMAC(host.ID().MACs) }); i >= 0 {
			return listed[i], nil
		}
		return r.FindAddedHost(hosts[0]), nil
	}
	return site.Host{}, nil
}

func (r *run) planServer(ctx context.Context) error {
	host, err := r.findServer()
	switch {
	case r.Wipe == nil && !r.exists():
		return nil
	case r.SkipPowerOff:
	case err != nil:
		return err
	case r.Wipe != nil && host.BMC.Address == "":
		return hint.Errorf("%s needs the Node's BMC", option.Wipe).
			WithHint("list the host with its MAC in %s, and its BMC in %s", config.NodesConfigFile, config.BMCFile)
	case r.Wipe != nil:
		return r.planWipe(ctx, host)
	case host.BMC.Address != "":
		if err := r.planPowerOff(ctx, host); err != nil || r.server.batch.HasWork() {
			return err
		}
	}
	r.warn("bareboot does not power it off. Do that yourself, and erase it: its kubelet joins the cluster again at its next start")
	return nil
}

func (r *run) planPowerOff(ctx context.Context, host site.Host) (err error) {
	s := &r.server
	s.power, err = provision.New(r.Options, r.Boot, provision.Workflow{Scope: assetdir.NodesScope(r.Dir)}, []site.Host{host})
	if err != nil {
		return err
	}
	s.power.Rollout.Cluster, s.power.Rollout.Survey = r.cluster, r.survey
	if s.batch, err = s.power.Check(ctx, rollout.RemoveNode, nil); err != nil {
		return err
	}
	if err := provision.Failures(ctx, s.batch); err != nil {
		return errors.Join(err,
			hint.Errorf("nothing was changed").WithHint("%s removes the Node, and leaves its server alone", option.SkipPowerOff))
	}
	if s.batch.HasWork() {
		r.step("Power its server off")
		r.warn("Its disks are not erased, so it joins the cluster again if it is powered on; %s clears them", option.Wipe)
	}
	return nil
}

func (r *run) planWipe(ctx context.Context, host site.Host) (err error) {
	s := &r.server
	if s.wipe, err = wipe.New(r.assets, r.Boot, *r.Wipe); err != nil {
		return err
	}
	s.wipe.Rollout.Cluster, s.wipe.Rollout.Survey = r.cluster, r.survey
	known := host.ID()
	known.Addresses = slices.Concat(known.Addresses, s.id.Addresses, site.ParseAddresses(r.node.IPs()))
	s.wipe.Add(host, known)
	if err := s.wipe.Check(ctx, func(*rollout.Batch) {}); err != nil || !s.wipe.HasWork() {
		return err
	}
	r.step("Boot its server into the wipe image, clear the disks that are listed, and power it off")
	if r.IsDryRun {
		return s.wipe.Rehearse(ctx)
	}
	spec, _ := r.assets.Inputs.Spec()
	spec.Cluster.Architecture = arch.RPM(cmp.Or(r.node.Status.NodeInfo.Architecture, spec.Cluster.Architecture))
	return s.wipe.Serve(ctx, spec, func() (workflow.Resolved, error) { return r.resolve(ctx, spec) })
}

// resolve prefers the directory's release, whose live ISO is likely in the cache, to the cluster's.
func (r *run) resolve(ctx context.Context, wanted site.Spec) (workflow.Resolved, error) {
	if resolved, err := wipe.OwnRelease(ctx, r.Options); err == nil && resolved.Cluster.Architecture == wanted.Cluster.Architecture {
		return resolved, nil
	}
	spec, running,
		err := site.FromCluster(ctx, r.client, site.Spec{Cluster: site.Cluster{Architecture: wanted.Cluster.Architecture}}, r.Logger)
	if err != nil {
		message, _ := hint.Split(err)
		return workflow.Resolved{}, hint.Errorf("the wipe needs a live ISO, and the cluster's release cannot be found: %s", message).
			WithHint("use %s with that of any release", option.BaseISO)
	}
	client, err := r.assets.NewClient(spec)
	if err != nil {
		return workflow.Resolved{}, err
	}
	return r.assets.ResolveNamed(ctx, client, spec, running.ReleaseImage)
}

// survey is asked again after the drain, which can take long.
func (r *run) survey(ctx context.Context, _ assetdir.State) (rollout.Site, rollout.Observer, error) {
	found := rollout.Site{Leaving: &rollout.Node{Name: r.Name}}
	nodes, err := r.listNodes(ctx)
	for _, node := range monitor.GateNodes(nodes) {
		if node.Name == r.Name {
			found.Leaving = &node
		} else {
			found.Nodes = append(found.Nodes, node)
		}
	}
	return found, rollout.NoObserver, err
}

func (r *run) stopServer(ctx context.Context) error {
	switch s := r.server; {
	case s.wipe != nil:
		return s.wipe.Wipe(ctx)
	case s.batch != nil && s.batch.HasWork():
		defer s.power.Rollout.Close()
		return cmp.Or(s.power.Rollout.PowerOff(ctx, s.batch), provision.Failures(ctx, s.batch))
	}
	return nil
}
