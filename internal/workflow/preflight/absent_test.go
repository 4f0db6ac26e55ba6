package preflight

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// The site of these tests. No test sends to it, except in a network namespace with no way out.
const (
	self       = "198.51.100.1"
	closed     = "198.51.100.2" // answers ARP, and refuses port 53
	mute       = "198.51.100.3" // answers ARP, and nothing else
	dead       = "198.51.100.4"
	alsoDead   = "198.51.100.5"
	working    = "198.51.100.6"
	refusing   = "198.51.100.7" // answers DNS with an error
	unsure     = "198.51.100.8"
	flaky      = "198.51.100.9" // answers some questions, and refuses others
	hostIP     = "198.51.100.20"
	rendezvous = "198.51.100.21"
	vip        = "198.51.100.22"
	remote     = "203.0.113.1"
)

// fakeNetwork is that site.
type fakeNetwork struct {
	// ports has the state of some ports, and otherPorts that of the rest.
	ports      map[uint16]portState
	otherPorts portState
}

func (f fakeNetwork) probePort(_ context.Context, target netip.AddrPort) portState {
	if state, ok := f.ports[target.Port()]; ok {
		return state
	}
	return f.otherPorts
}

func (fakeNetwork) lookUp(_ context.Context, resolver, name string) ([]string, error) {
	switch {
	case resolver == working && strings.HasPrefix(name, "validate"):
		return nil, nil
	case resolver == working, resolver == flaky && strings.HasPrefix(name, "api."):
		return []string{vip}, nil
	case resolver == refusing:
		return nil, errors.New("the server answers this machine with REFUSED")
	case resolver == closed, resolver == self, resolver == remote, resolver == flaky:
		return nil, errPortClosed
	}
	return nil, errNoAnswer
}

func (fakeNetwork) linkTo(address netip.Addr) link {
	if address.String() == remote {
		return link{}
	}
	return link{name: "eth0", isSelf: address.String() == self}
}

func (fakeNetwork) neighbour(_ context.Context, address netip.Addr) presence {
	switch address.String() {
	case closed, mute, working, refusing, flaky:
		return present
	case unsure:
		return unknown
	}
	return absent
}

// hostConfig lists addresses with spaces between them. A gateway may be "on-link", or have a destination before "=".
type hostConfig struct {
	dns, gateways string
	hasDHCP       bool
}

func (h hostConfig) yaml(number int) string {
	var routes []string
	for gateway := range strings.FieldsSeq(h.gateways) {
		destination := "0.0.0.0/0"
		if strings.Contains(gateway, ":") {
			destination = "::/0"
		}
		if before, after, ok := strings.Cut(gateway, "="); ok {
			destination, gateway = before, after
		}
		routes = append(routes, fmt.Sprintf("{destination: %q, next-hop-interface: eth0, next-hop-address: %q}",
			destination, strings.Replace(gateway, "on-link", "0.0.0.0", 1)))
	}
	return fmt.Sprintf(`
- hostname: host-%d
  networkConfig:
    interfaces:
    - name: eth0
      type: ethernet
      ipv4: {enabled: true, address: [{ip: %s, prefix-length: 24}]}
      ipv6: {enabled: true, address: [{ip: "2001:db8::20", prefix-length: 64}]}
    - {name: eth1, type: ethernet, ipv4: {enabled: %t, dhcp: %[3]t}}
    dns-resolver: {config: {server: [%s]}}
    routes: {config: [%s]}`, number, hostIP, h.hasDHCP, strings.Join(strings.Fields(h.dns), ", "), strings.Join(routes, ", "))
}

// outcomes returns, for each address that is checked, the outcome of its first row.
func outcomes(t *testing.T, through network, hosts ...hostConfig) (map[string]status.Outcome, []status.Check) {
	agent := "rendezvousIP: " + rendezvous + "\nhosts:"
	for i, host := range hosts {
		agent += host.yaml(i)
	}
	install := fmt.Sprintf("{metadata: {name: c}, baseDomain: example.com, platform: {baremetal: {apiVIPs: [%s]}}}", vip)
	files := fstest.MapFS{config.InstallConfigFile: {Data: []byte(install)}, config.AgentConfigFile: {Data: []byte(agent)}}
	spec, err := site.Load(files, assetdir.Generated{}).Spec()
	require.NoError(t, err)
	c := newChecker(spec, through)
	checks := runProbes(t, c, c.checkDNS, c.checkGateways)
	found := map[string]status.Outcome{}
	for _, check := range checks {
		address := check.Subject[strings.LastIndex(check.Subject, " ")+1:]
		if found[address] == "" && address != "DHCP" {
			found[address] = check.Outcome
		}
	}
	return found, checks
}

