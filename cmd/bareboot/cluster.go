package main

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/discover"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/preflight"
	"github.com/bareboot/bareboot/pkg/status"
)

func (a *app) createCluster() *cobra.Command {
	var timeout time.Duration
	command := leaf("cluster", "Check the site, boot the hosts, and wait for the cluster; run it again to resume", func(ctx context.Context) error {
		limited, cancel := withTimeout(ctx, timeout)
		defer cancel()
		report, err := install.CreateCluster(limited, a.options, a.bootOptions(ctx, erases))
		if err != nil {
			return a.printFailed(err)
		}
		a.out.endLive()
		if outcome := completion(report); outcome == isComplete {
			a.out.log(slog.LevelInfo, outcome)
		} else {
			a.out.log(slog.LevelWarn, "warning: "+outcome)
		}
		return a.printAccess()
	})
	command.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long, which also ends the serving; 0 for never")
	return a.out.withFormat(a.withConfirmFlags(a.withImageURLFlag(a.withServeFlags(a.withMediaFlags(command)))))
}

func (a *app) destroy() *cobra.Command {
	return group("destroy", "Take a cluster down",
		a.out.withFormat(a.withSkipFlag(a.withConfirmFlags(leaf("cluster", "Eject and power off the hosts, and set the identity aside; no disk is erased", func(ctx context.Context) error {
			return a.printServers(install.DestroyCluster(ctx, a.options, a.bootOptions(ctx, "This powers the servers off at once, and sets the cluster's identity aside.")))
		})))))
}

func checkLines(checks []status.Check) []string {
	rows := [][]string{{"CHECK", "OF", "RESULT", "DETAIL"}}
	for _, check := range checks {
		rows = append(rows, []string{check.ID, check.Subject, string(check.Outcome), oneLine(status.Problem{Message: check.Detail, Remedy: check.Remedy}.String())})
	}
	return table(rows)
}

func (a *app) showChecks(checks []status.Check) {
	a.checks = checks
	level := slog.LevelInfo
	if preflight.Failure(checks) != nil {
		level = slog.LevelError
	}
	a.out.log(level, strings.Join(checkLines(checks), "\n"))
}

func (a *app) preflight() *cobra.Command {
	command := leaf("preflight", "Check the files strictly, then DNS, NTP, the registry, the addresses and the BMCs", func(ctx context.Context) error {
		checks, err := preflight.Run(ctx, a.options)
		if err != nil {
			return err
		}
		failure := preflight.Failure(checks)
		return cmp.Or(a.out.result(map[string]any{"passed": failure == nil, "checks": append([]status.Check{}, checks...)}, checkLines(checks)...), failure)
	})
	return a.out.withFormat(a.withSourceFlag(a.withCheckFlags(command)))
}

func (a *app) discover() *cobra.Command {
	var r discover.Request
	command := leaf("discover", "Write agent-config.yaml and bmc.yaml from a CSV file of hosts and their BMCs", func(ctx context.Context) error {
		result, err := discover.Run(ctx, a.options, r)
		if err != nil {
			return err
		}
		for _, question := range result.Confirm {
			a.out.log(slog.LevelWarn, "To confirm: "+question)
		}
		return a.out.result(result, result.Files...)
	})
	flags := command.Flags()
	flags.StringVar(&r.Sheet, "hosts", "", "the CSV `file`, with the columns hostname, role, bmc, username, password, and optionally ip and mac")
	flags.StringVar(&r.Gateway, "gateway", "", "the `address` of the hosts' default gateway")
	flags.StringSliceVar(&r.DNS, "dns", nil, "the `address` of a DNS server")
	flags.IntVar(&r.PrefixLength, "prefix-length", 0, "for addresses without one (default: the machine network's)")
	flags.IntVar(&r.VLAN, "vlan", 0, "the `id` of the VLAN that the addresses are on")
	flags.StringVar(&r.Bond, "bond", "", "bond two ports, or those of --ports, in this `mode`, such as 802.3ad or active-backup")
	flags.StringSliceVar(&r.Ports, "ports", nil, "the ports to use, each by its `id` on the BMC or by its place there, from 1")
	flags.StringVar(&r.RendezvousIP, "rendezvous-ip", "", "the `address` of a control-plane host (default: that of the first)")
	flags.StringSliceVar(&r.NTPSources, "ntp", nil, "the name or `address` of a time server")
	flags.StringVar(&r.CAFile, "bmc-ca", "", "the `file` with the CA of the BMCs' certificates")
	flags.BoolVar(&r.Insecure, "insecure", false, "take any certificate from the BMCs, now and when booting")
	flags.BoolVar(&r.LegacyTLS, "legacy-tls", false, "allow TLS 1.0 and CBC ciphers for the BMCs, now and when booting")
	flags.BoolVar(&r.Force, "force", false, "replace files that exist")
	_ = command.MarkFlagRequired("hosts")
	return a.out.withFormat(command)
}
