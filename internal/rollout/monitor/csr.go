package monitor

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
)

const (
	clientSigner  = "kubernetes.io/kube-apiserver-client-kubelet"
	servingSigner = "kubernetes.io/kubelet-serving"
	bootstrapper  = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	nodePrefix    = "system:node:"
	nodeGroup     = "system:nodes"
)

var csrResource = kube.Resource{Group: "certificates.k8s.io", Version: "v1", Plural: "certificatesigningrequests"}

type csr struct {
	Metadata kube.Metadata
	Spec     struct {
		Request              []byte
		SignerName, Username string
		Groups, Usages       []string
	}
	Status struct{ Conditions kube.Conditions }
}

func (c csr) isServing() bool { return c.Spec.SignerName == servingSigner }

// kind returns "client" or "serving", for messages.
func (c csr) kind() string {
	if c.isServing() {
		return "serving"
	}
	return "client"
}

// parse returns the request, and the name of the node that it is for. The name is empty unless it is a kubelet's request.
func (c csr) parse() (request *x509.CertificateRequest, node string) {
	block, _ := pem.Decode(c.Spec.Request)
	if block == nil || c.Spec.SignerName != clientSigner && c.Spec.SignerName != servingSigner {
		return nil, ""
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || !strings.HasPrefix(request.Subject.CommonName, nodePrefix) {
		return nil, ""
	}
	return request, strings.TrimPrefix(request.Subject.CommonName, nodePrefix)
}

// judge returns why a request in the name of an expected host must not be approved.
// The Node is the one of that name, or nil.
func (c csr) judge(request *x509.CertificateRequest, t *target, node *kube.Node) error {
	purpose := "client auth"
	if c.isServing() {
		purpose = "server auth"
	}
	isUnexpected := func(usage string) bool {
		return usage != purpose && usage != "digital signature" && usage != "key encipherment"
	}
	switch {
	case request.CheckSignature() != nil:
		return errors.New("its signature is invalid")
	case !slices.Equal(request.Subject.Organization, []string{nodeGroup}) || len(request.Subject.Names) != 2:
		return fmt.Errorf("its subject is %s", request.Subject)
	case !slices.Contains(c.Spec.Usages, purpose) || slices.ContainsFunc(c.Spec.Usages, isUnexpected):
		return fmt.Errorf("its usages are %s", strings.Join(c.Spec.Usages, ", "))
	case len(request.EmailAddresses)+len(request.URIs) > 0:
		return errors.New("it names an email address or a URI")
	case c.isServing():
		return c.judgeServing(request, t, node)
	case c.Spec.Username != bootstrapper:
		return fmt.Errorf("it comes from %s, not from the node bootstrapper", c.Spec.Username)
	case len(request.DNSNames)+len(request.IPAddresses) > 0:
		return errors.New("it is a client request with names or addresses")
	case node != nil:
		return errors.New("that Node exists already")
	}
	return nil
}

func (c csr) judgeServing(request *x509.CertificateRequest, t *target, node *kube.Node) error {
	switch {
	case c.Spec.Username != request.Subject.CommonName || !slices.Contains(c.Spec.Groups, nodeGroup):
		return fmt.Errorf("it comes from %s, not from that node", c.Spec.Username)
	case node == nil:
		return errors.New("there is no such Node yet")
	case len(request.DNSNames)+len(request.IPAddresses) == 0:
		return errors.New("it has no name or address")
	}
	// The addresses in the Node object come from the requester, so they prove nothing.
	for _, name := range request.DNSNames {
		if !slices.Contains(t.names, name) {
			return fmt.Errorf("it asks for the name %s, which is not known to be this host's", name)
		}
	}
	for _, address := range request.IPAddresses {
		if !slices.Contains(t.addresses, address.String()) {
			return fmt.Errorf("it asks for the address %s, which is not known to be this host's", address)
		}
	}
	return nil
}
