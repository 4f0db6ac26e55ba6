package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/bmc"
	"github.com/bareboot/bareboot/internal/watch"
	"github.com/bareboot/bareboot/pkg/status"
)

// Boot boots the named hosts, or all. If it serves their image itself, it does so until they are ejected.
func (r *Run) Boot(ctx context.Context, names []string, isDryRun bool) ([]status.Server, error) {
	hosts, err := r.choose(names)
	if err != nil || len(hosts) == 0 {
		return nil, cmp.Or(err, errNoBMC)
	}
	if r.ImageURL != "" {
		if err := r.offer(ctx, false); err != nil {
			return nil, err
		}
	}
	r.identify(ctx, hosts)
	if isDryRun {
		each(ctx, hosts, func(h *host, c *bmc.Client) error {
			_, err := c.Images(ctx)
			h.view.Result = "would be booted and erased"
			return err
		})
	}
	if isDryRun || !slices.ContainsFunc(hosts, isSound) {
		return views(hosts), failures(ctx, hosts)
	}
	if err = r.confirm(ctx, hosts); err == nil && r.url == "" {
		err = r.offer(ctx, false)
	}
	if err != nil {
		return nil, err
	}
	unlock, err := r.lockLaunches(ctx)
	if err != nil {
		return nil, err
	}
	defer r.tellWhoHasMedia()
	r.launch(ctx, hosts)
	unlock()
	booted, failed := views(hosts), failures(ctx, hosts)
	if r.server != nil && slices.ContainsFunc(hosts, isSound) && ctx.Err() == nil {
		err = r.serveUntilEjected(ctx)
	}
	return booted, errors.Join(failed, err)
}

// lockLaunches keeps two runs from booting hosts at once, each blind to the other's.
func (r *Run) lockLaunches(ctx context.Context) (unlock func(), err error) {
	lock, err := assetdir.Lock(ctx, r.plan.Dir, "boot.lock", func() { r.info("Waiting for another run that is booting hosts") })
	return func() { lock.Close() }, err
}

// launch saves each boot before the power comes on, so that no later run can take a started host for untouched.
func (r *Run) launch(ctx context.Context, hosts []*host) {
	each(ctx, hosts, func(h *host, c *bmc.Client) error {
		launch := assetdir.Launch{URL: r.url, Time: time.Now().UTC()}
		r.info("%s: powering off, and inserting the image", h.Label())
		if err := c.Arm(ctx, r.url); err != nil {
			return err
		}
		if err := r.save(ctx, h, launch); err != nil {
			return err
		}
		if err := c.SetPower(ctx, bmc.On); err != nil {
			return err
		}
		r.info("%s: powered on, to boot the image", h.Label())
		launch.IsOn, h.isFresh, h.view.Result = true, true, "booted"
		return r.save(ctx, h, launch)
	})
	if r.server != nil && ctx.Err() == nil && slices.ContainsFunc(hosts, isSound) {
		for _, h := range where(hosts, func(h *host) bool { return !isSound(h) }) {
			r.warn("%s was not booted: %v", h.Label(), h.err)
		}
	}
}

func (r *Run) save(ctx context.Context, h *host, launch assetdir.Launch) error {
	return r.place.Update(ctx, func(rollout *assetdir.Rollout) {
		if rollout.Launches == nil {
			rollout.Launches = map[string]assetdir.Launch{}
		}
		if rollout.Launches[h.key()] = launch; r.sum != "" {
			rollout.Image = r.sum
		}
		r.tellReaders(*rollout) // the directory's lock keeps these calls apart
	})
}

// amend changes the saved launch of a host, if it has one.
func (r *Run) amend(ctx context.Context, h *host, change func(*assetdir.Launch)) error {
	return r.place.Update(ctx, func(rollout *assetdir.Rollout) {
		if launch, ok := rollout.Launches[h.key()]; ok {
			change(&launch)
			rollout.Launches[h.key()] = launch
		}
	})
}

var errAllEjected = errors.New("every host is ejected")

func (r *Run) serveUntilEjected(ctx context.Context) error {
	watcher, err := watch.New(r.plan.Dir)
	if err != nil {
		return err
	}
	f := r.newFollower(ctx)
	// A cluster that is installed already says nothing of a host that has just booted.
	for err == nil {
		_, err = watcher.Wait(ctx, status.Installed, func(report status.Report, events []status.Event) error {
			if err := f.look(report, events); err != nil || len(f.readers) > 0 {
				return err
			}
			return errAllEjected
		})
		if err == nil {
			time.Sleep(watcher.Interval)
		}
	}
	if errors.Is(err, errAllEjected) {
		r.info("Every host is ejected; %s follows the rest", r.command("wait-for install-complete"))
		return nil
	}
	return err
}

// Eject takes this directory's images, or any image, from the named hosts, or from all.
func (r *Run) Eject(ctx context.Context, names []string, anyImage bool) ([]status.Server, error) {
	hosts, err := r.choose(names)
	if err != nil || len(hosts) == 0 {
		return nil, cmp.Or(err, errNoBMC)
	}
	each(ctx, hosts, func(h *host, c *bmc.Client) error {
		err := r.checkOwner(ctx, h, c, anyImage)
		if err == nil {
			err = r.eject(ctx, h, c, anyImage)
		}
		if err == nil && r.place.IsForNodes { // this is how a node is started over
			err = r.place.Update(ctx, func(rollout *assetdir.Rollout) { delete(rollout.Launches, h.key()) })
		}
		return err
	})
	return views(hosts), failures(ctx, hosts)
}

func (r *Run) eject(ctx context.Context, h *host, c *bmc.Client, anyImage bool) error {
	rollout, err := r.place.Read()
	if err != nil {
		return err
	}
	launch, wasLaunched := rollout.Launches[h.key()]
	ours := []string{launch.URL, rollout.Serving.URL, r.ImageURL}
	if anyImage {
		ours = nil
	}
	found, err := c.Eject(ctx, ours...)
	if err == nil && (found || wasLaunched && !launch.IsEjected) {
		err = c.EndOverride(ctx)
	}
	if err != nil {
		return err
	}
	if h.view.Result = "ejected"; !found {
		h.view.Result = "it holds no image"
		if others, _ := c.Images(ctx); len(others) > 0 {
			h.view.Result = "it holds an image that is not this directory's; --any-image ejects that too"
		}
	}
	if !wasLaunched {
		return nil
	}
	return r.amend(ctx, h, func(launch *assetdir.Launch) { launch.IsEjected = true })
}
