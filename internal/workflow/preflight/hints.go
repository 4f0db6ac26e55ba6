package preflight

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/pkg/config"
)

// The service compares hints with what Linux reports, which is not always what a BMC does.
// So a disk is ruled out only by a value on which the two agree.

// likelihood says whether the service will accept a disk.
type likelihood int

const (
	ruledOut likelihood = iota
	doubtful
	undecided
	certain
)

// fit is a likelihood, and unless that is certain, the reason.
type fit struct {
	likelihood
	reason string
}

var fits = fit{likelihood: certain}

// fitOf returns the worst fit of a disk to any one hint, since the service requires them all.
func fitOf(disk redfish.Disk, hints config.RootDeviceHints, minimumGB int) fit {
	all := []fit{
		fitSerial(disk, hints.SerialNumber), fitWWN(disk, hints.WWN),
		fitSize(disk, minimumGB, "the install"), fitSize(disk, hints.MinSizeGigabytes, "minSizeGigabytes"),
		fitRotational(disk, hints.Rotational), fitModel(disk, hints.Model), fitVendor(disk, hints.Vendor), fitName(disk, hints.DeviceName),
	}
	if hints.HCTL != "" {
		all = append(all, fit{undecided, "a BMC does not know a disk's hctl"})
	}
	if disk.IsOffline {
		all = append(all, fit{doubtful, "the drive is offline, as an unconfigured one behind a RAID controller is"})
	}
	return slices.MinFunc(all, compareFits)
}

func compareFits(a, b fit) int { return int(a.likelihood - b.likelihood) }

// isNamedBy reports whether the hints can mean no other disk.
func isNamedBy(disk redfish.Disk, hints config.RootDeviceHints) bool {
	return hints.SerialNumber != "" && strings.EqualFold(hints.SerialNumber, disk.Serial) || hints.WWN != "" && hasWWN(disk, hints.WWN)
}

// naaDigits matches a WWN without its prefix, which udev gives as the serial number of some SCSI disks.
var naaDigits = lazy.Regexp(`^(5[0-9a-f]{15}|6[0-9a-f]{31})$`)

func fitSerial(disk redfish.Disk, serial string) fit {
	switch {
	case serial == "" || serial == disk.Serial:
		return fits
	case disk.IsVolume:
		return fit{doubtful, "no drive has that serial number, and a BMC does not show that of a RAID volume"}
	case disk.Serial == "":
		return fit{undecided, "the BMC shows a drive without its serial number"}
	case strings.EqualFold(serial, disk.Serial):
		return fit{ruledOut, "the service compares the serial number's case too"}
	case isSameSerial(serial, disk.Serial) || isSameSerial(disk.Serial, serial):
		return fit{doubtful, "the BMC writes that serial number as " + disk.Serial}
	case naaDigits().MatchString(serial) && !isNVMe(disk):
		return fit{doubtful, "no drive has that serial number, but Linux may report a SAS drive's WWN as one"}
	}
	return fit{ruledOut, ""}
}

// isSameSerial knows Western Digital's prefix, the 8 characters on a Seagate's label, and udev's underscores.
func isSameSerial(long, short string) bool {
	return long == "WD-"+short || len(long) == 20 && len(short) == 8 && strings.HasPrefix(long, short) ||
		long == strings.Join(strings.Fields(short), "_")
}

// resemblesDriveSerial reports whether a serial number has the length and the first half of a listed drive's,
// as a mistyped one or another host's has, and a volume's does not.
func resemblesDriveSerial(serial string, disks []redfish.Disk) bool {
	resembles := func(other string) bool {
		half := (len(serial) + 1) / 2
		return serial != "" && len(other) == len(serial) && strings.EqualFold(other[:half], serial[:half])
	}
	return slices.ContainsFunc(disks, func(disk redfish.Disk) bool {
		return resembles(disk.Serial) || slices.ContainsFunc(disk.Members, resembles)
	})
}

func wwnDigits(wwn string) string {
	digits := strings.ToLower(wwn)
	for _, prefix := range []string{"0x", "eui.", "naa."} {
		digits = strings.TrimPrefix(digits, prefix)
	}
	return strings.NewReplacer("-", "", ":", "").Replace(digits)
}

func hasWWN(disk redfish.Disk, wwn string) bool {
	return disk.WWN != "" && wwnDigits(disk.WWN) == wwnDigits(wwn) || slices.Contains(disk.IDs, wwnDigits(wwn))
}

