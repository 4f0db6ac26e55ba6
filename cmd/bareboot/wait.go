package main

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/agent"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/pkg/status"
)

// The sums of openshift-install's timeouts.
const (
	bootstrapTimeout = 60 * time.Minute
	installTimeout   = 150 * time.Minute
)

func (a *app) waitFor() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait-for",
		Short: "Follow the install",
		Long: `Follow the install of hosts that booted this directory's image.

These commands change no server, and can be stopped and run again at any time.`,
		Example: `  bareboot agent wait-for install-complete`,
	}
	return group(command, a.waitForBootstrap(), a.waitForInstall())
}

func (a *app) waitForBootstrap() *cobra.Command {
	command := &cobra.Command{
		Use:   "bootstrap-complete",
		Short: "Wait until the control plane runs on its own",
		Long: `Wait until the control plane runs on its own, and show each host's progress and failing checks.

The exit code is 5 if the bootstrap fails or times out.`,
		Example: `  bareboot agent wait-for bootstrap-complete`,
	}
	return a.waitsFor(command, status.Bootstrapped, bootstrapTimeout)
}

func (a *app) waitForInstall() *cobra.Command {
	command := &cobra.Command{
		Use:   "install-complete",
		Short: "Wait until the cluster is installed",
		Long: `Wait until the cluster is installed, add its ingress CA to auth/kubeconfig, and print the
console's URL.

After a failure or a timeout, the exit code is 5 during the bootstrap, 6 after it, and 7 if
only the operators have not settled.`,
		Example: `  bareboot agent wait-for install-complete --timeout 3h`,
	}
	return a.waitsFor(command, status.Installed, installTimeout)
}

// waitsFor makes a command wait for a phase.
func (a *app) waitsFor(command *cobra.Command, goal status.Phase, timeout time.Duration) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		report, err := install.Wait(command.Context(), a.options, goal, timeout, a.out.newFollower().onPoll)
		if err != nil {
			return a.printFailed(err)
		}
		if goal == status.Bootstrapped {
			return a.out.result(report, "The bootstrap is complete.")
		}
		configure.RemindOfWork(a.options)
		return a.printInstalled(report)
	}
	timeoutFlag(command.Flags(), &timeout, timeout, "waiting")
	return withFlags(command, a.outputFlag)
}

// printFailed returns err, after printing the last report if the output is JSON.
func (a *app) printFailed(err error) error {
	if failed, ok := errors.AsType[*status.Error](err); ok && a.out.isJSON() {
		return errors.Join(err, a.out.result(failed.Report))
	}
	return err
}

const completeMessage = "The install is complete."

// completion names the hosts that an installed cluster still lacks, if there are any.
func completion(report status.Report) string {
	for _, problem := range report.Problems {
		if problem.ID == monitor.MissingHostsProblem {
			return "The cluster is installed, but " + problem.String() + "."
		}
	}
	return completeMessage
}

func (a *app) printInstalled(report status.Report) error {
	access, err := agent.Credentials(a.options.Dir)
	if err != nil {
		return err
	}
	lines := []string{completion(report), "Kubeconfig: " + access.Kubeconfig}
	if report.ConsoleURL == "" {
		a.out.warnf("the cluster has no console route")
		return a.out.result(report, lines...)
	}
	passwordFile := filepath.Join(filepath.Dir(access.Kubeconfig), "kubeadmin-password")
	lines = append(lines, "Console: "+report.ConsoleURL, "Log in as kubeadmin, with the password in "+passwordFile)
	return a.out.result(report, lines...)
}
