package xlsx

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxCells limits a sheet. The empty cells to the left of a value count too.
const maxCells = 2_000_000

var errTooManyCells = fmt.Errorf("it has more than %d cells", maxCells)

// Row is a row that has a value.
type Row struct {
	// Number counts from 1.
	Number   int
	IsHidden bool
	Cells    []Cell
}

// Cell is a value. That of a formula is the one that was saved with it, and a failed formula has its error, such as #REF!.
type Cell struct {
	Text string
	// IsReformatted marks a number that is shown as something else than Text, such as a date or with leading zeros.
	IsReformatted bool
	// IsUncalculated marks a formula that was saved without a value.
	IsUncalculated bool
	IsStruck       bool
}

type rowXML struct {
	Number int       `xml:"r,attr"`
	Hidden bool      `xml:"hidden,attr"`
	Cells  []cellXML `xml:"c"`
}

type cellXML struct {
	Reference string    `xml:"r,attr"`
	Type      string    `xml:"t,attr"`
	Style     uint      `xml:"s,attr"`
	Formula   *struct{} `xml:"f"`
	Value     string    `xml:"v"`
	Inline    richText  `xml:"is"`
}

// richText is plain, or in runs that each have a font.
type richText struct {
	Plain string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

var escapedCharacter = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func (t richText) String() string {
	return escapedCharacter.ReplaceAllStringFunc(t.Plain+strings.Join(t.Runs, ""), func(escaped string) string {
		code, _ := strconv.ParseUint(escaped[2:6], 16, 16) // the pattern allows only hex digits
		return string(rune(code))
	})
}

// grid collects the rows of a sheet.
type grid struct {
	*Workbook
	rows       []Row
	lastNumber int
	cellCount  int
}

// Rows reads a sheet. Cells that are merged downwards each have the value that is shown for them.
func (w *Workbook) Rows(sheet Sheet) ([]Row, error) {
	g := &grid{Workbook: w}
	err := w.eachElement(sheet.part, func(decoder *xml.Decoder, start xml.StartElement) error {
		switch start.Name.Local {
		case "row":
			var row rowXML
			if err := decoder.DecodeElement(&row, &start); err != nil {
				return err
			}
			return g.add(row)
		case "mergeCell":
			var merged struct {
				Range string `xml:"ref,attr"`
			}
			if err := decoder.DecodeElement(&merged, &start); err != nil {
				return err
			}
			return g.fillDown(merged.Range)
		}
		return nil
	})
	return g.rows, err
}

func (g *grid) add(stored rowXML) error {
	g.lastNumber = cmp.Or(stored.Number, g.lastNumber+1)
	row, column := Row{Number: g.lastNumber, IsHidden: stored.Hidden}, -1
	for _, each := range stored.Cells {
		column++
		if each.Reference != "" {
			column, _ = parseReference(each.Reference)
		}
		cell, err := g.cellOf(each)
		if err != nil || column < 0 || row.Number < 1 {
			return fmt.Errorf("its row %d is damaged", row.Number)
		}
		if cell.Text == "" && !cell.IsUncalculated {
			continue
		}
		if err := g.put(&row, column, cell); err != nil {
			return err
		}
	}
	if len(row.Cells) > 0 {
		g.rows = append(g.rows, row)
	}
	return nil
}

func (g *grid) put(row *Row, column int, cell Cell) error {
	missing := max(column+1-len(row.Cells), 0)
	if g.cellCount += max(missing, 1); g.cellCount > maxCells {
		return errTooManyCells
	}
	row.Cells = append(row.Cells, make([]Cell, missing)...)
	row.Cells[column] = cell
	return nil
}

func (g *grid) cellOf(stored cellXML) (Cell, error) {
	var style style
	if stored.Style < uint(len(g.styles)) {
		style = g.styles[stored.Style]
	}
	cell := Cell{Text: stored.Value, IsStruck: style.isStruck}
	switch {
	case stored.Type == "inlineStr":
		cell.Text = stored.Inline.String()
	case stored.Type == "str":
		cell.Text = richText{Plain: stored.Value}.String()
	case stored.Value == "":
		cell.IsUncalculated = stored.Formula != nil
	case stored.Type == "s":
		index, err := strconv.Atoi(stored.Value)
		if err != nil || index < 0 || index >= len(g.strings) {
			return Cell{}, errors.New("no such string")
		}
		cell.Text = g.strings[index]
	case stored.Type == "b":
		cell.Text = strings.ToUpper(strconv.FormatBool(stored.Value == "1"))
	case stored.Type != "e":
		cell.Text, cell.IsReformatted = numberText(stored.Value), style.reformatsNumbers || stored.Type == "d"
	}
	return cell, nil
}

// numberText keeps the exponent of a number that is too long to have kept its digits.
func numberText(stored string) string {
	number, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil:
		return stored
	case math.Abs(number) >= 1e15:
		return strconv.FormatFloat(number, 'E', -1, 64)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// fillDown repeats the value of a merged range, such as A2:A4, in its other rows.
func (g *grid) fillDown(merged string) error {
	from, to, _ := strings.Cut(merged, ":")
	column, top := parseReference(from)
	_, bottom := parseReference(to)
	first, found := slices.BinarySearchFunc(g.rows, top, func(row Row, number int) int { return cmp.Compare(row.Number, number) })
	if !found || column < 0 || column >= len(g.rows[first].Cells) {
		return nil
	}
	for i := first + 1; i < len(g.rows) && g.rows[i].Number <= bottom; i++ {
		if err := g.put(&g.rows[i], column, g.rows[first].Cells[column]); err != nil {
			return err
		}
	}
	return nil
}

// parseReference returns 2 and 7 for C7. The column is -1 for what is no reference.
func parseReference(reference string) (column, row int) {
	letters := strings.TrimRight(reference, "0123456789")
	if len(letters) > 3 || strings.Trim(letters, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return -1, 0
	}
	for _, letter := range letters {
		column = column*26 + int(letter-'A') + 1
	}
	row, _ = strconv.Atoi(reference[len(letters):])
	return column - 1, row
}
