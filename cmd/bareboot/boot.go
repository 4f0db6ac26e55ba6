package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
)

func (a *app) serve() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the ISO and PXE files, which erase the hosts that boot them",
		Long: `Serve the ISO and the PXE files over HTTP; they erase the hosts that boot them.

It prints the ISO's URL, and serves until it is interrupted. No image is written to disk.
The port and the secret path survive a restart. Anyone who has the URL can read the
cluster's secrets. "boot" and "create cluster" use this server while it runs.`,
		Example: `  bareboot agent serve --release 4.20.2
  bareboot agent serve --listen :8443 --tls --allow 192.0.2.0/24`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return install.Serve(ctx, a.options, a.bootOptions(ctx, eraseWarning), a.printURLs)
		},
	}
	return withFlags(command, a.mediaFlags, a.serveFlags, a.outputFlag)
}

func (a *app) printURLs(server *mediaserver.Server) error {
	a.out.beginLogFile()
	err := a.out.locations(map[string]any{"url": server.URL, "others": server.Others}, server.URL)
	// A script needs the URL while this runs.
	if err := cmp.Or(err, a.out.flushJSON()); err != nil {
		return err
	}
	a.out.infof("The same hosts can boot from:\n  %s\nThese hold the cluster's secrets. Serving until interrupted",
		strings.Join(server.Others, "\n  "))
	return nil
}

func (a *app) bootHosts() *cobra.Command {
	var isDryRun bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "boot [HOST...]",
		Short: "Erase hosts, by booting them from the image through their BMCs",
		Long: `Erase the disks of the named hosts, or of all, by booting them from the image.

It shows each server and the disk to erase, and asks for confirmation. HOST is a hostname or a
MAC address. The BMCs read the image from --image-url, or else from a running "serve". With
neither, this command serves it until every host is ejected.`,
		Example: `  # Show what would be erased.
  bareboot agent boot --release 4.20.2 --dry-run

  # Boot one host again, before the install has begun.
  bareboot agent boot master-1`,
		RunE: func(command *cobra.Command, hosts []string) error {
			a.warnOfUnusedServer(command)
			ctx := command.Context()
			limited, cancel := wait.WithTimeout(ctx, timeout)
			defer cancel()
			servers, err := install.Boot(limited, a.options, a.bootOptions(ctx, eraseWarning), hosts, isDryRun)
			err = a.explainTimeout(limited, timeout, err)
			if isDryRun && servers != nil {
				return cmp.Or(a.out.result(map[string]any{"servers": servers}, a.out.verdictLines(servers)...), err)
			}
			return a.printServers(servers, err)
		},
	}
	dryRunFlag(command.Flags(), &isDryRun)
	timeoutFlag(command.Flags(), &timeout, 0, waitingAndServing)
	return withFlags(command, a.mediaFlags, a.serveFlags, a.imageURLFlag, a.confirmFlags, a.outputFlag)
}

// warnOfUnusedServer is for commands that neither build nor serve an image if the user's own server has it.
func (a *app) warnOfUnusedServer(command *cobra.Command) {
	if a.boot.ImageURL != "" {
		a.warnIfPassed(command, "with --image-url", append([]string{"base-iso"}, serveFlagNames...)...)
	}
}

func (a *app) eject() *cobra.Command {
	var anyImage bool
	command := &cobra.Command{
		Use:   "eject [HOST...]",
		Short: "Eject the image from the hosts' virtual drives",
		Long: `Eject the image from the virtual drives of the named hosts, or of all.

Only this directory's image is ejected, unless you pass --any-image. A host reads the image
until it reboots, so its install fails if the image is ejected earlier.`,
		Example: `  bareboot agent eject
  bareboot agent eject master-0 --any-image`,
		RunE: func(command *cobra.Command, hosts []string) error {
			ejection := provision.Ejection{Hosts: hosts, AnyImage: anyImage}
			return a.printServers(install.Eject(command.Context(), a.options, a.boot, ejection))
		},
	}
	command.Flags().BoolVar(&anyImage, "any-image", false, anyImageUsage)
	return withFlags(command, a.imageURLFlag, a.confirmHostFlag, a.outputFlag)
}
