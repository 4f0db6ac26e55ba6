package preflight

import (
	"context"
	"fmt"
	"time"

	"github.com/beevik/ntp"

	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// The service refuses hosts whose clocks are further apart.
const maxClockOffset = 4 * time.Minute

func (c *checker) ntpProbes() (probes []probe) {
	if len(c.Live.NTPSources) == 0 {
		return []probe{func(context.Context) []status.Check {
			about := subject{workflow.CheckNTP, "time servers"}
			return about.notChecked("the config names none", "give the hosts one by DHCP or in additionalNTPSources")
		}}
	}
	for _, source := range c.Live.NTPSources {
		probes = append(probes, func(context.Context) []status.Check { return checkNTP(source) })
	}
	return probes
}

func checkNTP(source string) []status.Check {
	about := subject{workflow.CheckNTP, source}
	answer, err := ntp.QueryWithOptions(source, ntp.QueryOptions{Timeout: 3 * time.Second})
	if err != nil {
		_, cause := netcause.Of(err)
		return about.notChecked("it does not answer this machine: "+cause, "query it from the hosts' network")
	}
	if err := answer.Validate(); err != nil {
		return about.failed("its time cannot be used: "+err.Error(), "synchronize that server, or let it serve its local clock")
	}
	if offset := answer.ClockOffset.Abs().Round(time.Second); offset > maxClockOffset {
		return about.warning(fmt.Sprintf("its time differs from this machine's by %s", offset),
			"set the clock that is wrong: the cluster's certificates start at this machine's time")
	}
	return about.passed(fmt.Sprintf("it serves the time, at stratum %d", answer.Stratum))
}
