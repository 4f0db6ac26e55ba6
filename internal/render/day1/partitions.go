package day1

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/pkg/config"
)

// bootDisk is a link that RHCOS makes for its first boot.
const bootDisk = "/dev/disk/by-id/coreos-boot-disk"

// RHCOS has partitions 1 to 4. Ignition merges a role's and a host's by number.
const (
	fillingNumber   = 5
	firstRoleNumber = 6
	firstHostNumber = 20
)

// ignitionConfig is in spec 3.2, the newest that the service takes for a host.
func ignitionConfig(partitions []config.Partition, firstNumber int, files []object) object {
	var disks, filesystems, units []object
	for i, p := range partitions {
		device := cmp.Or(p.Device, bootDisk)
		disk := slices.IndexFunc(disks, func(disk object) bool { return disk["device"] == device })
		if disk < 0 {
			disk, disks = len(disks), append(disks, object{"device": device, "partitions": []object{}})
		}
		entries := disks[disk]["partitions"].([]object)
		entry, place := object{"number": firstNumber + i, "label": p.Label, "startMiB": p.StartMiB, "sizeMiB": p.SizeMiB}, len(entries)
		// Ignition keeps the list's order, and sgdisk takes "the rest of the disk" for the end of the largest gap.
		if p.SizeMiB == 0 {
			entry["number"], place = fillingNumber, 0
		}
		disks[disk]["partitions"] = slices.Insert(entries, place, entry)
		filesystems = append(filesystems, filesystem(p)...)
		if p.MountPath != "" {
			units = append(units, object{"name": escaped(p.MountPath) + ".mount", "enabled": true, "contents": mountUnit(p)})
		}
	}
	result, storage := object{"ignition": object{"version": "3.2.0"}}, object{}
	for key, list := range map[string][]object{"disks": disks, "filesystems": filesystems, "files": files} {
		if len(list) > 0 {
			storage[key], result["storage"] = list, storage
		}
	}
	if len(units) > 0 {
		result["systemd"] = object{"units": units}
	}
	return result
}

// withFillingOfRole repeats the role's partition that fills a disk, since Ignition makes a host's before its role's.
func withFillingOfRole(own []config.Partition, settings config.Settings, role string) []config.Partition {
	_, ofRole := collect(settings, func(entry config.NodeSettings) bool { return entry.AppliesTo(role, "") })
	for _, p := range ofRole {
		isOnSameDisk := func(other config.Partition) bool { return other.Device == p.Device }
		if p.SizeMiB == 0 && slices.ContainsFunc(own, isOnSameDisk) {
			p.MountPath = ""
			own = append(own, p)
		}
	}
	return own
}

// BootDiskStartMiB returns where the earliest partition behind any node's root starts, or 0 if there is none.
func BootDiskStartMiB(settings config.Settings) (start uint32) {
	_, all := collect(settings, func(config.NodeSettings) bool { return true })
	for _, p := range all {
		if p.Device == "" && (start == 0 || p.StartMiB < start) {
			start = p.StartMiB
		}
	}
	return start
}

func deviceOf(p config.Partition) string { return "/dev/disk/by-partlabel/" + p.Label }

// filesystem is made anew, since that of an earlier install is still at the same place on the disk.
func filesystem(p config.Partition) []object {
	if p.MountPath == "" {
		return nil
	}
	// With its path, Ignition writes and labels what belongs below it there.
	return []object{{"device": deviceOf(p), "format": p.Format, "path": p.MountPath, "wipeFilesystem": true}}
}

// mountUnit keeps a node from starting without the partition, when it would fill its root instead.
func mountUnit(p config.Partition) string {
	return fmt.Sprintf(`[Unit]
Description=Partition %[1]s
Requires=systemd-fsck@%[2]s.service
After=systemd-fsck@%[2]s.service

[Mount]
What=%[3]s
Where=%[4]s
Type=%[5]s
Options=%[6]s

[Install]
RequiredBy=local-fs.target
`, p.Label, escaped(deviceOf(p)), deviceOf(p), p.MountPath, p.Format, cmp.Or(strings.Join(p.MountOptions, ","), "defaults"))
}

// escaped is `systemd-escape --path`, for the characters that validation allows.
func escaped(path string) string {
	return strings.NewReplacer("-", `\x2d`, "/", "-").Replace(strings.TrimPrefix(path, "/"))
}
