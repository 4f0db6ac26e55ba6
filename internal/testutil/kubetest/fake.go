package kubetest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// Standin is a fake API server for the holders of the admin signer's certificates. Clients can get and list its
// objects, patch and delete them, create ConfigMaps, and approve its CSRs.
type Standin struct {
	*http.Server

	mutex sync.Mutex
	// objects are keyed by their URL paths.
	objects            map[string]Object
	revision           int
	forbidden          []string
	rejectsCredentials bool
}

// Start serves objects on a free loopback port until the test ends. It also returns the path of a kubeconfig file.
func Start(tb testing.TB, objects ...Object) (api *Standin, kubeconfig string) {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	server, admin := testca.New(), testca.New()
	api = ServeStandin(listener, Signers{Server: server.Certificate, Admin: admin.PEM()}, "127.0.0.1")
	tb.Cleanup(func() { _ = api.Close() })
	if err := api.Apply(objects...); err != nil {
		tb.Fatal(err)
	}

	// The admin CA's own certificate serves as the client's.
	certificate, key := testca.Encode(admin.Certificate)
	cluster := Object{"server": "https://" + listener.Addr().String(), "certificate-authority-data": []byte(server.PEM())}
	content, _ := json.Marshal(Object{
		"apiVersion": "v1", "kind": "Config", "current-context": "admin",
		"clusters": []Object{{"name": "test", "cluster": cluster}},
		"users":    []Object{{"name": "admin", "user": Object{"client-certificate-data": certificate, "client-key-data": key}}},
		"contexts": []Object{{"name": "admin", "context": Object{"cluster": "test", "user": "admin"}}},
	})
	kubeconfig = filepath.Join(tb.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, content, 0o600); err != nil {
		tb.Fatal(err)
	}
	return api, kubeconfig
}

// ServeStandin serves on a listener, under the given names and addresses, until Close.
func ServeStandin(listener net.Listener, signers Signers, hosts ...string) *Standin {
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(signers.Admin))
	s := &Standin{objects: map[string]Object{}}
	s.Server = &http.Server{
		Handler:  http.HandlerFunc(s.serve),
		ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{(&testca.CA{Certificate: signers.Server}).Server(hosts...)},
			ClientCAs:    clients,
			ClientAuth:   tls.RequireAndVerifyClientCert,
		},
	}
	go func() { _ = s.ServeTLS(listener, "", "") }()
	return s
}

// Apply adds or replaces objects. Like the real server, it turns a Secret's stringData into data.
func (s *Standin) Apply(objects ...Object) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, object := range objects {
		if err := s.store(object); err != nil {
			return err
		}
	}
	return nil
}

// store saves a copy of an object under a new resourceVersion.
func (s *Standin) store(object Object) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	var stored Object
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	if plain, ok := stored["stringData"].(Object); ok {
		data, ok := stored["data"].(Object)
		if !ok {
			data = Object{}
		}
		for key, value := range plain {
			data[key] = []byte(fmt.Sprint(value))
		}
		stored["data"] = data
		delete(stored, "stringData")
	}
	s.revision++
	stored["metadata"].(Object)["resourceVersion"] = strconv.Itoa(s.revision)
	s.objects[path.Join(collectionOf(stored), nameOf(stored))] = stored
	return nil
}

// Delete removes objects.
func (s *Standin) Delete(objects ...Object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, object := range objects {
		delete(s.objects, path.Join(collectionOf(object), nameOf(object)))
	}
}

// Forbid answers 403 for resources, named as in a Role: "nodes", or "certificatesigningrequests/approval".
// It replaces the earlier list.
func (s *Standin) Forbid(resources ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.forbidden = resources
}

// RejectCredentials sets whether every request is answered with 401.
func (s *Standin) RejectCredentials(rejects bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rejectsCredentials = rejects
}

func (s *Standin) serve(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	code, reply := s.answer(r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *Standin) answer(r *http.Request) (code int, reply Object) {
	resource := resourceOf(r.URL.Path)
	switch {
	case s.rejectsCredentials:
		return failure(http.StatusUnauthorized, "Unauthorized", "Unauthorized")
	case slices.Contains(s.forbidden, resource):
		return failure(http.StatusForbidden, "Forbidden", resource+" is forbidden")
	case r.Method == http.MethodPatch && resource == "certificatesigningrequests/approval":
		return s.patchApproval(r)
	case isMerge(r), r.Method == http.MethodPost && resource == "configmaps":
		return s.write(r)
	case r.Method == http.MethodDelete && s.objects[r.URL.Path] != nil:
		deleted := s.objects[r.URL.Path]
		if options, _ := io.ReadAll(r.Body); !strings.Contains(r.URL.RawQuery+string(options), "dryRun") {
			delete(s.objects, r.URL.Path)
		}
		return http.StatusOK, deleted
	case r.Method != http.MethodGet:
		return failure(http.StatusMethodNotAllowed, "MethodNotAllowed", "the fake does not support "+r.Method+" on "+resource)
	case s.objects[r.URL.Path] != nil:
		return http.StatusOK, s.objects[r.URL.Path]
	}
	// Kinds that come from CRDs are absent until one of their objects exists.
	items := s.list(r.URL.Path)
	if len(items) == 0 && r.URL.Path != csrPath && r.URL.Path != "/api/v1/nodes" {
		return notFound()
	}
	return http.StatusOK, Object{"apiVersion": "v1", "kind": "List", "items": items}
}

func (s *Standin) list(collection string) []Object {
	items := []Object{}
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		if path.Dir(name) == collection || inAnyNamespace(path.Dir(name)) == collection {
			items = append(items, s.objects[name])
		}
	}
	return items
}

// resourceOf returns the resource of a URL path, followed by its subresource if it has one.
func resourceOf(urlPath string) string {
	parts := strings.Split(strings.Trim(urlPath, "/"), "/")
	prefixLength := 3 // apis/GROUP/VERSION
	if parts[0] == "api" {
		prefixLength = 2
	}
	parts = parts[min(prefixLength, len(parts)):]
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	if len(parts) > 1 {
		parts = slices.Delete(parts, 1, 2) // the object's name
	}
	return strings.Join(parts, "/")
}

func failure(code int, reason, message string) (int, Object) {
	return code, Object{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}
}

func notFound() (int, Object) {
	return failure(http.StatusNotFound, "NotFound", "the server could not find the requested resource")
}
