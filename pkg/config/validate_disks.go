package config

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/bareboot/bareboot/internal/util/lazy"
)

var (
	deviceName     = regexp.MustCompile(`^/dev/(disk/by-path/)?[^/]+$`)
	unstableDevice = regexp.MustCompile(`^/dev/sd[a-z]+$`)
	partition      = regexp.MustCompile(`^/dev/((s|v|xv)d[a-z]+\d+|nvme\d+(n\d+p\d+)?|disk/by-path/.*-part\d+)$`)
	shortATAPath   = regexp.MustCompile(`^/dev/disk/by-path/.*-ata-\d+$`)
	hctl           = regexp.MustCompile(`^\d+:\d+:\d+:\d+$`)
	// hexWWN matches a SCSI WWN as arrays, BMCs, multipath and /dev/disk/by-id show it.
	hexWWN  = lazy.Regexp(`^(?:(?:/dev/disk/by-id/)?(?:wwn|scsi)-)?(?:0x|naa\.)?3?([0-9a-f]{16}|[0-9a-f]{32})$`)
	nvmeWWN = regexp.MustCompile(`^(?:(?:/dev/disk/by-id/)?nvme-)?(eui\.[0-9a-f]+)$`)
)

func (c *checker) checkHints(hints RootDeviceHints, at field) {
	switch name := hints.DeviceName; {
	case name != "" && !deviceName.MatchString(name):
		c.fail(idValue, at.key("deviceName"), fmt.Sprintf("%q is not a name that the service matches", name),
			"use /dev/disk/by-path/<name> or /dev/<name>; for a disk's id use wwn or serialNumber")
	case unstableDevice.MatchString(name):
		c.advise(idUnstableDiskName, at.key("deviceName"),
			fmt.Sprintf("%q can be another disk at the next boot; the install goes ahead, and erases that disk", name),
			"use serialNumber, wwn or /dev/disk/by-path/<name>")
	}
	c.checkHintForms(hints, at)
	if hints.MinSizeGigabytes < 0 {
		c.fail(idValue, at.key("minSizeGigabytes"), fmt.Sprintf("%d is negative", hints.MinSizeGigabytes), "set a size, or remove it")
	}
	for key, value := range map[string]string{"wwnWithExtension": hints.WWNWithExtension, "wwnVendorExtension": hints.WWNVendorExtension} {
		if value != "" {
			c.fail(idValue, at.key(key), "the service does not support this hint", "use wwn")
		}
	}
}

// checkHintForms looks for hints that no disk can match. None is rewritten, since a hint chooses the disk to erase.
func (c *checker) checkHintForms(hints RootDeviceHints, at field) {
	switch name := hints.DeviceName; {
	case partition.MatchString(name):
		c.willFail(idDiskHint, at.key("deviceName"),
			fmt.Sprintf("%q is a partition or a controller, and the service matches only disks", name),
			"name the whole disk, as in /dev/sda or /dev/nvme0n1, or use serialNumber or wwn")
	case shortATAPath.MatchString(name):
		c.mayFail(idDiskHint, at.key("deviceName"),
			fmt.Sprintf("udev gives this disk a second link, %s.0, and the service compares only that one", path.Base(name)),
			"add .0, or use serialNumber or wwn")
	case strings.HasPrefix(name, "/dev/nvme") && hints.Rotational != nil && *hints.Rotational:
		c.mayFail(idDiskHint, at.key("rotational"), "all hints must match, and an NVMe disk does not rotate", "remove this hint")
	}
	if hints.HCTL != "" && !hctl.MatchString(hints.HCTL) {
		c.willFail(idDiskHint, at.key("hctl"), fmt.Sprintf("%q is not the address of any disk", hints.HCTL),
			"write four numbers, as in 0:2:0:0; `lsblk -o NAME,HCTL` on the host shows them")
	}
	if asUdev := udevWWN(hints.WWN); hints.WWN != asUdev {
		c.mayFail(idDiskHint, at.key("wwn"), fmt.Sprintf("the service compares %q as text with udev's form of the WWN", hints.WWN),
			fmt.Sprintf("did you mean %q? `lsblk -o NAME,WWN` on the host shows it", asUdev))
	}
	for key, value := range map[string]string{
		"deviceName": hints.DeviceName, "serialNumber": hints.SerialNumber, "model": hints.Model, "vendor": hints.Vendor,
	} {
		if value != strings.TrimSpace(value) || strings.Contains(value, "*") {
			c.mayFail(idDiskHint, at.key(key), fmt.Sprintf("the service compares %q as text, with no wildcards and no trimming", value),
				"remove each * and the spaces around it")
		}
	}
}

// udevWWN returns a WWN as udev reports it, or unchanged if its form is unknown.
func udevWWN(text string) string {
	plain := strings.NewReplacer(":", "", " ", "").Replace(strings.ToLower(text))
	if match := hexWWN().FindStringSubmatch(plain); match != nil {
		return "0x" + match[1]
	}
	if match := nvmeWWN.FindStringSubmatch(plain); match != nil {
		return match[1]
	}
	return text
}
