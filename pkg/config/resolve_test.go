package config_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// summary lists diagnostics as "kind check field", sorted.
func summary(found config.Diagnostics) []string {
	var lines []string
	for _, d := range found {
		kind := "advice"
		if d.Severity == config.SeverityError {
			kind = "error"
		} else if d.WillFail {
			kind = "fails"
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", kind, d.Check, d.Field))
	}
	slices.Sort(lines)
	return lines
}

// exercise calls every method of a Config, checks that none changes it, and returns its diagnostics.
func exercise(t *testing.T, c *config.Config) []string {
	before, err := json.Marshal(c)
	require.NoError(t, err)
	_, _ = c.RendezvousIP()
	_, _, _ = c.NTPSources(), c.HostCount(), c.GivenRelease()
	_, _ = c.Position(config.AgentConfigFile, "hosts"), c.Has(config.AgentConfigFile, "hosts")
	_, _ = c.Servers(), c.Conflicts(nil)
	found := c.Validate(version.Version{})
	after, err := json.Marshal(c)
	require.NoError(t, err)
	assert.JSONEq(t, string(before), string(after))
	return summary(found)
}

func unmarshal[T any](t *testing.T, text string) *T {
	var value T
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return &value
}

func TestValidateAConfigThatWasNotLoaded(t *testing.T) {
	const base = `{apiVersion: v1, metadata: {name: a}, baseDomain: example.com, pullSecret: '{"auths":{"a":{"auth":"YTpi"}}}', `
	install := func(rest string) *config.InstallConfig { return unmarshal[config.InstallConfig](t, base+rest+"}") }
	agent := &config.AgentConfig{RendezvousIP: "10.0.0.9"}
	nic := func(mac string) config.Host { return config.Host{Interfaces: []config.Interface{{MACAddress: mac}}} }
	for name, c := range map[string]struct {
		config config.Config
		want   []string
	}{
		"zero": {want: []string{"error required "}},
		"an empty install config": {config.Config{Install: &config.InstallConfig{}}, []string{
			"error conversion apiVersion", "error platform platform", "error pull-secret pullSecret",
			"error required baseDomain", "error required metadata.name",
		}},
		"defaults":        {config: config.Config{Install: install("platform: {none: {}}, controlPlane: {}"), Agent: agent}},
		"no agent config": {config.Config{Install: install("platform: {none: {}}")}, []string{"fails rendezvous-ip rendezvousIP"}},
		"the example": {config: config.Config{
			Install: unmarshal[config.InstallConfig](t, example(t, config.InstallConfigFile)),
			Agent:   unmarshal[config.AgentConfig](t, example(t, config.AgentConfigFile)),
		}},
		"deprecated and ignored keys": {
			config.Config{Agent: agent, Install: install(`networking: {clusterNetworks: [{cidr: 10.128.0.0/14, hostSubnetLength: 9}]},
  platform: {baremetal: {apiVIP: 10.0.0.5, ingressVIPs: [10.0.0.6], libvirtURI: a}}`)},
			[]string{
				"advice deprecated networking.clusterNetworks", "advice deprecated networking.clusterNetworks[0].hostSubnetLength",
				"advice deprecated platform.baremetal.apiVIP", "advice no-effect platform.baremetal.libvirtURI",
			},
		},
		"hosts of the platform": {
			config.Config{Agent: agent, Install: install(`compute: [{name: worker, replicas: 0}], platform: {baremetal: {
  apiVIPs: [10.0.0.5], ingressVIPs: [10.0.0.6], hosts: [{bootMACAddress: 52-54-00-00-00-AA}, {bootMACAddress: 5254000000aa}, {}]}}`)},
			[]string{"error duplicate-mac platform.baremetal.hosts[1].bootMACAddress", "error required platform.baremetal.hosts[2].bootMACAddress"},
		},
		"no nodes": {config.Config{Nodes: &config.NodesConfig{}}, []string{"error required hosts"}},
		"one MAC in two notations": {
			config.Config{Nodes: &config.NodesConfig{Hosts: []config.Host{nic("52-54-00-00-00-AA"), nic("52:54:00:00:00:aa")}}},
			[]string{"error duplicate-mac hosts[1].interfaces[0].macAddress"},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, exercise(t, &c.config)) })
	}
}

