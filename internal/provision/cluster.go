package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/bmc"
	"github.com/bareboot/bareboot/internal/preflight"
	"github.com/bareboot/bareboot/internal/watch"
	"github.com/bareboot/bareboot/pkg/status"
)

// RunningCheck is the id that skips the refusal to erase a cluster's host.
const RunningCheck = "cluster-running"

// Cluster takes the hosts from power-off to an installed cluster, or on from wherever an earlier run stopped.
func (r *Run) Cluster(ctx context.Context) (report status.Report, err error) {
	before, err := r.place.Read()
	if err != nil {
		return report, err
	}
	resumes := before.MayHaveBooted()
	if resumes && r.plan.NewIdentity {
		return report, fmt.Errorf("hosts were booted with this directory's identity, so it is kept; start over with %s", r.startOver())
	}
	var watcher *watch.Watcher
	var f *follower
	wait := func(goal status.Phase) (err error) {
		report, err = watcher.Wait(ctx, goal, f.look)
		return err
	}
	defer r.tellWhoHasMedia()
	for _, step := range []struct {
		name status.Step
		work func() error
	}{
		{status.StepPreflight, func() error { return r.preflight(ctx, resumes) }},
		{status.StepServe, func() (err error) {
			if err = r.offer(ctx, true); err == nil {
				watcher, err = watch.New(r.plan.Dir)
			}
			return err
		}},
		{status.StepBoot, func() error {
			seen, events := watcher.Look(ctx)
			if r.OnReport != nil && len(events) > 0 {
				r.OnReport(seen, events)
			}
			if err := r.refuseRunning(watcher, seen); err != nil && (!resumes || watcher.Stranger != "" && len(r.unlaunched(before)) > 0) {
				return err
			}
			return r.launchTheRest(ctx, seen)
		}},
		{status.StepBootstrap, func() error {
			f = r.newFollower(ctx)
			return wait(status.Bootstrapped)
		}},
		{status.StepInstall, func() error {
			if err := wait(status.Installed); err != nil {
				return err
			}
			return watcher.Finish(ctx, report)
		}},
	} {
		if err := r.step(step.name, step.work); err != nil {
			return report, err
		}
	}
	return report, nil
}

func (r *Run) preflight(ctx context.Context, resumes bool) error {
	if resumes {
		r.info("Resuming: hosts were booted before")
		if rollout, _ := r.place.Read(); len(r.unlaunched(rollout)) == 0 {
			return nil // nothing that it finds could still be mended
		}
	} else if watcher, err := watch.New(r.plan.Dir); err == nil {
		// The checks would blame a running cluster's addresses, and not name the cause.
		seen, _ := watcher.Look(ctx)
		if err := r.refuseRunning(watcher, seen); err != nil {
			return err
		}
		resumes = seen.Phase == status.Waiting // hosts were booted by hand
	}
	checks, err := preflight.Run(ctx, r.plan, resumes)
	if err != nil {
		return err
	}
	if r.OnChecks != nil {
		r.OnChecks(checks)
	}
	return preflight.Failure(checks)
}

func (r *Run) refuseRunning(watcher *watch.Watcher, seen status.Report) error {
	remedy := fmt.Sprintf("to erase it, run %s first, or give --skip-check %s", r.command("destroy cluster"), RunningCheck)
	switch {
	case slices.Contains(r.plan.SkipChecks, RunningCheck):
		return nil
	case watcher.Stranger != "":
		return fmt.Errorf("a cluster with another identity is already running at %s; %s", watcher.Stranger, remedy)
	case watcher.State.Install.IngressCA != "":
		return fmt.Errorf("cluster %s was installed from this directory, and may be running; %s", seen.Cluster, remedy)
	case seen.Phase != status.Unreachable && seen.Phase != status.Waiting:
		return fmt.Errorf("cluster %s is already running (%s); follow it with %s, or %s", seen.Cluster, seen.Phase, r.command("wait-for install-complete"), remedy)
	}
	return nil
}

func (r *Run) unlaunched(rollout assetdir.Rollout) []*host {
	return where(r.hosts, func(h *host) bool {
		launch := rollout.Launches[h.key()]
		return hasBMC(h) && !launch.IsOn && !launch.IsEjected && !rollout.HasBegun
	})
}

