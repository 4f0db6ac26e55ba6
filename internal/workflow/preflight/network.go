package preflight

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/wait"
)

// network is what this machine can learn about the site's network.
type network interface {
	// lookUp returns the addresses of a name on one DNS server.
	lookUp(ctx context.Context, resolver, name string) (addresses []string, err error)
	// linkTo returns the zero link for an address on none of this machine's subnets.
	linkTo(address netip.Addr) link
	// neighbour reports whether an address answers ARP or neighbour discovery.
	neighbour(ctx context.Context, address netip.Addr) presence
	// probePort opens a TCP connection, and closes it again.
	probePort(ctx context.Context, target netip.AddrPort) portState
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
	// pending means that the kernel is still probing.
	pending
)

type portState int

const (
	portUnknown portState = iota
	portOpen
	portClosed
	// hostUnreachable means that nothing answered ARP, here or at a router.
	hostUnreachable
)

// localNetwork is the real network.
type localNetwork struct{}

func (localNetwork) lookUp(ctx context.Context, resolver, name string) ([]string, error) {
	return queryDNS(ctx, net.JoinHostPort(resolver, "53"), name)
}

func (localNetwork) linkTo(address netip.Addr) link {
	interfaces, _ := net.Interfaces()
	return findLink(address, interfaces, (*net.Interface).Addrs)
}

func findLink(address netip.Addr, interfaces []net.Interface, addressesOf func(*net.Interface) ([]net.Addr, error)) (found link) {
	// A loopback or link-local address means something else to each machine.
	if !address.IsGlobalUnicast() {
		return link{}
	}
	for _, nic := range interfaces {
		subnets, _ := addressesOf(&nic)
		for _, each := range subnets {
			subnet, ok := each.(*net.IPNet)
			if !ok || !subnet.Contains(address.AsSlice()) {
				continue
			}
			if subnet.IP.Equal(address.AsSlice()) {
				return link{name: nic.Name, isSelf: true}
			}
			// Without a carrier nothing answers, whatever the site has.
			if nic.Flags&net.FlagRunning != 0 {
				found = link{name: nic.Name}
			}
		}
	}
	return found
}

// neighbour needs no privileges and no reply: any datagram makes the kernel probe, and its table shows the result.
func (localNetwork) neighbour(ctx context.Context, address netip.Addr) presence {
	const discardPort = 9
	// Linux waits 5 s before it doubts an old entry, and then probes for 3 s.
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
	if state == absent { // it had already failed, so our datagram went another way
		return unknown
	}
	for state == pending {
		if wait.Sleep(ctx, 50*time.Millisecond) != nil {
			return unknown
		}
		state = read()
	}
	return state
}

func (localNetwork) probePort(ctx context.Context, target netip.AddrPort) portState {
	start := time.Now()
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", target.String())
	if err != nil {
		return portStateOf(err, time.Since(start))
	}
	conn.Close()
	return portOpen
}

func portStateOf(dialErr error, elapsed time.Duration) portState {
	if kind, _ := netcause.Of(dialErr); kind == netcause.Refused {
		return portClosed
	}
	// A firewall gives the same error at once, where ARP takes seconds.
	if errors.Is(dialErr, syscall.EHOSTUNREACH) && elapsed >= time.Second {
		return hostUnreachable
	}
	return portUnknown
}
