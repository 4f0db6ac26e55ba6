package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

func example(tb testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "three-node", name))
	require.NoError(tb, err)
	return string(text)
}

func load(t *testing.T, install, agent string) *config.Config {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, config.InstallConfigFile), []byte(install), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, config.AgentConfigFile), []byte(agent), 0o600))
	return config.Load(dir, config.Sources{})
}

var abbreviations = strings.NewReplacer("NET.", "hosts.0.networkConfig.", "VLAN.", "hosts.0.networkConfig.interfaces.3.", "BM.", "platform.baremetal.")

// validate applies edits such as "fips=true; hosts.0.role=worker; release=4.14.0" to the three-node example.
func validate(t *testing.T, edits string) config.Diagnostics {
	install, agent, release := example(t, config.InstallConfigFile), example(t, config.AgentConfigFile), version.Version{}
	for edit := range strings.SplitSeq(abbreviations.Replace(edits), "; ") {
		path, text, _ := strings.Cut(edit, "=")
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		switch top, _, _ := strings.Cut(path, "."); top {
		case "release":
			release, _ = version.Parse(text)
		case "hosts", "rendezvousIP", "additionalNTPSources", "bootArtifactsBaseURL":
			agent = testenv.SetYAML(t, agent, path, value)
		default:
			install = testenv.SetYAML(t, install, path, value)
		}
	}
	return load(t, install, agent).Validate(release)
}

const mirrored = "imageDigestSources=[{source: quay.io/a, mirrors: [mirror.example.com/a]}]"
const blocked = "imageDigestSources=[{source: quay.io/a, mirrors: [mirror.example.com/a], sourcePolicy: NeverContactSource}]"

