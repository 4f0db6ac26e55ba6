package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/bmc"
	"github.com/bareboot/bareboot/internal/serve"
	"github.com/bareboot/bareboot/internal/watch"
	"github.com/bareboot/bareboot/pkg/status"
)

// follower acts on each look at the install.
type follower struct {
	*Run
	ctx context.Context
	// readers are the hosts that need this run's server.
	readers []string
	// hasBegun has the fresh hosts that were seen before their reboot. Any other word of them is from an older install.
	hasBegun map[*host]bool
	// done has what is said or done only once.
	done    map[string]bool
	nextTry map[*host]time.Time
}

func (r *Run) newFollower(ctx context.Context) *follower {
	if r.server != nil {
		r.info("Serving the image until every host is ejected. The hosts read it until they reboot, so stopping this command fails their install")
	}
	return &follower{Run: r, ctx: ctx, hasBegun: map[*host]bool{}, done: map[string]bool{}, nextTry: map[*host]time.Time{}}
}

func (f *follower) isFirst(what string, h *host) bool {
	wasDone := f.done[what+h.key()]
	f.done[what+h.key()] = true
	return !wasDone
}

// readers returns the hosts that hold a URL.
func (r *Run) readers(rollout assetdir.Rollout, url string) []string {
	return labels(where(r.hosts, func(h *host) bool {
		launch, ok := rollout.Launches[h.key()]
		return ok && !launch.IsEjected && (url == "" || launch.URL == url)
	}))
}

func (r *Run) tellWhoHasMedia() {
	rollout, _ := r.place.Read()
	if names := strings.Join(r.readers(rollout, ""), ", "); names != "" && r.server != nil {
		r.warn("The image is no longer served, and is still in %s; run this again at once to serve it, or take it out with %s", names, r.command("eject"))
	} else if names != "" {
		r.info("The image is still in %s; once they have rebooted, take it out with %s", names, r.command("eject"))
	}
}

func find(report status.Report, h *host) (status.Host, bool) {
	i := slices.IndexFunc(report.Hosts, func(seen status.Host) bool { return seen.Status != status.Missing && watch.IsHost(seen, h.Host) })
	if i < 0 {
		return status.Host{}, false
	}
	return report.Hosts[i], true
}

// hasLeftTheImage reports whether a host has written its disk and no longer reads its media.
func hasLeftTheImage(seen status.Host) bool {
	return slices.Contains([]string{"Rebooting", "Waiting for ignition", "Configuring", "Joined", "Done"}, seen.Stage)
}

func isBackOnTheImage(seen status.Host) bool {
	return seen.Status == "installing-pending-user-action" && strings.Contains(seen.Info, "booted the installation image")
}

func hasLostTheImage(seen status.Host) bool {
	return strings.Contains(seen.Info, "discovery media") || slices.ContainsFunc(seen.Problems, func(p status.Problem) bool { return p.ID == "media-connected" })
}

func (f *follower) look(report status.Report, events []status.Event) error {
	if f.OnReport != nil {
		f.OnReport(report, events)
	}
	rollout, err := f.place.Read()
	if err != nil {
		return err
	}
	var due []*host
	for _, h := range f.hosts {
		if seen, _ := find(report, h); hasLostTheImage(seen) && f.isFirst("lost", h) {
			f.warn("%s failed because its media went away; %s", h.Label(), f.afterLoss(report, h))
		}
		if launch, isLaunched := rollout.Launches[h.key()]; isLaunched && hasBMC(h) {
			f.noteAbsence(h, launch, report)
			if f.isDue(h, launch, report) {
				due = append(due, h)
			}
		}
	}
	f.release(report, due)
	if !rollout.HasBegun && !f.place.IsForNodes && watch.Reaches(report.Phase, status.Installing) {
		if err := f.place.Update(f.ctx, func(rollout *assetdir.Rollout) { rollout.HasBegun = true }); err != nil {
			return err
		}
	}
	rollout, err = f.place.Read()
	f.readers = f.tellReaders(rollout)
	return err
}

// tellReaders returns and passes on the hosts that need this run's server.
func (r *Run) tellReaders(rollout assetdir.Rollout) (readers []string) {
	if r.server != nil {
		if readers = r.readers(rollout, r.url); r.OnReaders != nil {
			r.OnReaders(readers)
		}
	}
	return readers
}

