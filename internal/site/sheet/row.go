package sheet

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/format/xlsx"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/pkg/config"
)

// row has the cells of a row that are not empty, by column.
type row map[Column][]cell

// one returns the cell of a column that a sheet has only once. Its text is empty if there is none.
func (r row) one(column Column) cell {
	if len(r[column]) == 0 {
		return cell{}
	}
	return r[column][0]
}

func (s *Sheet) readRow(stored xlsx.Row) {
	r := row{}
	for i, each := range stored.Cells[:min(len(stored.Cells), len(s.header))] {
		c := cell{heading: s.header[i], sheet: s, line: stored.Number, text: trim(each.Text)}
		if c.column == "" || c.text == "" && !each.IsUncalculated {
			continue
		}
		if !c.isIntact(each) {
			return
		}
		r[c.column] = append(r[c.column], c)
	}
	for _, cells := range r {
		slices.SortStableFunc(cells, func(a, b cell) int { return cmp.Compare(a.rank, b.rank) })
	}
	host := Host{Line: stored.Number, Role: parseRole(r.one(Role)), Disk: parseDisk(r.one(Disk)), stated: map[Column]bool{}}
	host.Hostname = s.parseHostname(host.Line, r.one(Hostname).text)
	s.readAccess(&host, r, stored.Cells)
	host.readNetwork(r)
	cluster := s.clusterOf(host.Line, r)
	s.checkUnique(cluster, host)
	cluster.Hosts = append(cluster.Hosts, host)
	if len(cluster.Hosts) == maxHostsOfACluster+1 {
		s.Fail(host.Line, "", fmt.Sprintf("there are more than %d hosts in one cluster", maxHostsOfACluster), "add a cluster column")
	}
}

var validHostname = lazy.Regexp(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

func (s *Sheet) parseHostname(line int, text string) string {
	hostname := strings.ToLower(text)
	if hostname == "" {
		s.Fail(line, s.Title(Hostname), "a value is required", "add it")
	} else if !validHostname().MatchString(hostname) {
		s.Fail(line, s.Title(Hostname), "invalid hostname", "use at most 63 letters from a to z, digits, dashes and dots")
	}
	return hostname
}

func parseRole(c cell) string {
	switch lettersOf(c.text) {
	case "":
		return ""
	case "master", "controlplane", "control", "sno", "singlenode":
		return config.RoleMaster
	case "worker", "compute":
		return config.RoleWorker
	case "arbiter":
		return config.RoleArbiter
	}
	c.fail("invalid role", "use master, worker or arbiter, or leave it empty")
	return ""
}

// readAccess reads how the server is found: by its MACs, its BMC, or both.
func (s *Sheet) readAccess(host *Host, r row, stored []xlsx.Cell) {
	hasMAC := host.readMACs(r[MAC])
	bmc := r.one(BMC)
	if bmc.text == "" || bmc.saysNone() {
		if !hasMAC {
			s.Fail(host.Line, s.Title(BMC), "the host has neither a BMC nor a MAC", "add one of them")
		}
		return
	}
	host.BMC, host.Username, host.Password = bmc.text, r.one(Username).text, config.Secret(r.one(Password).text)
	if padded := s.paddedPassword(stored); padded != "" {
		host.Password = config.Secret(padded)
		s.warnf("%s:%d: the password starts or ends with a space, which is kept; remove it if it is not part of the password",
			s.Path, host.Line)
	}
	host.PasswordEnv = parseVariable(r.one(PasswordEnv))
	switch {
	case !isBMCAddress(bmc):
	case host.Password != "" && host.PasswordEnv != "":
		r.one(PasswordEnv).fail("the BMC has both a password and a variable for it", "keep one of them")
	case host.Username == "" || host.Password == "" && host.PasswordEnv == "":
		s.Fail(host.Line, s.Title(Password), "the BMC has no username or no password", "add both")
	}
}

// readMACs reports whether the cells have any, valid or not.
func (h *Host) readMACs(cells []cell) (hasAny bool) {
	for _, c := range cells {
		for _, text := range c.items() {
			hasAny = true
			if mac, err := net.ParseMAC(macaddr.Normalize(text)); err == nil && len(mac) == 6 {
				h.MACs = append(h.MACs, mac.String())
			} else {
				c.fail("invalid MAC address", "write six pairs of hex digits, in a column formatted as text")
			}
		}
	}
	return hasAny
}

var variable = regexp.MustCompile(`^\$?\{?([A-Za-z_]\w*)\}?$`)

func parseVariable(c cell) string {
	if c.text == "" || c.saysNone() {
		return ""
	}
	if match := variable.FindStringSubmatch(c.text); match != nil {
		return match[1]
	}
	c.fail("invalid name of an environment variable", "write it as in BMC_PASSWORD; the password itself goes in the password column")
	return c.text
}

func isBMCAddress(c cell) bool {
	const remedy = "write the BMC's name or IP address"
	address, err := bmcaddr.Parse(c.text)
	if err != nil {
		c.fail("invalid BMC address: "+err.Error(), remedy)
		return false
	}
	isDigits := func(text string) bool { return text != "" && strings.Trim(text, "0123456789.,/") == "" }
	if _, err := netip.ParseAddr(address.Host()); err != nil && isDigits(address.Host()) || isDigits(address.System) {
		c.fail("invalid BMC address", remedy+", without a prefix, in a column formatted as text")
		return false
	}
	return true
}

// paddedPassword returns a password with spaces around it, unless the row's other cells show that they are only layout.
func (s *Sheet) paddedPassword(cells []xlsx.Cell) (password string) {
	for i, cell := range cells[:min(len(cells), len(s.header))] {
		if trimmed := trim(cell.Text); trimmed == cell.Text || trimmed == "" {
			continue
		}
		if s.header[i].column != Password {
			return ""
		}
		password = cell.Text
	}
	return password
}

// uniqueValue is the value of a cell that no other row may have. Separate sites often reuse names and addresses, so those have a cluster.
type uniqueValue struct {
	cluster     *Cluster
	what, value string
}

func (s *Sheet) checkUnique(cluster *Cluster, host Host) {
	check := func(title string, key uniqueValue) {
		if first, isUsed := s.firstUse[key]; isUsed {
			s.Fail(host.Line, title, fmt.Sprintf("duplicate %s; first used on line %d", key.what, first), "give each host its own")
		} else if key.value != "" {
			s.firstUse[key] = host.Line
		}
	}
	// A row that lacks its cluster is reported for that alone.
	if cluster.Name != "" || !s.NamesClusters() {
		check(s.Title(Hostname), uniqueValue{cluster, "hostname", host.Hostname})
		for _, address := range host.Static() {
			check(s.TitleFor(IP, address.IP.Is6()), uniqueValue{cluster, "IP address", address.IP.String()})
		}
	}
	if bmc, err := bmcaddr.Parse(host.BMC); err == nil {
		check(s.Title(BMC), uniqueValue{nil, "BMC address", bmc.String()})
	}
	for _, mac := range host.MACs {
		check(s.Title(MAC), uniqueValue{nil, "MAC address", mac})
	}
}
