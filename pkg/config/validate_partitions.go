package config

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/lazy"
)

const (
	// minRootMiB is Red Hat's advice where container storage is elsewhere, and fullRootMiB its 100 GB for a whole node.
	minRootMiB  = 25000
	fullRootMiB = 95367
	// XFS refuses a smaller file system.
	minPartitionMiB = 300
	maxPartitions   = 12
	containerPath   = "/var/lib/containers"
)

// These end up in a unit's name or text.
var (
	mountPath      = regexp.MustCompile(`^/var(/\w[\w.-]*)*$`)
	partitionLabel = lazy.Regexp(`^\w[\w.-]{0,35}$`)
	mountOption    = regexp.MustCompile(`^[\w.=:/-]+$`)
	diskPath       = regexp.MustCompile(`^/dev/[\w.:+@/-]+$`)
	reservedLabels = []string{"root", "boot", "efi-system", "bios-boot", "powerpc-prep-boot", "reserved"}
)

func (c *checker) checkPartition(p Partition, at field) {
	switch {
	case p.MountPath == "" && p.Label == "":
		c.fail(idRequired, at, "a partition needs a mountPath, or a label to leave it without a file system", "add one")
	case p.MountPath != "" && !mountPath.MatchString(p.MountPath):
		c.fail(idPartition, at.key("mountPath"), fmt.Sprintf("RHCOS cannot mount a partition at %q", p.MountPath),
			"use /var or a path below it, of letters, digits, dashes, underscores and dots")
	case !partitionLabel().MatchString(p.Label) || slices.Contains(reservedLabels, strings.ToLower(p.Label)):
		c.fail(idPartition, at.key("label"), fmt.Sprintf("%q cannot be the partition's label", p.Label),
			"set a label that RHCOS does not use, of at most 36 letters, digits, dashes, underscores and dots")
	case p.MountPath == "" && (p.Format != "" || len(p.MountOptions) > 0):
		c.fail(idRequired, at.key("mountPath"), "a partition with a file system needs a mountPath",
			"add it, or remove format and mountOptions")
	}
	c.oneOf(at.key("format"), p.Format, "xfs", "ext4")
	for i, option := range p.MountOptions {
		if !mountOption.MatchString(option) {
			c.fail(idValue, at.key("mountOptions").index(i), fmt.Sprintf("%q is not a mount option", option), "list each on its own")
		}
	}
	if p.SizeMiB > 0 && p.SizeMiB < minPartitionMiB {
		c.fail(idPartition, at.key("sizeMiB"), fmt.Sprintf("%d MiB is too small for a file system", p.SizeMiB),
			"the unit is MiB: 100 GiB is 102400")
	}
	c.checkPartitionDevice(p, at)
}

func (c *checker) checkPartitionDevice(p Partition, at field) {
	switch {
	case p.Device == "" && p.StartMiB < minRootMiB:
		c.fail(idPartition, at.key("startMiB"), fmt.Sprintf("the root file system ends where this starts, and needs %d MiB", minRootMiB),
			"set startMiB, as in 120000")
	case p.Device == "":
	case !diskPath.MatchString(p.Device) || path.Clean(p.Device) != p.Device, // another spelling would hide that it is the install disk
		partition.MatchString(p.Device) || strings.Contains(p.Device, "-part"):
		c.fail(idPartition, at.key("device"), fmt.Sprintf("%q is not a whole disk", p.Device),
			"use /dev/disk/by-path/<name> or /dev/disk/by-id/<name>, or remove it for the disk that is installed on")
	case strings.HasSuffix(p.Device, "/coreos-boot-disk"):
		c.fail(idPartition, at.key("device"), "that disk is the default", "remove this key, so that the room for the root is checked")
	case unstableDevice.MatchString(p.Device):
		c.advise(idUnstableDiskName, at.key("device"),
			fmt.Sprintf("%q can be another disk at the first boot; the install goes ahead, and partitions that disk", p.Device),
			"use /dev/disk/by-path/<name> or /dev/disk/by-id/<name>")
	}
}

// placed is a partition, and where it was written.
type placed struct {
	Partition
	at field
}

func (p placed) endMiB() uint64 {
	if p.SizeMiB == 0 {
		return math.MaxUint64
	}
	return uint64(p.StartMiB) + uint64(p.SizeMiB)
}