func (f *follower) isDue(h *host, launch assetdir.Launch, report status.Report) bool {
	seen, _ := find(report, h)
	isLastLook := report.Phase == status.Installed
	hasLeft := hasLeftTheImage(seen) || isLastLook
	f.hasBegun[h] = f.hasBegun[h] || !h.isFresh || !hasLeft && report.Phase != status.Unreachable
	isWanted := hasLeft && !launch.IsEjected || isBackOnTheImage(seen) && !launch.IsRestarted
	return f.hasBegun[h] && isWanted && !f.done["refused"+h.key()] && (time.Now().After(f.nextTry[h]) || isLastLook)
}

func (f *follower) noteAbsence(h *host, launch assetdir.Launch, report status.Report) {
	if _, isSeen := find(report, h); isSeen {
		f.isFirst("absent", h)
	} else if !launch.IsEjected && time.Since(launch.Time) > bootPatience && report.Phase != status.Installing && f.isFirst("absent", h) {
		f.warn("%s has not appeared%s", h.Label(), f.whyAbsent(h))
	}
}

// release ejects hosts, and restarts one that has booted the image a second time.
func (f *follower) release(report status.Report, due []*host) {
	var copies []*host
	for _, h := range due {
		copies = append(copies, &host{Host: h.Host, endpoint: h.endpoint, err: h.unusable})
	}
	each(f.ctx, copies, func(h *host, c *bmc.Client) error {
		// The files may have changed since the boot.
		if err := f.checkOwner(f.ctx, h, c, false); err != nil {
			return err
		}
		if err := f.eject(f.ctx, h, c, false); err != nil {
			return err
		}
		f.info("%s: ejected", h.Label())
		if seen, _ := find(report, h); isBackOnTheImage(seen) {
			return f.restart(h, c)
		}
		return nil
	})
	for i, h := range copies {
		switch {
		case h.err == nil || f.ctx.Err() != nil:
		case due[i].unusable != nil || bmc.IsRefusedLogin(h.err) || errors.Is(h.err, bmc.ErrWrongServer):
			f.isFirst("refused", h)
			f.warn("%s is not ejected: %v. Mend that, and run %s now", h.Label(), h.err, f.command("eject "+h.Label()))
		default:
			f.warn("%s: %v. Trying again in a minute", h.Label(), h.err)
			f.nextTry[due[i]] = time.Now().Add(time.Minute)
		}
	}
}

// restart happens once, whatever runs follow: the service is slow to notice that it has.
func (f *follower) restart(h *host, c *bmc.Client) error {
	var wasRestarted bool
	err := f.amend(f.ctx, h, func(launch *assetdir.Launch) { wasRestarted, launch.IsRestarted = launch.IsRestarted, true })
	if err != nil || wasRestarted {
		return err
	}
	f.info("%s: it booted the image again, so it is restarted from its disk", h.Label())
	ctx := context.WithoutCancel(f.ctx)
	if err = c.SetPower(ctx, bmc.Off); err == nil {
		err = c.SetPower(ctx, bmc.On)
	}
	if err != nil {
		f.warn("%s: %v. Restart it by hand", h.Label(), err)
	}
	return nil
}

func (r *Run) afterLoss(report status.Report, h *host) string {
	if report.Phase == status.Waiting && !r.place.IsForNodes {
		return "start it again with " + r.command("boot "+h.Label())
	}
	return "start over with " + r.startOver()
}

func (f *follower) whyAbsent(h *host) string {
	switch read, isKnown := f.bytesReadBy(h); {
	case !isKnown || !h.isFresh:
		return "; see its console"
	case read == 0:
		return ", and its BMC has read nothing; check that the BMC reaches this machine, and its firewall"
	case read < 50<<20:
		return fmt.Sprintf(", and its BMC has read only %s, so the server may have ignored the boot override; choose the virtual CD in its boot menu", serve.Size(read))
	}
	return ", though it has read the image; its console says what it waits for"
}

// WatchReaders keeps telling which hosts need this run's server, until the context ends.
func (r *Run) WatchReaders(ctx context.Context) {
	defer r.tellWhoHasMedia()
	for {
		if rollout, err := r.place.Read(); err == nil {
			r.tellReaders(rollout)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
	}
}