func fitWWN(disk redfish.Disk, wwn string) fit {
	digits := wwnDigits(wwn)
	isOfVolume := len(digits) == 32 && digits[0] == '6' && !strings.HasPrefix(wwn, "eui.")
	switch {
	case wwn == "":
		return fits
	case hasWWN(disk, wwn) && (wwn == "0x"+digits && !isNVMe(disk) || wwn == "eui."+digits && !disk.IsVolume):
		return fits
	case hasWWN(disk, wwn) && isNVMe(disk):
		return fit{doubtful, "Linux writes an NVMe drive's WWN as eui." + digits + ", or uses a longer one"}
	case hasWWN(disk, wwn):
		return fit{ruledOut, "the service compares the WWN as text, and Linux writes it as 0x" + digits}
	case disk.WWN != "" || isOfVolume && !disk.IsVolume:
		return fit{ruledOut, ""}
	case len(disk.IDs) > 0:
		return fit{doubtful, "no disk has that WWN, though Linux may know a drive by another than its BMC does"}
	}
	return fit{undecided, "the BMC shows a disk without its WWN"}
}

// fitSize allows for BMCs that show a drive's nominal size, which is up to 1% less.
func fitSize(disk redfish.Disk, minimumGB int, needs string) fit {
	switch size := float64(disk.Bytes) / 1e9; {
	case size >= float64(minimumGB):
		return fits
	case size == 0:
		return fit{undecided, "the BMC shows a volume without its size"}
	case size*1.01 >= float64(minimumGB):
		return fit{doubtful, fmt.Sprintf("%s needs %d GB, and the disk is just short of that", needs, minimumGB)}
	}
	return fit{ruledOut, fmt.Sprintf("%s needs %d GB", needs, minimumGB)}
}

func fitRotational(disk redfish.Disk, isWanted *bool) fit {
	switch {
	case isWanted == nil:
		return fits
	case !disk.IsSpinning && !disk.IsSolidState: // many controllers call a volume of SSDs rotational
		return fit{undecided, "the BMC does not show whether Linux takes each disk for rotational"}
	case disk.IsSpinning == *isWanted:
		return fits
	}
	return fit{ruledOut, ""}
}

func fitModel(disk redfish.Disk, model string) fit {
	switch {
	case model == "":
		return fits
	case disk.Model == "":
		return fit{undecided, "the BMC shows a disk without the model that Linux reports"}
	case strings.Contains(strings.Join(strings.Fields(disk.Model), "_"), model) && !isNVMe(disk):
		return fits
	case strings.Contains(disk.Model, model) && (isNVMe(disk) || disk.Protocol == ""):
		return fits
	case strings.Contains(disk.Model, model):
		return fit{doubtful, "Linux writes the spaces in a SATA or SAS drive's model as underscores"}
	}
	return fit{doubtful, "no drive has that model, though Linux may name one differently"}
}

func fitVendor(disk redfish.Disk, vendor string) fit {
	switch {
	case vendor == "" || disk.Protocol == "SATA" && vendor == "ATA":
		return fits
	case disk.Protocol == "SATA" || isNVMe(disk):
		return fit{doubtful, "Linux gives a SATA drive's vendor as ATA, and an NVMe drive none"}
	}
	return fit{undecided, "a BMC does not know the vendor that Linux reports"}
}

var scsiName = regexp.MustCompile(`^/dev/sd|-(ata|scsi|sas)-`)

// fitName only doubts: behind a tri-mode controller, an NVMe drive is a SCSI disk.
func fitName(disk redfish.Disk, name string) fit {
	switch {
	case name == "":
		return fits
	case strings.Contains(name, "nvme") && (disk.Protocol == "SATA" || disk.Protocol == "SAS"):
		return fit{doubtful, "that is the name of an NVMe drive, and the BMC lists none"}
	case scsiName.MatchString(name) && isNVMe(disk):
		return fit{doubtful, "that is the name of a SATA or SCSI disk, and the BMC lists NVMe drives"}
	}
	return fit{undecided, "a BMC does not know the names that Linux gives to disks"}
}

func isNVMe(disk redfish.Disk) bool { return disk.Protocol == "NVMe" || disk.Protocol == "PCIe" }

var (
	remoteName   = regexp.MustCompile(`-fc-|/fc-|iscsi|/mapper/|/dm-|/md|-usb-`)
	remoteSerial = regexp.MustCompile(`^[0-9a-fA-F]{24,}$`)
)

// mayBeUnlisted reports whether the hints look like those of a disk that no BMC lists, such as a SAN's.
func mayBeUnlisted(hints config.RootDeviceHints, disks []redfish.Disk) bool {
	const makerDigits = len("0x6") + 6
	hasSameMaker := func(disk redfish.Disk) bool {
		return disk.WWN != "" && strings.HasPrefix(hints.WWN, disk.WWN[:makerDigits])
	}
	isOtherVolume := strings.HasPrefix(hints.WWN, "0x6") && !slices.ContainsFunc(disks, hasSameMaker)
	return isOtherVolume || remoteName.MatchString(hints.DeviceName) || remoteSerial.MatchString(hints.SerialNumber)
}
