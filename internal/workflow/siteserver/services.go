package siteserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/beevik/ntp"
	"github.com/miekg/dns"
	"golang.org/x/net/netutil"

	"github.com/bareboot/bareboot/internal/server/dnsserver"
	"github.com/bareboot/bareboot/internal/server/ntpserver"
	"github.com/bareboot/bareboot/internal/server/registry"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

// service is one that the site's settings ask for.
type service struct {
	Service
	// start returns a *listenError if the port cannot be had.
	start func() error
	// answers reports whether another program does the job there.
	answers func(context.Context) bool
}

const probeTimeout = 2 * time.Second

// Tests cannot have the usual ports.
var dnsPort, ntpPort uint16 = site.DNSPort, site.NTPPort

func (s *Server) services() (all []service) {
	server := s.spec.Server()
	add := func(name string, at netip.AddrPort, start func(netip.AddrPort) error, answers func(context.Context, netip.AddrPort) bool) {
		all = append(all, service{
			Service{name, at}, func() error { return start(at) }, func(ctx context.Context) bool { return answers(ctx, at) },
		})
	}
	if server.HasRegistry {
		add(config.ServiceRegistry, server.Registry, s.startRegistry, s.registryAnswers)
	}
	if server.HasDNS {
		add(config.ServiceDNS, netip.AddrPortFrom(server.Address, dnsPort), s.startDNS, s.dnsAnswers)
	}
	if server.HasNTP {
		add(config.ServiceNTP, netip.AddrPortFrom(server.Address, ntpPort), s.startNTP, ntpAnswers)
	}
	return all
}

// maxConnections is far above what 2000 nodes open at once, and below a usual limit of open files.
const maxConnections = 16384

func (s *Server) startRegistry(at netip.AddrPort) error {
	supplies := s.assets.Supplies
	if supplies.Bundle == nil {
		return s.assets.BundleErr
	}
	certificate, err := supplies.Registry.ServerCertificate(at.Addr(), s.spec.Server().RegistryName)
	if err != nil {
		return err
	}
	listener, err := listenTCP(at)
	if err != nil {
		return err
	}
	server := registry.New(supplies.Bundle, supplies.Registry.User, supplies.Registry.Password, s.assets.Logger)
	limited := netutil.LimitListener(listener, maxConnections)
	s.run(config.ServiceRegistry, func() error { return server.Serve(s.ctx, limited, certificate) }, func() {})
	if s.checksAhead {
		s.group.Go(func() { server.CheckAhead(s.ctx) })
	}
	return nil
}

// registryAnswers knows this directory's registry by its CA.
func (s *Server) registryAnswers(ctx context.Context, at netip.AddrPort) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.assets.Supplies.Registry.CA.Certificate))
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: probeTimeout}, Config: &tls.Config{RootCAs: roots}}
	connection, err := dialer.DialContext(ctx, "tcp", at.String())
	return err == nil && connection.Close() == nil
}

func (s *Server) startDNS(at netip.AddrPort) error {
	packets, err := listenUDP(at)
	if err != nil {
		return err
	}
	listener, err := listenTCP(at)
	if err != nil {
		packets.Close()
		return err
	}
	handler := dnsserver.New(dnsConfig(s.assets), s.assets.Logger)
	for server, socket := range map[*dns.Server]io.Closer{
		{Handler: handler, PacketConn: packets, UDPSize: dns.DefaultMsgSize}:          packets,
		{Handler: handler, Listener: netutil.LimitListener(listener, maxConnections)}: listener,
	} {
		s.run(config.ServiceDNS, server.ActivateAndServe, func() { socket.Close() })
	}
	s.group.Go(func() { s.followEdits(handler) })
	return nil
}

// dnsAnswers takes any server that has the cluster's first known name, such as a dnsmasq set up from site-files/.
func (s *Server) dnsAnswers(ctx context.Context, at netip.AddrPort) bool {
	for _, record := range dnsConfig(s.assets).Records {
		if len(record.Addresses) == 0 {
			continue
		}
		kind := dns.TypeAAAA
		if record.Addresses[0].Is4() {
			kind = dns.TypeA
		}
		client := dns.Client{Timeout: probeTimeout}
		reply, _, err := client.ExchangeContext(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(record.Name), kind), at.String())
		return err == nil && len(reply.Answer) > 0
	}
	return false
}

func (s *Server) startNTP(at netip.AddrPort) error {
	packets, err := listenUDP(at)
	if err == nil {
		s.run(config.ServiceNTP, func() error { return ntpserver.Serve(packets) }, func() { packets.Close() })
	}
	return err
}

func ntpAnswers(_ context.Context, at netip.AddrPort) bool {
	answer, err := ntp.QueryWithOptions(at.String(), ntp.QueryOptions{Timeout: probeTimeout})
	return err == nil && answer.Validate() == nil
}
