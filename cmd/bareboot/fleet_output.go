package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/internal/workflow/fleet"
	"github.com/bareboot/bareboot/internal/workflow/preflight"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// maxRepeats is how many sites may print the same warning or error.
const maxRepeats = 3

// fleetRun connects a fleet to the terminal. Each site has an output of its own, which knows its secrets and keeps its log.
type fleetRun struct {
	*fleet.Fleet
	app     *app
	out     *output
	command *cobra.Command
	outputs map[*fleet.Site]*output
	// hidesFailures is for a command whose result says it all.
	hidesFailures bool
	// explain may add to a site's error.
	explain func(error) error
	// kustomization is part of the result of `create hub-manifests`.
	kustomization string

	repeatsMutex sync.Mutex
	repeats      map[string][]string
}

func newFleetRun(a *app, command *cobra.Command) *fleetRun {
	return &fleetRun{
		app: a, out: a.out, command: command, outputs: map[*fleet.Site]*output{}, repeats: map[string][]string{},
		explain: func(err error) error { return err },
	}
}

func (r *fleetRun) connect(s *fleet.Site) {
	own := newOutput(func() []string { return redact.InDirectory(s.Options.Dir, os.Getenv) })
	own.level = r.out.level
	own.forward = func(level slog.Level, text string) { r.relay(s, level, text) }
	// A terminal gets a table in place of the steps of each install.
	showsSteps := r.command.Name() == "cluster" && !isTerminal(os.Stderr)
	if own.level.value == "info" && !showsSteps {
		own.level.value = "warn"
	}
	if isDryRun, _ := r.command.Flags().GetBool("dry-run"); isLogged(r.command) && !isDryRun {
		own.openLogFile(r.command, s.Options.Dir)
	}
	r.outputs[s] = own
	s.Options.Logger, s.Options.OnDiagnostic = own.logger(), own.diagnostic
}

