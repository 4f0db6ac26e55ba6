package discover

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/suggest"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	maxRows             = 2000
	maxProblems         = 100
	maxLinesAboveHeader = 100

	separators = ",;\t|"
	// zipMagic starts an .xlsx or .ods file.
	zipMagic = "PK\x03\x04"
)

var columns = []string{"hostname", "role", "bmc", "username", "password", "ip", "mac"}

// synonyms has other names of the columns, as lettersOf returns them.
var synonyms = map[string]string{
	"host": "hostname", "name": "hostname",
	"bmcaddress": "bmc", "bmcip": "bmc",
	"user": "username", "bmcuser": "username", "bmcusername": "username",
	"bmcpassword": "password",
	"ipaddress":   "ip",
	"macaddress":  "mac",
}

// lettersOf returns a cell in lower case, without its spaces, digits and punctuation.
func lettersOf(cell string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, cell)
}

// sheet reads a CSV file as a spreadsheet or a person saved it.
type sheet struct {
	path   string
	warnf  func(format string, args ...any)
	reader *csv.Reader
	// header has the normalized name of each column.
	header           []string
	linesAboveHeader int
	// firstUse has the line on which each value that must be unique first appears.
	firstUse map[uniqueValue]int
	problems config.Diagnostics
}

// readSheet returns the rows, or every problem of the file. It never quotes a cell that might be a password.
func readSheet(path string, warnf func(format string, args ...any)) ([]row, error) {
	text, err := yamldoc.ReadText(path)
	if err != nil {
		return nil, hint.Wrap(err, fmt.Sprintf("use %s with the path of a CSV file", option.Sheet))
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	s := &sheet{path: path, warnf: warnf, firstUse: map[uniqueValue]int{}}
	if bytes.HasPrefix(text, []byte(zipMagic)) || !s.findHeader(text) {
		return nil, hint.Errorf("%s has no header row with a hostname column", path).
			WithHint("save it as CSV, with the columns %s", strings.Join(columns, ", "))
	}
	s.checkHeader()
	rows := s.readRows()
	if len(rows) == 0 && len(s.problems) == 0 {
		s.fail(s.linesAboveHeader+1, "", "there is no host below the header", "add a row for each host")
	}
	if len(s.problems) > 0 {
		return nil, &config.Error{Diagnostics: s.problems}
	}
	return rows, nil
}

func (s *sheet) fail(line int, column, message, remedy string) {
	s.problems = append(s.problems, config.Diagnostic{
		Position: config.Position{File: s.path, Line: line},
		Severity: config.SeverityError, Check: "hosts-csv", Field: column, Message: message, Remedy: remedy,
	})
}

// findHeader finds the first line that is a header with one of the separators.
func (s *sheet) findHeader(text []byte) bool {
	for line := range bytes.Lines(text) {
		for _, separator := range separators {
			if bytes.ContainsRune(line, separator) && s.readHeader(text, separator) {
				return true
			}
		}
		text = text[len(line):]
		s.linesAboveHeader++
		if s.linesAboveHeader > maxLinesAboveHeader {
			break
		}
	}
	return false
}

// readHeader reports whether the text's first record names hostname and another column. If so, the rows can be read.
func (s *sheet) readHeader(text []byte, separator rune) bool {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true // a title may have any quotes
	cells, _ := reader.Read()
	var header []string
	for _, cell := range cells {
		name := lettersOf(cell)
		header = append(header, cmp.Or(synonyms[name], name))
	}
	isOtherColumn := func(name string) bool { return name != "hostname" && slices.Contains(columns, name) }
	if !slices.Contains(header, "hostname") || !slices.ContainsFunc(header, isOtherColumn) {
		return false
	}
	reader.LazyQuotes = false
	s.reader = reader
	s.header = header
	return true
}

func (s *sheet) checkHeader() {
	for i, name := range s.header {
		switch {
		case name == "":
		case !slices.Contains(columns, name):
			s.warnf("%s: the column %q is not used; %s", s.path, name, suggest.Remedy(name, columns))
		case slices.Index(s.header, name) < i:
			s.fail(s.linesAboveHeader+1, name, "duplicate column", "remove or rename one")
		}
	}
}

func (s *sheet) readRows() (rows []row) {
	for {
		cells, err := s.reader.Read()
		if errors.Is(err, io.EOF) {
			return rows
		}
		if invalid, ok := errors.AsType[*csv.ParseError](err); ok {
			s.fail(s.linesAboveHeader+invalid.StartLine, "", "a quote is out of place",
				"put the cell in quotes and double the quotes inside it, as a spreadsheet does")
			return rows
		}
		line, _ := s.reader.FieldPos(0)
		line += s.linesAboveHeader
		isComment := strings.HasPrefix(cells[0], "#") && s.header[0] != "password"
		switch {
		case isBlank(cells) || isComment:
		case len(s.problems) >= maxProblems:
			s.fail(line, "", "the rest of the file was not read", "correct the rows above first")
			return rows
		case len(rows) == maxRows:
			s.fail(line, "", fmt.Sprintf("there are more than %d hosts", maxRows), "split the file")
			return rows
		case len(cells) > len(s.header) && !isBlank(cells[len(s.header):]):
			s.fail(line, "", "the row has more cells than the header", "put quotes around a cell that contains the separator")
		default:
			rows = append(rows, s.readRow(line, cells))
		}
	}
}

func isBlank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }
