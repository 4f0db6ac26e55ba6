package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"time"

	"sigs.k8s.io/yaml"
)

const (
	adminSigner = "admin-kubeconfig-signer"
	// The release's installer gives its own signers the same lifetime.
	lifetime = 3650 * 24 * time.Hour
)

// The release's installer adopts signers by these exact names.
var (
	serverSigners = []string{"kube-apiserver-lb-signer", "kube-apiserver-localhost-signer", "kube-apiserver-service-network-signer"}
	signerNames   = append([]string{adminSigner}, serverSigners...)
)

// KeyPair is a certificate and its key, in PEM.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// TLS parses the pair.
func (p KeyPair) TLS() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func newSigner(name string, validFrom time.Time) (KeyPair, error) {
	subject := pkix.Name{CommonName: name, OrganizationalUnit: []string{"openshift"}}
	return selfSigned(&x509.Certificate{Subject: subject, NotBefore: validFrom})
}

// selfSigned makes RSA keys in PKCS#1, since most releases read nothing else.
func selfSigned(template *x509.Certificate) (KeyPair, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return KeyPair{}, err
	}
	template.NotAfter = time.Now().Add(lifetime)
	template.IsCA = true
	template.BasicConstraintsValid = true
	template.KeyUsage = x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return KeyPair{encode("CERTIFICATE", der), encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))}, err
}

// NewServerCertificate returns a self-signed certificate for an address. It is RSA, which every BMC accepts.
func NewServerCertificate(address netip.Addr) (KeyPair, error) {
	return selfSigned(&x509.Certificate{
		Subject: pkix.Name{CommonName: address.String()}, IPAddresses: []net.IP{address.AsSlice()},
		NotBefore: time.Now().Add(-48 * time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

func newAdmin(signer KeyPair, validFrom time.Time) (KeyPair, error) {
	ca, err := signer.TLS()
	if err != nil {
		return KeyPair{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: "system:admin", Organization: []string{"system:masters"}},
		NotBefore: validFrom, NotAfter: ca.Leaf.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return KeyPair{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	return KeyPair{encode("CERTIFICATE", der), encode("EC PRIVATE KEY", keyDER)}, err
}

// SignerFiles returns <signer>.crt and <signer>.key for each signer.
func (id *Identity) SignerFiles() map[string][]byte {
	files := map[string][]byte{}
	for name, pair := range id.Signers {
		files[name+".crt"], files[name+".key"] = []byte(pair.Certificate), []byte(pair.Key)
	}
	return files
}

// Kubeconfig returns the administrator's kubeconfig. The ingress CA, once it is
// known, lets the same file log in through the cluster's OAuth route.
func (id *Identity) Kubeconfig(clusterName, ingressCA string) ([]byte, error) {
	authorities := ingressCA
	for _, name := range serverSigners {
		authorities += id.Signers[name].Certificate
	}
	type object = map[string]any
	cluster := object{"server": "https://api." + id.Cluster + ":6443", "certificate-authority-data": []byte(authorities)}
	user := object{"client-certificate-data": []byte(id.Admin.Certificate), "client-key-data": []byte(id.Admin.Key)}
	return yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": "admin",
		"clusters": []object{{"name": clusterName, "cluster": cluster}},
		"users":    []object{{"name": "admin", "user": user}},
		"contexts": []object{{"name": "admin", "context": object{"cluster": clusterName, "user": "admin"}}},
	})
}
