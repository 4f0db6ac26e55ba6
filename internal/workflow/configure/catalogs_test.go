package configure

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// airGapped returns a directory whose bundle has two versions of Red Hat's catalog, after an install of the later one.
func airGapped(t *testing.T) workflow.Options {
	const index = "registry.redhat.io/redhat/redhat-operator-index"
	archive := bundletest.Archive{
		"isc_1": fmt.Sprintf("mirror: {operators: [{catalog: '%s:v4.19', full: true}, {catalog: '%[1]s:v4.20', full: true}]}", index),
	}
	archive.AddRandom("redhat/redhat-operator-index:v4.19")
	archive.AddRandom("redhat/redhat-operator-index:v4.20")
	dir := sitetest.New(t).With(config.SettingsFile, "{bundle: ocp, siteServer: {address: 127.0.113.2}}").Dir()
	archive.Write(t, filepath.Join(dir, "ocp", "mirror_000001.tar"))
	require.NoError(t, assetdir.Update(t.Context(), dir, func(state *assetdir.State) (err error) {
		state.Install.Version, err = version.Parse("4.20.2")
		return err
	}))
	return workflow.Options{Dir: dir}.WithDefaults()
}

func TestTheBundlesCatalogsAreWorkUntilTheClusterIsConfigured(t *testing.T) {
	options := airGapped(t)
	spec, err := withCatalogs(workflow.LoadLeniently(options)).Spec()
	require.NoError(t, err)
	assert.True(t, HasWork(spec))

	require.NoError(t, MarkDone(t.Context(), options.Dir))
	spec, err = withCatalogs(workflow.LoadLeniently(options)).Spec()
	require.NoError(t, err)
	assert.False(t, HasWork(spec))
}

func TestACatalogThatTheMarketplaceTookIsRestored(t *testing.T) {
	type object = kubetest.Object
	testenv.Program(t, "kube-apiserver")
	testenv.Program(t, "etcd")
	ca := testca.New()
	api := kubetest.StartReal(t, testenv.ReserveAddress(t), kubetest.Signers{Server: ca.Certificate, Admin: ca.PEM()})
	options := airGapped(t)
	spec, err := withCatalogs(workflow.LoadLeniently(options)).Spec()
	require.NoError(t, err)

	// round makes one try at each task, and returns the results.
	round := func(user string, isDryRun bool) (results []string) {
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context": "c", "users": [{"name": "u", "user": {"token": %q}}],
			"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
			"clusters": [{"name": "c", "cluster": {"server": %q, "certificate-authority": "ca.crt"}}]}`, user, api.URL), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(kubeconfig), "ca.crt"), []byte(ca.PEM()), 0o600))
		client, err := kube.Open(kubeconfig)
		require.NoError(t, err)
		r := &run{Options: options, Request: Request{IsDryRun: isDryRun}, client: client, spec: spec}
		tasks := r.objectTasks()
		r.round(t.Context(), tasks)
		for _, each := range tasks {
			results = append(results, each.Result)
		}
		return results
	}
	hub := func(spec object) object {
		return kubetest.New("config.openshift.io/v1", "OperatorHub", "cluster", object{"spec": spec})
	}
	catalog := func(image string) object {
		return kubetest.New(olmGroup+"/v1alpha1", "CatalogSource", "openshift-marketplace/redhat-operators", object{"spec": object{"image": image}})
	}
	const path = "/apis/operators.coreos.com/v1alpha1/namespaces/openshift-marketplace/catalogsources/redhat-operators"
	image := func() string {
		var found struct{ Spec struct{ Image string } }
		require.NoError(t, api.Call(http.MethodGet, path, nil, &found))
		return found.Spec.Image
	}
	assert.Equal(t, []string{Skipped, Skipped}, round(kubetest.Root, false), "a cluster without the marketplace")

	schema := object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
	definition := kubetest.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", "catalogsources."+olmGroup, object{"spec": object{
		"group": olmGroup, "scope": "Namespaced", "names": object{"kind": "CatalogSource", "plural": "catalogsources"},
		"versions": []object{{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}},
	}})
	taken := catalog("registry.redhat.io/index")
	taken["metadata"].(object)["annotations"] = object{"operatorframework.io/managed-by": "marketplace-operator"}
	require.NoError(t, api.Apply(definition, hub(object{}), taken))
	assert.Equal(t, []string{Skipped, Skipped}, round(kubetest.Limited, false))
	assert.Equal(t, []string{"configured", Waiting}, round(kubetest.Root, true))
	assert.Equal(t, []string{"configured", Waiting}, round(kubetest.Root, false))
	require.NoError(t, api.Call(http.MethodDelete, path, nil, nil))
	assert.Equal(t, []string{"unchanged", "created"}, round(kubetest.Root, false))
	assert.Equal(t, "127.0.113.2:5000/redhat/redhat-operator-index:v4.20", image())

	// What an administrator does later stays.
	require.NoError(t, api.Apply(catalog("registry.example.com/index")))
	assert.Equal(t, []string{"unchanged", "unchanged"}, round(kubetest.Root, false))
	assert.Equal(t, "registry.example.com/index", image())
	require.NoError(t, api.Apply(hub(object{"disableAllDefaultSources": false})))
	assert.Equal(t, []string{Skipped, Skipped}, round(kubetest.Root, false))
}
