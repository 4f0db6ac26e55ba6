package sheet

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bareboot/bareboot/internal/format/xlsx"
)

const asTextRemedy = "format the column as text, and type the value again"

// cell is one that is not empty, with its place.
type cell struct {
	heading
	sheet *Sheet
	line  int
	text  string
}

func (c cell) fail(message, remedy string) { c.sheet.Fail(c.line, c.title, message, remedy) }

// trim also removes the characters without a width that come with pasted text.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

func isFailedFormula(text string) bool {
	return slices.Contains([]string{"#REF!", "#N/A", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"}, text)
}

var withExponent = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)

// isIntact reports a cell that is not what its author typed, or not what a reader of the sheet sees.
func (c cell) isIntact(stored xlsx.Cell) bool {
	isNumeric := c.column == VLAN || c.column == MTU || c.column == Prefix
	switch {
	case !utf8.ValidString(c.text):
		c.fail("the cell is not UTF-8", `save the file as "CSV UTF-8"`)
	case stored.IsUncalculated:
		c.fail("the formula was saved without its value", "open the workbook in a spreadsheet program, and save it")
	case isFailedFormula(c.text):
		c.fail("the cell holds the error of a formula", "correct the formula, or "+asTextRemedy)
	case stored.IsStruck:
		c.fail("the cell is struck through", "delete what no longer applies, or remove the line through it")
	case stored.IsReformatted && !isNumeric:
		c.fail("the spreadsheet has turned the value into a number or a date", asTextRemedy)
	case withExponent.MatchString(c.text) && c.column != MAC:
		c.fail("the spreadsheet has turned the value into a number with an exponent", asTextRemedy)
	default:
		return true
	}
	return false
}

// saysNone is true of what people write in a cell that does not apply.
func (c cell) saysNone() bool {
	return slices.Contains([]string{"-", "--", "–", "—", "n/a", "n.a.", "na", "none"}, strings.ToLower(c.text))
}

// items splits a cell that holds a list.
func (c cell) items() []string {
	if c.saysNone() {
		return nil
	}
	return strings.FieldsFunc(c.text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(separators, r) })
}

// wholeNumber allows the decimals that a column of numbers gets. 1.000 is refused, since it may be a thousand.
var wholeNumber = regexp.MustCompile(`^(\d{1,6})([.,]00?)?$`)

func parseNumber(text string) (int, bool) {
	match := wholeNumber.FindStringSubmatch(trim(text))
	if match == nil {
		return 0, false
	}
	number, err := strconv.Atoi(match[1])
	return number, err == nil
}

// addresses reads a list of IP addresses without prefixes.
func (c cell) addresses() (found []netip.Addr) {
	for _, item := range c.items() {
		address, err := netip.ParseAddr(item)
		if err != nil {
			c.fail("invalid IP address", "write it as in 192.0.2.1, in a column formatted as text")
			return nil
		}
		if c.isUsable(address) {
			found = append(found, address)
		}
	}
	return found
}

// isUsable reports an address that no machine can have, or that is under the title of the other family.
func (c cell) isUsable(address netip.Addr) bool {
	isMask := address.Is4() && address.As4()[0] >= 240
	switch {
	case address.IsUnspecified() || address.IsMulticast() || address.Is4In6() || address.Zone() != "" || isMask:
		c.fail(address.WithZone("").String()+" cannot be the address of a machine", "correct it, or check that it is in the right column")
	case c.family == 4 && address.Is6() || c.family == 6 && address.Is4():
		c.fail(address.String()+" is of the other IP family", "move it to that family's column")
	default:
		return true
	}
	return false
}