func TestAnUnmarshalledHostAnswers(t *testing.T) {
	host := unmarshal[config.AgentConfig](t, example(t, config.AgentConfigFile)).Hosts[1]
	host.Interfaces[0].MACAddress = "52-54-00-00-02-AA"
	assert.Equal(t, []netip.Addr{netip.MustParseAddr("192.168.111.21")}, host.StaticAddresses())
	assert.Equal(t, []string{"192.168.111.1"}, host.DNSServers())
	assert.Equal(t, []string{"52:54:00:00:02:aa", "52:54:00:00:02:01"}, host.MACs())
	assert.True(t, host.HasMAC("5254.0000.02aa"))
	assert.False(t, host.HasMAC("52:54:00:00:02:00"))
	assert.Empty(t, new(config.Host).StaticAddresses())
	assert.Empty(t, new(config.Host).DNSServers())
}

func TestValidateSeesEdits(t *testing.T) {
	const duplicate = "fails duplicate-address hosts[1].networkConfig.interfaces[3].ipv4.address[0].ip"
	extra := config.Host{Interfaces: []config.Interface{{MACAddress: "52:54:00:00:09:00"}}}
	for name, c := range map[string]struct {
		edit    func(c *config.Config)
		servers int
		want    []string
	}{
		"network replaced": {func(c *config.Config) { c.Hosts[1].NetworkConfig = c.Hosts[0].NetworkConfig }, 3, []string{duplicate}},
		"network changed in place": {func(c *config.Config) {
			network := c.Agent.Hosts[1].NetworkConfig
			copy(network[bytes.Index(network, []byte("111.21")):], "111.20")
		}, 3, []string{duplicate}},
		"network removed":     {func(c *config.Config) { c.Hosts[0].NetworkConfig = nil }, 3, []string{"advice rendezvous-unowned rendezvousIP"}},
		"host added":          {func(c *config.Config) { c.Hosts = append(c.Hosts, extra) }, 4, []string{"error host-count hosts[3]"}},
		"host added to Agent": {func(c *config.Config) { c.Agent.Hosts = append(c.Agent.Hosts, extra) }, 4, []string{"error host-count hosts[3]"}},
		"host removed":        {func(c *config.Config) { c.Hosts = slices.Delete(c.Hosts, 1, 2) }, 2, []string{"advice host-count controlPlane"}},
		"host removed from Agent": {
			func(c *config.Config) { c.Agent.Hosts = slices.Delete(c.Agent.Hosts, 1, 2) }, 2, []string{"advice host-count controlPlane"},
		},
		"host copied": {func(c *config.Config) {
			c.Hosts[2] = c.Hosts[1]
			c.Hosts[2].Interfaces, c.Hosts[2].NetworkConfig = extra.Interfaces, nil
		}, 3, []string{"fails duplicate-hostname hosts[2].hostname"}},
		"rendezvous IP":    {func(c *config.Config) { c.Agent.RendezvousIP = "x" }, 3, []string{"error value rendezvousIP"}},
		"Agent removed":    {func(c *config.Config) { c.Agent = nil }, 0, []string{"error required apiVersion", "fails rendezvous-ip rendezvousIP"}},
		"defaults removed": {func(c *config.Config) { c.Install.ControlPlane, c.Install.Networking.ServiceNetwork = nil, nil }, 3, nil},
		"architecture":     {func(c *config.Config) { c.Install.Compute[0].Architecture = "z80" }, 3, []string{"error value compute[0].architecture"}},
	} {
		t.Run(name, func(t *testing.T) {
			loaded := load(example(t, config.InstallConfigFile), example(t, config.AgentConfigFile))
			c.edit(loaded)
			assert.Equal(t, c.want, exercise(t, loaded))
			assert.Len(t, loaded.Servers(), c.servers)
		})
	}
}

// Normalizing drops a value of the wrong type, so only the first parse can report it.
func TestProblemsOfTheOriginalNetworkLastUntilItIsReplaced(t *testing.T) {
	agent := testenv.SetYAML(t, example(t, config.AgentConfigFile), "hosts.0.networkConfig.interfaces.0.mtu", "large")
	loaded := load(example(t, config.InstallConfigFile), agent)
	assert.Equal(t, []string{"error network-config hosts[0].networkConfig.interfaces[0].mtu"}, exercise(t, loaded))
	loaded.Hosts[0].NetworkConfig = bytes.Replace(loaded.Hosts[0].NetworkConfig, []byte(`"mtu":null`), []byte(`"mtu":9000`), 1)
	assert.Empty(t, exercise(t, loaded))
}
