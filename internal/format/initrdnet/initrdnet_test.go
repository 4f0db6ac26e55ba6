package initrdnet_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/initrdnet"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

var macs = map[string]string{"a": "52:54:00:00:00:0a", "b": "52:54:00:00:00:0b"}

const (
	static  = "ipv4: {enabled: true, address: [{ip: 192.0.2.20, prefix-length: 24}]}"
	storage = "ipv4: {enabled: true, address: [{ip: 203.0.113.20, prefix-length: 24}]}"
	nics    = "{name: a, type: ethernet}, {name: b, type: ethernet}"
	dns     = "\ndns-resolver: {config: {server: [192.0.2.53]}}"
)

func via(link string) string {
	return "\nroutes: {config: [{destination: 0.0.0.0/0, next-hop-address: 192.0.2.1, next-hop-interface: " + link + "}]}"
}

// Each has the arguments, and the lines that NetworkManager's own generator must make of them, by profile.
var networks = []struct {
	name, network, peer, arguments string
	profiles                       map[string]string
}{
	{
		"a NIC, and not the storage network", "interfaces: [{name: a, type: ethernet, mtu: 1400, " + static + "}, {name: b, type: ethernet, " + storage + "}]" + via("a") + dns,
		"198.51.100.9", "ip=192.0.2.20::192.0.2.1:255.255.255.0::52-54-00-00-00-0a:none:1400 nameserver=192.0.2.53",
		map[string]string{"52:54:00:00:00:0A": "mac-address=52:54:00:00:00:0A mtu=1400 address1=192.0.2.20/24,192.0.2.1 dns=192.0.2.53; method=manual"},
	},
	{
		"a name may be on any subnet", "interfaces: [{name: a, type: ethernet, " + static + "}, {name: b, type: ethernet, " + storage + "}]" + via("a"),
		"tang.example.com", "ip=192.0.2.20::192.0.2.1:255.255.255.0::52-54-00-00-00-0a:none ip=203.0.113.20:::255.255.255.0::52-54-00-00-00-0b:none",
		map[string]string{"52:54:00:00:00:0A": "address1=192.0.2.20/24,192.0.2.1", "52:54:00:00:00:0B": "address1=203.0.113.20/24"},
	},
	{
		"a VLAN on a bond", "interfaces: [" + nics + ", {name: bond0, type: bond, link-aggregation: {mode: 802.3ad, port: [a, b], " +
			"options: {miimon: 140, lacp_rate: fast}}}, {name: bond0.100, type: vlan, vlan: {base-iface: bond0, id: 100}, " + static + "}]" + via("bond0.100"),
		"198.51.100.9", "bond=bond0:52-54-00-00-00-0a,52-54-00-00-00-0b:mode=802.3ad,miimon=140,lacp_rate=fast vlan=bond0.100:bond0 " +
			"ip=192.0.2.20::192.0.2.1:255.255.255.0::bond0.100:none",
		map[string]string{
			"bond0": "type=bond mode=802.3ad miimon=140 lacp_rate=fast method=disabled", "bond0.100": "id=100 parent=bond0 address1=192.0.2.20/24,192.0.2.1",
			"52:54:00:00:00:0A": "slave-type=bond mac-address=52:54:00:00:00:0A", "52:54:00:00:00:0B": "slave-type=bond mac-address=52:54:00:00:00:0B",
		},
	},
	{
		"DHCP on a VLAN of a NIC", "interfaces: [{name: a, type: ethernet}, {name: a.7, type: vlan, vlan: {base-iface: a, id: 7}, ipv4: {enabled: true, dhcp: true}}]",
		"198.51.100.9", "vlan=a.7:{52:54:00:00:00:0a} ip=a.7:dhcp",
		map[string]string{"a.7": "id=7 parent=eno1 method=auto", "eno1": "method=disabled"},
	},
	{
		"both families and a route", "interfaces: [{name: a, type: ethernet, " + static + `, ipv6: {enabled: true, address: [{ip: "2001:db8::20", prefix-length: 64}]}}]
routes: {config: [{destination: "::/0", next-hop-address: "2001:db8::1", next-hop-interface: a},
  {destination: "2001:db8:9::/48", next-hop-address: "2001:db8::2", next-hop-interface: a},
  {destination: 198.51.100.0/24, next-hop-address: 192.0.2.2, next-hop-interface: a}]}
dns-resolver: {config: {server: ["2001:db8::53"]}}`,
		"2001:db8:9::9", "ip=192.0.2.20:::255.255.255.0::52-54-00-00-00-0a:none ip=[2001:db8::20]::[2001:db8::1]:64::52-54-00-00-00-0a:none " +
			"rd.route=[2001:db8:9::/48]:[2001:db8::2]:52-54-00-00-00-0a rd.route=198.51.100.0/24:192.0.2.2:52-54-00-00-00-0a nameserver=[2001:db8::53]",
		map[string]string{"52:54:00:00:00:0A": "address1=192.0.2.20/24 address1=2001:db8::20/64,2001:db8::1 route1=2001:db8:9::/48,2001:db8::2 " +
			"route1=198.51.100.0/24,192.0.2.2 dns=2001:db8::53; !method=disabled"},
	},
	{
		"a bridge that Tang is not behind", "interfaces: [{name: a, type: ethernet, " + static + "}, {name: br0, type: linux-bridge, bridge: {port: [{name: b}]}, " + storage + "}]" + via("a"),
		"tang.example.com", "ip=192.0.2.20::192.0.2.1:255.255.255.0::52-54-00-00-00-0a:none", map[string]string{"52:54:00:00:00:0A": "method=manual"},
	},
}

