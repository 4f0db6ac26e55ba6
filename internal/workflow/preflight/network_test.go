package preflight

import (
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

func TestFindLink(t *testing.T) {
	interfaces := []net.Interface{{Name: "lo", Flags: net.FlagRunning}, {Name: "eth0", Flags: net.FlagRunning}, {Name: "unplugged"}}
	prefixes := map[string][]string{"lo": {"127.0.0.1/8"}, "eth0": {"192.0.2.1/24", "2001:db8::1/64", "fe80::1/64"}, "unplugged": {"203.0.113.1/24"}}
	addressesOf := func(nic *net.Interface) (addresses []net.Addr, err error) {
		for _, prefix := range prefixes[nic.Name] {
			ip, subnet, err := net.ParseCIDR(prefix)
			require.NoError(t, err)
			addresses = append(addresses, &net.IPNet{IP: ip, Mask: subnet.Mask})
		}
		return addresses, nil
	}
	for address, want := range map[string]link{
		"192.0.2.9":    {name: "eth0"},
		"2001:db8::9":  {name: "eth0"},
		"192.0.2.1":    {name: "eth0", isSelf: true},
		"203.0.113.1":  {name: "unplugged", isSelf: true},
		"203.0.113.9":  {},
		"198.51.100.9": {},
		"127.0.0.1":    {},
		"fe80::9":      {},
	} {
		assert.Equal(t, want, findLink(netip.MustParseAddr(address), interfaces, addressesOf), address)
	}
}

func TestOnlyAFreshFailureProvesAbsence(t *testing.T) {
	for _, test := range []struct {
		states []presence
		want   presence
	}{
		{[]presence{pending, absent}, absent},
		{[]presence{pending, present}, present},
		{[]presence{absent}, unknown},
	} {
		reads := 0
		assert.Equal(t, test.want, awaitNeighbour(t.Context(), func() presence {
			reads++
			return test.states[reads-1]
		}), test.states)
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, unknown, awaitNeighbour(canceled, func() presence { return pending }))
}

func TestProbePort(t *testing.T) {
	listener, err := net.Listen("tcp", testenv.ReserveAddress(t))
	require.NoError(t, err)
	target := netip.MustParseAddrPort(listener.Addr().String())
	assert.Equal(t, portOpen, localNetwork{}.probePort(t.Context(), target))
	listener.Close()
	assert.Equal(t, portClosed, localNetwork{}.probePort(t.Context(), target))

	unreachable := &net.OpError{Op: "dial", Err: syscall.EHOSTUNREACH}
	assert.Equal(t, hostUnreachable, portStateOf(unreachable, 3*time.Second))
	assert.Equal(t, portUnknown, portStateOf(unreachable, time.Millisecond), "a firewall")
	assert.Equal(t, portUnknown, portStateOf(os.ErrDeadlineExceeded, 5*time.Second))
}
