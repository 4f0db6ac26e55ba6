package assisted

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/pkg/config"
)

const fourDisks = `{"disks": [
	{"name": "nvme0n1", "path": "/dev/nvme0n1", "by_path": "/dev/disk/by-path/pci-1-nvme-1", "by_id": "/dev/disk/by-id/nvme-eui.1",
	 "drive_type": "SSD", "size_bytes": 960000000000, "serial": "N1", "wwn": "eui.1", "model": "Dell_Ent_NVMe",
	 "installation_eligibility": {"eligible": true}},
	{"name": "sda", "path": "/dev/sda", "drive_type": "HDD", "size_bytes": 239999999999, "serial": "S1", "hctl": "0:0:0:0",
	 "vendor": "SEAGATE", "installation_eligibility": {"eligible": true}},
	{"name": "sdb", "path": "/dev/sdb", "drive_type": "FC", "size_bytes": 240000000000, "installation_eligibility": {"eligible": true}},
	{"name": "sdc", "path": "/dev/sdc", "drive_type": "HDD", "size_bytes": 16000000000, "serial": "USB",
	 "installation_eligibility": {"not_eligible_reasons": ["Disk is too small"]}}]}`

func TestDisksForMatchesAsTheServiceDoes(t *testing.T) {
	inventory := Host{InventoryJSON: fourDisks}.Inventory()
	all := []string{"nvme0n1", "sda", "sdb"}
	for name, c := range map[string]struct {
		hints config.RootDeviceHints
		want  []string
	}{
		"no hint":            {config.RootDeviceHints{}, all},
		"path":               {config.RootDeviceHints{DeviceName: "/dev/sda"}, []string{"sda"}},
		"by-path":            {config.RootDeviceHints{DeviceName: "/dev/disk/by-path/pci-1-nvme-1"}, []string{"nvme0n1"}},
		"by-id is not tried": {config.RootDeviceHints{DeviceName: "/dev/disk/by-id/nvme-eui.1"}, nil},
		"hctl":               {config.RootDeviceHints{HCTL: "0:0:0:0"}, []string{"sda"}},
		"part of a model":    {config.RootDeviceHints{Model: "NVMe"}, []string{"nvme0n1"}},
		"part of a vendor":   {config.RootDeviceHints{Vendor: "SEA"}, []string{"sda"}},
		"part of a serial":   {config.RootDeviceHints{SerialNumber: "S"}, nil},
		"another case":       {config.RootDeviceHints{WWN: "EUI.1"}, nil},
		"wwn":                {config.RootDeviceHints{WWN: "eui.1"}, []string{"nvme0n1"}},
		"decimal size":       {config.RootDeviceHints{MinSizeGigabytes: 240}, []string{"nvme0n1", "sdb"}},
		"rotational":         {config.RootDeviceHints{Rotational: new(true)}, []string{"sda"}},
		"not rotational":     {config.RootDeviceHints{Rotational: new(false)}, []string{"nvme0n1", "sdb"}},
		"ignored hints":      {config.RootDeviceHints{WWNWithExtension: "x", WWNVendorExtension: "y"}, all},
		"all must hold":      {config.RootDeviceHints{SerialNumber: "S1", Model: "NVMe"}, nil},
		"ineligible":         {config.RootDeviceHints{SerialNumber: "USB"}, nil},
	} {
		var names []string
		for _, disk := range inventory.DisksFor(c.hints) {
			names = append(names, disk.Name)
		}
		assert.Equal(t, c.want, names, name)
	}
}

func TestADiskIsNamedByWhatAHintCanSelect(t *testing.T) {
	disks := Host{InventoryJSON: fourDisks}.Inventory().Disks
	assert.Equal(t, "/dev/nvme0n1 (960 GB SSD, model Dell_Ent_NVMe, serialNumber N1, wwn eui.1, /dev/disk/by-path/pci-1-nvme-1)",
		disks[0].String())
	assert.Equal(t, "/dev/sdb (240 GB FC)", disks[2].String())
}
