package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow/fleet"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

func (a *app) fleetServe() *cobra.Command {
	command := a.onFleet(&cobra.Command{
		Use:   "serve",
		Short: "Serve every site's ISO and PXE files, which erase the hosts that boot them",
		Long: `Serve every site's ISO and PXE files from one port; they erase the hosts that boot them.

Each site has its own secret path, which survives a restart and opens only that cluster's
secrets. No image is written to disk. It prints the URLs, and serves until it is interrupted.
"create cluster" and "agent boot" use this server while it runs.`,
		Example: `  bareboot fleet serve --dir stores --listen :8080`,
	}, a.serveFleet)
	return withFlags(command, a.resolveFlags, a.baseISOFlag, a.serveFlags)
}

func (a *app) serveFleet(ctx context.Context, r *fleetRun) error {
	stop := r.StartServing(ctx, a.boot)
	defer stop()
	failure := r.printRows(ctx)
	served := slices.DeleteFunc(slices.Clone(r.Sites), func(s *fleet.Site) bool { return s.URL == "" })
	if len(served) == 0 || ctx.Err() != nil {
		return failure
	}
	// A script needs the URLs while this runs.
	if err := a.out.flushJSON(); err != nil {
		return err
	}
	for _, s := range served {
		r.outputs[s].beginLogFile()
	}
	a.interrupts.protectWith(r.Readers)
	a.out.infof("Each URL holds its cluster's secrets. Serving %d sites until interrupted", len(served))
	<-ctx.Done()
	r.warnOfReaders(r.Readers())
	return failure
}

func (r *fleetRun) warnOfReaders(hosts []string) {
	if len(hosts) > 0 {
		r.out.warnf("The images are no longer served, and are still in %s; run this again at once", strings.Join(hosts, ", "))
	}
}

func (a *app) fleetCreateCluster() *cobra.Command {
	var timeout time.Duration
	command := a.onFleet(&cobra.Command{
		Use:   "cluster",
		Short: "Erase the hosts of each site, and install its cluster through their BMCs",
		Long: `Erase the hosts' disks at each site, and install its cluster, as "agent create cluster" does.

It checks every site, shows all the servers and the disks to erase, and asks once. Then it
installs --parallel sites at a time, from one port. A site that fails stops no other.

Run it again to resume: it leaves installed sites alone, and never reboots a host that it has
booted. The hosts read their images until they reboot, so keep it running, or run "fleet serve"
separately. Each site keeps its own log.`,
		Example: `  bareboot fleet create cluster --dir stores
  bareboot fleet create cluster --dir stores --parallel 40 --yes --timeout 4h`,
	}, func(ctx context.Context, r *fleetRun) error {
		limited, cancel := wait.WithTimeout(ctx, timeout)
		defer cancel()
		r.explain = func(err error) error { return a.explainTimeout(limited, timeout, err) }
		b := &board{fleetRun: r, reports: map[*fleet.Site]status.Report{}, readers: map[string][]string{}}
		a.interrupts.protectWith(b.allReaders)
		confirm := func(pending []fleet.Pending) error { return b.confirm(limited, pending) }
		if err := r.CreateClusters(limited, fleet.Creation{Options: a.boot, ForSite: b.follow, ConfirmAll: confirm}); err != nil {
			return err
		}
		r.warnOfReaders(b.allReaders())
		if slices.ContainsFunc(r.Sites, func(s *fleet.Site) bool { return s.Err == nil }) {
			a.out.endLive()
			a.out.infof("`bareboot agent credentials`, with the --dir of a site, prints its password")
		}
		return r.printRows(ctx)
	})
	timeoutFlag(command.Flags(), &timeout, 0, waitingAndServing)
	withFlags(command, a.resolveFlags, a.baseISOFlag, a.serveFlags, a.confirmFlags)
	command.Flags().Lookup("confirm-host").Usage = "the `SITE/HOST` whose BMC lists no MACs, and that you know to be the right server"
	return command
}

// board follows the installs of a fleet. On a terminal it redraws a row for each site.
type board struct {
	*fleetRun
	mutex    sync.Mutex
	isAsking bool
	reports  map[*fleet.Site]status.Report
	// readers has the hosts that read from this run, by site.
	readers map[string][]string
}

func (b *board) follow(s *fleet.Site, boot *provision.Options) {
	lines := &follower{out: b.outputs[s], warned: map[string]bool{}}
	boot.OnReport = func(report status.Report, events []status.Event) {
		lines.show(report, events)
		b.redraw(s, report)
	}
	boot.OnReaders = func(hosts []string) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.readers[s.Name] = hosts
	}
}

func (b *board) allReaders() (all []string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, name := range slices.Sorted(maps.Keys(b.readers)) {
		for _, host := range b.readers[name] {
			all = append(all, name+"/"+host)
		}
	}
	return all
}

func (b *board) redraw(changed *fleet.Site, report status.Report) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.reports[changed] = report
	if b.isAsking || !isTerminal(os.Stderr) || !b.out.shows(slog.LevelInfo) {
		return
	}
	rows := [][]string{{"SITE", "PHASE", "PROGRESS", "FAILING"}}
	installed := 0
	for _, s := range b.Sites {
		if report, hasBegun := b.reports[s]; report.Phase == status.Installed {
			installed++
		} else if hasBegun {
			rows = append(rows, []string{s.Name, string(report.Phase), percent(report.Percent), strings.Join(failingIDs(report), ", ")})
		}
	}
	b.out.setFooter(append([]string{fmt.Sprintf("Installed by this run: %d", installed)}, b.out.table(rows)...), "bareboot fleet status")
}

func (b *board) setAsking(isAsking bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.isAsking = isAsking
}

// confirm asks once for all sites.
func (b *board) confirm(ctx context.Context, pending []fleet.Pending) error {
	b.setAsking(true)
	defer b.setAsking(false)
	b.out.endLive()
	var checks []status.Check
	for _, site := range pending {
		b.showChecks(site.Site)
		checks = append(checks, site.Checks...)
	}
	count := b.showServers(pending)
	if b.app.isConfirmed {
		return nil
	}
	if note := uncheckedNote(checks); note != "" {
		b.out.log(slog.LevelError, note)
	}
	warning := fmt.Sprintf("Booting erases the disks of %d servers at %d of the %d sites.", count, len(pending), len(b.Sites))
	return b.app.prompt(ctx, warning)
}

// showServers has a line for each, however long, and returns how many would be erased.
func (b *board) showServers(pending []fleet.Pending) (count int) {
	level := b.app.promptLevel()
	rows := [][]string{{"SITE", "HOST", "POWER", "SERIAL", "MODEL", "BMC", "DISK TO ERASE", "ALLOWED BECAUSE"}}
	var refusals []string
	for _, site := range pending {
		own := b.outputs[site.Site]
		own.record(strings.Join(own.verdictLines(site.Servers), "\n"))
		for _, s := range site.Servers {
			if s.Error != "" {
				refusals = append(refusals, site.Name+": "+own.mask(leftAlone(s)))
				continue
			}
			count++
			rows = append(rows, own.cleanCells([][]string{{site.Name, s.Host, s.Power, s.Serial, s.Model, s.BMC, s.Disk, s.Reason}})...)
		}
	}
	b.out.log(level, "\n"+strings.Join(align(rows), "\n")+"\n")
	for _, refusal := range refusals {
		b.out.log(max(level, slog.LevelWarn), refusal)
	}
	return count
}
