package discover

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/util/suggest"
	"github.com/bareboot/bareboot/pkg/config"
)

const maxRows, maxProblems = 2000, 100

var plainHostname = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

var columns = []string{"hostname", "role", "bmc", "username", "password", "ip", "mac"}

// synonyms has other spellings of a column, without their spaces and punctuation.
var synonyms = map[string]string{
	"host": "hostname", "name": "hostname", "bmcaddress": "bmc", "bmcip": "bmc", "user": "username", "bmcuser": "username",
	"bmcusername": "username", "bmcpassword": "password", "ipaddress": "ip", "macaddress": "mac",
}

// row is one host of the sheet.
type row struct {
	line                          int
	hostname, role, bmc, username string
	password                      config.Secret
	address                       netip.Addr
	// bits is the prefix length, or 0 if the cell has none.
	bits int
	macs []string
}

func columnOf(cell string) string {
	name := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, cell)
	return cmp.Or(synonyms[name], name)
}

type sheet struct {
	path   string
	reader *csv.Reader
	header []string
	// skipped is the number of lines above the header.
	skipped  int
	problems config.Diagnostics
	warn     func(string)
}

// findHeader takes the first line that, cut at some separator, names hostname and another column.
func (s *sheet) findHeader(text []byte) bool {
	for line := range bytes.Lines(text) {
		for _, separator := range ",;\t|" {
			s.reader = csv.NewReader(bytes.NewReader(text))
			s.reader.Comma, s.reader.FieldsPerRecord, s.reader.LazyQuotes = separator, -1, true
			if !bytes.ContainsRune(line, separator) {
				continue
			}
			cells, _ := s.reader.Read()
			s.header = nil
			for _, cell := range cells {
				s.header = append(s.header, columnOf(cell))
			}
			if slices.Contains(s.header, "hostname") && slices.ContainsFunc(s.header, func(name string) bool { return slices.Contains(columns[1:], name) }) {
				s.reader.LazyQuotes = false
				return true
			}
		}
		if text, s.skipped = text[len(line):], s.skipped+1; s.skipped > 100 {
			break
		}
	}
	return false
}

func (s *sheet) fail(line int, column, message, remedy string) {
	s.problems = append(s.problems, config.Diagnostic{Position: config.Position{File: s.path, Line: line}, Severity: config.SeverityError, Check: "hosts-csv", Field: column, Message: message, Remedy: remedy})
}

// readSheet returns the hosts, or every problem of the file. It never quotes a cell that might be a password.
func readSheet(path string, warn func(string)) ([]row, error) {
	text, err := yamldoc.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give --hosts with the path of a CSV file", err)
	}
	s := &sheet{path: path, warn: warn}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if bytes.HasPrefix(text, []byte("PK\x03\x04")) || !s.findHeader(text) {
		return nil, fmt.Errorf("%s has no header row with a hostname column; save it as CSV, with the columns %s", path, strings.Join(columns, ", "))
	}
	for i, name := range s.header {
		if slices.Contains(columns, name) && slices.Index(s.header, name) < i {
			s.fail(s.skipped+1, name, "two columns have this meaning", "remove or rename one")
		} else if !slices.Contains(columns, name) && name != "" {
			warn(fmt.Sprintf("%s: the column %q is not used; %s", path, name, suggest.Remedy(name, columns)))
		}
	}
	rows := s.readRows()
	if len(rows)+len(s.problems) == 0 {
		s.fail(s.skipped+1, "", "there is no host below the header", "add a row for each")
	}
	if len(s.problems) > 0 {
		return nil, &config.Error{Diagnostics: s.problems}
	}
	return rows, nil
}

func (s *sheet) readRows() (rows []row) {
	seen := map[string]int{}
	for {
		cells, err := s.reader.Read()
		if errors.Is(err, io.EOF) {
			return rows
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			s.fail(s.skipped+bad.StartLine, "", "a quote is out of place", "put the cell in quotes and double the quotes inside it, as a spreadsheet does")
			return rows
		}
		line, _ := s.reader.FieldPos(0)
		switch line += s.skipped; {
		case strings.TrimSpace(strings.Join(cells, "")) == "" || strings.HasPrefix(cells[0], "#") && s.header[0] != "password":
		case len(s.problems) >= maxProblems:
			s.fail(line, "", "the rest of the file was not read", "correct the rows above first")
			return rows
		case len(rows) == maxRows:
			s.fail(line, "", fmt.Sprintf("there are more than %d hosts", maxRows), "split the file")
			return rows
		case len(cells) > len(s.header) && strings.TrimSpace(strings.Join(cells[len(s.header):], "")) != "":
			s.fail(line, "", "the row has more cells than the header", "put a cell that holds the separator in quotes")
		default:
			r := s.readRow(line, cells)
			s.checkUnique(r, seen)
			rows = append(rows, r)
		}
	}
}

