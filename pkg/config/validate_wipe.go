package config

import (
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/internal/util/lazy"
)

// maxWipeDisks is what the largest shelves hold, for a role's entry with those of all its hosts.
const maxWipeDisks = 2000

var (
	diskSerial = lazy.Regexp(`^[[:graph:]]([[:print:]]{0,126}[[:graph:]])?$`)
	diskWWN    = lazy.Regexp(`(?i)^(0x|eui\.|naa\.)?([0-9a-f]{16}|[0-9a-f]{32})$`)
)

func (c *checker) checkWipeDisks(entry NodeSettings, list field) {
	switch {
	case len(entry.WipeDisks) > maxWipeDisks:
		c.fail(idLimit, list, fmt.Sprintf("there are more than %d disks", maxWipeDisks), "give each host an entry of its own")
		return
	case len(entry.WipeDisks) > 0 && c.describesCluster() && len(c.Servers()) == 0:
		c.advise(idNoEffect, list, "this has no effect: only a host whose MACs are listed wipes disks",
			"list the hosts in "+AgentConfigFile)
	}
	for i, disk := range entry.WipeDisks {
		at := list.index(i)
		switch {
		case (disk.SerialNumber == "") == (disk.WWN == ""):
			c.fail(idValue, at, "a disk is named by its serialNumber or by its wwn",
				"keep one; the BMC, or `lsblk --output NAME,SERIAL,WWN` on the host, shows both")
		case strings.HasPrefix(disk.SerialNumber, "/dev/") || disk.SerialNumber != "" && !diskSerial().MatchString(disk.SerialNumber):
			c.fail(idValue, at.key("serialNumber"), fmt.Sprintf("%q is not a serial number", disk.SerialNumber),
				"write it as `lsblk --output NAME,SERIAL` shows it")
		case disk.WWN != "" && (!diskWWN().MatchString(disk.WWN) || strings.Trim(strings.ToLower(disk.WWN), "0xeuin.") == ""):
			c.fail(idValue, at.key("wwn"), fmt.Sprintf("%q is not a WWN", disk.WWN), `write it in quotes, as in "0x5000c500a1b2c3d4"`)
		}
	}
}
