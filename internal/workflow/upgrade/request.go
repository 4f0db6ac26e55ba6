package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
)

// A refusal may pass: the cluster takes minutes to notice an acknowledgement, and 4.14 refuses until it has backed etcd up.
var refusalPatience, backupPatience = 5 * time.Minute, 20 * time.Minute

// cleanUpTimeout limits what is done even after an interrupt.
const cleanUpTimeout = time.Minute

// change is a write that prepares the request. It can be made twice.
type change struct {
	what  string
	apply func(ctx context.Context, isDryRun bool) error
}

func (r *run) plan(what string, apply func(ctx context.Context, isDryRun bool) error) {
	r.changes = append(r.changes, change{what, apply})
}

// checkPermissions has the server try each change, so that none fails after another was made.
func (r *run) checkPermissions(ctx context.Context) {
	about, count := r.about(checkPermissions, r.Cluster), len(r.Checks)
	if err := r.planPause(ctx); err != nil {
		about.failWith(err)
	}
	if r.target == nil {
		return
	}
	request := change{"Ask for " + r.Image, func(ctx context.Context, isDryRun bool) error {
		return r.client.Merge(ctx, kube.ClusterVersions, "version", object{"spec": object{"desiredUpdate": r.desiredUpdate()}}, isDryRun)
	}}
	for _, each := range append(r.changes[:len(r.changes):len(r.changes)], request) {
		r.Changes = append(r.Changes, each.what)
		if err := each.apply(ctx, true); err != nil {
			about.failWith(writeError(each.what, err))
		}
	}
	if len(r.Checks) == count {
		about.pass("the server accepts each change in a dry run")
	}
}

func writeError(what string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	what = strings.ToLower(what[:1]) + what[1:]
	if kube.IsAnswer(err) {
		return hint.Errorf("cannot %s: %w", what, err).WithHint("check the permissions of the kubeconfig's user")
	}
	_, cause := kube.Cause(err)
	return hint.Errorf("cannot %s: %s", what, cause).WithHint("check that this machine reaches the cluster, and run this again")
}

// desiredUpdate names every field, since a merge would keep the force or the architecture of an earlier request.
func (r *run) desiredUpdate() object {
	return object{"image": r.Image, "version": r.To, "force": false, "architecture": nil}
}

// setUpdate fails if the ClusterVersion has changed since it was read.
func (r *run) setUpdate(ctx context.Context, read clusterVersion, desired object) error {
	return r.client.Merge(ctx, kube.ClusterVersions, "version", object{
		"metadata": object{"resourceVersion": read.Metadata.ResourceVersion}, "spec": object{"desiredUpdate": desired},
	}, false)
}

// persist tries again after a conflict, or an error that may pass.
func persist(ctx context.Context, try func() error) error {
	const tries = 15
	for n := 1; ; n++ {
		err := try()
		if err == nil || n == tries || kube.IsRefusal(err) || wait.Sleep(ctx, pollInterval) != nil {
			return err
		}
	}
}

func (r *run) submit(ctx context.Context) error {
	for _, each := range r.changes {
		if err := persist(ctx, func() error { return each.apply(ctx, false) }); err != nil {
			return writeError(each.what, err)
		}
	}
	var other update
	err := persist(ctx, func() error {
		now, err := readVersion(ctx, r.client)
		if err != nil {
			return err
		}
		// The question may have waited for hours.
		if other = now.requested(); !other.is(r.wanted()) && !other.is(r.before.requested()) {
			return nil
		}
		other = update{}
		// A request whose answer is lost may have arrived.
		if err = r.setUpdate(ctx, now, r.desiredUpdate()); err == nil || !kube.IsAnswer(err) {
			r.State = Requested
		}
		return err
	})
	if other != (update{}) {
		return hint.Errorf("the cluster was asked for release %s meanwhile", other).WithHint("see `oc adm upgrade`")
	}
	if err == nil {
		r.Infof("Asked for release %s", r.To)
	}
	return writeError("Ask for release "+r.To, err)
}

