// Package dnsserver answers for the names of a cluster, and passes the rest on only where it is told to.
package dnsserver

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/bareboot/bareboot/internal/render/sitefiles"
)

// Config is what a server answers.
type Config struct {
	Domain     string
	Records    []sitefiles.Record
	Forwarders []netip.AddrPort
	// Networks may use the forwarders, as private addresses may. The rest of the world may not.
	Networks []netip.Prefix
}

// Server is a dns.Handler.
type Server struct {
	current atomic.Pointer[loaded]
	// forwarding has a slot for each query that waits for a forwarder. They run out if that sends queries back here.
	forwarding chan struct{}
	log        *slog.Logger
}

type loaded struct {
	Config
	zone *zone
}

const (
	maxForwarding  = 256
	forwardTimeout = 2 * time.Second
	// udpSize fits any path without fragments.
	udpSize = 1232
)

// New returns a server for a config.
func New(config Config, log *slog.Logger) *Server {
	s := &Server{forwarding: make(chan struct{}, maxForwarding), log: log}
	s.Load(config)
	return s
}

// Load replaces the config of a server that may be running.
func (s *Server) Load(config Config) {
	s.current.Store(&loaded{config, newZone(config.Domain, config.Records)})
}

// ServeDNS answers a query.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	// The library goes by the header's count, and passes on a query that ends before its question.
	if len(query.Question) != 1 {
		_ = w.WriteMsg(new(dns.Msg).SetRcodeFormatError(query))
		return
	}
	client, _ := netip.ParseAddrPort(w.RemoteAddr().String())
	network := w.RemoteAddr().Network()
	reply := s.reply(query, client.Addr().Unmap(), network)
	size := dns.MinMsgSize
	if options := query.IsEdns0(); options != nil {
		size = min(int(options.UDPSize()), udpSize)
		if reply.IsEdns0() == nil {
			reply.SetEdns0(udpSize, false)
		}
	}
	if network == "udp" {
		reply.Truncate(size)
	}
	question := query.Question[0]
	s.log.Debug(fmt.Sprintf("DNS: %s asks for %s of %s: %s",
		client.Addr(), dns.Type(question.Qtype), question.Name, dns.RcodeToString[reply.Rcode]))
	_ = w.WriteMsg(reply) // the client asks again
}

func (s *Server) reply(query *dns.Msg, client netip.Addr, network string) *dns.Msg {
	config, question := s.current.Load(), query.Question[0]
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = len(config.Forwarders) > 0 && config.isLocal(client)
	isLookup := query.Opcode == dns.OpcodeQuery && question.Qclass == dns.ClassINET &&
		question.Qtype != dns.TypeAXFR && question.Qtype != dns.TypeIXFR
	switch {
	case isLookup && config.zone.answer(reply, question):
	case !isLookup || !reply.RecursionAvailable:
		// Unlike "no such name", this has a host ask its next server.
		reply.Rcode = dns.RcodeRefused
	default:
		if forwarded := s.forward(query, config.Forwarders, network); forwarded != nil {
			return forwarded
		}
		reply.Rcode = dns.RcodeServerFailure
	}
	return reply
}

func (c Config) isLocal(client netip.Addr) bool {
	return client.IsPrivate() || client.IsLoopback() || client.IsLinkLocalUnicast() ||
		slices.ContainsFunc(c.Networks, func(network netip.Prefix) bool { return network.Contains(client) })
}

// forward returns nil if no forwarder answers.
func (s *Server) forward(query *dns.Msg, forwarders []netip.AddrPort, network string) (last *dns.Msg) {
	select {
	case s.forwarding <- struct{}{}:
		defer func() { <-s.forwarding }()
	default:
		return nil
	}
	client := dns.Client{Net: network, Timeout: forwardTimeout}
	for _, forwarder := range forwarders {
		reply, _, err := client.Exchange(query, forwarder.String())
		if err != nil {
			continue
		}
		if last = reply; reply.Rcode != dns.RcodeRefused && reply.Rcode != dns.RcodeServerFailure {
			break
		}
	}
	return last
}
