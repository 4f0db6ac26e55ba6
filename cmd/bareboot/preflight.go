package main

import (
	"cmp"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/preflight"
	"github.com/bareboot/bareboot/pkg/status"
)

func (a *app) preflight() *cobra.Command {
	var showsAll bool
	command := &cobra.Command{
		Use:   "preflight",
		Short: "Check the files, DNS, NTP, the registry, the addresses and the BMCs",
		Long: `Check the files as "validate --strict" does, and then the site: DNS, gateways, NTP, the
registry, the hosts' addresses, and through its BMC each server's MACs, links, disks,
TPM, CPUs and memory. It changes nothing.

Each check is passed, warning, failed, or not checked if this machine cannot find out.
Only a failed check fails the command. "create cluster" runs the same checks.`,
		Example: `  bareboot agent preflight --release 4.20.2
  bareboot agent preflight --release 4.20.2 --all
  bareboot agent preflight --release 4.20.2 --skip-check dns,gateway`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.runPreflight(command, showsAll) },
	}
	command.Flags().BoolVar(&showsAll, "all", false, "show every check in full, including those that passed")
	return withFlags(command, a.resolveFlags, a.outputFlag)
}

func (a *app) runPreflight(command *cobra.Command, showsAll bool) error {
	checks, err := preflight.Run(command.Context(), a.options)
	if err != nil {
		return err
	}
	failure := preflight.Failure(checks)
	result := map[string]any{"passed": failure == nil, "checks": append([]status.Check{}, checks...)}
	return cmp.Or(a.out.result(result, a.out.checkReport(checks, showsAll)...), failure)
}

func (a *app) showChecks(checks []status.Check) {
	a.checks = checks
	level := slog.LevelInfo
	if preflight.Failure(checks) != nil {
		level = slog.LevelError
	}
	a.out.log(level, strings.Join(a.out.checkReport(checks, a.out.shows(slog.LevelDebug)), "\n"))
}
