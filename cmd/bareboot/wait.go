package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/agent"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/gather"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/pkg/status"
)

// The sums of openshift-install's limits.
const (
	bootstrapTimeout = 60 * time.Minute
	installTimeout   = 150 * time.Minute
)

func (a *app) waitFor() *cobra.Command {
	return group("wait-for", "Follow the install",
		a.waiter("bootstrap-complete", "Wait until the control plane runs on its own", status.Bootstrapped, bootstrapTimeout),
		a.waiter("install-complete", "Wait until the cluster is installed", status.Installed, installTimeout),
	)
}

// withTimeout takes zero for no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

func (a *app) waiter(name, summary string, goal status.Phase, timeout time.Duration) *cobra.Command {
	command := leaf(name, summary, func(ctx context.Context) error {
		limited, cancel := withTimeout(ctx, timeout)
		defer cancel()
		report, err := install.Wait(limited, a.options, goal, (&follower{out: a.out}).onPoll)
		if err != nil {
			return a.printFailed(err)
		}
		if goal == status.Bootstrapped {
			return a.out.result(report, "The bootstrap is complete.")
		}
		return a.printInstalled(report)
	})
	command.Flags().DurationVar(&timeout, "timeout", timeout, "give up after this long; 0 for never")
	return a.out.withFormat(command)
}

// printFailed returns err, after giving a reader of JSON the last report.
func (a *app) printFailed(err error) error {
	if failed, ok := errors.AsType[*status.Error](err); ok && a.out.isJSON() {
		return errors.Join(err, a.out.result(failed.Report))
	}
	return err
}

const isComplete = "The install is complete."

// completion does not hide the hosts that the cluster still lacks.
func completion(report status.Report) string {
	for _, problem := range report.Problems {
		if problem.ID == monitor.MissingHostsProblem {
			return "The cluster is installed, but " + problem.String() + "."
		}
	}
	return isComplete
}

func (a *app) printInstalled(report status.Report) error {
	access, err := agent.Credentials(a.options.Dir)
	if err != nil {
		return err
	}
	lines := []string{completion(report), "Kubeconfig: " + access.Kubeconfig}
	if report.ConsoleURL == "" {
		a.out.log(slog.LevelWarn, "warning: the cluster has no console route")
		return a.out.result(report, lines...)
	}
	return a.out.result(report, append(lines, "Console: "+report.ConsoleURL,
		"Log in as kubeadmin, with the password in "+filepath.Join(filepath.Dir(access.Kubeconfig), "kubeadmin-password"))...)
}

func (a *app) status() *cobra.Command {
	return a.out.withFormat(leaf("status", "Take one look at the install", func(ctx context.Context) error {
		report, err := install.Status(ctx, a.options)
		if err == nil {
			err = a.out.result(report, reportLines(report)...)
		}
		if err == nil && report.Phase == status.Unreachable {
			return exitError{code: exitFailure}
		}
		return err
	}))
}

func (a *app) credentials() *cobra.Command {
	return a.out.withFormat(leaf("credentials", "Print the cluster's URLs, kubeconfig path and kubeadmin password", func(context.Context) error {
		return a.printAccess()
	}))
}

func (a *app) printAccess() error {
	access, err := agent.Credentials(a.options.Dir)
	if err != nil {
		return err
	}
	return a.out.reveal(access, table([][]string{
		{"API:", access.APIURL}, {"Console:", access.ConsoleURL}, {"Kubeconfig:", access.Kubeconfig}, {"User:", access.Username}, {"Password:", string(access.Password)},
	})...)
}

func (a *app) gather() *cobra.Command {
	ssh := gather.SSH{AgentSocket: os.Getenv("SSH_AUTH_SOCK")}
	command := a.creator("gather", "Collect the logs of the service and of every host in one archive, without secrets",
		oneFile(func(ctx context.Context, options workflow.Options) (string, error) {
			return gather.Write(ctx, options, ssh)
		}))
	command.Flags().StringArrayVar(&ssh.Keys, "key", nil, "a private SSH key `file` (default: the SSH agent's and those in ~/.ssh)")
	command.Flags().StringSliceVar(&ssh.Hosts, "host", nil, "the `address` of one more host")
	return command
}
