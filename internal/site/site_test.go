package site_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

type object = map[string]any

const (
	installConfig = config.InstallConfigFile
	agentConfig   = config.AgentConfigFile
	infraEnv      = "cluster-manifests/infraenv.yaml"
)

var address = netip.MustParseAddr

func TestConfigsGiveTheClusterAndItsHosts(t *testing.T) {
	s := sitetest.New(t).
		Set(installConfig, "baseDomain", "example.com.").
		Set(installConfig, "proxy", object{"httpProxy": "http://proxy.example.com", "noProxy": "a.example"}).
		Set(installConfig, "imageContentSources", []object{{"source": "quay.io/a", "mirrors": []string{"mirror.example.com/a"}}}).
		Set(agentConfig, "bootArtifactsBaseURL", "http://files.example.com/boot/").
		With(config.BMCFile, "defaults: {username: u, password: p}\nhosts: [{hostname: master-1, address: 'https://127.0.0.1:1'}]").
		Site("4.20.2")

	assert.Equal(t, site.Cluster{
		Name: "lab", BaseDomain: "example.com", Architecture: "x86_64", HostCounts: ztp.HostCounts{ControlPlane: 3},
		RendezvousIP: address("127.0.113.20"), APIVIPs: []netip.Addr{address("127.0.113.5")}, IngressVIPs: []netip.Addr{address("127.0.113.6")},
		MachineNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")},
	}, s.Cluster)
	assert.Equal(t, "lab.example.com", s.Cluster.Domain())
	assert.Equal(t, []netip.Addr{address("127.0.113.5"), address("127.0.113.6")}, s.Cluster.VIPs())
	assert.Equal(t, "a.example,127.0.0.0/8", s.Live.Proxy.NoProxy)
	assert.Equal(t, "http://files.example.com/boot", s.Live.ArtifactsURL)
	assert.Equal(t, mirror.Rules{{Source: "quay.io/a", Mirrors: []string{"mirror.example.com/a"}}}, s.Registry.Mirrors)

	static, dhcp := s.Hosts[0], s.Hosts[1]
	assert.Equal(t, []site.NIC{{Name: "eno1", MAC: "52:54:00:aa:00:00"}}, static.NICs)
	assert.Equal(t, site.MAC("52:54:00:aa:00:00"), static.BootMAC)
	assert.True(t, static.HasMAC(site.NewMAC("5254.00AA.0000")))
	assert.False(t, dhcp.HasMAC(static.BootMAC))
	assert.Equal(t, []string{"127.0.113.1"}, static.Network.DNSServers())
	assert.Empty(t, dhcp.Network.Interfaces())
	assert.Equal(t, []string{"", "https://127.0.0.1:1", "u"}, []string{static.BMC.Address, dhcp.BMC.Address, dhcp.BMC.Username})
	assert.Equal(t,
		assetdir.HostID{Name: "master-0", Role: "master", MACs: sitetest.MACs[:1], Addresses: []netip.Addr{address("127.0.113.20")}},
		site.IDs(s.Hosts)[0])
}

func TestHostsOfBMCFileAloneStayOutOfTheImage(t *testing.T) {
	s := sitetest.New(t).Set(agentConfig, "hosts", nil).
		With(config.BMCFile, "hosts: [{macAddress: '52:54:00:aa:00:07', address: 'https://127.0.0.1:1', username: u, password: p}]").Site("4.20.2")
	assert.Empty(t, s.Hosts)
	require.Len(t, s.AllHosts(), 1)
	assert.Equal(t, "52:54:00:aa:00:07", s.AllHosts()[0].Label())
}

func TestADirectoryAndAnFSGiveTheSameSite(t *testing.T) {
	files := sitetest.New(t).With("openshift/a.yaml", "{apiVersion: v1, kind: ConfigMap}")
	dir := files.Dir()
	fromDir, fromFS := site.Load(site.Dir(dir), assetdir.Generated{}), site.Load(files, assetdir.Generated{})
	first, err := fromDir.Spec()
	require.NoError(t, err)
	assert.Equal(t, first, files.Site("4.20.2").Spec)
	assert.Equal(t, fromDir.Checksums(), fromFS.Checksums())
	assert.Contains(t, fromFS.Checksums(), "openshift/a.yaml")

	// Only a directory reaches outside itself.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "..", "extra.ign"), []byte(`{"ignition": {"version": "3.2.0"}}`), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, config.SettingsFile), []byte("ignition: ../extra.ign"), 0o600))
	assert.False(t, site.Load(site.Dir(dir), assetdir.Generated{}).Validate(version.Version{}).HasErrors())
	assert.True(t, site.Load(os.DirFS(dir), assetdir.Generated{}).Validate(version.Version{}).HasErrors())
}

func TestBrokenFilesStillGiveTheirHosts(t *testing.T) {
	inputs := site.Load(sitetest.New(t).With(installConfig, "[not yaml"), assetdir.Generated{})
	spec, err := inputs.Spec()
	require.NoError(t, err)
	assert.True(t, inputs.Validate(version.Version{}).HasErrors())
	assert.Len(t, spec.Hosts, 3)
	assert.Equal(t, address("127.0.113.20"), spec.Cluster.RendezvousIP)
	assert.Empty(t, spec.Cluster.Domain())
}

