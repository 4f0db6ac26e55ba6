package bmc

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/macaddr"
)

// Facts is what the BMC said of the system when it was last read. What it does not say is zero.
type Facts struct {
	// Path is the system's.
	Path, Model, Serial, Power string
	MemoryMiB                  int
	Clock                      time.Time
}

// Facts needs no request.
func (c *Client) Facts() Facts {
	s := c.system
	facts := Facts{
		Path: s.Path, Model: strings.TrimSpace(s.Manufacturer + " " + s.Model), Serial: strings.TrimSpace(s.SerialNumber), Power: s.PowerState,
		MemoryMiB: int(s.MemorySummary.TotalSystemMemoryGiB * 1024),
	}
	if len(c.managers) > 0 {
		facts.Clock, _ = time.Parse(time.RFC3339, c.managers[0].DateTime)
	}
	return facts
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

// Port is a network port of the host.
type Port struct {
	ID string
	// MACs has the permanent address first, then the present one if that differs.
	MACs []string
	// HasLink is only a hint: many BMCs show no link on ports that have one.
	HasLink bool
}

// Ports returns the host's own ports, never the BMC's.
func (c *Client) Ports(ctx context.Context) (ports []Port, err error) {
	type addresses struct{ PermanentMACAddress, MACAddress string }
	type card struct {
		ID, LinkStatus string
		addresses
		Ethernet addresses
	}
	add := func(cards []card) {
		for _, each := range cards {
			port := Port{ID: each.ID, HasLink: each.LinkStatus == "LinkUp"}
			for _, text := range []string{each.PermanentMACAddress, each.MACAddress, each.Ethernet.PermanentMACAddress, each.Ethernet.MACAddress} {
				if mac, err := net.ParseMAC(macaddr.Tidy(text)); err == nil && len(mac) == 6 && strings.Trim(mac.String(), "0:") != "" {
					port.MACs = slices.Compact(append(port.MACs, mac.String()))
				}
			}
			if len(port.MACs) > 0 && each.ID != "ToManager" {
				ports = append(ports, port)
			}
		}
	}
	cards, err := members[card](ctx, c, c.system.EthernetInterfaces)
	if add(cards); err != nil || len(ports) > 0 {
		return ports, during("read the network ports", err)
	}
	functions, err := c.adapterFunctions(ctx)
	if err == nil {
		cards, err = readAll[card](ctx, c, functions)
	}
	add(cards)
	return ports, during("read the network adapters", err)
}

func (c *Client) adapterFunctions(ctx context.Context) (functions []link, err error) {
	chassis, err := readAll[struct{ NetworkAdapters link }](ctx, c, c.system.Links.Chassis)
	if err != nil {
		return nil, err
	}
	for _, each := range chassis {
		adapters, err := members[struct{ NetworkDeviceFunctions link }](ctx, c, each.NetworkAdapters)
		if err != nil {
			return nil, err
		}
		for _, adapter := range adapters {
			links, err := c.links(ctx, adapter.NetworkDeviceFunctions)
			if err != nil {
				return nil, err
			}
			functions = append(functions, links...)
		}
	}
	return functions, nil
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
	link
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
				plain = slices.DeleteFunc(plain, func(l link) bool {
					return slices.ContainsFunc(v.Links.Drives, func(member link) bool { return path.Base(member.Path) == path.Base(l.Path) })
				})
			}
		}
		drives, err := readAll[drive](ctx, c, plain)
		if err != nil {
			return nil, during("read the drives", err)
		}
		for _, d := range drives {
			if d.CapacityBytes > 0 {
				disks = append(disks, Disk{Description: strings.TrimSpace(d.MediaType + " " + cmp.Or(d.Model, d.ID)), Bytes: d.CapacityBytes, Serial: strings.TrimSpace(d.SerialNumber), IsSpinning: d.MediaType == "HDD"})
			}
		}
	}
	return disks, during("read the storage", err)
}

func (v volume) disk() Disk {
	disk := Disk{Description: strings.TrimSpace(cmp.Or(v.RAIDType, v.VolumeType) + " volume " + v.Name), Bytes: v.CapacityBytes}
	for _, id := range v.Identifiers {
		// A long NAA name starts with 6, whatever format the BMC calls it.
		if digits := strings.ToLower(strings.NewReplacer("-", "", ":", "").Replace(id.DurableName)); len(digits) == 32 && digits[0] == '6' {
			disk.WWN = "0x" + digits
		}
	}
	return disk
}
