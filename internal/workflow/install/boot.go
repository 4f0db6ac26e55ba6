package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/internal/workflow/siteserver"
	"github.com/bareboot/bareboot/pkg/status"
)

// Boot boots the named hosts, or all. If it serves their image itself, it does so until they are ejected.
func Boot(ctx context.Context, options workflow.Options, boot provision.Options, names []string, isDryRun bool) ([]status.Server, error) {
	r, err := newRun(options, boot)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	batch, err := r.checkBoot(ctx, names)
	if err != nil {
		return nil, err
	}
	siteserver.WarnIfSilent(ctx, r.assets)
	if isDryRun {
		r.Rollout.Rehearse(ctx, batch)
	}
	if isDryRun || !batch.HasWork() {
		return r.Servers(batch), provision.Failures(ctx, batch)
	}
	if err := r.Confirm(ctx, batch); err != nil {
		return nil, err
	}
	if r.URL() == "" {
		if err := r.provideImage(ctx, false); err != nil {
			return nil, err
		}
	}
	if r.Server() != nil {
		if err := r.openMonitors(); err != nil {
			return nil, err
		}
	}

	defer r.LogInsertedMedia()
	launchErr := r.Launch(ctx, batch)
	failed := cmp.Or(launchErr, provision.Failures(ctx, batch))
	if len(r.Readers()) == 0 || ctx.Err() != nil {
		return r.Servers(batch), cmp.Or(failed, ctx.Err())
	}
	if failed != nil {
		r.warnOfFailedBoots(failed)
	}
	return r.Servers(batch), errors.Join(failed, r.serveUntilEjected(ctx))
}

func (r *run) checkBoot(ctx context.Context, names []string) (*rollout.Batch, error) {
	if err := r.checkIdentity(); err != nil {
		return nil, err
	}
	if r.Boot.ImageURL != "" {
		if err := r.UseImageURL(ctx); err != nil {
			return nil, err
		}
	}
	change := rollout.BootAll
	if len(names) > 0 {
		change = rollout.BootNamed
	}
	batch, err := r.Check(ctx, change, names)
	if err != nil || len(batch.Cases) == 0 {
		return nil, cmp.Or(err, provision.ErrNoBMC)
	}
	return batch, nil
}

func (r *run) serveUntilEjected(ctx context.Context) error {
	r.monitor.State.Rollout = r.Rollout.Saved()
	r.LogServing()
	report, err := r.waitForHosts(ctx)
	if report.Phase == status.Failed && r.IsBooting() {
		r.Warnf("The service still shows the install that failed; it starts anew once the rendezvous host is booted too")
	}
	for report.Phase == status.Failed && r.IsBooting() && wait.Sleep(ctx, provision.PollInterval) == nil {
		report, err = r.waitForHosts(ctx)
	}
	if err != nil {
		return err
	}
	if stranded := r.Rollout.Stranded(); len(stranded) > 0 {
		return fmt.Errorf("%s booted the image again, and must be started from its disk by hand", strings.Join(stranded, ", "))
	}
	if holders := r.Readers(); len(holders) > 0 {
		return hint.New("the image is still in "+strings.Join(holders, ", "), "see the warnings above")
	}
	r.Infof("Every host is ejected; %s follows the rest", r.Command("wait-for install-complete"))
	return nil
}

var errHostsFinished = errors.New("no host needs this run any more")

// waitForHosts follows the install until no host runs from our image, and no BMC has work left.
func (r *run) waitForHosts(ctx context.Context) (status.Report, error) {
	report, err := r.monitor.Wait(ctx, monitor.Never, func(poll monitor.Poll) error {
		r.OnPoll(ctx, poll)
		if len(r.Rollout.Unfinished()) == 0 {
			return errHostsFinished
		}
		return nil
	})
	if errors.Is(err, errHostsFinished) {
		return report, nil
	}
	return report, err
}
