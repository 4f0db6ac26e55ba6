package kubetest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// Real is a kube-apiserver with its etcd. It has no controllers.
type Real struct {
	URL    string
	client *http.Client
}

// The users of a Real, whose tokens are their names.
const (
	Root = "root"
	// Limited may do nothing until a test binds it to a role.
	Limited = "limited"
)

// StartReal listens at host:port, under more names if given, until the test ends.
func StartReal(tb testing.TB, address string, signers Signers, names ...string) *Real {
	tb.Helper()
	dir := tb.TempDir()
	host, port, _ := net.SplitHostPort(address)
	certificate, key := testca.Encode((&testca.CA{Certificate: signers.Server}).Server(append(names, host)...))
	tokens := Root + ",root,0,system:masters\n" + Limited + ",limited,1\n"
	files := map[string][]byte{"server.crt": certificate, "server.key": key, "clients.crt": []byte(signers.Admin), "tokens": []byte(tokens)}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	// A socket file and --advertise-address keep both from choosing an outside interface.
	start(tb, dir, "etcd", "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=unix://etcd:1 --advertise-client-urls=unix://etcd:1 "+
		"--listen-peer-urls=unix://etcd:2 --initial-advertise-peer-urls=unix://etcd:2 --initial-cluster=default=unix://etcd:2")
	start(tb, dir, "kube-apiserver", fmt.Sprintf("--etcd-servers=unix://etcd:1 "+
		"--bind-address=%s --advertise-address=%[1]s --secure-port=%s "+
		"--endpoint-reconciler-type=none --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=clients.crt "+
		"--token-auth-file=tokens --authorization-mode=RBAC --cert-dir=. --service-account-issuer=test "+
		"--service-account-key-file=server.crt --service-account-signing-key-file=server.key "+
		"--service-cluster-ip-range=127.99.0.0/24", host, port))
	roots := x509.NewCertPool()
	roots.AddCert(signers.Server.Leaf)
	r := &Real{URL: "https://" + address, client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}}
	if err := retry(3*time.Minute, func() error { return r.Call(http.MethodGet, "/readyz", nil, nil) }); err != nil {
		output, _ := os.ReadFile(filepath.Join(dir, "kube-apiserver.log"))
		tb.Fatalf("kube-apiserver did not start: %v\n%s", err, output[max(len(output)-3000, 0):])
	}
	return r
}

func start(tb testing.TB, dir, program, arguments string) {
	output, err := os.Create(filepath.Join(dir, program+".log"))
	if err != nil {
		tb.Fatal(err)
	}
	defer output.Close()
	command := exec.CommandContext(tb.Context(), testenv.Program(tb, program), strings.Fields(arguments)...)
	command.Dir, command.Stdout, command.Stderr, command.Env = dir, output, output, []string{}
	if err := command.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = command.Wait() })
}

func retry(timeout time.Duration, try func() error) error {
	for end := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(end) {
			return err
		}
	}
}

// Call sends a request as Root. A PATCH is a server-side apply.
func (r *Real) Call(method, path string, body, reply any) error {
	return r.call(http.Header{}, method, path, body, reply)
}

func (r *Real) call(header http.Header, method, path string, body, reply any) error {
	data, _ := json.Marshal(body)
	request, err := http.NewRequest(method, r.URL+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = header
	request.Header.Set("Authorization", "Bearer "+Root)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusNotFound && !json.Valid(data): // a missing object or namespace gives a Status
		return fmt.Errorf("%s %s: %w", method, path, errNotServed)
	case response.StatusCode >= 300:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, data)
	case reply == nil:
		return nil
	}
	return json.Unmarshal(data, reply)
}

var errNotServed = errors.New("the server does not serve this kind")

// ApplyStrictly applies one object whose kind and namespace exist, and refuses an unknown field.
func (r *Real) ApplyStrictly(object Object) error {
	const options = "?fieldManager=test&force=true&fieldValidation=Strict"
	path := collectionOf(object) + "/" + nameOf(object)
	if err := r.Call(http.MethodPatch, path+options, object, nil); err != nil || object["kind"] != "Node" {
		return err
	}
	return r.Call(http.MethodPatch, path+"/status"+options, object, nil)
}

// Check reports whether the server would create an object, with no unknown field.
func (r *Real) Check(object Object) (err error) {
	// A new CRD takes a moment to be served.
	_ = retry(20*time.Second, func() error {
		err = r.Call(http.MethodPost, collectionOf(object)+"?dryRun=All&fieldValidation=Strict", object, nil)
		if errors.Is(err, errNotServed) {
			return err
		}
		return nil
	})
	return err
}

// Apply adds or replaces objects, with their namespaces and, for OpenShift's kinds, CRDs that take any field.
func (r *Real) Apply(objects ...Object) error {
	for _, object := range objects {
		namespace, _ := object["metadata"].(Object)["namespace"].(string)
		var needed []Object
		if namespace != "" {
			needed = append(needed, New("v1", "Namespace", namespace, Object{}))
		}
		if group, version, _ := strings.Cut(object["apiVersion"].(string), "/"); strings.HasSuffix(group, ".openshift.io") {
			needed = append(needed, permissiveCRD(object, group, version, namespace != ""))
		}
		for _, each := range append(needed, object) {
			// A new CRD takes a moment to be served.
			if err := retry(20*time.Second, func() error { return r.ApplyStrictly(each) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// permissiveCRD returns a CRD for an object's kind that accepts any field.
func permissiveCRD(object Object, group, version string, isNamespaced bool) Object {
	scope := "Cluster"
	if isNamespaced {
		scope = "Namespaced"
	}
	schema := Object{"openAPIV3Schema": Object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
	return New("apiextensions.k8s.io/v1", "CustomResourceDefinition", pluralOf(object)+"."+group, Object{"spec": Object{
		"group": group, "scope": scope, "names": Object{"kind": object["kind"], "plural": pluralOf(object)},
		"versions": []Object{{"name": version, "served": true, "storage": true, "schema": schema}},
	}})
}
