// Some BMCs have a certificate with a negative serial number, which Go would not even parse.
//go:debug x509negativeserial=1

// Command bareboot installs OpenShift and OKD on physical servers.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

func main() { os.Exit(run()) }

func run() int {
	a := newApp()
	err := a.root().ExecuteContext(a.interrupts.context())
	a.out.endLive()
	return a.out.fail(err)
}

// app holds what the flags set.
type app struct {
	out         *output
	options     workflow.Options
	boot        provision.Options
	isConfirmed bool
	interrupts  interrupts
	// checks are those of this run's preflight.
	checks []status.Check
}

func newApp() *app {
	a := &app{}
	a.out = newOutput(func() []string { return redact.InDirectory(a.options.Dir, os.Getenv) })
	a.interrupts.out = a.out
	a.options = workflow.Options{Getenv: os.Getenv, Logger: a.out.logger(), OnDiagnostic: a.out.diagnostic, OnDownload: a.out.download}
	return a
}

func (a *app) root() *cobra.Command {
	root := group("bareboot", "Install OpenShift and OKD on physical servers",
		group("agent", "Install a cluster from install-config.yaml and agent-config.yaml",
			a.discover(), a.validate(), a.preflight(), a.create(), a.inspect(), a.serve(), a.bootHosts(), a.eject(),
			a.waitFor(), a.status(), a.credentials(), a.gather(), a.destroy(),
		),
		a.nodeImage(), a.cache(), a.schema(), a.version(),
	)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.PersistentFlags().StringVar(&a.options.Dir, "dir", ".", "the asset `directory`")
	root.PersistentFlags().Var(&a.out.level, "log-level", "debug, info, warn or error")
	return root
}

// group is a command that only holds others. Without this, cobra takes a misspelt one for success.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: summary, SuggestionsMinimumDistance: 2, Args: cobra.ArbitraryArgs, RunE: func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return command.Help()
		}
		remedy := fmt.Sprintf("see `%s --help`", command.CommandPath())
		if near := command.SuggestionsFor(args[0]); len(near) > 0 {
			remedy = "did you mean " + strings.Join(near, " or ") + "?"
		}
		return fmt.Errorf("unknown command %q for %q; %s", args[0], command.CommandPath(), remedy)
	}}
	command.AddCommand(commands...)
	return command
}

// leaf is a command without arguments.
func leaf(name, summary string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return run(command.Context()) }}
}
