package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow/removenode"
	"github.com/bareboot/bareboot/internal/workflow/wipe"
	"github.com/bareboot/bareboot/pkg/status"
)

const wipeWarning = "This erases the disks that are listed, and cannot be undone."

// removalFlags holds what `destroy cluster` and `node remove` share.
type removalFlags struct {
	*app
	wipes, isDryRun bool
	keepDisks       []string
	timeout         time.Duration
}

func (r *removalFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&r.wipes, "wipe", false, "erase the local disks too, by booting an image that does only that")
	flags.StringSliceVar(&r.keepDisks, "keep-disk", nil, "with --wipe, spare the disk with this `serial` number or WWN")
	dryRunFlag(flags, &r.isDryRun)
	timeoutFlag(flags, &r.timeout, wipe.DefaultTimeout, "each wait")
	r.serveFlags(flags)
	r.baseISOFlag(flags)
	r.bundleFlag(flags)
	r.skipCheckFlag(flags)
	r.confirmFlags(flags)
	r.outputFlag(flags)
}

// wipeRequest is nil without --wipe.
func (r *removalFlags) wipeRequest(command *cobra.Command) *wipe.Request {
	if !r.wipes {
		r.warnIfPassed(command, "without --wipe", slices.Concat(serveFlagNames, []string{"keep-disk", "base-iso", "bundle"})...)
		return nil
	}
	return &wipe.Request{KeepDisks: r.keepDisks, Timeout: r.timeout}
}

// diskLines has a row for each disk of a wipe, and for each that is kept.
func (o *output) diskLines(servers []status.Server) []string {
	rows := [][]string{{"HOST", "DISK TO WIPE", "SIZE", "RESULT"}}
	var kept []string
	for _, s := range servers {
		if s.Wipe == nil || s.Disk != "" {
			continue
		}
		for _, disk := range s.Wipe.Disks {
			size := "not listed by the BMC"
			if disk.Bytes > 0 {
				size = fmt.Sprint(disk.Bytes/1e9, " GB")
			}
			rows = append(rows, []string{s.Host, disk.ID, size, disk.Result})
		}
		for _, text := range s.Wipe.Kept {
			kept = append(kept, o.wrap(s.Host+" keeps "+text)...)
		}
	}
	if len(rows) == 1 {
		return kept
	}
	return slices.Concat([]string{""}, o.table(rows), kept)
}

func (a *app) node() *cobra.Command {
	command := &cobra.Command{
		Use:     "node",
		Short:   "Remove a node from a running cluster",
		Long:    `Remove a worker from a running cluster. "node-image" adds one.`,
		Example: `  bareboot node remove worker-0 --dry-run`,
	}
	return group(command, a.removeNode())
}

func (a *app) removeNode() *cobra.Command {
	flags, target, skipsPowerOff := &removalFlags{app: a}, &kubeTarget{app: a}, false
	command := &cobra.Command{
		Use:   "remove NAME",
		Short: "Drain a worker, power it off and delete it; --wipe erases its disks",
		Long: `Drain a worker, power its server off, and delete its Node, Machine and BareMetalHost. Only
--wipe erases its disks.

It shows the steps and what would be lost, and asks for confirmation. The drain waits for
PodDisruptionBudgets. A control-plane node is refused. Run it again to resume.`,
		Example: `  bareboot node remove worker-0 --dry-run
  bareboot node remove worker-0 --wipe`,
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) != 1 {
				return hint.New("name one Node to remove", "`oc get nodes` lists them")
			}
			return nil
		},
		RunE: func(command *cobra.Command, names []string) error {
			return a.runRemoveNode(command.Context(), removenode.Request{
				Options: a.options, Connect: target.connect, Name: names[0], Wipe: flags.wipeRequest(command),
				SkipPowerOff: skipsPowerOff, IsDryRun: flags.isDryRun, Timeout: flags.timeout,
			})
		},
	}
	command.Flags().BoolVar(&skipsPowerOff, "skip-power-off", false, "leave the server alone, as when its BMC is dead")
	withFlags(command, flags.add, target.kubeFlags)
	command.MarkFlagsMutuallyExclusive("wipe", "skip-power-off")
	return command
}

func (a *app) runRemoveNode(ctx context.Context, request removenode.Request) error {
	request.Boot = a.bootOptions(ctx, "")
	request.Confirm = func(plan removenode.Result) error {
		a.out.endLive()
		a.out.log(a.promptLevel(), "\n"+strings.Join(a.out.removalLines(plan), "\n")+"\n")
		if a.isConfirmed {
			return nil
		}
		if request.Wipe != nil {
			return a.prompt(ctx, wipeWarning)
		}
		return a.prompt(ctx, "This removes the node from the cluster.")
	}
	result, err := removenode.Run(ctx, request)
	if result.Node == "" {
		return err
	}
	for i, warning := range result.Warnings {
		result.Warnings[i] = a.out.message(warning)
	}
	lines := slices.Concat(a.out.serverLines(result.Servers), a.out.diskLines(result.Servers))
	switch {
	case result.IsRemoved:
		lines = append(lines, fmt.Sprintf("Node %s is removed from cluster %s.", result.Node, result.Cluster))
	case err == nil:
		lines = append(a.out.removalLines(result), "", "Nothing was changed.")
	}
	return cmp.Or(a.out.result(result, lines...), err)
}

func (o *output) removalLines(plan removenode.Result) []string {
	lines := []string{fmt.Sprintf("To remove Node %s from cluster %s:", plan.Node, plan.Cluster)}
	for i, step := range plan.Steps {
		lines = append(lines, o.wrap(fmt.Sprintf("%d. %s", i+1, step))...)
	}
	if len(plan.Servers) > 0 {
		lines = slices.Concat(lines, []string{""}, o.verdictLines(plan.Servers)[1:])
	}
	if len(plan.Warnings) > 0 {
		lines = append(lines, "")
	}
	for _, warning := range plan.Warnings {
		lines = append(lines, o.wrap("warning: "+warning)...)
	}
	return lines
}
