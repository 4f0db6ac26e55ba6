package rollout

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// listenAt serves errors on a port of a new loopback address, with TLS if it has a CA.
func listenAt(t *testing.T, port string, ca *testca.CA) netip.Addr {
	address := assistedtest.Address()
	listener, err := net.Listen("tcp", address+":"+port)
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	if ca != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{ca.Server("api-int.a.example.com")}})
	}
	server := &http.Server{Handler: http.NotFoundHandler(), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return netip.MustParseAddr(address)
}

func TestProbe(t *testing.T) {
	own, other := testca.New(), testca.New()
	owners := func(probe Probe) (found []Owner) {
		for _, answer := range probe.Answers(t.Context()) {
			found = append(found, answer.Owner)
		}
		return found
	}
	at := func(address netip.Addr) Probe {
		return Probe{Addresses: []netip.Addr{address, address}, Signer: own.PEM()}
	}
	for _, port := range []string{"6443", "22623", "10250", "8090"} {
		assert.Equal(t, []Owner{Unknown}, owners(at(listenAt(t, port, nil))), port)
	}
	assert.Empty(t, owners(at(listenAt(t, "8022", nil))), "an old system that is on")
	assert.Equal(t, []Owner{Own}, owners(at(listenAt(t, "6443", own))))
	assert.Equal(t, []Owner{Foreign}, owners(at(listenAt(t, "6443", other))))
	assert.Equal(t, []Owner{Foreign}, owners(Probe{Addresses: []netip.Addr{listenAt(t, "6443", own)}}), "a fresh directory")
	assert.Empty(t, owners(Probe{Balancers: []netip.Addr{listenAt(t, "6443", nil)}}), "a load balancer with nothing behind it")
	assert.Equal(t, []Owner{Foreign}, owners(Probe{Balancers: []netip.Addr{listenAt(t, "6443", other)}}))
}
