package monitor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// MissingHostsProblem is the id of the problem that names the hosts that an installed cluster lacks.
const MissingHostsProblem = "hosts-missing"

var secondBoot = status.Problem{
	ID:      "second-boot",
	Message: "The rendezvous host has booted the image again, and its new install will erase the one that was begun",
	Remedy:  "unless you meant that, remove the USB stick or image now, and restart the host from its disk",
}

// isSecondBoot compares cluster ids: the service keeps its database in memory, so each boot gives a new one.
func (m *Install) isSecondBoot(cluster *assisted.Cluster) bool {
	begun := m.State.Rollout.InstallID
	return cluster != nil && begun != "" && cluster.ID != begun && cluster.Status != "error" && cluster.Status != "cancelled"
}

// saveProgress saves that the install has begun. A failure to save stops nothing, and the next poll tries again.
func (m *Install) saveProgress(ctx context.Context, poll Poll) {
	saved, phase := &m.State.Rollout, poll.Report.Phase
	before := saved.InstallID
	// A preparation can fail and be tried again, and touches no disk.
	isInProgress := Reaches(phase, status.Installing) && !strings.HasPrefix(poll.Report.Status, "preparing")
	switch {
	case phase == status.Failed:
		saved.InstallID = "" // booting again is now the remedy
	case isInProgress && poll.cluster != nil && saved.InstallID == "":
		saved.InstallID = poll.cluster.ID
	}
	if saved.InstallID != before || isInProgress && !saved.HasBegun {
		saved.HasBegun = true
		m.isUnsaved = true
	}
	if !m.isUnsaved {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	err := assetdir.Update(ctx, m.Dir, func(state *assetdir.State) error {
		if state.Identity == nil || state.Identity.InfraEnvID != m.State.Identity.InfraEnvID {
			return errors.New("the directory has another identity")
		}
		state.Rollout.HasBegun, state.Rollout.InstallID = saved.HasBegun, saved.InstallID
		return nil
	})
	m.isUnsaved = err != nil
}

// advise logs a second boot, and when to remove the media of hosts that were booted by hand.
func (m *Install) advise(poll Poll) {
	if m.Logger == nil || poll.cluster == nil {
		return
	}
	if m.isSecondBoot(poll.cluster) && m.isFirstTime(poll.cluster.ID) {
		m.Logger.Error("SECOND BOOT: " + secondBoot.String())
	}
	for _, host := range poll.Report.Hosts {
		if host.Status == status.Missing || m.wasBootedByBMC(host) {
			continue
		}
		if m.isFirstTime("media") {
			m.Logger.Info(m.mediaAdvice())
		}
		if host.Stage == "Rebooting" && m.State.Install.HostCount > 1 && m.isFirstTime("reboot of "+host.Name) {
			m.Logger.Warn(host.Name + " reboots in about a minute; " +
				"remove its USB stick or image once its firmware screen shows, not before")
		}
	}
}

func (m *Install) mediaAdvice() string {
	when := `A host reboots a minute after the stage "Rebooting"`
	if m.State.Install.HostCount == 1 {
		when = `The host reboots without notice, right after the stage "Writing image to disk"`
	}
	return when + ", and runs from its USB stick or image until then. " +
		"Remove that once its firmware screen shows, or it may boot the image again"
}

func (m *Install) wasBootedByBMC(host status.Host) bool {
	for _, record := range m.State.Rollout.Records {
		if record.URL != "" && record.Host.SharesMAC(host.MACs) {
			return true
		}
	}
	return false
}

func (m *Install) isFirstTime(key string) bool {
	wasLogged := m.logged[key]
	m.logged[key] = true
	return !wasLogged
}

// missingHostsProblems names the hosts that an installed cluster lacks.
func (m *Install) missingHostsProblems(report status.Report) []status.Problem {
	ready := 0
	var names []string
	for _, host := range report.Hosts {
		if host.Stage == "Done" {
			ready++
		} else {
			names = append(names, host.Name)
		}
	}
	expected := m.State.Install.HostCount
	if ready >= expected {
		return nil
	}
	message := fmt.Sprintf("%d of the %d hosts are not Ready Nodes", expected-ready, expected)
	if len(names) > 0 {
		message += ": " + strings.Join(names, ", ")
	}
	const remedy = "see their consoles, and look for pending requests with `oc get csr`"
	return []status.Problem{{ID: MissingHostsProblem, Message: message, Remedy: remedy}}
}
