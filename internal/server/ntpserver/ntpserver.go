// Package ntpserver serves this machine's clock by NTP (RFC 5905).
package ntpserver

import (
	"encoding/binary"
	"errors"
	"net"
	"time"
)

const (
	packetSize             = 48
	clientMode, serverMode = 3, 4
	// stratum is the usual one of a clock that follows no other, so that hosts prefer any better source.
	stratum = 10
	// precision is -20, for 2^-20 seconds.
	precision = 0xec
	// unixEpoch is 1970 in seconds since 1900.
	unixEpoch = 2208988800
)

// Serve answers clients until the connection is closed.
func Serve(connection net.PacketConn) error {
	request := make([]byte, 2048)
	for {
		size, client, err := connection.ReadFrom(request)
		received := time.Now()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		// Windows reports a client that has gone as an error of the next read.
		if err == nil && isRequest(request[:size]) {
			_, _ = connection.WriteTo(answer(request, received), client)
		}
	}
}

// isRequest ignores the control modes, whose long answers are abused, and answers of other servers.
func isRequest(packet []byte) bool {
	return len(packet) >= packetSize && packet[0]&7 == clientMode && versionOf(packet) >= 1 && versionOf(packet) <= 4
}

func versionOf(packet []byte) byte { return packet[0] >> 3 & 7 }

func answer(request []byte, received time.Time) []byte {
	const rootDelay, rootDispersion = 0, 1 << 16 / 1000 // a millisecond
	poll, clientsTime := request[2], request[40:48]
	packet := []byte{versionOf(request)<<3 | serverMode, stratum, poll, precision}
	packet = binary.BigEndian.AppendUint32(packet, rootDelay)
	packet = binary.BigEndian.AppendUint32(packet, rootDispersion)
	packet = append(packet, 127, 127, 1, 1)                 // the reference is the local clock,
	packet = appendTime(packet, received.Add(-time.Second)) // which was last set just now
	packet = append(packet, clientsTime...)
	packet = appendTime(packet, received)
	return appendTime(packet, time.Now())
}

// appendTime lets the seconds wrap in 2036, as the protocol does.
func appendTime(packet []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(packet, uint64(t.Unix()+unixEpoch)<<32|uint64(t.Nanosecond())<<32/1e9)
}
