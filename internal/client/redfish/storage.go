package redfish

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Disk is what Linux will see as one disk: a plain drive, or a RAID volume.
type Disk struct {
	Description string
	Bytes       int64
	// Serial is that of a plain drive, and WWN that of a volume, if the BMC shows one.
	Serial, WWN string
	IsSpinning  bool

	IsVolume bool
	// Members has the serial numbers of the drives that a volume hides.
	Members []string

	// The rest is for a plain drive, and is zero where the BMC does not say.

	Model, Protocol string
	IsSolidState    bool
	// IsOffline is set on a drive that its controller does not pass on, such as an unconfigured one.
	IsOffline bool
	// IDs are its NAA and EUI names, as hex digits. Linux may use another: a BMC often shows the address of a port.
	IDs []string
}

// Storage is what a BMC shows of a system's disks.
type Storage struct {
	Disks []Disk
	// Gap says why Linux may see other disks, if the BMC gives a reason to think so.
	Gap string
}

type controller struct {
	ID, Name string
	Status   resourceStatus
	Drives   []link
	Volumes  link
}

type identifiers []struct{ DurableName string }

type volume struct {
	Name, RAIDType, VolumeType string
	CapacityBytes              int64
	Identifiers                identifiers
	Links                      struct{ Drives []link }
}

type drive struct {
	link
	ID, Model, SerialNumber, MediaType, Protocol string
	CapacityBytes                                int64
	Identifiers                                  identifiers
	Status                                       resourceStatus
}

// Disks leaves out the drives that a RAID volume hides.
func (c *Client) Disks(ctx context.Context) ([]Disk, error) {
	storage, err := c.Storage(ctx)
	return storage.Disks, err
}

// Storage reads every controller.
func (c *Client) Storage(ctx context.Context) (storage Storage, err error) {
	links, err := c.links(ctx, c.system.Storage)
	if err != nil {
		return Storage{}, during("read the storage", err)
	}
	controllers, err := readAll[controller](ctx, c, links)
	if err != nil {
		return Storage{}, during("read the storage", err)
	}
	if len(controllers) < len(links) {
		storage.Gap = "it names a controller that it does not show"
	}
	for _, each := range controllers {
		found, err := c.readController(ctx, each)
		if err != nil {
			return Storage{}, err
		}
		storage.Disks = append(storage.Disks, found.Disks...)
		storage.Gap = cmp.Or(storage.Gap, found.Gap)
	}
	switch {
	case c.isDiscovering():
		storage.Gap = "it has not discovered every device yet"
	case c.hasUnlistedSmartArray(ctx, controllers):
		storage.Gap = "it has a Smart Array controller whose firmware does not report through Redfish"
	}
	return storage, nil
}

// softwareRAID matches the controllers whose volumes Linux does not see in place of their drives.
var softwareRAID = regexp.MustCompile(`PERC S\d|VROC|\bSR?100i`)

func (c *Client) readController(ctx context.Context, each controller) (found Storage, err error) {
	name := cmp.Or(each.Name, each.ID)
	volumes, err := members[volume](ctx, c, each.Volumes)
	// Some BMCs refuse to list the volumes of a controller that has none.
	if status := statusOf(err); err != nil && (status < http.StatusBadRequest || status == http.StatusUnauthorized) {
		return Storage{}, during("read the volumes", err)
	}
	isRefused := err != nil
	volumes = slices.DeleteFunc(volumes, func(v volume) bool { return !v.isRAID() })
	drives, err := readAll[drive](ctx, c, each.Drives)
	if err != nil {
		return Storage{}, during("read the drives", err)
	}
	switch {
	case len(drives) < len(each.Drives):
		found.Gap = "it names a drive that it does not show"
	case len(drives) == 0 && !slices.Contains([]string{"", "Enabled", "Absent", "Disabled"}, each.Status.State):
		found.Gap = "its controller " + name + " is " + each.Status.State
	case len(drives)+len(volumes) == 0 && c.system.PowerState != On && !strings.Contains(name, "AHCI"): // that one is often unused
		found.Gap = "the server is off, and its controller " + name + " shows no drives"
	case len(drives) > 0 && isRefused:
		found.Gap = "it refuses to list the volumes of " + name
	case len(volumes) > 0 && softwareRAID.MatchString(name):
		found.Gap = "its controller " + name + " is software RAID"
	}
	for _, v := range volumes {
		found.Disks = append(found.Disks, v.disk(drives))
	}
	for _, d := range drives {
		switch {
		case slices.ContainsFunc(volumes, func(v volume) bool { return v.hasDrive(d) }):
		case d.CapacityBytes > 0:
			found.Disks = append(found.Disks, d.disk())
		case d.Status.State != "Absent":
			found.Gap = "it shows a drive without its size"
		}
	}
	return found, nil
}

// hasUnlistedSmartArray reports whether an iLO 5 has controllers that only its own resources show.
func (c *Client) hasUnlistedSmartArray(ctx context.Context, listed []controller) bool {
	var smart struct {
		Links struct{ ArrayControllers link }
	}
	if at := c.system.Oem.Hpe.Links.SmartStorage.Path; at == "" || c.get(ctx, at, &smart) != nil {
		return false
	}
	arrays, _ := c.links(ctx, smart.Links.ArrayControllers)
	isOther := func(each controller) bool { return !strings.Contains(each.Name, "Smart Array") }
	return len(arrays) > len(slices.DeleteFunc(slices.Clone(listed), isOther))
}

func (ids identifiers) digits() (names []string) {
	for _, id := range ids {
		if digits := strings.ToLower(strings.NewReplacer("-", "", ":", "").Replace(id.DurableName)); digits != "" {
			names = append(names, strings.TrimPrefix(digits, "0x"))
		}
	}
	return names
}

func (d drive) disk() Disk {
	return Disk{
		Description:  strings.TrimSpace(d.MediaType + " " + cmp.Or(d.Model, d.ID)),
		Bytes:        d.CapacityBytes,
		Serial:       strings.TrimSpace(d.SerialNumber),
		IsSpinning:   d.MediaType == "HDD",
		IsSolidState: d.MediaType == "SSD",
		IsOffline:    d.Status.State != "" && d.Status.State != "Enabled",
		Model:        strings.TrimSpace(d.Model),
		Protocol:     d.Protocol,
		IDs:          d.Identifiers.digits(),
	}
}

func (v volume) isRAID() bool {
	return v.VolumeType != "RawDevice" && v.RAIDType != "None" && (strings.HasPrefix(v.RAIDType, "RAID") || v.VolumeType != "")
}

func (v volume) hasDrive(d drive) bool {
	return slices.ContainsFunc(v.Links.Drives, func(member link) bool { return path.Base(member.Path) == path.Base(d.Path) })
}

func (v volume) disk(drives []drive) Disk {
	disk := Disk{
		Description: strings.TrimSpace(cmp.Or(v.RAIDType, v.VolumeType) + " volume " + v.Name), Bytes: v.CapacityBytes, IsVolume: true,
	}
	for _, digits := range v.Identifiers.digits() {
		// A long NAA name starts with 6, whatever format the BMC calls it.
		if len(digits) == 32 && digits[0] == '6' {
			disk.WWN = "0x" + digits
		}
	}
	for _, d := range drives {
		if serial := strings.TrimSpace(d.SerialNumber); serial != "" && v.hasDrive(d) {
			disk.Members = append(disk.Members, serial)
		}
	}
	return disk
}
