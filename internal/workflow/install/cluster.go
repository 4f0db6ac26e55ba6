package install

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/preflight"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/internal/workflow/siteserver"
	"github.com/bareboot/bareboot/pkg/status"
)

// creation is a run of CreateCluster.
type creation struct {
	*run
	report status.Report
	// mayNotBoot is set once a step has failed, and the run continues only because hosts read from it.
	mayNotBoot bool
}

// CreateCluster takes the hosts from power-off to an installed cluster, or on from wherever an earlier run stopped.
func CreateCluster(ctx context.Context, options workflow.Options, boot provision.Options) (status.Report, error) {
	r, err := newRun(options, boot)
	if err != nil {
		return status.Report{}, err
	}
	defer r.Close()
	if err := cmp.Or(rollout.JudgeCluster(rollout.Start, r.Rollout.Recorded()).Err(), r.checkIdentity(), r.CheckNames()); err != nil {
		return status.Report{}, err
	}
	defer r.LogInsertedMedia()

	c := &creation{run: r}
	stopServices, err := c.startSiteServices(ctx)
	if err != nil {
		return status.Report{}, err
	}
	defer stopServices()
	// Hosts that read from an earlier run cannot wait for the preflight.
	if len(r.Rollout.Saved().Holders("")) > 0 {
		if err := c.serve(ctx); err != nil {
			return status.Report{}, err
		}
		r.StartFollowing(ctx)
		defer r.StopFollowing()
	}
	for _, step := range []struct {
		name status.Step
		work func(context.Context) error
	}{
		{status.StepPreflight, c.preflight},
		{status.StepServe, c.serve},
		{status.StepBoot, c.boot},
		{status.StepBootstrap, c.waitForBootstrap},
		{status.StepInstall, c.waitForInstall},
	} {
		if err := r.Step(step.name, func() error { return step.work(ctx) }); err != nil {
			return c.report, err
		}
	}
	return c.report, c.configure(ctx)
}

// startSiteServices runs the registry, DNS and NTP that the site lacks, unless they run already.
func (c *creation) startSiteServices(ctx context.Context) (stop func(), err error) {
	if c.assets.Diagnostics.HasErrors() { // the preflight reports them
		return func() {}, nil
	}
	if err := c.storeRegistry(ctx); err != nil {
		return nil, err
	}
	services, err := siteserver.Start(ctx, c.assets)
	if err != nil {
		return nil, err
	}
	if c.Boot.Pool != nil { // the site of the fleet that has started a shared NTP server may end first
		services.StandBy()
	}
	if len(services.Services) == 0 {
		return services.Close, nil
	}
	c.Infof("Running the site's %s on %s until this command ends", services.Names(), c.spec.Server().Address)
	return func() {
		services.Close()
		if c.Rollout.Recorded().IsResumed {
			c.Warnf("The site's %s stop now, and the cluster needs them for as long as it lives; "+
				"run `bareboot site serve` at once, and keep it running with the systemd unit that its %s gives",
				services.Names(), option.PrintUnit)
		}
	}, nil
}

func (c *creation) preflight(ctx context.Context) error {
	return c.keepServing(ctx, c.checkSite(ctx))
}

func (c *creation) checkSite(ctx context.Context) error {
	if recorded := c.Rollout.Recorded(); recorded.IsResumed {
		c.Infof("Resuming: hosts were booted before")
		if recorded.HasBegun || recorded.IsInstalled || !slices.ContainsFunc(c.WithBMC(), c.Rollout.IsUnbooted) {
			return nil // nothing that it finds could still be fixed
		}
	}
	survey, err := c.Rollout.CheckSite(ctx)
	if err != nil {
		return err
	}
	// The checks would blame a running cluster's addresses, and not name the cause.
	if err := rollout.JudgeSite(survey).Err(); err != nil {
		if survey.IsResumed {
			return nil // the gate decides for each host
		}
		return err
	}
	checks, err := preflight.Check(ctx, c.assets, c.resolve, survey.IsResumed || survey.Phase == status.Waiting)
	if err != nil {
		return err
	}
	c.ReportChecks(checks)
	return preflight.Failure(checks)
}

func (c *creation) serve(ctx context.Context) error {
	if c.monitor != nil {
		return nil
	}
	if err := c.provideImage(ctx, true); err != nil {
		return err
	}
	return c.openMonitors()
}

func (c *creation) boot(ctx context.Context) error {
	if c.mayNotBoot {
		c.StopFollowing()
		return nil
	}
	return c.keepServing(ctx, c.BootRemaining(ctx, rollout.Start, c.warnMissingHosts))
}

// keepServing turns a failure to boot more hosts into a warning while others read from this run.
func (c *creation) keepServing(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || len(c.Readers()) == 0 {
		return err
	}
	c.mayNotBoot = true
	c.warnOfFailedBoots(err)
	return nil
}

func (c *creation) warnMissingHosts(batch *rollout.Batch) {
	if survey := batch.Site; survey.HasBegun || survey.IsInstalled || monitor.Reaches(survey.Phase, status.Installing) {
		return
	}
	for _, target := range c.Rollout.Targets {
		c.WarnIfMissing(batch, target)
	}
	if unlisted := c.spec.Cluster.HostCounts.Total() - len(c.Rollout.Targets); unlisted > 0 {
		c.Warnf("Boot the %d hosts that no file lists by hand, from %s", unlisted, c.URL())
	}
}

func (c *creation) waitForBootstrap(ctx context.Context) error {
	c.monitor.State.Rollout = c.Rollout.Saved()
	c.LogServing()
	return c.waitFor(ctx, status.Bootstrapped)
}

func (c *creation) waitFor(ctx context.Context, goal status.Phase) error {
	report, err := c.monitor.Wait(ctx, goal, func(poll monitor.Poll) error {
		c.OnPoll(ctx, poll)
		return nil
	})
	c.report = report
	return err
}

// waitForInstall saves the credentials, and then waits for the hosts that still run from the image, such as late workers.
func (c *creation) waitForInstall(ctx context.Context) error {
	if err := c.waitFor(ctx, status.Installed); err != nil {
		return err
	}
	saveErr := saveIngressCA(ctx, c.monitor, c.report)
	if len(c.Rollout.Unfinished()) == 0 {
		return saveErr
	}
	if late := c.Rollout.Reading(); len(late) > 0 {
		c.Infof("The cluster is up. Waiting for the hosts that still run from the image: %s", strings.Join(late, ", "))
	}
	last, err := c.waitForHosts(ctx)
	if last.Phase == status.Installed {
		c.report = last
	}
	return errors.Join(saveErr, err)
}
