package preflight

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/nmstate"
	"github.com/bareboot/bareboot/pkg/status"
)

// serveUDP answers each datagram on a loopback port, until the test ends.
func serveUDP(t *testing.T, reply func(request []byte) []byte) (address string) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		for packet := make([]byte, 512); ; {
			size, client, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(reply(packet[:size]), client)
		}
	}()
	return socket.LocalAddr().String()
}

// closedUDPPort returns a loopback address that was just given up.
func closedUDPPort(t *testing.T) string {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer socket.Close()
	return socket.LocalAddr().String()
}

// serveDNS serves names under c.example.com. The zone has, for a key such as "api A", an address or an error code.
func serveDNS(t *testing.T, zone map[string]string) (address string) {
	return serveUDP(t, func(packet []byte) []byte {
		var request dns.Msg
		assert.NoError(t, request.Unpack(packet))
		question, answer := request.Question[0], new(dns.Msg).SetReply(&request)
		recordType := dns.TypeToString[question.Qtype]
		value := zone[strings.TrimSuffix(question.Name, ".c.example.com.")+" "+recordType]
		if code, isError := dns.StringToRcode[value]; isError {
			answer.Rcode = code
		} else if value != "" {
			alias, _ := dns.NewRR(question.Name + " CNAME lb.example.com.")
			record, _ := dns.NewRR("lb.example.com. " + recordType + " " + value)
			answer.Answer = []dns.RR{alias, record}
		}
		reply, err := answer.Pack()
		assert.NoError(t, err)
		return reply
	})
}

// loopbackDNS sends the queries for every resolver to one server.
type loopbackDNS struct {
	fakeNetwork
	server string
}

func (n loopbackDNS) lookUp(ctx context.Context, _, name string) ([]string, error) {
	return queryDNS(ctx, n.server, name)
}

func addresses(texts ...string) []netip.Addr { return site.ParseAddresses(texts) }

func TestDNSRecords(t *testing.T) {
	const apps = "console-openshift-console.apps"
	for _, test := range []struct {
		name    string
		hasVIPs bool
		zone    map[string]string
		// want is for api, api-int, *.apps and the wildcard.
		want []string
	}{
		{
			"the VIPs", true, map[string]string{"api A": "192.0.2.5", "api AAAA": "2001:db8::5", "api-int A": "NXDOMAIN", apps + " A": "192.0.2.6"},
			[]string{
				"passed: it resolves to 192.0.2.5, 2001:db8::5", "passed: there is no record, and a cluster with VIPs needs none",
				"passed: it resolves to 192.0.2.6", "passed: there is none",
			},
		},
		{
			"wrong addresses", true, map[string]string{"api-int A": "192.0.2.6", apps + " A": "192.0.2.5", "validatenowildcarddns A": "192.0.2.7"},
			[]string{
				"failed: there is no such record | add one for 192.0.2.5;", "failed: it resolves to 192.0.2.6 | point it to 192.0.2.5",
				"failed: it resolves to 192.0.2.5 | point it to 192.0.2.6", "failed: a wildcard answers with 192.0.2.7 | remove it",
			},
		},
		{
			"no VIPs", false, map[string]string{"api A": "192.0.2.9", "api AAAA": "SERVFAIL", apps + " A": "REFUSED"},
			[]string{
				"passed: it resolves to 192.0.2.9", "failed: there is no such record | add one for the address of the API",
				"not checked: the server answers this machine with REFUSED | query that server from the hosts' network", "passed: there is none",
			},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			spec := specWithResolver()
			if test.hasVIPs {
				spec.Cluster.APIVIPs = addresses("192.0.2.5")
				spec.Cluster.IngressVIPs = addresses("192.0.2.6")
			}
			c := newChecker(spec, loopbackDNS{server: serveDNS(t, test.zone)})
			checks := runProbes(t, c, c.checkDNS)
			require.Len(t, checks, 4)
			for i, label := range []string{"api", "api-int", "*.apps", "no wildcard *"} {
				assert.Equal(t, label+".c.example.com on "+working, checks[i].Subject)
				assertCheck(t, test.want[i], checks[i])
			}
		})
	}
}

func TestAServerMayDeclineOnlyIPv4(t *testing.T) {
	server := serveDNS(t, map[string]string{"api A": "REFUSED", "api AAAA": "2001:db8::5"})
	found, err := queryDNS(t.Context(), server, "api.c.example.com")
	require.NoError(t, err)
	assert.Equal(t, []string{"2001:db8::5"}, found)
}

