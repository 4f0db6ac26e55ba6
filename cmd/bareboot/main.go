// Some BMCs have a certificate with a negative serial number, which Go would not even parse.
//go:debug x509negativeserial=1

// Command bareboot installs OpenShift and OKD on physical servers.
package main

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

func main() { os.Exit(run()) }

func run() int {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // Go's default would keep as much garbage as there is data
	}
	a := newApp()
	root, args := a.root(), spellOutFormat(os.Args[1:])
	root.SetArgs(args)
	err := root.ExecuteContext(a.interrupts.context())
	a.out.endLive()
	if err != nil {
		a.out.findFormat(args)
	}
	return a.out.finish(err)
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
	// step is the one that began last.
	step status.Step
}

func newApp() *app {
	a := &app{}
	a.out = newOutput(func() []string { return redact.InDirectory(a.options.Dir, os.Getenv) })
	a.interrupts.out = a.out
	a.options = workflow.Options{
		Getenv:       os.Getenv,
		Logger:       a.out.logger(),
		OnDiagnostic: a.out.diagnostic,
		OnDownload:   a.out.download,
	}
	return a
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "bareboot",
		Short: "Install OpenShift and OKD on physical servers",
		Long: `Install OpenShift and OKD on physical servers.

bareboot works in an asset directory that holds install-config.yaml and agent-config.yaml.
It checks them, builds the boot media, boots the servers by Redfish, and follows the install.
A server that boots one of its images is erased.`,
		Example: `  # From a sheet of servers and their BMCs.
  bareboot init --hosts hosts.csv
  bareboot agent create cluster

  # From your two files, with a USB drive.
  bareboot agent create image --release 4.20.2
  bareboot agent wait-for install-complete`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(command *cobra.Command, args []string) {
			a.openLogFile(command)
			a.warnOfHiddenFlags(command, args)
		},
	}
	root.PersistentFlags().StringVar(&a.options.Dir, "dir", ".", "the asset `directory`")
	root.PersistentFlags().Var(&a.out.level, "log-level",
		"the `level` of logging: debug, info, warn or error; debug also shows each HTTP request")
	root.SetFlagErrorFunc(flagError)
	root.SetHelpFunc(printHelp)
	root.SetUsageFunc(printUsage)
	job(root, "Prepare a site", a.initialize(), a.release(), a.bundle(), a.site())
	job(root, "Install", a.agent(), a.fleet())
	job(root, "Change a running cluster", a.nodeImage(), a.node(), a.cluster())
	group(root, a.cache(), a.schema(), a.version())
	addBuiltinCommands(root)
	return root
}

func (a *app) agent() *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Check, install, repair or destroy one cluster",
		Long: `Install a cluster from install-config.yaml and agent-config.yaml.

These commands replace "openshift-install agent". With BMCs, "create cluster" does the whole
install. Without them, boot the hosts from the ISO of "create image", and run "wait-for".`,
		Example: `  bareboot agent create image --release 4.20.2
  bareboot agent wait-for install-complete`,
	}
	job(command, "Prepare", a.discover(), a.validate(), a.preflight())
	job(command, "Build and boot", a.create(), a.inspect(), a.serve(), a.bootHosts(), a.eject())
	job(command, "Follow and repair", a.waitFor(), a.status(), a.apply(), a.gather())
	job(command, "After the install", a.credentials(), a.destroy())
	return command
}
