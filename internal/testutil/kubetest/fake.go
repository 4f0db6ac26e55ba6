// Package kubetest runs a cluster's Kubernetes API for tests and the lab: a
// real kube-apiserver, or a stand-in that serves fixed objects.
package kubetest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// Object is a Kubernetes object.
type Object = map[string]any

// Signers is what a cluster takes from its image.
type Signers struct {
	// Server signs the API's certificate.
	Server tls.Certificate
	// Admin is the PEM of the CA whose clients the API lets in.
	Admin string
}

// NewSigners returns signers that belong to no image.
func NewSigners() Signers {
	return Signers{Server: testca.New().Certificate, Admin: testca.New().PEM()}
}

// SignersOf returns those of an asset directory.
func SignersOf(dir string) (Signers, error) {
	state, err := assetdir.ReadState(dir)
	if err != nil {
		return Signers{}, err
	}
	server, err := state.Identity.Signers["kube-apiserver-lb-signer"].TLS()
	return Signers{Server: server, Admin: state.Identity.Signers["admin-kubeconfig-signer"].Certificate}, err
}

// Standin serves objects to the holders of the admin signer's certificates.
type Standin struct {
	*http.Server
	mutex   sync.Mutex
	objects map[string]Object
}

// ServeStandin serves on a listener, under the given names and addresses, until Close.
func ServeStandin(listener net.Listener, signers Signers, hosts ...string) *Standin {
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(signers.Admin))
	s := &Standin{objects: map[string]Object{}}
	s.Server = &http.Server{Handler: http.HandlerFunc(s.get), ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
		Certificates: []tls.Certificate{(&testca.CA{Certificate: signers.Server}).Server(hosts...)}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	}}
	go func() { _ = s.ServeTLS(listener, "", "") }()
	return s
}

// Apply adds or replaces objects.
func (s *Standin) Apply(objects ...Object) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, object := range objects {
		s.objects[path.Join(collectionOf(object), nameOf(object))] = object
	}
	return nil
}

func (s *Standin) get(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	reply, items := s.objects[r.URL.Path], []Object{}
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		if path.Dir(name) == r.URL.Path {
			items = append(items, s.objects[name])
			reply = Object{"apiVersion": "v1", "kind": "List", "items": items}
		}
	}
	if reply == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply)
}

func nameOf(object Object) string { return object["metadata"].(Object)["name"].(string) }

func pluralOf(object Object) string {
	kind := strings.ToLower(object["kind"].(string))
	if stem, ok := strings.CutSuffix(kind, "y"); ok {
		return stem + "ies"
	}
	return kind + "s"
}

// collectionOf returns the URL path under which an object is listed.
func collectionOf(object Object) string {
	prefix := "/apis/" + object["apiVersion"].(string)
	if object["apiVersion"] == "v1" {
		prefix = "/api/v1"
	}
	if namespace, _ := object["metadata"].(Object)["namespace"].(string); namespace != "" {
		prefix += "/namespaces/" + namespace
	}
	return prefix + "/" + pluralOf(object)
}
