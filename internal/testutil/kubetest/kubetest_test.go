package kubetest

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

var csrs = kube.Resource{Group: "certificates.k8s.io", Version: "v1", Plural: "certificatesigningrequests"}

type server interface {
	Apply(objects ...Object) error
	Submit(name string, c CSR) error
	Approved() ([]string, error)
}

func open(t *testing.T, kubeconfig string) *kube.Client {
	client, err := kube.Open(kubeconfig)
	require.NoError(t, err)
	return client
}

// checkContract asserts what the fake and the real server must have in common.
func checkContract(t *testing.T, api server, client *kube.Client, deny func(name string)) {
	ctx := t.Context()
	nodes := []kube.Node{{}}
	require.NoError(t, client.List(ctx, kube.Nodes, &nodes))
	assert.Empty(t, nodes, "a 404 would have left the slice as it was")

	require.NoError(t, api.Apply(Running("c.example.com", "4.20.2", "quay.example.com/release", "{}")...))
	require.NoError(t, client.List(ctx, kube.Nodes, &nodes))
	require.Len(t, nodes, 1)
	assert.Equal(t, "master", nodes[0].Role())
	assert.Equal(t, []string{"192.168.111.20"}, nodes[0].IPs())
	var secret struct{ Data map[string][]byte }
	_, err := client.Get(ctx, kube.Resource{Version: "v1", Plural: "secrets", Namespace: "openshift-config"}, "pull-secret", &secret)
	require.NoError(t, err)
	assert.Equal(t, "{}", string(secret.Data[".dockerconfigjson"]))

	require.NoError(t, api.Submit("a", ClientCSR("worker-0")))
	require.NoError(t, api.Submit("b", ServingCSR("worker-0", "192.0.2.1")))
	require.Error(t, api.Submit("a", ClientCSR("worker-1")), "the name is taken")
	type request struct {
		Metadata kube.Metadata
		Spec     struct {
			Username string
			Groups   []string
		}
	}
	var requests []request
	require.NoError(t, client.List(ctx, csrs, &requests))
	require.Len(t, requests, 2)
	assert.Equal(t, "system:node:worker-0", requests[1].Spec.Username)
	assert.Subset(t, requests[1].Spec.Groups, []string{"system:nodes", "system:authenticated"})

	require.NoError(t, client.Approve(ctx, csrs, requests[0].Metadata))
	assert.True(t, apierrors.IsConflict(client.Approve(ctx, csrs, requests[0].Metadata)), "the approval changed its resourceVersion")
	assert.True(t, apierrors.IsNotFound(client.Approve(ctx, csrs, kube.Metadata{Name: "absent"})))
	deny("b")
	assert.True(t, apierrors.IsConflict(client.Approve(ctx, csrs, requests[1].Metadata)))
	require.NoError(t, client.List(ctx, csrs, &requests))
	assert.True(t, apierrors.IsInvalid(client.Approve(ctx, csrs, requests[1].Metadata)), "a denial is final")
	approved, err := api.Approved()
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, approved)
}

func TestFakeKeepsTheContract(t *testing.T) {
	api, kubeconfig := Start(t)
	client := open(t, kubeconfig)
	checkContract(t, api, client, func(name string) {
		var request Object
		_, err := client.Get(t.Context(), csrs, name, &request)
		require.NoError(t, err)
		request["status"] = Object{"conditions": Conditions("Denied=True")}
		require.NoError(t, api.Apply(request))
	})
}

func TestRealKeepsTheContract(t *testing.T) {
	signers := NewSigners()
	api := StartReal(t, testenv.ReserveAddress(t), signers)
	require.ErrorIs(t, api.Call(http.MethodPost, "/apis/absent.example.com/v1/things", Object{}, nil), errNotServed)
	ca, _ := testca.Encode(signers.Server)
	content, err := json.Marshal(Object{
		"current-context": "root",
		"clusters":        []Object{{"name": "test", "cluster": Object{"server": api.URL, "certificate-authority-data": ca}}},
		"users":           []Object{{"name": Root, "user": Object{"token": Root}}},
		"contexts":        []Object{{"name": "root", "context": Object{"cluster": "test", "user": Root}}},
	})
	require.NoError(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, content, 0o600))
	checkContract(t, api, open(t, kubeconfig), func(name string) {
		var request Object
		require.NoError(t, api.Call(http.MethodGet, csrPath+"/"+name, nil, &request))
		request["status"] = Object{"conditions": Conditions("Denied=True")}
		require.NoError(t, api.Call(http.MethodPut, csrPath+"/"+name+"/approval", request, nil))
	})
}

func TestFakeRefuses(t *testing.T) {
	node := Node("worker-0", "worker", "192.0.2.1")
	api, kubeconfig := Start(t, append(Installed("c.example.com", "CA"), node)...)
	client, ctx := open(t, kubeconfig), t.Context()
	require.NoError(t, api.Submit("a", ClientCSR("worker-1")))
	getBootstrap := func() error {
		_, err := client.Get(ctx, kube.ConfigMaps("kube-system"), "bootstrap", new(Object))
		return err
	}

	api.Forbid("configmaps", "certificatesigningrequests/approval")
	assert.True(t, apierrors.IsForbidden(getBootstrap()))
	assert.True(t, apierrors.IsForbidden(client.Approve(ctx, csrs, kube.Metadata{Name: "a"})))
	require.NoError(t, client.List(ctx, csrs, new([]Object)))
	api.Forbid()
	require.NoError(t, getBootstrap())
	assert.True(t, apierrors.IsMethodNotSupported(client.Approve(ctx, kube.Nodes, kube.Metadata{Name: "worker-0"})))

	api.RejectCredentials(true)
	assert.True(t, apierrors.IsUnauthorized(getBootstrap()))
	api.RejectCredentials(false)

	api.Delete(node)
	isFound, err := client.Get(ctx, kube.Nodes, "worker-0", new(Object))
	require.NoError(t, err)
	assert.False(t, isFound)
}
