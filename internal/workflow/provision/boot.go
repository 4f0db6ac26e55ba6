package provision

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// Launch boots a batch. Meanwhile it follows the hosts that are up, so that a hung BMC delays no other.
func (r *Run) Launch(ctx context.Context, batch *rollout.Batch) error {
	defer r.StopFollowing()
	return r.Rollout.Launch(ctx, batch, rollout.Image{URL: r.url, Sum: r.sums.Image, Inputs: r.sums.Inputs, Base: r.sums.Base}, func() {
		r.ReportReaders()
		r.StartFollowing(ctx)
	})
}

// BootRemaining boots the hosts that no run has booted and that nobody has seen. It calls onChecked before it asks the user.
func (r *Run) BootRemaining(ctx context.Context, change rollout.Change, onChecked func(*rollout.Batch)) error {
	defer r.StopFollowing()
	unlock, err := r.lockLaunches(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	batch, err := r.Rollout.Check(ctx, change, r.WithBMC())
	if err != nil {
		return err
	}
	onChecked(batch)
	if batch.HasWork() {
		if err := r.Confirm(ctx, batch); err != nil {
			return err
		}
		if err := r.Launch(ctx, batch); err != nil {
			return err
		}
	}
	if err := Failures(ctx, batch); err != nil {
		return err
	}
	r.Rollout.NoteImage(rollout.Image{Sum: cmp.Or(r.sums.Image, givenImage), Inputs: r.sums.Inputs, Base: r.sums.Base})
	return nil
}

// WarnIfMissing explains a host that has not appeared, and that this run does not boot.
func (r *Run) WarnIfMissing(batch *rollout.Batch, target *rollout.Target) {
	record := r.Rollout.Record(target)
	switch {
	case hasBMC(target) && r.Rollout.Saved().IsOutdated(target.MACs): // this run boots it
	case batch.Observe(target.HostID).Reported != assetdir.Untouched || record.State == assetdir.Registered:
	case !hasBMC(target):
		r.Warnf("Boot %s (%s) by hand, from %s", target.Label(), strings.Join(target.MACs, " "), r.url)
	case record.State != assetdir.Booting:
	case record.HasMedia() && record.URL != r.url:
		r.Warnf("%s was booted from another URL, which this run does not serve", target.Label())
	case record.IsEjected || r.server != nil:
		r.Warnf("%s is not booted again, but its virtual media was interrupted; if it does not appear, %s starts it over",
			target.Label(), r.Command("boot "+target.Label()))
	}
}

// IsBooting reports whether a host that this run booted has yet to appear.
func (r *Run) IsBooting() bool {
	return slices.ContainsFunc(r.Rollout.Targets, func(target *rollout.Target) bool {
		record := r.Rollout.Record(target)
		return record.State == assetdir.Booting && record.HasMedia() && record.Time.After(r.started)
	})
}

// Ejection says which images to take from which hosts.
type Ejection struct {
	// Hosts is empty for all.
	Hosts []string
	// AnyImage also ejects an image that is not this directory's.
	AnyImage bool
}

// Eject takes the images out. With forget, the hosts then count as never booted.
func (r *Run) Eject(ctx context.Context, ejection Ejection, forget bool) ([]status.Server, error) {
	change := rollout.Tend
	if ejection.AnyImage {
		change = rollout.EjectAny
	}
	batch, err := r.Check(ctx, change, ejection.Hosts)
	if err != nil || len(batch.Cases) == 0 {
		return nil, cmp.Or(err, ErrNoBMC)
	}
	err = r.Rollout.Eject(ctx, batch, r.Boot.ImageURL, forget)
	return r.Servers(batch), cmp.Or(err, Failures(ctx, batch))
}
