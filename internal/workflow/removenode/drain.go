package removenode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
)

type object = map[string]any

// metadata is what matters here of any object.
type metadata struct {
	Name, Namespace, UID, ResourceVersion string
	Labels, Annotations                   map[string]string
	DeletionTimestamp                     time.Time
	OwnerReferences                       []struct {
		Kind, Name string
		Controller bool
	}
}

func (m metadata) controller() (kind, name string) {
	for _, owner := range m.OwnerReferences {
		if owner.Controller {
			return owner.Kind, owner.Name
		}
	}
	return "", ""
}

type pod struct {
	Metadata metadata
	Status   struct{ Phase string }
}

func (p pod) String() string { return p.Metadata.Namespace + "/" + p.Metadata.Name }

// listPods leaves out those that belong to the node: a DaemonSet's, and static ones.
func (r *run) listPods(ctx context.Context) (pods []pod, err error) {
	err = r.client.ListWhere(ctx, kube.Pods(""), "spec.nodeName="+r.Name, &pods)
	return slices.DeleteFunc(pods, func(p pod) bool {
		kind, _ := p.Metadata.controller()
		return kind == "DaemonSet" || p.Metadata.Annotations["kubernetes.io/config.mirror"] != ""
	}), err
}

func (r *run) cordon(ctx context.Context, isDryRun bool) error {
	patch := object{"metadata": object{"uid": r.node.Metadata.UID}, "spec": object{"unschedulable": true}}
	return explain(r.client.Merge(ctx, kube.Nodes, r.Name, patch, isDryRun))
}

func (r *run) evict(ctx context.Context, p pod, isDryRun bool) error {
	return r.client.Evict(ctx, p.Metadata.Namespace, p.Metadata.Name, p.Metadata.UID, isDryRun)
}

func (r *run) planDrain(ctx context.Context) error {
	if !r.exists() {
		return nil
	}
	pods, err := r.listPods(ctx)
	if err != nil {
		return r.client.ReadError(kube.Pods(""), "", err)
	}
	var unmanaged, ceph []string
	for _, p := range pods {
		err := r.evict(ctx, p, true)
		if budget, isHeld := errors.AsType[kube.BudgetError](err); isHeld {
			r.warn("The drain will wait for pod %s: %s", p, budget)
		} else if kube.IsForbidden(err) {
			return explain(err)
		}
		if kind, _ := p.Metadata.controller(); kind == "" && p.Status.Phase != "Succeeded" && p.Status.Phase != "Failed" {
			unmanaged = append(unmanaged, p.String())
		}
		if p.Metadata.Labels["app"] == "rook-ceph-osd" {
			ceph = append(ceph, p.String())
		}
	}
	if len(unmanaged) > 0 {
		r.warn("No controller will start these pods elsewhere: %s", some(unmanaged))
	}
	if len(ceph) > 0 {
		r.warn("It holds data of Ceph; remove its OSDs from Ceph first: %s", some(ceph))
	}
	switch len(pods) {
	case 0:
		r.step("Cordon Node %s, which has no pods to evict", r.Name)
	case 1:
		r.step("Cordon Node %s, and evict pod %s; its emptyDir volumes are lost", r.Name, pods[0])
	default:
		r.step("Cordon Node %s, and evict its %d pods; their emptyDir volumes are lost", r.Name, len(pods))
	}
	return errors.Join(r.cordon(ctx, true), r.warnOfLocalVolumes(ctx))
}

var persistentVolumes = kube.Resource{Version: "v1", Plural: "persistentvolumes"}

// warnOfLocalVolumes finds those that are tied to this node alone, under whatever label their driver uses.
func (r *run) warnOfLocalVolumes(ctx context.Context) error {
	type term struct{ MatchExpressions []struct{ Values []string } }
	var volumes []struct {
		Spec struct {
			ClaimRef     struct{ Namespace, Name string }
			NodeAffinity struct {
				Required struct{ NodeSelectorTerms []term }
			}
		}
	}
	if err := r.client.List(ctx, persistentVolumes, &volumes); err != nil {
		return r.client.ReadError(persistentVolumes, "", err)
	}
	namesNode := func(each struct{ Values []string }) bool {
		return len(each.Values) == 1 && (each.Values[0] == r.Name || each.Values[0] == r.node.Metadata.Labels["kubernetes.io/hostname"])
	}
	var claims []string
	for _, volume := range volumes {
		claim, terms := volume.Spec.ClaimRef, volume.Spec.NodeAffinity.Required.NodeSelectorTerms
		if claim.Name != "" && len(terms) == 1 && slices.ContainsFunc(terms[0].MatchExpressions, namesNode) {
			claims = append(claims, claim.Namespace+"/"+claim.Name)
		}
	}
	if len(claims) > 0 {
		r.warn("The data of these PersistentVolumeClaims is on its own disks, and is lost with it: %s", some(claims))
	}
	return nil
}

func some(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// drain evicts the pods that the node has once it is cordoned. One that tolerates the cordon may come back, and is left.
func (r *run) drain(ctx context.Context) error {
	if !r.exists() {
		return nil
	}
	if err := r.cordon(ctx, false); err != nil {
		return err
	}
	r.Infof("Cordoned Node %s", r.Name)
	var isToGo map[string]bool
	return r.await(ctx, "make room for those pods elsewhere, or change their budgets", func(ctx context.Context) (string, error) {
		pods, err := r.listPods(ctx)
		if err != nil {
			return "", err
		}
		if isToGo == nil {
			isToGo = map[string]bool{}
			for _, p := range pods {
				isToGo[p.Metadata.UID] = true
			}
		}
		return r.evictAll(ctx, slices.DeleteFunc(pods, func(p pod) bool { return !isToGo[p.Metadata.UID] }))
	})
}

// evictAll describes the pods that are left. Without its kubelet a node never confirms a pod's end.
func (r *run) evictAll(ctx context.Context, pods []pod) (string, error) {
	var held, ending []string
	for _, p := range pods {
		var err error
		if p.Metadata.DeletionTimestamp.IsZero() {
			err = r.evict(ctx, p, false)
		}
		switch {
		case kube.IsForbidden(err), err != nil && ctx.Err() != nil:
			return "", err
		case err != nil:
			held = append(held, fmt.Sprintf("%s (%v)", p, err))
		case r.isReady():
			ending = append(ending, p.String())
		}
	}
	switch {
	case len(held) > 0:
		return "the eviction of " + some(held), nil
	case len(ending) > 0:
		return "the end of " + some(ending), nil
	}
	return "", nil
}
