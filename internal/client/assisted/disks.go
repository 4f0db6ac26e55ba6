package assisted

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/pkg/config"
)

// gigabyte is the unit of minSizeGigabytes in the service.
const gigabyte = 1_000_000_000

// Disk is a block device of an inventory.
type Disk struct {
	// ID is what the service selects the disk by.
	ID     string `json:"id"`
	Name   string `json:"name"`
	Path   string `json:"path"`
	ByPath string `json:"by_path"`
	ByID   string `json:"by_id"`
	HCTL   string `json:"hctl"`
	Vendor string `json:"vendor"`
	Model  string `json:"model"`
	Serial string `json:"serial"`
	WWN    string `json:"wwn"`
	// DriveType is HDD, SSD, ODD, FC, iSCSI, Multipath and so on.
	DriveType           string `json:"drive_type"`
	SizeBytes           int64  `json:"size_bytes"`
	IsInstallationMedia bool   `json:"is_installation_media"`
	Eligibility         struct {
		IsEligible bool     `json:"eligible"`
		Reasons    []string `json:"not_eligible_reasons"`
	} `json:"installation_eligibility"`
}

// DisksFor returns the eligible disks that match the hints, in the inventory's order. The rendezvous host keeps the
// host's InstallationDiskID if it is among them, and otherwise selects the first. With none, the install does not start.
func (i Inventory) DisksFor(hints config.RootDeviceHints) []Disk {
	var disks []Disk
	for _, disk := range i.Disks {
		if disk.Eligibility.IsEligible && disk.Matches(hints) {
			disks = append(disks, disk)
		}
	}
	return disks
}

// Matches compares as every release of the service does: with case, and ignoring wwnWithExtension and wwnVendorExtension.
func (d Disk) Matches(hints config.RootDeviceHints) bool {
	is := func(hint, value string) bool { return hint == "" || hint == value }
	return (is(hints.DeviceName, d.Path) || is(hints.DeviceName, d.ByPath)) &&
		is(hints.HCTL, d.HCTL) && is(hints.SerialNumber, d.Serial) && is(hints.WWN, d.WWN) &&
		strings.Contains(d.Model, hints.Model) && strings.Contains(d.Vendor, hints.Vendor) &&
		d.SizeBytes/gigabyte >= int64(hints.MinSizeGigabytes) &&
		(hints.Rotational == nil || *hints.Rotational == (d.DriveType == "HDD"))
}

// String names the disk and what a hint can select it by, as in "/dev/sda (240 GB SSD, serialNumber S1, /dev/disk/by-path/pci-0)".
func (d Disk) String() string {
	facts := []string{strings.TrimSpace(fmt.Sprintf("%d GB %s", d.SizeBytes/gigabyte, d.DriveType))}
	for _, fact := range [][2]string{{"model ", d.Model}, {"serialNumber ", d.Serial}, {"wwn ", d.WWN}, {"", d.ByPath}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(d.Path, d.Name, d.ID), strings.Join(facts, ", "))
}
