package testenv

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReservedAddressGoesToNobodyElse(t *testing.T) {
	address := ReserveAddress(t)
	const firstEphemeralPort = 32768
	assert.Less(t, int(netip.MustParseAddrPort(address).Port()), firstEphemeralPort)
	assert.False(t, reserve(t, address))
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	listener.Close()
}
