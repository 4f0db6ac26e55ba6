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

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

// The warnings that come before the prompt.
const (
	eraseWarning    = "Booting erases their disks."
	powerOffWarning = "This powers the servers off at once, and archives the cluster's identity."
)

// bootOptions connects a run to the terminal.
func (a *app) bootOptions(ctx context.Context, warning string) provision.Options {
	boot := a.boot
	boot.Confirm = func(servers []status.Server) error { return a.confirm(ctx, servers, warning) }
	boot.OnStep = func(step status.Step, _ bool) error {
		a.step = step
		return nil
	}
	boot.OnChecks = a.showChecks
	boot.OnReport = a.out.newFollower().show
	boot.OnReaders = a.interrupts.protect
	return boot
}

func (o *output) serverLines(servers []status.Server) []string {
	if len(servers) == 0 {
		return nil
	}
	rows := [][]string{{"HOST", "RESULT", "POWER", "SERIAL", "MAC", "MODEL", "BMC"}}
	for _, s := range servers {
		if s.Error != "" {
			s.Result = "failed"
		}
		rows = append(rows, []string{s.Host, s.Result, s.Power, s.Serial, s.MAC, s.Model, s.BMC})
	}
	return o.table(rows)
}

// verdictLines is what the user must know before servers are changed.
func (o *output) verdictLines(servers []status.Server) []string {
	if len(servers) == 0 {
		return nil
	}
	rows := [][]string{{"HOST", "VERDICT", "DISK TO ERASE"}}
	for _, s := range servers {
		verdict := cmp.Or(s.Verdict, "failed")
		var disk string
		if s.Error == "" {
			verdict += ": " + s.Reason
			disk = s.Disk
		}
		rows = append(rows, []string{s.Host, verdict, disk})
	}
	return slices.Concat([]string{"Cluster: " + cmp.Or(servers[0].Cluster, "unknown")}, o.serverLines(servers), []string{""}, o.table(rows),
		o.diskLines(servers))
}

// uncheckedNote counts the preflight checks that were inconclusive from this machine.
func uncheckedNote(checks []status.Check) string {
	count := 0
	for _, check := range checks {
		if check.Outcome == status.NotChecked {
			count++
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the %d preflight checks were not checked from this machine.", count, len(checks))
}

// promptLevel never hides what a prompt is about.
func (a *app) promptLevel() slog.Level {
	if a.isConfirmed {
		return slog.LevelInfo
	}
	return slog.LevelError
}

func leftAlone(server status.Server) string {
	return fmt.Sprintf("warning: %s is left alone: %s", server.Host, server.Error)
}

func (a *app) confirm(ctx context.Context, servers []status.Server, warning string) error {
	a.out.endLive()
	level := a.promptLevel()
	a.out.log(level, "\n"+strings.Join(a.out.verdictLines(servers), "\n")+"\n")
	if note := uncheckedNote(a.checks); note != "" && !a.isConfirmed {
		a.out.log(level, note)
	}
	for _, server := range servers {
		if server.Error != "" {
			a.out.log(max(level, slog.LevelWarn), leftAlone(server))
		}
	}
	if a.isConfirmed {
		return nil
	}
	return a.prompt(ctx, warning)
}

func (a *app) prompt(ctx context.Context, warning string) error {
	if !isTerminal(os.Stdin) {
		return hint.New("nothing was changed: there is no terminal to ask for confirmation", "pass --yes to continue. "+warning)
	}
	fmt.Fprintf(a.out.stderr, "%s Continue? [y/N] ", a.out.clean(warning))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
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
	lines := append(a.out.serverLines(servers), a.out.diskLines(servers)...)
	return cmp.Or(a.out.result(map[string]any{"servers": servers}, lines...), err)
}
