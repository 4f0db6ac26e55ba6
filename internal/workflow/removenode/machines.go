package removenode

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/util/hint"
)

const machineNamespace = "openshift-machine-api"

var (
	machineResource = kube.Resource{Group: "machine.openshift.io", Version: "v1beta1", Plural: "machines", Namespace: machineNamespace}
	setResource     = kube.Resource{Group: "machine.openshift.io", Version: "v1beta1", Plural: "machinesets", Namespace: machineNamespace}
	hostResource    = kube.Resource{Group: "metal3.io", Version: "v1alpha1", Plural: "baremetalhosts", Namespace: machineNamespace}
)

const (
	deleteMark      = "machine.openshift.io/delete-machine"
	olderDeleteMark = "machine.openshift.io/cluster-api-delete-machine"
	detachMark      = "baremetalhost.metal3.io/detached"
)

type machine struct {
	Metadata metadata
	Status   struct {
		NodeRef                   struct{ Name string }
		ErrorReason, ErrorMessage string
	}
}

type bareMetalHost struct {
	Metadata metadata
	Spec     struct {
		BMC         struct{ Address string }
		ConsumerRef struct{ Name string }
	}
	Status struct {
		OperationalStatus string
		Provisioning      struct{ State string }
	}
}

// machines has the Node's objects in the Machine API. Each has no name if there is none.
type machines struct {
	machine, host metadata
	set           string
	// isManaged is set if Metal3 has the host's BMC: it would power the server on again, and erase it when the host is deleted.
	isManaged bool
}

func (r *run) findMachines(ctx context.Context) error {
	var all []machine
	var hosts []bareMetalHost
	if err := errors.Join(r.client.ReadError(machineResource, "", r.client.List(ctx, machineResource, &all)),
		r.client.ReadError(hostResource, "", r.client.List(ctx, hostResource, &hosts))); err != nil {
		return err
	}
	found := &r.machines
	for _, each := range all {
		if each.Status.NodeRef.Name != r.Name {
			continue
		}
		if found.machine.Name != "" {
			return hint.Errorf("the Machines %s and %s both name this Node", found.machine.Name, each.Metadata.Name).
				WithHint("remove the stale one by hand")
		}
		found.machine = each.Metadata
	}
	if kind, name := found.machine.controller(); kind == "MachineSet" {
		found.set = name
	}
	for _, each := range hosts {
		consumer := each.Spec.ConsumerRef.Name
		if consumer == found.machine.Name && (consumer != "" || r.exists() && each.Metadata.Name == r.Name) {
			found.host, found.isManaged = each.Metadata, each.Spec.BMC.Address != ""
		}
	}
	return r.checkSiblings(all)
}

// isInSet leaves out a Machine that is being deleted, as the set itself does.
func (r *run) isInSet(m machine) bool {
	kind, name := m.Metadata.controller()
	return kind == "MachineSet" && name == r.machines.set && m.Metadata.DeletionTimestamp.IsZero()
}

// checkSiblings looks for a Machine that its set would as soon delete as the marked one.
func (r *run) checkSiblings(all []machine) error {
	for _, each := range all {
		if !r.isInSet(each) || each.Metadata.UID == r.machines.machine.UID {
			continue
		}
		marks := each.Metadata.Annotations
		if marks[deleteMark]+marks[olderDeleteMark]+each.Status.ErrorReason+each.Status.ErrorMessage != "" {
			return hint.Errorf("MachineSet %s might delete Machine %s in place of this Node's, since that has failed or is marked for it",
				r.machines.set, each.Metadata.Name).WithHint("remove that Machine first, or its annotation %s", deleteMark)
		}
	}
	return nil
}

func (r *run) annotate(ctx context.Context, resource kube.Resource, target metadata, key string, isDryRun bool) error {
	patch := object{"metadata": object{"uid": target.UID, "annotations": object{key: "bareboot"}}}
	return explain(r.client.Merge(ctx, resource, target.Name, patch, isDryRun))
}

func (r *run) planDetach(ctx context.Context) error {
	if err := r.findMachines(ctx); err != nil || !r.machines.isManaged {
		return err
	}
	r.step("Detach BareMetalHost %s, so that Metal3 neither powers it on nor erases it", r.machines.host.Name)
	return r.annotate(ctx, hostResource, r.machines.host, detachMark, true)
}

