package kube_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
)

var ca = testca.New()

func writeKubeconfig(t *testing.T, server, authority, user string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %q}}], users: [{name: u, user: {%s}}]}`,
		server, base64.StdEncoding.EncodeToString([]byte(authority)), user)
	require.NoError(t, os.WriteFile(path, []byte("# YAML\n"+text), 0o600))
	return path
}

func serve(t *testing.T, signer *testca.CA, user string, api http.HandlerFunc) *kube.Client {
	server := httptest.NewUnstartedServer(api)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{signer.Server("127.0.0.1")}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	client, err := kube.Open(writeKubeconfig(t, server.URL, ca.PEM(), user))
	require.NoError(t, err)
	return client
}

func TestGetAndList(t *testing.T) {
	client := serve(t, ca, "token: s3cret", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer s3cret", r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/api/v1/namespaces/kube-system/configmaps/bootstrap":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"status": "complete"}}`)
		case "/api/v1/nodes":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "a"}, "status": {
				"conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True"}],
				"addresses": [{"type": "Hostname", "address": "a"}, {"type": "InternalIP", "address": "192.0.2.1"}]}}]}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	var trace strings.Builder
	client.Logger = slog.New(slog.NewTextHandler(&trace, &slog.HandlerOptions{Level: slog.LevelDebug}))

	var configMap kube.ConfigMap
	for name, want := range map[string]bool{"bootstrap": true, "missing": false} {
		found, err := client.Get(t.Context(), kube.ConfigMaps("kube-system"), name, &configMap)
		require.NoError(t, err)
		assert.Equal(t, want, found)
	}
	assert.Equal(t, map[string]string{"status": "complete"}, configMap.Data)

	var nodes []kube.Node
	require.NoError(t, client.List(t.Context(), kube.Nodes, &nodes))
	require.Len(t, nodes, 1)
	assert.Equal(t, []string{"192.0.2.1"}, nodes[0].IPs())
	conditions := nodes[0].Status.Conditions
	assert.Equal(t, []bool{true, false, false}, []bool{conditions.Is("Ready"), conditions.Is("DiskPressure"), conditions.Is("Other")})

	var operators []kube.ClusterOperator
	require.NoError(t, client.List(t.Context(), kube.ClusterOperators, &operators))
	assert.Empty(t, operators)
	assert.Contains(t, trace.String(), "url="+client.Server+"/apis/config.openshift.io/v1/clusteroperators status=404")
	assert.NotContains(t, trace.String(), "s3cret")
}

func TestApproveNamesTheVersionThatWasRead(t *testing.T) {
	client := serve(t, ca, "", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/csr-1/approval", r.Method+" "+r.URL.Path)
		assert.JSONEq(t, `{"metadata": {"resourceVersion": "7"}, "status": {"conditions": [
			{"type": "Approved", "status": "True", "reason": "BarebootApprove", "message": "Approved by bareboot node-image"}]}}`, string(body))
		w.WriteHeader(http.StatusConflict)
	})
	requests := kube.Resource{Group: "certificates.k8s.io", Version: "v1", Plural: "certificatesigningrequests"}
	assert.ErrorContains(t, client.Approve(t.Context(), requests, kube.Metadata{Name: "csr-1", ResourceVersion: "7"}), "conflict")
}

func TestReadErrors(t *testing.T) {
	for _, test := range []struct {
		signer              *testca.CA
		status              int
		user, message, hint string
		kind                netcause.Kind
	}{
		{ca, 403, "", "forbidden to read configmaps ns/name", "grant this user get and list", netcause.Other},
		{ca, 401, "token: old", "token, which has probably expired", "oc login", netcause.TLS},
		{ca, 401, "", "so it may be another cluster's", "check the kubeconfig", netcause.TLS},
		{testca.New(), 200, "", "unknown authority, so it may have another cluster's identity", "check the kubeconfig", netcause.TLS},
	} {
		client := serve(t, test.signer, test.user, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(test.status) })
		require.Error(t, client.List(t.Context(), kube.Nodes, nil))
		_, err := client.Get(t.Context(), kube.ConfigMaps("ns"), "name", nil)
		kind, _ := kube.Cause(err)
		assert.Equal(t, test.kind, kind, test.message)
		message, advice := hint.Split(client.ReadError(kube.ConfigMaps("ns"), "name", err))
		assert.Contains(t, message, test.message)
		assert.Contains(t, advice, test.hint)
	}
	assert.Equal(t, context.Canceled, new(kube.Client).ReadError(kube.Nodes, "", context.Canceled))
}

func TestUnusableKubeconfigs(t *testing.T) {
	_, err := kube.Open(filepath.Join(t.TempDir(), "missing"))
	assert.ErrorContains(t, err, "cannot read the kubeconfig")
	_, err = kube.Open(writeKubeconfig(t, "", "", ""))
	assert.ErrorContains(t, err, "cannot use the kubeconfig")
}

func TestWithAuthority(t *testing.T) {
	for own, want := range map[string]string{"own": "ingress own", "ingress own": "ingress own", "": ""} {
		text, err := kube.WithAuthority(writeKubeconfig(t, "https://api", own, "token: kept"), []byte("ingress "))
		require.NoError(t, err)
		config, err := clientcmd.Load(text)
		require.NoError(t, err)
		assert.Equal(t, want, string(config.Clusters["c"].CertificateAuthorityData))
		assert.Equal(t, "kept", config.AuthInfos["u"].Token)
	}
}

func TestNodeRole(t *testing.T) {
	for label, want := range map[string]string{"master": "master", "control-plane": "master", "arbiter": "arbiter", "infra": "worker"} {
		labels := map[string]string{"node-role.kubernetes.io/" + label: "", "node-role.kubernetes.io/worker": ""}
		assert.Equal(t, want, kube.Node{Metadata: kube.Metadata{Labels: labels}}.Role())
	}
}
