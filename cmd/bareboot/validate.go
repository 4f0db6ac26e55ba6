package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

func (a *app) validate() *cobra.Command {
	var strict bool
	command := &cobra.Command{
		Use:   "validate",
		Short: "Report every problem in the input files, without the network",
		Long: `Report every problem in the input files, with its line and a remedy. It needs no network.
The files are those of an install, or nodes-config.yaml, or both.

An error stops a build. A warning says whether the install will fail, may fail or goes ahead,
and ends with the id that --skip-check takes. Without a release, the newest rules apply.`,
		Example: `  bareboot agent validate
  bareboot agent validate --release 4.20.2 --strict --output json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			found, err := workflow.Validate(a.options)
			if err != nil {
				return err
			}
			return a.printDiagnostics(found, strict)
		},
	}
	command.Flags().BoolVar(&strict, "strict", false, strictUsage)
	return withFlags(command, a.releaseFlag, a.bundleFlag, a.skipCheckFlag, a.outputFlag)
}

const strictUsage = "also fail on warnings that say the install will fail"

// diagnosticLine ends a warning with the id that skips it.
func diagnosticLine(d config.Diagnostic) string {
	if d.Severity == config.SeverityError {
		return d.String()
	}
	return fmt.Sprintf("%s [%s]", d, d.Check)
}

func diagnosticCounts(found config.Diagnostics) string {
	errorCount := 0
	for _, d := range found {
		if d.Severity == config.SeverityError {
			errorCount++
		}
	}
	return fmt.Sprintf("Errors: %d. Warnings: %d.", errorCount, len(found)-errorCount)
}

func (a *app) printDiagnostics(found config.Diagnostics, strict bool) error {
	var lines []string
	fails := found.HasErrors()
	for _, d := range found {
		fails = fails || strict && d.WillFail
		lines = append(lines, diagnosticLine(d))
	}
	result := map[string]any{"valid": !fails, "diagnostics": append(config.Diagnostics{}, found...)}
	if err := a.out.result(result, lines...); err != nil {
		return err
	}
	if !a.out.isJSON() {
		a.out.infof("%s", diagnosticCounts(found))
	}
	if fails {
		return exitError{code: exitCodeOf(found)}
	}
	return nil
}
