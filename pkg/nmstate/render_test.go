package nmstate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

// sections renders a document, and returns the lines of each section, joined by spaces, under "profile section".
func sections(t *testing.T, document string) map[string]string {
	state := nmstate.Parse([]byte(document))
	require.Empty(t, state.Problems())
	files, err := state.Keyfiles()
	require.NoError(t, err)
	found := map[string]string{}
	for _, file := range files {
		for section := range strings.SplitSeq(string(file.Data), "\n\n") {
			lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(section), "\n"), func(line string) bool {
				return strings.HasPrefix(line, "uuid=") || line == "dhcp-timeout=2147483647"
			})
			found[strings.TrimSuffix(file.Name, ".nmconnection")+" "+strings.Trim(lines[0], "[]")] = strings.Join(lines[1:], " ")
		}
	}
	return found
}

// The expected keys and values are those of nm-settings-keyfile(5).
var renderings = map[string]struct {
	document string
	want     map[string]string
}{
	"bond": {`
interfaces:
- {name: a, mac-address: 52-54-00-00-00-aa}
- {name: b, controller: bond0}
- name: bond0
  type: bond
  copy-mac-from: a
  mtu: 9000
  link-aggregation:
    mode: 4
    options: {lacp_rate: 1, miimon: 100, use_carrier: true, arp_missed_max: 2}
    ports-config: [{name: a, priority: 5}]`, map[string]string{
		"bond0 bond":     "lacp_rate=fast miimon=100 mode=802.3ad use_carrier=1",
		"bond0 ethernet": "cloned-mac-address=52:54:00:00:00:AA mtu=9000",
		"a bond-port":    "prio=5 queue-id=0",
		"b connection":   "autoconnect=true autoconnect-slaves=-1 id=b interface-name=b master=bond0 slave-type=bond type=802-3-ethernet",
		"b ipv4":         "",
	}},
	"bridge": {`
interfaces:
- {name: a}
- {name: b}
- name: br0
  type: linux-bridge
  bridge:
    options: {mac-ageing-time: 30, stp: {enabled: false}}
    port:
    - {name: a, stp-path-cost: 7, vlan: {mode: access, tag: 10}}
    - {name: b, vlan: {mode: trunk, tag: 20, enable-native: true, trunk-tags: [{id-range: {min: 30, max: 39}}, {id: 5}]}}`, map[string]string{
		"br0 bridge":    "ageing-time=30 stp=false vlan-filtering=true",
		"a bridge-port": "path-cost=7 vlans=10 pvid untagged",
		"b bridge-port": "vlans=5,20 pvid untagged,30-39",
	}},
	"VLAN, VRF and InfiniBand": {`
interfaces:
- {name: a, identifier: mac-address, mac-address: 5254000000aa, state: down, profile-name: uplink}
- {name: v, type: vlan, vlan: {base-iface: a, id: 7, protocol: 802.1ad, registration-protocol: mvrp, loose-binding: true}}
- {name: red, type: vrf, vrf: {route-table-id: 10, ports: [v]}}
- {name: ib0, type: infiniband, infiniband: {mode: connected}}
- {name: ib0.8001, type: infiniband, mtu: 2044, infiniband: {mode: datagram, base-iface: ib0, pkey: 0x8001}}`, map[string]string{
		"uplink connection":   "autoconnect=false autoconnect-slaves=-1 id=uplink type=802-3-ethernet",
		"uplink ethernet":     "mac-address=52:54:00:00:00:AA",
		"v vlan":              "flags=13 id=7 parent=a protocol=802.1ad",
		"v ipv4":              "method=disabled",
		"red vrf":             "table=10",
		"ib0 infiniband":      "transport-mode=connected",
		"ib0.8001 infiniband": "mtu=2044 p-key=32769 parent=ib0 transport-mode=datagram",
	}},
	"ethtool and SR-IOV": {`
interfaces:
- name: a
  accept-all-mac-addresses: true
  ethernet:
    auto-negotiation: false
    speed: 1000
    duplex: full
    sr-iov: {total-vfs: 2, vfs: [{id: 1, mac-address: 5254000000ab, trust: true, vlan-id: 9, qos: 3, vlan-proto: 802.1ad}]}
  ethtool:
    pause: {autoneg: false, rx: true}
    ring: {rx: 4096}
    coalesce: {adaptive-rx: true}
    feature: {rx-checksum: false, tso: true}`, map[string]string{
		"a ethernet": "accept-all-mac-addresses=1 auto-negotiate=false duplex=full speed=1000",
		"a sriov":    "total-vfs=2 vf.1=mac=52:54:00:00:00:AB trust=true vlans=9.3.ad",
		"a ethtool":  "coalesce-adaptive-rx=1 feature-rx=false feature-tso=true pause-autoneg=false pause-rx=true ring-rx=4096",
	}},
	"routes, rules and DNS": {routed, map[string]string{
		"a ipv4": "address0=192.0.2.5/24 dns=192.0.2.53 dns-priority=50 method=manual " +
			"route0=10.0.0.0/8,192.0.2.1,5 route0_options=table=100,weight=2,cwnd=9,lock-cwnd=true,src=192.0.2.5 " +
			"routing-rule0=priority 30000 from 192.0.2.0/24 iif a suppress_prefixlength 0 table 100 fwmark 1/255",
		"a ipv6": "addr-gen-mode=0 address0=2001:db8::5/64 dns=2001:db8::53 dns-priority=40 dns-search=a.example;b.example method=manual " +
			"routing-rule0=priority 9 from ::/0 type prohibit table 254",
		"lo ipv4": "address0=127.0.0.1/8 method=manual route0=198.51.100.1/32,,0 route0_options=table=254,type=blackhole",
	}},
	"canonical spellings": {`
interfaces:
- name: a
  ipv6: {enabled: true, dhcp: true, autoconf: true, dhcp-duid: LLT, token: "::0A:0.0.0.5", addr-gen-mode: EUI64}`, map[string]string{
		"a ipv6": "addr-gen-mode=0 dhcp-duid=llt dhcp-iaid=mac dhcp-send-hostname=true ignore-auto-dns=false ignore-auto-routes=false " +
			"method=auto never-default=false ra-timeout=2147483647 token=::a:0:5",
	}},
	"DHCP": {`
interfaces:
- name: a
  wait-ip: ipv4
  ipv4: {enabled: true, dhcp: true, auto-dns: false, dhcp-client-id: iaid+duid, dhcp-custom-hostname: a.example}
  ipv6: {enabled: true, dhcp: true, auto-gateway: false}
dns-resolver: {config: {options: [rotate]}}`, map[string]string{
		"a ipv4": "dhcp-client-id=duid dhcp-fqdn=a.example dhcp-send-hostname=true ignore-auto-dns=true ignore-auto-routes=false " +
			"may-fail=false method=auto never-default=false",
		"a ipv6": "addr-gen-mode=0 dhcp-duid=ll dhcp-iaid=mac dhcp-send-hostname=true dns-options=rotate dns-priority=40 " +
			"ignore-auto-dns=false ignore-auto-routes=false may-fail=true method=dhcp never-default=true ra-timeout=2147483647",
	}},
}

