package rollout

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

const (
	retryInterval = time.Minute
	// urgentRetryInterval is for a second boot, which will soon write to the disk.
	urgentRetryInterval = 5 * time.Second
	// maxEjectAttempts is how often an eject may fail before the run stops waiting for it.
	maxEjectAttempts = 3
	// armTimeout is more than a BMC takes to insert an image and power on.
	armTimeout = 15 * time.Minute
)

// worker is the state of this run's background work on one host's BMC.
type worker struct {
	isBusy bool
	// failed is the action that last failed, failures how often, and retryAt when it is tried again.
	failed   Action
	failures int
	retryAt  time.Time
	// needsUser is set by a failure that only the user can fix.
	needsUser bool
}

// Observe advances every host by one poll, and starts the work that is due. It does not wait for any BMC.
func (r *Rollout) Observe(ctx context.Context, observe Observer) {
	r.Refresh()
	saved, now := r.Saved(), r.Now().UTC()
	unlisted := maps.Clone(saved.Records)
	for _, h := range r.Targets {
		key, record := r.find(saved, h)
		delete(unlisted, key)
		if !r.isChanging(h) {
			o := observe(withRecord(h, record))
			o.LastRead = r.LastRead(h)
			r.advance(key, h.HostID, record, o, now)
		}
	}
	for key, record := range unlisted {
		r.advance(key, record.Host, record, observe(record.Host), now)
	}
	if r.cache.hasUnsaved() {
		r.Refresh()
	}
	saved = r.Saved()
	for _, h := range r.Targets {
		_, record := r.find(saved, h)
		if action := Due(record); action != NoAction && h.Connect != nil && !r.isChanging(h) && r.startWorker(h, action) {
			isSecondBootSeen := showsSecondBoot(record, observe(withRecord(h, record)))
			r.work.Go(func() { r.runDueActions(ctx, h, isSecondBootSeen) })
		}
	}
}

func (r *Rollout) advance(key string, host assetdir.HostID, record assetdir.Record, o Observation, now time.Time) {
	next := func(record assetdir.Record) assetdir.Record {
		if record.State == assetdir.Untouched {
			record.Host = host
		}
		record = Next(record, o, now)
		if record.State == assetdir.Untouched {
			return assetdir.Record{}
		}
		return record
	}
	if !reflect.DeepEqual(next(record), record) {
		r.cache.queue(r.cache.amend(key, record.Time, next))
	}
}

// startWorker marks a host's worker as busy. It reports false if the action must not be tried now.
func (r *Rollout) startWorker(h *Target, action Action) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.workers[h] == nil {
		r.workers[h] = &worker{}
	}
	w := r.workers[h]
	if w.isBusy || w.needsUser || action == w.failed && r.Now().Before(w.retryAt) {
		return false
	}
	w.isBusy = true
	return true
}

// runDueActions does all that a host's record calls for, in one session. It stops a second boot only if the last poll saw it.
func (r *Rollout) runDueActions(ctx context.Context, h *Target, isSecondBootSeen bool) {
	b, c := &Batch{Change: Tend}, &Case{Target: h}
	action := Due(r.Record(h))
	_ = r.survey(ctx, b) // for Tend it only reads the records
	r.change(ctx, b, c, func(controller Controller) error {
		for {
			key, record := r.find(r.Saved(), h)
			action = Due(record)
			if action == NoAction {
				return nil
			}
			if action == Stop && c.Server.IsOn && !isSecondBootSeen {
				action = CancelStop
			}
			if action == Stop || action == PowerOn {
				if err := Judge(Restart, c.Server, b.Site).Err(); err != nil {
					return err
				}
			}
			if err := r.act(ctx, action, c, controller); err != nil {
				return err
			}
			done := action
			r.cache.queue(r.cache.amend(key, record.Time, func(record assetdir.Record) assetdir.Record {
				return Done(record, done, r.Now().UTC())
			}))
			r.Refresh()
		}
	})
	r.finishWorker(ctx, c, action)
}

func (r *Rollout) act(ctx context.Context, action Action, c *Case, controller Controller) error {
	switch action {
	case EndOverride:
		return controller.EndOverride(ctx)
	case Eject:
		if err := r.eject(ctx, c, controller, false, ""); err != nil {
			return err
		}
		r.info("%s: ejected", c.Label())
	case Stop:
		ctx = context.WithoutCancel(ctx)
		if err := controller.SetPower(ctx, redfish.Off); err != nil {
			return err
		}
		if len(r.Record(c.Target).Stops) > 1 {
			r.warn("%s booted the image once more, and is left off to save its disk; remove its boot media, and power it on", c.Label())
		}
		return r.eject(ctx, c, controller, false, "")
	case PowerOn:
		if err := controller.SetPower(context.WithoutCancel(ctx), redfish.On); err != nil {
			return err
		}
		r.warn("%s: it booted the image again, so it is restarted from its disk", c.Label())
	}
	return nil
}

func (r *Rollout) finishWorker(ctx context.Context, c *Case, action Action) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	w := r.workers[c.Target]
	w.isBusy = false
	if c.Err == nil || ctx.Err() != nil {
		return
	}
	if w.failed != action {
		w.failed, w.failures = action, 0
	}
	w.failures++
	if errors.Is(c.Err, ErrRefused) || errors.As(c.Err, &UnusableError{}) || redfish.IsRefusedLogin(c.Err) {
		w.needsUser = true
		r.warn("%s will not be ejected: %v. Fix that, and run `%s %s` once it has rebooted", c.Label(), c.Err, r.EjectCommand, c.Label())
		return
	}
	pause := retryInterval
	if action == Stop || action == PowerOn {
		pause = urgentRetryInterval
	}
	w.retryAt = r.Now().Add(pause)
	r.warn("%s: %v. Trying again in %s", c.Label(), c.Err, pause)
}

// UnusableError is returned by a Connect that has no credentials to try.
type UnusableError struct{ Err error }

func (e UnusableError) Error() string { return e.Err.Error() }
func (e UnusableError) Unwrap() error { return e.Err }

// Reading returns the hosts that still run from our image.
func (r *Rollout) Reading() (names []string) {
	for _, record := range r.Saved().Records {
		// Another run may be booting the host from this run's server.
		isStarting := (record.State == assetdir.Arming || record.State == assetdir.Armed) && r.Now().Sub(record.Time) < armTimeout
		isRunning := isAtLeast(record.State, assetdir.Booting) && record.State != assetdir.Rebooted
		if record.HasMedia() && (isStarting || isRunning) {
			names = append(names, record.Host.Label())
		}
	}
	slices.Sort(names)
	return names
}

// Stranded returns the hosts that a second boot has left off, or on the image.
func (r *Rollout) Stranded() (names []string) {
	for _, record := range r.Saved().Records {
		if record.State == assetdir.BootedAgain || record.State == assetdir.Stopped {
			names = append(names, record.Host.Label())
		}
	}
	slices.Sort(names)
	return names
}

// Unfinished returns the hosts that still run from our image, or whose BMC still has work to do.
func (r *Rollout) Unfinished() []string {
	names := r.Reading()
	for _, h := range r.Targets {
		if r.isPending(h, Due(r.Record(h))) {
			names = append(names, h.Label())
		}
	}
	return names
}

// isPending reports whether an action can still be expected to succeed.
func (r *Rollout) isPending(h *Target, action Action) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	w := r.workers[h]
	switch {
	case w != nil && w.isBusy:
		return true
	case action == NoAction || action == EndOverride || w == nil:
		return false
	}
	return !w.needsUser && (action != Eject || w.failures < maxEjectAttempts)
}
