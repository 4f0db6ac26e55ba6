package sitefiles_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/pkg/config"
)

func renderFiles(t *testing.T, spec site.Spec, added []site.Host, loadBalancers ...string) (files render.Files, warnings string) {
	warnf := func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) + "\n" }
	files, err := sitefiles.Files(spec, added, site.ParseAddresses(loadBalancers), warnf)
	require.NoError(t, err)
	return files, warnings
}

// records returns the zone's lines after its header, with single spaces.
func records(files render.Files) (lines []string) {
	_, body, _ := strings.Cut(string(files["lab.example.com.zone"].Data), "\n\n")
	for line := range strings.Lines(body) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func withoutVIPs(t *testing.T) sitetest.Files {
	return sitetest.New(t).Set(config.InstallConfigFile, "platform", map[string]any{"none": map[string]any{}})
}

func TestTheZoneHasTheVIPsAndEachHostOnTheMachineNetwork(t *testing.T) {
	spec := sitetest.New(t).Site("4.20.2").Spec
	spec.Hosts[0].Addresses = append([]netip.Addr{netip.MustParseAddr("192.0.2.9")}, spec.Hosts[0].Addresses...)
	spec.Hosts[2].Name = "master-2.elsewhere.example"
	files, warnings := renderFiles(t, spec, nil)
	assert.Equal(t, []string{
		"api IN A 127.0.113.5", "api-int IN A 127.0.113.5", "*.apps IN A 127.0.113.6", "master-0 IN A 127.0.113.20",
		"; master-1 IN A <its address from DHCP>", "; master-2.elsewhere.example belongs in another zone",
	}, records(files))
	assert.NotContains(t, files, "haproxy.cfg")
	assert.Empty(t, warnings)
	assert.Len(t, spec.Hosts[0].Addresses, 2, "the site is unchanged")
}

func TestALoadBalancerGetsEachHostByItsRole(t *testing.T) {
	spec, added := withoutVIPs(t).Site("4.20.2").Spec, []site.Host{{Name: "worker-0"}}
	spec.Hosts[2].Name = "not a name"
	files, warnings := renderFiles(t, spec, added)
	assert.Equal(t, "; api IN A <the load balancer>", records(files)[0])
	assert.Contains(t, warnings, "1 hosts have neither")
	assert.Contains(t, warnings, "load balancer's address is unknown")

	files, _ = renderFiles(t, spec, added, "2001:db8::5")
	assert.Equal(t, "api IN AAAA 2001:db8::5", records(files)[0])
	haproxy := string(files["haproxy.cfg"].Data)
	for _, line := range []string{
		"bind :::6443 v4v6", "master-0 127.0.113.20:6443", "master-1 master-1.lab.example.com:443", "worker-0 worker-0.lab.example.com:443",
	} {
		assert.Contains(t, haproxy, line+"\n")
	}
	assert.NotContains(t, haproxy, "worker-0.lab.example.com:6443")
	assert.NotContains(t, haproxy, "not a name")

	spec.Cluster.HostCounts.Workers, spec.Hosts[0].Role = 2, config.RoleMaster
	for _, isSchedulable := range []bool{false, true} {
		spec.Settings.SchedulableMasters = &isSchedulable
		files, _ = renderFiles(t, spec, added)
		assert.Equal(t, isSchedulable, strings.Contains(string(files["haproxy.cfg"].Data), "127.0.113.20:443"))
	}
}

func TestASingleNodeIsItsOwnEntry(t *testing.T) {
	files, warnings := renderFiles(t,
		withoutVIPs(t).Set(config.InstallConfigFile, "controlPlane.replicas", 1).Set(config.AgentConfigFile, "hosts", nil).Site("4.20.2").Spec, nil)
	assert.Equal(t, []string{"api IN A 127.0.113.20", "api-int IN A 127.0.113.20", "*.apps IN A 127.0.113.20"}, records(files))
	assert.Empty(t, warnings)
}

func TestTheInventoryKeepsAProxyPrivateAndLiteral(t *testing.T) {
	spec := sitetest.New(t).Site("4.20.2").Spec
	spec.Install.Config.Proxy = &config.Proxy{HTTPProxy: "http://u:{{p}}@proxy", NoProxy: "a.example"}
	files, _ := renderFiles(t, spec, nil)
	inventory := files["inventory.yaml"]
	assert.Equal(t, "-rw-------", inventory.Mode.String())
	for _, line := range []string{"http_proxy: !unsafe http://u:{{p}}@proxy", "no_proxy: a.example", "ansible_host: 127.0.113.20", "cluster_name: lab"} {
		assert.Contains(t, string(inventory.Data), line+"\n")
	}
}
