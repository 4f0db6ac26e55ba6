package preflight

import (
	"context"
	"net"
	"net/netip"
	"time"
)

// network is what this machine can learn of the site.
type network interface {
	lookUp(ctx context.Context, resolver, name string) (addresses []string, err error)
	// linkTo returns the zero link for an address on none of this machine's subnets.
	linkTo(address netip.Addr) link
	// neighbour says whether an address answers ARP or neighbour discovery.
	neighbour(ctx context.Context, address netip.Addr) presence
}

// link is one of this machine's interfaces.
type link struct {
	name string
	// isSelf is set if the address that was asked for is the interface's own.
	isSelf bool
}

func (l link) absence() string {
	return "nothing has that address on this machine's subnet on " + l.name
}

type presence int

const (
	unknown presence = iota
	present
	absent
	// pending means that the kernel is still asking.
	pending
)

type ownNetwork struct{}

func (ownNetwork) linkTo(address netip.Addr) (found link) {
	// A loopback or link-local address means something else to each machine.
	if !address.IsGlobalUnicast() {
		return link{}
	}
	cards, _ := net.Interfaces()
	for _, card := range cards {
		subnets, _ := card.Addrs()
		for _, each := range subnets {
			subnet, ok := each.(*net.IPNet)
			switch {
			case !ok || !subnet.Contains(address.AsSlice()):
			case subnet.IP.Equal(address.AsSlice()):
				return link{name: card.Name, isSelf: true}
			// Without a carrier nothing answers, whatever the site has.
			case card.Flags&net.FlagRunning != 0:
				found = link{name: card.Name}
			}
		}
	}
	return found
}

// neighbour needs no privileges and no reply: any datagram makes the kernel ask, and its table shows the result.
func (ownNetwork) neighbour(ctx context.Context, address netip.Addr) presence {
	const discardPort = 9
	// Linux waits 5 s before it doubts an old entry, and then asks for 3 s.
	ctx, cancel := context.WithTimeout(ctx, 12*time.Second)
	defer cancel()
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, discardPort)))
	if err != nil {
		return unknown
	}
	defer conn.Close()
	if _, err := conn.Write([]byte{0}); err != nil {
		return unknown
	}
	return awaitNeighbour(ctx, func() presence { return readNeighbour(address) })
}

func awaitNeighbour(ctx context.Context, read func() presence) presence {
	state := read()
	if state == absent { // it failed before we asked, so our datagram went another way
		return unknown
	}
	for state == pending {
		select {
		case <-ctx.Done():
			return unknown
		case <-time.After(50 * time.Millisecond):
			state = read()
		}
	}
	return state
}
