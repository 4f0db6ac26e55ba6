package sheet

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bareboot/bareboot/internal/format/xlsx"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

// header has a heading for each cell of the header row.
type header []heading

type heading struct {
	title string
	// column is empty for one that is not used.
	column Column
	// family is 4 or 6 if the title names one, and else 0.
	family int
	// rank orders "MAC 1" before "MAC 2", and "Primary DNS" before "Secondary DNS", wherever the columns are.
	rank                  int
	isLoose, isRepeatable bool
}

var familyInTitle = regexp.MustCompile(`(?i)(?:v|ip)[ _-]?([46])`)

// parseHeader reports whether a row names the hostname and another column.
func parseHeader(cells []xlsx.Cell) (header, bool) {
	const maxColumns = 1024
	if len(cells) > maxColumns {
		return nil, false
	}
	var h header
	hasUsual := map[Column]bool{}
	for _, cell := range cells {
		each := parseHeading(strings.Join(strings.Fields(cell.Text), " "))
		hasUsual[each.column] = hasUsual[each.column] || !each.isLoose
		h = append(h, each)
	}
	for i := range h {
		if h[i].isLoose && hasUsual[h[i].column] {
			h[i].column = ""
		}
	}
	hasOther := slices.ContainsFunc(h, func(each heading) bool { return each.column != "" && each.column != Hostname })
	return h, h.has(Hostname) && hasOther
}

func parseHeading(title string) heading {
	h, letters := heading{title: title}, lettersOf(title)
	if match := familyInTitle.FindStringSubmatch(title); match != nil {
		h.family = int(match[1][0] - '0')
		letters = lettersOf(strings.NewReplacer("v4", "", "v6", "", "v 4", "", "v 6", "").Replace(strings.ToLower(title)))
		letters = strings.Replace(letters, "addressip", "address", 1) // as in "IP Address (IPv6)"
	}
	if letters == "" {
		return h
	}
	h.rank = rankOf(familyInTitle.ReplaceAllString(title, ""))
	for _, each := range spellings() {
		isUsual := each.usual.MatchString(letters)
		// The family may also follow, as in "Prefix (IPv6)".
		isUsual = isUsual || h.family != 0 && each.isRepeatable && each.usual.MatchString(strings.TrimSuffix(letters, "ip"))
		if isUsual || each.loose.MatchString(letters) {
			h.column, h.isLoose, h.isRepeatable = each.column, !isUsual, each.isRepeatable
			break
		}
	}
	return h
}

func rankOf(title string) int {
	switch letters := lettersOf(title); {
	case strings.Contains(letters, "second") || strings.Contains(letters, "alternate"):
		return 2
	case strings.Contains(letters, "tertiary"):
		return 3
	}
	rank, _ := strconv.Atoi(keep(title, unicode.IsDigit)) // a title without a number comes first
	return rank
}

// lettersOf returns a cell in lower case, without its spaces, digits and punctuation.
func lettersOf(cell string) string { return keep(cell, unicode.IsLetter) }

// wordOf is lettersOf with the digits.
func wordOf(cell string) string {
	return keep(cell, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

func keep(text string, isKept func(rune) bool) string {
	return strings.Map(func(r rune) rune {
		if !isKept(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

func (h header) has(column Column) bool {
	return slices.ContainsFunc(h, func(each heading) bool { return each.column == column })
}

func (h header) isComment(cells []xlsx.Cell) bool {
	return strings.HasPrefix(cells[0].Text, "#") && h[0].column != Password && !isFailedFormula(cells[0].Text)
}

// isRepeatedBy finds the header again, as above each page or cluster of a long sheet.
func (h header) isRepeatedBy(cells []xlsx.Cell) bool {
	return slices.EqualFunc(h, cells, func(each heading, cell xlsx.Cell) bool { return each.title == trim(cell.Text) })
}

func (s *Sheet) checkHeader(line int) {
	var names []string
	for _, each := range spellings() {
		names = append(names, string(each.column))
	}
	for i, each := range s.header {
		isSame := func(other heading) bool {
			return other.column == each.column && (!each.isRepeatable || wordOf(other.title) == wordOf(each.title))
		}
		switch {
		case each.column == "" && lettersOf(each.title) != "":
			s.warnf("%s: the column %q is not used; %s", s.Path, each.title, suggest.Remedy(lettersOf(each.title), names))
		case each.column != "" && slices.IndexFunc(s.header, isSame) < i:
			first := s.header[slices.IndexFunc(s.header, isSame)]
			s.Fail(line, string(each.column), "duplicate column: "+first.title+" and "+each.title, "remove or rename one")
		}
	}
}

// Has reports whether the sheet has a column.
func (s *Sheet) Has(column Column) bool { return s.header.has(column) }

// Title returns a column's title as the sheet spells it, or its name if the sheet lacks it.
func (s *Sheet) Title(column Column) string { return s.TitleFor(column, false) }

// TitleFor is Title for a column that a sheet may have for each IP family.
func (s *Sheet) TitleFor(column Column, isIPv6 bool) string {
	var title string
	for _, each := range slices.Backward(s.header) {
		if each.column == column && (title == "" || (each.family == 6) == isIPv6) {
			title = each.title
		}
	}
	return cmp.Or(title, string(column))
}