func TestRules(t *testing.T) {
	expired := fmt.Sprintf("additionalTrustBundle=%q", testca.NewUntil(time.Now().Add(-time.Hour)).PEM())
	for _, row := range [][3]string{
		{"apiVersion=v2", "error conversion", "use v1"},
		{"metadata.name=Big", "error value", "not a DNS name"},
		{"metadata.name=a.b", "error value", "has a dot"},
		{"baseDomain=", "error required", "baseDomain"},
		{"pullSecret=nonsense", "error pull-secret", "not JSON"},
		{`pullSecret='{"auths":{"a":{"auth":"bm9jb2xvbg=="}}}'`, "fails pull-secret-auth", "user:password"},
		{"sshKey=ssh-rsa AAAA", "error ssh-key", "not an SSH public key"},
		{"fips=true", "error ssh-key", "FIPS"},
		{"fips=true; sshKey=", "advice fips-build-machine", "this build machine"},
		{"additionalTrustBundle=text", "error trust-bundle", "not PEM"},
		{expired, "advice ca-expired", "expired on"},
		{`pullSecret='{"auths":{"a":{"auth":"dTphOmI="}}}'; release=4.15.16`, "fails pull-secret-auth", "has a colon"},
		{"additionalTrustBundlePolicy=Always; release=4.18.17", "advice no-effect", "4.18.20"},
		{"platform={external: {platformName: oci, cloudControllerManager: External}}; release=4.14.7", "fails service-refuses", "4.14.11"},
		{"platform={external: {platformName: acme}}; release=4.15.60", "fails service-refuses", "but oci"},
		{"networking.networkType=Calico; networking.clusterNetwork.0.hostPrefix=; release=4.14.3", "fails service-refuses", "needs a hostPrefix"},
		{"osImageStream=rhel-10; release=5.0.0-okd-scos.0", "error value", "centos-10"},
		{"osImageStream=centos-10; release=5.0.0", "error value", "rhel-10"},
		{blocked + "; release=4.15.30", "advice no-effect", "does not reach the cluster"},
		{strings.Replace(blocked, "mirror.example.com", "quay.io", 1), "advice no-effect", "its own mirrors"},
		{"proxy.httpProxy='http://me:12/secret@proxy'", "error value", `"http://***@proxy" has a /`},
		{"proxy.httpsProxy='http://me:#secret@proxy:3128'", "error value", "%23"},
		{"proxy.httpProxy=proxy:3128", "error value", "not an http URL"},
		{"proxy.httpProxy=http://proxy:3128", "advice proxy-catches-cluster", "add .compact.example.com"},
		{"proxy={httpProxy: 'http://proxy:3128', noProxy: 'a, b'}", "error value", "no spaces"},
		{mirrored, "advice mirror-credentials", "mirror.example.com"},
		{mirrored, "advice mirror-ca", "additionalTrustBundle"},
		{mirrored, "advice mirror-ntp", "additionalNTPSources"},
		{"imageContentSources=[{source: quay.io/a, mirrors: ['https://b/a']}]", "error value", "imageContentSources[0].mirrors[0]"},
		{"networking.networkType=OpenShiftSDN; release=4.15.0", "error network-type", "OVNKubernetes"},
		{"networking.networkType=Cilium", "advice third-party-network", "openshift/"},
		{"networking.machineNetwork.0.cidr=192.168.111.5/24", "error value", `did you mean "192.168.111.0/24"?`},
		{"networking.serviceNetwork.0=10.128.0.0/16", "error network-overlap", "overlaps"},
		{"networking.serviceNetwork.0=100.64.0.0/16", "error network-overlap", "join subnet"},
		{"networking.serviceNetwork.1=fd02::/112", "error ip-stack", "dual stack"},
		{"networking.clusterNetwork.0.hostPrefix=15", "error host-prefix", "for 3 nodes"},
		{"networking.machineNetwork=; networking.machineCIDR=192.168.111.0/24", "advice deprecated", "use machineNetwork"},
		{"controlPlane.replicas=6", "error topology", "not a size"},
		{"controlPlane.replicas=5; release=4.17.0", "error release", "4.18"},
		{"controlPlane.replicas=2", "error topology", "arbiter or 2 fencing"},
		{"controlPlane.replicas=2; arbiter.replicas=1; hosts.2.role=arbiter; release=4.14.0", "error release", "an arbiter"},
		{"controlPlane.hyperthreading=Disabled", "advice no-effect", "firmware"},
		{"controlPlane.architecture=x86_64", "error value", `"amd64"`},
		{"controlPlane.architecture=s390x", "error architecture", "platform none"},
		{"controlPlane.diskSetup=[{type: etcd, etcd: {platformDiskID: a}}]", "error feature-gate", "MultiDiskSetup"},
		{"compute.0.platform.aws={type: a}", "error value", "platform is baremetal"},
		{"compute.0.replicas=2", "advice host-count", "waits until"},
		{"platform={aws: {region: a}}", "error platform", "baremetal, none, external, vsphere and nutanix"},
		{"platform={external: {platformName: oci}}", "error required", "cloudControllerManager"},
		{"BM.apiVIPs=[10.0.0.5]", "error vip", "outside the machine networks"},
		{"BM.apiVIPs=[192.168.111.6]", "error vip", "also an API VIP"},
		{"BM.apiVIPs=192.168.111.5", "error value-type", "apiVIPs"},
		{"BM.apiVIP=192.168.111.9", "error conversion", "not in apiVIPs"},
		{"BM.libvirtURI=qemu:///system", "advice no-effect", "libvirtURI"},
		{"BM.loadBalancer.type=UserManaged; release=4.18.0", "error release", "4.19"},
		{"capabilities.baselineCapabilitySet=None", "error capabilities", "Ingress"},
		{"capabilities={baselineCapabilitySet: vCurrent, additionalEnabledCapabilities: [Consol]}", "error value", `did you mean "Console"?`},
		{"featureSet=TechPreviewNoUpgrade", "advice no-upgrade", "blocks upgrades"},
		{"featureGates=[A=true]", "error value", "CustomNoUpgrade"},
		{"publish=Internal", "error value", "outside a cloud"},
		{"rendezvousIP=192.168.111.20/24", "error value", "no prefix length"},
		{"rendezvousIP=10.0.0.1", "fails outside-machine-network", "rendezvous IP"},
		{"rendezvousIP=192.168.111.99", "fails rendezvous-unowned", "no host has"},
		{"hosts.0.role=worker; compute.0.replicas=1", "error rendezvous-ip", "belongs to the worker"},
		{"hosts.1.hostname=master-0", "fails duplicate-hostname", "hosts[0].hostname"},
		{"hosts.1.hostname=Master", "fails hostname", "lower-case"},
		{"hosts.1.interfaces.0.macAddress=52-54-00-00-01-00", "error duplicate-mac", "hosts[0]"},
		{"hosts.1.interfaces.0.macAddress=52:54", "error value", "not a MAC"},
		{"hosts.0.interfaces.0.name=other", "advice unused-interface", `"other"`},
		{"hosts.0.rootDeviceHints.deviceName=/dev/sdb", "advice unstable-disk-name", "erases"},
		{"hosts.0.rootDeviceHints.deviceName=/dev/disk/by-id/a", "error value", "serialNumber"},
		{"hosts.0.rootDeviceHint={}", "error unknown-key", `did you mean "rootDeviceHints"?`},
		{"VLAN.ipv4.address.0.ip=192.168.112.20", "fails outside-machine-network", "192.168.112.20 is outside"},
		{"VLAN.ipv4.address.0.prefix-length=16", "fails prefix-mismatch", "another prefix"},
		{"VLAN.ipv4.address.0.prefix-length=240", "error network-config", "240"},
		{"VLAN.ipv4.address.0.ip=192.168.111.21", "fails duplicate-address", "hosts[0]"},
		{"VLAN.ipv4.address.0.ip=192.168.111.5", "fails vip-on-host", "VIP"},
		{"VLAN.vlan.id=5000", "error network-config", "5000"},
		{"VLAN.vlan.base-iface=bond1", "fails undeclared-interface", "bond1"},
		{"NET.interfaces.2.link-aggregation.port.1=eth9", "fails undeclared-interface", "eth9"},
		{"NET.interfaces.0.mac-address='52:54:00:00:09:09'", "advice mac-mismatch", "differs"},
		{"NET.routes.config.0.next-hop-address=10.0.0.1", "fails gateway-off-subnet", "10.0.0.1"},
		{"NET.routes.config.0.next-hop-interface=nothing", "error network-config", "nothing"},
		{"NET.routes=", "fails no-default-route", "0.0.0.0/0"},
		{"NET.dns-resolver=", "advice no-dns", "DNS server"},
	} {
		t.Run(row[0][:min(len(row[0]), 60)], func(t *testing.T) {
			found := validate(t, row[0])
			for _, d := range found {
				kind := map[bool]string{true: "fails", false: "advice"}[d.WillFail]
				if d.Severity == config.SeverityError {
					kind = "error"
				}
				if kind+" "+d.Check == row[1] && strings.Contains(d.String(), row[2]) {
					assert.Positive(t, d.Line)
					assert.NotEmpty(t, d.Remedy)
					return
				}
			}
			t.Errorf("want %s with %q, got:\n%s", row[1], row[2], found)
		})
	}
}