func (s *sheet) readRow(line int, cells []string) row {
	cell := func(column string) string {
		i := slices.Index(s.header, column)
		if i < 0 || i >= len(cells) {
			return ""
		}
		if !utf8.ValidString(cells[i]) {
			s.fail(line, column, "the cell is not UTF-8", `save the file as "CSV UTF-8"`)
		}
		return strings.TrimSpace(cells[i])
	}
	r := row{line: line, hostname: strings.ToLower(cell("hostname")), bmc: cell("bmc"), username: cell("username"), password: config.Secret(cell("password"))}
	if r.hostname == "" {
		s.fail(line, "hostname", "a value is required", "add it")
	} else if !plainHostname.MatchString(r.hostname) {
		s.fail(line, "hostname", "this is no hostname", "use at most 63 letters from a to z, digits, dashes and dots")
	}
	if exact := s.paddedPassword(cells); exact != "" {
		r.password = config.Secret(exact)
		s.warn(fmt.Sprintf("%s:%d: the password starts or ends with a space, which is kept; remove it if it is not part of the password", s.path, line))
	}
	roles := map[string]string{"": "", "master": "master", "controlplane": "master", "worker": "worker", "compute": "worker", "arbiter": "arbiter"}
	var isRole bool
	if r.role, isRole = roles[columnOf(cell("role"))]; !isRole {
		s.fail(line, "role", "this is no role", "use master, worker or arbiter, or leave it empty")
	}
	if text := cell("ip"); text != "" && !strings.EqualFold(text, "dhcp") {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			r.address, r.bits = prefix.Addr(), prefix.Bits()
		} else if r.address, err = netip.ParseAddr(text); err != nil {
			s.fail(line, "ip", "this is no IP address", "write it as in 192.0.2.20 or 192.0.2.20/24, in a column formatted as text")
		}
	}
	r.macs = s.readMACs(line, cell("mac"))
	switch _, err := bmcaddr.Parse(r.bmc); {
	case r.bmc == "" && cell("mac") == "":
		s.fail(line, "bmc", "the host has neither a BMC nor a MAC", "add one of them")
	case r.bmc != "" && err != nil:
		s.fail(line, "bmc", "the address cannot be used: "+err.Error(), "write the BMC's name or IP address")
	case r.bmc != "" && (r.username == "" || r.password == ""):
		s.fail(line, "password", "the BMC has no username or no password", "add both")
	}
	return r
}

func (s *sheet) readMACs(line int, cell string) (macs []string) {
	for _, text := range strings.FieldsFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|", r) }) {
		if mac, err := net.ParseMAC(macaddr.Normalize(text)); err == nil && len(mac) == 6 {
			macs = append(macs, mac.String())
		} else {
			s.fail(line, "mac", "this is no MAC address", "write six pairs of hex digits, in a column formatted as text")
		}
	}
	return macs
}

// paddedPassword returns a password with spaces around it, unless the row's other cells show that they are layout.
func (s *sheet) paddedPassword(cells []string) (password string) {
	for i, cell := range cells[:min(len(cells), len(s.header))] {
		switch trimmed := strings.TrimSpace(cell); {
		case trimmed == cell || trimmed == "":
		case s.header[i] == "password":
			password = cell
		default:
			return ""
		}
	}
	return password
}

func (s *sheet) checkUnique(r row, seen map[string]int) {
	address, _ := bmcaddr.Parse(r.bmc)
	values := [][2]string{{"hostname", r.hostname}, {"bmc", address.String()}}
	if r.address.IsValid() {
		values = append(values, [2]string{"ip", r.address.String()})
	}
	for _, mac := range r.macs {
		values = append(values, [2]string{"mac", mac})
	}
	for _, value := range values {
		if first, repeated := seen[value[0]+value[1]]; repeated && value[1] != "" {
			s.fail(r.line, value[0], fmt.Sprintf("line %d has the same", first), "give each host its own")
		}
		seen[value[0]+value[1]] = r.line
	}
}
