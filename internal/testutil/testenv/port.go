package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// This range is below the default ephemeral ports of Linux, macOS and Windows.
const firstReservedPort, reservedPorts = 20000, 10000

// ReserveAddress returns a loopback address whose TCP port stays free until the test listens there.
func ReserveAddress(tb testing.TB) string {
	tb.Helper()
	start := rand.N(reservedPorts)
	for i := range reservedPorts {
		address := fmt.Sprint("127.0.0.1:", firstReservedPort+(start+i)%reservedPorts)
		if reserve(tb, address) {
			return address
		}
	}
	tb.Fatalf("no port is free")
	return ""
}

// reserve holds the UDP port of the same number, which keeps the tests of other processes away.
func reserve(tb testing.TB, address string) bool {
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		lock.Close()
		return false
	}
	listener.Close()
	tb.Cleanup(func() { lock.Close() })
	return true
}
