package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// Boot boots the named hosts, or all. If it serves their image itself, it does so until they are ejected.
func (r *Run) Boot(ctx context.Context, names []string, isDryRun bool) ([]status.Server, error) {
	if err := r.checkIdentity(); err != nil {
		return nil, err
	}
	if r.ImageURL != "" {
		if err := r.offer(ctx, false); err != nil {
			return nil, err
		}
	}
	change := rollout.BootAll
	if len(names) > 0 {
		change = rollout.BootNamed
	}
	batch, err := r.check(ctx, change, r.rollout.Hosts, names)
	if err != nil || len(batch.Cases) == 0 {
		return nil, cmp.Or(err, errNoBMC)
	}
	if isDryRun {
		r.rollout.Rehearse(ctx, batch)
	}
	if isDryRun || !batch.HasWork() {
		return r.views(batch), failures(ctx, batch)
	}
	if err := r.confirm(ctx, batch); err != nil {
		return nil, err
	}
	if r.url == "" {
		if err := r.offer(ctx, false); err != nil {
			return nil, err
		}
	}
	if r.server != nil {
		if err := r.openWatcher(); err != nil {
			return nil, err
		}
	}
	defer r.tellWhoHasMedia()
	launchErr := r.launch(ctx, batch)
	failed := cmp.Or(launchErr, failures(ctx, batch))
	if len(r.readers()) == 0 || ctx.Err() != nil {
		return r.views(batch), cmp.Or(failed, ctx.Err())
	}
	if failed != nil {
		r.warnOfFailure(failed)
	}
	return r.views(batch), errors.Join(failed, r.serveUntilEjected(ctx))
}

// checkIdentity refuses to replace an identity that booted hosts may depend on.
func (r *Run) checkIdentity() error {
	site := r.rollout.Recorded()
	if r.plan.NewIdentity && site.IsResumed {
		// A renamed copy must not be told to destroy the original.
		return cmp.Or(rollout.JudgeCluster(rollout.Start, site).Err(),
			fmt.Errorf("hosts were booted with this directory's identity, so it is kept; start over with %s", r.startOver()))
	}
	return nil
}

// launch boots a batch. Meanwhile it follows the hosts that are up, so that a hung BMC delays no other.
func (r *Run) launch(ctx context.Context, batch *rollout.Batch) error {
	defer r.stopFollowing()
	err := r.rollout.Launch(ctx, batch, rollout.Image{URL: r.url, Sum: r.sums.Image, Inputs: r.sums.Inputs}, func() {
		r.tellReaders()
		if r.watcher != nil || r.scope.IsForNodes {
			r.startFollowing(ctx)
		}
	})
	if r.watcher != nil {
		r.watcher.State.Rollout = r.rollout.Saved()
	}
	return err
}

func (r *Run) warnOfFailure(err error) {
	const text = "Not all hosts are booted: %v\nThe others still need the image, so this goes on; fix that, and run %s in another terminal"
	r.warn(text, err, r.command("boot HOST"))
}

var errFinished = errors.New("no host needs this run any more")

// untilFinished follows the install until no host runs from our image, and no BMC has work left.
func (r *Run) untilFinished(ctx context.Context) (status.Report, error) {
	report, err := r.watcher.Wait(ctx, monitor.Never, func(poll monitor.Poll) error {
		r.onPoll(ctx, poll)
		if len(r.rollout.Unfinished()) == 0 {
			return errFinished
		}
		return nil
	})
	if errors.Is(err, errFinished) {
		return report, nil
	}
	return report, err
}

func (r *Run) serveUntilEjected(ctx context.Context) error {
	r.tellOfServing()
	report, err := r.untilFinished(ctx)
	if report.Phase == status.Failed && r.isBooting() {
		r.warn("The service still shows the install that failed; it starts anew once the rendezvous host is booted too")
	}
	for report.Phase == status.Failed && r.isBooting() && pause(ctx) {
		report, err = r.untilFinished(ctx)
	}
	if err != nil {
		return err
	}
	if stranded := r.rollout.Stranded(); len(stranded) > 0 {
		return fmt.Errorf("%s booted the image again, and must be started from its disk by hand", strings.Join(stranded, ", "))
	}
	if holders := r.readers(); len(holders) > 0 {
		return fmt.Errorf("the image is still in %s; see the warnings above", strings.Join(holders, ", "))
	}
	r.info("Every host is ejected; %s follows the rest", r.command("wait-for install-complete"))
	return nil
}

// isBooting reports whether a host that this run booted has yet to appear.
func (r *Run) isBooting() bool {
	return slices.ContainsFunc(r.rollout.Hosts, func(h *rollout.Host) bool {
		record := r.rollout.Record(h)
		return record.State == assetdir.Booting && record.HasMedia() && record.Time.After(r.started)
	})
}

// lockLaunches keeps two runs from deciding at once which hosts are still to be booted.
func (r *Run) lockLaunches(ctx context.Context) (unlock func(), err error) {
	lock, err := assetdir.Lock(ctx, r.plan.Dir, "boot.lock", func() { r.info("Waiting for another run that is booting hosts") })
	return func() { lock.Close() }, err
}

// Eject takes this directory's images, or any image, from the named hosts, or from all.
func (r *Run) Eject(ctx context.Context, names []string, anyImage bool) ([]status.Server, error) {
	change := rollout.Tend
	if anyImage {
		change = rollout.EjectAny
	}
	batch, err := r.check(ctx, change, r.rollout.Hosts, names)
	if err != nil || len(batch.Cases) == 0 {
		return nil, cmp.Or(err, errNoBMC)
	}
	// To eject an added node is how it is started over.
	err = r.rollout.Eject(ctx, batch, r.ImageURL, r.scope.IsForNodes)
	return r.views(batch), cmp.Or(err, failures(ctx, batch))
}
