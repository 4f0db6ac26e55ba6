package rollout

import (
	"context"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/option"
)

// Eject removes this directory's images, or for EjectAny every image, from the allowed hosts of a batch.
// extraURL is another URL that counts as this directory's. With forget, a host counts as untouched afterwards.
func (r *Rollout) Eject(ctx context.Context, b *Batch, extraURL string, forget bool) error {
	return r.changeAll(ctx, b, func(c *Case, controller Controller) error {
		key, record := r.find(r.Saved(), c.Target)
		if record.HasMedia() && c.Server.IsOn && isAtLeast(record.State, assetdir.Installing) && record.State != assetdir.Rebooted {
			r.warn("%s was last seen %s; if it has not rebooted since, its install fails without the image", c.Label(), record.State)
		}
		if err := r.eject(ctx, c, controller, b.Change == EjectAny, extraURL); err != nil {
			return err
		}
		if forget || !c.Server.wasBooted() && !c.Server.IsOn {
			r.cache.queue(r.cache.put(key, assetdir.Record{}))
		}
		return nil
	})
}

// PowerOff powers the allowed hosts of a batch off, and ejects this directory's images.
func (r *Rollout) PowerOff(ctx context.Context, b *Batch) error {
	return r.changeAll(ctx, b, func(c *Case, controller Controller) error {
		if err := controller.SetPower(ctx, redfish.Off); err != nil {
			return err
		}
		err := r.eject(ctx, c, controller, false, "")
		c.Result = "powered off"
		return err
	})
}

// EndWipe is PowerOff for hosts that ran the wipe image. With isWiped, a later run can leave them alone.
func (r *Rollout) EndWipe(ctx context.Context, b *Batch, isWiped bool) error {
	defer r.Refresh()
	err := r.PowerOff(ctx, b)
	for _, c := range b.Cases {
		if key, record := r.find(r.Saved(), c.Target); isWiped && err == nil && c.Err == nil {
			r.cache.queue(r.cache.put(key, enter(record, assetdir.Wiped, r.Now().UTC())))
		}
	}
	return err
}

func (r *Rollout) eject(ctx context.Context, c *Case, controller Controller, anyImage bool, extraURL string) error {
	state := r.cache.snapshot()
	key, record := r.find(*r.Store.Rollout(&state), c.Target)
	ours := []string{record.URL, r.Store.Rollout(&state).Serving.URL, extraURL}
	for _, wiping := range state.Wipe.Records {
		ours = append(ours, wiping.URL)
	}
	if c.WasAdded {
		ours = append(ours, state.Nodes.Rollout.Serving.URL)
	}
	if anyImage {
		ours = nil
	}
	found, err := controller.Eject(ctx, ours...)
	if err != nil {
		return err
	}
	// A boot override without our image was set by someone else, and stays.
	if found || record.HasMedia() && !record.IsOverrideEnded {
		if err := controller.EndOverride(ctx); err != nil {
			return err
		}
	}
	r.cache.queue(r.cache.amend(key, record.Time, func(record assetdir.Record) assetdir.Record { return Done(record, Eject, r.Now()) }))
	c.Result = "ejected"
	if found {
		return nil
	}
	c.Result = "it holds no image"
	if others, _ := controller.Images(ctx); len(others) > 0 {
		c.Result = "it holds an image that is not this directory's; " + string(option.AnyImage) + " ejects that too"
	}
	return nil
}
