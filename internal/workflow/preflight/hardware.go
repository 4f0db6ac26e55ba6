package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

func (c *checker) checkHardware(ctx context.Context, client *redfish.Client, host site.Host) []status.Check {
	about := subject{workflow.CheckHardware, host.Label()}
	minimum := c.minimumFor(host.Role)
	recommendedMiB := c.recommendedMemory(host)
	memoryMiB := client.Facts().MemoryMiB
	threads, err := client.Threads(ctx)

	detail := fmt.Sprintf("it has %s and %s, and its role needs %d and %d",
		quantity(threads, "CPUs"), quantity(memoryMiB, "MiB"), minimum.CPUCores, minimum.MemoryMiB)
	isBelow := func(count, limit int) bool { return count > 0 && count < limit }
	switch {
	case isBelow(threads, int(minimum.CPUCores)) || isBelow(memoryMiB, int(minimum.MemoryMiB)):
		return about.failed(detail, "give it more, or for a lab lower hardwareMinimums in "+config.SettingsFile)
	case isBelow(memoryMiB, recommendedMiB):
		detail += fmt.Sprintf(", but a rendezvous host with under %d MiB can run out of space for the bootstrap's images", recommendedMiB)
		return about.warning(detail, "give it more, or give rendezvousIP to a control-plane host that has more")
	case err != nil || threads == 0 || memoryMiB == 0:
		return about.notChecked(detail, "")
	}
	return about.passed(detail)
}

// quantity formats a count that is 0 if the BMC does not report it.
func quantity(count int, unit string) string {
	if count == 0 {
		return "an unknown number of " + unit
	}
	return fmt.Sprint(count, " ", unit)
}

// minimumFor holds a host without a role to the least that it may be given.
func (c *checker) minimumFor(role string) config.Hardware {
	minimums := c.Settings.HardwareMinimums.WithDefaults(c.version)
	counts := c.Cluster.HostCounts
	switch {
	case role == config.RoleArbiter:
		return minimums.Arbiter
	case role == config.RoleWorker || role == "" && counts.Total() > counts.ControlPlane:
		return minimums.Worker
	case counts.ControlPlane == 1:
		return minimums.SingleNode
	}
	return minimums.Master
}

// recommendedMemory returns the MiB that a host needs if it may be the rendezvous host, or else 0.
// The live system keeps the bootstrap's images in half of its memory, and they reach 9.4 GiB.
func (c *checker) recommendedMemory(host site.Host) int {
	hasRendezvousIP := func(host site.Host) bool { return slices.Contains(host.Addresses, c.Cluster.RendezvousIP) }
	mayGetItByDHCP := !slices.ContainsFunc(c.Hosts, hasRendezvousIP) && (host.Role == "" || host.Role == config.RoleMaster)
	if c.version.PullsNodeImageToBootstrap() && (hasRendezvousIP(host) || mayGetItByDHCP) {
		return 20 << 10
	}
	return 0
}
