// Package sitetest has a small site for tests: three hosts on loopback, with a release that needs no registry.
package sitetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// PullSecret is the site's.
const PullSecret = `{"auths":{"own.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}`

const installConfig = `apiVersion: v1
metadata: {name: lab}
baseDomain: example.com
controlPlane: {name: master, replicas: 3}
compute: [{name: worker, replicas: 0}]
networking:
  machineNetwork: [{cidr: 127.0.0.0/8}]
platform:
  baremetal: {apiVIPs: [127.0.113.5], ingressVIPs: [127.0.113.6]}
pullSecret: '` + PullSecret + `'
`

// The first host has a static network, and a MAC that is not normalized. The others use DHCP.
const agentConfig = `apiVersion: v1beta1
rendezvousIP: 127.0.113.20
hosts:
  - hostname: master-0
    role: master
    rootDeviceHints: {serialNumber: S0}
    interfaces: [{name: eno1, macAddress: 52-54-00-AA-00-00}]
    networkConfig:
      interfaces: [{name: eno1, type: ethernet, ipv4: {enabled: true, address: [{ip: 127.0.113.20, prefix-length: 8}]}}]
      dns-resolver: {config: {server: [127.0.113.1]}}
      routes: {config: [{destination: 0.0.0.0/0, next-hop-address: 127.0.113.1, next-hop-interface: eno1}]}
  - {hostname: master-1, interfaces: [{name: eno1, macAddress: "52:54:00:aa:00:01"}]}
  - {hostname: master-2, interfaces: [{name: eno1, macAddress: "52:54:00:aa:00:02"}]}
`

const nodesConfig = `hosts:
  - hostname: worker-0
    interfaces: [{name: eno1, macAddress: "52:54:00:aa:09:00"}]
    networkConfig:
      interfaces: [{name: eno1, type: ethernet, ipv4: {enabled: true, address: [{ip: 127.0.113.90, prefix-length: 8}]}}]
`

// MACs are those of the three hosts, in their order.
var MACs = []string{"52:54:00:aa:00:00", "52:54:00:aa:00:01", "52:54:00:aa:00:02"}

// Files is an asset directory in memory.
type Files struct {
	fstest.MapFS
	tb testing.TB
}

// New returns the site's install-config.yaml and agent-config.yaml.
func New(tb testing.TB) Files {
	return Files{fstest.MapFS{}, tb}.With(config.InstallConfigFile, installConfig).With(config.AgentConfigFile, agentConfig)
}

// WithNodes adds a nodes-config.yaml with one host.
func (f Files) WithNodes() Files { return f.With(config.NodesConfigFile, nodesConfig) }

// With adds or replaces a file.
func (f Files) With(name, text string) Files {
	f.MapFS[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o600}
	return f
}

// Set gives a value to a path of a YAML file, such as hosts.0.role. Nil removes the key.
func (f Files) Set(name, path string, value any) Files {
	text, _ := f.ReadFile(name)
	return f.With(name, testenv.SetYAML(f.tb, string(text), path, value))
}

// Site loads the files, which must be valid, for a release.
func (f Files) Site(releaseVersion string) site.Site {
	f.tb.Helper()
	resolved, inputs := Release(f.tb, releaseVersion), site.Load(f, assetdir.Generated{})
	found := inputs.Validate(resolved.Version)
	require.False(f.tb, found.HasErrors(), found.String())
	spec, err := inputs.Spec()
	require.NoError(f.tb, err)
	return site.Site{Spec: spec, Release: resolved}
}

// Dir writes the files to a new directory, with a release.lock for 4.20.2 and a base ISO that bareboot.yaml names.
func (f Files) Dir() string {
	f.tb.Helper()
	dir, base := f.tb.TempDir(), filepath.Join(f.tb.TempDir(), "base.iso")
	require.NoError(f.tb, isotest.Write(base, isotest.Options{Architecture: "x86_64"}))
	lock, err := Release(f.tb, "4.20.2").Lock()
	require.NoError(f.tb, err)
	require.NoError(f.tb, os.CopyFS(dir, f.With(release.LockFile, string(lock)).Set(config.SettingsFile, "baseISO", base)))
	return dir
}

// Release returns a release whose images are in a registry that refuses connections.
func Release(tb testing.TB, text string) *release.Release {
	parsed, err := version.Parse(text)
	require.NoError(tb, err)
	image := func(name, digit string) string { return "127.0.0.1:1/" + name + "@sha256:" + strings.Repeat(digit, 64) }
	return &release.Release{
		Format: 1, Request: release.Request{Name: text, Architecture: "x86_64"}, Version: parsed, Image: image("release", "0"),
		Components: map[string]string{
			release.ServiceImage: image("components", "1"), release.AgentImage: image("components", "2"),
			release.OrchestratorImage: image("components", "3"), release.ControllerImage: image("components", "4"),
		},
		BaseISO: release.BaseISO{Path: "/coreos/coreos-x86_64.iso"},
	}
}

// BlockNetwork sends every request that is not for loopback to a proxy that does not exist. TestMain calls it.
func BlockNetwork() {
	os.Setenv("HTTP_PROXY", "http://127.0.0.1:1")
	os.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	os.Unsetenv("NO_PROXY")
	os.Unsetenv("no_proxy")
}
