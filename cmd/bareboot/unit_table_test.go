package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestATableFitsItsWidth(t *testing.T) {
	rows := [][]string{
		{"HOST", "STAGE", "MAC", "DETAIL"},
		{"master-0", "", "52:54:00:00:01:00", "the port has no link; check the cable and the switch"},
		{"m1", "", "52:54:00:00:02:00"},
	}
	for width, want := range map[int]string{
		100: `
HOST      MAC                DETAIL
master-0  52:54:00:00:01:00  the port has no link; check the cable and the switch
m1        52:54:00:00:02:00`,
		60: `
HOST      MAC                DETAIL
master-0  52:54:00:00:01:00  the port has no link; check the
                             cable and the switch
m1        52:54:00:00:02:00`,
		40: `
HOST      MAC
master-0  52:54:00:00:01:00
  DETAIL: the port has no link; check
    the cable and the switch
m1        52:54:00:00:02:00`,
	} {
		a, _ := capturedApp()
		a.out.width = func() int { return width }
		assert.Equal(t, want, "\n"+strings.Join(a.out.table(rows), "\n"))
	}
}

func TestNoTableLosesOrBreaksAWord(t *testing.T) {
	cell := rapid.StringMatching("([a-z:/`-]{1,30} ){0,12}")
	rapid.Check(t, func(t *rapid.T) {
		columns, width := rapid.IntRange(1, 7).Draw(t, "columns"), rapid.IntRange(40, 120).Draw(t, "width")
		body := rapid.SliceOfN(rapid.SliceOfN(cell, columns, columns), 1, 4).Draw(t, "rows")
		var want, got []string
		for _, row := range body {
			want = append(want, strings.Fields(strings.Join(row, " "))...)
		}
		for _, line := range fitTable(append([][]string{strings.Fields(strings.Repeat("H ", columns))}, trimmed(body)...), width) {
			assert.LessOrEqual(t, len(line), width)
			got = append(got, strings.Fields(strings.NewReplacer("H:", "", "H", "").Replace(line))...)
		}
		assert.ElementsMatch(t, want, got)
	})
}

func trimmed(rows [][]string) [][]string {
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(row[i])
		}
	}
	return rows
}

func TestWrappedText(t *testing.T) {
	a, _ := capturedApp("open sesame now")
	a.out.width = func() int { return 30 }
	for text, want := range map[string][]string{
		"short  enough": {"short  enough"},
		"  see https://mirror.example.com:8443/v2/ for more": {"  see", "    https://mirror.example.com:8443/v2/", "    for more"},
		"to repair it, run `bareboot agent apply` here":      {"to repair it, run", "  `bareboot agent apply` here"},
		"the server answered with open sesame now":           {"the server answered with", "  <masked>"},
		"use Options.Dir to name the directory":              {"use --dir to name the", "  directory"},
	} {
		assert.Equal(t, want, a.out.wrap(text))
	}
	assert.Equal(t, []string{"A:     b", "Host:  master-0", "       52:54:00:00:01:00"},
		a.out.fields([][]string{{"A:", "b"}, {"Host:", "master-0 52:54:00:00:01:00"}}))
}
