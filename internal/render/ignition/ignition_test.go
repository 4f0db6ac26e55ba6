package ignition_test

import (
	"bytes"
	"io/fs"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/pkg/config"
)

var sharedIdentity = sync.OnceValues(identity.New)

func common(t *testing.T, s site.Site) (ignition.Part, *identity.Identity) {
	network, err := ignition.Network(t.Context(), s.Hosts)
	require.NoError(t, err)
	id, err := sharedIdentity()
	require.NoError(t, err)
	return ignition.Compose(ignition.Base(s), network), id
}

func install(t *testing.T, s site.Site) ignition.Part {
	part, id := common(t, s)
	return ignition.Compose(part, ignition.Install(s, id, nil))
}

func addNodes(t *testing.T, s site.Site, cluster site.RunningCluster) ignition.Part {
	part, id := common(t, s)
	nodes := assetdir.Nodes{InfraEnvID: id.InfraEnvID, Tokens: id.Tokens}
	nodes.Tokens.Expiry = time.Unix(2000000000, 0)
	return ignition.Compose(part, ignition.AddNodes(s, cluster, nodes, map[string]string{"EXTRA": "1"}))
}

func text(part ignition.Part, name string) string { return string(part.Files[name].Data) }

// parse fails on any remark of Ignition's own validator.
func parse(t *testing.T, part ignition.Part) types.Config {
	rendered, err := part.Ignition()
	require.NoError(t, err)
	parsed, report, err := v3_2.Parse(rendered)
	require.NoError(t, err)
	require.Empty(t, report.Entries)
	return parsed
}

func enabledUnits(t *testing.T, part ignition.Part) (names []string) {
	for _, unit := range parse(t, part).Systemd.Units {
		if unit.Enabled != nil && *unit.Enabled {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(unit.Name, "bareboot-"), ".service"))
		}
	}
	return names
}

func TestEachKindOfImageStartsItsUnits(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	installing := []string{
		"multipathd", "agent", "console", "hostname", "iscsi", "netcheck", "network", "rendezvous", "selinux", "status.socket", "watch",
	}
	assert.Equal(t, installing, enabledUnits(t, install(t, s)))
	assert.Equal(t, installing, enabledUnits(t, addNodes(t, s, site.RunningCluster{})))
	part, _ := common(t, s)
	waiting := enabledUnits(t, ignition.Compose(part, ignition.Unconfigured(s)))
	assert.Equal(t, []string{"multipathd", "config", "iscsi", "network", "selinux"}, waiting)
	assert.NotContains(t, enabledUnits(t, install(t, sitetest.New(t).Site("4.14.1"))), "iscsi")

	wiping := enabledUnits(t, ignition.Wipe(s, identity.Tokens{}, time.Now()))
	assert.Contains(t, wiping, "wipe")

	// A new unit that can be enabled must be named by a part.
	files, _ := fs.Glob(data.Host, "host/etc/systemd/system/*.service")
	require.NotEmpty(t, files)
	for _, file := range files {
		content, _ := data.Host.ReadFile(file)
		name := strings.TrimSuffix(strings.TrimPrefix(path.Base(file), "bareboot-"), ".service")
		assert.Equal(t, bytes.Contains(content, []byte("\n[Install]\n")), slices.Contains(slices.Concat(waiting, installing, wiping), name), name)
	}
}

func TestAMACFindsItsHost(t *testing.T) {
	part := install(t, sitetest.New(t).Site("4.20.2"))
	assert.Equal(t, "52:54:00:aa:00:00=eno1\n", text(part, "/etc/assisted/network/host0/mac_interface.ini"))
	assert.Equal(t, "master-0", text(part, "/etc/assisted/hostnames/52:54:00:aa:00:00"))
	assert.Equal(t, "52:54:00:aa:00:00\n", text(part, "/etc/assisted/hostconfig/master-0/mac_addresses"))
	assert.Equal(t, "master", text(part, "/etc/assisted/hostconfig/master-0/role"))
	assert.Equal(t, "serialNumber: S0\n", text(part, "/etc/assisted/hostconfig/master-0/root-device-hints.yaml"))
	assert.NotContains(t, part.Files, "/etc/assisted/hostconfig/master-1/role")
	assert.Contains(t, part.InitramfsFiles, "/etc/assisted/network/host0/eno1.nmconnection")
	assert.Contains(t, part.InitramfsFiles, "/etc/bareboot/dhcp-macs/52:54:00:aa:00:01")
	assert.NotContains(t, part.InitramfsFiles, "/etc/bareboot/dhcp-macs/52:54:00:aa:00:00")
}

