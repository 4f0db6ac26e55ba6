package discover

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/pkg/config"
)

// row is what the sheet says about one host.
type row struct {
	line           int
	hostname, role string
	bmc, username  string
	password       config.Secret
	// address is zero for DHCP, and prefixLength is 0 if the cell has none.
	address      netip.Addr
	prefixLength int
	macs         []string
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
	r := row{
		line:     line,
		hostname: s.parseHostname(line, cell("hostname")),
		role:     s.parseRole(line, cell("role")),
		bmc:      cell("bmc"),
		username: cell("username"),
		password: config.Secret(cell("password")),
	}
	if padded := s.paddedPassword(cells); padded != "" {
		r.password = config.Secret(padded)
		s.warnf("%s:%d: the password starts or ends with a space, which is kept; remove it if it is not part of the password",
			s.path, line)
	}
	r.address, r.prefixLength = s.parseIP(line, cell("ip"))
	macs := strings.FieldsFunc(cell("mac"), func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(separators, c) })
	r.macs = s.parseMACs(line, macs)
	if r.bmc != "" {
		s.checkBMC(r)
	} else if len(macs) == 0 {
		s.fail(line, "bmc", "the host has neither a BMC nor a MAC", "add one of them")
	}
	s.checkUnique(r)
	return r
}

var validHostname = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

func (s *sheet) parseHostname(line int, text string) string {
	hostname := strings.ToLower(text)
	if hostname == "" {
		s.fail(line, "hostname", "a value is required", "add it")
	} else if !validHostname.MatchString(hostname) {
		s.fail(line, "hostname", "invalid hostname", "use at most 63 letters from a to z, digits, dashes and dots")
	}
	return hostname
}

func (s *sheet) parseRole(line int, text string) string {
	switch lettersOf(text) {
	case "":
		return ""
	case "master", "controlplane":
		return config.RoleMaster
	case "worker", "compute":
		return config.RoleWorker
	case "arbiter":
		return config.RoleArbiter
	}
	s.fail(line, "role", "invalid role", "use master, worker or arbiter, or leave it empty")
	return ""
}

func (s *sheet) parseIP(line int, text string) (address netip.Addr, prefixLength int) {
	if text == "" || strings.EqualFold(text, "dhcp") {
		return netip.Addr{}, 0
	}
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Addr(), prefix.Bits()
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		s.fail(line, "ip", "invalid IP address", "write it as in 192.0.2.20 or 192.0.2.20/24, in a column formatted as text")
	}
	return address, 0
}

func (s *sheet) parseMACs(line int, texts []string) (macs []string) {
	for _, text := range texts {
		mac, err := net.ParseMAC(macaddr.Normalize(text))
		if err != nil || len(mac) != 6 {
			s.fail(line, "mac", "invalid MAC address", "write six pairs of hex digits, in a column formatted as text")
			continue
		}
		macs = append(macs, mac.String())
	}
	return macs
}

func (s *sheet) checkBMC(r row) {
	if _, err := bmcaddr.Parse(r.bmc); err != nil {
		s.fail(r.line, "bmc", "invalid BMC address: "+err.Error(), "write the BMC's name or IP address")
	} else if r.username == "" || r.password == "" {
		s.fail(r.line, "password", "the BMC has no username or no password", "add both")
	}
}

// paddedPassword returns a password with spaces around it, unless the row's other cells show that they are only layout.
func (s *sheet) paddedPassword(cells []string) (password string) {
	for i, cell := range cells[:min(len(cells), len(s.header))] {
		if trimmed := strings.TrimSpace(cell); trimmed == cell || trimmed == "" {
			continue
		}
		if s.header[i] != "password" {
			return ""
		}
		password = cell
	}
	return password
}

// uniqueValue is the value of a cell that no other row may have.
type uniqueValue struct{ column, value string }

func (s *sheet) checkUnique(r row) {
	check := func(column, what, value string) {
		key := uniqueValue{column, value}
		if first, isUsed := s.firstUse[key]; isUsed {
			s.fail(r.line, column, fmt.Sprintf("duplicate %s; first used on line %d", what, first), "give each host its own")
		} else if value != "" {
			s.firstUse[key] = r.line
		}
	}
	check("hostname", "hostname", r.hostname)
	if bmc, err := bmcaddr.Parse(r.bmc); err == nil {
		check("bmc", "BMC address", bmc.String())
	}
	if r.address.IsValid() {
		check("ip", "IP address", r.address.String())
	}
	for _, mac := range r.macs {
		check("mac", "MAC address", mac)
	}
}
