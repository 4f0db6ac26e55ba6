// Package testca is a certificate authority for tests and the lab. It panics
// where the standard library fails to make a key or sign.
package testca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// CA signs servers' certificates.
type CA struct{ tls.Certificate }

// New returns a CA that is valid for a year.
func New() *CA { return NewUntil(time.Now().AddDate(1, 0, 0)) }

// NewUntil returns a CA that expires at a given time.
func NewUntil(end time.Time) *CA {
	return &CA{issue(nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test CA " + rand.Text()},
		NotAfter:              end,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})}
}

// Server returns a certificate for names and addresses.
func (ca *CA) Server(hosts ...string) tls.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		NotAfter:    ca.Leaf.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(ca, template)
}

// PEM returns the CA's certificate.
func (ca *CA) PEM() string {
	certificate, _ := Encode(ca.Certificate)
	return string(certificate)
}

// Pool returns a pool that trusts the CA alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.Leaf)
	return pool
}

// Encode returns a certificate and its key in PEM.
func Encode(pair tls.Certificate) (certificate, key []byte) {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})
}

func issue(ca *CA, template *x509.Certificate) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if ca == nil {
		ca = &CA{tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	template.NotBefore = time.Now().AddDate(-10, 0, 0) // before the end of an expired CA too
	der := must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