// checkLayouts checks what each role and each host gets from all its entries together.
func (c *checker) checkLayouts(hosts map[string]*Host) {
	defer c.dropRepeats()
	byRole, byName := map[string][]placed{}, map[string][]placed{}
	for i, entry := range c.Settings.Nodes {
		for j, each := range entry.Partitions {
			p := placed{each, inSettings("nodes").index(i).key("partitions").index(j)}
			if name := strings.ToLower(entry.Hostname); name != "" {
				byName[name] = append(byName[name], p)
			} else {
				byRole[entry.Role] = append(byRole[entry.Role], p)
			}
		}
	}
	ofRole := func(role string) []placed { return slices.Concat(byRole[""], byRole[role]) }
	for _, role := range []string{RoleMaster, RoleWorker, RoleArbiter} {
		// The hosts of the role may have their container storage in entries of their own.
		c.checkLayout(ofRole(role), role, len(byName) == 0)
		if len(hosts) == 0 {
			c.checkInstallDisk(ofRole(role), &Host{})
		}
	}
	for name, host := range hosts {
		roles := []string{host.Role}
		if c.Nodes != nil {
			roles = []string{cmp.Or(host.Role, RoleWorker)}
		} else if host.Role == "" {
			roles = []string{RoleMaster, RoleWorker}
			c.checkOrderIsKnown(byName[name], slices.Concat(byRole[RoleMaster], byRole[RoleWorker]))
		}
		for _, role := range roles {
			layout := slices.Concat(ofRole(role), byName[name])
			c.checkLayout(layout, role, true)
			c.checkInstallDisk(layout, host)
		}
	}
}

func (c *checker) checkLayout(layout []placed, role string, checksRoot bool) {
	if len(layout) > maxPartitions {
		c.fail(idLimit, layout[maxPartitions].at, fmt.Sprintf("a node has more than %d partitions", maxPartitions), "use LVM for more")
		return
	}
	for i, p := range layout {
		for _, earlier := range layout[:i] {
			c.checkPair(earlier, p)
		}
		if p.MountPath != "" && c.Settings.DiskEncryption.Covers(role) {
			c.advise(idEncryption, p.at.key("mountPath"),
				"diskEncryption covers only the root file system, so what is stored here is in the clear",
				"remove this partition if its data must be encrypted")
		}
	}
	onRoot := slices.DeleteFunc(slices.Clone(layout), func(p placed) bool { return p.Device != "" })
	if len(onRoot) == 0 || !checksRoot || role == RoleArbiter {
		return
	}
	first := slices.MinFunc(onRoot, func(a, b placed) int { return cmp.Compare(a.StartMiB, b.StartMiB) })
	holdsContainers := func(p placed) bool { return p.MountPath != "" && strings.HasPrefix(containerPath+"/", p.MountPath+"/") }
	if first.StartMiB >= minRootMiB && first.StartMiB < fullRootMiB && !slices.ContainsFunc(layout, holdsContainers) {
		c.mayFail(idPartition, first.at.key("startMiB"),
			"this leaves less than 100 GB to a root file system that also holds the container images",
			"start it at 120000 or later, or add a partition for "+containerPath)
	}
}

func (c *checker) checkPair(earlier, p placed) {
	switch {
	case p.MountPath != "" && p.MountPath == earlier.MountPath:
		c.fail(idPartition, p.at.key("mountPath"), "a node also gets this from "+c.where(earlier.at),
			"remove one; entries add to each other")
	case p.Label != "" && p.Label == earlier.Label:
		c.fail(idPartition, p.at.key("label"), fmt.Sprintf("a node also gets the label %q from %s", p.Label, c.where(earlier.at)),
			"set another")
	case p.Device == earlier.Device && uint64(p.StartMiB) < earlier.endMiB() && uint64(earlier.StartMiB) < p.endMiB():
		c.fail(idPartition, p.at.key("startMiB"), "this overlaps the partition in "+c.where(earlier.at),
			"move one; only the last on a disk can do without sizeMiB")
	}
}

// checkOrderIsKnown is for a host without a role. The partition that fills its disk has to be made before its own.
func (c *checker) checkOrderIsKnown(own, ofRoles []placed) {
	for _, p := range own {
		if slices.ContainsFunc(ofRoles, func(other placed) bool { return other.SizeMiB == 0 && other.Device == p.Device }) {
			c.fail(idPartition, p.at, "a role's partition fills this disk, and the host has no role", "give it one in "+AgentConfigFile)
		}
	}
}

// checkInstallDisk finds a partition that would be made in the root's place.
func (c *checker) checkInstallDisk(layout []placed, host *Host) {
	hints := host.RootDeviceHints
	for _, p := range layout {
		hasID := func(id string) bool { return id != "" && strings.HasSuffix(p.Device, id) }
		switch {
		case p.Device == "":
		case hints == RootDeviceHints{}:
			c.mayFail(idPartition, p.at.key("device"), "a host without rootDeviceHints can be installed on this same disk",
				"give each host that gets this partition a hint for another disk")
		case p.Device == hints.DeviceName || hasID(hints.WWN) || hasID(hints.SerialNumber):
			c.fail(idPartition, p.at.key("device"), fmt.Sprintf("%s is installed on this disk", cmp.Or(host.Hostname, "a host")),
				"remove this key, so that the room for the root is checked")
		}
	}
}
