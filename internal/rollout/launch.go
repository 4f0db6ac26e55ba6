package rollout

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// disarmTimeout bounds the clean-up after a failed boot, which runs even after an interrupt.
const disarmTimeout = time.Minute

// Image is what hosts boot. Sum is empty unless this run serves it.
type Image struct{ URL, Sum, Inputs, Base string }

// Launch boots the allowed hosts of a batch, and sets the Err of those that fail. It calls onArming before it changes a host.
func (r *Rollout) Launch(ctx context.Context, b *Batch, image Image, onArming func()) error {
	return r.changeAll(ctx, b, func(c *Case, controller Controller) error {
		key, before := r.find(r.Saved(), c.Target)
		now := r.Now().UTC()
		seen := b.Observe(c.Server.Host)
		record := assetdir.Record{
			URL: image.URL, Time: now, State: assetdir.Arming, Since: now, Host: c.HostID, BMC: c.BMC, Serial: c.Server.Serial,
			InstallID: seen.InstallID, AwaitsCheckIn: c.Server.IsReported || b.Site.mayShowEarlierBoot(c.Server), Disks: c.Disks,
		}
		err := r.cache.save(ctx, func(state *assetdir.State) {
			r.recordCluster(r.Store.Rollout(state))
			r.cache.put(key, record)(state)
		})
		if err != nil {
			return err
		}
		onArming()
		r.info("%s: powering off, and inserting the image", c.Label())
		abort := func(err error) error { return errors.Join(err, r.disarm(ctx, c, controller, key, image.URL)) }
		if err := controller.Arm(ctx, image.URL); err != nil {
			if controller.Facts().Power != redfish.On {
				return abort(err)
			}
			r.cache.queue(r.cache.put(key, before)) // it keeps running as before
			return err
		}
		// Saved before the power-on, so that a resumed run never takes a running host for an unbooted one.
		record.State = assetdir.Armed
		err = r.cache.save(ctx, func(state *assetdir.State) {
			r.recordBoot(state, b, c, image)
			r.cache.put(key, record)(state)
		})
		if err != nil {
			return abort(err)
		}
		if err := controller.SetPower(ctx, redfish.On); err != nil {
			return abort(err)
		}
		r.cache.queue(r.cache.amend(key, now, r.poweredOn))
		r.info("%s: powered on, to boot the image", c.Label())
		c.Result = "booted"
		return nil
	})
}

// Rehearse checks that the allowed hosts of a batch have a virtual drive, and changes nothing.
func (r *Rollout) Rehearse(ctx context.Context, b *Batch) {
	var group sync.WaitGroup
	for _, c := range b.Cases {
		if !c.IsAllowed() {
			continue
		}
		if c.Result = "would be booted and erased"; b.Change == Wipe {
			c.Result = "would be wiped"
		}
		group.Go(func() {
			c.Err = c.Connect(ctx, func(controller Controller) error {
				_, err := controller.Images(ctx)
				return err
			})
		})
	}
	group.Wait()
}

// NoteImage records that the hosts were given an image, even if all of them are booted by hand.
func (r *Rollout) NoteImage(image Image) {
	if r.Saved().Image == "" {
		r.cache.queue(func(state *assetdir.State) {
			saved := r.Store.Rollout(state)
			saved.Image, saved.Inputs, saved.Base = image.Sum, image.Inputs, image.Base
		})
		r.Refresh()
	}
}

// mayShowEarlierBoot reports whether the cluster may show an earlier boot of a server, which could be mistaken for
// the one that is about to start.
func (s Site) mayShowEarlierBoot(server Server) bool {
	if s.Cluster.ID != "" {
		return s.hasNodeOf(server.Host)
	}
	return s.HasBegun || s.IsInstalled || s.isInstalling() || isAtLeast(server.Record.State, assetdir.Registered)
}

func (r *Rollout) poweredOn(record assetdir.Record) assetdir.Record {
	if record.State == assetdir.Armed {
		return enter(record, assetdir.Booting, r.Now().UTC())
	}
	return record
}

// recordCluster drops what was recorded for another running cluster, which the gate allows only with its override.
func (r *Rollout) recordCluster(saved *assetdir.Rollout) {
	if saved.Cluster.ID != r.Cluster.ID {
		saved.Added, saved.Records = nil, nil
	}
	saved.Cluster = r.Cluster
}

// recordBoot records what a boot means for the rollout as a whole.
func (r *Rollout) recordBoot(state *assetdir.State, b *Batch, c *Case, image Image) {
	if b.Change == Wipe {
		return
	}
	state.Wipe.Forget(c.HostID)
	saved := r.Store.Rollout(state)
	if image.Sum != "" {
		saved.Image, saved.Inputs, saved.Base, saved.Applied = image.Sum, image.Inputs, image.Base, ""
	}
	saved.Outdated = slices.DeleteFunc(slices.Clone(saved.Outdated), func(host assetdir.HostID) bool { return host.SharesMAC(c.MACs) })
	if b.Change == AddNode {
		others := slices.DeleteFunc(slices.Clone(saved.Added), func(host assetdir.HostID) bool { return host.SharesMAC(c.MACs) })
		saved.Added = append(others, c.HostID)
		return
	}
	// Without its rendezvous host, or any of its hosts, an install is over, and the next one starts clean.
	isRendezvous := c.Server.Record.IsRendezvous || slices.Contains(c.Server.Host.Addresses, state.Install.RendezvousIP)
	if isRendezvous || b.Change != BootNamed || len(b.Cases) == len(r.Targets) {
		saved.HasBegun, saved.InstallID = false, ""
		state.Install.IngressCA, state.Install.ConsoleURL, state.Install.Original = "", "", nil
		for key, record := range saved.Records {
			if b.Site.HasBegun && !record.AwaitsCheckIn {
				record.InstallID = ""
				saved.Records[key] = record
			}
		}
	}
}

// disarm leaves a host so that its next power-on does not install.
func (r *Rollout) disarm(ctx context.Context, c *Case, controller Controller, key, url string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), disarmTimeout)
	defer cancel()
	// A power-on that seemed to fail may have taken effect.
	offErr := controller.SetPower(ctx, redfish.Off)
	_, ejectErr := controller.Eject(ctx, url)
	if err := errors.Join(offErr, ejectErr, controller.EndOverride(ctx)); err != nil {
		return hint.Errorf("it may still boot the image at its next power-on").WithHint("run `%s %s`", r.EjectCommand, c.Label())
	}
	r.cache.queue(r.cache.put(key, assetdir.Record{}))
	return nil
}