func TestHostsWithUnusableNamesGetDirectoriesOfTheirOwn(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	s.Hosts[0].Name, s.Hosts[1].Name, s.Hosts[2].Name = "../up", "host-0", "fencing-credentials.yaml"
	part := install(t, s)
	for i, directory := range []string{"host-0", "host-0-1", "host-2"} {
		assert.Equal(t, sitetest.MACs[i]+"\n", text(part, "/etc/assisted/hostconfig/"+directory+"/mac_addresses"))
	}
}

func TestFencingCredentialsGoByNameOrByMAC(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	s.Cluster.Fencing = []config.FencingCredential{
		{HostName: "master-0", MACAddress: sitetest.MACs[0], Password: "by-name"}, {MACAddress: sitetest.MACs[1], Password: "by-address"},
	}
	part := install(t, s)
	assert.Equal(t, "credentials:\n- address: \"\"\n  hostname: master-0\n  password: by-name\n  username: \"\"\n",
		text(part, "/etc/assisted/hostconfig/fencing-credentials.yaml"))
	assert.Contains(t, text(part, "/etc/assisted/hostconfig/master-1/fencing-credentials.yaml"), "macaddress: 52:54:00:aa:00:01")
	assert.NotContains(t, part.Files, "/etc/assisted/hostconfig/master-0/fencing-credentials.yaml")
	assert.Contains(t, text(part, "/etc/bareboot/secrets"), "by-address\n")
}

func TestANamespaceOfDockerHubReachesTheClusterInAManifest(t *testing.T) {
	for release, kind := range map[string]string{"4.14.9": "ImageContentSourcePolicy", "4.20.2": "ImageDigestMirrorSet"} {
		s := sitetest.New(t).Site(release)
		s.Registry.Mirrors = mirror.Rules{{Source: "docker.io/library", Mirrors: []string{"mirror.example.com/a"}, NeverContactSource: true}}
		part := install(t, s)
		assert.NotContains(t, text(part, "/etc/containers/registries.conf"), "docker.io")
		set := text(part, "/etc/assisted/extra-manifests/bareboot-cluster-mirrors.yaml")
		assert.Contains(t, set, "kind: "+kind)
		assert.Equal(t, map[string]bool{"docker.io/library": release == "4.20.2"}, mirror.Blocks([]byte(set)))
	}
}

func TestAddedNodesGetNothingOfAnInstall(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	s.Registry.Mirrors = mirror.Rules{{Source: "quay.io/a", Mirrors: []string{"mirror.example.com/a"}, NeverContactSource: true}}
	installing := install(t, s)
	joining := addNodes(t, s, site.RunningCluster{ID: "id", IgnitionURL: "https://mcs", Chrony: []byte("pool a\n")})
	for _, name := range []string{
		"/opt/agent/tls/kube-apiserver-lb-signer.key", "/opt/agent/tls/kubeadmin-password.hash",
		"/etc/assisted/manifests/agent-cluster-install.yaml", "/etc/assisted/extra-manifests/" + mirror.SetFile,
	} {
		assert.Contains(t, installing.Files, name)
		assert.NotContains(t, joining.Files, name)
	}
	assert.NotNil(t, parse(t, installing).Passwd.Users[0].PasswordHash)
	assert.Nil(t, parse(t, joining).Passwd.Users[0].PasswordHash)
	assert.Contains(t, text(installing, "/etc/bareboot/settings"), "SERVICE_URL=http://127.0.113.20:8090/\n")
	assert.Contains(t, text(joining, "/etc/bareboot/settings"), "SERVICE_URL=http://127.0.0.1:8090/\nTOKENS_EXPIRE=2000000000\nWORKFLOW=addnodes\n")
	assert.Contains(t, text(joining, "/etc/bareboot/client.env"), "CLUSTER_API_VIP_DNS_NAME=api.lab.example.com\nCLUSTER_ID=id\nCLUSTER_NAME=lab\n")
	assert.Contains(t, text(joining, "/etc/bareboot/service.env"), "EXTRA=1\n")
	assert.Contains(t, text(joining, "/etc/assisted/clusterconfig/worker-ignition-endpoint.json"), `"url": "https://mcs"`)
	assert.Equal(t, "pool a\n", text(joining, "/etc/chrony.conf"))
}

