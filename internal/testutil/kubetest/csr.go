package kubetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"net"
	"net/http"
)

// Running returns the objects that adding a node reads, for a cluster on platform None.
func Running(domain, version, releaseImage, pullSecret string) []Object {
	const api = "config.openshift.io/v1"
	release := Object{"version": version, "image": releaseImage}
	userData := `{"ignition": {"config": {"merge": [{"source": "https://api-int.` + domain + `:22623/config/worker"}]},
		"security": {"tls": {"certificateAuthorities": [{"source": "data:text/plain;charset=utf-8;base64,` + base64.StdEncoding.EncodeToString([]byte(NewSigners().Admin)) + `"}]}}}}`
	return []Object{
		New(api, "ClusterVersion", "version", Object{"spec": Object{"clusterID": "4c1b7a5e-7d0e-4b53-9a54-0d2f6c1e8a90"}, "status": Object{"desired": release, "history": []Object{release}}}),
		New(api, "Infrastructure", "cluster", Object{"spec": Object{"platformSpec": Object{"type": "None"}}, "status": Object{"apiServerURL": "https://api." + domain + ":6443"}}),
		New(api, "Proxy", "cluster", Object{"spec": Object{}}),
		New("v1", "Secret", "openshift-config/pull-secret", Object{"stringData": Object{".dockerconfigjson": pullSecret}}),
		New("v1", "Secret", "openshift-machine-api/worker-user-data-managed", Object{"stringData": Object{"userData": userData}}),
		Node("master-0", "master", "192.168.111.20"),
	}
}

// CSR is a kubelet's request for a certificate.
type CSR struct {
	Requester, Signer string
	Groups, Usages    []string
	x509.CertificateRequest
}

// ClientCSR returns the request with which a node asks to join.
func ClientCSR(node string) CSR {
	return CSR{
		Requester: "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper", Signer: "kubernetes.io/kube-apiserver-client-kubelet",
		Usages:             []string{"digital signature", "client auth"},
		CertificateRequest: x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}},
	}
}

// ServingCSR returns the request for a node's own server certificate.
func ServingCSR(node, address string) CSR {
	c := ClientCSR(node)
	c.Requester, c.Groups, c.Signer, c.Usages[1] = c.Subject.CommonName, []string{"system:nodes"}, "kubernetes.io/kubelet-serving", "server auth"
	c.DNSNames, c.IPAddresses = []string{node}, []net.IP{net.ParseIP(address)}
	return c
}

const csrPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

// Submit creates a request as its requester, whom the server itself records.
func (r *Real) Submit(name string, c CSR) error {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, err := x509.CreateCertificateRequest(rand.Reader, &c.CertificateRequest, key)
	if err != nil {
		return err
	}
	as := http.Header{"Impersonate-User": {c.Requester}, "Impersonate-Group": append(c.Groups, "system:masters")}
	return r.call(as, http.MethodPost, csrPath, New("certificates.k8s.io/v1", "CertificateSigningRequest", name, Object{"spec": Object{
		"request": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}), "signerName": c.Signer, "usages": c.Usages,
	}}), nil)
}

// Approved returns the names of the approved requests.
func (r *Real) Approved() (names []string, err error) {
	var list struct {
		Items []struct {
			Metadata struct{ Name string }
			Status   struct{ Conditions []struct{ Type string } }
		}
	}
	err = r.Call(http.MethodGet, csrPath, nil, &list)
	for _, item := range list.Items {
		if len(item.Status.Conditions) > 0 && item.Status.Conditions[0].Type == "Approved" {
			names = append(names, item.Metadata.Name)
		}
	}
	return names, err
}
