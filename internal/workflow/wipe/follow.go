package wipe

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow/provision"
)

const (
	readyForReuse = "ready for reuse"
	// Each poll starts a process on the host, and some log in to its BMC.
	pollInterval  = 3 * time.Second
	pollsPerPower = 4
	// lingerTime is how long bareboot-wipe keeps a host on after its success.
	lingerTime = 3 * time.Minute
)

func (r *Run) follow(ctx context.Context) {
	r.Infof("Serving the wipe image until every host is done")
	limited, cancel := wait.WithTimeout(ctx, r.request.Timeout)
	defer cancel()
	var group sync.WaitGroup
	for _, c := range r.batch.Cases {
		if !c.IsAllowed() {
			continue
		}
		c.Result = "" // it has been booted
		group.Go(func() {
			if report, err := r.await(limited, c); err == nil {
				c.Err = r.finish(ctx, c, report)
			} else {
				c.Err = cmp.Or(ctx.Err(), err)
			}
		})
	}
	group.Wait()
	if holders := r.Rollout.Saved().Holders(""); len(holders) > 0 {
		r.Warnf("The wipe image is no longer served, and is still in %s; run this again to finish", strings.Join(holders, ", "))
	}
}

// await returns a host's report, which is empty if the host has powered itself off unheard.
func (r *Run) await(ctx context.Context, c *rollout.Case) (provision.WipeReport, error) {
	client := assisted.NewStatusClient(r.tokens)
	for polls := 1; wait.Sleep(ctx, pollInterval) == nil; polls++ {
		if report := provision.ReadWipeReport(ctx, client, r.HostOf(c.Target), c.Addresses); report.Outcome.Text != "" {
			return report, nil
		}
		if polls%pollsPerPower == 0 && isOff(ctx, c) {
			return provision.WipeReport{}, nil
		}
	}
	return provision.WipeReport{}, hint.Errorf("it has neither reported nor powered off within %v", r.request.Timeout).
		WithHint("its console shows whether it booted the image, and why it stopped; then run this again, or with a longer %s",
			option.Timeout)
}

func isOff(ctx context.Context, c *rollout.Case) (isOff bool) {
	_ = c.Connect(ctx, func(controller rollout.Controller) error { // the next poll asks again
		isOff = controller.Facts().Power == redfish.Off
		return nil
	})
	return isOff
}

// finish powers a host off and ejects the image, whatever it has reported.
func (r *Run) finish(ctx context.Context, c *rollout.Case, report provision.WipeReport) error {
	r.LogWipeReport(c.Label(), report)
	r.keepReport(c, report)
	r.Rollout.Refresh()
	var failure error
	problem, hasFailed := report.Outcome.Problem()
	switch {
	case hasFailed:
		failure = hint.Errorf("%s", problem).WithHint("correct that and run this again, or spare a disk with %s", option.KeepDisks)
	case report.Outcome.Text == "" && time.Since(r.Rollout.Record(c.Target).Time) < lingerTime:
		failure = hint.New("it went off too soon to have been wiped", "see why in its BMC's log, and run this again")
	case report.Outcome.Text == "":
		c.Result = "off, without a report"
		r.Warnf("%s is off, and this machine could not read its report. The image powers a host off only once all its listed disks "+
			"are wiped, so they are, unless someone else did that", c.Label())
	default:
		c.Result = readyForReuse
	}
	batch, err := r.Rollout.Check(ctx, rollout.EndWipe, []*rollout.Target{c.Target})
	if err == nil {
		err = cmp.Or(r.Rollout.EndWipe(ctx, batch, c.Result == readyForReuse), batch.Cases[0].Err)
		c.Power = batch.Cases[0].Power
	}
	r.ReportReaders()
	return errors.Join(failure, err)
}

// keepReport lets the host's own account of the other disks replace the BMC's.
func (r *Run) keepReport(c *rollout.Case, report provision.WipeReport) {
	view := r.views[c]
	if len(report.Lines) > 0 {
		view.Kept = nil
	}
	for _, line := range report.Lines {
		text, _ := line.Problem()
		if i, err := strconv.Atoi(line.Topic); err == nil && i >= 0 && i < len(view.Disks) {
			view.Disks[i].Result = text
		} else {
			view.Kept = append(view.Kept, strings.TrimPrefix(text, "kept: "))
		}
	}
}
