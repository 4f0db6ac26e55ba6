package site

import (
	"cmp"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// DiskOf names a disk as its BMC does.
func DiskOf(listed redfish.Disk) assetdir.DiskToWipe {
	disk := assetdir.NewDiskToWipe(listed.Serial, append([]string{listed.WWN}, listed.IDs...)...)
	disk.Bytes = listed.Bytes
	return disk
}

// disksToWipe returns those that the settings name for a host. One without a role gets every role's: a serial number is one disk's.
func disksToWipe(settings config.Settings, host Host) (disks []assetdir.DiskToWipe) {
	for _, entry := range settings.Nodes {
		if !entry.AppliesTo(cmp.Or(host.Role, entry.Role), host.Name) {
			continue
		}
		for _, named := range entry.WipeDisks {
			disk := assetdir.NewDiskToWipe(named.SerialNumber, named.WWN)
			disk.IsOptional = entry.Hostname == ""
			disks = append(disks, disk)
		}
	}
	return disks
}
