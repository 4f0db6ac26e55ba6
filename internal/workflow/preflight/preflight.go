// Package preflight checks the site before a server boots: DNS, gateways, time, registry, addresses and BMCs.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/workflow/build"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// A probe makes one or more checks. All run at once.
type probe func(context.Context) []status.Check

type site struct {
	*build.Plan
	network network
	// hasLaunched is set once hosts may hold their addresses.
	hasLaunched bool
	// isOn has the hosts that their BMCs show as running, by first MAC. They are known once bmcsDone returns.
	isOn     sync.Map
	bmcsDone sync.WaitGroup
}

// Run stops on the files' errors, and on their warnings that the install will fail. It then returns every live check.
func Run(ctx context.Context, plan *build.Plan, hasLaunched bool) ([]status.Check, error) {
	releaseErr := plan.Complete(ctx)
	if errors.As(releaseErr, new(*config.Error)) {
		return nil, releaseErr
	}
	if failing := slices.DeleteFunc(slices.Clone(plan.Diagnostics), func(d config.Diagnostic) bool { return !d.WillFail }); len(failing) > 0 {
		var ids []string
		for _, d := range failing {
			ids = append(ids, d.Check)
		}
		slices.Sort(ids)
		return nil, willFail{&config.Error{Diagnostics: failing}, slices.Compact(ids)}
	}
	s := &site{Plan: plan, network: ownNetwork{}, hasLaunched: hasLaunched}
	images := func(ctx context.Context) []status.Check { return s.checkImages(ctx, releaseErr) }
	return s.run(ctx, slices.Concat(s.siteProbes(), s.unlessSkipped("ntp", s.ntpProbes()),
		s.unlessSkipped("release-images", []probe{images}), s.unlessSkipped("address-in-use", s.addressProbes()), s.bmcProbes()))
}

// siteProbes are about the servers that the hosts cannot do without.
func (s *site) siteProbes() []probe {
	return slices.Concat(s.unlessSkipped("dns", []probe{s.checkDNS}), s.unlessSkipped("gateway", []probe{s.checkGateways}))
}

func (s *site) run(ctx context.Context, probes []probe) ([]status.Check, error) {
	found := make([][]status.Check, len(probes))
	var group sync.WaitGroup
	for i, run := range probes {
		group.Go(func() { found[i] = run(ctx) })
	}
	group.Wait()
	return slices.DeleteFunc(slices.Concat(found...), func(c status.Check) bool { return slices.Contains(s.SkipChecks, c.ID) }), ctx.Err()
}

// willFail does not repeat the warnings, which the plan has passed on.
type willFail struct {
	cause *config.Error
	ids   []string
}

func (e willFail) Unwrap() error { return e.cause }

func (e willFail) Error() string {
	return fmt.Sprintf("%d of the warnings say that the install will fail; correct the files, or give --skip-check %s", len(e.cause.Diagnostics), strings.Join(e.ids, ","))
}

func (s *site) unlessSkipped(id string, probes []probe) []probe {
	if slices.Contains(s.SkipChecks, id) {
		return nil
	}
	return probes
}

// Failure returns an error if any check failed.
func Failure(checks []status.Check) error {
	var ids []string
	for _, check := range checks {
		if check.Outcome == status.CheckFailed && !slices.Contains(ids, check.ID) {
			ids = append(ids, check.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return fmt.Errorf("the preflight failed; correct what it names, or where you know better give --skip-check %s", strings.Join(ids, ","))
}

// subject starts the checks about one thing.
type subject struct{ id, name string }

func (s subject) is(outcome status.Outcome, detail, remedy string) []status.Check {
	return []status.Check{{ID: s.id, Subject: s.name, Outcome: outcome, Detail: detail, Remedy: remedy}}
}

func (s subject) passed(detail string) []status.Check { return s.is(status.CheckPassed, detail, "") }

// because splits an error at its remedy.
func (s subject) because(outcome status.Outcome, err error) []status.Check {
	detail, remedy, _ := strings.Cut(err.Error(), "; ")
	return s.is(outcome, detail, remedy)
}

func fixed(checks []status.Check) probe {
	return func(context.Context) []status.Check { return checks }
}