func TestArguments(t *testing.T) {
	for _, each := range networks {
		arguments, err := initrdnet.Arguments(nmstate.Parse([]byte(each.network)), macs, []string{each.peer})
		require.NoError(t, err, each.name)
		assert.Equal(t, each.arguments, strings.Join(arguments, " "), each.name)
	}
}

func TestNetworkManagerReadsTheArguments(t *testing.T) {
	generator := testenv.Program(t, "/usr/lib/NetworkManager/nm-initrd-generator")
	for _, each := range networks {
		dir := t.TempDir()
		line := []string{"--connections-dir=" + dir, "--initrd-data-dir=" + t.TempDir(), "--run-config-dir=" + t.TempDir(), "--", "rd.neednet=1"}
		output, err := exec.Command(generator, append(line, strings.Fields(initrdnet.RealName.ReplaceAllString(each.arguments, "eno1"))...)...).CombinedOutput()
		require.NoError(t, err)
		assert.Empty(t, string(output), each.name)
		made, _ := filepath.Glob(dir + "/*")
		assert.Len(t, made, len(each.profiles), "%s: %v", each.name, made)
		for name, lines := range each.profiles {
			found, _ := filepath.Glob(dir + "/" + name + ".nmconnection")
			require.Len(t, found, 1, "%s: %s is not in %v", each.name, name, made)
			text, _ := os.ReadFile(found[0])
			for line := range strings.FieldsSeq(lines) {
				line, isAbsent := strings.CutPrefix(line, "!")
				assert.Equal(t, !isAbsent, strings.Contains(string(text), "\n"+line+"\n"), "%s: %s in:\n%s", each.name, line, text)
			}
		}
	}
}

func TestWhatCannotBeExpressedIsRefused(t *testing.T) {
	for network, want := range map[string]string{
		"interfaces: [{name: br0, type: linux-bridge, bridge: {port: [{name: a}]}, " + static + "}]" + via("br0"):                           "br0 has type linux-bridge",
		"interfaces: [" + nics + ", {name: up, type: vlan, vlan: {base-iface: a, id: 7}, " + static + "}]" + via("up"):                      "up does not end in 7",
		"interfaces: [" + nics + ", {name: a.17, type: vlan, vlan: {base-iface: a, id: 7}, " + static + "}]" + via("a.17"):                  "a.17 does not end in 7",
		"interfaces: [" + nics + ", {name: a.7, type: vlan, vlan: {base-iface: a, id: 7, protocol: 802.1ad}, " + static + "}]" + via("a.7"): "802.1ad",
		"interfaces: [{name: a, type: ethernet, " + static + "}]":                                                                           "none of its subnets and routes leads to 198.51.100.9",
		"interfaces: [{name: a, type: ethernet, 802.1x: {identity: a}, " + static + "}]" + via("a"):                                         "802.1X",
		"interfaces: [{name: a, type: macsec, " + static + "}]" + via("a"):                                                                  "only nmstatectl",
	} {
		_, err := initrdnet.Arguments(nmstate.Parse([]byte(network)), macs, []string{"198.51.100.9"})
		assert.ErrorContains(t, err, want, network)
	}
}
