package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/preflight"
	"github.com/bareboot/bareboot/pkg/status"
)

// Cluster takes the hosts from power-off to an installed cluster, or on from wherever an earlier run stopped.
func (r *Run) Cluster(ctx context.Context) (report status.Report, err error) {
	if err := cmp.Or(rollout.JudgeCluster(rollout.Start, r.rollout.Recorded()).Err(), r.checkIdentity(), r.checkNames(r.rollout.Hosts, nil)); err != nil {
		return report, err
	}
	defer r.tellWhoHasMedia()
	// Hosts that read from an earlier run cannot wait for the preflight.
	if len(r.rollout.Saved().Holders("")) > 0 {
		if err := r.serveInstall(ctx); err != nil {
			return report, err
		}
		r.startFollowing(ctx)
		defer r.stopFollowing()
	}
	for _, step := range []struct {
		name status.Step
		work func() error
	}{
		{status.StepPreflight, func() error { return r.keepServing(ctx, r.preflight(ctx)) }},
		{status.StepServe, func() error { return r.serveInstall(ctx) }},
		{status.StepBoot, func() error { return r.keepServing(ctx, r.bootTheRest(ctx, rollout.Start)) }},
		{status.StepBootstrap, func() error {
			r.tellOfServing()
			report, err = r.wait(ctx, status.Bootstrapped)
			return err
		}},
		{status.StepInstall, func() error {
			if report, err = r.wait(ctx, status.Installed); err != nil {
				return err
			}
			report, err = r.finish(ctx, report)
			return err
		}},
	} {
		if err := r.step(step.name, step.work); err != nil {
			return report, err
		}
	}
	return report, nil
}

// serveInstall offers the image, and reads all that the waits need while the directory is sure to be there.
func (r *Run) serveInstall(ctx context.Context) error {
	if r.watcher != nil {
		return nil
	}
	if err := r.offer(ctx, true); err != nil {
		return err
	}
	return r.openWatcher()
}

// keepServing turns a failure to boot more hosts into a warning while others read from this run.
func (r *Run) keepServing(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || len(r.readers()) == 0 {
		return err
	}
	r.isHeldBack = true
	r.warnOfFailure(err)
	return nil
}

func (r *Run) wait(ctx context.Context, goal status.Phase) (status.Report, error) {
	return r.watcher.Wait(ctx, goal, func(poll monitor.Poll) error {
		r.onPoll(ctx, poll)
		return nil
	})
}

// finish saves the credentials, and then waits for the hosts that still run from the image, such as late workers.
func (r *Run) finish(ctx context.Context, report status.Report) (status.Report, error) {
	saveErr := r.watcher.Finish(ctx, report)
	if len(r.rollout.Unfinished()) == 0 {
		return report, saveErr
	}
	if late := r.rollout.Reading(); len(late) > 0 {
		r.info("The cluster is up. Waiting for the hosts that still run from the image: %s", strings.Join(late, ", "))
	}
	last, err := r.untilFinished(ctx)
	if last.Phase == status.Installed {
		report = last
	}
	return report, errors.Join(saveErr, err)
}

func (r *Run) preflight(ctx context.Context) error {
	site := r.rollout.Recorded()
	if site.IsResumed {
		r.info("Resuming: hosts were booted before")
		if site.HasBegun || site.IsInstalled || !slices.ContainsFunc(withBMC(r.rollout.Hosts), r.rollout.IsUnbooted) {
			return nil // nothing that it finds could still be fixed
		}
	}
	site, err := r.rollout.CheckSite(ctx)
	if err != nil {
		return err
	}
	// The checks would blame a running cluster's addresses, and not name the cause.
	if err := rollout.JudgeSite(site).Err(); err != nil && site.IsResumed {
		return nil // the gate decides for each host
	} else if err != nil {
		return err
	}
	checks, err := preflight.Run(ctx, r.plan, site.IsResumed || site.Phase == status.Waiting)
	if err != nil {
		return err
	}
	if r.OnChecks != nil {
		r.callbacks.Lock()
		defer r.callbacks.Unlock()
		r.OnChecks(checks)
	}
	return preflight.Failure(checks)
}

// bootTheRest boots the hosts that no run has booted and that nobody has seen.
func (r *Run) bootTheRest(ctx context.Context, change rollout.Change) error {
	defer r.stopFollowing()
	if r.isHeldBack {
		return nil
	}
	unlock, err := r.lockLaunches(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	batch, err := r.rollout.Check(ctx, change, withBMC(r.rollout.Hosts))
	if err != nil {
		return err
	}
	r.tellOfTheAbsent(batch)
	if batch.HasWork() {
		if err := r.confirm(ctx, batch); err != nil {
			return err
		}
		if err := r.launch(ctx, batch); err != nil {
			return err
		}
	}
	if err := failures(ctx, batch); err != nil {
		return err
	}
	r.rollout.NoteImage(rollout.Image{Sum: cmp.Or(r.sums.Image, givenImage), Inputs: r.sums.Inputs})
	return nil
}

// tellOfTheAbsent speaks of the hosts that have not appeared, and that this run does not boot.
func (r *Run) tellOfTheAbsent(batch *rollout.Batch) {
	if site := batch.Site; !r.scope.IsForNodes && (site.HasBegun || site.IsInstalled || monitor.Reaches(site.Phase, status.Installing)) {
		return
	}
	for _, h := range r.rollout.Hosts {
		record := r.rollout.Record(h)
		switch {
		case r.scope.IsForNodes && !r.rollout.IsUnbooted(h):
			r.info("%s was booted before, and is not booted again; to start it over, run %s first", h.Label(), r.command("eject "+h.Label()))
		case batch.Observe(h.HostID).Reported != assetdir.Untouched || record.State == assetdir.Registered:
		case !hasBMC(h):
			r.warn("Boot %s (%s) by hand, from %s", h.Label(), strings.Join(h.MACs, " "), r.url)
		case record.State != assetdir.Booting:
		case record.HasMedia() && record.URL != r.url:
			r.warn("%s was booted from another URL, which this run does not serve", h.Label())
		case record.IsEjected || r.server != nil:
			const text = "%s is not booted again, but its virtual media was interrupted; if it does not appear, %s starts it over"
			r.warn(text, h.Label(), r.command("boot "+h.Label()))
		}
	}
	if unlisted := r.plan.HostCount() - len(r.rollout.Hosts); unlisted > 0 && !r.scope.IsForNodes {
		r.warn("Boot the %d hosts that no file lists by hand, from %s", unlisted, r.url)
	}
}
