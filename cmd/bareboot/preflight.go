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
	command := &cobra.Command{
		Use:   "preflight",
		Short: "Check the files, DNS, NTP, the registry, the addresses and the BMCs",
		Long: `Check the files as "validate --strict" does, and then the site: DNS, gateways, NTP, the
registry, the hosts' addresses and the BMCs. It changes nothing.

Each check is passed, warning, failed, or not checked if this machine cannot find out.
Only a failed check fails the command. "create cluster" runs the same checks.`,
		Example: `  bareboot agent preflight --release 4.20.2
  bareboot agent preflight --release 4.20.2 --skip-check dns,gateway`,
		Args: cobra.NoArgs,
		RunE: a.runPreflight,
	}
	return withFlags(command, a.resolveFlags, a.outputFlag)
}

func (a *app) runPreflight(command *cobra.Command, _ []string) error {
	checks, err := preflight.Run(command.Context(), a.options)
	if err != nil {
		return err
	}
	failure := preflight.Failure(checks)
	result := map[string]any{"passed": failure == nil, "checks": append([]status.Check{}, checks...)}
	return cmp.Or(a.out.result(result, checkLines(checks)...), failure)
}

func (a *app) showChecks(checks []status.Check) {
	a.checks = checks
	level := slog.LevelInfo
	if preflight.Failure(checks) != nil {
		level = slog.LevelError
	}
	a.out.log(level, strings.Join(checkLines(checks), "\n"))
}

func checkLines(checks []status.Check) []string {
	rows := [][]string{{"CHECK", "OF", "RESULT", "DETAIL"}}
	for _, check := range checks {
		detail := status.Problem{Message: check.Detail, Remedy: check.Remedy}.String()
		rows = append(rows, []string{check.ID, check.Subject, string(check.Outcome), oneLine(detail)})
	}
	return align(rows)
}
