package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/internal/workflow/install"
)

func (a *app) createCluster() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Erase the hosts, and install a cluster on them through their BMCs",
		Long: `Erase the hosts' disks, and install a cluster on them through their BMCs.

It runs the preflight checks, shows each server and the disk to erase, and asks for
confirmation. Then it serves the image, boots the hosts, ejects each after its reboot, waits
for the install, does what "bareboot cluster configure" does, and prints the credentials.
The BMCs are those of bmc.yaml or hosts[].bmc. "boot --dry-run" only shows the servers.

Run it again to resume after an interruption: it never reboots a host that it has booted,
unless "apply" found that it needs a new image.
The hosts read the image until they reboot, so keep it running, or run "serve" separately.
It also runs the services of "bareboot site serve", if the site has some that do not answer.`,
		Example: `  bareboot agent create cluster --release 4.20.2

  # Without a prompt, for automation.
  bareboot agent create cluster --release 4.20.2 --yes --timeout 3h -o json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.warnOfUnusedServer(command)
			ctx := command.Context()
			limited, cancel := wait.WithTimeout(ctx, timeout)
			defer cancel()
			report, err := install.CreateCluster(limited, a.options, a.bootOptions(ctx, eraseWarning))
			if errors.Is(err, configure.ErrIncomplete) { // the cluster is there to log in to
				a.out.endLive()
				return cmp.Or(a.printAccess(), err)
			}
			if err != nil {
				return a.printFailed(a.explainTimeout(limited, timeout, err))
			}
			a.out.endLive()
			if outcome := completion(report); outcome == completeMessage {
				a.out.announce(outcome)
			} else {
				a.out.warnf("%s", outcome)
			}
			return a.printAccess()
		},
	}
	timeoutFlag(command.Flags(), &timeout, 0, waitingAndServing)
	return withFlags(command, a.mediaFlags, a.serveFlags, a.imageURLFlag, a.confirmFlags, a.outputFlag)
}

func (a *app) destroy() *cobra.Command {
	command := &cobra.Command{
		Use:     "destroy",
		Short:   "Take a cluster down",
		Long:    `Take a cluster down, by powering off its hosts. Only --wipe erases their disks.`,
		Example: `  bareboot agent destroy cluster`,
	}
	return group(command, a.destroyCluster())
}

func (a *app) destroyCluster() *cobra.Command {
	flags := &removalFlags{app: a}
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Power off and eject the hosts, and archive the identity; --wipe erases their disks",
		Long: `Power off and eject the hosts, and the nodes that this directory added. Only --wipe erases
their disks; without it, a host that is powered on starts the old cluster again.

It shows the servers, with --wipe each disk too, and asks for confirmation. The identity and
auth/ move to .bareboot/destroyed/, so that the next install starts over. Run it again to resume.`,
		Example: `  bareboot agent destroy cluster
  bareboot agent destroy cluster --wipe --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, warning := command.Context(), powerOffWarning
			removal := install.Removal{Wipe: flags.wipeRequest(command), IsDryRun: flags.isDryRun}
			if removal.Wipe != nil {
				warning = wipeWarning
			}
			return a.printServers(install.DestroyCluster(ctx, a.options, a.bootOptions(ctx, warning), removal))
		},
	}
	return withFlags(command, flags.add)
}
