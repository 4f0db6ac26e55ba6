// Package apply takes edited files to an install that has not started, without booting its hosts again.
package apply

import (
	"context"
	"slices"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/image"
	"github.com/bareboot/bareboot/internal/workflow/install"
)

var errHasBegun = hint.New("the install has begun, so its values can no longer change",
	"let it finish, or start over with `bareboot agent destroy cluster` and `bareboot agent create cluster`")

// run is one call of Apply.
type run struct {
	workflow.Options
	recipe image.Recipe
	// system is the live system that the files describe now.
	system     ignition.Part
	rendezvous *rendezvous
}

// Apply compares the files with what the rendezvous host runs with, and makes the changes if confirm agrees.
// Once it has compared, its plan has Changes that are not nil, even with an error.
func Apply(ctx context.Context, options workflow.Options, isDryRun bool, confirm func(Plan) error) (Plan, error) {
	r, err := load(ctx, options.WithDefaults())
	if err != nil {
		return Plan{}, err
	}
	lock, err := assetdir.Lock(ctx, r.Dir, "apply.lock", func() { r.Infof("Waiting for another apply") })
	if err != nil {
		return Plan{}, err
	}
	defer lock.Close()

	plan, err := r.plan(ctx)
	if err != nil || isDryRun {
		return plan, err
	}
	if !plan.HasWork() {
		return plan, r.save(ctx, plan)
	}
	if err := confirm(plan); err != nil {
		return plan, err
	}
	if plan.BootsRendezvous {
		err = r.awaitImage(ctx, plan)
	} else {
		err = r.update(ctx, plan)
	}
	plan.IsApplied = err == nil
	return plan, err
}

// load renders the files as an image would have them, and writes nothing.
func load(ctx context.Context, options workflow.Options) (*run, error) {
	follower, err := monitor.NewInstall(options.Dir, options.Logger)
	if err != nil {
		return nil, err
	}
	state := follower.State
	if state.IsInstalled() {
		return nil, errHasBegun
	}
	recipe, err := install.LoadRecipe(ctx, options)
	if err != nil {
		return nil, err
	}
	dir, err := options.OpenDir(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	system, _, err := recipe.Compose(dir)
	if err != nil {
		return nil, err
	}
	if _, err := system.Ignition(); err != nil {
		return nil, err
	}
	return &run{Options: options, recipe: recipe, system: system, rendezvous: newRendezvous(follower.Service, state, options)}, nil
}

// update holds the install, changes the service, and then hands the rendezvous host the new files, which ends the hold.
// If it is cut short, the install stays on hold, so it never starts with a part of the changes.
func (r *run) update(ctx context.Context, plan Plan) error {
	if err := r.hold(ctx, plan, revision.Applying); err != nil {
		return err
	}
	if err := r.updateHeld(ctx, plan); err != nil {
		return hint.Errorf("%w", err).WithHint("the install is on hold until `bareboot agent apply` succeeds")
	}
	return nil
}

func (r *run) updateHeld(ctx context.Context, plan Plan) error {
	if !plan.RegistersAgain {
		if err := r.updateService(ctx, plan); err != nil {
			return err
		}
	}
	if err := r.save(ctx, plan); err != nil {
		return err
	}
	next, update := r.system.Revision, r.system.Update()
	update.RegistersAgain = plan.RegistersAgain
	next.Outdated, next.Update = plan.outdated, &update
	if plan.RegistersAgain {
		r.Infof("Waiting for the rendezvous host to register the cluster with the new values")
	}
	return r.rendezvous.request(ctx, next)
}

// awaitImage keeps a rendezvous host that must boot again from installing with its old values meanwhile.
func (r *run) awaitImage(ctx context.Context, plan Plan) error {
	if plan.CanHold {
		if err := r.hold(ctx, plan, revision.AwaitsImage); err != nil {
			return err
		}
	}
	return r.save(ctx, plan)
}

func (r *run) hold(ctx context.Context, plan Plan, reason string) error {
	held := plan.before
	held.Hold, held.Refusal, held.Update = reason, "", &revision.Update{}
	r.Infof("Putting the install on hold")
	if err := r.rendezvous.request(ctx, held); err != nil {
		return err
	}
	// The install may have been asked for a moment before.
	_, err := r.rendezvous.waitingCluster(ctx)
	return err
}

// save records the files as those of the install, so that `create cluster` resumes with them, and which hosts it must boot again.
func (r *run) save(ctx context.Context, plan Plan) error {
	dir, err := r.OpenDir(ctx)
	if err != nil {
		return err
	}
	defer dir.Close()
	dir.State.Install.KeptOut = plan.outdated
	if _, _, err := r.recipe.Compose(dir); err != nil {
		return err
	}
	rollout := &dir.State.Rollout
	if rollout.MayHaveBooted() {
		rollout.Applied = r.system.Revision.Sum()
	}
	// A rendezvous host that waited for an image no longer does, if the change was undone.
	rollout.Outdated = slices.DeleteFunc(rollout.Outdated, func(host assetdir.HostID) bool {
		isListedAgain := slices.ContainsFunc(plan.toBoot, func(other assetdir.HostID) bool { return other.SharesMAC(host.MACs) })
		return isListedAgain || host.SharesMAC(plan.rendezvousMACs)
	})
	rollout.Outdated = append(rollout.Outdated, plan.toBoot...)
	return dir.Commit()
}
