package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/bundles"
)

func (a *app) release() *cobra.Command {
	command := &cobra.Command{
		Use:     "release",
		Short:   "Find the releases that can be installed",
		Long:    `Find the releases that a bundle, a mirror or the public registry has.`,
		Example: `  bareboot release list 4.20`,
	}
	return group(command, a.listReleases())
}

func (a *app) listReleases() *cobra.Command {
	var access bundles.Access
	var architecture string
	command := &cobra.Command{
		Use:   "list [MINOR]",
		Short: "List the releases of the bundle or the registry, newest first",
		Long: `List the releases of the bundle or the registry, newest first, without release candidates.

In an asset directory it looks where an install would: in the bundle, or else in the mirrors.
The first patch of a minor release is the one that "--release 4.20" chooses.`,
		Example: `  bareboot release list 4.20
  bareboot release list 4.20-okd
  bareboot release list --bundle /usb/ocp`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			listed, err := bundles.ListVersions(command.Context(), a.options, access, strings.Join(args, ""), architecture)
			if err != nil {
				return err
			}
			var lines []string
			for _, each := range listed.Versions {
				lines = append(lines, each.String())
			}
			a.out.infof("Releases for %s in %s:", listed.Architecture, listed.Source)
			return a.out.locations(listed, lines...)
		},
	}
	flags := command.Flags()
	flags.StringVar(&architecture, "arch", "", "the hosts' `architecture` (default: the config's, or x86_64)")
	flags.StringArrayVar(&access.Mirrors, "mirror", nil, "read a registry or repository from its mirror, as `SOURCE=MIRROR`")
	accessFlags(flags, &access)
	return withFlags(command, a.bundleFlag, a.allowSourceFlag, a.outputFlag)
}
