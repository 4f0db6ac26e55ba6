package configure

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/version"
)

// The release makes an empty OperatorHub, and the bootstrap skips a manifest whose object exists. If the release comes first,
// the marketplace operator overwrites each CatalogSource that has the name of a default one. This file undoes only that.

const marketplaceNamespace = "openshift-marketplace"

var operatorHubs = kube.Resource{Group: "config.openshift.io", Version: "v1", Plural: "operatorhubs"}

type operatorHub struct {
	Metadata struct{ Generation int }
	Spec     hubSpec
}

type hubSpec struct {
	DisableAllDefaultSources bool
	Sources                  []struct {
		Name     string
		Disabled bool
	}
}

func (s hubSpec) isEmpty() bool { return !s.DisableAllDefaultSources && len(s.Sources) == 0 }

func (s hubSpec) disables(name string) bool {
	isDisabled := s.DisableAllDefaultSources
	for _, source := range s.Sources {
		if source.Name == name {
			isDisabled = source.Disabled
		}
	}
	return isDisabled
}

// withCatalogs adds those of the bundle, until the cluster has been configured once. Later it may have moved to another registry.
func withCatalogs(assets workflow.Assets) site.Inputs {
	install := assets.State.Install
	if spec, _ := assets.Inputs.Spec(); install.IsConfigured || !spec.Server().HasRegistry {
		return assets.Inputs
	}
	if install.Version != (version.Version{}) {
		assets.Release = install.Version.String() // which chooses among a catalog's versions
	}
	supplied, err := assets.Supply()
	if err == nil {
		err = supplied.BundleErr
	}
	if err != nil {
		assets.Warnf("The bundle's catalogs are not checked: %v. If no operator installs, apply site-files/cluster-resources.yaml", err)
		return assets.Inputs
	}
	return supplied.Inputs
}

// installedCatalogs returns the install's OperatorHub, and then its CatalogSources with default names. Without such a hub it has none.
func installedCatalogs(spec site.Spec) (objects []source) {
	var hub []source
	for _, file := range spec.Install.ExtraManifests {
		switch o := sourceOf(file); {
		case o.Kind == "OperatorHub" && !specOf(o).isEmpty():
			hub = []source{o}
		case o.Kind == "CatalogSource" && o.Metadata.Namespace == marketplaceNamespace && site.IsDefaultCatalog(o.Metadata.Name):
			objects = append(objects, o)
		}
	}
	if hub == nil {
		return nil
	}
	return append(hub, objects...)
}

func sourceOf(file ztp.File) source {
	text, _ := yaml.YAMLToJSON(file.Data) // it was read or made as YAML
	return source{kube.NewObject(text), file.Name}
}

func specOf(o source) hubSpec {
	var hub operatorHub
	_ = json.Unmarshal(o.JSON, &hub) // the bootstrap has judged it
	return hub.Spec
}

// catalogTasks leaves out what post-install/ has.
func (r *run) catalogTasks(others []source) (tasks []*task) {
	hub := &task{}
	for _, o := range installedCatalogs(r.spec) {
		if slices.ContainsFunc(others, func(other source) bool { return other.String() == o.String() }) {
			continue
		}
		t := newTask(o.String(), o.file, func(ctx context.Context, item *Item) { r.restoreCatalog(ctx, o, hub.Item, item) })
		if o.Kind == "OperatorHub" {
			hub, t.try = t, func(ctx context.Context, item *Item) { r.restoreHub(ctx, o, item) }
		}
		tasks = append(tasks, t)
	}
	return tasks
}

// restoreHub replaces only the release's own, which nobody has edited.
func (r *run) restoreHub(ctx context.Context, o source, item *Item) {
	hub, isRead := r.readHub(ctx, item)
	switch {
	case !isRead:
	case hub.Spec.isEmpty() && hub.Metadata.Generation <= 1:
		r.apply(ctx, o.Object, item)
	case reflect.DeepEqual(hub.Spec, specOf(o)):
		item.Result, item.Detail = string(kube.Unchanged), ""
	default:
		item.Result, item.Detail = Skipped, "it was edited in the cluster"
	}
}

func (r *run) readHub(ctx context.Context, item *Item) (hub operatorHub, isRead bool) {
	isRead, err := r.client.Get(ctx, operatorHubs, "cluster", &hub)
	if err != nil {
		noteUnread(err, item)
	} else if !isRead {
		item.Result, item.Detail = Skipped, "the cluster has no OperatorHub"
	}
	return hub, isRead && err == nil
}

// noteUnread does not fail for a user who has only the rights for the labels and post-install/.
func noteUnread(err error, item *Item) {
	if noteError(kube.Object{}, err, item); item.Result == Failed {
		item.Result = Skipped
	}
}

// restoreCatalog creates one that is gone. The marketplace operator deletes its own, whatever was applied to it meanwhile.
func (r *run) restoreCatalog(ctx context.Context, o source, ofHub Item, item *Item) {
	if ofHub.Result == Waiting || r.IsDryRun && ofHub.IsChange() {
		item.Detail = "for " + ofHub.Object
		return
	}
	hub, isRead := r.readHub(ctx, item)
	if !isRead {
		return
	}
	if ofHub.Result == Skipped || !hub.Spec.disables(o.Metadata.Name) {
		item.Result, item.Detail = Skipped, "the cluster's OperatorHub is not the install's, or keeps the default catalog of that name"
		return
	}
	var present struct {
		Metadata struct{ Annotations map[string]string }
	}
	exists, err := r.client.Get(ctx, olm("v1alpha1", "catalogsources", marketplaceNamespace), o.Metadata.Name, &present)
	switch {
	case err != nil:
		noteUnread(err, item)
	case !exists:
		r.apply(ctx, o.Object, item)
	case present.Metadata.Annotations["operatorframework.io/managed-by"] == "marketplace-operator":
		item.Detail = "for the marketplace operator to remove its own"
	default:
		item.Result, item.Detail = string(kube.Unchanged), ""
	}
}
