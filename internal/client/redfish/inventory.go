package redfish

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// Facts is what the BMC said of the system when it was last read. What it does not say is zero.
type Facts struct {
	// Path is the system's.
	Path, Model, Serial, Power string
	// UUID is in lower case.
	UUID      string
	MemoryMiB int
	Clock     time.Time
}

// Facts returns what was last read, without a request.
func (c *Client) Facts() Facts {
	s := c.system
	facts := Facts{
		Path:      s.Path,
		Model:     strings.TrimSpace(s.Manufacturer + " " + s.Model),
		Serial:    strings.TrimSpace(s.SerialNumber),
		Power:     s.PowerState,
		UUID:      normalizeUUID(s.UUID),
		MemoryMiB: int(s.MemorySummary.TotalSystemMemoryGiB * 1024),
	}
	if len(c.managers) > 0 {
		facts.Clock, _ = time.Parse(time.RFC3339, c.managers[0].DateTime)
	}
	return facts
}

// normalizeUUID drops the two values by which SMBIOS says that there is none.
func normalizeUUID(uuid string) string {
	uuid = strings.ToLower(strings.TrimSpace(uuid))
	if strings.Trim(uuid, "0-") == "" || strings.Trim(uuid, "f-") == "" {
		return ""
	}
	return uuid
}

// Threads returns the number of logical processors, which is what the service counts, or 0.
func (c *Client) Threads(ctx context.Context) (threads int, err error) {
	if count := c.system.ProcessorSummary.LogicalProcessorCount; count > 0 {
		return count, nil
	}
	processors, err := members[struct {
		ProcessorType string
		TotalThreads  int
	}](ctx, c, c.system.Processors)
	for _, processor := range processors {
		if processor.ProcessorType == "" || processor.ProcessorType == "CPU" {
			threads += processor.TotalThreads
		}
	}
	return threads, during("read the processors", err)
}

// Disk is what Linux will see as one disk: a plain drive, or a RAID volume.
type Disk struct {
	Description string
	Bytes       int64
	// Serial is that of a plain drive, and WWN that of a volume, if the BMC shows one.
	Serial, WWN string
	IsSpinning  bool
}

type volume struct {
	Name, RAIDType, VolumeType string
	CapacityBytes              int64
	Identifiers                []struct{ DurableName string }
	Links                      struct{ Drives []link }
}

type drive struct {
	ID, Model, SerialNumber, MediaType string
	CapacityBytes                      int64
}

// Disks leaves out the drives that a RAID volume hides.
func (c *Client) Disks(ctx context.Context) (disks []Disk, err error) {
	controllers, err := members[struct {
		Drives  []link
		Volumes link
	}](ctx, c, c.system.Storage)
	for _, controller := range controllers {
		volumes, err := members[volume](ctx, c, controller.Volumes)
		// Some BMCs refuse to list the volumes of a controller that has none.
		if status := statusOf(err); err != nil && (status < http.StatusBadRequest || status == http.StatusUnauthorized) {
			return nil, during("read the volumes", err)
		}
		plain := controller.Drives
		for _, v := range volumes {
			if v.VolumeType != "RawDevice" && (strings.HasPrefix(v.RAIDType, "RAID") || v.VolumeType != "") {
				disks = append(disks, v.disk())
				plain = slices.DeleteFunc(plain, v.hasDrive)
			}
		}
		drives, err := readAll[drive](ctx, c, plain)
		if err != nil {
			return nil, during("read the drives", err)
		}
		for _, d := range drives {
			if d.CapacityBytes > 0 {
				disks = append(disks, d.disk())
			}
		}
	}
	return disks, during("read the storage", err)
}

func (d drive) disk() Disk {
	return Disk{
		Description: strings.TrimSpace(d.MediaType + " " + cmp.Or(d.Model, d.ID)),
		Bytes:       d.CapacityBytes,
		Serial:      strings.TrimSpace(d.SerialNumber),
		IsSpinning:  d.MediaType == "HDD",
	}
}

func (v volume) hasDrive(l link) bool {
	return slices.ContainsFunc(v.Links.Drives, func(member link) bool { return path.Base(member.Path) == path.Base(l.Path) })
}

func (v volume) disk() Disk {
	disk := Disk{Description: strings.TrimSpace(cmp.Or(v.RAIDType, v.VolumeType) + " volume " + v.Name), Bytes: v.CapacityBytes}
	for _, id := range v.Identifiers {
		// A long NAA name starts with 6, whatever format the BMC calls it.
		digits := strings.ToLower(strings.NewReplacer("-", "", ":", "").Replace(id.DurableName))
		if len(digits) == 32 && digits[0] == '6' {
			disk.WWN = "0x" + digits
		}
	}
	return disk
}
