package install

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// survey looks for signs of life at every address that the config or the directory knows.
func (r *run) survey(ctx context.Context, state assetdir.State) (rollout.Site, rollout.Observer, error) {
	var found rollout.Site
	var group sync.WaitGroup
	group.Go(func() { found.Answers = r.probe(state).Answers(ctx) })
	install, err := monitor.NewInstall(r.Dir, r.Logger)
	if err != nil { // without an identity, every answer is a foreign one
		group.Wait()
		return found, rollout.NoObserver, ctx.Err()
	}
	poll := install.Poll(ctx)
	group.Wait()

	found.Phase, found.Nodes = poll.Report.Phase, poll.Nodes
	service := install.Service.Address
	switch {
	case poll.ServiceErr == nil: // the phase speaks for it
		found.Answers = slices.DeleteFunc(found.Answers, func(answer rollout.Answer) bool { return answer.Endpoint == service })
	case errors.Is(poll.ServiceErr, assisted.ErrForeign):
		found.Answers = append(found.Answers, rollout.Answer{Endpoint: service, Owner: rollout.Foreign})
	}
	return found, poll.Observe, ctx.Err()
}

func (r *run) probe(state assetdir.State) rollout.Probe {
	cluster := r.spec.Cluster
	probe := rollout.Probe{Cluster: r.Rollout.Cluster.Name, Addresses: r.Rollout.Addresses(), Logger: r.Logger}
	if state.Identity != nil {
		probe.Signer = state.Identity.APISigner()
	}
	if cluster.RendezvousIP.IsValid() {
		probe.Addresses = append(probe.Addresses, cluster.RendezvousIP)
	}
	// The config may have got other addresses since the hosts were installed.
	if state.Install.RendezvousIP.IsValid() {
		probe.Addresses = append(probe.Addresses, state.Install.RendezvousIP)
	}
	for _, host := range slices.Concat(state.Install.Hosts, state.Install.Original) {
		probe.Addresses = append(probe.Addresses, host.Addresses...)
	}
	if cluster.HasUserLoadBalancer {
		probe.Balancers = cluster.VIPs()
	} else {
		probe.Addresses = append(probe.Addresses, cluster.VIPs()...)
	}
	return probe
}
