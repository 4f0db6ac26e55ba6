package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

func (c *checker) checkDisks(ctx context.Context, client *redfish.Client, host site.Host) []status.Check {
	about := subject{workflow.CheckBMCDisks, host.Label()}
	storage, err := client.Storage(ctx)
	switch {
	case err != nil:
		return about.fromError(status.NotChecked, err)
	case len(storage.Disks) == 0 && client.Facts().Power != redfish.On:
		return about.notChecked("the BMC lists no disks", "many list them only while the server is on")
	case len(storage.Disks) == 0:
		return about.notChecked("the BMC lists no disks", "")
	}
	checks := judgeDisks(about, storage, host.RootDeviceHints, int(c.minimumFor(host).DiskGB))
	if operator := c.storageOperator(host); operator != "" && len(storage.Disks) == 1 {
		checks = append(checks, about.warning("the operator "+operator+" needs a second disk, and the BMC lists only one",
			"add an empty disk, unless the host has one that its BMC does not show")...)
	}
	return slices.Concat(checks, checkWipeDisks(about, host, storage.Disks), c.checkPartitions(host, storage.Disks))
}

// checkWipeDisks only warns: the host looks again, and installs whether or not it finds the disk.
func checkWipeDisks(about subject, host site.Host, disks []redfish.Disk) (checks []status.Check) {
	for _, named := range host.WipeDisks {
		isIt := func(disk redfish.Disk) bool { return named.Is(site.DiskOf(disk)) }
		if !named.IsOptional && !slices.ContainsFunc(disks, isIt) {
			checks = append(checks, about.warning("wipeDisks names "+named.Name()+", which the BMC does not list"+
				listing("The BMC lists:", disks, describeDisk), "correct it, unless Linux shows the disk under that name")...)
		}
	}
	return checks
}

func judgeDisks(about subject, storage redfish.Storage, hints config.RootDeviceHints, minimumGB int) []status.Check {
	candidates := slices.DeleteFunc(slices.Clone(storage.Disks), func(disk redfish.Disk) bool { return !isNamedBy(disk, hints) })
	isNamed := len(candidates) > 0
	if !isNamed {
		candidates = storage.Disks
	}
	var all []fit
	var fitting []redfish.Disk
	isOfDrive := resemblesDriveSerial(hints.SerialNumber, storage.Disks)
	for _, disk := range candidates {
		each := fitOf(disk, hints, minimumGB)
		if disk.IsVolume && isOfDrive {
			each = fit{ruledOut, ""}
		}
		all = append(all, each)
		if each == fits {
			fitting = append(fitting, disk)
		}
	}
	best := slices.MaxFunc(all, compareFits)
	if best.likelihood == ruledOut && slices.ContainsFunc(all, func(each fit) bool { return each != best }) {
		best.reason = "" // the disks differ in why
	}
	remedy := "correct rootDeviceHints"
	if hints == (config.RootDeviceHints{}) {
		remedy = "give it a larger disk, or for a lab lower hardwareMinimums in " + config.SettingsFile
	}
	isMember := func(disk redfish.Disk) bool { return slices.Contains(disk.Members, hints.SerialNumber) }
	volume := slices.IndexFunc(storage.Disks, isMember)
	if volume >= 0 && !isNamed {
		best = fit{ruledOut, "that drive is part of a RAID volume, and Linux sees only the volume"}
		remedy = "choose the volume by its deviceName"
		if wwn := storage.Disks[volume].WWN; wwn != "" {
			remedy = fmt.Sprintf("choose the volume with wwn: %q", wwn)
		}
	}

	wanted, list := describeHints(hints), listing("The BMC lists:", storage.Disks, describeDisk)
	noFit := strings.TrimSuffix("no disk fits "+wanted+": "+best.reason, ": ")
	switch {
	case len(fitting) == 1:
		return about.passed("one disk fits " + wanted + ": " + describeDisk(fitting[0]) + list)
	case len(fitting) > 1:
		return about.passed(fmt.Sprintf("%d disks fit %s, and the installer erases one of them%s", len(fitting), wanted, list))
	case best.likelihood == undecided:
		return about.notChecked(best.reason+list, "")
	case best.likelihood == doubtful:
		return about.warning("perhaps "+noFit+list, "check the disk on the server")
	case !isNamed && storage.Gap != "":
		return about.warning(noFit+", but the BMC's list may be incomplete: "+storage.Gap+list,
			"check the disk on the server, or power it on and run the preflight again")
	case !isNamed && mayBeUnlisted(hints, storage.Disks):
		return about.warning(noFit+", but that may be a disk which no BMC lists, such as a SAN's"+list, "check the disk on the server")
	case !isNamed && volume < 0:
		remedy += "; if the disk is one that the BMC does not list, use " + skipOption([]string{about.id})
	}
	return about.failed(noFit+list, remedy)
}

// describeHints names the hints that the service uses.
func describeHints(hints config.RootDeviceHints) string {
	var parts []string
	for _, each := range [][2]string{
		{"deviceName", hints.DeviceName}, {"hctl", hints.HCTL}, {"model", hints.Model}, {"vendor", hints.Vendor},
		{"serialNumber", hints.SerialNumber}, {"wwn", hints.WWN},
	} {
		if each[1] != "" {
			parts = append(parts, fmt.Sprintf("%s %q", each[0], each[1]))
		}
	}
	if hints.MinSizeGigabytes != 0 {
		parts = append(parts, fmt.Sprint("minSizeGigabytes ", hints.MinSizeGigabytes))
	}
	if hints.Rotational != nil {
		parts = append(parts, fmt.Sprint("rotational ", *hints.Rotational))
	}
	if len(parts) == 0 {
		return "the host's role"
	}
	return strings.Join(parts, " and ")
}

func describeDisk(disk redfish.Disk) string {
	parts := []string{disk.Description, fmt.Sprint(disk.Bytes/1e9, " GB")}
	if disk.Serial != "" {
		parts = append(parts, "serialNumber "+disk.Serial)
	}
	if disk.WWN != "" {
		parts = append(parts, "wwn "+disk.WWN)
	}
	if disk.IsOffline {
		parts = append(parts, "offline")
	}
	return strings.Join(parts, ", ")
}
