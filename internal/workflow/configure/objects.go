package configure

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/pkg/config"
)

const olmGroup = "operators.coreos.com"

// earlyKinds are what a catalog or an operator may need, so they wait for none.
var earlyKinds = []string{"Namespace", "Secret", "ConfigMap", "ImageDigestMirrorSet", "ImageTagMirrorSet", "OperatorHub"}

// source is an object, and the file that asks for it.
type source struct {
	kube.Object
	file string
}

// objects returns each once: of two with one name the later holds, as a site's own does over the shared one.
func (r *run) objects() (objects []source) {
	places := map[string]int{}
	add := func(text []byte, file string) {
		o := source{kube.NewObject(text), file}
		key := o.Group() + " " + o.String()
		if i, isKnown := places[key]; isKnown {
			objects[i] = o
			return
		}
		places[key], objects = len(objects), append(objects, o)
	}
	for _, file := range day1.Subscriptions(r.spec) {
		text, _ := yaml.YAMLToJSON(file.Data) // it was generated a moment ago
		add(text, config.SettingsFile)
	}
	for _, file := range r.spec.Install.PostInstall {
		add(file.Data, file.Name)
	}
	return objects
}

// objectTasks has what the operators need, then the operators, and then the rest.
func (r *run) objectTasks() []*task {
	var early, operators, late []*task
	awaited := map[string]bool{}
	await := func(name, namespace, file string, subscription *task) {
		if awaited[name] {
			return
		}
		awaited[name] = true
		t := newTask("operator "+name, file, func(ctx context.Context, item *Item) {
			if subscription != nil && subscription.Result == Failed {
				item.Result, item.Detail = Skipped, "its Subscription was refused"
				return
			}
			r.checkOperator(ctx, name, namespace, item)
		})
		t.isOperator, operators = true, append(operators, t)
	}
	objects := r.objects()
	for _, o := range objects {
		t := newTask(o.String(), o.file, func(ctx context.Context, item *Item) {
			if o.file != config.SettingsFile || !r.hasTwin(ctx, o.Object, item) {
				r.apply(ctx, o.Object, item)
			}
		})
		if t.isLate = o.Group() != olmGroup && !slices.Contains(earlyKinds, o.Kind); t.isLate {
			late = append(late, t)
			continue
		}
		early = append(early, t)
		var parsed subscription
		if o.Kind == "Subscription" && json.Unmarshal(o.JSON, &parsed) == nil {
			await(parsed.Spec.Name, o.Metadata.Namespace, o.file, t)
		}
	}
	// The Subscriptions of these are the user's own, in openshift/.
	for _, operator := range r.spec.Settings.Operators {
		await(operator.Name, operator.Namespace, config.SettingsFile, nil)
	}
	return slices.Concat(early, r.catalogTasks(objects), operators, late)
}

type subscription struct {
	Metadata kube.Metadata
	Spec     struct{ Name, InstallPlanApproval string }
	Status   struct {
		InstalledCSV string
		Conditions   kube.Conditions
	}
}

func olm(version, plural, namespace string) kube.Resource {
	return kube.Resource{Group: olmGroup, Version: version, Plural: plural, Namespace: namespace}
}

// hasTwin skips an OperatorGroup or a Subscription that the cluster has under another name, as the console makes them.
// A second one would stop both. It also reports true if it cannot tell.
func (r *run) hasTwin(ctx context.Context, o kube.Object, item *Item) bool {
	resource := olm("v1", "operatorgroups", o.Metadata.Namespace)
	switch o.Kind {
	case "Namespace":
		return false
	case "Subscription":
		resource = olm("v1alpha1", "subscriptions", o.Metadata.Namespace)
	}
	var present []subscription
	if err := r.client.List(ctx, resource, &present); err != nil {
		noteError(o, err, item)
		return true
	}
	for _, other := range present {
		if other.Metadata.Name != o.Metadata.Name && (o.Kind == "OperatorGroup" || other.Spec.Name == o.Metadata.Name) {
			item.Result, item.Detail = Skipped, "the cluster has "+other.Metadata.Name+" in its place"
			return true
		}
	}
	return false
}

// checkOperator waits for the operator to run, and not only for its CRDs, which come before the webhooks that complete their objects.
func (r *run) checkOperator(ctx context.Context, name, namespace string, item *Item) {
	var all []subscription
	if err := r.client.List(ctx, olm("v1alpha1", "subscriptions", namespace), &all); err != nil {
		noteError(kube.Object{}, err, item)
		return
	}
	i := slices.IndexFunc(all, func(s subscription) bool { return s.Spec.Name == name })
	if i < 0 {
		item.Detail = "it has no Subscription in " + namespace
		return
	}
	state := all[i].Status
	if state.InstalledCSV == "" && all[i].Spec.InstallPlanApproval == "Manual" {
		item.Result, item.Detail = Skipped, "its InstallPlan is yours to approve"
		return
	}
	if state.InstalledCSV == "" {
		item.Detail = whyNotInstalled(state.Conditions)
		return
	}
	var version struct {
		Status struct{ Phase, Message string }
	}
	if _, err := r.client.Get(ctx, olm("v1alpha1", "clusterserviceversions", namespace), state.InstalledCSV, &version); err != nil {
		noteError(kube.Object{}, err, item)
		return
	}
	item.Detail = strings.TrimSuffix(state.InstalledCSV+" is "+cmp.Or(version.Status.Phase, "Pending")+": "+version.Status.Message, ": ")
	if version.Status.Phase == "Succeeded" {
		item.Result, item.Detail = Ready, state.InstalledCSV
	}
}

// whyNotInstalled is never final: the resolution also fails while a catalog starts.
func whyNotInstalled(conditions kube.Conditions) string {
	for _, kind := range []string{"ResolutionFailed", "BundleUnpackFailed", "InstallPlanFailed", "CatalogSourcesUnhealthy"} {
		if conditions.Is(kind) {
			return kind + ": " + conditions.Find(kind).Message
		}
	}
	return "the Operator Lifecycle Manager has not installed it yet"
}
