package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/discover"
)

func (a *app) discover() *cobra.Command {
	var r discover.Request
	command := &cobra.Command{
		Use:   "discover",
		Short: "Write agent-config.yaml and bmc.yaml from a CSV file of hosts and BMCs",
		Long: `Write agent-config.yaml and bmc.yaml from a CSV file of hosts and their BMCs.

It reads each server's NICs and disks from its BMC, and changes no server. It picks the ports
that have a link and the smallest SSD of 100 GB or more, and prints each guess for you to
confirm. A host without an ip uses DHCP.`,
		Example: `  bareboot agent discover --hosts hosts.csv --bmc-ca bmc-ca.pem \
    --gateway 192.168.111.1 --dns 192.168.111.1 --bond 802.3ad --vlan 100`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := discover.Run(command.Context(), a.options, r)
			if err != nil {
				return err
			}
			for i, question := range result.Confirm {
				a.out.log(slog.LevelWarn, "To confirm: "+question)
				result.Confirm[i] = a.out.message(question)
			}
			return a.out.locations(result, result.Files...)
		},
	}
	flags := command.Flags()
	flags.StringVar(&r.Sheet, "hosts", "",
		"the CSV `file`, with the columns hostname, role, bmc, username, password, and optionally ip and mac")
	flags.StringVar(&r.Gateway, "gateway", "", "the IP `address` of the hosts' default gateway")
	flags.StringSliceVar(&r.DNS, "dns", nil, "the IP `address` of a DNS server")
	flags.IntVar(&r.PrefixLength, "prefix-length", 0,
		"the prefix `length` of addresses that have none (default: the machine network's)")
	flags.IntVar(&r.VLAN, "vlan", 0, "the `id` of the VLAN that the addresses are on")
	flags.StringVar(&r.Bond, "bond", "", "bond two ports, or those of --ports, in this `mode`, such as 802.3ad or active-backup")
	flags.StringSliceVar(&r.Ports, "ports", nil, "the ports to use, each by its `id` on the BMC or by its position there, from 1")
	flags.StringVar(&r.RendezvousIP, "rendezvous-ip", "", "the IP `address` of a control-plane host (default: that of the first)")
	flags.StringSliceVar(&r.NTPSources, "ntp", nil, "the name or IP `address` of an NTP server")
	flags.StringVar(&r.CAFile, "bmc-ca", "", "the `file` with the CA of the BMCs' certificates")
	flags.BoolVar(&r.Insecure, "insecure", false, "skip TLS verification for the BMCs, now and when booting")
	flags.BoolVar(&r.LegacyTLS, "legacy-tls", false, "allow TLS 1.0 and CBC ciphers for the BMCs, now and when booting")
	flags.BoolVar(&r.Force, "force", false, "overwrite existing files")
	_ = command.MarkFlagRequired("hosts")
	return withFlags(command, a.outputFlag)
}
