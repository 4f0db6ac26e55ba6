package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

func (c *checker) checkHardware(ctx context.Context, client *redfish.Client, host site.Host) []status.Check {
	about := subject{workflow.CheckHardware, host.Label()}
	minimum := c.minimumFor(host)
	recommendedMiB := c.recommendedMemory(host)
	memoryMiB := client.Facts().MemoryMiB
	threads, err := client.Threads(ctx)

	detail := fmt.Sprintf("it has %s and %s, and its role needs %d and %d",
		quantity(threads, "CPUs"), quantity(memoryMiB, "MiB"), minimum.CPUCores, minimum.MemoryMiB)
	if operators := c.operators(); len(operators) > 0 {
		detail += " with the operators " + strings.Join(operators, ", ")
	}
	architecture, _ := client.Architecture(ctx) // a BMC that does not say is no reason to doubt the config
	isBelow := func(count, limit int) bool { return count > 0 && count < limit }
	if master := c.minimumForRole(config.RoleMaster); isBelow(threads, int(master.CPUCores)) || isBelow(memoryMiB, int(master.MemoryMiB)) {
		c.tooSmallForMaster.Store(host.BootMAC, true)
	}
	switch {
	case architecture != "" && c.Cluster.Architecture != "" && architecture != c.Cluster.Architecture:
		detail = fmt.Sprintf("its architecture is %s, so it cannot boot the cluster's %s image", architecture, c.Cluster.Architecture)
		return about.failed(detail, "correct the architecture in "+config.InstallConfigFile+", and use a release for it")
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

// checkEnoughMasters finds hosts without a role that would each do as a worker, but cannot all be one.
func (c *checker) checkEnoughMasters(context.Context) []status.Check {
	c.bmcsDone.Wait()
	counts := c.Cluster.HostCounts
	candidates := counts.Total()
	var tooSmall []string
	for _, host := range c.AllHosts() {
		roles := c.rolesOf(host)
		_, isTooSmall := c.tooSmallForMaster.Load(host.BootMAC)
		switch {
		case !slices.Contains(roles, config.RoleMaster):
			candidates--
		case len(roles) > 1 && isTooSmall:
			candidates--
			tooSmall = append(tooSmall, host.Label())
		}
	}
	if len(tooSmall) == 0 || candidates >= counts.ControlPlane {
		return nil
	}
	master := c.minimumForRole(config.RoleMaster)
	detail := fmt.Sprintf("it needs %d hosts with %d CPUs and %d MiB, and too many have less: %s",
		counts.ControlPlane, master.CPUCores, master.MemoryMiB, abridge(tooSmall, 3))
	return subject{workflow.CheckHardware, "the control plane"}.failed(detail,
		"give them more, or for a lab lower hardwareMinimums in "+config.SettingsFile)
}

// quantity formats a count that is 0 if the BMC does not report it.
func quantity(count int, unit string) string {
	if count == 0 {
		return "an unknown number of " + unit
	}
	return fmt.Sprint(count, " ", unit)
}

// rolesOf returns a host's role, or else those that the other hosts leave for it.
func (c *checker) rolesOf(host site.Host) (roles []string) {
	roleOf := func(host site.Host) string {
		if host.Role == "" && slices.Contains(host.Addresses, c.Cluster.RendezvousIP) {
			return config.RoleMaster
		}
		return host.Role
	}
	if role := roleOf(host); role != "" {
		return []string{role}
	}
	counts := c.Cluster.HostCounts
	left := map[string]int{config.RoleMaster: counts.ControlPlane, config.RoleArbiter: counts.Arbiters, config.RoleWorker: counts.Workers}
	for _, other := range c.Hosts {
		left[roleOf(other)]--
	}
	for _, role := range []string{config.RoleMaster, config.RoleArbiter, config.RoleWorker} {
		if left[role] > 0 {
			roles = append(roles, role)
		}
	}
	if len(roles) == 0 {
		return []string{config.RoleWorker}
	}
	return roles
}

// minimumFor holds a host without a role to the least that it may be given.
func (c *checker) minimumFor(host site.Host) config.Hardware {
	roles := c.rolesOf(host)
	least := c.minimumForRole(roles[0])
	for _, role := range roles[1:] {
		other := c.minimumForRole(role)
		least.CPUCores, least.MemoryMiB = min(least.CPUCores, other.CPUCores), min(least.MemoryMiB, other.MemoryMiB)
		least.DiskGB = min(least.DiskGB, other.DiskGB)
	}
	return least
}

func (c *checker) minimumForRole(role string) config.Hardware {
	minimums := c.Settings.HardwareMinimums.WithDefaults(c.version)
	minimum := minimums.Master
	switch {
	case role == config.RoleArbiter:
		minimum = minimums.Arbiter
	case role == config.RoleWorker:
		minimum = minimums.Worker
	case c.Cluster.HostCounts.ControlPlane == 1:
		minimum = minimums.SingleNode
	}
	for _, operator := range c.operators() {
		more := c.operatorNeeds(operator, role)
		minimum.CPUCores += more.CPUCores
		minimum.MemoryMiB += more.MemoryMiB
	}
	return minimum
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
