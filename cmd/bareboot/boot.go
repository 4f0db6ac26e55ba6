package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

const erases = "Booting erases their disks."

func (a *app) withServeFlags(command *cobra.Command) *cobra.Command {
	flags, b := command.Flags(), &a.boot
	flags.StringVar(&b.Listen, "listen", "", "the `address` to serve on (default: as last time, or a free port of the address that leads to the BMCs)")
	flags.BoolVar(&b.HTTPS, "tls", false, "serve HTTPS, with a self-signed certificate unless one is given")
	flags.StringVar(&b.CertFile, "tls-cert", "", "the `file` with the certificate to serve HTTPS with")
	flags.StringVar(&b.KeyFile, "tls-key", "", "the `file` with its key")
	flags.StringSliceVar(&b.Allow, "allow", nil, "serve only this address or `network`")
	flags.BoolVar(&b.Minimal, "minimal", false, "serve the minimal ISO, and its root file system beside it")
	return command
}

func (a *app) withImageURLFlag(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.boot.ImageURL, "image-url", "", "the `URL` at which your own server has the ISO")
	return command
}

func (a *app) withConfirmFlags(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVarP(&a.isConfirmed, "yes", "y", false, "do not ask before changing the servers")
	return a.withConfirmHostFlag(command)
}

func (a *app) withConfirmHostFlag(command *cobra.Command) *cobra.Command {
	command.Flags().StringSliceVar(&a.boot.ConfirmedHosts, "confirm-host", nil, "the `name` of a host whose BMC lists no MACs, and that you know to be the right server")
	return command
}

// bootOptions connects a run to the terminal.
func (a *app) bootOptions(ctx context.Context, warning string) provision.Options {
	boot := a.boot
	boot.OnReport, boot.OnReaders = (&follower{out: a.out}).show, a.interrupts.protect
	boot.Confirm = func(servers []status.Server) error { return a.confirm(ctx, servers, warning) }
	boot.OnChecks = a.showChecks
	return boot
}

func serverLines(servers []status.Server) []string {
	if len(servers) == 0 {
		return nil
	}
	rows := [][]string{{"HOST", "BMC", "MODEL", "SERIAL", "POWER", "MAC", "RESULT"}}
	for _, s := range servers {
		if s.Error != "" {
			s.Result = "failed"
		}
		rows = append(rows, []string{s.Host, s.BMC, oneLine(s.Model), oneLine(s.Serial), oneLine(s.Power), s.MAC, s.Result})
	}
	return table(rows)
}

// verdictLines is what the user must know before servers are changed.
func verdictLines(servers []status.Server) []string {
	if len(servers) == 0 {
		return nil
	}
	rows := [][]string{{"HOST", "VERDICT"}}
	if servers[0].Disk != "" {
		rows[0] = append(rows[0], "DISK TO ERASE")
	}
	for _, s := range servers {
		verdict, disk := "failed", ""
		if s.Verdict != "" {
			verdict = s.Verdict
		}
		if s.Error == "" {
			verdict, disk = verdict+": "+s.Reason, s.Disk
		}
		rows = append(rows, []string{s.Host, oneLine(verdict), oneLine(disk)})
	}
	return slices.Concat([]string{"Cluster: " + cmp.Or(servers[0].Cluster, "unknown")}, serverLines(servers), table(rows))
}

// uncheckedNote counts the preflight's rows that could not be decided from this machine.
func (a *app) uncheckedNote() string {
	count := 0
	for _, check := range a.checks {
		if check.Outcome == status.NotChecked {
			count++
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the %d preflight checks were not checked from this machine.", count, len(a.checks))
}

func (a *app) confirm(ctx context.Context, servers []status.Server, warning string) error {
	a.out.endLive()
	level := slog.LevelError // a question is never hidden
	if a.isConfirmed {
		level = slog.LevelInfo
	}
	for _, line := range verdictLines(servers) {
		a.out.log(level, line)
	}
	if note := a.uncheckedNote(); note != "" {
		a.out.log(level, note)
	}
	for _, server := range servers {
		if server.Error != "" {
			a.out.log(max(level, slog.LevelWarn), fmt.Sprintf("warning: %s is left alone: %s", server.Host, server.Error))
		}
	}
	if a.isConfirmed {
		return nil
	}
	if !isTerminal(os.Stdin) {
		return errors.New("nothing was changed, since there is no terminal to ask on. " + warning + " To go on, give --yes")
	}
	fmt.Fprintf(os.Stderr, "%s Go on? [y/N] ", a.out.clean(warning))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if !slices.Contains([]string{"y", "yes"}, answer) {
			return errors.New("nothing was changed")
		}
		return nil
	}
}

// printServers shows what became of each server, also when some failed.
func (a *app) printServers(servers []status.Server, err error) error {
	if servers == nil {
		return err
	}
	return cmp.Or(a.out.result(map[string]any{"servers": servers}, serverLines(servers)...), err)
}

// withHosts is a command that takes the names of hosts.
func (a *app) withHosts(use, summary string, run func(ctx context.Context, hosts []string) error) *cobra.Command {
	return a.out.withFormat(&cobra.Command{Use: use, Short: summary, RunE: func(command *cobra.Command, hosts []string) error {
		return run(command.Context(), hosts)
	}})
}

func (a *app) serve() *cobra.Command {
	onStarted := func(server *mediaserver.Server) error {
		if err := a.out.result(map[string]any{"url": server.URL, "others": server.Others}, server.URL); err != nil {
			return err
		}
		a.out.log(slog.LevelInfo, "The same hosts can boot from:\n  "+strings.Join(server.Others, "\n  ")+"\nThese hold the cluster's secrets. Serving until interrupted")
		return nil
	}
	command := leaf("serve", "Serve the ISO and the PXE files over HTTP, without writing them", func(ctx context.Context) error {
		return install.Serve(ctx, a.options, a.bootOptions(ctx, erases), onStarted)
	})
	return a.out.withFormat(a.withServeFlags(a.withMediaFlags(command)))
}

func (a *app) bootHosts() *cobra.Command {
	var isDryRun bool
	var timeout time.Duration
	command := a.withHosts("boot [HOST...]", "Boot hosts from the image through their BMCs, which erases them", func(ctx context.Context, hosts []string) error {
		limited, cancel := withTimeout(ctx, timeout)
		defer cancel()
		servers, err := install.Boot(limited, a.options, a.bootOptions(ctx, erases), hosts, isDryRun)
		if isDryRun && servers != nil {
			return cmp.Or(a.out.result(map[string]any{"servers": servers}, verdictLines(servers)...), err)
		}
		return a.printServers(servers, err)
	})
	command.Flags().BoolVar(&isDryRun, "dry-run", false, "check and show the servers, and change nothing")
	command.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long, which also ends the serving; 0 for never")
	return a.withConfirmFlags(a.withImageURLFlag(a.withServeFlags(a.withMediaFlags(command))))
}

func (a *app) withAnyImageFlag(command *cobra.Command, anyImage *bool) *cobra.Command {
	command.Flags().BoolVar(anyImage, "any-image", false, "also eject an image that is not this directory's")
	return a.withConfirmHostFlag(command)
}

func (a *app) eject() *cobra.Command {
	var anyImage bool
	return a.withImageURLFlag(a.withAnyImageFlag(a.withHosts("eject [HOST...]", "Take the image out of the hosts' virtual drives", func(ctx context.Context, hosts []string) error {
		return a.printServers(install.Eject(ctx, a.options, a.boot, provision.Ejection{Hosts: hosts, AnyImage: anyImage}))
	}), &anyImage))
}
