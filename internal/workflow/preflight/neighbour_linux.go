package preflight

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// readNeighbour looks up an address in the kernel's neighbour table.
func readNeighbour(address netip.Addr) presence {
	table, err := syscall.NetlinkRIB(unix.RTM_GETNEIGH, unix.AF_UNSPEC)
	if err != nil {
		return unknown
	}
	messages, _ := syscall.ParseNetlinkMessage(table)
	return presenceIn(messages, address)
}

// presenceIn returns the best state among an address's entries, of which each interface may have one.
func presenceIn(table []syscall.NetlinkMessage, address netip.Addr) presence {
	var states uint16
	for _, message := range table {
		var entry unix.NdMsg
		size, err := binary.Decode(message.Data, binary.NativeEndian, &entry)
		if err != nil || message.Header.Type != unix.RTM_NEWNEIGH {
			continue
		}
		if bytes.Equal(destinationIn(message.Data[size:]), address.AsSlice()) {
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
		size := int(binary.NativeEndian.Uint16(attributes))
		kind := binary.NativeEndian.Uint16(attributes[2:])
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
