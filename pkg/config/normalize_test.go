package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/config"
)

func loadValid(t *testing.T, edits string) *config.Config {
	site, release := edited(t, edits)
	loaded := config.LoadFS(site.fs(), config.Sources{})
	require.Empty(t, loaded.Validate(release))
	return loaded
}

func TestSpellingsThatTheServiceRefusesAreTidied(t *testing.T) {
	key := loadValid(t, "fips=false").Install.SSHKey
	spaced := strings.ReplaceAll(key, " ", " \t")
	loaded := loadValid(t, strings.Join([]string{
		ipv4First,
		"baseDomain=example.com.",
		fmt.Sprintf("sshKey=%q", "# the first\n"+spaced+"\r\n\n  "+key+"\n"),
		"proxy={httpProxy: 'HTTP://proxy ', noProxy: '.example.com, a,,.example.com,'}",
		"BM.provisioningNetworkCIDR=FD09:0::/64",
		"networking.machineNetwork.1.cidr=FD00:0::/64",
		"networking.serviceNetwork.1=fd02:0000::/112",
		"networking.clusterNetwork.1.cidr=FD01::/48",
		"BM.apiVIPs.1=FD00::0005",
		"BM.ingressVIPs.1=fd00:0:0:0:0:0:0:6",
		"additionalNTPSources=[NTP.example.com., ntp.example.com, 'FD00::01']",
	}, "; "))

	install := loaded.Install
	assert.Equal(t, "example.com", install.BaseDomain)
	assert.Equal(t, key+"\n"+key, install.SSHKey)
	assert.Equal(t, "http://proxy", install.Proxy.HTTPProxy)
	assert.Equal(t, "fd09::/64", install.Platform.BareMetal.ProvisioningNetworkCIDR)
	assert.Equal(t, ".example.com,a", install.Proxy.NoProxy)
	assert.Equal(t, "fd00::/64", install.Networking.MachineNetwork[1].CIDR)
	assert.Equal(t, "fd02::/112", install.Networking.ServiceNetwork[1])
	assert.Equal(t, "fd01::/48", install.Networking.ClusterNetwork[1].CIDR)
	assert.Equal(t, "fd00::5", install.Platform.BareMetal.APIVIPs[1])
	assert.Equal(t, "fd00::6", install.Platform.BareMetal.IngressVIPs[1])
	assert.Equal(t, []string{"ntp.example.com", "fd00::1"}, loaded.NTPSources())
}

func TestAnExternalPlatformGetsTheDefaultName(t *testing.T) {
	assert.Equal(t, "Unknown", loadValid(t, "platform={external: {}}").Install.Platform.External.PlatformName)
}

func TestManifestsAreTidiedToo(t *testing.T) {
	loaded := config.LoadFS(files{
		"cluster-manifests/cluster-deployment.yaml": "spec: {clusterName: a, baseDomain: example.com.}",
		"cluster-manifests/pull-secret.yaml":        `stringData: {.dockerconfigjson: '{"auths":{"a":{"auth":"YTpi"}}}'}`,
		"cluster-manifests/infraenv.yaml":           "spec: {additionalNTPSources: [NTP.example.com], proxy: {noProxy: 'a,b,a'}}",
		"cluster-manifests/agent-cluster-install.yaml": "spec: {apiVIPs: ['FD00::5'], ingressVIPs: ['fd00::06'], " +
			"networking: {machineNetwork: [{cidr: 'FD00::/64'}], serviceNetwork: ['FD02::/112'], clusterNetwork: [{cidr: 'FD01::/48'}]}}",
	}.fs(), config.Sources{Manifests: true})

	var text strings.Builder
	for _, file := range loaded.Manifests {
		text.Write(file.Data)
	}
	for _, want := range []string{"example.com\n", "ntp.example.com", "a,b\n", "fd00::5", "fd00::6", "fd00::/64", "fd02::/112", "fd01::/48"} {
		assert.Contains(t, text.String(), want)
	}
	assert.NotContains(t, text.String(), "example.com.")
}
