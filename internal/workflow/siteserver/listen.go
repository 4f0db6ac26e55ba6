package siteserver

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/pkg/config"
)

// listenError is a port that cannot be had.
type listenError struct {
	protocol string
	cause    error
}

func (e *listenError) Error() string { return e.cause.Error() }

func (e *listenError) Unwrap() error { return e.cause }

func listenTCP(at netip.AddrPort) (net.Listener, error) {
	listener, err := net.Listen("tcp", at.String())
	if err != nil {
		return nil, &listenError{"TCP", err}
	}
	return listener, nil
}

func listenUDP(at netip.AddrPort) (net.PacketConn, error) {
	packets, err := net.ListenPacket("udp", at.String())
	if err != nil {
		return nil, &listenError{"UDP", err}
	}
	return packets, nil
}

// usualOwners are the programs that tend to have a service's port.
var usualOwners = map[string]string{
	config.ServiceRegistry: "another directory's bareboot, or a registry; stop it, or set siteServer.registryPort",
	config.ServiceDNS:      "dnsmasq or named; keep it off this address, or give it the records of `bareboot agent create site-files`",
	config.ServiceNTP:      "chronyd or ntpd; stop it, or give it the chrony.conf of `bareboot agent create site-files`",
}

// explain adds the remedy to a listenError.
func explain(service Service, err error) error {
	failure, ok := errors.AsType[*listenError](err)
	if !ok {
		return err
	}
	what := fmt.Sprintf("cannot serve %s on %s port %d of %s",
		service.Name, failure.protocol, service.Address.Port(), service.Address.Addr())
	switch {
	case netcause.IsAddressInUse(err):
		return hint.Errorf("%s: another program has that port", what).WithHint("it is often %s", usualOwners[service.Name])
	case netcause.IsAddressNotLocal(err):
		return hint.Errorf("%s: this machine does not have that address, and nothing answers there", what).
			WithHint("add it to an interface, or run `bareboot site serve` on the machine that has it, or correct siteServer.address")
	case errors.Is(err, fs.ErrPermission):
		program, _ := os.Executable()
		return hint.Errorf("%s: this user may not open that port", what).
			WithHint("on Linux, allow it with `sudo setcap cap_net_bind_service=+ep %s`; or run every command as root", program)
	}
	return fmt.Errorf("%s: %w", what, err)
}
