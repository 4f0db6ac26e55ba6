package main

import (
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/workflow/discover"
)

func (a *app) discover() *cobra.Command {
	var r discover.Request
	command := &cobra.Command{
		Use:   "discover",
		Short: "Write agent-config.yaml and bmc.yaml from a sheet of hosts and BMCs",
		Long: `Write agent-config.yaml and bmc.yaml from a sheet of hosts and their BMCs, for an
install-config.yaml that you have. "bareboot init" writes that file too.

It reads each server's NICs and disks from its BMC, and changes no server. It picks the ports
that have a link and the smallest SSD of 100 GB or more, and prints each guess for you to
confirm. A host without an ip uses DHCP. A column of the sheet beats a flag.`,
		Example: `  bareboot agent discover --hosts hosts.csv --bmc-ca bmc-ca.pem \
    --gateway 192.168.111.1 --dns 192.168.111.1 --bond 802.3ad --vlan 100`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.printDiscovered(discover.Run(command.Context(), a.options, r))
		},
	}
	sheetFlags(command.Flags(), &r)
	installSheetFlags(command.Flags(), &r)
	command.Flags().BoolVar(&r.Force, "force", false, "overwrite existing files")
	_ = command.MarkFlagRequired("hosts")
	return withFlags(command, a.outputFlag)
}

func (a *app) discoverNodes() *cobra.Command {
	var r discover.Request
	command := &cobra.Command{
		Use:   "discover",
		Short: "Add the new hosts of a sheet to nodes-config.yaml and bmc.yaml",
		Long: `Add the new hosts of a sheet to nodes-config.yaml and bmc.yaml, and keep what those files have.

It reads the sheet and the BMCs as "agent discover" does, and changes no server. It skips the hosts
of this directory's install, so the sheet may be the one that the cluster was made from.
The flags for the network are as "init" was given them, unless you pass others.`,
		Example: `  bareboot node-image discover --hosts hosts.csv`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			r.IsGiven = givenIn(command)
			return a.printDiscovered(discover.AddNodes(command.Context(), a.options, r))
		},
	}
	sheetFlags(command.Flags(), &r)
	command.Flags().BoolVar(&r.Force, "force", false, "replace the entries of hosts that the files have already")
	_ = command.MarkFlagRequired("hosts")
	return withFlags(command, a.outputFlag)
}

// sheetFlags are for every command that reads a sheet.
func sheetFlags(flags *pflag.FlagSet, r *discover.Request) {
	flags.StringVar(&r.Sheet, "hosts", "",
		"the CSV or .xlsx `file` of hosts, with columns such as hostname, role, bmc, username, password, ip and mac")
	flags.StringVar(&r.Worksheet, "worksheet", "", "the `name` of the worksheet, if a workbook has hosts on several")
	flags.StringVar(&r.Gateway, "gateway", "", "the IP `address` of the hosts' default gateway; for dual stack, both with a comma")
	flags.StringSliceVar(&r.DNS, "dns", nil, "the IP `address` of a DNS server")
	flags.IntVar(&r.PrefixLength, "prefix-length", 0,
		"the prefix `length` of addresses that have none (default: the machine network's)")
	flags.IntVar(&r.VLAN, "vlan", 0, "the `id` of the VLAN that the addresses are on")
	flags.IntVar(&r.MTU, "mtu", 0, "the MTU of the hosts' links, in `bytes`")
	flags.StringVar(&r.Bond, "bond", "", "bond two ports, or those of --ports, in this `mode`, such as 802.3ad or active-backup")
	flags.StringSliceVar(&r.Ports, "ports", nil, "the ports to use, each by its `id` on the BMC or by its position there, from 1")
	flags.StringVar(&r.CAFile, "bmc-ca", "", "the `file` with the CA of the BMCs' certificates")
	flags.BoolVar(&r.Insecure, "insecure", false, "skip TLS verification for the BMCs, now and when booting")
	flags.BoolVar(&r.LegacyTLS, "legacy-tls", false, "allow TLS 1.0 and CBC ciphers for the BMCs, now and when booting")
}

// installSheetFlags are those that added nodes do not have.
func installSheetFlags(flags *pflag.FlagSet, r *discover.Request) {
	flags.StringVar(&r.RendezvousIP, "rendezvous-ip", "", "the IP `address` of a control-plane host (default: that of the first)")
	flags.StringSliceVar(&r.NTPSources, "ntp", nil, "the name or IP `address` of an NTP server")
}

func (a *app) printDiscovered(result discover.Result, err error) error {
	if err != nil {
		return err
	}
	a.askToConfirm(result.Confirm)
	return a.out.locations(result, result.Files...)
}

// askToConfirm prints the guesses, and gives them the names of flags for a result in JSON.
func (a *app) askToConfirm(guesses []string) {
	for i, guess := range guesses {
		a.out.log(slog.LevelWarn, "To confirm: "+guess)
		guesses[i] = a.out.message(guess)
	}
}
