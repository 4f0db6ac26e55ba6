package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"
)

// Registry is the CA and the login of a site's own registry. A cluster has both built in, so they outlive any Identity.
type Registry struct {
	CA       KeyPair `json:"ca"`
	User     string  `json:"user"`
	Password string  `json:"password"`
}

// NewRegistry makes a CA that is valid for 20 years. It starts long ago, since a host pulls before it has set its clock.
func NewRegistry() (Registry, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Registry{}, err
	}
	template := &x509.Certificate{
		// Two sites' CAs in one trust store must not have the same name.
		Subject:   pkix.Name{CommonName: "bareboot registry CA " + rand.Text()[:8]},
		NotBefore: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Now().AddDate(20, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Registry{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	return Registry{KeyPair{encode("CERTIFICATE", der), encode("EC PRIVATE KEY", keyDER)}, "bareboot", rand.Text()}, err
}

// Check returns an error if a stored registry has lost a part.
func (r Registry) Check() error {
	if _, err := r.CA.TLS(); err != nil {
		return fmt.Errorf("the CA: %w", err)
	}
	if r.User == "" || r.Password == "" {
		return errors.New("the login is missing")
	}
	return nil
}

// ServerCertificate returns a new one, which lasts as long as the CA.
func (r Registry) ServerCertificate(address netip.Addr, name string) (tls.Certificate, error) {
	ca, err := r.CA.TLS()
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: address.String()},
		IPAddresses: []net.IP{address.AsSlice()}, DNSNames: []string{name},
		NotBefore: ca.Leaf.NotBefore, NotAfter: ca.Leaf.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
