package install

import (
	"context"
	"errors"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/wipe"
	"github.com/bareboot/bareboot/pkg/status"
)

// wipe takes the place of powerOff. The image is ready before the question, so that nothing fails for want of it afterwards.
func (r *run) wipe(ctx context.Context, state assetdir.State, removal Removal) ([]status.Server, error) {
	w, err := wipe.New(r.assets, r.Boot, *removal.Wipe)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	w.Rollout.Cluster, w.Rollout.Survey = r.Rollout.Cluster, r.survey
	for _, target := range r.Rollout.Targets {
		own := w.Add(r.HostOf(target), r.Rollout.Known(target))
		own.IsListed, own.WasAdded = target.IsListed, target.WasAdded
	}
	if err := w.Check(ctx, func(batch *rollout.Batch) { r.spareOthers(batch, state) }); err != nil {
		return w.Servers(), err
	}
	if removal.IsDryRun {
		err := w.Rehearse(ctx)
		return w.Servers(), err
	}
	if err := w.Serve(ctx, r.spec, func() (workflow.Resolved, error) { return wipe.OwnRelease(ctx, r.Options) }); err != nil {
		return nil, err
	}
	if w.HasWork() {
		if err := w.ConfirmServers(ctx, w.Servers()); err != nil {
			return nil, err
		}
	}
	if err := w.Wipe(ctx); err != nil {
		return w.Servers(), errors.Join(err, errors.New("the identity is kept, so that this can run again"))
	}
	return w.Servers(), nil
}
