package dnsserver

import (
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/site"
)

func record(name string, hasReverse bool, addresses ...string) sitefiles.Record {
	return sitefiles.Record{Name: name, HasReverse: hasReverse, Addresses: site.ParseAddresses(addresses)}
}

var cluster = Config{Domain: "lab.example.com", Records: []sitefiles.Record{
	record("api.lab.example.com", true, "192.0.2.5", "fd00::5"),
	record("api-int.lab.example.com", false, "192.0.2.5"),
	record("*.apps.lab.example.com", false, "192.0.2.6"),
	record("master-0.lab.example.com", true, "192.0.2.20"),
	record("dhcp-0.lab.example.com", true),
	record("rack1.example.org", true, "192.0.2.21"),
}}

func start(t *testing.T, config Config) netip.AddrPort {
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { packets.Close() })
	go func() { _ = dns.ActivateAndServe(nil, packets, New(config, slog.New(slog.DiscardHandler))) }()
	return netip.MustParseAddrPort(packets.LocalAddr().String())
}

// ask returns the reply's code, and the value of each answer.
func ask(t *testing.T, server netip.AddrPort, name string, kind uint16) string {
	reply, err := dns.Exchange(new(dns.Msg).SetQuestion(name+".", kind), server.String())
	require.NoError(t, err)
	text := dns.RcodeToString[reply.Rcode]
	for _, answer := range reply.Answer {
		assert.Equal(t, name+".", answer.Header().Name)
		text += " " + strings.TrimPrefix(answer.String(), answer.Header().String())
	}
	return text
}

func TestItAnswersForTheClusterAndRefusesTheRest(t *testing.T) {
	server := start(t, cluster)
	for _, c := range []struct {
		name string
		kind uint16
		want string
	}{
		{"API.Lab.example.com", dns.TypeA, "NOERROR 192.0.2.5"},
		{"api.lab.example.com", dns.TypeAAAA, "NOERROR fd00::5"},
		{"api-int.lab.example.com", dns.TypeAAAA, "NOERROR"},
		{"console.apps.lab.example.com", dns.TypeA, "NOERROR 192.0.2.6"},
		{"a.b.apps.lab.example.com", dns.TypeA, "NOERROR 192.0.2.6"},
		{"apps.lab.example.com", dns.TypeA, "NOERROR"},
		{"validatenowildcarddns.lab.example.com", dns.TypeA, "NXDOMAIN"},
		{"x.api.lab.example.com", dns.TypeA, "NXDOMAIN"},
		{"rack1.example.org", dns.TypeA, "NOERROR 192.0.2.21"},
		{"20.2.0.192.in-addr.arpa", dns.TypePTR, "NOERROR master-0.lab.example.com."},
		{"5.2.0.192.in-addr.arpa", dns.TypePTR, "NOERROR api.lab.example.com."},
		{"5." + strings.Repeat("0.", 29) + "d.f.ip6.arpa", dns.TypePTR, "NOERROR api.lab.example.com."},
		{"99.2.0.192.in-addr.arpa", dns.TypePTR, "REFUSED"},
		{"dhcp-0.lab.example.com", dns.TypeA, "REFUSED"},
		{"quay.io", dns.TypeA, "REFUSED"},
		{"xlab.example.com", dns.TypeA, "REFUSED"},
		{"lab.example.com", dns.TypeAXFR, "REFUSED"},
	} {
		assert.Equal(t, c.want, ask(t, server, c.name, c.kind), c.name)
	}
}

func TestItForwardsOnlyWhatItDoesNotKnow(t *testing.T) {
	refusing := start(t, Config{Domain: "other.test"})
	upstream := start(t, Config{Domain: "example.com", Records: []sitefiles.Record{record("*.example.com", false, "192.0.2.99")}})
	config := Config{Domain: cluster.Domain, Forwarders: []netip.AddrPort{refusing, upstream}, Records: []sitefiles.Record{
		record("master-0.lab.example.com", true, "192.0.2.20"), record("api.lab.example.com", true), record("*.apps.lab.example.com", false),
	}}
	server := start(t, config)
	for name, want := range map[string]string{
		"www.example.com": "NOERROR 192.0.2.99", "api.lab.example.com": "NOERROR 192.0.2.99", "x.apps.lab.example.com": "NOERROR 192.0.2.99",
		"master-0.lab.example.com": "NOERROR 192.0.2.20", "validatenowildcarddns.lab.example.com": "NXDOMAIN",
	} {
		assert.Equal(t, want, ask(t, server, name, dns.TypeA), name)
	}

	query, handler := new(dns.Msg).SetQuestion("www.example.com.", dns.TypeA), New(config, nil)
	stranger := netip.MustParseAddr("198.51.100.7")
	assert.Equal(t, dns.RcodeRefused, handler.reply(query, stranger, "udp").Rcode)
	config.Networks = []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}
	handler.Load(config)
	assert.Equal(t, dns.RcodeSuccess, handler.reply(query, stranger, "udp").Rcode)

	config.Forwarders = []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:1")}
	assert.Equal(t, "SERVFAIL", ask(t, start(t, config), "www.example.com", dns.TypeA))
}

// headerOnly announces a question, and has none.
const headerOnly = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"

func TestAQueryThatIsCutShortIsAnswered(t *testing.T) {
	connection, err := dns.Dial("udp", start(t, cluster).String())
	require.NoError(t, err)
	defer connection.Close()
	_, err = connection.Write([]byte(headerOnly))
	require.NoError(t, err)
	reply, err := connection.ReadMsg()
	require.NoError(t, err)
	assert.Equal(t, dns.RcodeFormatError, reply.Rcode)
}
