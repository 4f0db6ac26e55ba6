package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

func (a *app) validate() *cobra.Command {
	var strict bool
	command := leaf("validate", "Report every mistake in the input files, without the network", func(context.Context) error {
		assets, err := workflow.Load(a.options)
		if err != nil {
			return err
		}
		found := assets.Diagnostics
		fails := found.HasErrors() || strict && slices.ContainsFunc(found, func(d config.Diagnostic) bool { return d.WillFail })
		var lines []string
		errorCount := 0
		for _, d := range found {
			if d.Severity == config.SeverityError {
				lines, errorCount = append(lines, d.String()), errorCount+1
			} else {
				lines = append(lines, fmt.Sprintf("%s [%s]", d, d.Check))
			}
		}
		if err := a.out.result(map[string]any{"valid": !fails, "diagnostics": append(config.Diagnostics{}, found...)}, lines...); err != nil {
			return err
		}
		if !a.out.isJSON() {
			a.out.log(slog.LevelInfo, fmt.Sprintf("Errors: %d. Warnings: %d.", errorCount, len(found)-errorCount))
		}
		if fails {
			return exitError{code: exitCodeOf(found)}
		}
		return nil
	})
	command.Flags().BoolVar(&strict, "strict", false, "also fail on warnings that say the install will fail")
	return a.out.withFormat(a.withCheckFlags(command))
}