type want = map[string]status.Outcome

const (
	passed     = status.CheckPassed
	warning    = status.CheckWarning
	failed     = status.CheckFailed
	notChecked = status.NotChecked
)

func TestAbsentServers(t *testing.T) {
	for _, c := range []struct {
		host hostConfig
		want want
	}{
		{hostConfig{dns: working}, want{working: passed}},
		{hostConfig{dns: dead}, want{dead: failed}},
		{hostConfig{dns: closed}, want{closed: failed}},
		{hostConfig{dns: self}, want{self: failed}},
		{hostConfig{dns: mute}, want{mute: notChecked}},
		{hostConfig{dns: unsure}, want{unsure: notChecked}},
		{hostConfig{dns: refusing}, want{refusing: notChecked}},
		{hostConfig{dns: flaky}, want{flaky: passed}},
		{hostConfig{dns: remote}, want{remote: notChecked}},
		{hostConfig{dns: hostIP}, want{hostIP: notChecked}},
		{hostConfig{dns: rendezvous}, want{rendezvous: notChecked}},
		{hostConfig{dns: vip}, want{vip: notChecked}},
		{hostConfig{dns: dead + " " + working}, want{dead: warning, working: passed}},
		{hostConfig{dns: dead + " " + remote}, want{dead: warning, remote: notChecked}},
		{hostConfig{dns: dead + " " + closed}, want{dead: failed, closed: failed}},
		{hostConfig{dns: dead, hasDHCP: true}, want{dead: warning}},
		{hostConfig{gateways: mute}, want{mute: passed}},
		{hostConfig{gateways: self}, want{self: passed}},
		{hostConfig{gateways: dead}, want{dead: failed}},
		{hostConfig{gateways: unsure}, want{unsure: notChecked}},
		{hostConfig{gateways: remote}, want{remote: notChecked}},
		{hostConfig{gateways: vip}, want{vip: notChecked}},
		{hostConfig{gateways: dead + " " + mute}, want{dead: warning, mute: passed}},
		{hostConfig{gateways: dead + " on-link"}, want{dead: warning}},
		{hostConfig{gateways: dead, hasDHCP: true}, want{dead: warning}},
		{hostConfig{gateways: "10.0.0.0/8=" + dead}, want{dead: warning}},
		{hostConfig{gateways: dead + " 10.0.0.0/8=" + mute}, want{dead: failed, mute: passed}},
	} {
		found, _ := outcomes(t, fakeNetwork{}, c.host)
		assert.Equal(t, c.want, found, "%+v", c.host)
	}
}

func TestOneStrandedHostFailsThePreflight(t *testing.T) {
	found, checks := outcomes(t, fakeNetwork{}, hostConfig{dns: dead + " " + alsoDead + " " + working}, hostConfig{dns: dead})
	assert.Equal(t, want{dead: failed, alsoDead: warning, working: passed}, found)
	assert.Contains(t, checks[0].Detail, "leaves host-1 with no DNS server")
	assert.ErrorContains(t, Failure(checks), "Options.SkipChecks=dns")
}

func TestManyStrandedHostsAreCounted(t *testing.T) {
	host := hostConfig{dns: working, gateways: dead}
	_, checks := outcomes(t, fakeNetwork{}, host, host, host, host, host)
	assert.Equal(t, status.Check{
		ID: "gateway", Subject: "gateway " + dead, Outcome: failed,
		Detail: "nothing has that address on this machine's subnet on eth0, which leaves host-0, host-1, host-2 and 2 more with no gateway",
		Remedy: "start it, or correct its address in the hosts' networkConfig",
	}, checks[len(checks)-1])
}