func specWithResolver() site.Spec {
	return site.Spec{
		Cluster: site.Cluster{Name: "c", BaseDomain: "example.com"},
		Hosts:   []site.Host{{Name: "a", Network: nmstate.Parse([]byte(`{"dns-resolver": {"config": {"server": ["` + working + `"]}}}`))}},
	}
}

func TestDNSServerWithoutAnAnswer(t *testing.T) {
	c := newChecker(specWithResolver(), loopbackDNS{server: closedUDPPort(t)})
	checks := runProbes(t, c, c.checkDNS)
	require.Len(t, checks, 1)
	assertCheck(t, "failed: nothing listens on its port 53, which leaves a with no DNS server", checks[0])

	_, err := queryDNS(t.Context(), serveUDP(t, func([]byte) []byte { return []byte("?") }), "example.com")
	assert.ErrorIs(t, err, errNoAnswer)
	assert.NotErrorIs(t, err, errPortClosed)
}

func serveNTP(t *testing.T, stratum byte, offset time.Duration) (address string) {
	const version4Server, secondsFrom1900To1970 = 4<<3 | 4, 2208988800
	return serveUDP(t, func(request []byte) []byte {
		now := binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(offset).Unix()+secondsFrom1900To1970)<<32)
		return slices.Concat([]byte{version4Server, stratum}, make([]byte, 14), now, request[40:48], now, now)
	})
}

func TestNTP(t *testing.T) {
	for want, source := range map[string]string{
		"passed: it serves the time, at stratum 2":                                serveNTP(t, 2, 3*time.Minute),
		"warning: its time differs from this machine's by 5m":                     serveNTP(t, 2, -5*time.Minute-30*time.Second),
		"failed: its time cannot be used":                                         serveNTP(t, 16, 0),
		"not checked: it does not answer this machine: the connection is refused": closedUDPPort(t),
	} {
		c := newChecker(site.Spec{Live: site.LiveSystem{NTPSources: []string{source}}}, fakeNetwork{})
		checks := runProbes(t, c, c.ntpProbes()...)
		require.Len(t, checks, 1)
		assert.Equal(t, source, checks[0].Subject)
		assertCheck(t, want, checks[0])
	}
}

func TestAddressInUse(t *testing.T) {
	one := func(port uint16, state portState) fakeNetwork {
		return fakeNetwork{ports: map[uint16]portState{port: state}, otherPorts: hostUnreachable}
	}
	for _, test := range []struct {
		address string
		network fakeNetwork
		want    string
	}{
		{vip, one(22, hostUnreachable), "passed: nothing on the network has it"},
		{remote, one(22, hostUnreachable), "not checked: nothing answers"},
		{vip, one(443, portUnknown), "not checked: nothing answers"},
		{vip, one(22, portOpen), "failed: something answers there"},
		{remote, one(6443, portClosed), "failed: something answers there"},
		{vip, one(6443, portOpen), "failed: a cluster is running there"},
		{vip, one(10250, portOpen), "failed: a cluster is running there"},
	} {
		c := newChecker(site.Spec{Cluster: site.Cluster{APIVIPs: addresses(test.address)}}, test.network)
		checks := runProbes(t, c, c.addressProbes()...)
		require.Len(t, checks, 1)
		assert.Equal(t, "VIP "+test.address, checks[0].Subject)
		assertCheck(t, test.want, checks[0])
	}
}

func TestAddressesThatMayBeInUse(t *testing.T) {
	spec := site.Spec{
		Cluster: site.Cluster{APIVIPs: addresses(vip), HasUserLoadBalancer: true},
		Hosts:   []site.Host{{Name: "a", Network: &nmstate.State{}, Addresses: addresses(hostIP)}},
	}
	c := newChecker(spec, fakeNetwork{otherPorts: portOpen})
	c.SkipChecks = []string{"dns", "ntp", "release-images", "bmc-login"}
	subjectsOf := func(checks []status.Check) (subjects []string) {
		for _, check := range checks {
			subjects = append(subjects, check.Subject)
		}
		return subjects
	}
	assert.Equal(t, []string{hostIP + " of a"}, subjectsOf(runProbes(t, c, c.probes(false)...)), "a user's load balancer has the VIPs")
	assert.Empty(t, runProbes(t, c, c.probes(true)...), "launched hosts have their addresses")
}
