package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/build"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Destroy ejects and powers off the hosts, the added ones too, and then sets the identity aside.
func (r *Run) Destroy(ctx context.Context) (servers []status.Server, err error) {
	if err := rollout.JudgeCluster(rollout.PowerOff, r.rollout.Recorded()).Err(); err != nil {
		return nil, err
	}
	if r.scope.IsServed() {
		r.warn("A bareboot still serves this directory; stop it before the next install")
	}
	err = r.step(status.StepPowerOff, func() error {
		servers, err = r.powerOff(ctx)
		return err
	})
	if err == nil {
		err = r.step(status.StepSetAside, func() error { return r.setAside(ctx) })
	}
	return servers, err
}

func (r *Run) powerOff(ctx context.Context) ([]status.Server, error) {
	defer r.rollout.Close()
	state, err := r.scope.Read()
	if err != nil {
		return nil, err
	}
	r.rollout.Hosts = append(r.rollout.Hosts, r.addedHosts(state)...)
	for _, host := range state.Install.Hosts {
		if !r.hasHost(host) {
			r.warn("%s is left as it is: the config no longer lists it", host.Label())
		}
	}
	batch, err := r.check(ctx, rollout.PowerOff, r.rollout.Hosts, nil)
	if err != nil {
		return nil, err
	}
	// A node may never have joined, or may have gone to another cluster since.
	batch.Cases = slices.DeleteFunc(batch.Cases, func(c *rollout.Case) bool {
		isUnproven := !c.IsListed && c.Err != nil && (!c.WasAdded || c.Server.MAC != "" && errors.As(c.Err, &rollout.RefusedError{}))
		if isUnproven {
			r.warn("%s is left as it is: nothing shows that it is a node of this cluster", c.Label())
		}
		return isUnproven
	})
	if len(batch.Cases) == 0 || batch.HasWork() {
		if err := r.confirm(ctx, batch); err != nil {
			return nil, err
		}
	}
	if batch.HasWork() {
		err = r.rollout.PowerOff(ctx, batch)
	}
	if err := cmp.Or(err, failures(ctx, batch)); err != nil {
		return r.views(batch), errors.Join(err, errors.New("the identity is kept, since a host may still run"))
	}
	return r.views(batch), nil
}

func (r *Run) hasHost(host assetdir.HostID) bool {
	return slices.ContainsFunc(r.rollout.Hosts, func(h *rollout.Host) bool { return h.SharesMAC(host.MACs) })
}

// addedHosts returns the nodes that this directory booted, or last built an image for, to join its own cluster.
func (r *Run) addedHosts(state assetdir.State) (hosts []*rollout.Host) {
	add := func(candidates []assetdir.HostID, cluster string, wasBooted bool) {
		for _, host := range candidates {
			isKnown := r.hasHost(host) || slices.ContainsFunc(hosts, func(h *rollout.Host) bool { return h.SharesMAC(host.MACs) })
			switch {
			case isKnown:
			case cluster != r.rollout.Cluster.Name:
				r.warn("%s is left as it is: it was meant for cluster %s", host.Label(), cluster)
			default:
				h := r.newHost(r.findAdded(host))
				h.HostID, h.IsListed, h.WasAdded = host, false, wasBooted
				hosts = append(hosts, h)
			}
		}
	}
	add(state.Nodes.Rollout.Added, state.Nodes.Rollout.Cluster.Name, true)
	add(state.Nodes.Hosts, state.Nodes.Cluster, false)
	return hosts
}

// findAdded finds a node's BMC, although nodes-config.yaml may have been rewritten for later nodes.
func (r *Run) findAdded(host assetdir.HostID) config.Server {
	sources := []config.SingleNode{{}}
	for _, mac := range host.MACs {
		sources = append(sources, config.SingleNode{MACAddress: mac, Hostname: host.Name})
	}
	var found config.Server
	for _, source := range sources {
		for _, server := range config.LoadNodes(r.plan.Dir, source).Servers() {
			if host.SharesMAC(server.MACs()) && found.Controller.Address == "" {
				found = server
			}
		}
	}
	return found
}

// setAside saves the copies before it lets go of the originals.
func (r *Run) setAside(ctx context.Context) error {
	dir, err := build.OpenDir(ctx, r.plan.Options)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer r.info("The disks are not erased: a host that is powered on starts the old cluster again")
	if dir.State.Identity != nil {
		folder := path.Join(assetdir.Folder, "destroyed", fmt.Sprintf("%s-%.8s", time.Now().UTC().Format("20060102-150405"), dir.State.Identity.InfraEnvID))
		for _, name := range []string{assetdir.StateFile, assetdir.KubeconfigFile, assetdir.PasswordFile} {
			data, err := os.ReadFile(dir.Path(name))
			if err == nil {
				err = dir.Write(path.Join(folder, path.Base(name)), data, assetdir.Secret)
			}
			if err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
		if err := dir.Commit(); err != nil {
			return err
		}
		dir.Remove(assetdir.KubeconfigFile)
		dir.Remove(assetdir.PasswordFile)
		r.info("The identity and auth/ are now in %s. Images built before belong to them", dir.Path(folder))
	}
	dir.State = assetdir.State{Format: dir.State.Format, BaseISO: dir.State.BaseISO, Generated: dir.State.Generated, Written: dir.State.Written, Former: dir.State.Former}
	return dir.Commit()
}
