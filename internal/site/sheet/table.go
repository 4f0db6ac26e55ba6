package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/xlsx"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

const (
	maxLinesAboveHeader = 100

	separators = ",;\t|"
	// zipMagic starts an .xlsx or .ods file, and oleMagic an .xls file or an encrypted workbook.
	zipMagic = "PK\x03\x04"
	oleMagic = "\xd0\xcf\x11\xe0"

	saveAsRemedy = "save it as CSV, or as .xlsx without a password"
)

// table is a header and the rows below it. A row comes with an error if its quotes are out of place.
type table struct {
	header     header
	headerLine int
	rows       iter.Seq2[xlsx.Row, error]
	isCSV      bool
}

func readTable(path, worksheet string) (table, error) {
	data, err := readFile(path)
	switch {
	case err != nil:
		return table{}, hint.Wrap(err, fmt.Sprintf("use %s with the path of a CSV file or an .xlsx workbook", option.Sheet))
	case bytes.HasPrefix(data, []byte(zipMagic)):
		return readWorkbook(path, data, worksheet)
	case bytes.HasPrefix(data, []byte(oleMagic)):
		return table{}, hint.Errorf("%s is an .xls file or an encrypted workbook", path).WithHint(saveAsRemedy)
	case worksheet != "":
		return table{}, hint.Errorf("%s is not a workbook", path).WithHint("leave out %s", option.Worksheet)
	}
	if found, ok := findCSVHeader(data); ok {
		return found, nil
	}
	return table{}, noHeaderError(path)
}

// readFile leaves a workbook's bytes as they are, since only text starts with a byte order mark.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return yamldoc.ReadAll(file)
}

func noHeaderError(path string) error {
	return hint.Errorf("%s has no header row with a hostname column", path).
		WithHint("save it as CSV or .xlsx, with columns such as hostname, role, bmc, username, password, ip and mac")
}

// findCSVHeader finds the first line that is a header with one of the separators.
func findCSVHeader(text []byte) (table, bool) {
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	linesAbove := 0
	for line := range bytes.Lines(text) {
		for _, separator := range separators {
			if !bytes.ContainsRune(line, separator) {
				continue
			}
			reader := csv.NewReader(bytes.NewReader(text))
			reader.Comma = separator
			reader.FieldsPerRecord = -1
			reader.LazyQuotes = true // a title may have any quotes
			titles, _ := reader.Read()
			if header, ok := parseHeader(cellsOf(titles)); ok {
				reader.LazyQuotes = false
				return table{header: header, headerLine: linesAbove + 1, rows: csvRows(reader, linesAbove), isCSV: true}, true
			}
		}
		text = text[len(line):]
		if linesAbove++; linesAbove > maxLinesAboveHeader {
			break
		}
	}
	return table{}, false
}

func csvRows(reader *csv.Reader, linesAbove int) iter.Seq2[xlsx.Row, error] {
	return func(yield func(xlsx.Row, error) bool) {
		for {
			texts, err := reader.Read()
			if invalid, ok := errors.AsType[*csv.ParseError](err); ok {
				yield(xlsx.Row{Number: linesAbove + invalid.StartLine}, err)
				return
			}
			if errors.Is(err, io.EOF) {
				return
			}
			line, _ := reader.FieldPos(0)
			if !yield(xlsx.Row{Number: linesAbove + line, Cells: cellsOf(texts)}, nil) {
				return
			}
		}
	}
}

func cellsOf(texts []string) []xlsx.Cell {
	cells := make([]xlsx.Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// readWorkbook returns the named worksheet, or else the only visible one that has a header.
func readWorkbook(path string, data []byte, worksheet string) (table, error) {
	unreadable := func(err error) error {
		return hint.Errorf("%s cannot be read as an .xlsx workbook: %w", path, err).WithHint(saveAsRemedy)
	}
	workbook, err := xlsx.Open(data)
	if err != nil {
		return table{}, unreadable(err)
	}
	var all, withHosts []string
	var chosen table
	for _, each := range workbook.Sheets {
		all = append(all, each.Name)
		if worksheet == "" && each.IsHidden || worksheet != "" && !strings.EqualFold(worksheet, each.Name) {
			continue
		}
		rows, err := workbook.Rows(each)
		if err != nil {
			return table{}, unreadable(fmt.Errorf("worksheet %q: %w", each.Name, err))
		}
		if found, ok := findHeader(rows); ok {
			chosen, withHosts = found, append(withHosts, fmt.Sprintf("%q", each.Name))
		}
	}
	switch {
	case len(withHosts) == 1:
		return chosen, nil
	case len(withHosts) > 1:
		return table{}, hint.Errorf("%s has hosts on several worksheets: %s", path, strings.Join(withHosts, ", ")).
			WithHint("choose one with %s, or put all hosts on one, with a cluster column", option.Worksheet)
	case worksheet != "" && !slices.ContainsFunc(all, func(name string) bool { return strings.EqualFold(name, worksheet) }):
		return table{}, hint.Errorf("%s has no worksheet %q", path, worksheet).WithHint("%s", suggest.Remedy(worksheet, all))
	}
	return table{}, noHeaderError(path)
}

func findHeader(rows []xlsx.Row) (table, bool) {
	for i, row := range rows[:min(len(rows), maxLinesAboveHeader+1)] {
		header, ok := parseHeader(row.Cells)
		if !ok {
			continue
		}
		below := func(yield func(xlsx.Row, error) bool) {
			for _, row := range rows[i+1:] {
				if !yield(row, nil) {
					return
				}
			}
		}
		return table{header: header, headerLine: row.Number, rows: below}, true
	}
	return table{}, false
}
