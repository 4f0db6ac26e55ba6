package config_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

func example(tb testing.TB, name string) string {
	dir, err := testenv.Example("three-node")
	require.NoError(tb, err)
	text, err := fs.ReadFile(dir, name)
	require.NoError(tb, err)
	return string(text)
}

func load(install, agent string) *config.Config {
	return config.LoadFS(files{config.InstallConfigFile: install, config.AgentConfigFile: agent}.fs(), config.Sources{})
}

func TestAccepted(t *testing.T) {
	for _, edits := range []string{
		"networking.networkType=OpenShiftSDN; release=4.14.0",
		"controlPlane.replicas=2; arbiter.replicas=1; hosts.2.role=arbiter; release=4.20.0",
		"osImageStream=centos-10; release=5.0.0-okd-scos.0",
		"rendezvousIP=; hosts.0.role=; platform={none: {}}",
		"BM.loadBalancer.type=UserManaged; BM.ingressVIPs=[192.168.111.5]",
		"proxy={httpProxy: 'http://proxy:3128', noProxy: '*'}",
	} {
		assert.Empty(t, validate(t, edits), edits)
	}
	assert.NotContains(t, validate(t, "networking.networkType=Calico; networking.clusterNetwork.0.hostPrefix=; release=4.14.8").String(), "hostPrefix")
}

func TestHugeInputGetsAShortRefusal(t *testing.T) {
	install := example(t, config.InstallConfigFile)
	for hosts, want := range map[int]string{1_000_000: "400000 lines", 100_000: "100000 entries"} {
		found := load(install, "apiVersion: v1beta1\nhosts:\n"+strings.Repeat("- {}\n", hosts)).Validate(version.Version{})
		assert.Contains(t, found.String(), want)
		assert.Less(t, len(found), 5)
	}
	var keys strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&keys, "key%d: 1\n", i)
	}
	assert.Len(t, load(install, example(t, config.AgentConfigFile)+keys.String()).Validate(version.Version{}), 1000)
}

func TestTextThatIsNotYAMLNamesItsCause(t *testing.T) {
	install := example(t, config.InstallConfigFile)
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for cause, text := range map[string]string{
		"tab":           strings.Replace(install, "  name: compact", "\tname: compact", 1),
		"duplicate":     install + "baseDomain: other.com\n",
		"curly":         strings.Replace(install, "example.com\n", "“example.com”\n", 1),
		"limit of":      install + "#" + strings.Repeat("x", 20<<20),
		"aliases":       bomb,
		"nesting":       "a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500),
		"file is empty": "# nothing\n",
	} {
		found := load(text, example(t, config.AgentConfigFile)).Validate(version.Version{})
		assert.True(t, found.HasErrors(), cause)
		assert.Contains(t, found.String(), cause)
	}
}

func TestNoSecretIsQuoted(t *testing.T) {
	for _, edits := range []string{
		"pullSecret=MARKER", `pullSecret='{"auths":{"a":{"auth":"MARKER"}}}'`, "pullSecret=[MARKER]", "proxy.httpProxy=ftp://me:MARKER@proxy",
		"proxy.httpsProxy=me:MARKER@proxy", "sshKey=-----BEGIN PRIVATE KEY----- MARKER", "hosts.0.bmc.password=[MARKER]", "hosts.0.bmc=MARKER",
		"hosts.0.bmc.pasword=MARKER", "bootArtifactsBaseURL=me:MARKER@host", "pullSecret=“MARKER”",
	} {
		found := validate(t, edits)
		assert.NotEmpty(t, found, edits)
		assert.NotContains(t, found.String(), "MARKER", edits)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(example(f, config.InstallConfigFile), example(f, config.AgentConfigFile))
	f.Add("platform: {vsphere: {vCenter: a, failureDomains: [{}]}}\ncompute: [null]", "hosts: [null, {networkConfig: {interfaces: [{type: bond}]}}]")
	f.Fuzz(func(t *testing.T, install, agent string) {
		for _, d := range load(install, agent).Validate(version.Version{}) {
			if d.File == "" || d.Message == "" || d.Check == "" {
				t.Errorf("incomplete: %#v", d)
			}
		}
	})
}
