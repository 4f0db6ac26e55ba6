package preflight

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// readNeighbour returns the most hopeful of the kernel's entries for an address.
func readNeighbour(address netip.Addr) presence {
	table, err := syscall.NetlinkRIB(unix.RTM_GETNEIGH, unix.AF_UNSPEC)
	if err != nil {
		return unknown
	}
	messages, _ := syscall.ParseNetlinkMessage(table)
	var states uint16
	for _, message := range messages {
		var entry unix.NdMsg
		size, err := binary.Decode(message.Data, binary.NativeEndian, &entry)
		if err == nil && message.Header.Type == unix.RTM_NEWNEIGH && bytes.Equal(destinationIn(message.Data[size:]), address.AsSlice()) {
			states |= entry.State
		}
	}
	switch {
	case states&unix.NUD_REACHABLE != 0:
		return present
	case states&(unix.NUD_INCOMPLETE|unix.NUD_DELAY|unix.NUD_PROBE) != 0:
		return pending
	case states == unix.NUD_FAILED:
		return absent
	}
	return unknown
}

// destinationIn finds the address among an entry's attributes, which package syscall cannot parse.
func destinationIn(attributes []byte) []byte {
	for len(attributes) >= unix.SizeofRtAttr {
		size, kind := int(binary.NativeEndian.Uint16(attributes)), binary.NativeEndian.Uint16(attributes[2:])
		if size < unix.SizeofRtAttr || size > len(attributes) {
			return nil
		}
		if kind == unix.NDA_DST {
			return attributes[unix.SizeofRtAttr:size]
		}
		padded := (size + unix.RTA_ALIGNTO - 1) &^ (unix.RTA_ALIGNTO - 1)
		attributes = attributes[min(padded, len(attributes)):]
	}
	return nil
}