const routed = `
interfaces:
- name: a
  ipv6: {enabled: true, address: [{ip: "2001:db8::5", prefix-length: 64}]}
  ipv4: {Enabled: yes, address: [{ip: 192.0.2.5, prefix-length: "24"}]}
routes:
  config:
  - {destination: 10.1.2.3/8, next-hop-interface: a, next-hop-address: 192.0.2.1, metric: 5, table-id: 100, weight: 2, cwnd: 9, source: 192.0.2.5}
  - {destination: 198.51.100.1, route-type: blackhole}
  - {destination: 203.0.113.0/24, state: absent}
route-rules:
  config:
  - {ip-from: 192.0.2.0/24, route-table: 100, iif: a, fwmark: 1, fwmask: 255, suppress-prefix-length: 0}
  - {family: ipv6, priority: 9, action: prohibit}
dns-resolver: {config: {server: ["2001:db8::53", 192.0.2.53], search: [a.example, b.example]}}`

func TestRendering(t *testing.T) {
	for name, c := range renderings {
		t.Run(name, func(t *testing.T) {
			got := sections(t, c.document)
			for section, want := range c.want {
				assert.Equal(t, want, got[section], section)
			}
			assert.Equal(t, got, sections(t, string(nmstate.Parse([]byte(c.document)).JSON())))
		})
	}
}

