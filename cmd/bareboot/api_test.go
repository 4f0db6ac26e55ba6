package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// runningAPI is a real kube-apiserver where one is installed, and otherwise a fake, whose only user is the administrator.
type runningAPI struct {
	apiServer
	// real is nil for the fake.
	real                *kubetest.Real
	ca, adminKubeconfig string
}

type apiServer interface {
	Apply(objects ...object) error
	Submit(name string, request kubetest.CSR) error
	Approved() ([]string, error)
}

func startAPI(t testing.TB) runningAPI {
	id, err := identity.New()
	require.NoError(t, err)
	serverCA, err := id.Signers["kube-apiserver-lb-signer"].TLS()
	require.NoError(t, err)
	address := testenv.ReserveAddress(t)
	api := startAPIAt(t, address, kubetest.Signers{Server: serverCA, Admin: id.Signers["admin-kubeconfig-signer"].Certificate})
	text, err := id.Kubeconfig("running", "")
	require.NoError(t, err)
	api.adminKubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(api.adminKubeconfig, bytes.ReplaceAll(text, []byte("api.:6443"), []byte(address)), 0o600))
	return api
}

func startAPIAt(t testing.TB, address string, signers kubetest.Signers) runningAPI {
	if hasPrograms("kube-apiserver", "etcd") {
		server := kubetest.StartReal(t, address, signers)
		return runningAPI{apiServer: server, real: server, ca: (&testca.CA{Certificate: signers.Server}).PEM()}
	}
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	server := kubetest.ServeStandin(listener, signers, "127.0.0.1")
	t.Cleanup(func() { server.Close() })
	return runningAPI{apiServer: server}
}

// kubeconfig returns the path of a user's kubeconfig.
func (api runningAPI) kubeconfig(t testing.TB, user string) string {
	if api.real == nil {
		return api.adminKubeconfig
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q, "certificate-authority-data": %q}}], "users": [{"name": "u", "user": {"token": %q}}]}`,
		api.real.URL, base64.StdEncoding.EncodeToString([]byte(api.ca)), user), 0o600))
	return path
}

// grant gives the limited user a role, as the documentation prints it.
func (api runningAPI) grant(t testing.TB, role string) { api.grantFrom(t, "adding-nodes.md", role) }

func (api runningAPI) grantFrom(t testing.TB, page, role string) {
	if api.real == nil {
		return
	}
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
	require.NoError(t, err)
	_, text, _ := strings.Cut(string(manual), "```yaml\napiVersion: rbac")
	text, _, _ = strings.Cut("apiVersion: rbac"+text, "```")
	roles := parseYAML(t, text)
	i := slices.IndexFunc(roles, func(each object) bool { return each["metadata"].(object)["name"] == role })
	require.NoError(t, api.Apply(roles[i], kubetest.New("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", role, object{
		"roleRef":  object{"kind": "ClusterRole", "name": role, "apiGroup": "rbac.authorization.k8s.io"},
		"subjects": []object{{"kind": "User", "name": kubetest.Limited}},
	})))
}

// runningCluster returns what adding a node reads, with Secrets in the form that the API serves.
func runningCluster(name, version, image string) []object {
	objects := kubetest.Running(name, version, image, examplePullSecret)
	for _, each := range objects {
		if texts, isSet := each["stringData"].(object); isSet {
			data := object{}
			for key, text := range texts {
				data[key] = []byte(text.(string))
			}
			each["data"] = data
			delete(each, "stringData")
		}
	}
	return objects
}
