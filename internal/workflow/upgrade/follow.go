package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
)

var (
	// stuckAfter is longer than a drain or a server's reboot usually takes.
	stuckAfter = 20 * time.Minute
	// longOutage is when the cause of an outage is worth a warning.
	longOutage = 10 * time.Minute
)

// connection tells of outages. No error ends a wait at once: an API server that is starting may refuse a good user.
type connection struct {
	*run
	// lostAt is zero while the API answers.
	lostAt    time.Time
	hasWarned bool
}

// note takes the outcome of a read. It returns an error only for a user who stays forbidden.
func (c *connection) note(ctx context.Context, err error) (isRead bool, fatal error) {
	switch {
	case ctx.Err() != nil:
		return false, nil
	case err == nil:
		if !c.lostAt.IsZero() {
			c.Infof("The API answers again")
		}
		c.lostAt, c.hasWarned = time.Time{}, false
		return true, nil
	case c.lostAt.IsZero():
		cause, _ := hint.Split(err)
		c.lostAt = time.Now()
		c.Infof("Waiting for the API, which drops out as the control plane restarts: %s", cause)
	case time.Since(c.lostAt) < longOutage:
	case errors.Is(err, kube.ErrForbidden):
		return false, err
	case !c.hasWarned:
		c.hasWarned = true
		c.Warnf("Still waiting after %v: %v", longOutage, err)
	}
	return false, nil
}

// follow returns nil once the control plane and every pool that is not paused have the target.
func (r *run) follow(ctx context.Context) error {
	if r.State == Upgraded {
		return nil
	}
	api := connection{run: r}
	since := map[NodeProgress]time.Time{}
	var shown []string
	for ; ctx.Err() == nil; _ = wait.Sleep(ctx, pollInterval) {
		now, err := readSnapshot(ctx, r.client)
		if isRead, err := api.note(ctx, err); err != nil {
			return err
		} else if !isRead {
			continue
		}
		// The status alone proves nothing: an old operator that restarts shows its own release for a moment.
		if !now.Status.Desired.is(r.wanted()) && !now.requested().is(r.wanted()) {
			return hint.Errorf("the cluster now heads for release %s, and not for %s", now.requested(), r.To).
				WithHint("run this again with that release, to follow it")
		}
		progress := progressOf(now, r.To)
		since = r.noteSlowNodes(ctx, &progress, since)
		for _, problem := range progress.Problems {
			if !slices.Contains(shown, problem) {
				r.Warnf("%s", problem)
			}
		}
		r.Progress, shown = &progress, progress.Problems
		if r.OnProgress != nil {
			r.OnProgress(progress)
		}
		if progress.isDone() {
			r.State = Upgraded
			return nil
		}
	}
	return ctx.Err()
}

// noteSlowNodes adds a problem for each node that has long done one thing, since the cluster waits an hour before it reports a drain.
// It takes and returns when each activity was first seen.
func (r *run) noteSlowNodes(ctx context.Context, p *Progress, before map[NodeProgress]time.Time) map[NodeProgress]time.Time {
	since := map[NodeProgress]time.Time{}
	for _, each := range p.Nodes {
		if since[each] = before[each]; since[each].IsZero() {
			since[each] = time.Now()
		}
		if each.Activity == degraded || time.Since(since[each]) < stuckAfter {
			continue
		}
		if each.Activity == draining {
			if names, _ := tightBudgets(ctx, r.client); len(names) > 0 { // without them the node is still named
				each.Reason = "these PodDisruptionBudgets allow no eviction: " + abridge(names)
			}
		}
		fact := fmt.Sprintf("Node %s has been %s for over %.0f minutes", each.Name, each.Activity, stuckAfter.Minutes())
		p.Problems = append(p.Problems, withMessage(fact, each.Reason))
	}
	return since
}