func (r *run) planDeletion(ctx context.Context) error {
	m := r.machines
	var failures []error
	if m.set != "" {
		r.step("Scale MachineSet %s down by one, with Machine %s marked as the one to go", m.set, m.machine.Name)
		failures = append(failures, r.annotate(ctx, machineResource, m.machine, deleteMark, true), explain(r.scaleDown(ctx, true)))
	}
	for _, each := range r.deletions() {
		r.step("Delete %s %s", each.kind, each.Name)
		failures = append(failures, explain(r.client.Delete(ctx, each.resource, each.Name, each.UID, true)))
	}
	return errors.Join(failures...)
}

// markMachine comes first of all, so that the set's controller has seen the mark when it is scaled down.
func (r *run) markMachine(ctx context.Context) error {
	if r.machines.set == "" {
		return nil
	}
	return r.annotate(ctx, machineResource, r.machines.machine, deleteMark, false)
}

func (r *run) detachHost(ctx context.Context) error {
	host := r.machines.host
	if !r.machines.isManaged {
		return nil
	}
	if err := r.annotate(ctx, hostResource, host, detachMark, false); err != nil {
		return err
	}
	return r.await(ctx, "see why with `oc describe` on it", func(ctx context.Context) (string, error) {
		var now bareMetalHost
		exists, err := r.client.Get(ctx, hostResource, host.Name, &now)
		// Metal3 detaches no host in these states, and deletes it without touching the server.
		isIdle := slices.Contains([]string{"", "unmanaged", "registering"}, now.Status.Provisioning.State)
		if !exists || isIdle || now.Status.OperationalStatus == "detached" {
			return "", err
		}
		return "Metal3 to detach BareMetalHost " + host.Name + ", which is " + now.Status.Provisioning.State, nil
	})
}

// scaleDown leaves the set wanting one Machine fewer than it has with ours. So it can be repeated, and does nothing
// if someone else has scaled the set meanwhile.
func (r *run) scaleDown(ctx context.Context, isDryRun bool) error {
	var set struct {
		Metadata metadata
		Spec     struct{ Replicas int }
	}
	var all []machine
	exists, err := r.client.Get(ctx, setResource, r.machines.set, &set)
	if err := cmp.Or(err, r.client.List(ctx, machineResource, &all)); err != nil || !exists {
		return err
	}
	members := slices.DeleteFunc(all, func(m machine) bool { return !r.isInSet(m) })
	switch {
	case !slices.ContainsFunc(members, func(m machine) bool { return m.Metadata.UID == r.machines.machine.UID }):
		return nil
	case set.Spec.Replicas < len(members):
		return nil
	case set.Spec.Replicas > len(members):
		return hint.Errorf("MachineSet %s wants %d Machines, and has %d", r.machines.set, set.Spec.Replicas, len(members)).
			WithHint("let it make the others first, or scale it to that")
	}
	if err := r.checkSiblings(members); err != nil {
		return err
	}
	return r.client.Merge(ctx, setResource, r.machines.set, object{
		"metadata": object{"resourceVersion": set.Metadata.ResourceVersion}, "spec": object{"replicas": len(members) - 1},
	}, isDryRun)
}

type deletion struct {
	metadata
	kind     string
	resource kube.Resource
}

// deletions has the host before its Machine, which would wait for ever for a detached host to be deprovisioned.
func (r *run) deletions() []deletion {
	return slices.DeleteFunc([]deletion{
		{r.machines.host, "BareMetalHost", hostResource}, {r.machines.machine, "Machine", machineResource},
		{metadata{Name: r.Name, UID: r.node.Metadata.UID}, "Node", kube.Nodes},
	}, func(each deletion) bool { return each.UID == "" })
}

func (r *run) deleteObjects(ctx context.Context) error {
	const remedy = "see what its finalizers wait for"
	for _, each := range r.deletions() {
		err := r.await(ctx, remedy, func(ctx context.Context) (string, error) {
			// The set would replace a Machine that goes before it is scaled down.
			if each.kind == "Machine" && r.machines.set != "" {
				if err := r.scaleDown(ctx, false); err != nil {
					return "", err
				}
			}
			var now struct{ Metadata metadata }
			err := r.client.Delete(ctx, each.resource, each.Name, each.UID, false)
			if _, readErr := r.client.Get(ctx, each.resource, each.Name, &now); now.Metadata.UID != each.UID || err != nil {
				return "", cmp.Or(err, readErr)
			}
			return each.kind + " " + each.Name + " to go", nil
		})
		if err != nil {
			return err
		}
		r.Infof("Deleted %s %s", each.kind, each.Name)
	}
	return nil
}
