package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/pkg/status"
)

func percent(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d%%", n)
}

func headline(report status.Report) string {
	state := oneLine(cmp.Or(report.Status, string(report.Phase)) + " " + percent(report.Percent))
	return fmt.Sprintf("Cluster %s: %s: %s", oneLine(report.Cluster), state, oneLine(report.Info))
}

// reportLines is the whole of a report, as `status` prints it and a terminal redraws it.
func (o *output) reportLines(report status.Report) []string {
	rows := [][]string{{"HOST", "ROLE", "STATUS", "STAGE", "PROGRESS", "FAILING"}}
	var problems []string
	for _, problem := range report.Problems {
		problems = append(problems, o.wrap(oneLine(problem.String()))...)
	}
	for _, host := range report.Hosts {
		var ids []string
		for _, problem := range host.Problems {
			ids = append(ids, problem.ID)
			problems = append(problems, o.wrap(oneLine(host.Name+": "+problem.String()))...)
		}
		name := oneLine(host.Name)
		if host.IsRendezvous {
			name += " (rendezvous)"
		}
		rows = append(rows, []string{name, host.Role, host.Status, host.Stage, percent(host.Percent), strings.Join(ids, ", ")})
	}
	return slices.Concat(o.wrap(headline(report)), o.table(rows), problems)
}

// follower shows a series of reports: on a terminal as a table under the events, otherwise as one line per change.
type follower struct {
	out *output
	// printed has the last line about the cluster, each host and each problem.
	printed map[string]string
}

func (o *output) newFollower() *follower { return &follower{out: o} }

func (f *follower) show(report status.Report, events []status.Event) {
	for _, event := range events {
		line := event.Time.Local().Format(time.TimeOnly) + " " + oneLine(event.Message)
		if event.Severity == "info" {
			f.out.log(slog.LevelInfo, line)
		} else {
			f.out.warnf("%s", line)
		}
	}
	if isTerminal(os.Stderr) && f.out.shows(slog.LevelInfo) {
		f.out.setFooter(f.out.reportLines(report))
	} else {
		f.showChanges(report)
	}
}

func (f *follower) onPoll(poll monitor.Poll) error {
	f.show(poll.Report, poll.Events)
	return nil
}

func (f *follower) showChanges(report status.Report) {
	current := map[string]string{}
	update := func(level slog.Level, key, line string) {
		current[key] = line
		if f.printed[key] != line {
			f.out.log(level, oneLine(line))
		}
	}
	const problemKey = "problem "
	update(slog.LevelInfo, "cluster", headline(report))
	for _, problem := range report.Problems {
		update(slog.LevelWarn, problemKey+problem.ID, "warning: "+problem.String())
	}
	for _, host := range report.Hosts {
		line := fmt.Sprintf("Host %s: %s", host.Name, oneLine(strings.Join([]string{host.Role, host.Status, percent(host.Percent)}, " ")))
		if detail := cmp.Or(host.Stage, host.Info); detail != "" && len(host.Problems) == 0 {
			line += ": " + detail
		}
		update(slog.LevelInfo, fmt.Sprint("host ", host.Name, host.MACs), line)
		for _, problem := range host.Problems {
			update(slog.LevelWarn, problemKey+problem.ID+" of "+host.Name, fmt.Sprintf("warning: Host %s: %s", host.Name, problem))
		}
	}
	// An unreachable or failed cluster hides its checks, which does not mean that they pass.
	isComplete := report.Phase != status.Unreachable && report.Phase != status.Failed
	for _, key := range slices.Sorted(maps.Keys(f.printed)) {
		check, isProblem := strings.CutPrefix(key, problemKey)
		if isProblem && isComplete && current[key] == "" {
			f.out.infof("No longer failing: %s", check)
		}
	}
	f.printed = current
}

// setFooter redraws lines that stay below the log. They are cut to the screen, or they could not be erased.
func (o *output) setFooter(lines []string) {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 20 || height < 5 {
		width, height = 80, 24
	}
	var rows []string
	for _, line := range lines {
		for row := range slices.Chunk([]rune(o.clean(line)), width) {
			rows = append(rows, string(row))
		}
	}
	if len(rows) >= height {
		rows = append(rows[:height-2], "(more in `bareboot agent status`)")
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if !slices.Equal(rows, o.footer) {
		o.eraseFooter()
		o.footer = rows
		o.drawFooter()
	}
}

func (o *output) eraseFooter() {
	if len(o.footer) > 0 {
		fmt.Fprintf(o.stderr, "\x1b[%dF\x1b[J", len(o.footer))
	}
}

func (o *output) drawFooter() {
	for _, row := range o.footer {
		fmt.Fprintln(o.stderr, row)
	}
}
