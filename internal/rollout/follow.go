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
	retryPause = time.Minute
	// urgentPause is for a second boot, which will soon write to the disk.
	urgentPause = 5 * time.Second
	// maxEjectTries is how often an eject may fail before nobody waits for it any more.
	maxEjectTries = 3
	// armTime is more than a BMC takes to insert an image and power on.
	armTime = 15 * time.Minute
)

// tending is this run's work on one host's BMC.
type tending struct {
	isBusy bool
	// failed is the action that last failed, failures how often, and retryAt when it is tried again.
	failed   Action
	failures int
	retryAt  time.Time
	// isHopeless is set by a failure that only the user can fix.
	isHopeless bool
}

// Observe moves every host on by one poll, and starts the work that is due. It does not wait for any BMC.
func (r *Rollout) Observe(ctx context.Context, observe Observer) {
	r.Refresh()
	saved, now := r.Saved(), r.Now().UTC()
	unlisted := maps.Clone(saved.Records)
	for _, h := range r.Targets {
		key, record := r.find(saved, h)
		delete(unlisted, key)
		if !r.isChanging(h) {
			o := observe(known(h, record))
			o.LastRead = r.LastRead(h)
			r.advance(key, h.HostID, record, o, now)
		}
	}
	for key, record := range unlisted {
		r.advance(key, record.Host, record, observe(record.Host), now)
	}
	r.Refresh()
	saved = r.Saved()
	for _, h := range r.Targets {
		_, record := r.find(saved, h)
		if action := Due(record); action != NoAction && h.Connect != nil && !r.isChanging(h) && r.claim(h, action) {
			isShown := showsSecondBoot(record, observe(known(h, record)))
			r.work.Go(func() { r.tend(ctx, h, isShown) })
		}
	}
}

func (r *Rollout) advance(key string, host assetdir.HostID, record assetdir.Record, o Observation, now time.Time) {
	next := func(record assetdir.Record) assetdir.Record {
		if record.State == assetdir.Untouched {
			record.Host = host
		}
		if record = Next(record, o, now); record.State == assetdir.Untouched {
			return assetdir.Record{}
		}
		return record
	}
	if !reflect.DeepEqual(next(record), record) {
		r.ledger.note(r.ledger.amend(key, record.Time, next))
	}
}

func (r *Rollout) claim(h *Target, action Action) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.tending[h] == nil {
		r.tending[h] = &tending{}
	}
	t := r.tending[h]
	if t.isBusy || t.isHopeless || action == t.failed && r.Now().Before(t.retryAt) {
		return false
	}
	t.isBusy = true
	return true
}

// tend does all that a host's record calls for, in one session. It powers off only a second boot that is shown now.
func (r *Rollout) tend(ctx context.Context, h *Target, isShown bool) {
	b, c := &Batch{Change: Tend}, &Case{Target: h}
	action := Due(r.Record(h))
	_ = r.survey(ctx, b) // for Tend it only reads the records
	r.change(ctx, b, c, func(controller Controller) error {
		for {
			key, record := r.find(r.Saved(), h)
			if action = Due(record); action == NoAction {
				return nil
			}
			if action == Stop && c.Server.IsOn && !isShown {
				action = Withdraw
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
			r.ledger.note(r.ledger.amend(key, record.Time, func(record assetdir.Record) assetdir.Record { return Done(record, done, r.Now().UTC()) }))
			r.Refresh()
		}
	})
	r.finish(ctx, c, action)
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
			r.warn("%s booted the image once more, and is left off to save its disk; remove its medium, and power it on", c.Label())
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

func (r *Rollout) finish(ctx context.Context, c *Case, action Action) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	t := r.tending[c.Target]
	t.isBusy = false
	if c.Err == nil || ctx.Err() != nil {
		return
	}
	if t.failed != action {
		t.failed, t.failures = action, 0
	}
	t.failures++
	if errors.As(c.Err, &RefusedError{}) || errors.As(c.Err, &UnusableError{}) || redfish.IsRefusedLogin(c.Err) {
		t.isHopeless = true
		r.warn("%s will not be ejected: %v. Fix that, and run `%s %s` once it has rebooted", c.Label(), c.Err, r.EjectCommand, c.Label())
		return
	}
	pause := retryPause
	if action == Stop || action == PowerOn {
		pause = urgentPause
	}
	t.retryAt = r.Now().Add(pause)
	r.warn("%s: %v. Trying again in %s", c.Label(), c.Err, pause)
}

// UnusableError is returned by a Connect that has no login to try.
type UnusableError struct{ Err error }

func (e UnusableError) Error() string { return e.Err.Error() }
func (e UnusableError) Unwrap() error { return e.Err }

// Reading returns the hosts that still run from our image.
func (r *Rollout) Reading() (names []string) {
	for _, record := range r.Saved().Records {
		// Another run may be booting the host from this run's server.
		isStarting := (record.State == assetdir.Arming || record.State == assetdir.Armed) && r.Now().Sub(record.Time) < armTime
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
		if r.expects(h, Due(r.Record(h))) {
			names = append(names, h.Label())
		}
	}
	return names
}

// expects reports whether an action can still be expected to succeed.
func (r *Rollout) expects(h *Target, action Action) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	t := r.tending[h]
	switch {
	case t != nil && t.isBusy:
		return true
	case action == NoAction || action == EndOverride || t == nil:
		return false
	}
	return !t.isHopeless && (action != Eject || t.failures < maxEjectTries)
}
