package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

func (s *checker) bmcProbes() (probes []probe) {
	for _, server := range s.AllHosts() {
		s.bmcsDone.Add(1)
		probes = append(probes, func(ctx context.Context) []status.Check {
			defer s.bmcsDone.Done()
			return s.checkBMC(ctx, server)
		})
	}
	return probes
}

func (s *checker) checkBMC(ctx context.Context, server site.Host) (checks []status.Check) {
	name := server.Label()
	login := subject{workflow.CheckBMCLogin, name}
	if server.BMC.Address == "" {
		return login.is(status.NotChecked, "it has no BMC", "boot it by hand, or add it to "+config.BMCFile)
	}
	endpoint, err := s.Endpoint(server.BMC)
	if err == nil {
		err = redfish.With(ctx, endpoint, func(c *redfish.Client) error {
			facts := c.Facts()
			if facts.Power == redfish.On {
				s.isOn.Store(server.BootMAC, true)
			}
			clock := checkClock(subject{workflow.CheckBMCClock, name}, facts.Clock)
			checks = slices.Concat(login.passed(fmt.Sprintf("%s, serial number %s, power %s", facts.Model, facts.Serial, facts.Power)),
				checkMACs(ctx, c, subject{workflow.CheckBMCMACs, name}, server.ID().MACs), checkMedia(ctx, c, subject{workflow.CheckBMCMedia, name}), clock,
				checkHardware(ctx, c, subject{workflow.CheckHardware, name}, s.minimumFor(server.Role), s.advisedMemory(server)))
			return nil
		})
	}
	if err != nil {
		return login.because(outcomeOf(err), err)
	}
	return checks
}

func outcomeOf(err error) status.Outcome {
	if errors.Is(err, redfish.ErrUnreachable) || errors.Is(err, bmcaddr.ErrNotRedfish) {
		return status.NotChecked
	}
	return status.CheckFailed
}

func checkMACs(ctx context.Context, c *redfish.Client, about subject, macs []string) []status.Check {
	switch proof, err := c.Verify(ctx, macs); {
	case err != nil:
		return about.because(outcomeOf(err), err)
	case proof.MAC == "" && proof.BySerial:
		return about.is(status.CheckWarning, "the server has the expected serial number, but its BMC lists none of the host's MACs",
			"check those on the server: with a wrong MAC the host gets no network")
	case proof.MAC == "":
		return about.is(status.NotChecked, "the BMC lists no MACs", "check its serial number, and boot with "+option.ConfirmedHosts.Is(about.name))
	default:
		return about.passed("the server has " + proof.MAC)
	}
}

func checkMedia(ctx context.Context, c *redfish.Client, about subject) []status.Check {
	switch images, err := c.Images(ctx); {
	case err != nil:
		return about.because(outcomeOf(err), err)
	case len(images) > 0:
		return about.passed("it has a virtual CD drive, whose present image will be ejected")
	}
	return about.passed("it has a virtual CD drive")
}

// Most servers start with their BMC's time, but not all, so this only warns.
func checkClock(about subject, clock time.Time) []status.Check {
	switch offset := time.Since(clock).Abs().Round(time.Second); {
	case clock.IsZero():
		return about.is(status.NotChecked, "the BMC does not show its time", "")
	case offset > clockLimit:
		return about.is(status.CheckWarning, fmt.Sprintf("its clock is %s from this machine's", offset), "set it, or give the hosts a time server")
	}
	return about.passed("its clock agrees with this machine's")
}

func (s *checker) minimumFor(role string) config.Hardware {
	minimums := s.Settings.HardwareMinimums.WithDefaults(s.version)
	switch hasOthers := s.Cluster.HostCounts.Total() > s.Cluster.HostCounts.ControlPlane; {
	case role == config.RoleArbiter:
		return minimums.Arbiter
	case role == config.RoleWorker || role == "" && hasOthers:
		return minimums.Worker
	case s.Cluster.HostCounts.ControlPlane == 1:
		return minimums.SingleNode
	}
	return minimums.Master
}

// advisedMemory returns the MiB that a host needs if it may be the rendezvous host, or else 0.
// The live system keeps the bootstrap's images in half of its memory, and they reach 9.4 GiB.
func (s *checker) advisedMemory(host site.Host) int {
	rendezvous := s.Cluster.RendezvousIP
	isAt := func(host site.Host) bool { return slices.Contains(host.Addresses, rendezvous) }
	mayGetItByDHCP := !slices.ContainsFunc(s.Hosts, isAt) && (host.Role == "" || host.Role == config.RoleMaster)
	if s.version.PullsNodeImageToBootstrap() && (isAt(host) || mayGetItByDHCP) {
		return 20 << 10
	}
	return 0
}

func checkHardware(ctx context.Context, c *redfish.Client, about subject, least config.Hardware, advisedMiB int) []status.Check {
	threads, err := c.Threads(ctx)
	memory := c.Facts().MemoryMiB
	shown := func(count int, unit string) string {
		if count == 0 {
			return "an unknown number of " + unit
		}
		return fmt.Sprint(count, " ", unit)
	}
	detail := fmt.Sprintf("it has %s and %s, and its role needs %d and %d", shown(threads, "CPUs"), shown(memory, "MiB"), least.CPUCores, least.MemoryMiB)
	switch {
	case threads > 0 && threads < int(least.CPUCores) || memory > 0 && memory < int(least.MemoryMiB):
		return about.is(status.CheckFailed, detail, "give it more, or for a lab lower hardwareMinimums in "+config.SettingsFile)
	case memory > 0 && memory < advisedMiB:
		detail += fmt.Sprintf(", but a rendezvous host with under %d MiB can run out of space for the bootstrap's images", advisedMiB)
		return about.is(status.CheckWarning, detail, "give it more, or give rendezvousIP to a control-plane host that has more")
	case err != nil || threads == 0 || memory == 0:
		return about.is(status.NotChecked, detail, "")
	}
	return about.passed(detail)
}
