package rollout

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bareboot/bareboot/internal/client/redfish"
)

// session logs in to a host's BMC, and reads whose server it is before it calls work.
func (r *Rollout) session(ctx context.Context, c *Case, work func(Controller) error) error {
	return c.Connect(ctx, func(controller Controller) error {
		defer func() { c.Power = controller.Facts().Power }()
		proof, err := controller.Verify(ctx, c.MACs)
		if err != nil && !errors.Is(err, redfish.ErrWrongServer) {
			return err
		}
		facts := controller.Facts()
		c.Server = Server{
			IsListed: c.IsListed, WasAdded: c.WasAdded, IsConfirmed: c.IsConfirmed || proof.BySerial, MAC: proof.MAC, Mismatch: err,
			Model: facts.Model, Serial: facts.Serial, UUID: facts.UUID, IsOn: facts.Power != redfish.Off,
		}
		return work(controller)
	})
}

// change is the only way to a write on a BMC. It asks the gate again within the session, under the host's lock.
func (r *Rollout) change(ctx context.Context, b *Batch, c *Case, work func(Controller) error) {
	key, _ := r.find(r.Saved(), c.Target)
	defer r.Store.LockHost(ctx, key)()
	r.Refresh()
	defer r.Refresh()
	c.Err = r.session(ctx, c, func(controller Controller) error {
		r.judge(b, c)
		if !c.IsAllowed() {
			return c.Err
		}
		return work(controller)
	})
}

// changeAll works on the allowed hosts at once.
func (r *Rollout) changeAll(ctx context.Context, b *Batch, work func(*Case, Controller) error) error {
	if err := r.renew(ctx, b); err != nil {
		return err
	}
	allowed := slices.DeleteFunc(slices.Clone(b.Cases), func(c *Case) bool { return !c.IsAllowed() })
	for _, c := range allowed {
		r.setChanging(c.Target, true)
	}
	var group sync.WaitGroup
	for _, c := range allowed {
		group.Go(func() {
			defer r.setChanging(c.Target, false)
			r.change(ctx, b, c, func(controller Controller) error { return work(c, controller) })
		})
	}
	group.Wait()
	return nil
}

func (r *Rollout) setChanging(h *Target, isChanging bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.changing[h] = isChanging
}

func (r *Rollout) isChanging(h *Target) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.changing[h]
}