// awaitVerdict returns nil once the cluster has accepted the release. ReleaseAccepted cannot tell: it is True for the old one too.
func (r *run) awaitVerdict(ctx context.Context) error {
	var refusal string
	var refusedAt time.Time
	api := connection{run: r}
	for ; ctx.Err() == nil; _ = wait.Sleep(ctx, pollInterval) {
		now, err := readVersion(ctx, r.client)
		if isRead, err := api.note(ctx, err); err != nil {
			return err
		} else if !isRead {
			continue
		}
		if now.Status.Desired.is(r.wanted()) {
			r.accept(now)
			return nil
		}
		if !now.requested().is(r.wanted()) {
			r.State = Withdrawn
			return hint.Errorf("the request for release %s was withdrawn or replaced", r.wanted()).WithHint("see `oc adm upgrade`")
		}
		if reason := now.refusalOf(r.wanted()); reason != "" && reason != refusal {
			r.Warnf("The cluster refuses for now, and gets %.0f minutes to change its mind: %s", patienceWith(reason).Minutes(), reason)
			if refusal = reason; refusedAt.IsZero() {
				refusedAt = time.Now()
			}
		}
		if refusal != "" && time.Since(refusedAt) >= patienceWith(refusal) {
			break
		}
	}
	// Without a refusal the cluster may be accepting right now, and the earlier request would then ask it to go back.
	if refusal == "" {
		return ctx.Err()
	}
	return r.withdraw(ctx, refusal)
}

func patienceWith(refusal string) time.Duration {
	if strings.Contains(refusal, "RecentBackup") {
		return backupPatience
	}
	return refusalPatience
}

func (r *run) accept(now clusterVersion) {
	r.To, r.Image, r.State = now.Status.Desired.Version, now.Status.Desired.Image, Upgrading
	r.Infof("The cluster has accepted release %s", r.To)
}

// withdraw keeps a refused request from starting at some later time. It returns nil if the cluster has accepted after all.
func (r *run) withdraw(ctx context.Context, refusal string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	var now clusterVersion
	isDone := false
	err := persist(ctx, func() (err error) {
		if now, err = readVersion(ctx, r.client); err != nil {
			return err
		}
		switch isAccepted, isAsked := now.Status.Desired.is(r.wanted()), now.asked().is(r.wanted()); {
		case isAccepted && !isAsked: // it accepted as the request was withdrawn, and must not be asked to go back
			return r.setUpdate(ctx, now, r.desiredUpdate())
		case isAccepted:
			return nil
		case isAsked:
			if err := r.setUpdate(ctx, now, r.earlierUpdate()); err != nil {
				return err
			}
		case now.refusalOf(r.wanted()) == "":
			isDone = true
			return nil
		}
		isDone = true
		return errors.New("the cluster has yet to notice")
	})
	switch {
	case now.Status.Desired.is(r.wanted()):
		r.accept(now)
		return writeError("Ask again for release "+r.To+", which the cluster accepted as the request was withdrawn", err)
	case !isDone:
		r.Warnf("The request could not be withdrawn, and starts by itself once the obstacle has gone; run `oc adm upgrade --clear`")
		return fmt.Errorf("%w: %s", ErrRefused, refusal)
	}
	r.State = Withdrawn
	r.Infof("Withdrew the request, so the cluster stays on %s", r.From)
	return hint.Errorf("%w: %s", ErrRefused, refusal).WithHint("deal with that, and run this again")
}

// earlierUpdate returns the patch that restores desiredUpdate. A request that an earlier run left is cleared.
func (r *run) earlierUpdate() object {
	earlier := maps.Clone(r.before.Spec.DesiredUpdate)
	ours := object{"image": nil, "version": nil, "force": nil, "architecture": nil}
	if r.before.isPending() {
		maps.DeleteFunc(earlier, func(key string, _ any) bool { _, isOurs := ours[key]; return isOurs })
	}
	if len(earlier) == 0 {
		return nil
	}
	maps.Copy(ours, earlier)
	return ours
}
