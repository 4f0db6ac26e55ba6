package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/pkg/status"
)

const (
	// fullFindings is how many findings of one check and outcome a folded report shows in full.
	fullFindings = 3
	// namedSubjects is how many subjects it names, except those of a failure.
	namedSubjects = 6
)

// checkReport leads with a summary and the failures. Unless showsAll, it merges what is alike and only counts what passed.
func (o *output) checkReport(checks []status.Check, showsAll bool) []string {
	var counts, body []string
	for _, section := range []struct {
		outcome      status.Outcome
		title, count string
	}{
		{status.CheckFailed, "FAILED", "failed"},
		{status.CheckWarning, "WARNINGS", "with a warning"},
		{status.NotChecked, "NOT CHECKED", "not checked"},
		{status.CheckPassed, "PASSED", "passed"},
	} {
		own := slices.DeleteFunc(slices.Clone(checks), func(check status.Check) bool { return check.Outcome != section.outcome })
		if len(own) > 0 || section.outcome == status.CheckFailed {
			counts = append(counts, fmt.Sprint(len(own), " ", section.count))
		}
		if len(own) > 0 {
			body = slices.Concat(body, []string{"", section.title}, o.sectionLines(own, showsAll))
		}
	}
	lines := append([]string{"Preflight: " + strings.Join(counts, ", ")}, body...)
	if !showsAll && len(checks) > 0 {
		lines = append(lines, "", "`bareboot agent preflight --all` shows every check in full.")
	}
	return o.wrap(strings.Join(lines, "\n"))
}

// sectionLines takes checks of one outcome.
func (o *output) sectionLines(checks []status.Check, showsAll bool) (lines []string) {
	byID := groupChecks(checks, func(check status.Check) string { return check.ID })
	switch {
	case showsAll:
		for _, check := range slices.Concat(byID...) {
			lines = append(lines, o.findingLines([]status.Check{check}, true)...)
		}
	case checks[0].Outcome == status.CheckPassed:
		var ids []string
		for _, group := range byID {
			ids = append(ids, fmt.Sprintf("%s(%d)", group[0].ID, len(group)))
		}
		return o.block("  ", strings.Join(ids, " "))
	default:
		for _, group := range byID {
			lines = append(lines, o.foldedLines(group)...)
		}
	}
	return lines
}

// foldedLines takes checks of one id and outcome. Every failure keeps at least a line.
func (o *output) foldedLines(checks []status.Check) (lines []string) {
	findings := groupChecks(checks, func(check status.Check) string { return firstLineOf(check) + "\n" + check.Remedy })
	shown := min(len(findings), fullFindings)
	for _, finding := range findings[:shown] {
		lines = append(lines, o.findingLines(finding, checks[0].Outcome != status.NotChecked)...)
	}
	rest := findings[shown:]
	if len(rest) > 0 && checks[0].Outcome != status.CheckFailed {
		return append(lines, fmt.Sprintf("  %s: also %s", checks[0].ID, subjectList(slices.Concat(rest...))))
	}
	for _, finding := range rest {
		lines = append(lines, fmt.Sprintf("  %s: %s: %s", checks[0].ID, subjectList(finding), firstLineOf(finding[0])))
	}
	return lines
}

// findingLines takes checks that say the same. The later lines of a detail are its evidence, such as a BMC's drives.
func (o *output) findingLines(checks []status.Check, showsEvidence bool) []string {
	first := checks[0]
	lines := append([]string{"  " + first.ID + ": " + subjectList(checks)}, o.block("    ", firstLineOf(first))...)
	if _, evidence, ok := strings.Cut(first.Detail, "\n"); ok && showsEvidence {
		if len(checks) > 1 {
			evidence = "(" + first.Subject + ") " + evidence
		}
		lines = append(lines, "    "+strings.ReplaceAll(evidence, "\n", "\n    "))
	}
	if first.Remedy != "" {
		lines = append(lines, "    -> "+oneLine(first.Remedy))
	}
	return lines
}

// block wraps a paragraph whose lines all have one indent.
func (o *output) block(indent, text string) []string {
	width := o.width() - len(indent)
	lines := breakLines(o.clean(text), width, width)
	for i := range lines {
		lines[i] = indent + lines[i]
	}
	return lines
}

func firstLineOf(check status.Check) string {
	line, _, _ := strings.Cut(check.Detail, "\n")
	return line
}

func subjectList(checks []status.Check) string {
	var names []string
	for _, check := range checks {
		names = append(names, check.Subject)
	}
	if len(names) <= namedSubjects || checks[0].Outcome == status.CheckFailed {
		return strings.Join(names, ", ")
	}
	const kept = namedSubjects / 2
	return fmt.Sprintf("%s and %d more", strings.Join(names[:kept], ", "), len(names)-kept)
}

// groupChecks keeps the order in which the keys first appear.
func groupChecks(checks []status.Check, keyOf func(status.Check) string) (groups [][]status.Check) {
	places := map[string]int{}
	for _, check := range checks {
		place, ok := places[keyOf(check)]
		if !ok {
			place, places[keyOf(check)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], check)
	}
	return groups
}