func TestAccepted(t *testing.T) {
	for _, edits := range []string{
		"networking.networkType=OpenShiftSDN; release=4.14.0",
		"controlPlane.replicas=2; arbiter.replicas=1; hosts.2.role=arbiter; release=4.20.0",
		"osImageStream=centos-10; release=5.0.0-okd-scos.0",
		"rendezvousIP=; hosts.0.role=; platform={none: {}}",
		"BM.loadBalancer.type=UserManaged; BM.apiVIPs=[10.0.0.1]; BM.ingressVIPs=[10.0.0.1]",
		"proxy={httpProxy: 'http://proxy:3128', noProxy: '*'}",
	} {
		assert.Empty(t, validate(t, edits), edits)
	}
	assert.NotContains(t, validate(t, "networking.networkType=Calico; networking.clusterNetwork.0.hostPrefix=; release=4.14.8").String(), "hostPrefix")
}

func TestHugeInputGetsAShortRefusal(t *testing.T) {
	install := example(t, config.InstallConfigFile)
	for hosts, want := range map[int]string{1_000_000: "400000 lines", 100_000: "100000 entries"} {
		found := load(t, install, "apiVersion: v1beta1\nhosts:\n"+strings.Repeat("- {}\n", hosts)).Validate(version.Version{})
		assert.Contains(t, found.String(), want)
		assert.Less(t, len(found), 5)
	}
	var keys strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&keys, "key%d: 1\n", i)
	}
	assert.Len(t, load(t, install, example(t, config.AgentConfigFile)+keys.String()).Validate(version.Version{}), 1000)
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
		found := load(t, text, example(t, config.AgentConfigFile)).Validate(version.Version{})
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
		for _, d := range load(t, install, agent).Validate(version.Version{}) {
			if d.File == "" || d.Message == "" || d.Check == "" {
				t.Errorf("incomplete: %#v", d)
			}
		}
	})
}
