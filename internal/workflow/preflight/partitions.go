package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// leastRestMiB is what a partition that takes the rest of a disk must at least get.
const leastRestMiB = 1024

// checkPartitions compares them with the disks. A node whose partition does not fit stops in its initramfs, after it was erased.
func (c *checker) checkPartitions(host site.Host, disks []redfish.Disk) (checks []status.Check) {
	about := subject{workflow.CheckBMCPartitions, host.Label()}
	roles := c.rolesOf(host)
	for _, entry := range c.Settings.Nodes {
		getting := slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return !entry.AppliesTo(role, host.Name) })
		for _, p := range entry.Partitions {
			if len(getting) > 0 {
				checks = append(checks, judgePartition(about, p, c.disksFor(p, host, disks), len(getting) == len(roles))...)
			}
		}
	}
	return checks
}

// disksFor returns those that a partition may be made on, as far as a BMC's list tells.
func (c *checker) disksFor(p config.Partition, host site.Host, disks []redfish.Disk) []redfish.Disk {
	return slices.DeleteFunc(slices.Clone(disks), func(disk redfish.Disk) bool {
		if p.Device == "" {
			return fitOf(disk, host.RootDeviceHints, int(c.minimumFor(host).DiskGB)).likelihood == ruledOut
		}
		isInName := func(id string) bool {
			return id != "" && strings.HasSuffix(strings.ToLower(p.Device), strings.ToLower(id))
		}
		return !isInName(disk.Serial) && !isInName(disk.WWN)
	})
}

func judgePartition(about subject, p config.Partition, disks []redfish.Disk, isCertain bool) []status.Check {
	endMiB := int64(p.StartMiB) + int64(p.SizeMiB)
	if p.SizeMiB == 0 {
		endMiB += leastRestMiB
	}
	endMiB++ // the backup of the partition table
	// Some BMCs round a size, or leave it out.
	disks = slices.DeleteFunc(disks, func(disk redfish.Disk) bool { return disk.Bytes == 0 })
	small := slices.DeleteFunc(slices.Clone(disks), func(disk redfish.Disk) bool { return disk.Bytes>>20 >= endMiB })
	switch {
	case len(disks) == 0:
		return about.notChecked("the BMC does not show which disk gets the partition "+p.Label, "check its size on the server")
	case len(small) == 0:
		return about.passed("the partition " + p.Label + " fits its disk")
	}
	detail := fmt.Sprintf("the partition %s needs a disk of %d MiB, and %s has %d", p.Label, endMiB, describeDisk(small[0]),
		small[0].Bytes>>20)
	const remedy = "lower startMiB or sizeMiB in " + config.SettingsFile
	if len(small) < len(disks) || !isCertain {
		return about.warning(detail, "give the host a role and rootDeviceHints that avoid this, or "+remedy)
	}
	return about.failed(detail, remedy)
}
