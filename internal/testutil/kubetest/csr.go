package kubetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
)

const csrPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

// CSR is a kubelet's request for a certificate.
type CSR struct {
	Requester, Signer string
	Groups, Usages    []string
	x509.CertificateRequest
}

// ClientCSR returns the request with which a node asks to join.
func ClientCSR(node string) CSR {
	subject := pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	return CSR{
		Requester:          "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
		Signer:             "kubernetes.io/kube-apiserver-client-kubelet",
		Usages:             []string{"digital signature", "client auth"},
		CertificateRequest: x509.CertificateRequest{Subject: subject},
	}
}

// ServingCSR returns the request for a node's own server certificate.
func ServingCSR(node, address string) CSR {
	c := ClientCSR(node)
	c.Requester = c.Subject.CommonName
	c.Groups = []string{"system:nodes"}
	c.Signer = "kubernetes.io/kubelet-serving"
	c.Usages = []string{"digital signature", "server auth"}
	c.DNSNames = []string{node}
	c.IPAddresses = []net.IP{net.ParseIP(address)}
	return c
}

// object signs the request with a new key.
func (c CSR) object(name string) (Object, error) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, err := x509.CreateCertificateRequest(rand.Reader, &c.CertificateRequest, key)
	if err != nil {
		return nil, err
	}
	request := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	spec := Object{"request": request, "signerName": c.Signer, "usages": c.Usages}
	return New("certificates.k8s.io/v1", "CertificateSigningRequest", name, Object{"spec": spec}), nil
}

// Submit creates a request as its requester, whom the server itself records.
func (r *Real) Submit(name string, c CSR) error {
	object, err := c.object(name)
	if err != nil {
		return err
	}
	header := http.Header{"Impersonate-User": {c.Requester}, "Impersonate-Group": append(slices.Clone(c.Groups), "system:masters")}
	return r.call(header, http.MethodPost, csrPath, object, nil)
}

// Approved returns the names of the approved requests.
func (r *Real) Approved() ([]string, error) {
	var list struct{ Items []Object }
	err := r.Call(http.MethodGet, csrPath, nil, &list)
	return approvedNames(list.Items), err
}

// Submit creates a request as its requester.
func (s *Standin) Submit(name string, c CSR) error {
	object, err := c.object(name)
	if err != nil {
		return err
	}
	spec := object["spec"].(Object)
	spec["username"] = c.Requester
	spec["groups"] = append(slices.Clone(c.Groups), "system:authenticated")

	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.objects[path.Join(csrPath, name)] != nil {
		return fmt.Errorf("certificatesigningrequest %q already exists", name)
	}
	return s.store(object)
}

// Approved returns the names of the approved requests.
func (s *Standin) Approved() ([]string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return approvedNames(s.list(csrPath)), nil
}

// patchApproval applies a merge patch to a request's conditions, by the real server's rules.
func (s *Standin) patchApproval(r *http.Request) (code int, reply Object) {
	if r.Header.Get("Content-Type") != "application/merge-patch+json" {
		return failure(http.StatusUnsupportedMediaType, "UnsupportedMediaType", "the fake supports only merge patches")
	}
	key := path.Dir(r.URL.Path)
	stored := s.objects[key]
	if stored == nil {
		return notFound()
	}
	var patch Object
	if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
		return failure(http.StatusBadRequest, "BadRequest", err.Error())
	}
	metadata, _ := patch["metadata"].(Object)
	if version, _ := metadata["resourceVersion"].(string); version != "" && version != stored["metadata"].(Object)["resourceVersion"] {
		return failure(http.StatusConflict, "Conflict", "the object has been modified")
	}
	before, after := conditionsOf(stored), conditionsOf(patch)
	if after["Approved"] != "" && after["Denied"] != "" {
		return failure(http.StatusUnprocessableEntity, "Invalid", "Approved and Denied conditions are mutually exclusive")
	}
	for _, kind := range []string{"Approved", "Denied", "Failed"} {
		if (before[kind] != "" || after[kind] != "") && after[kind] != "True" {
			return failure(http.StatusUnprocessableEntity, "Invalid", "a condition of type "+kind+" must be True, and cannot be removed")
		}
	}
	updated := maps.Clone(stored)
	updated["status"] = patch["status"]
	_ = s.store(updated) // it was decoded from JSON, so it encodes
	return http.StatusOK, s.objects[key]
}

// conditionsOf returns the status of each condition of an object that was decoded from JSON, by its type.
func conditionsOf(object Object) map[string]string {
	status, _ := object["status"].(Object)
	list, _ := status["conditions"].([]any)
	conditions := map[string]string{}
	for _, item := range list {
		condition, _ := item.(Object)
		conditions[fmt.Sprint(condition["type"])] = fmt.Sprint(condition["status"])
	}
	return conditions
}

func approvedNames(requests []Object) (names []string) {
	for _, request := range requests {
		if conditionsOf(request)["Approved"] == "True" {
			names = append(names, nameOf(request))
		}
	}
	return names
}
