// Package preflight checks the site before a server boots: DNS, gateways, time, registry, addresses and BMCs.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
	"github.com/bareboot/bareboot/pkg/version"
)

// A probe makes one or more checks. All run at once.
type probe func(context.Context) []status.Check

type checker struct {
	workflow.Options
	site.Spec
	// version is the release's, as far as it is known.
	version version.Version
	network network
	// isOn has the hosts that their BMCs show as running, by boot MAC. They are known once bmcsDone returns.
	isOn     sync.Map
	bmcsDone sync.WaitGroup
}

// Run loads a directory, and checks its site.
func Run(ctx context.Context, options workflow.Options) ([]status.Check, error) {
	assets, err := workflow.Load(options)
	if err != nil {
		return nil, err
	}
	return Check(ctx, assets, assets.Resolve, false)
}

// Check fails on the files' errors, and on their warnings that the install will fail. Otherwise it returns every live check.
// With hasLaunched, hosts may already hold their addresses.
func Check(
	ctx context.Context, assets workflow.Assets, resolve func(context.Context) (workflow.Resolved, error), hasLaunched bool,
) ([]status.Check, error) {
	resolved, releaseErr := resolve(ctx)
	if errors.As(releaseErr, new(*config.Error)) {
		return nil, releaseErr
	}
	spec, err := assets.Inputs.Spec()
	if err != nil {
		return nil, err
	}
	s := &checker{Options: assets.Options, Spec: spec, version: assets.Version(), network: ownNetwork{}}
	warnings := assets.Diagnostics
	if releaseErr == nil {
		s.version = resolved.Release.Version
		warnings = resolved.Warnings
	}
	if err := refuseWillFail(warnings); err != nil {
		return nil, err
	}
	images := func(ctx context.Context) []status.Check { return s.checkImages(ctx, resolved, releaseErr) }
	probes := slices.Concat(
		s.siteProbes(), s.unlessSkipped(workflow.CheckNTP, s.ntpProbes()), s.unlessSkipped(workflow.CheckReleaseImages, []probe{images}))
	if !hasLaunched {
		probes = append(probes, s.unlessSkipped(workflow.CheckAddressInUse, s.addressProbes())...)
	}
	return s.run(ctx, append(probes, s.bmcProbes()...))
}

func refuseWillFail(warnings config.Diagnostics) error {
	failing := slices.DeleteFunc(slices.Clone(warnings), func(d config.Diagnostic) bool { return !d.WillFail })
	if len(failing) == 0 {
		return nil
	}
	var ids []string
	for _, d := range failing {
		ids = append(ids, d.Check)
	}
	slices.Sort(ids)
	return hint.Wrap(willFail{&config.Error{Diagnostics: failing}}, "fix the files, or use "+skipOption(slices.Compact(ids)))
}

func skipOption(ids []string) string { return option.SkipChecks.Is(strings.Join(ids, ",")) }

// siteProbes are about the servers that the hosts cannot do without.
func (s *checker) siteProbes() []probe {
	return slices.Concat(s.unlessSkipped(workflow.CheckDNS, []probe{s.checkDNS}), s.unlessSkipped(workflow.CheckGateway, []probe{s.checkGateways}))
}

func (s *checker) run(ctx context.Context, probes []probe) ([]status.Check, error) {
	found := make([][]status.Check, len(probes))
	var group sync.WaitGroup
	for i, run := range probes {
		group.Go(func() { found[i] = run(ctx) })
	}
	group.Wait()
	return slices.DeleteFunc(slices.Concat(found...), func(c status.Check) bool { return s.Skips(c.ID) }), ctx.Err()
}

// willFail does not repeat the warnings, which have been reported.
type willFail struct{ cause *config.Error }

func (e willFail) Unwrap() error { return e.cause }

func (e willFail) Error() string {
	return fmt.Sprintf("%d of the warnings say that the install will fail", len(e.cause.Diagnostics))
}

func (s *checker) unlessSkipped(id string, probes []probe) []probe {
	if s.Skips(id) {
		return nil
	}
	return probes
}

// ErrFailed means that a live check failed.
var ErrFailed = errors.New("the preflight failed")

// Failure returns ErrFailed if any check failed.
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
	return hint.Wrap(ErrFailed, "fix the failed checks, or skip them with "+skipOption(ids))
}

// subject starts the checks about one thing.
type subject struct{ id, name string }

func (s subject) is(outcome status.Outcome, detail, remedy string) []status.Check {
	return []status.Check{{ID: s.id, Subject: s.name, Outcome: outcome, Detail: detail, Remedy: remedy}}
}

func (s subject) passed(detail string) []status.Check { return s.is(status.CheckPassed, detail, "") }

// because splits an error at its remedy.
func (s subject) because(outcome status.Outcome, err error) []status.Check {
	detail, remedy := hint.Split(err)
	return s.is(outcome, detail, remedy)
}

func fixed(checks []status.Check) probe {
	return func(context.Context) []status.Check { return checks }
}
