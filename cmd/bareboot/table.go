package main

import (
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

const (
	// pipeWidth is the width of output that no terminal shows.
	pipeWidth = 80
	columnGap = 2
	// proseWidth is the narrowest column in which wrapped text is still easy to read.
	proseWidth = 24
)

// screenWidth is the number of columns that fit on both stdout and stderr.
func screenWidth() int { return min(widthOf(os.Stdout), widthOf(os.Stderr)) }

func widthOf(file *os.File) int {
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width < 20 {
		return pipeWidth
	}
	return width
}

// wrap breaks a paragraph into lines that fit the screen. It keeps the text's indent, and indents the later lines by two more.
func (o *output) wrap(text string) []string { return hang(o.clean(text), o.width()) }

// table aligns rows under their header, the first row, and fits them to the screen. Columns without a value are left out.
// Long cells wrap. If that is not enough, the last columns move below their row, so put the most important ones first.
func (o *output) table(rows [][]string) []string { return fitTable(o.cleanCells(rows), o.width()) }

// fields aligns pairs of a label and a value, and wraps the values.
func (o *output) fields(rows [][]string) []string { return fitFields(o.cleanCells(rows), o.width()) }

// cleanCells comes before the layout: masks and flag names change widths, and a secret that is broken over lines is not found.
func (o *output) cleanCells(rows [][]string) [][]string {
	cleaned := make([][]string, len(rows))
	for i, row := range rows {
		cleaned[i] = make([]string, len(rows[0]))
		for j, cell := range row[:min(len(row), len(rows[0]))] {
			cleaned[i][j] = printable(oneLine(o.message(cell)))
		}
	}
	return cleaned
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// align puts values that must stay as they are, such as paths and passwords, in columns of any width.
func align(rows [][]string) []string {
	var lines []string
	var widths []int
	for _, row := range rows {
		var line strings.Builder
		for column, cell := range row {
			if column == len(widths) {
				width, _ := measure(rows, column)
				widths = append(widths, width)
			}
			line.WriteString(runewidth.FillRight(cell, widths[column]+columnGap))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

func fitFields(rows [][]string, width int) []string {
	labels, _ := measure(rows, 0)
	var lines []string
	for _, row := range rows {
		lines = append(lines, rowLines(row, []int{labels, width - labels - columnGap})...)
	}
	return lines
}

func fitTable(rows [][]string, width int) []string {
	if len(rows) < 2 {
		return nil
	}
	rows = withoutEmptyColumns(rows)
	header := rows[0]
	kept := len(header)
	widths, fits := fitColumns(rows, kept, width)
	for !fits && kept > 1 {
		kept--
		widths, fits = fitColumns(rows, kept, width)
	}
	lines := rowLines(header, widths)
	for _, row := range rows[1:] {
		lines = append(lines, rowLines(row, widths)...)
		for i := kept; i < len(header); i++ {
			if row[i] != "" {
				lines = append(lines, hang("  "+header[i]+": "+row[i], width)...)
			}
		}
	}
	return lines
}

func withoutEmptyColumns(rows [][]string) [][]string {
	kept := make([][]string, len(rows))
	for column := range rows[0] {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			continue
		}
		for i, row := range rows {
			kept[i] = append(kept[i], row[column])
		}
	}
	return kept
}

// measure returns the width of a column's longest cell, and the least width to which it can be wrapped.
func measure(rows [][]string, column int) (full, least int) {
	for _, row := range rows {
		full = max(full, runewidth.StringWidth(row[column]))
		for word := range strings.FieldsSeq(row[column]) {
			least = max(least, runewidth.StringWidth(word))
		}
	}
	return full, max(least, min(full, proseWidth))
}

// fitColumns narrows the widest of the first count columns until they fit.
func fitColumns(rows [][]string, count, width int) (widths []int, fits bool) {
	widths, least := make([]int, count), make([]int, count)
	excess := columnGap*(count-1) - width
	for i := range count {
		widths[i], least[i] = measure(rows, i)
		excess += widths[i]
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i := range count {
			if widths[i] > least[i] && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return widths, false
		}
		widths[widest]--
	}
	return widths, true
}

// rowLines lays out as many cells as there are widths.
func rowLines(row []string, widths []int) []string {
	var lines []string
	offset := 0
	for column, width := range widths {
		for i, part := range breakLines(row[column], width, width) {
			if i == len(lines) {
				lines = append(lines, "")
			}
			lines[i] = runewidth.FillRight(lines[i], offset) + part
		}
		offset += width + columnGap
	}
	return lines
}

// hang wraps each line of a text that is too long, with a hanging indent.
func hang(text string, width int) []string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		if runewidth.StringWidth(line) <= width {
			lines = append(lines, line)
			continue
		}
		margin := line[:len(line)-len(strings.TrimLeft(line, " "))]
		indent := margin
		for _, part := range breakLines(line, width-len(margin), width-len(margin)-2) {
			lines = append(lines, indent+part)
			indent = margin + "  "
		}
	}
	return lines
}

// breakLines breaks only at spaces, so a word, MAC, URL or path that is too long sticks out, and can still be copied.
func breakLines(text string, firstWidth, laterWidth int) []string {
	var lines []string
	width := firstWidth
	for _, word := range words(text, laterWidth) {
		last := len(lines) - 1
		if last >= 0 && runewidth.StringWidth(lines[last]+" "+word) <= width {
			lines[last] += " " + word
			continue
		}
		if last >= 0 {
			width = laterWidth
		}
		lines = append(lines, word)
	}
	return lines
}

// words splits a text at spaces, but keeps a `quoted command` whole if it fits on a line.
func words(text string, width int) []string {
	var found []string
	for rest := strings.Fields(text); len(rest) > 0; {
		count := 1
		if strings.Count(rest[0], "`") == 1 {
			end := 2 + slices.IndexFunc(rest[1:], func(word string) bool { return strings.Contains(word, "`") })
			if runewidth.StringWidth(strings.Join(rest[:end], " ")) <= width {
				count = end
			}
		}
		found = append(found, strings.Join(rest[:count], " "))
		rest = rest[count:]
	}
	return found
}
