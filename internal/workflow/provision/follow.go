package provision

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	pollInterval = 2 * time.Second
	// A server can take this long to test its memory and boot over a slow BMC.
	bootTime = 20 * time.Minute
)

// Look polls the hosts once.
type Look func(context.Context) rollout.Observer

func (r *Run) openWatcher() (err error) {
	if r.watcher, err = monitor.New(r.plan.Dir); err == nil {
		r.watcher.Logger = r.plan.Logger
	}
	return err
}

// onPoll passes a poll on to the user and to the rollout. Nothing here may end the run: hosts may read from it.
func (r *Run) onPoll(ctx context.Context, poll monitor.Poll) {
	if r.OnReport != nil {
		r.callbacks.Lock()
		r.OnReport(poll.Report, poll.Events)
		r.callbacks.Unlock()
	}
	if ctx.Err() != nil {
		return
	}
	r.rollout.Observe(ctx, poll.Observe)
	for _, h := range r.rollout.Hosts {
		r.explain(h, poll)
	}
	r.tellReaders()
}

// startFollowing keeps the rollout moving, without reports, until stopFollowing.
func (r *Run) startFollowing(ctx context.Context) {
	r.background.Lock()
	defer r.background.Unlock()
	if r.background.stop != nil {
		return
	}
	look, err := r.newLook()
	if err != nil {
		return // the wait that follows reports it
	}
	polling, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() {
		for pause(polling) {
			if observe := look(polling); polling.Err() == nil {
				r.rollout.Observe(ctx, observe)
			}
		}
	})
	r.background.stop = func() {
		cancel()
		group.Wait()
	}
}

func (r *Run) stopFollowing() {
	r.background.Lock()
	defer r.background.Unlock()
	if r.background.stop != nil {
		r.background.stop()
		r.background.stop = nil
	}
}

func (r *Run) newInstallLook() (Look, error) {
	watcher, err := monitor.New(r.plan.Dir)
	return func(ctx context.Context) rollout.Observer { return watcher.Look(ctx).Observe }, err
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollInterval):
		return true
	}
}

// explain warns, once each, of a host that has lost its medium or has not appeared.
func (r *Run) explain(h *rollout.Host, poll monitor.Poll) {
	if hasLostImage(poll.Observe(h.HostID).Seen) && r.isFirst("lost", h) {
		remedy := "start over with " + r.startOver()
		if poll.Report.Phase == status.Waiting && !r.scope.IsForNodes {
			remedy = "start it again with " + r.command("boot "+h.Label())
		}
		r.warn("%s failed because its media went away; %s", h.Label(), remedy)
	}
	record := r.rollout.Record(h)
	isAwaited := r.scope.IsForNodes || poll.Report.Phase == status.Unreachable || poll.Report.Phase == status.Waiting
	if isAwaited && record.State == assetdir.Booting && record.HasMedia() && time.Since(record.Time) > bootTime && r.isFirst("absent", h) {
		r.warn("%s has not appeared%s", h.Label(), r.whyAbsent(h, record))
	}
	seen := poll.Observe(h.HostID)
	isLate := record.State == assetdir.Rebooted && record.URL != "" && time.Since(record.Since) > bootTime
	if isLate && seen.RunsService && poll.Report.Phase == status.Unreachable && r.isFirst("late", h) {
		r.warn("%s has not come back; if its console shows that it booted the image again and hangs, restart it", h.Label())
	}
}

func hasLostImage(seen status.Host) bool {
	isLost := func(problem status.Problem) bool { return problem.ID == "media-connected" }
	return strings.Contains(seen.Info, "discovery media") || slices.ContainsFunc(seen.Problems, isLost)
}

func (r *Run) isFirst(topic string, h *rollout.Host) bool {
	key := topic + h.MACs[0]
	wasSaid := r.said[key]
	r.said[key] = true
	return !wasSaid
}

// reads returns what a host's BMC has read. That is known only of this run's server, and of a BMC that is given by its IP address.
func (r *Run) reads(h *rollout.Host) (_ mediaserver.Reads, isKnown bool) {
	address, err := netip.ParseAddr(r.details[h].bmcHost)
	if err != nil || r.server == nil {
		return mediaserver.Reads{}, false
	}
	return r.server.Reads(address), true
}

func (r *Run) lastRead(h *rollout.Host) time.Time {
	reads, _ := r.reads(h)
	return reads.Last
}

func (r *Run) whyAbsent(h *rollout.Host, record assetdir.Record) string {
	reads, isKnown := r.reads(h)
	if !isKnown || record.Time.Before(r.started) {
		return "; see its console"
	}
	switch read := reads.Bytes; {
	case read == 0:
		return ", and its BMC has read nothing; check that the BMC reaches this machine, and its firewall"
	case read < 50<<20:
		const text = ", and its BMC has read only %s, so the server may have ignored the boot override; choose the virtual CD in its boot menu"
		return fmt.Sprintf(text, mediaserver.Size(read))
	}
	return ", though it has read the image; its console says what it waits for"
}

// readers returns the hosts that hold the URL of this run's server.
func (r *Run) readers() []string {
	if r.server == nil {
		return nil
	}
	return r.rollout.Saved().Holders(r.url)
}

func (r *Run) tellReaders() {
	if r.server != nil && r.OnReaders != nil {
		r.callbacks.Lock()
		defer r.callbacks.Unlock()
		r.OnReaders(r.readers())
	}
}

func (r *Run) tellOfServing() {
	if r.server != nil {
		r.info("Serving the image until every host is ejected. The hosts read it until they reboot, so stopping this command fails their install")
	}
}

func (r *Run) tellWhoHasMedia() {
	r.rollout.Close()
	names := strings.Join(r.rollout.Saved().Holders(""), ", ")
	switch {
	case names == "":
	case r.server != nil:
		r.warn("The image is no longer served, and is still in %s; %s at once to serve it, or take it out with %s", names, r.serveAgain(), r.command("eject"))
	default:
		r.info("The image is still in %s; once they have rebooted, take it out with %s", names, r.command("eject"))
	}
}

// serveAgain never advises a command that would boot the hosts once more.
func (r *Run) serveAgain() string {
	if r.scope.IsForNodes {
		return "run this again"
	}
	return "run " + r.command("create cluster") + " or " + r.command("serve")
}

// WatchReaders keeps telling which hosts need this run's server, until the context ends.
func (r *Run) WatchReaders(ctx context.Context) {
	defer r.tellWhoHasMedia()
	for {
		r.rollout.Refresh()
		r.tellReaders()
		if !pause(ctx) {
			return
		}
	}
}
