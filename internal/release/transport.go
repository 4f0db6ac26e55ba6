package release

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// newTransport trusts the system's CAs and the bundle, and follows the proxy variables.
func (c *Client) newTransport() *http.Transport {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(c.CABundle)
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return idleConn{conn, c.idleTimeout()}, nil
		},
		TLSClientConfig:     &tls.Config{RootCAs: roots, InsecureSkipVerify: c.Insecure},
		TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression:  true,
		ReadBufferSize:      256 << 10,
	}
}

func (c *Client) idleTimeout() time.Duration {
	if c.IdleTimeout == 0 {
		return 20 * time.Second
	}
	return c.IdleTimeout
}

// idleConn fails a read from a server that has stalled. A limit on the whole
// request would also fail a large download on a slow link.
type idleConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write restarts the wait of a connection that was kept open for reuse.
func (c idleConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func isLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// tlsOnly keeps credentials off the wire: the registry library would fall back
// to plain HTTP for any private address.
type tlsOnly struct{ http.RoundTripper }

var errPlainHTTP = errors.New("plain HTTP is used on loopback only")

func (t tlsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	isBlobRedirect := request.Response != nil && request.Header.Get("Authorization") == ""
	if request.URL.Scheme == "http" && !isLoopback(request.URL.Host) && !isBlobRedirect {
		return nil, errPlainHTTP
	}
	return t.RoundTripper.RoundTrip(request)
}