func TestTheServiceAuthenticatesWhereItCan(t *testing.T) {
	for release, want := range map[string]string{"4.16.1": "none", "4.17.1": "agent-installer-local"} {
		assert.Contains(t, text(install(t, sitetest.New(t).Site(release)), "/etc/bareboot/service.env"), "AUTH_TYPE="+want+"\n")
	}
}

func TestTheLiveSystemsSettings(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	s.Cluster.FIPS, s.Cluster.IsExternal, s.Cluster.ExternalProvider = true, true, "oci"
	s.Live = site.LiveSystem{KernelArguments: []string{"fips=1", "nosmt"}, SSHKeys: "key a\n\n key b \nkey a", NTPSources: []string{"ntp"}}
	s.Settings.KernelArguments = []string{"quiet"}
	part := install(t, s)
	assert.Equal(t, []string{"console=ttyS0", "fips=1", "nosmt", "quiet"}, part.KernelArgs)
	assert.Equal(t, []types.SSHAuthorizedKey{"key a", "key b"}, parse(t, part).Passwd.Users[0].SSHAuthorizedKeys)
	assert.Contains(t, text(part, "/etc/chrony.conf"), "server ntp iburst\n")
	assert.Contains(t, text(part, "/etc/bareboot/client.env"), "IMAGE_TYPE_ISO=minimal-iso\n")
}

func TestTheProxySparesTheServiceAndOurServer(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	s.Cluster.RendezvousIP = netip.MustParseAddr("192.0.2.20")
	dropIn := func(isOurServer bool) string {
		for _, file := range install(t, s).Initramfs("http://192.0.2.1:8080/rootfs.img", isOurServer) {
			if path.Base(file.Path) == "10-proxy.conf" {
				return string(file.Data)
			}
		}
		return ""
	}
	assert.Empty(t, dropIn(true))
	s.Live.Proxy = ztp.Proxy{HTTPProxy: `http://u:a%20"b@proxy`}
	assert.Equal(t, "[Manager]\nDefaultEnvironment=HTTP_PROXY=\"http://u:a%%20\\\"b@proxy\"\nDefaultEnvironment=NO_PROXY=\"192.0.2.20\"\n",
		text(install(t, s), "/etc/systemd/system.conf.d/10-default-env.conf"))
	assert.Contains(t, dropIn(true), `"no_proxy=192.0.2.1,192.0.2.20"`)
	assert.Contains(t, dropIn(false), `"no_proxy=192.0.2.20"`)
}

func TestAConfigImageLeavesAnAppliancesMirrorsAlone(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	members := func() map[string][]byte {
		archive, err := ignition.ForConfigImage(s, install(t, s)).Archive()
		require.NoError(t, err)
		unpacked, err := cpiogz.Unpack(bytes.NewReader(archive), 1<<20)
		require.NoError(t, err)
		return unpacked
	}
	assert.Equal(t, "sha256:"+strings.Repeat("0", 64)+"\n", string(members()["/etc/bareboot/release"]))
	assert.NotContains(t, members(), "/etc/containers/registries.conf")
	assert.NotContains(t, members(), "/usr/local/bin/bareboot-agent")
	s.Registry.Mirrors = mirror.Rules{{Source: "quay.io/a", Mirrors: []string{"mirror.example.com/a"}}}
	assert.Contains(t, string(members()["/etc/containers/registries.conf"]), "mirror.example.com/a")
}

func TestTheUsersIgnitionIsMergedOrRefused(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	s.Settings.Ignition = "extra.ign"
	s.Settings.IgnitionConfig = []byte(`{"ignition": {"version": "3.2.0"}, "systemd": {"units": [{"name": "mine.service", "enabled": true}]}}`)
	assert.Contains(t, enabledUnits(t, install(t, s)), "mine")

	s.Settings.IgnitionConfig = []byte(`{"ignition": {"version": "3.2.0"}, "storage": {"links": [{"path": "/etc/bareboot", "target": "/tmp"}]}}`)
	_, err := install(t, s).Ignition()
	assert.ErrorContains(t, err, "extra.ign conflicts")
}

func TestALineBreakCannotAddAVariable(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	part := addNodes(t, s, site.RunningCluster{ID: "id\nWORKFLOW_TYPE=install"})
	_, err := part.Ignition()
	require.ErrorContains(t, err, "CLUSTER_ID")
	_, err = part.Archive()
	assert.ErrorContains(t, err, "line break")
}
