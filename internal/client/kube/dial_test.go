package kube

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/util/netcause"
)

func TestDialFallsBackOnlyForTheAPIsName(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	open, closed := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("::1")
	var lookupErr error
	c := &Client{dialer: dialer{name: "localhost", lookup: func(context.Context, string) ([]string, error) { return nil, lookupErr }}}
	dial := func(host string) (netip.Addr, error) {
		conn, err := c.dialer.dial(t.Context(), "tcp", net.JoinHostPort(host, port))
		if err == nil {
			conn.Close()
		}
		_, standIn := c.Fallback()
		return standIn, err
	}

	c.FallBackOn([]netip.Addr{closed})
	lookupErr = &net.DNSError{Name: "localhost", IsNotFound: true}
	standIn, err := dial("127.0.0.1")
	require.NoError(t, err)
	assert.False(t, standIn.IsValid(), "a proxy is dialed as it is")

	standIn, err = dial("localhost")
	kind, text := Cause(err)
	assert.Equal(t, closed, standIn)
	assert.NotEqual(t, netcause.DNS, kind)
	assert.Contains(t, text, "DNS does not resolve it, and at ::1 ")

	c.FallBackOn([]netip.Addr{closed, open})
	standIn, err = dial("localhost")
	require.NoError(t, err)
	assert.Equal(t, open, standIn)

	c.dialer.lookup = func(ctx context.Context, _ string) ([]string, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	c.FallBackOn([]netip.Addr{closed})
	_, err = dial("localhost")
	require.NoError(t, err, "a slow DNS server is waited for if the address fails")

	c.dialer.lookup = net.DefaultResolver.LookupHost
	standIn, err = dial("localhost")
	require.NoError(t, err)
	assert.False(t, standIn.IsValid())
}