// launchTheRest boots the hosts that no run has booted and that nobody has seen.
func (r *Run) launchTheRest(ctx context.Context, seen status.Report) error {
	unlock, err := r.lockLaunches(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	rollout, err := r.place.Read()
	if err != nil {
		return err
	}
	resumes := rollout.MayHaveBooted()
	isAbsent := func(h *host) bool { _, isSeen := find(seen, h); return !isSeen }
	hosts := r.unlaunched(rollout)
	if resumes || seen.Phase == status.Waiting {
		hosts = where(hosts, isAbsent)
	}
	if resumes && seen.Phase != status.Waiting && seen.Phase != status.Unreachable && !r.place.IsForNodes {
		hosts = nil // an install that has begun takes no more
	}
	r.tellOfTheAbsent(rollout, where(r.hosts, isAbsent), seen)
	r.identify(ctx, hosts)
	// A run that was killed between saving a launch and seeing the power on.
	hosts = where(hosts, func(h *host) bool {
		launch, wasArmed := rollout.Launches[h.key()]
		if launch.IsOn = wasArmed && isSound(h) && h.view.Power != bmc.Off; launch.IsOn {
			h.err = r.save(ctx, h, launch)
		}
		return !launch.IsOn
	})
	if slices.ContainsFunc(hosts, isSound) {
		if err := r.confirm(ctx, hosts); err != nil {
			return err
		}
		r.launch(ctx, hosts)
	}
	failed := failures(ctx, hosts)
	if rollout, err = r.place.Read(); err != nil {
		return err
	}
	// Stopping would take the media from the hosts that did boot.
	if failed != nil && r.server != nil && len(r.readers(rollout, r.url)) > 0 && ctx.Err() == nil && !r.place.IsForNodes {
		r.warn("Not booted: %s. The others still need the image, so this goes on; in another terminal, run %s for those hosts", strings.Join(labels(where(hosts, func(h *host) bool { return !isSound(h) })), ", "), r.command("boot"))
		return nil
	} else if failed != nil {
		return failed
	}
	return r.place.Update(ctx, func(rollout *assetdir.Rollout) { rollout.Image = cmp.Or(r.sum, rollout.Image, givenImage) })
}

func (r *Run) tellOfTheAbsent(rollout assetdir.Rollout, absent []*host, seen status.Report) {
	if seen.Phase != status.Waiting && seen.Phase != status.Unreachable {
		return
	}
	for _, h := range absent {
		if launch := rollout.Launches[h.key()]; !hasBMC(h) {
			r.warn("Boot %s (%s) by hand, from %s", h.Label(), strings.Join(h.MACs, " "), r.url)
		} else if launch.IsOn && !launch.IsEjected && launch.URL != r.url {
			r.warn("%s was booted from another URL, which this run does not serve", h.Label())
		} else if launch.IsOn && r.place.IsForNodes {
			r.info("%s was booted before, and is not booted again; to start it over, run %s first", h.Label(), r.command("eject "+h.Label()))
		} else if launch.IsOn && (launch.IsEjected || r.server != nil) && !rollout.HasBegun {
			r.warn("%s is not booted again, though its media was away for a time; if it does not appear, %s starts it over", h.Label(), r.command("boot "+h.Label()))
		}
	}
	if !r.place.IsForNodes {
		if unlisted := r.plan.HostCount() - len(r.hosts); unlisted > 0 {
			r.warn("Boot the %d hosts that no file lists by hand, from %s", unlisted, r.url)
		}
	}
}

// Nodes boots the hosts to add, and hands each look of a monitor to the follower until that ends.
func (r *Run) Nodes(ctx context.Context, wait func(context.Context, func(status.Report, []status.Event) error) (status.Report, error)) (status.Report, error) {
	if _, err := r.choose(nil); err != nil || !slices.ContainsFunc(r.hosts, hasBMC) {
		return status.Report{}, cmp.Or(err, errNoBMC)
	}
	if err := r.offer(ctx, true); err != nil {
		return status.Report{}, err
	}
	defer r.tellWhoHasMedia()
	// Each node joins on its own, so one failed BMC leaves the others to go on.
	failed := r.launchTheRest(ctx, status.Report{Phase: status.Unreachable})
	rollout, err := r.place.Read()
	if err != nil || failed != nil && len(rollout.Launches) == 0 || ctx.Err() != nil {
		return status.Report{}, cmp.Or(ctx.Err(), err, failed)
	}
	report, err := wait(ctx, r.newFollower(ctx).look)
	return report, errors.Join(failed, err)
}

// IsUnbooted reports whether this run failed to boot the host with a MAC.
func (r *Run) IsUnbooted(mac string) bool {
	return slices.ContainsFunc(r.hosts, func(h *host) bool { return h.isNamed(mac) && !isSound(h) })
}
