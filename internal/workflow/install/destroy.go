package install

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
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/internal/workflow/wipe"
	"github.com/bareboot/bareboot/pkg/status"
)

// Removal says how a cluster is destroyed.
type Removal struct {
	// Wipe is nil to leave the disks as they are.
	Wipe     *wipe.Request
	IsDryRun bool
}

// DestroyCluster ejects and powers off the hosts, the added ones too, and then archives the identity.
func DestroyCluster(ctx context.Context, options workflow.Options, boot provision.Options, removal Removal) ([]status.Server, error) {
	r, err := newRun(options, boot)
	if err != nil {
		return nil, err
	}
	if err := rollout.JudgeCluster(rollout.PowerOff, r.Rollout.Recorded()).Err(); err != nil {
		return nil, err
	}
	if r.Scope.IsServed() {
		r.Warnf("A bareboot still serves this directory; stop it before the next install")
	}
	state, err := r.listMembers()
	if err != nil {
		return nil, err
	}
	step, stop := status.StepPowerOff, r.powerOff
	if removal.Wipe != nil {
		step, stop = status.StepWipe, r.wipe
	}
	var servers []status.Server
	err = r.Step(step, func() (err error) {
		defer r.Rollout.Close()
		servers, err = stop(ctx, state, removal)
		return err
	})
	if err != nil || removal.IsDryRun {
		return servers, err
	}
	if removal.Wipe == nil {
		defer r.Infof("The disks are not erased: a host that is powered on starts the old cluster again")
	}
	return servers, r.Step(status.StepArchive, func() error { return r.archiveIdentity(ctx) })
}

// listMembers adds the nodes that joined later to the targets.
func (r *run) listMembers() (assetdir.State, error) {
	state, err := r.Scope.Read()
	r.addNodes(state.Nodes.Rollout.Added, state.Nodes.Rollout.Cluster.Name, true)
	r.addNodes(state.Nodes.Hosts, state.Nodes.Cluster, false)
	for _, host := range state.Install.Members() {
		if !r.hasTarget(host) && !state.WasRemoved(host) {
			r.Warnf("%s is left as it is: the config no longer lists it", host.Label())
		}
	}
	return state, err
}

// spareOthers drops the nodes that never joined, or may have gone to another cluster since.
func (r *run) spareOthers(batch *rollout.Batch, state assetdir.State) {
	batch.Cases = slices.DeleteFunc(batch.Cases, func(c *rollout.Case) bool {
		switch {
		case state.WasRemoved(c.HostID): // a Node of its name may be its replacement
			r.Warnf("%s is left as it is: it was removed from this cluster", c.Label())
		case !c.IsListed && c.Err != nil && (!c.WasAdded || c.Server.MAC != "" && errors.As(c.Err, &rollout.RefusedError{})):
			r.Warnf("%s is left as it is: nothing shows that it is a node of this cluster", c.Label())
		default:
			return false
		}
		return true
	})
	for _, name := range batch.OtherNodes() {
		r.Warnf("Node %s is left as it is: this directory does not know its server", name)
	}
}

func (r *run) powerOff(ctx context.Context, state assetdir.State, removal Removal) ([]status.Server, error) {
	batch, err := r.Check(ctx, rollout.PowerOff, nil)
	if err != nil {
		return nil, err
	}
	if r.spareOthers(batch, state); removal.IsDryRun {
		for _, c := range batch.Cases {
			if c.IsAllowed() {
				c.Result = "would be powered off"
			}
		}
		return r.Servers(batch), provision.Failures(ctx, batch)
	}
	if len(batch.Cases) == 0 || batch.HasWork() {
		if err := r.Confirm(ctx, batch); err != nil {
			return nil, err
		}
	}
	if batch.HasWork() {
		err = r.Rollout.PowerOff(ctx, batch)
	}
	if err := cmp.Or(err, provision.Failures(ctx, batch)); err != nil {
		return r.Servers(batch), errors.Join(err, errors.New("the identity is kept, since a host may still run"))
	}
	return r.Servers(batch), nil
}

func (r *run) hasTarget(host assetdir.HostID) bool {
	return slices.ContainsFunc(r.Rollout.Targets, func(target *rollout.Target) bool { return target.SharesMAC(host.MACs) })
}

// addNodes makes targets of the nodes that this directory booted, or last built an image for, to join its own cluster.
func (r *run) addNodes(nodes []assetdir.HostID, cluster string, wereBooted bool) {
	for _, node := range nodes {
		switch {
		case r.hasTarget(node):
		case cluster != r.Rollout.Cluster.Name:
			r.Warnf("%s is left as it is: it was meant for cluster %s", node.Label(), cluster)
		default:
			target := r.NewTarget(r.FindAddedHost(node))
			target.HostID = node
			target.IsListed = false
			target.WasAdded = wereBooted
			r.Rollout.Targets = append(r.Rollout.Targets, target)
		}
	}
}

// archiveIdentity saves the copies before it removes the originals.
func (r *run) archiveIdentity(ctx context.Context) error {
	dir, err := r.OpenDir(ctx)
	if err != nil {
		return err
	}
	defer dir.Close()
	if id := dir.State.Identity; id != nil {
		name := fmt.Sprintf("%s-%.8s", time.Now().UTC().Format("20060102-150405"), id.InfraEnvID)
		archive := path.Join(assetdir.Folder, "destroyed", name)
		if err := copyInto(dir, archive, assetdir.StateFile, assetdir.KubeconfigFile, assetdir.PasswordFile); err != nil {
			return err
		}
		dir.Remove(assetdir.KubeconfigFile)
		dir.Remove(assetdir.PasswordFile)
		r.Infof("The identity and auth/ are now in %s. Images built before belong to them", dir.Path(archive))
	}
	old := dir.State
	dir.State = assetdir.State{
		Format: old.Format, BaseISO: old.BaseISO, Generated: old.Generated, Written: old.Written, Former: old.Former,
		Removed: slices.DeleteFunc(slices.Clone(old.Removed), func(host assetdir.HostID) bool { return !old.WasRemoved(host) }),
	}
	return dir.Commit()
}

// copyInto commits a copy of each of the files that exists.
func copyInto(dir *assetdir.Dir, directory string, names ...string) error {
	for _, name := range names {
		content, err := os.ReadFile(dir.Path(name))
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := dir.Write(path.Join(directory, path.Base(name)), content, assetdir.Secret); err != nil {
			return err
		}
	}
	return dir.Commit()
}
