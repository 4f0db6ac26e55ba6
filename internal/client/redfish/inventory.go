package redfish

import (
	"cmp"
	"context"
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

// Architecture returns that of the first CPU as OpenShift names it, or "".
func (c *Client) Architecture(ctx context.Context) (string, error) {
	// sushy-tools calls every processor x86-64.
	if strings.HasPrefix(c.system.Manufacturer, "Sushy") {
		return "", nil
	}
	links, err := c.links(ctx, c.system.Processors)
	for _, each := range links {
		var processor struct{ ProcessorType, ProcessorArchitecture, InstructionSet string }
		if err = c.get(ctx, each.Path, &processor); err != nil {
			break
		}
		if processor.ProcessorType != "" && processor.ProcessorType != "CPU" {
			continue
		}
		names := map[string]string{
			"x86-64": "x86_64", "x86": "x86_64", "ARM-A64": "aarch64", "ARM": "aarch64", "PowerISA": "ppc64le", "Power": "ppc64le",
		}
		if name := cmp.Or(names[processor.InstructionSet], names[processor.ProcessorArchitecture]); name != "" {
			return name, nil
		}
	}
	return "", during("read the processors", err)
}

// TPM is a slot for a trusted module. State is Redfish's, such as Enabled, Disabled or Absent. Either may be empty.
type TPM struct{ InterfaceType, State string }

// TPMs returns what was last read, and whether the BMC reports trusted modules at all.
func (c *Client) TPMs() (modules []TPM, isReported bool) {
	for _, each := range c.system.TrustedModules {
		modules = append(modules, TPM{each.InterfaceType, each.Status.State})
	}
	return modules, c.system.TrustedModules != nil
}

// isDiscovering reports whether an iLO has yet to see the devices that need the host's power.
func (c *Client) isDiscovering() bool {
	state := c.system.Oem.Hpe.DeviceDiscoveryComplete.DeviceDiscovery
	return state != "" && state != "vMainDeviceDiscoveryComplete"
}
