package config_test

import (
	"fmt"
	"slices"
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

var abbreviations = strings.NewReplacer(
	"NET.", "hosts.0.networkConfig.", "VLAN.", "hosts.0.networkConfig.interfaces.3.", "BM.", "platform.baremetal.",
	"VS.", "platform.vsphere.", "FD.", "platform.vsphere.failureDomains.0.", "NX.", "platform.nutanix.", "FENCE.", "controlPlane.fencing.credentials.",
)

// edited applies edits such as "fips=true; hosts.0.role=worker; release=4.14.0" to the three-node example.
// "@path=text" adds a file, and "path:key=value" edits one that was added.
func edited(t *testing.T, edits string) (files, version.Version) {
	site := files{config.InstallConfigFile: example(t, config.InstallConfigFile), config.AgentConfigFile: example(t, config.AgentConfigFile)}
	var release version.Version
	for edit := range strings.SplitSeq(abbreviations.Replace(edits), "; ") {
		path, text, _ := strings.Cut(edit, "=")
		if name, isFile := strings.CutPrefix(path, "@"); isFile {
			site[name] = text
			continue
		}
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		file := config.InstallConfigFile
		switch top, _, _ := strings.Cut(path, "."); {
		case strings.Contains(path, ":"):
			file, path, _ = strings.Cut(path, ":")
		case top == "release":
			release, _ = version.Parse(text)
			continue
		case slices.Contains([]string{"hosts", "rendezvousIP", "additionalNTPSources", "bootArtifactsBaseURL"}, top):
			file = config.AgentConfigFile
		}
		site[file] = testenv.SetYAML(t, site[file], path, value)
	}
	return site, release
}

func validate(t *testing.T, edits string) config.Diagnostics {
	site, release := edited(t, edits)
	return config.LoadFS(site.fs(), config.Sources{Manifests: true, MirrorFiles: true}).Validate(release)
}

// A rule is edits, every diagnostic that they cause as "kind check", and text that one of those has.
type rule [3]string

func checkRules(t *testing.T, base string, rules []rule) {
	if base != "" {
		require.Empty(t, validate(t, base), "the base must be valid")
		base += "; "
	}
	for _, row := range rules {
		t.Run(row[0][:min(len(row[0]), 60)], func(t *testing.T) {
			found := validate(t, base+row[0])
			var got []string
			for _, line := range summary(found) {
				got = append(got, strings.Join(strings.Fields(line)[:2], " "))
			}
			if joined := strings.Join(got, ", "); joined != row[1] || !strings.Contains(found.String(), row[2]) {
				t.Errorf("want %q with %q, got %q:\n%s", row[1], row[2], joined, found)
			}
			for _, d := range found {
				assert.NotEmpty(t, d.Remedy, d)
				assert.True(t, d.Line > 0 || d.Field == "" || !strings.HasSuffix(d.File, ".yaml"), "no line: %s", d)
			}
		})
	}
}

const mirrored = "imageDigestSources=[{source: quay.io/a, mirrors: [mirror.example.com/a]}]"
const blocked = "imageDigestSources=[{source: quay.io/a, mirrors: [mirror.example.com/a], sourcePolicy: NeverContactSource}]"

func TestRules(t *testing.T) {
	expired := fmt.Sprintf("additionalTrustBundle=%q", testca.NewUntil(time.Now().Add(-time.Hour)).PEM())
	checkRules(t, "", []rule{
		{"apiVersion=v2", "error conversion", "use v1"},
		{"metadata.name=Big", "error value", "not a DNS name"},
		{"metadata.name=a.b", "error value", "has a dot"},
		{"baseDomain=", "error required", "baseDomain"},
		{"pullSecret=nonsense", "error pull-secret", "not JSON"},
		{`pullSecret='{"auths":{"a":{"auth":"bm9jb2xvbg=="}}}'`, "fails pull-secret-auth", "user:password"},
		{"sshKey=ssh-rsa AAAA", "error ssh-key", "not an SSH public key"},
		{"fips=true", "advice fips-build-machine, error ssh-key", "FIPS"},
		{"fips=true; sshKey=", "advice fips-build-machine", "this build machine"},
		{"additionalTrustBundle=text", "error trust-bundle", "not PEM"},
		{expired, "advice ca-expired", "expired on"},
		{`pullSecret='{"auths":{"a":{"auth":"dTphOmI="}}}'; release=4.15.16`, "fails pull-secret-auth", "has a colon"},
		{"additionalTrustBundlePolicy=Always; release=4.18.17", "advice no-effect", "4.18.20"},
		{"platform={external: {platformName: oci, cloudControllerManager: External}}; release=4.14.7",
			"fails extra-manifest, fails service-refuses", "4.14.11"},
		{"platform={external: {platformName: acme}}; release=4.15.60", "fails service-refuses", "other than oci"},
		{"networking.networkType=Calico; networking.clusterNetwork.0.hostPrefix=; release=4.14.3",
			"advice third-party-network, fails service-refuses", "needs a hostPrefix"},
		{"osImageStream=rhel-10; release=5.0.0-okd-scos.0", "error value", "centos-10"},
		{"osImageStream=centos-10; release=5.0.0", "error value", "rhel-10"},
		{blocked + "; release=4.15.30", "advice mirror-ca, advice mirror-credentials, advice mirror-ntp, advice no-effect", "does not reach the cluster"},
		{strings.Replace(blocked, "mirror.example.com", "quay.io", 1),
			"advice mirror-ca, advice mirror-credentials, advice mirror-ntp, advice no-effect", "its own mirrors"},
		{"proxy.httpProxy='http://me:12/secret@proxy'", "advice proxy-catches-cluster, error value", `"http://***@proxy" contain a /`},
		{"proxy.httpsProxy='http://me:#secret@proxy:3128'", "advice proxy-catches-cluster, error value", "%23"},
		{"proxy.httpProxy=proxy:3128", "advice proxy-catches-cluster, error value", "not an http URL"},
		{"proxy.httpProxy=http://proxy:3128", "advice proxy-catches-cluster", "add .compact.example.com"},
		{"proxy={httpProxy: 'http://proxy:3128', noProxy: 'a b'}", "advice proxy-catches-cluster, error value", "no spaces"},
		{mirrored, "advice mirror-ca, advice mirror-credentials, advice mirror-ntp", "mirror.example.com"},
		{"imageContentSources=[{source: quay.io/a, mirrors: ['https://b/a']}]", "advice deprecated, error value", "imageContentSources[0].mirrors[0]"},
		{"networking.networkType=OpenShiftSDN; release=4.15.0", "error network-type", "OVNKubernetes"},
		{"networking.networkType=Cilium; release=4.21.0", "advice third-party-network", "openshift/"},
		{"networking.machineNetwork.0.cidr=192.168.111.5/24", "error value", `did you mean "192.168.111.0/24"?`},
		{"networking.serviceNetwork.0=10.128.0.0/16", "error network-overlap", "overlaps"},
		{"networking.serviceNetwork.0=100.64.0.0/16", "error network-overlap", "join subnet"},
		{"networking.serviceNetwork.1=fd02::/112", "error ip-stack, error ip-stack", "dual stack"},
		{"networking.clusterNetwork.0.hostPrefix=15", "error host-prefix", "for 3 nodes"},
		{"networking.machineNetwork=; networking.machineCIDR=192.168.111.0/24", "advice deprecated", "use machineNetwork"},
		{"controlPlane.replicas=6", "advice host-count, error topology", "control plane size"},
		{"controlPlane.replicas=5; release=4.17.0", "advice host-count, error release", "4.18"},
		{"controlPlane.replicas=2", "error host-count, error topology", "arbiter or 2 fencing"},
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
		{"capabilities.baselineCapabilitySet=None", "error capabilities, error capabilities", "Ingress"},
		{"capabilities={baselineCapabilitySet: vCurrent, additionalEnabledCapabilities: [Consol]}", "error value", `did you mean "Console"?`},
		{"featureSet=TechPreviewNoUpgrade", "advice no-upgrade", "blocks upgrades"},
		{"featureGates=[A=true]", "error value", "CustomNoUpgrade"},
		{"publish=Internal", "error value", "outside a cloud"},
		{"rendezvousIP=192.168.111.20/24", "error value", "no prefix length"},
		{"rendezvousIP=10.0.0.1", "fails outside-machine-network, fails rendezvous-unowned", "rendezvous IP"},
		{"rendezvousIP=192.168.111.99", "fails rendezvous-unowned", "no host has"},
		{"hosts.0.role=worker; compute.0.replicas=1", "advice host-count, error rendezvous-ip", "belongs to the worker"},
		{"hosts.1.hostname=master-0", "fails duplicate-hostname", "hosts[0].hostname"},
		{"hosts.1.hostname=Master", "fails hostname", "lower-case"},
		{"hosts.1.interfaces.0.macAddress=52-54-00-00-01-00", "error duplicate-mac", "hosts[0]"},
		{"hosts.1.interfaces.0.macAddress=52:54", "error value", "not a MAC"},
		{"hosts.0.interfaces.0.name=other", "advice unused-interface", `"other"`},
		{"hosts.0.rootDeviceHints.deviceName=/dev/sdb", "advice unstable-disk-name", "erases"},
		{"hosts.0.rootDeviceHints.deviceName=/dev/disk/by-id/a", "error value", "serialNumber"},
		{"hosts.0.rootDeviceHint={}", "error unknown-key", `did you mean "rootDeviceHints"?`},
		{"VLAN.ipv4.address.0.ip=192.168.112.20",
			"fails gateway-off-subnet, fails outside-machine-network, fails rendezvous-unowned", "192.168.112.20 is outside"},
		{"VLAN.ipv4.address.0.prefix-length=16", "advice prefix-mismatch", "different prefix"},
		{"VLAN.ipv4.address.0.prefix-length=240", "advice rendezvous-unowned, error network-config", "240"},
		{"VLAN.ipv4.address.0.ip=192.168.111.21", "fails duplicate-address, fails rendezvous-unowned", "hosts[0]"},
		{"VLAN.ipv4.address.0.ip=192.168.111.5", "fails rendezvous-unowned, fails vip-on-host", "VIP"},
		{"VLAN.vlan.id=5000", "error network-config", "5000"},
		{"VLAN.vlan.base-iface=bond1", "fails undeclared-interface", "bond1"},
		{"NET.interfaces.2.link-aggregation.port.1=eth9", "fails undeclared-interface", "eth9"},
		{"NET.interfaces.0.mac-address='52:54:00:00:09:09'", "advice mac-mismatch", "differs"},
		{"NET.routes.config.0.next-hop-address=10.0.0.1", "fails gateway-off-subnet", "10.0.0.1"},
		{"NET.routes.config.0.next-hop-interface=nothing", "error network-config", "nothing"},
		{"NET.routes=", "fails no-default-route", "0.0.0.0/0"},
		{"NET.dns-resolver=", "advice no-dns", "DNS server"},
		{"networking={type: OVNKubernetes, machineCIDR: 192.168.111.0/24, serviceCIDR: 172.30.0.0/16}",
			"advice deprecated, advice deprecated, advice deprecated", "use networkType"},
		{"networking.serviceNetwork.0=172.32.0.0/11", "error value", "use /12 or longer"},
		{"networking.clusterNetworkMTU=1400", "error value", "only AWS"},
		{"networking.serviceNetwork.0=172.17.0.0/16", "advice docker-overlap", "Docker"},
		{"networking.ovnKubernetesConfig.ipv4.internalJoinSubnet=100.99.0.0/16", "advice no-effect", "Network operator"},
		{"networking.ovnKubernetesConfig.ipv4.internalJoinSubnet=100.99.0.0/24", "error value", "512 nodes"},
		{"networking.clusterNetwork.0.hostPrefix=26", "error host-prefix", "at most 25"},
		{"networking.clusterNetwork.1={cidr: 'fd01::/48', hostPrefix: 60}", "error host-prefix, fails service-refuses", "use 64"},
		{"controlPlane.replicas=1; hosts=", "error topology", "a single node does not run on platform baremetal"},
		{"compute.0.architecture=arm64; compute.0.replicas=1", "advice host-count, fails architecture", "one image boots one"},
		{"compute.1={name: edge, replicas: 0, management: a, fencing: {}}", "error fencing, error value, error value", `name the pool "worker"`},
		{
			"featureSet=TechPreviewNoUpgrade; compute.0.diskSetup=[{type: etcd, etcd: {}}, {type: swap}, " +
				"{type: user-defined, userDefined: {platformDiskID: thirteen-long}}]",
			"advice no-effect, advice no-upgrade, error required, error value, error value", "only the master pool",
		},
		{"bootstrapInPlace.installationDisk=/dev/sda", "advice no-effect", "rootDeviceHints"},
		{"credentialsMode=Mint; operatorPublishingStrategy={}", "error value, error value", "Mint"},
		{"BM.dnsRecordsType=External", "error feature-gate", "OnPremDNSRecords"},
		{"BM.ingressVIPs=", "error required", "ingressVIPs"},
		{"BM.apiVIPs=[192.168.111.255]", "fails service-refuses", "broadcast address"},
		{"BM.hosts=[{name: a}]", "advice no-effect", "describe the hosts in one file"},
		{"additionalNTPSources=['ntp://a']", "error value", "no scheme or port"},
		{"hosts.0.rootDeviceHints={minSizeGigabytes: -1, wwnWithExtension: a}", "error value, error value", "use wwn"},
		{"hosts.1.hostname=../a", "error hostname", "not a hostname"},
		{"hosts.1.interfaces.0.macAddress=01:00:5e:00:00:01", "error value", "multicast"},
		{"@bareboot.yaml=kernelArguments: ['a b']", "error value", `invalid kernel argument "a b"`},
		{"@bareboot.yaml=hardwareMinimums: {arbiter: {diskGB: 1}}; release=4.19.0", "advice no-effect", "hardwareMinimums.worker"},
		{"@bareboot.yaml=ignition: a.ign", "error file-read", "relative to the asset directory"},
		{"@bareboot.yaml=ignition: a.ign; @a.ign={}", "error ignition", "a.ign"},
		{`@bareboot.yaml=ignition: a.ign; @a.ign={"ignition": {"version": "3.4.0"}, "kernelArguments": {}}`, "error ignition", "a.ign:1:"},
		{"@openshift/a.txt=; @openshift/b.yaml=a: b", "advice extra-manifest, advice no-effect", "without kind and apiVersion"},
		{"@mirror/a.yaml=kind: Namespace", "advice no-effect", "move it to openshift/"},
		{"@mirror/registries.conf=[[registry]]", "error registries-conf", "no location; set it"},
		{"@mirror/ca-bundle.crt=text", "error trust-bundle", "mirror/ca-bundle.crt"},
		{"@bmc.yaml=hosts: [{hostname: master-0, address: 'ipmi://a'}]", "error bmc, error required, error required", "needs Redfish"},
		{"@bmc.yaml=defaults: {password: a, passwordEnv: A, caFile: a, fingerprint: b}", "error bmc, error bmc, error value", "invalid SHA-256"},
	})
}
