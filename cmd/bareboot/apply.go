package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/workflow/apply"
)

func (a *app) apply() *cobra.Command {
	var isDryRun bool
	command := &cobra.Command{
		Use:   "apply",
		Short: "Take edited files to a waiting install, which may then start and erase the disks",
		Long: `Take edited files to a waiting install, which may then start and erase the disks.

It shows how the files differ from what the rendezvous host runs with, and asks for
confirmation. Disk hints, roles, hostnames, NTP sources, VIPs, the cluster's networks, the
number of hosts and extra manifests change without a reboot.

A host whose static network changes needs a new image. It is named, and left out of the install
until it has booted one; "create cluster" then boots only that host, and resumes.`,
		Example: `  bareboot agent apply

  # Only show the difference.
  bareboot agent apply --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			isShown := false
			plan, err := apply.Apply(ctx, a.options, isDryRun, func(plan apply.Plan) error {
				isShown = true
				return a.confirmPlan(ctx, plan)
			})
			if plan.Changes == nil {
				return err
			}
			var lines []string
			if !isShown {
				lines = a.planLines(plan)
			}
			if err == nil {
				lines = append(lines, a.out.wrap(applyOutcome(plan))...)
			}
			return cmp.Or(a.out.result(plan, lines...), err)
		},
	}
	dryRunFlag(command.Flags(), &isDryRun)
	a.yesFlag(command.Flags())
	return withFlags(command, a.releaseFlag, a.bundleFlag, a.allowSourceFlag, a.skipCheckFlag, a.outputFlag)
}

func (a *app) planLines(plan apply.Plan) []string {
	changes := [][]string{{"HOST", "SETTING", "CHANGE"}}
	for _, change := range plan.Changes {
		changes = append(changes, []string{cmp.Or(change.Host, "(cluster)"), change.Setting, changeText(change)})
	}
	disks := [][]string{{"HOST", "DISK TO ERASE"}}
	for _, disk := range plan.Disks {
		text := strings.Join(disk.OneOf, " or ")
		if len(disk.OneOf) > 1 {
			text += ", as the service chooses"
		}
		disks = append(disks, []string{disk.Host, text})
	}
	lines := slices.Concat(a.out.table(changes), a.out.table(disks))
	for _, note := range planNotes(plan) {
		lines = append(lines, a.out.wrap(note)...)
	}
	return lines
}

func changeText(change revision.Change) string {
	text := strings.TrimSpace(change.Action + " " + change.From + change.To)
	if change.From != "" && change.To != "" {
		text = change.From + " -> " + change.To
	}
	if change.NeedsImage {
		text += " (needs a new image)"
	}
	return text
}

func planNotes(plan apply.Plan) []string {
	var notes []string
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{plan.WasHeld, "An earlier apply left the install on hold."},
		{len(plan.NewImage) > 0, "Hosts that must boot a new image: " + strings.Join(plan.NewImage, ", ") + "."},
		{len(plan.Leaving) > 0, "Kept out of the cluster: any other server with the MAC " + strings.Join(plan.Leaving, " or ") + "."},
		{plan.BootsRendezvous && !plan.CanHold, "The install cannot be put on hold. If the rendezvous host recovers before it " +
			"boots again, it installs with the old values: power it off to prevent that."},
		{plan.Has(revision.NTPSources) && !addsFirstNTPSources(plan), "The hosts keep their old NTP sources beside the new ones, " +
			"and the service copies both to the installed nodes."},
		{plan.RegistersAgain, "The cluster is registered again, so the hosts repeat their checks. That needs no reboot."},
		{plan.Has(revision.APIVIPs) || plan.Has(revision.IngressVIPs), "The DNS records must follow the VIPs."},
		{plan.Has(revision.SSHKey), "The new SSH key is for the installed nodes. Until they reboot, the hosts accept the old one."},
		{plan.Has(revision.NoProxy), "The new noProxy is for the installed nodes. Until they reboot, the hosts use the old one."},
	} {
		if note.applies {
			notes = append(notes, note.text)
		}
	}
	return notes
}

func addsFirstNTPSources(plan apply.Plan) bool {
	return slices.ContainsFunc(plan.Changes, func(c revision.Change) bool { return c.Setting == revision.NTPSources && c.From == "" })
}

func (a *app) confirmPlan(ctx context.Context, plan apply.Plan) error {
	level := slog.LevelError // what a prompt is about is never hidden
	if a.isConfirmed {
		level = slog.LevelInfo
	}
	for _, line := range a.planLines(plan) {
		a.out.log(level, line)
	}
	switch {
	case a.isConfirmed:
		return nil
	case plan.BootsRendezvous:
		return a.prompt(ctx, "Those hosts must then boot again.")
	}
	return a.prompt(ctx, "The install may start at once, and erase the disks.")
}

func applyOutcome(plan apply.Plan) string {
	const boot = "Run `bareboot agent create cluster`, which boots only %s and resumes; stop one that is running first. " +
		"Without a BMC, boot the ISO of a new `bareboot agent create image`."
	hosts := strings.Join(plan.NewImage, ", ")
	switch {
	case !plan.HasWork():
		return "The install already has the values of these files."
	case !plan.IsApplied:
		return "Nothing was changed."
	case plan.BootsRendezvous:
		return "The changes take effect when the rendezvous host boots a new image.\n" + fmt.Sprintf(boot, hosts)
	case hosts != "":
		return "Applied. The install waits for " + hosts + " to boot a new image.\n" + fmt.Sprintf(boot, hosts)
	}
	return "Applied. The install goes on, and `bareboot agent status` shows it.\n" +
		"An ISO that was built before has the old values: build it again before you boot the rendezvous host from it."
}
