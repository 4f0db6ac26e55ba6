package provision

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

func listedAs(c *rollout.Case, disk assetdir.DiskToWipe) (assetdir.DiskToWipe, bool) {
	for _, listed := range c.Storage.Disks {
		if found := site.DiskOf(listed); found.Is(disk) {
			return found, true
		}
	}
	return disk, false
}

// NamedDisks returns those that the files name for a host, as its BMC lists them. It leaves out what is another host's.
func (r *Run) NamedDisks(batch *rollout.Batch, c *rollout.Case) (disks []assetdir.DiskToWipe) {
	for _, named := range r.HostOf(c.Target).WipeDisks {
		disk, isListed := listedAs(c, named)
		hasIt := func(other *rollout.Case) bool {
			_, has := listedAs(other, named)
			return has
		}
		if (isListed || !named.IsOptional || !slices.ContainsFunc(batch.Cases, hasIt)) && !slices.ContainsFunc(disks, disk.Is) {
			disks = append(disks, disk)
		}
	}
	return disks
}

// WipeOf returns disks as the user sees them, and as one line.
func WipeOf(disks []assetdir.DiskToWipe) (*status.Wipe, string) {
	wipe := &status.Wipe{Disks: []status.Disk{}}
	var parts []string
	for _, disk := range disks {
		wipe.Disks = append(wipe.Disks, status.Disk{ID: disk.Name(), Bytes: disk.Bytes})
		size := "not listed by the BMC"
		if disk.Bytes > 0 {
			size = fmt.Sprint(disk.Bytes/1e9, " GB")
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", disk.Name(), size))
	}
	return wipe, strings.Join(parts, ", ")
}

// WipeReport is what a host says of its disks.
type WipeReport struct {
	// Lines are by their keys: a listed disk's place in the list, or a name for one that is kept.
	Lines []assisted.Notice
	// Outcome is empty until the host is done.
	Outcome assisted.Notice
}

// ReadWipeReport asks each address, and takes only what this host has said.
func ReadWipeReport(ctx context.Context, client *assisted.Client, host site.Host, addresses []netip.Addr) (report WipeReport) {
	topic := "70-wipe-" + strings.ReplaceAll(host.ID().MACs[0], ":", "") + "-"
	for _, address := range addresses {
		notices, _ := client.Notices(ctx, address) // it may be starting, or at another address
		for _, notice := range notices {
			switch key, isOwn := strings.CutPrefix(notice.Topic, topic); {
			case isOwn && key == "outcome":
				report.Outcome = notice
			case isOwn:
				report.Lines = append(report.Lines, assisted.Notice{Topic: key, Text: notice.Text})
			}
		}
		if len(report.Lines) > 0 || report.Outcome.Text != "" {
			break
		}
	}
	return report
}

// LogWipeReport shows each line.
func (r *Run) LogWipeReport(name string, report WipeReport) {
	for _, line := range report.Lines {
		if problem, isProblem := line.Problem(); isProblem {
			r.Warnf("%s: %s", name, problem)
		} else {
			r.Infof("%s: %s", name, line.Text)
		}
	}
}

// reportWipes passes on what became of wipeDisks. A host tells that only between the start of its install and its reboot.
func (r *Run) reportWipes(ctx context.Context, poll monitor.Poll) {
	for _, target := range r.Rollout.Targets {
		host := r.HostOf(target)
		if len(host.WipeDisks) == 0 || r.warned["wipe "+target.MACs[0]] {
			continue
		}
		switch state := r.Rollout.Record(target).State; state {
		case assetdir.Writing, assetdir.Written, assetdir.Rebooting:
			report := ReadWipeReport(ctx, r.statusClient(), host, site.ParseAddresses(poll.Observe(target.HostID).Seen.Addresses))
			if report.Outcome.Text == "" && state == assetdir.Writing {
				continue
			}
			r.warned["wipe "+target.MACs[0]] = true
			r.LogWipeReport(target.Label(), report)
			if report.Outcome.Text == "" {
				r.Warnf("%s has not told what became of its wipeDisks; check them with `lsblk --fs` on the node", target.Label())
			}
		}
	}
}

func (r *Run) statusClient() *assisted.Client {
	state, _ := r.Scope.Read() // without its token, a host does not answer
	return assisted.NewStatusClient(r.Scope.Tokens(state))
}
