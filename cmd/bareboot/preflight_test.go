package main

import (
	"encoding/binary"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/pkg/status"
)

func TestPreflight(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	outcomes := func(code int, flags ...string) map[string]string {
		var found struct{ Checks []status.Check }
		r.run("agent preflight -o json", flags...).exits(code).decode(&found)
		byName := map[string]string{}
		for _, check := range found.Checks {
			byName[check.ID+" "+strings.Fields(check.Subject)[0]] = string(check.Outcome)
		}
		return byName
	}
	assert.Subset(t, outcomes(0), map[string]string{
		"dns resolvers": "not checked", "ntp time": "not checked", "release-images release": "passed",
		"hardware master-0": "passed", "bmc-clock master-2": "passed",
	})

	r.bmcs[0].Change(func() {
		r.bmcs[0].System()["MemorySummary"], r.bmcs[0].Resources[bmctest.ManagerPath]["DateTime"] = object{"TotalSystemMemoryGiB": 8}, "2020-01-01T00:00:00Z"
		delete(r.bmcs[0].Resources[bmctest.ManagerPath], "VirtualMedia")
	})
	r.set("bmc.yaml", "hosts.1.password", "wrong")
	r.set("bmc.yaml", "hosts.2.address", "http://127.0.0.1:1")
	registry := releasetest.NewRegistry(t.TempDir())
	var lost atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if path.Base(request.URL.Path) == lost.Load() {
			http.NotFound(w, request)
		} else {
			registry.ServeHTTP(w, request)
		}
	}))
	pushed, err := releasetest.Release{Version: "4.20.2", ISOs: map[string]string{"x86_64": baseISO(t, "x86_64")}}.Push(server.Listener.Addr().String())
	require.NoError(t, err)
	lost.Store(strings.Split(pushed.Components["machine-os-images"], "@")[1])
	assert.Subset(t, outcomes(1, "--release", pushed.ByTag), map[string]string{
		"hardware master-0": "failed", "bmc-clock master-0": "warning", "bmc-media master-0": "failed",
		"bmc-login master-1": "failed", "bmc-login master-2": "not checked", "release-images release": "failed",
	})
	server.Close()
	assert.Equal(t, "not checked", outcomes(0, "--release", pushed.ByTag, "--skip-check", "hardware,bmc-media,bmc-login")["release-images the"])
	r.set("agent-config.yaml", "hosts.1.hostname", "master-0")
	r.run("agent preflight").exits(1).says("hosts[1].hostname", `"master-0"`)
	assert.Equal(t, []int{0, 0, 0}, r.counts(changes))
	r.hasNoSessions()
}

func TestPreflightAsksTheHostsOwnServers(t *testing.T) {
	t.Parallel()
	s, address := newSite(t, "single-node"), assistedtest.Address()
	socket, err := net.ListenPacket("udp", address+":53")
	if err != nil {
		t.Skipf("only root can run a fake DNS server: %v", err)
	}
	defer socket.Close()
	var hasWildcard atomic.Bool
	go func() {
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
			answer, asked := new(dns.Msg).SetReply(question), question.Question[0]
			if asked.Qtype == dns.TypeA && (hasWildcard.Load() || strings.HasPrefix(asked.Name, "api.") || strings.Contains(asked.Name, ".apps.")) {
				record, _ := dns.NewRR(asked.Name + " A " + address)
				answer.Answer = append(answer.Answer, record)
			}
			_ = w.WriteMsg(answer)
		}))
	}()
	clock, err := net.ListenPacket("udp", address+":123")
	require.NoError(t, err)
	defer clock.Close()
	go func() {
		for packet := make([]byte, 48); ; {
			_, client, err := clock.ReadFrom(packet)
			if err != nil {
				return
			}
			now := binary.BigEndian.AppendUint64(nil, uint64(time.Now().Unix()+2208988800)<<32)
			_, _ = clock.WriteTo(slices.Concat([]byte{4<<3 | 4, 2}, make([]byte, 14), now, packet[40:], now, now), client)
		}
	}()
	s.replace("install-config.yaml", "192.168.111.0/24", "127.0.0.0/8")
	for _, pair := range [][2]string{
		{"192.168.111.20", address}, {"- 192.168.111.1", "- " + address}, {"192.168.111.1", "127.0.0.1"}, {"length: 24", "length: 8"},
	} {
		s.replace("agent-config.yaml", pair[0], pair[1])
	}
	s.set("agent-config.yaml", "additionalNTPSources", []string{address})
	report := s.run("agent preflight --all").exits(1).stdout
	for _, pattern := range []string{
		`^Preflight: 2 failed`, `FAILED\n  dns: api-int\S+ on \S+\s+there is no such record\s+-> add one`,
		`of sno-0\s+something answers`, `(?s)PASSED.*dns: api\.sno.*\*\.apps.*no wildcard.*ntp: `,
	} {
		assert.Regexp(t, pattern, report)
	}
	hasWildcard.Store(true)
	assert.Regexp(t, `no wildcard.*\s+a wildcard answers`, s.run("agent preflight").exits(1).stdout)
}

func TestAWrongDiskHintStopsTheInstallBeforeAnyBoot(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.set("agent-config.yaml", "hosts.1.rootDeviceHints", object{"serialNumber": "firstSN0"})
	for _, command := range []string{"agent preflight", "agent create cluster --yes"} {
		result := r.run(command).exits(1)
		assert.Regexp(t, `Preflight: 1 failed.*\s+FAILED\s+bmc-disks: master-1\s+no disk fits serialNumber "firstSN0"\s+The BMC lists:\s+.*firstSN1`,
			result.stdout+result.stderr)
	}
	r.run("agent preflight --skip-check bmc-disks").exits(0)
	assert.Equal(t, []int{0, 0, 0}, r.counts(changes))
}
