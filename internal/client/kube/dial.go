package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/util/netcause"
)

// These leave a request time to finish where DNS servers or firewalls drop packets.
const (
	lookupTimeout   = 2 * time.Second
	fallbackTimeout = 3 * time.Second
)

// dialer connects to the API by its name, or else at its known addresses. TLS is above it, and verifies the name either way.
type dialer struct {
	// name is the API's host. Any other is a proxy's.
	name   string
	lookup func(ctx context.Context, name string) ([]string, error)

	mutex     sync.Mutex
	addresses []netip.Addr
	// standIn is the address that last stood in for the name. It is invalid while DNS has the name.
	standIn netip.Addr
}

// FallBackOn sets the addresses that are tried when DNS does not resolve the API's name.
func (c *Client) FallBackOn(addresses []netip.Addr) {
	c.dialer.mutex.Lock()
	defer c.dialer.mutex.Unlock()
	c.dialer.addresses = addresses
}

// Fallback returns the API's name, and the address in use for it if DNS did not resolve it for the last connection.
func (c *Client) Fallback() (name string, address netip.Addr) {
	c.dialer.mutex.Lock()
	defer c.dialer.mutex.Unlock()
	return c.dialer.name, c.dialer.standIn
}

// fallbackError is the failure to connect at any known address.
type fallbackError struct {
	address netip.Addr
	cause   error
}

func (e fallbackError) Error() string {
	_, cause := netcause.Of(e.cause)
	return fmt.Sprintf("DNS does not resolve it, and at %s %s", e.address, cause)
}

func (e fallbackError) Unwrap() error { return e.cause }

func (d *dialer) dial(ctx context.Context, network, endpoint string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: 30 * time.Second}
	d.mutex.Lock()
	addresses, standIn := d.addresses, d.standIn
	d.mutex.Unlock()
	host, port, _ := net.SplitHostPort(endpoint)
	if host != d.name || len(addresses) == 0 {
		return plain.DialContext(ctx, network, endpoint)
	}
	limited, cancel := context.WithTimeout(ctx, lookupTimeout)
	found, _ := d.lookup(limited, host)
	isSlow := limited.Err() != nil
	cancel()
	if len(found) > 0 {
		d.setStandIn(netip.Addr{})
		return plain.DialContext(ctx, network, endpoint)
	}
	conn, address, err := dialAny(ctx, addresses, port)
	if err != nil && isSlow { // DNS may yet answer, with an address that this machine does reach
		conn, err := plain.DialContext(ctx, network, endpoint)
		if !errors.As(err, new(*net.DNSError)) {
			d.setStandIn(netip.Addr{})
			return conn, err
		}
	}
	if err == nil || !slices.Contains(addresses, standIn) {
		d.setStandIn(address)
	}
	return conn, err
}

func (d *dialer) setStandIn(address netip.Addr) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.standIn = address
}

// dialAny returns the first connection that is accepted, or else the failure at the first address.
func dialAny(ctx context.Context, addresses []netip.Addr, port string) (winner net.Conn, at netip.Addr, err error) {
	ctx, cancel := context.WithTimeout(ctx, fallbackTimeout)
	defer cancel()
	conns, errs := make([]net.Conn, len(addresses)), make([]error, len(addresses))
	var group sync.WaitGroup
	for i, address := range addresses {
		group.Go(func() {
			conns[i], errs[i] = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address.String(), port))
			if errs[i] == nil {
				cancel()
			}
		})
	}
	group.Wait()
	for i, conn := range conns {
		if conn != nil && winner == nil {
			winner, at = conn, addresses[i]
		} else if conn != nil {
			conn.Close()
		}
	}
	if winner == nil {
		return nil, addresses[0], fallbackError{addresses[0], errs[0]}
	}
	return winner, at, nil
}
