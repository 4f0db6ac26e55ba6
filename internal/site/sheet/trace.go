package sheet

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/pkg/config"
)

var hostField = regexp.MustCompile(`^hosts\[(\d+)\]`)

// columnOfField is searched in order, for a part of a field's path.
var columnOfField = []struct {
	part   string
	column Column
}{
	{"hostname", Hostname}, {"role", Role}, {"rootDeviceHints", Disk}, {"macAddress", MAC}, {"mac-address", MAC},
	{"dns-resolver", DNS}, {"routes", Gateway}, {"prefix-length", Prefix}, {"mtu", MTU}, {"vlan", VLAN}, {"link-aggregation", Bond},
	{"networkConfig", IP}, {"username", Username}, {"password", Password}, {"address", BMC},
}

// Trace moves a problem in a file's list of hosts to the cell that it came from. Lines has the row of each
// host of that list, or 0. It reports false for a problem that is elsewhere.
func (s *Sheet) Trace(d config.Diagnostic, lines []int) (config.Diagnostic, bool) {
	match := hostField.FindStringSubmatch(d.Field)
	if match == nil {
		return d, false
	}
	index, _ := strconv.Atoi(match[1])
	if index >= len(lines) || lines[index] == 0 && s.Path != "" {
		return d, false
	}
	field := d.Field
	d.Position, d.Field = config.Position{File: s.Path, Line: lines[index]}, ""
	for _, each := range columnOfField {
		if strings.Contains(field, each.part) {
			d.Field = s.TitleFor(each.column, strings.Contains(field, "ipv6"))
			break
		}
	}
	return d, true
}
