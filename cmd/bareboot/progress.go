package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/bareboot/bareboot/pkg/status"
)

func percent(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d%%", n)
}

func headline(report status.Report) string {
	// The service is ready even if hosts are missing or have no disk, and its pending-for-input needs none.
	if report.Phase == status.Waiting {
		report.Status = ""
	}
	state := oneLine(cmp.Or(report.Status, string(report.Phase)) + " " + percent(report.Percent))
	return fmt.Sprintf("Cluster %s: %s: %s", oneLine(report.Cluster), state, oneLine(report.Info))
}

// reportLines is the whole of a report, as `status` prints it and a terminal redraws it.
func (o *output) reportLines(report status.Report) []string {
	rows := [][]string{{"HOST", "ROLE", "STATUS", "STAGE", "PROGRESS", "FAILING"}}
	var problems []string
	for _, problem := range report.Problems {
		problems = append(problems, o.wrap(problem.String())...)
	}
	for _, host := range report.Hosts {
		var ids []string
		for _, problem := range host.Problems {
			ids = append(ids, problem.ID)
			problems = append(problems, o.wrap(oneLine(host.Name)+": "+problem.String())...)
		}
		name := oneLine(host.Name)
		if host.IsRendezvous {
			name += " (rendezvous)"
		}
		rows = append(rows, []string{name, host.Role, host.Status, host.Stage, percent(host.Percent), strings.Join(ids, ", ")})
	}
	return slices.Concat(o.wrap(headline(report)), o.table(rows), problems)
}

// setFooter redraws lines that stay below the log. They are cut to the screen, or they could not be erased.
func (o *output) setFooter(lines []string, commandForMore string) {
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
		rows = append(rows[:height-2], "(more in `"+commandForMore+"`)")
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
