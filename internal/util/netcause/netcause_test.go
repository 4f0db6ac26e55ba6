package netcause

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// serveTCP returns the address of a server that reads the start of a request, calls answer, and hangs up.
func serveTCP(t *testing.T, answer func(*net.TCPConn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 1<<16))
		answer(conn.(*net.TCPConn))
	}()
	return listener.Addr().String()
}

func replying(t *testing.T, reply []byte) string {
	return serveTCP(t, func(conn *net.TCPConn) {
		_, _ = conn.Write(reply)
		_, _ = io.Copy(io.Discard, conn)
	})
}

func serveTLS(t *testing.T, certificate tls.Certificate, maxVersion uint16) string {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS10, MaxVersion: maxVersion}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestRealFailures(t *testing.T) {
	ca := testca.New()
	closed := httptest.NewServer(nil)
	defer closed.Close()
	// A server that predates TLS 1.3 ignores the client's list of versions, and answers with its own.
	tls10Hello := slices.Concat([]byte{22, 3, 1, 0, 42, 2, 0, 0, 38, 3, 1}, make([]byte, 32), []byte{0, 0, 0x2f, 0})
	tests := map[string]struct {
		url   string
		kind  Kind
		cause string
	}{
		"closed port": {closed.URL, Refused, "the connection is refused"},
		"hang-up":     {"http://" + serveTCP(t, func(*net.TCPConn) {}), Dropped, "the connection was cut short"},
		"reset":       {"http://" + serveTCP(t, func(conn *net.TCPConn) { _ = conn.SetLinger(0) }), Dropped, "the connection was cut short"},
		"unknown CA":  {serveTLS(t, testca.New().Server("127.0.0.1"), 0), TLS, "signed by an unknown authority"},
		"wrong name":  {serveTLS(t, ca.Server("192.0.2.1"), 0), TLS, "certificate is valid for 192.0.2.1"},
		"alert":       {serveTLS(t, ca.Server("127.0.0.1"), tls.VersionTLS10), TLS, "protocol version not supported"},
		"TLS 1.0":     {"https://" + replying(t, tls10Hello), TLS, "unsupported protocol version 301"},
		"plain HTTP":  {"https://" + replying(t, []byte("HTTP/1.1 400 Bad Request\r\n\r\n")), TLS, "HTTP response to HTTPS client"},
		"not TLS":     {"https://" + replying(t, []byte("SSH-2.0-server\r\n")), TLS, "does not look like a TLS handshake"},
		"not HTTP":    {"http://" + replying(t, []byte("refused\r\n")), Other, "malformed HTTP response"},
	}
	closed.Close() // only now, or another server could get its port
	client := &http.Client{Transport: Transport(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}})}
	for name, test := range tests {
		_, err := client.Get(test.url + "/refused/unreachable?s3cret") //nolint:bodyclose // it fails
		require.Error(t, err, name)
		kind, cause := Of(err)
		assert.Equal(t, test.kind, kind, "%s: %v", name, err)
		assert.Contains(t, cause, test.cause, name)
		assert.NotContains(t, cause, "s3cret", name)
	}
}

func TestSilenceIsATimeout(t *testing.T) {
	direct := &http.Transport{TLSHandshakeTimeout: 20 * time.Millisecond, ResponseHeaderTimeout: 20 * time.Millisecond}
	for _, scheme := range []string{"http://", "https://"} {
		_, err := (&http.Client{Transport: Transport(direct)}).Get(scheme + replying(t, nil)) //nolint:bodyclose // it fails
		kind, _ := Of(err)
		assert.Equal(t, Timeout, kind, "%v", err)
	}
}

func TestFailuresThatLoopbackCannotMake(t *testing.T) {
	for _, test := range []struct {
		err   error
		kind  Kind
		cause string
	}{
		{&net.DNSError{Name: "refused.example", IsTimeout: true}, DNS, "DNS does not resolve refused.example"},
		{&net.OpError{Op: "dial", Err: os.NewSyscallError("connect", noRouteErrors[0])}, NoRoute, "there is no route to it"},
		{&net.OpError{Op: "dial", Err: os.NewSyscallError("connect", noRouteErrors[1])}, NoRoute, "there is no route to it"},
		{context.DeadlineExceeded, Timeout, "the connection timed out"},
		{errors.New("tls: refused, unreachable"), Other, "tls: refused, unreachable"},
	} {
		kind, cause := Of(&url.Error{Op: "Get", URL: "https://refused.example", Err: test.err})
		assert.Equal(t, test.kind, kind, test.cause)
		assert.Equal(t, test.cause, cause)
	}
}
