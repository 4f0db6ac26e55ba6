package sheet

import (
	"regexp"
	"strings"

	"github.com/bareboot/bareboot/internal/util/lazy"
)

// DiskHint is one key of rootDeviceHints. It is zero if the row names no disk.
type DiskHint struct{ Key, Value string }

var (
	namedHint = regexp.MustCompile(`(?i)^(serial ?number|serial|s/?n|wwn|device ?name|hctl|model|vendor) *[:=] *(\S.*)$`)
	hintKeys  = map[string]string{
		"serialnumber": "serialNumber", "serial": "serialNumber", "sn": "serialNumber", "wwn": "wwn", "devicename": "deviceName",
		"hctl": "hctl", "model": "model", "vendor": "vendor",
	}
	kernelName = regexp.MustCompile(`^((s|v|xv)d[a-z]{1,2}|nvme\d+n\d+)$`)
	wwn        = lazy.Regexp(`^(0x[0-9a-f]{16}|0x[0-9a-f]{32}|eui\.[0-9a-f]+)$`)
	hctl       = regexp.MustCompile(`^\d+:\d+:\d+:\d+$`)
)

// parseDisk takes a value without a key only where its form or the column's title tells what it is: the disk is erased.
func parseDisk(c cell) DiskHint {
	lower, title := strings.ToLower(c.text), lettersOf(c.title)
	switch named := namedHint.FindStringSubmatch(c.text); {
	case c.text == "" || c.saysNone() || lower == "auto":
		return DiskHint{}
	case named != nil:
		return DiskHint{hintKeys[lettersOf(named[1])], named[2]}
	case strings.HasPrefix(c.text, "/dev/"):
		return DiskHint{"deviceName", c.text}
	case kernelName.MatchString(c.text):
		return DiskHint{"deviceName", "/dev/" + c.text}
	case wwn().MatchString(lower):
		return DiskHint{"wwn", lower}
	case hctl.MatchString(c.text):
		return DiskHint{"hctl", c.text}
	case strings.Contains(title, "serial"):
		return DiskHint{"serialNumber", c.text}
	}
	c.fail("the cell does not name one disk",
		"write a path such as /dev/disk/by-path/pci-0000:01:00.0-nvme-1, a WWN such as 0x5000c500a1b2c3d4, or serial:S4EVNX0N123456")
	return DiskHint{}
}
