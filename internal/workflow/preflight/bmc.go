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
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// slowBMC is how long a BMC may take before the user is told what the wait is for.
const slowBMC = 20 * time.Second

func (c *checker) bmcProbes() (probes []probe) {
	for _, host := range c.AllHosts() {
		c.bmcsDone.Add(1)
		probes = append(probes, func(ctx context.Context) []status.Check {
			defer c.bmcsDone.Done()
			return c.checkBMC(ctx, host)
		})
	}
	return probes
}

// isPoweredOn waits for the BMC probes.
func (c *checker) isPoweredOn(host site.Host) bool {
	c.bmcsDone.Wait()
	_, isOn := c.poweredOn.Load(host.BootMAC)
	return isOn
}

func (c *checker) checkBMC(ctx context.Context, host site.Host) (checks []status.Check) {
	about := subject{workflow.CheckBMCLogin, host.Label()}
	if host.BMC.Address == "" {
		return about.notChecked("it has no BMC", "boot it by hand, or add it to "+config.BMCFile)
	}
	endpoint, err := c.Endpoint(host.BMC)
	if err != nil {
		return about.fromBMCError(err)
	}
	endpoint.IsImpatient = true
	notice := time.AfterFunc(slowBMC, func() { c.Infof("Waiting for the BMC of %s", host.Label()) })
	defer notice.Stop()
	err = redfish.With(ctx, endpoint, func(client *redfish.Client) error {
		facts := client.Facts()
		if facts.Power == redfish.On {
			c.poweredOn.Store(host.BootMAC, true)
		}
		clock := checkBMCClock(host, facts.Clock) // before the slow requests make that reading stale
		proof, proofErr := client.Verify(ctx, host.ID().MACs)
		checks = slices.Concat(
			about.passed(fmt.Sprintf("%s, serial number %s, power %s", facts.Model, facts.Serial, facts.Power)),
			checkPorts(ctx, client, host, proof, proofErr),
			checkMedia(ctx, client, host),
			clock,
			c.checkHardware(ctx, client, host),
		)
		// Another server's TPM and disks say nothing about this host.
		if errors.Is(proofErr, redfish.ErrWrongServer) {
			return nil
		}
		checks = append(checks, c.checkTPM(client, host)...)
		if !c.Skips(workflow.CheckBMCDisks) { // they take a request for each drive
			checks = append(checks, c.checkDisks(ctx, client, host)...)
		}
		return nil
	})
	if err != nil {
		return about.fromBMCError(err)
	}
	return checks
}

// fromBMCError fails the check, unless this machine cannot use the BMC at all.
func (s subject) fromBMCError(err error) []status.Check {
	if errors.Is(err, redfish.ErrUnreachable) || errors.Is(err, bmcaddr.ErrNotRedfish) {
		return s.fromError(status.NotChecked, err)
	}
	return s.fromError(status.CheckFailed, err)
}

func checkMedia(ctx context.Context, client *redfish.Client, host site.Host) []status.Check {
	about := subject{workflow.CheckBMCMedia, host.Label()}
	images, err := client.Images(ctx)
	switch {
	case err != nil:
		return about.fromBMCError(err)
	case len(images) > 0:
		return about.passed("it has a virtual CD drive, whose current image will be ejected")
	}
	return about.passed("it has a virtual CD drive")
}

// checkBMCClock only warns: most servers start with their BMC's time, but not all.
func checkBMCClock(host site.Host, clock time.Time) []status.Check {
	about := subject{workflow.CheckBMCClock, host.Label()}
	if clock.IsZero() {
		return about.notChecked("the BMC does not report its time", "")
	}
	if offset := time.Since(clock).Abs().Round(time.Second); offset > maxClockOffset {
		return about.warning(fmt.Sprintf("its clock differs from this machine's by %s", offset), "set it, or give the hosts a time server")
	}
	return about.passed("its clock agrees with this machine's")
}