// withManifests adds the generated manifests, and returns the record of that.
func withManifests(t *testing.T, files sitetest.Files) assetdir.Generated {
	generated, err := manifests.Files(files.Site("4.20.2"))
	require.NoError(t, err)
	for name, file := range generated {
		files.With(name, string(file.Data))
	}
	return assetdir.Generated{From: site.Checksums(files, site.ConfigFiles...), Files: site.Checksums(files, generated.Paths()...)}
}

func TestWhichFilesAreInput(t *testing.T) {
	editConfig := func(f sitetest.Files) { f.Set(agentConfig, "hosts.1.role", "master") }
	editManifest := func(f sitetest.Files) { f.Set(infraEnv, "spec.additionalNTPSources", []string{"ntp.example.com"}) }
	for name, test := range map[string]struct {
		edit                      func(sitetest.Files)
		fromManifests, isCompared bool
	}{
		"nothing edited":     {func(sitetest.Files) {}, false, false},
		"a config edited":    {editConfig, false, false},
		"a manifest edited":  {editManifest, true, false},
		"a manifest removed": {func(f sitetest.Files) { delete(f.MapFS, "cluster-manifests/nmstateconfig.yaml") }, true, false},
		"a mirror edited":    {func(f sitetest.Files) { f.With("mirror/registries.conf", "# mine") }, true, false},
		"no install-config":  {func(f sitetest.Files) { delete(f.MapFS, installConfig) }, true, false},
		"both edited":        {func(f sitetest.Files) { editConfig(f); editManifest(f) }, true, true},
	} {
		files := sitetest.New(t)
		generated := withManifests(t, files)
		test.edit(files)
		inputs := site.Load(files, generated)
		_, isSummed := inputs.Checksums()[infraEnv]
		assert.Equal(t, []bool{test.fromManifests, test.fromManifests, test.isCompared},
			[]bool{inputs.FromManifests, isSummed, inputs.ConfigsToCompare != nil}, name)
	}
}

func TestManifestsGiveTheSameSiteAndTheirOwnLiveSystem(t *testing.T) {
	files := sitetest.New(t)
	fromConfigs := files.Site("4.20.2")
	withManifests(t, files)
	delete(files.MapFS, installConfig)
	files.Set(infraEnv, "spec.kernelArguments", []object{{"operation": "append", "value": "nosmt"}}).
		Set(infraEnv, "spec.proxy", object{"httpsProxy": "http://live.example.com"})

	s := files.Site("4.20.2")
	assert.Equal(t, fromConfigs.Cluster, s.Cluster)
	assert.Equal(t, site.IDs(fromConfigs.Hosts), site.IDs(s.Hosts))
	assert.Equal(t, site.LiveSystem{KernelArguments: []string{"nosmt"}, Proxy: ztp.Proxy{HTTPSProxy: "http://live.example.com"}}, s.Live)
	_, inManifests := site.Load(files, assetdir.Generated{}).Releases()
	assert.Equal(t, s.Release.Image, inManifests)

	unconfigured, err := site.LoadUnconfigured(files).Spec()
	require.NoError(t, err)
	assert.Empty(t, unconfigured.Cluster.Domain())
	require.Len(t, unconfigured.Hosts, 1)
	assert.Equal(t, s.Hosts[0].NICs, unconfigured.Hosts[0].NICs)
}

func TestARendezvousIPIsRequiredOnlyOnRequest(t *testing.T) {
	files := sitetest.New(t)
	require.NoError(t, site.Load(files, assetdir.Generated{}).RequireRendezvousIP())
	files.Set(agentConfig, "rendezvousIP", nil).Set(agentConfig, "hosts.0.networkConfig", nil)
	var invalid *config.Error
	require.ErrorAs(t, site.Load(files, assetdir.Generated{}).RequireRendezvousIP(), &invalid)
	assert.Equal(t, "agent-config.yaml rendezvous-ip", invalid.Diagnostics[0].File+" "+invalid.Diagnostics[0].Check)
}

func TestAPIIntNeedsARecordOnlyWithoutVIPs(t *testing.T) {
	required := func(cluster site.Cluster) (names []string) {
		for _, record := range cluster.DNSRecords() {
			if !record.IsOptional {
				names = append(names, record.Name)
			}
		}
		return names
	}
	assert.Equal(t, []string{"api", "api-int", "*.apps"}, required(site.Cluster{}))
	assert.Equal(t, []string{"api", "*.apps"}, required(sitetest.New(t).Site("4.20.2").Cluster))
}

func TestChecksumsDoNotReadWhatIsNoSmallFile(t *testing.T) {
	files := sitetest.New(t).With("empty", "").With("large", strings.Repeat("x", 16<<20+1)).With("directory/file", "")
	assert.Equal(t, map[string]string{
		"empty": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "large": "unread", "directory": "unread",
	}, site.Checksums(files, "empty", "large", "directory", "missing"))
}
