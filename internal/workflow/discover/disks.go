package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/render/configs"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// compareDisks puts first the smallest disk that is large enough, and prefers one that does not spin.
func compareDisks(a, b assetdir.Disk) int {
	const minBytes = 100e9
	rank := func(disk assetdir.Disk) int {
		switch {
		case disk.Bytes < minBytes:
			return 2
		case disk.IsSpinning:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Bytes, b.Bytes))
}

// chooseDisk keeps the sheet's. Otherwise it proposes the best disk that has an id, and lists the others in comments.
func (s *Survey) chooseDisk(host *configs.Host, label string, disks []assetdir.Disk) {
	if host.Disk.Key != "" {
		isNamed := func(disk assetdir.Disk) bool { return strings.EqualFold(disk.Serial, host.Disk.Value) }
		if host.Disk.Key == "serialNumber" && len(disks) > 0 && !slices.ContainsFunc(disks, isNamed) {
			s.AskToConfirm("%s: its BMC lists no disk with the sheet's serial number; confirm it", label)
		}
		host.DiskNotes = []string{"This disk is erased."}
		return
	}
	var chosen string
	var others []string
	for _, disk := range slices.SortedStableFunc(slices.Values(disks), compareDisks) {
		id := sheet.DiskHint{Key: "serialNumber", Value: disk.Serial}
		if disk.Serial == "" {
			id = sheet.DiskHint{Key: "wwn", Value: disk.WWN}
		}
		description := fmt.Sprintf("%s, %d GB", disk.Description, disk.Bytes/1e9)
		switch {
		case id.Value == "":
			others = append(others, "Without an id: "+description)
		case host.Disk.Key == "":
			host.Disk, chosen = id, description
		default:
			others = append(others, fmt.Sprintf("Or %s: %q (%s)", id.Key, id.Value, description))
		}
	}
	if host.Disk.Key != "" && len(others) > 0 {
		s.AskToConfirm("%s: the disk is a guess among %d; confirm that %s %s may be erased (%s)",
			label, len(disks), host.Disk.Key, host.Disk.Value, chosen)
	}
	const caution = "Unconfirmed until the host's agent reports this disk, which is erased."
	host.DiskNotes = append([]string{caution, "Chosen: " + chosen}, others...)
}
