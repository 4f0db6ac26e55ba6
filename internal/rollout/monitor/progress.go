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
	Remedy:  "unless you meant that, take the stick or image out now, and restart the host from its disk",
}

// isSecondBoot goes by the cluster id: the service keeps its database in memory, and starts anew with each boot.
func (w *Install) isSecondBoot(cluster *assisted.Cluster) bool {
	begun := w.State.Rollout.InstallID
	return cluster != nil && begun != "" && cluster.ID != begun && cluster.Status != "error" && cluster.Status != "cancelled"
}

// record saves that the install has begun. A failure to save stops nothing, and the next poll tries again.
func (w *Install) record(ctx context.Context, poll Poll) {
	saved, phase := &w.State.Rollout, poll.Report.Phase
	before := saved.InstallID
	// A preparation can fail and be tried again, and touches no disk.
	isUnderWay := Reaches(phase, status.Installing) && !strings.HasPrefix(poll.Report.Status, "preparing")
	switch {
	case phase == status.Failed:
		saved.InstallID = "" // to boot again is now the remedy
	case isUnderWay && poll.cluster != nil && saved.InstallID == "":
		saved.InstallID = poll.cluster.ID
	}
	if saved.InstallID != before || isUnderWay && !saved.HasBegun {
		saved.HasBegun, w.isUnsaved = true, true
	}
	if !w.isUnsaved {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	w.isUnsaved = nil != assetdir.Update(ctx, w.Dir, func(state *assetdir.State) error {
		if state.Identity == nil || state.Identity.InfraEnvID != w.State.Identity.InfraEnvID {
			return errors.New("the directory has another identity")
		}
		state.Rollout.HasBegun, state.Rollout.InstallID = saved.HasBegun, saved.InstallID
		return nil
	})
}

// advise speaks to whoever booted hosts by hand, and must take the media out by hand.
func (w *Install) advise(poll Poll) {
	if w.Logger == nil || poll.cluster == nil {
		return
	}
	if w.isSecondBoot(poll.cluster) && w.isFirst(poll.cluster.ID) {
		w.Logger.Error("SECOND BOOT: " + secondBoot.String())
	}
	for _, host := range poll.Report.Hosts {
		if host.Status == status.Missing || w.wasBootedByBMC(host) {
			continue
		}
		if w.isFirst("stick") {
			w.Logger.Info(w.stickAdvice())
		}
		if host.Stage == "Rebooting" && w.State.Install.HostCount > 1 && w.isFirst("reboot of "+host.Name) {
			w.Logger.Warn(host.Name + " reboots in about a minute; take its stick or image out once its firmware's screen shows, not before")
		}
	}
}

func (w *Install) stickAdvice() string {
	when := `A host reboots a minute after the stage "Rebooting"`
	if w.State.Install.HostCount == 1 {
		when = `The host reboots without notice, right after the stage "Writing image to disk"`
	}
	return when + ", and runs from its stick or image until then. Take that out once its firmware's screen shows, or it may boot the image again"
}

func (w *Install) wasBootedByBMC(host status.Host) bool {
	for _, record := range w.State.Rollout.Records {
		if record.URL != "" && record.Host.SharesMAC(host.MACs) {
			return true
		}
	}
	return false
}

func (w *Install) isFirst(advice string) bool {
	wasSaid := w.said[advice]
	w.said[advice] = true
	return !wasSaid
}

// absentHosts names the hosts that an installed cluster lacks.
func (w *Install) absentHosts(report status.Report) []status.Problem {
	ready := 0
	var names []string
	for _, host := range report.Hosts {
		if host.Stage == "Done" {
			ready++
		} else {
			names = append(names, host.Name)
		}
	}
	expected := w.State.Install.HostCount
	if ready >= expected {
		return nil
	}
	message := fmt.Sprintf("%d of the %d hosts are not Ready Nodes", expected-ready, expected)
	if len(names) > 0 {
		message += ": " + strings.Join(names, ", ")
	}
	return []status.Problem{{ID: MissingHostsProblem, Message: message, Remedy: "see their consoles, and look for pending requests with `oc get csr`"}}
}
