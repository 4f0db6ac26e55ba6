package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/workflow/configure"
)

func (a *app) cluster() *cobra.Command {
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Configure or upgrade a running cluster",
		Long: `Change a running cluster. These commands use auth/kubeconfig, unless you name another, and
refuse a cluster that is not this directory's.`,
		Example: `  bareboot cluster configure --dry-run`,
	}
	return group(command, a.clusterConfigure(), a.clusterUpgrade())
}

func (a *app) clusterConfigure() *cobra.Command {
	var request configure.Request
	target := &kubeTarget{app: a}
	command := &cobra.Command{
		Use:   "configure",
		Short: "Apply the node labels, the operators and the manifests of post-install/",
		Long: `Apply the node labels and the operators of bareboot.yaml, wait for the operators, and apply the
manifests of post-install/. "create cluster" ends with the same step.

It applies on the server, so it can run again at any time, and changes only what differs. It
waits for a kind or a namespace that is not there yet. It deletes no object. In a directory
that names no cluster, it shows the kubeconfig's and asks for confirmation.`,
		Example: `  bareboot cluster configure --dry-run
  bareboot cluster configure --kubeconfig admin.kubeconfig --timeout 1h`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			request.Confirm = func(cluster string) error {
				if a.isConfirmed {
					return nil
				}
				return a.prompt(command.Context(), "This gives cluster "+cluster+" the labels, operators and manifests of this directory.")
			}
			items, err := configure.Run(command.Context(), a.options, target.connect, request)
			if items == nil {
				return err
			}
			if len(items) == 0 {
				a.out.infof("Nothing to do: there are no labels, no operators and no manifests in post-install/")
			}
			rows := [][]string{{"RESULT", "OBJECT"}}
			for _, item := range items {
				if request.IsDryRun {
					item.Result += " (dry run)"
				}
				rows = append(rows, []string{item.Result, strings.TrimSuffix(item.Object+": "+item.Detail, ": ")})
			}
			return cmp.Or(a.out.result(map[string]any{"objects": items, "dryRun": request.IsDryRun}, a.out.table(rows)...), err)
		},
	}
	return withFlags(command, configureFlags(&request), a.yesFlag, target.kubeFlags, a.outputFlag)
}

func configureFlags(request *configure.Request) func(*pflag.FlagSet) {
	return func(flags *pflag.FlagSet) {
		dryRunFlag(flags, &request.IsDryRun)
		timeoutFlag(flags, &request.Timeout, configure.DefaultTimeout, "waiting")
	}
}
