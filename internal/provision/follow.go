package provision

import (
	"context"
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
		seen, isSeen := find(report, h)
		if hasLostTheImage(seen) && f.isFirst("lost", h) {
			f.warn("%s failed because its media went away; %s", h.Label(), f.afterLoss(report, h))
		}
		launch, isLaunched := rollout.Launches[h.key()]
		if !isLaunched || !hasBMC(h) {
			continue
		}
		hasLeft := hasLeftTheImage(seen) || report.Phase == status.Installed
		f.hasBegun[h] = f.hasBegun[h] || !hasLeft || !h.isFresh
		needsRestart := isBackOnTheImage(seen) && !f.done["restart"+h.key()]
		if f.hasBegun[h] && (hasLeft && !launch.IsEjected || needsRestart) && (time.Now().After(f.nextTry[h]) || report.Phase == status.Installed) {
			due = append(due, h)
		}
		if isSeen {
			f.isFirst("absent", h)
		} else if !launch.IsEjected && time.Since(launch.Time) > bootPatience && report.Phase != status.Installing && f.isFirst("absent", h) {
			f.warn("%s has not appeared%s", h.Label(), f.whyAbsent(h))
		}
	}
	f.release(report, due)
	if rollout, err = f.place.Read(); f.server != nil {
		if f.readers = f.Run.readers(rollout, f.url); f.OnReaders != nil {
			f.OnReaders(f.readers)
		}
	}
	return err
}

// release ejects hosts, and restarts one that has booted the image a second time.
func (f *follower) release(report status.Report, due []*host) {
	var copies []*host
	for _, h := range due {
		copies = append(copies, &host{Host: h.Host, endpoint: h.endpoint})
	}
	each(f.ctx, copies, func(h *host, c *bmc.Client) error {
		// The files may have changed since the boot.
		if _, err := c.Identify(f.ctx, h.MACs); err != nil {
			return err
		}
		if err := f.eject(f.ctx, h, c, false); err != nil {
			return err
		}
		f.info("%s: ejected", h.Label())
		if seen, _ := find(report, h); !isBackOnTheImage(seen) {
			return nil
		}
		f.info("%s: it booted the image again, so it is restarted from its disk", h.Label())
		h.view.Result = "restarted"
		if err := c.SetPower(f.ctx, bmc.Off); err != nil {
			return err
		}
		return c.SetPower(context.WithoutCancel(f.ctx), bmc.On)
	})
	for i, h := range copies {
		if h.err != nil && f.ctx.Err() == nil {
			f.warn("%s: %v. Trying again in a minute", h.Label(), h.err)
			f.nextTry[due[i]] = time.Now().Add(time.Minute)
		} else if h.view.Result == "restarted" {
			f.isFirst("restart", h)
		}
	}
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
		if rollout, err := r.place.Read(); err == nil && r.OnReaders != nil {
			r.OnReaders(r.readers(rollout, r.url))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
	}
}
