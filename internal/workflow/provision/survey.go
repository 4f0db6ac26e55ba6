package provision

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// configuredCluster returns the name that the config gives, or "" if that cannot be read.
func (r *Run) configuredCluster() string {
	install := r.plan.Install
	if install == nil || install.Metadata.Name == "" || install.BaseDomain == "" {
		return ""
	}
	return install.Metadata.Name + "." + strings.TrimSuffix(install.BaseDomain, ".")
}

// surveyInstall looks for signs of life at every address that the config or the directory knows.
func (r *Run) surveyInstall(ctx context.Context, state assetdir.State) (rollout.Site, rollout.Observer, error) {
	var site rollout.Site
	var group sync.WaitGroup
	group.Go(func() { site.Answers = r.installProbe(state).Answers(ctx) })
	watcher, err := monitor.New(r.plan.Dir)
	if err != nil { // without an identity, every answer is a stranger's
		group.Wait()
		return site, rollout.NoObserver, ctx.Err()
	}
	poll := watcher.Look(ctx)
	group.Wait()
	site.Phase = poll.Report.Phase
	isService := func(answer rollout.Answer) bool { return answer.Endpoint == watcher.Service.Address }
	switch {
	case poll.ServiceErr == nil: // the phase speaks for it
		site.Answers = slices.DeleteFunc(site.Answers, isService)
	case errors.Is(poll.ServiceErr, assisted.ErrForeign):
		site.Answers = append(site.Answers, rollout.Answer{Endpoint: watcher.Service.Address, Owner: rollout.Foreign})
	}
	return site, poll.Observe, ctx.Err()
}

func (r *Run) installProbe(state assetdir.State) rollout.Probe {
	probe := rollout.Probe{Cluster: r.rollout.Cluster.Name, Addresses: r.hostAddresses()}
	if state.Identity != nil {
		probe.Signer = state.Identity.APISigner()
	}
	if rendezvous, err := r.plan.RendezvousIP(); err == nil {
		probe.Addresses = append(probe.Addresses, rendezvous)
	}
	// The config may have got other addresses since the hosts were installed.
	if state.Install.RendezvousIP.IsValid() {
		probe.Addresses = append(probe.Addresses, state.Install.RendezvousIP)
	}
	for _, host := range state.Install.Hosts {
		probe.Addresses = append(probe.Addresses, host.Addresses...)
	}
	if r.plan.Install == nil {
		return probe
	}
	api, ingress := r.plan.Install.Platform.VIPs()
	vips := parseAddresses(slices.Concat(api, ingress))
	if r.plan.Install.HasUserLoadBalancer() {
		probe.Balancers = vips
	} else {
		probe.Addresses = append(probe.Addresses, vips...)
	}
	return probe
}

// hostAddresses returns the hosts' static addresses, and those that they were last seen at.
func (r *Run) hostAddresses() (addresses []netip.Addr) {
	for _, h := range r.rollout.Hosts {
		addresses = slices.Concat(addresses, h.Addresses, r.rollout.Record(h).Host.Addresses)
	}
	return addresses
}

// surveyNodes looks for the hosts to add among the cluster's Nodes, and at their own addresses.
func (r *Run) surveyNodes(ctx context.Context, list func(context.Context) ([]kube.Node, error)) (rollout.Site, rollout.Observer, error) {
	site := rollout.Site{Answers: rollout.Probe{Addresses: r.hostAddresses()}.Answers(ctx)}
	nodes, err := list(ctx)
	for _, node := range nodes {
		site.Nodes = append(site.Nodes, rollout.Node{Name: node.Metadata.Name, UUID: node.Status.NodeInfo.SystemUUID, Addresses: parseAddresses(node.IPs())})
	}
	return site, rollout.NoObserver, err
}

func parseAddresses(texts []string) (addresses []netip.Addr) {
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address.Unmap())
		}
	}
	return addresses
}
