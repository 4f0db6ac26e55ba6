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
	"github.com/bareboot/bareboot/internal/util/bytesize"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	// PollInterval is the time between two polls of the hosts.
	PollInterval = 2 * time.Second
	// A server can take this long to test its memory and boot over a slow BMC.
	bootTime = 20 * time.Minute
)

// Poller polls the hosts once, for the rollout alone.
type Poller func(context.Context) rollout.Observer

// follower polls in the background.
type follower struct {
	sync.Mutex
	poll Poller
	stop func()
}

// FollowWith gives the run a way to poll the hosts while it is busy with BMCs or the user.
func (r *Run) FollowWith(poll Poller) {
	r.follower.Lock()
	defer r.follower.Unlock()
	r.follower.poll = poll
}

// StartFollowing keeps the rollout moving, without reports, until StopFollowing. It does nothing before FollowWith.
func (r *Run) StartFollowing(ctx context.Context) {
	r.follower.Lock()
	defer r.follower.Unlock()
	poll := r.follower.poll
	if poll == nil || r.follower.stop != nil {
		return
	}
	polling, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() {
		for wait.Sleep(polling, PollInterval) == nil {
			if observe := poll(polling); polling.Err() == nil {
				r.Rollout.Observe(ctx, observe)
			}
		}
	})
	r.follower.stop = func() {
		cancel()
		group.Wait()
	}
}

// StopFollowing returns once the background polls have ended.
func (r *Run) StopFollowing() {
	r.follower.Lock()
	defer r.follower.Unlock()
	if r.follower.stop != nil {
		r.follower.stop()
		r.follower.stop = nil
	}
}

// OnPoll passes a poll on to the user and to the rollout. Nothing here may end the run: hosts may read from it.
func (r *Run) OnPoll(ctx context.Context, poll monitor.Poll) {
	if r.Boot.OnReport != nil {
		r.callbacks.Lock()
		r.Boot.OnReport(poll.Report, poll.Events)
		r.callbacks.Unlock()
	}
	if ctx.Err() != nil {
		return
	}
	r.Rollout.Observe(ctx, poll.Observe)
	for _, target := range r.Rollout.Targets {
		r.warnIfStalled(target, poll)
	}
	r.reportWipes(ctx, poll)
	r.ReportReaders()
}

// warnIfStalled warns, once each, of a host that has lost its media, has not appeared, or has not come back.
func (r *Run) warnIfStalled(target *rollout.Target, poll monitor.Poll) {
	name, phase := target.Label(), poll.Report.Phase
	record, observed := r.Rollout.Record(target), poll.Observe(target.HostID)
	if hasLostMedia(observed.Seen) && r.isFirstWarning("lost", target) {
		remedy := "start over with " + r.StartOver
		if phase == status.Waiting {
			remedy = "start it again with " + r.Command("boot "+name)
		}
		r.Warnf("%s failed because its media went away; %s", name, remedy)
	}
	isMissing := record.State == assetdir.Booting && record.HasMedia() && time.Since(record.Time) > bootTime
	if isMissing && slices.Contains(r.WaitingPhases, phase) && r.isFirstWarning("missing", target) {
		r.Warnf("%s has not appeared%s", name, r.whyMissing(target, record))
	}
	isLate := record.State == assetdir.Rebooted && record.URL != "" && time.Since(record.Since) > bootTime
	if isLate && observed.RunsService && phase == status.Unreachable && r.isFirstWarning("late", target) {
		r.Warnf("%s has not come back; if its console shows that it booted the image again and hangs, restart it", name)
	}
}

func hasLostMedia(seen status.Host) bool {
	isLost := func(problem status.Problem) bool { return problem.ID == "media-connected" }
	return strings.Contains(seen.Info, "discovery media") || slices.ContainsFunc(seen.Problems, isLost)
}

func (r *Run) isFirstWarning(topic string, target *rollout.Target) bool {
	key := topic + target.MACs[0]
	wasGiven := r.warned[key]
	r.warned[key] = true
	return !wasGiven
}

// reads returns what a host's BMC has read. That is known only of this run's server, and of a BMC that is given by its IP address.
func (r *Run) reads(target *rollout.Target) (_ mediaserver.Reads, isKnown bool) {
	address, err := netip.ParseAddr(r.details[target].bmcHost)
	if err != nil || r.server == nil {
		return mediaserver.Reads{}, false
	}
	return r.server.Reads(address), true
}

func (r *Run) lastRead(target *rollout.Target) time.Time {
	reads, _ := r.reads(target)
	return reads.Last
}

func (r *Run) whyMissing(target *rollout.Target, record assetdir.Record) string {
	reads, isKnown := r.reads(target)
	if !isKnown || record.Time.Before(r.started) {
		return "; see its console"
	}
	return explainReads(reads.Bytes)
}

func explainReads(bytes int64) string {
	switch {
	case bytes == 0:
		return ", and its BMC has read nothing; check that the BMC reaches this machine, and its firewall"
	case bytes < 50<<20:
		return fmt.Sprintf(", and its BMC has read only %s, so the server may have ignored the boot override; "+
			"choose the virtual CD in its boot menu", bytesize.Format(bytes))
	}
	return ", though it has read the image; its console says what it waits for"
}
