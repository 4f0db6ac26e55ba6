package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/siteserver"
)

func (a *app) site() *cobra.Command {
	command := &cobra.Command{
		Use:     "site",
		Short:   "Be the registry, DNS and NTP server of a site that lacks them",
		Long:    `Run what a bare site lacks: a registry, DNS and NTP. siteServer in bareboot.yaml says which, and where.`,
		Example: `  bareboot site serve`,
	}
	return group(command, a.serveSite())
}

func (a *app) serveSite() *cobra.Command {
	var printsUnit, waitsForBundle bool
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the bundle as a registry, and the site's DNS and NTP",
		Long: `Serve the bundle as a read-only registry, the cluster's names by DNS, and this machine's time by NTP.

It listens on siteServer.address of bareboot.yaml only, until it is interrupted. It runs no DHCP.
DNS and NTP need root, or the capability to open their ports. "agent create cluster" runs these
services itself if they do not answer, but only until it ends.

A cluster needs its registry and DNS for as long as it lives. Keep this running with the unit of
--print-unit, or hand over to other servers with "bundle push" and "agent create site-files".`,
		Example: `  bareboot site serve

  # Print a systemd unit, for /etc/systemd/system/bareboot-site.service.
  bareboot site serve --print-unit`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !printsUnit {
				return siteserver.Serve(command.Context(), a.options, waitsForBundle, a.printServices)
			}
			unit, err := siteserver.Unit(command.Context(), a.options, siteServeArguments)
			if err != nil {
				return err
			}
			return a.out.reveal(map[string]any{"unit": string(unit)}, strings.TrimSuffix(string(unit), "\n"))
		},
	}
	command.Flags().BoolVar(&printsUnit, "print-unit", false, "print a systemd unit that runs this command, and serve nothing")
	command.Flags().BoolVar(&waitsForBundle, "wait-for-bundle", false,
		"start even if the bundle's disk is away, and serve it once it is back")
	return withFlags(command, a.bundleFlag, a.outputFlag)
}

func siteServeArguments(dir, bundle string) []string {
	arguments := []string{"site", "serve", "--wait-for-bundle", "--dir", dir}
	if bundle != "" {
		arguments = append(arguments, "--bundle", bundle)
	}
	return arguments
}

func (a *app) printServices(server *siteserver.Server) error {
	var rows [][]string
	for _, service := range server.Services {
		rows = append(rows, []string{service.Name, service.Address.String()})
	}
	err := a.out.locations(map[string]any{"services": server.Services}, align(rows)...)
	// A script needs this while the services run.
	if err := cmp.Or(err, a.out.flushJSON()); err != nil {
		return err
	}
	a.out.infof("Serving until interrupted. A cluster needs these for as long as it lives; --print-unit helps to keep them running")
	return nil
}