// relay puts the site's name before each line. It holds back what many sites have said, unless that is about their hosts.
func (r *fleetRun) relay(s *fleet.Site, level slog.Level, text string) {
	if level >= slog.LevelWarn && r.command.Name() != "cluster" && r.isRepeated(s, text) {
		return
	}
	r.out.log(level, s.Name+": "+strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n"+s.Name+": "))
}

func (r *fleetRun) isRepeated(s *fleet.Site, text string) bool {
	r.repeatsMutex.Lock()
	defer r.repeatsMutex.Unlock()
	if !slices.Contains(r.repeats[text], s.Name) {
		r.repeats[text] = append(r.repeats[text], s.Name)
	}
	return len(r.repeats[text]) > maxRepeats
}

func (r *fleetRun) showRepeats() {
	r.repeatsMutex.Lock()
	defer r.repeatsMutex.Unlock()
	var lines []string
	for text, sites := range r.repeats {
		if len(sites) > maxRepeats {
			lines = append(lines, fmt.Sprintf("%d more sites: %s", len(sites)-maxRepeats, text))
		}
	}
	slices.Sort(lines)
	for _, line := range lines {
		r.out.log(slog.LevelWarn, line)
	}
	clear(r.repeats)
}

func (r *fleetRun) showFailure(s *fleet.Site) {
	s.Err = r.explain(s.Err)
	if r.hidesFailures {
		return
	}
	r.showChecks(s)
	r.outputs[s].fail(s.Err)
}

// showChecks leaves out a preflight that has nothing to act on.
func (r *fleetRun) showChecks(s *fleet.Site) {
	level := slog.LevelDebug
	if preflight.Failure(s.Checks) != nil {
		level = slog.LevelError
	} else if slices.ContainsFunc(s.Checks, func(check status.Check) bool { return check.Outcome == status.CheckWarning }) {
		level = slog.LevelWarn
	}
	if own := r.outputs[s]; len(s.Checks) > 0 {
		own.log(level, strings.Join(own.checkReport(s.Checks, false), "\n"))
	}
}

// inFleet makes a position start from the fleet's directory.
func inFleet(s *fleet.Site, d config.Diagnostic) config.Diagnostic {
	if !filepath.IsAbs(d.File) {
		d.File = path.Join(s.Name, d.File)
	}
	return d
}

// siteRow is a site in the JSON of a fleet command.
type siteRow struct {
	Site    string `json:"site"`
	Cluster string `json:"cluster,omitempty"`
	// Result is "failed" if there is an Error, or for `status` also "unreachable".
	Result      string             `json:"result"`
	Error       string             `json:"error,omitempty"`
	Hint        string             `json:"hint,omitempty"`
	Files       []string           `json:"files,omitempty"`
	URL         string             `json:"url,omitempty"`
	Diagnostics config.Diagnostics `json:"diagnostics,omitempty"`
	Checks      []status.Check     `json:"checks,omitempty"`
	Report      *status.Report     `json:"report,omitempty"`
	Objects     []configure.Item   `json:"objects,omitempty"`
}

func rowOf(s *fleet.Site) siteRow {
	row := siteRow{
		Site: s.Name, Cluster: s.Cluster, Result: s.Result, Files: s.Files, URL: s.URL, Checks: s.Checks, Report: s.Report,
		Objects: s.Objects,
	}
	for _, d := range s.Diagnostics {
		row.Diagnostics = append(row.Diagnostics, inFleet(s, d))
	}
	switch {
	case errors.Is(s.Err, context.Canceled):
		row.Result, row.Error = "failed", "interrupted"
	case errors.Is(s.Err, fleet.ErrUnreachable):
		row.Error = s.Err.Error()
	case s.Err != nil:
		row.Result = "failed"
		row.Error, row.Hint = hint.Split(s.Err)
	}
	return row
}

// printRows prints the result, with one line a site however long, and returns the fleet's failure.
func (r *fleetRun) printRows(ctx context.Context, above ...string) error {
	r.showRepeats()
	var err error
	if r.out.isJSON() {
		err = r.printJSON()
	} else {
		rows := [][]string{{"SITE", "CLUSTER", "RESULT", "DETAIL"}}
		for _, s := range r.Sites {
			row := rowOf(s)
			rows = append(rows, []string{row.Site, row.Cluster, row.Result, r.detailOf(s, row)})
		}
		lines := append(above, align(withoutEmptyColumns(rows))...)
		if r.kustomization != "" {
			lines = append(lines, "", "Kustomization: "+r.kustomization)
		}
		err = r.out.locations(nil, lines...)
	}
	return cmp.Or(err, ctx.Err(), r.Failure())
}

func (r *fleetRun) printJSON() error {
	result := struct {
		Sites         []json.RawMessage `json:"sites"`
		Failed        int               `json:"failed"`
		Kustomization string            `json:"kustomization,omitempty"`
	}{Kustomization: r.kustomization}
	for _, s := range r.Sites {
		row, err := encodeJSON(rowOf(s), r.outputs[s].message)
		if err != nil {
			return err
		}
		result.Sites = append(result.Sites, row)
		if s.Err != nil {
			result.Failed++
		}
	}
	return r.out.locations(result)
}

func (r *fleetRun) detailOf(s *fleet.Site, row siteRow) string {
	var detail string
	switch {
	case len(row.Diagnostics) > 0 && r.hidesFailures:
		return diagnosticCounts(row.Diagnostics)
	case errors.Is(s.Err, preflight.ErrFailed):
		detail = row.Error + ": " + firstFailure(s.Checks)
	case row.Error != "":
		detail, _, _ = strings.Cut(row.Error, "\n")
	case row.Report != nil && row.Report.Phase == status.Installed && completion(*row.Report) != completeMessage:
		detail = completion(*row.Report)
	case row.URL != "":
		return row.URL
	case len(row.Files) == 1:
		return row.Files[0]
	case len(row.Files) > 1:
		return fmt.Sprintf("%d files", len(row.Files))
	case row.Report != nil:
		detail = percent(row.Report.Percent) + " " + row.Report.Info
		if ids := failingIDs(*row.Report); len(ids) > 0 {
			detail += " (failing: " + strings.Join(ids, ", ") + ")"
		}
	case len(row.Objects) > 0:
		changed := slices.DeleteFunc(slices.Clone(row.Objects), func(item configure.Item) bool { return !item.IsChange() })
		return fmt.Sprintf("%d of %d objects differed", len(changed), len(row.Objects))
	case len(row.Checks) > 0:
		detail = strings.TrimPrefix(r.outputs[s].checkReport(row.Checks, false)[0], "Preflight: ")
	default:
		return ""
	}
	return oneLine(r.outputs[s].clean(detail))
}

func firstFailure(checks []status.Check) string {
	for _, check := range checks {
		if check.Outcome == status.CheckFailed {
			return check.ID + ": " + check.Subject + ": " + firstLineOf(check)
		}
	}
	return ""
}

// failingIDs has each check once, for however many hosts it fails.
func failingIDs(report status.Report) (ids []string) {
	problems := slices.Clone(report.Problems)
	for _, host := range report.Hosts {
		problems = append(problems, host.Problems...)
	}
	for _, problem := range problems {
		if !slices.Contains(ids, problem.ID) {
			ids = append(ids, problem.ID)
		}
	}
	return ids
}