func TestDescription(t *testing.T) {
	state := nmstate.Parse([]byte(routed))
	assert.Equal(t, "[{interfaces[0].ipv4.address[0] 192.0.2.5/24} {interfaces[0].ipv6.address[0] 2001:db8::5/64}]",
		fmt.Sprint(state.Interfaces()[0].Addresses))
	require.Len(t, state.Routes(), 2)
	assert.Equal(t, "{routes.config[0] 10.0.0.0/8 192.0.2.1 a 100}", fmt.Sprint(state.Routes()[0]))
	assert.Equal(t, []string{"2001:db8::53", "192.0.2.53"}, state.DNSServers())
	assert.Contains(t, string(state.JSON()), `"ipv4":{"address":[{"ip":"192.0.2.5","prefix-length":24}],"enabled":true}`)
}

func TestEachInvalidSettingIsReportedOnceAtItsPath(t *testing.T) {
	const dhcp = "interfaces: [{name: a, ipv4: {enabled: true, dhcp: true}, ipv6: {enabled: true, dhcp: true}}]\n"
	for document, path := range map[string]string{
		"[":               "",
		"a: b\n---\na: b": "",
		"interfaces: [{name: a, ipv6: {enabled: true, token: '1::1'}}]": "interfaces[0].ipv6.token",
		"interfaces: [{}]":                                                   "interfaces[0].name",
		"interfaces: [{name: a, vrf: {}}]":                                   "interfaces[0].vrf",
		"interfaces: [{name: a, controller: b}]":                             "interfaces[0].controller",
		"interfaces: [{name: a, copy-mac-from: b}]":                          "interfaces[0].copy-mac-from",
		"interfaces: [{name: a, wait-ip: ipv6}]":                             "interfaces[0].wait-ip",
		"interfaces: [{name: a, mtu: 1000, ipv6: {enabled: true}}]":          "interfaces[0].mtu",
		"interfaces: [{name: a, ethtool: {feature: {warp: true}}}]":          "interfaces[0].ethtool.feature.warp",
		"interfaces: [{name: a, ethernet: {sr-iov: {vfs: [{id: 0}]}}}]":      "interfaces[0].ethernet.sr-iov.vfs[0].id",
		"interfaces: [{name: sixteen-long-abc, type: dummy}]":                "interfaces[0].name",
		"interfaces: [{name: a}, {name: b, profile-name: a}]":                "interfaces[1].profile-name",
		"interfaces: [{name: a, type: vrf}]":                                 "interfaces[0].vrf.route-table-id",
		"interfaces: [{name: a, type: vlan, vlan: {id: 1, base-iface: a}}]":  "interfaces[0].vlan.base-iface",
		dhcp + "routes: {config: [{destination: x}]}":                        "routes.config[0].destination",
		dhcp + "routes: {config: [{destination: '::/0'}]}":                   "routes.config[0].next-hop-interface",
		dhcp + "route-rules: {config: [{ip-from: '::1', ip-to: 192.0.2.1}]}": "route-rules.config[0]",
		dhcp + "route-rules: {config: [{family: ipv4, fwmask: 1}]}":          "route-rules.config[0].fwmask",
		dhcp + "dns-resolver: {config: {server: ['::1', 192.0.2.1, '::2']}}": "dns-resolver.config.server[2]",
		dhcp + "dns-resolver: {config: {search: ['a b']}}":                   "dns-resolver.config",
	} {
		state := nmstate.Parse([]byte(document))
		_, err := state.Keyfiles()
		var problem nmstate.Problem
		require.ErrorAs(t, err, &problem, document)
		assert.Equal(t, []any{nmstate.Invalid, path, 1}, []any{problem.Kind, problem.Path, len(state.Problems())}, document)
	}
}
