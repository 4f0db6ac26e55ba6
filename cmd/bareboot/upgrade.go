package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/upgrade"
)

const backupAdvice = "Back etcd up first: run /usr/local/bin/cluster-backup.sh on a control-plane node, and copy what it writes elsewhere."

func (a *app) clusterUpgrade() *cobra.Command {
	target := &kubeTarget{app: a}
	request := upgrade.Request{Connect: target.connect}
	command := &cobra.Command{
		Use:   "upgrade",
		Short: "Check a cluster, upgrade it to another release, and follow it",
		Long: `Upgrade a cluster to the release that --release names. Every node reboots, and there is no way
back, so back etcd up first.

It checks the cluster, the step, the admin gates, and that the images and signatures are where
the cluster pulls them. If a check fails it changes nothing. Otherwise it asks for confirmation,
requests the release without force, and follows the operators and every pool to the end.

An interrupt or a timeout does not stop an upgrade that the cluster has accepted. Run the
command again to follow it.`,
		Example: `  bareboot cluster upgrade --release 4.20.5 --dry-run
  bareboot cluster upgrade --release 4.21 \
    --acknowledge ack-4.20-sigstore-in-4.21`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.runUpgrade(command.Context(), request) },
	}
	flags := command.Flags()
	flags.StringSliceVar(&request.Acknowledge, "acknowledge", nil, "acknowledge the admin gate with this `name`, which --yes never does")
	dryRunFlag(flags, &request.IsDryRun)
	timeoutFlag(flags, &request.Timeout, upgrade.DefaultTimeout, "waiting")
	a.yesFlag(flags)
	return withFlags(command, a.resolveFlags, target.kubeFlags, a.outputFlag)
}

func (a *app) runUpgrade(ctx context.Context, request upgrade.Request) error {
	isShown := false
	request.Options, request.OnProgress = a.options, a.out.upgradeFollower()
	request.Confirm = func(plan upgrade.Result) error {
		isShown = true
		return a.confirmUpgrade(ctx, plan)
	}
	result, err := upgrade.Run(ctx, request)
	if result.Cluster == "" {
		return err
	}
	for i, check := range result.Checks {
		result.Checks[i].Detail, result.Checks[i].Remedy = a.out.message(check.Detail), a.out.message(check.Remedy)
	}
	var lines []string
	if !isShown && len(result.Checks) > 0 && ctx.Err() == nil {
		lines = a.out.upgradePlan(result)
	}
	if err == nil {
		lines = append(lines, upgradeOutcome(result)...)
	}
	return cmp.Or(a.out.result(result, lines...), err)
}

func (o *output) upgradePlan(plan upgrade.Result) []string {
	lines := o.checkReport(plan.Checks, true)
	if len(plan.Changes) > 0 {
		lines = append(lines, "", fmt.Sprintf("To upgrade cluster %s from %s to %s:", plan.Cluster, plan.From, plan.To))
		for _, change := range plan.Changes {
			lines = append(lines, "  "+change)
		}
		lines = slices.Concat(lines, []string{""}, o.wrap(backupAdvice))
	}
	return lines
}

func (a *app) confirmUpgrade(ctx context.Context, plan upgrade.Result) error {
	a.out.endLive()
	a.out.log(a.promptLevel(), "\n"+strings.Join(a.out.upgradePlan(plan), "\n")+"\n")
	if a.isConfirmed {
		return nil
	}
	return a.prompt(ctx, "Every node reboots, and an upgrade cannot be undone.")
}

func upgradeOutcome(result upgrade.Result) []string {
	switch result.State {
	case upgrade.Upgraded:
		return append([]string{fmt.Sprintf("Cluster %s runs %s.", result.Cluster, result.To)}, result.Notes...)
	case upgrade.Upgrading:
		return append(result.Progress.Lines(), result.Progress.Problems...)
	case upgrade.Requested:
		return []string{"The cluster has been asked for that release, and has yet to accept it."}
	}
	return []string{"Nothing was changed."}
}

// upgradeFollower redraws the progress on a terminal, and elsewhere logs each line that is new.
func (o *output) upgradeFollower() func(upgrade.Progress) {
	var shown []string
	return func(progress upgrade.Progress) {
		lines, isLive := progress.Lines(), isTerminal(os.Stderr) && o.shows(slog.LevelInfo)
		for _, line := range lines {
			switch {
			case slices.Contains(shown, line):
			case isLive:
				o.record(line)
			default:
				o.infof("%s", line)
			}
		}
		if shown = lines; isLive {
			o.setFooter(lines, "oc get machineconfigpools")
		}
	}
}
