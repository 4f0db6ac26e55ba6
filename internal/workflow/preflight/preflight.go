// Package preflight checks the site before a server boots: DNS, gateways, time, registry, addresses and BMCs.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/siteserver"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
	"github.com/bareboot/bareboot/pkg/version"
)

// A probe makes one or more checks. All probes run at once.
type probe func(context.Context) []status.Check

type checker struct {
	workflow.Options
	site.Spec
	// version is the release's, as far as it is known.
	version version.Version
	// resolved is zero if releaseErr is set.
	resolved   workflow.Resolved
	releaseErr error
	// repositories are those that the hosts pull from, before any mirror.
	repositories []string
	network      network
	// bundle is nil unless the hosts pull from it, and bundled is the release there.
	bundle  *bundle.Bundle
	bundled bundle.Release

	// poweredOn has the boot MAC of each host whose BMC shows it as on. It is complete once bmcsDone returns.
	poweredOn sync.Map
	// tooSmallForMaster likewise has those whose BMC shows less than a master needs.
	tooSmallForMaster sync.Map
	bmcsDone          sync.WaitGroup
}

// Run loads a directory, and checks its site.
func Run(ctx context.Context, options workflow.Options) ([]status.Check, error) {
	assets, err := workflow.Load(options)
	if err != nil {
		return nil, err
	}
	// They are checked as the hosts will find them.
	if !assets.Diagnostics.HasErrors() {
		if assets, err = assets.WithRegistry(ctx); err != nil {
			return nil, err
		}
		services, err := siteserver.Start(ctx, assets)
		if err != nil {
			return nil, err
		}
		defer services.Close()
		if len(services.Services) > 0 {
			assets.Infof("Running the site's %s for these checks", services.Names())
		}
	}
	return Check(ctx, assets, assets.Resolve, false)
}

// Check fails on the files' errors, and on their warnings that the install will fail. Otherwise it returns every live check.
// With hasLaunched, hosts may already use their addresses.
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
	c := &checker{
		Options: assets.Options, Spec: spec, version: assets.Version(),
		resolved: resolved, releaseErr: releaseErr, network: localNetwork{},
	}
	if spec.Server().HasRegistry && releaseErr == nil {
		c.bundle = assets.Supplies.Bundle
		c.bundled, _ = assets.BundledRelease() // it has been resolved
	}
	warnings := assets.Diagnostics
	if repository := assets.Repository(); repository != "" {
		c.repositories = []string{repository}
	}
	if releaseErr == nil {
		c.repositories = nil
		for _, image := range resolved.Release.HostImages() {
			if repository := pullspec.Repository(image); repository != "" && !slices.Contains(c.repositories, repository) {
				c.repositories = append(c.repositories, repository)
			}
		}
		c.version = resolved.Release.Version
		warnings = resolved.Warnings
	}
	if err := refuseWillFail(warnings); err != nil {
		return nil, err
	}
	checks, err := c.run(ctx, c.probes(hasLaunched))
	return append(checkPlaceholders(warnings, hasLaunched), checks...), err
}

// probes lists every probe that is not skipped, in the order of the report.
func (c *checker) probes(hasLaunched bool) (probes []probe) {
	add := func(id string, more ...probe) {
		if !c.Skips(id) {
			probes = append(probes, more...)
		}
	}
	add(workflow.CheckDNS, c.checkDNS)
	if !c.Skips(workflow.CheckDNS) { // who skips that wants the hosts' servers left alone
		add(workflow.CheckRegistryDNS, c.checkRegistryNames)
	}
	add(workflow.CheckGateway, c.checkGateways)
	add(workflow.CheckNTP, c.ntpProbes()...)
	add(workflow.CheckTang, c.tangProbes()...)
	add(workflow.CheckReleaseImages, c.checkRelease)
	if !hasLaunched {
		add(workflow.CheckBundle, c.checkBundle)
		add(workflow.CheckAddressInUse, c.addressProbes()...)
	}
	// One session with a BMC serves several checks, so run drops those that are skipped.
	return slices.Concat(probes, c.bmcProbes(), []probe{c.checkEnoughMasters})
}

func (c *checker) run(ctx context.Context, probes []probe) ([]status.Check, error) {
	results := make([][]status.Check, len(probes))
	var group sync.WaitGroup
	for i, probe := range probes {
		group.Go(func() { results[i] = probe(ctx) })
	}
	group.Wait()
	isSkipped := func(check status.Check) bool { return c.Skips(check.ID) }
	return slices.DeleteFunc(slices.Concat(results...), isSkipped), ctx.Err()
}

// checkPlaceholders does not stop the live checks, since they are what someone who tries an example wants to see.
// The example's SSH key fails too: without a login, a host that stalls cannot be repaired. Once hosts run with it, that is too late.
func checkPlaceholders(warnings config.Diagnostics, hasLaunched bool) (checks []status.Check) {
	for _, d := range warnings {
		about := subject{workflow.CheckPlaceholder, d.Field + " in " + d.File}
		detail := strings.ReplaceAll(d.Message, "; ", ": ")
		switch {
		case d.Check != about.id:
		case d.WillFail || !hasLaunched && strings.Contains(strings.ToLower(d.Field), "ssh"):
			checks = append(checks, about.failed(detail, d.Remedy)...)
		default:
			checks = append(checks, about.warning(detail, d.Remedy)...)
		}
	}
	return checks
}

func refuseWillFail(warnings config.Diagnostics) error {
	failing := slices.DeleteFunc(slices.Clone(warnings), func(d config.Diagnostic) bool {
		return !d.WillFail || d.Check == workflow.CheckPlaceholder
	})
	if len(failing) == 0 {
		return nil
	}
	var ids []string
	for _, d := range failing {
		ids = append(ids, d.Check)
	}
	slices.Sort(ids)
	return hint.Wrap(willFailError{&config.Error{Diagnostics: failing}}, "fix the files, or use "+skipOption(slices.Compact(ids)))
}

// willFailError does not repeat the warnings, which have been reported.
type willFailError struct{ cause *config.Error }

func (e willFailError) Unwrap() error { return e.cause }

func (e willFailError) Error() string {
	return fmt.Sprintf("%d of the warnings say that the install will fail", len(e.cause.Diagnostics))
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

func skipOption(ids []string) string { return option.SkipChecks.Is(strings.Join(ids, ",")) }
