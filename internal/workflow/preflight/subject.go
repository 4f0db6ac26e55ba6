package preflight

import (
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/status"
)

// subject is a check's id and the thing that it is about. Its methods make every status.Check of this package.
// The id is always one of the Check constants of package workflow, which a test enforces.
type subject struct{ id, name string }

func (s subject) result(outcome status.Outcome, detail, remedy string) []status.Check {
	return []status.Check{{ID: s.id, Subject: s.name, Outcome: outcome, Detail: detail, Remedy: remedy}}
}

func (s subject) passed(detail string) []status.Check {
	return s.result(status.CheckPassed, detail, "")
}

func (s subject) warning(detail, remedy string) []status.Check {
	return s.result(status.CheckWarning, detail, remedy)
}

func (s subject) failed(detail, remedy string) []status.Check {
	return s.result(status.CheckFailed, detail, remedy)
}

func (s subject) notChecked(detail, remedy string) []status.Check {
	return s.result(status.NotChecked, detail, remedy)
}

// fromError makes the error's message the detail, and its hint the remedy.
func (s subject) fromError(outcome status.Outcome, err error) []status.Check {
	detail, remedy := hint.Split(err)
	return s.result(outcome, detail, remedy)
}

// listing returns the lines that follow a detail's first: a title, and one for each item.
func listing[T any](title string, items []T, describe func(T) string) string {
	const maxItems = 32
	lines := []string{"", title}
	for _, item := range items[:min(len(items), maxItems)] {
		lines = append(lines, "- "+strings.Join(strings.Fields(describe(item)), " "))
	}
	if len(items) > maxItems {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-maxItems))
	}
	return strings.Join(lines, "\n")
}
