package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/pkg/status"
)

func reportOf(checks []status.Check, showsAll bool) []string {
	out := newOutput(func() []string { return nil })
	out.width = func() int { return 80 }
	return out.checkReport(checks, showsAll)
}

func checksOfHosts(count int) (checks []status.Check) {
	for i := range count {
		add := func(id string, outcome status.Outcome, detail, remedy string) {
			checks = append(checks, status.Check{ID: id, Subject: fmt.Sprint("worker-", i), Outcome: outcome, Detail: detail, Remedy: remedy})
		}
		add("bmc-login", status.CheckPassed, fmt.Sprint("serial number SN", i), "")
		add("bmc-link", status.NotChecked, fmt.Sprint("the server is off\nport ", i), "")
		add("bmc-clock", status.CheckWarning, fmt.Sprintf("its clock differs by %dm", 5+i), "set it")
		if i == 4 {
			add("bmc-disks", status.CheckFailed, "no disk fits\nThe BMC lists:\n- SSD, 480 GB", strings.Repeat("correct the hints ", 6))
		}
	}
	return checks
}

func TestCheckReportFolds(t *testing.T) {
	fifty := reportOf(checksOfHosts(50), false)
	assert.Equal(t, `Preflight: 1 failed, 50 with a warning, 50 not checked, 50 passed

FAILED
  bmc-disks: worker-4
    no disk fits
    The BMC lists:
    - SSD, 480 GB
    -> correct the hints correct the hints correct the hints correct the hints
      correct the hints correct the hints

WARNINGS
  bmc-clock: worker-0
    its clock differs by 5m
    -> set it
  bmc-clock: worker-1
    its clock differs by 6m
    -> set it
  bmc-clock: worker-2
    its clock differs by 7m
    -> set it
  bmc-clock: also worker-3, worker-4, worker-5 and 44 more

NOT CHECKED
  bmc-link: worker-0, worker-1, worker-2 and 47 more
    the server is off

PASSED
  bmc-login(50)

`+"`bareboot agent preflight --all` shows every check in full.", strings.Join(fifty, "\n"))
	assert.Len(t, reportOf(checksOfHosts(6), false), len(fifty))
}

func TestCheckReportHidesNoFailure(t *testing.T) {
	checks := checksOfHosts(50)
	all := strings.Join(reportOf(checks, true), "\n")
	for i, check := range checks {
		assert.Contains(t, all, check.Subject+"\n    "+strings.ReplaceAll(check.Detail, "\n", "\n    "))
		checks[i].Outcome = status.CheckFailed
	}
	lines := reportOf(checks, false)
	for _, line := range lines {
		assert.LessOrEqual(t, len(line), 80)
	}
	assert.Equal(t, len(checks), strings.Count(strings.ReplaceAll(strings.Join(lines, "\n"), "(worker-", ""), "worker-"))
}
