package testca_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testca"
)

func TestCertificateVerifiesOnlyWithItsCAAndNames(t *testing.T) {
	ca := testca.New()
	pair, err := tls.X509KeyPair(testca.Encode(ca.Server("registry.example", "192.0.2.1")))
	require.NoError(t, err)
	verifies := func(roots *x509.CertPool, name string) bool {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name})
		return err == nil
	}
	fromPEM := x509.NewCertPool()
	require.True(t, fromPEM.AppendCertsFromPEM([]byte(ca.PEM())))
	assert.True(t, verifies(ca.Pool(), "registry.example"))
	assert.True(t, verifies(fromPEM, "192.0.2.1"))
	assert.False(t, verifies(ca.Pool(), "192.0.2.2"))
	assert.False(t, verifies(testca.New().Pool(), "registry.example"))
}

func TestExpiredCA(t *testing.T) {
	ca := testca.NewUntil(time.Now().Add(-time.Hour))
	_, err := ca.Server("a").Leaf.Verify(x509.VerifyOptions{Roots: ca.Pool()})
	assert.ErrorContains(t, err, "expired")
}
