package upgrade

import (
	"context"
	"slices"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// Any value pauses a MachineHealthCheck. This one tells a later run which to resume.
const pausedKey, pausedByUs = "cluster.x-k8s.io/paused", "bareboot"

var healthChecks = kube.Resource{
	Group: "machine.openshift.io", Version: "v1beta1", Plural: "machinehealthchecks", Namespace: "openshift-machine-api",
}

type healthCheck struct{ Metadata metadata }

func (r *run) activeHealthChecks(ctx context.Context) (all []healthCheck, err error) {
	err = r.client.List(ctx, healthChecks, &all)
	return slices.DeleteFunc(all, func(each healthCheck) bool {
		_, isPaused := each.Metadata.Annotations[pausedKey]
		return isPaused
	}), err
}

// planPause keeps a server that is slow to reboot from being taken for dead, and replaced.
func (r *run) planPause(ctx context.Context) error {
	active, err := r.activeHealthChecks(ctx)
	for _, each := range active {
		r.plan("Pause MachineHealthCheck "+each.Metadata.Name+" until the end", func(ctx context.Context, isDryRun bool) error {
			return r.setPaused(ctx, each, pausedByUs, isDryRun)
		})
	}
	return r.client.ReadError(healthChecks, "", err)
}

// pauseToFollow is for an upgrade that is under way, as in a pool that was unpaused. That goes on either way, so a failure is a warning.
func (r *run) pauseToFollow(ctx context.Context) {
	err := persist(ctx, func() error {
		active, err := r.activeHealthChecks(ctx)
		for _, each := range active {
			if err := r.setPaused(ctx, each, pausedByUs, false); err != nil {
				return err
			}
			r.Infof("Paused MachineHealthCheck %s until the end", each.Metadata.Name)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		r.Warnf("A server that is slow to reboot may be replaced: %v", writeError("Pause the MachineHealthChecks", err))
	}
}

func (r *run) setPaused(ctx context.Context, check healthCheck, value any, isDryRun bool) error {
	patch := object{"metadata": object{"annotations": object{pausedKey: value}}}
	return r.client.Merge(ctx, healthChecks, check.Metadata.Name, patch, isDryRun)
}

// resumeHealthChecks leaves those paused that the user paused.
func (r *run) resumeHealthChecks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	err := persist(ctx, func() error {
		var all []healthCheck
		err := r.client.List(ctx, healthChecks, &all)
		for _, each := range all {
			if each.Metadata.Annotations[pausedKey] != pausedByUs {
				continue
			}
			if err := r.setPaused(ctx, each, nil, false); err != nil {
				return err
			}
			r.Infof("Resumed MachineHealthCheck %s", each.Metadata.Name)
		}
		return err
	})
	if err == nil {
		return nil
	}
	cause, _ := hint.Split(writeError("Resume the MachineHealthChecks", err))
	return hint.New(cause, "remove their annotation "+pausedKey+"="+pausedByUs+" in "+healthChecks.Namespace)
}
