package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	// percentInterval is the least time between two lines that differ only in their progress.
	percentInterval = 2 * time.Minute
	// usualSilence is how long a server that boots may well not answer.
	usualSilence = 10 * time.Minute
)

// follower shows a series of reports: on a terminal as a table that is redrawn, otherwise as one line per change.
type follower struct {
	out *output
	// hasTable sends the lines of changes to the log file only.
	hasTable bool
	// printed has the last line about the cluster, each host and each problem.
	printed map[string]printedLine
	phase   status.Phase
	// silentSince is zero while the cluster answers.
	silentSince time.Time
	// warned has the events that were shown.
	warned map[string]bool
}

type printedLine struct {
	text string
	time time.Time
}

func (o *output) newFollower() *follower {
	return &follower{out: o, hasTable: isTerminal(os.Stderr) && o.shows(slog.LevelInfo), warned: map[string]bool{}}
}

func (f *follower) show(report status.Report, events []status.Event) {
	for _, event := range events {
		f.showEvent(event)
	}
	report = f.withoutUsualSilence(report)
	f.showChanges(report)
	if f.hasTable {
		f.out.setFooter(f.out.reportLines(report), "bareboot agent status")
	}
}

// withoutUsualSilence holds back the failed connections that have no remedy, while the headline explains them.
func (f *follower) withoutUsualSilence(report status.Report) status.Report {
	if report.Phase != status.Unreachable {
		f.silentSince = time.Time{}
		return report
	}
	if f.silentSince.IsZero() {
		f.silentSince = time.Now()
	}
	if time.Since(f.silentSince) < usualSilence {
		report.Problems = slices.DeleteFunc(slices.Clone(report.Problems), func(problem status.Problem) bool {
			return strings.HasSuffix(problem.ID, "-unreachable") && problem.Remedy == ""
		})
	}
	return report
}

func (f *follower) onPoll(poll monitor.Poll) error {
	f.show(poll.Report, poll.Events)
	return nil
}

// inTheReport matches the warnings about statuses and validations, which the report has with a remedy while they hold.
var inTheReport = regexp.MustCompile(`(?i)validation '|updated status`)

// showEvent leaves the routine ones to the debug level: the service records about thirty for each host.
func (f *follower) showEvent(event status.Event) {
	message := oneLine(event.Message)
	isRoutine := event.Severity == "info" || event.Severity == "warning" && inTheReport.MatchString(message)
	if isRoutine || f.warned[message] {
		f.out.log(slog.LevelDebug, "debug: event: "+event.Time.UTC().Format(time.RFC3339)+" "+message)
		return
	}
	f.warned[message] = true
	f.out.warnf("%s", message)
}

func (f *follower) print(level slog.Level, line string) {
	if f.hasTable {
		f.out.record(line)
	} else {
		f.out.log(level, line)
	}
}

var figures = regexp.MustCompile(` ?\d+%?`)

// isNews reports whether a line says more than the last one did, or has a newer percentage after a while.
func (last printedLine) isNews(line string) bool {
	if line == last.text {
		return false
	}
	isOnlyProgress := strings.Contains(line, "%") && figures.ReplaceAllString(line, "") == figures.ReplaceAllString(last.text, "")
	return !isOnlyProgress || time.Since(last.time) >= percentInterval
}

func (f *follower) showChanges(report status.Report) {
	current := map[string]printedLine{}
	update := func(level slog.Level, key, line string) {
		current[key] = f.printed[key]
		if current[key].isNews(line) {
			current[key] = printedLine{line, time.Now()}
			f.print(level, line)
		}
	}
	const problemKey = "problem "
	update(slog.LevelInfo, "cluster", headline(report))
	for _, problem := range report.Problems {
		if problem.ID == monitor.MissingHostsProblem && report.Phase == status.Installed {
			current[problemKey+problem.ID] = printedLine{} // the outcome names these hosts
			continue
		}
		update(slog.LevelWarn, problemKey+problem.ID, "warning: "+problem.String())
	}
	for _, host := range report.Hosts {
		update(slog.LevelInfo, fmt.Sprint("host ", host.Name, host.MACs), oneLine(hostLine(host)))
		for _, problem := range host.Problems {
			update(slog.LevelWarn, problemKey+problem.ID+" of "+host.Name, fmt.Sprintf("warning: Host %s: %s", host.Name, problem))
		}
	}
	// Another phase hides the checks of the last, and so do silence and these hosts. That does not mean that they pass.
	hidesChecks := func(h status.Host) bool { return h.Status == "discovering" || strings.HasPrefix(h.Status, "preparing") }
	isComplete := report.Phase == f.phase && report.Phase != status.Unreachable && !slices.ContainsFunc(report.Hosts, hidesChecks)
	for _, key := range slices.Sorted(maps.Keys(f.printed)) {
		check, isProblem := strings.CutPrefix(key, problemKey)
		if _, isCurrent := current[key]; isProblem && isComplete && !isCurrent {
			f.print(slog.LevelInfo, "No longer failing: "+check)
		}
	}
	f.printed, f.phase = current, report.Phase
}

func hostLine(host status.Host) string {
	line := fmt.Sprintf("Host %s: %s", host.Name, oneLine(strings.Join([]string{host.Role, host.Status, percent(host.Percent)}, " ")))
	if detail := cmp.Or(host.Stage, host.Info); detail != "" && len(host.Problems) == 0 {
		line += ": " + detail
	}
	return line
}
