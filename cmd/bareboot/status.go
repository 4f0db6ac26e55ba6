package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/agent"
	"github.com/bareboot/bareboot/internal/workflow/gather"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/pkg/status"
)

func (a *app) status() *cobra.Command {
	var withExitCode bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the current state of the install",
		Long: `Show the current state of the install: each host, the hosts that have not appeared, and each
failing check with a remedy. It also names a disk hint that fits no disk, a host with an
unknown MAC, and what the hosts report before they can register.

The exit code is 1 if neither the rendezvous host nor Kubernetes answers. With --exit-code,
it is 5 if the install has failed.`,
		Example: `  bareboot agent status
  bareboot agent status --output json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.printStatus(command.Context(), withExitCode) },
	}
	command.Flags().BoolVar(&withExitCode, "exit-code", false, "exit with 5 if the install has failed")
	return withFlags(command, a.outputFlag)
}

func (a *app) printStatus(ctx context.Context, withExitCode bool) error {
	report, err := install.Status(ctx, a.options)
	if err != nil {
		return err
	}
	if err := a.out.result(report, a.out.reportLines(report)...); err != nil {
		return err
	}
	if report.Phase == status.Unreachable {
		return exitError{code: exitFailure}
	}
	if report.Phase == status.Failed && withExitCode {
		return exitError{code: exitBootstrap}
	}
	return nil
}

func (a *app) credentials() *cobra.Command {
	command := &cobra.Command{
		Use:   "credentials",
		Short: "Print the cluster's URLs, kubeconfig path and kubeadmin password",
		Long: `Print the cluster's URLs, the path of its kubeconfig, and the kubeadmin password in clear text.

It needs no network, and works as soon as an image is built.`,
		Example: `  bareboot agent credentials`,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.printAccess() },
	}
	return withFlags(command, a.outputFlag)
}

func (a *app) printAccess() error {
	access, err := agent.Credentials(a.options.Dir)
	if err != nil {
		return err
	}
	return a.out.reveal(access, align([][]string{
		{"API:", access.APIURL},
		{"Console:", access.ConsoleURL},
		{"Kubeconfig:", access.Kubeconfig},
		{"User:", access.Username},
		{"Password:", string(access.Password)},
	})...)
}

func (a *app) gather() *cobra.Command {
	ssh := gather.SSH{AgentSocket: os.Getenv("SSH_AUTH_SOCK")}
	var withBMCs bool
	command := &cobra.Command{
		Use:   "gather",
		Short: "Collect the logs of the service and the hosts in one archive",
		Long: `Collect the logs of the assisted service and, over SSH, of every host in one archive.

It also takes the log that bareboot's long commands keep. Secrets are masked. The archive is
written to the asset directory, and lists what could not be collected.

With --bmc it also records the replies of each BMC in bmc.yaml, which is then the only file that
it needs. It changes no server. The recordings, in the archive's bmc/, have pseudonyms for serial
numbers, addresses and names. The rest of the archive has the real ones.`,
		Example: `  bareboot agent gather
  bareboot agent gather --key ~/.ssh/id_ed25519 --host 192.168.111.23
  bareboot agent gather --bmc`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			path, err := gather.Write(command.Context(), a.options, ssh, withBMCs)
			if path == "" {
				return err
			}
			return cmp.Or(a.printFiles([]string{path}, nil), err)
		},
	}
	command.Flags().StringArrayVar(&ssh.Keys, "key", nil, "a private SSH key `file` (default: the SSH agent's keys and those in ~/.ssh)")
	command.Flags().StringSliceVar(&ssh.Hosts, "host", nil, "the `address` of an additional host")
	command.Flags().BoolVar(&withBMCs, "bmc", false, "add a redacted recording of each BMC's replies, for a bug report")
	return withFlags(command, a.outputFlag)
}
