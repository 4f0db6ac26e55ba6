// Package kubetest runs a cluster's Kubernetes API for tests and the lab: a real kube-apiserver, or a fake that needs
// only Go.
package kubetest

import (
	"crypto/tls"
	"strings"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// Object is a Kubernetes object.
type Object = map[string]any

// Signers is what a cluster takes from its image.
type Signers struct {
	// Server signs the API's certificate.
	Server tls.Certificate
	// Admin is the PEM of the CA whose client certificates the API accepts.
	Admin string
}

// NewSigners returns signers that belong to no image.
func NewSigners() Signers {
	return Signers{Server: testca.New().Certificate, Admin: testca.New().PEM()}
}

// SignersOf returns the signers of an asset directory.
func SignersOf(dir string) (Signers, error) {
	state, err := assetdir.ReadState(dir)
	if err != nil {
		return Signers{}, err
	}
	server, err := state.Identity.Signers["kube-apiserver-lb-signer"].TLS()
	return Signers{Server: server, Admin: state.Identity.Signers["admin-kubeconfig-signer"].Certificate}, err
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
