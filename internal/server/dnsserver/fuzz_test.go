package dnsserver

import (
	"encoding/binary"
	"log/slog"
	"net"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

type recorder struct {
	dns.ResponseWriter
	reply []byte
	err   error
}

func (*recorder) RemoteAddr() net.Addr { return &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1024} }

func (r *recorder) WriteMsg(reply *dns.Msg) error {
	r.reply, r.err = reply.Pack()
	return r.err
}

// The server has no forwarders, so nothing is sent.
func FuzzServeDNS(f *testing.F) {
	for _, name := range []string{"API.lab.example.com.", "a.b.apps.lab.example.com.", "5.2.0.192.in-addr.arpa.", `a\.b.lab.example.com.`, "."} {
		packet, err := new(dns.Msg).SetQuestion(name, dns.TypeANY).SetEdns0(4096, true).Pack()
		require.NoError(f, err)
		f.Add(packet)
	}
	f.Add([]byte(headerOnly))
	server := New(cluster, slog.New(slog.DiscardHandler))
	f.Fuzz(func(t *testing.T, packet []byte) {
		// These are the library's steps before it calls a handler.
		query := new(dns.Msg)
		if query.Unpack(packet) != nil {
			return
		}
		var header dns.Header
		if _, err := binary.Decode(packet, binary.BigEndian, &header); err != nil || dns.DefaultMsgAcceptFunc(header) != dns.MsgAccept {
			return
		}
		w, reply := &recorder{}, new(dns.Msg)
		server.ServeDNS(w, query)
		require.NoError(t, w.err)
		require.NoError(t, reply.Unpack(w.reply))
		require.True(t, reply.Response && reply.Id == query.Id && len(w.reply) <= udpSize)
		for _, answer := range reply.Answer {
			require.Equal(t, query.Question[0].Name, answer.Header().Name)
		}
	})
}
