package config_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

const (
	dhcpHosts = "hosts=; "
	ipv4First = dhcpHosts + "networking.machineNetwork.1.cidr=fd00::/64; networking.serviceNetwork.1=fd02::/112; " +
		"networking.clusterNetwork.1={cidr: 'fd01::/48', hostPrefix: 64}"
	ipv6First = dhcpHosts + "networking.machineNetwork=[{cidr: 'fd00::/64'}, {cidr: 192.168.111.0/24}]; " +
		"networking.serviceNetwork=['fd02::/112', 172.30.0.0/16]; " +
		"networking.clusterNetwork=[{cidr: 'fd01::/48', hostPrefix: 64}, {cidr: 10.128.0.0/14, hostPrefix: 23}]; platform={none: {}}"
	fiveNodes = dhcpHosts + "controlPlane.replicas=5; "
	external  = "platform={external: {platformName: acme}}; "
	twoNodes  = "controlPlane.replicas=2; arbiter.replicas=1; hosts.2.role=arbiter; "
)

func securityKey() string {
	key := struct{ Type, Key, Application string }{ssh.KeyAlgoSKED25519, string(make([]byte, ed25519.PublicKeySize)), "ssh:"}
	return key.Type + " " + base64.StdEncoding.EncodeToString(ssh.Marshal(key))
}

func TestWhatTheServiceRefuses(t *testing.T) {
	const proxy = "proxy={httpsProxy: 'https://proxy:3128', noProxy: '*'}; "
	checkRules(t, "", []rule{
		{proxy + "release=4.22.0", "fails service-refuses", "https://"},
		{proxy + "release=4.23.0", "", ""},
		{"sshKey=" + securityKey(), "fails service-refuses", "sk-ssh-ed25519"},
		{"additionalNTPSources=[a]", "fails service-refuses", "time server"},
		{external + "metadata.name=a.b", "fails service-refuses", "the dot"},
		{"platform={none: {}}; metadata.name=a.b", "", ""},
		{"@openshift/a b.yaml={apiVersion: v1, kind: Namespace, metadata: {name: a}}", "fails service-refuses", "a space"},

		{"networking.machineNetwork.1.cidr=192.168.112.0/24", "fails service-refuses", "2 machine networks"},
		{"networking.machineNetwork.1.cidr=192.168.112.0/24; BM.loadBalancer.type=UserManaged", "", ""},
		{"networking.clusterNetwork.1={cidr: 10.132.0.0/14, hostPrefix: 23}", "fails service-refuses", "2 cluster networks"},
		{ipv4First, "", ""},
		{ipv4First + "; BM.loadBalancer.type=UserManaged", "fails service-refuses", "with dual stack"},
		{"release=4.20.0; " + ipv6First, "fails service-refuses", "IPv6 first"},
		{"release=4.21.0; " + ipv6First, "", ""},
		{ipv6First + "; " + external + "release=4.21.0", "fails service-refuses", "on platform external"},

		{fiveNodes + external + "release=4.18.0", "", ""},
		{fiveNodes + external + "release=4.19.0", "fails service-refuses", "5 control-plane nodes on platform external"},
		{fiveNodes + external + "release=4.23.0", "", ""},
		{fiveNodes + "controlPlane.architecture=arm64; compute.0.architecture=arm64", "fails service-refuses", "on arm64"},
		{twoNodes + "platform={none: {}}; release=4.21.0", "advice service-refuses", "an arbiter on platform none"},
		{twoNodes + "platform={none: {}}; release=4.22.0", "", ""},
		{external + "controlPlane.architecture=s390x; compute.0.architecture=s390x; release=4.22.0", "error architecture", "platform none"},
		{external + "controlPlane.architecture=s390x; compute.0.architecture=s390x; release=4.23.0", "", ""},
	})
}

func TestNamesThatTheServiceRefuses(t *testing.T) {
	label := func(length int) string { return strings.Repeat("a", length) }
	long := "baseDomain=" + label(63) + "." + label(63) + "."
	checkRules(t, "", []rule{
		{"baseDomain=example.x", "fails service-refuses", "too short"},
		{"baseDomain=x.example", "", ""},
		{"baseDomain=" + label(64) + ".com", "fails service-refuses", "too long a label"},
		{"baseDomain=" + label(63), "fails service-refuses", "too long a label"},
		{"baseDomain=" + label(62), "", ""},
		{long + label(51), "fails service-refuses", "191"},
		{long + label(50), "", ""},
		{"baseDomain=192.168.111.5.nip.io", "fails service-refuses", "like an IP address"},
		{"baseDomain=192.168.111.5.nip.io; release=4.15.0", "", ""},
		{"baseDomain=192-168-111-5.nip.io", "", ""},
		{"baseDomain=a.my-lab-net; release=4.15.0", "fails service-refuses", "dashes"},
		{"baseDomain=a.my-lab-net", "", ""},
		{"baseDomain=my-lab; release=4.14.0", "fails service-refuses", "dashes"},
		{"baseDomain=my-lab; release=4.15.0", "", ""},

		{"proxy={httpProxy: 'http://proxy', noProxy: '.example.com," + label(64) + "'}", "fails service-refuses", "too long a label"},
		{"hosts.1.hostname=a", "", ""},
		{"hosts.1.hostname=localhost-1", "", ""},
		{"hosts.1.hostname=localhost6.localdomain6", "fails hostname", "the service refuses"},
		{"hosts.1.hostname=" + label(60) + ".com", "fails hostname", "the service refuses"},
		{"hosts.1.hostname=a-", "advice hostname", "Kubernetes refuses"},
		{"additionalNTPSources=[" + label(60) + ".com]", "fails service-refuses", "time server"},
		{"additionalNTPSources=[" + label(59) + ".com]", "", ""},
	})
}

func TestNetworksThatTheServiceRefuses(t *testing.T) {
	const (
		pods   = "networking.clusterNetwork.0.cidr=10.128.0.0/"
		calico = "networking.networkType=Calico; @openshift/a.yaml={apiVersion: v1, kind: Namespace, metadata: {name: calico}}; "
		userLB = "BM.loadBalancer.type=UserManaged; "
		spare  = "hosts.1.networkConfig.interfaces.4={name: em9, type: ethernet}; "
	)
	checkRules(t, "", []rule{
		{pods + "22; controlPlane.replicas=2; arbiter.replicas=1; hosts.2.role=arbiter", "error host-prefix", "for 3 nodes"},
		{pods + "21", "", ""},
		{calico + pods + "24; networking.clusterNetwork.0.hostPrefix=", "fails host-prefix", "4 subnets of /25"},
		{calico + pods + "23; networking.clusterNetwork.0.hostPrefix=", "", ""},
		{"networking.networkType=OpenShiftSDN; release=4.14.0; networking.clusterNetwork.0.hostPrefix=26", "fails host-prefix", "at most 25"},
		{calico + ipv4First + "; release=4.14.8", "fails service-refuses", "use 4.15.10"},
		{calico + ipv4First + "; release=4.15.9", "fails service-refuses", "use 4.15.10"},
		{calico + ipv4First + "; release=4.14.3", "", ""},
		{calico + ipv4First + "; release=4.15.10", "", ""},

		{userLB + "BM.apiVIPs=[10.0.0.1]", "fails vip", "outside the machine networks"},
		{userLB + "BM.apiVIPs=[10.0.0.1]; networking.machineNetwork.1.cidr=10.0.0.0/24", "", ""},
		{userLB + "BM.apiVIPs=[192.168.111.6]", "", ""},
		{userLB + "BM.apiVIPs=[192.168.111.21]", "advice vip-on-host", "may fail"},
		{"BM.apiVIPs=[192.168.111.0]", "advice service-refuses", "first address"},
		{fiveNodes + "@bareboot.yaml=release: 4.20.2-multi", "fails service-refuses", "multi-architecture"},
		{fiveNodes + "@bareboot.yaml=release: 4.20.2", "", ""},

		// Older clients register only the first host's network.
		{spare + "release=4.20.0", "advice unmapped-interface", "exactly that name"},
		{spare + "release=4.22.0", "fails unmapped-interface", "the service refuses"},
		{"NET.interfaces.2.link-aggregation.port.2=em9", "fails undeclared-interface", "em9"},
		{"NET.interfaces.2.link-aggregation.port.2=em9; release=4.16.0", "advice undeclared-interface", "exactly that name"},
	})
}

func TestManifestsThatTheServiceRefuses(t *testing.T) {
	const (
		spec        = clusterInstall + ":spec."
		operators   = "@cluster-manifests/operators.yaml="
		noVIPs      = spec + "apiVIPs=; " + spec + "ingressVIPs=; "
		single      = noVIPs + spec + "provisionRequirements.controlPlaneAgents=1; "
		userManaged = noVIPs + spec + "networking.userManagedNetworking=true; "
		tang        = spec + "diskEncryption={enableOn: all, mode: tang, tangServers: '%s'}"
		dualStack   = spec + "networking={serviceNetwork: [172.30.0.0/16, 'fd02::/112'], " +
			"clusterNetwork: [{cidr: 10.128.0.0/14, hostPrefix: 23}, {cidr: 'fd01::/48', hostPrefix: 64}]}"
		namespace = "@openshift/a.yaml={apiVersion: v1, kind: Namespace, metadata: {name: calico}}; "
	)
	checkRules(t, fromManifests, []rule{
		{operators + "[{name: lvms}]", "fails service-refuses", `did you mean "lvm"?`},
		{operators + "[{name: lvm, channel: stable}]", "advice unknown-key", "channel"},
		{operators + "name: lvm", "error value-type", "must be a list"},
		{operators + "[{name: metallb}]; release=4.19.0", "fails service-refuses", "metallb"},
		{operators + "[{name: metallb}, {name: ocs}]", "", ""},
		{operators + "[{name: loki}]; release=4.20.0", "fails service-refuses", "loki"},
		{operators + "[{name: loki}]; release=4.21.0", "", ""},
		{operators + "[{name: lvm}, {name: odf}]", "fails service-refuses", `"odf" with "lvm"`},
		{operators + "[{name: lvm}, {name: openshift-ai}]; release=4.20.0", "fails service-refuses", `with "lvm"`},
		{operators + "[{name: lvm}, {name: openshift-ai}]; release=4.21.0", "", ""},
		{operators + "[{name: odf}]; " + spec + "provisionRequirements.workerAgents=2", "fails service-refuses", "two workers"},
		{single + operators + "[{name: odf}]", "fails service-refuses", "a single node"},
		{single + operators + "[{name: lvm}, {name: cnv}]", "", ""},
		{operators + "[{name: cnv}]; " + spec + "platformType=VSphere", "fails service-refuses", "platform vsphere"},
		{operators + "[{name: lso}]; " + infraEnv + ":spec.cpuArchitecture=aarch64", "fails service-refuses", "arm64"},

		{fmt.Sprintf(overrides, `{"networking": {"ovnKubernetesConfig": {}}}`), "fails service-refuses", "networking.ovnKubernetesConfig"},
		{fmt.Sprintf(overrides, `{"compute": [{"architecture": "amd64"}]}`), "fails service-refuses", "compute.architecture"},
		{fmt.Sprintf(overrides, `{"controlPlane": {"hyperthreading": "Disabled"}}`), "", ""},
		{fmt.Sprintf(overrides, `{"imageDigestSources": []}`) + "; release=4.15.0", "fails service-refuses", "imageDigestSources"},
		{fmt.Sprintf(overrides, `{"imageDigestSources": []}`), "", ""},
		{fmt.Sprintf(overrides, `{"networking": {"networkType": "Calico"}}`) + "; release=4.22.0", "fails third-party-network", "Calico"},
		{namespace + spec + "networking.networkType=Calico; release=4.21.0", "fails service-refuses", "Calico"},
		{namespace + spec + "networking.networkType=Calico; release=4.22.0", "", ""},

		{fmt.Sprintf(tang, ""), "fails service-refuses", "thumbprint"},
		{fmt.Sprintf(tang, `[{"url": "http://tang:7500"}]`), "fails service-refuses", "thumbprint"},
		{fmt.Sprintf(tang, `[{"url": "http://tang:7500", "thumbprint": "a"}]`), "", ""},
		{spec + "provisionRequirements.controlPlaneAgents=1", "fails service-refuses", "VIPs with user-managed networking"},
		{dualStack, "fails service-refuses", "without machine networks"},
		{dualStack + "; " + spec + "networking.machineNetwork=[{cidr: 192.168.111.0/24}, {cidr: 'fd00::/64'}]", "", ""},
		{spec + "networking.userManagedNetworking=true; " + spec + "platformType=BareMetal", "fails service-refuses", "refuses true"},
		{userManaged + spec + "platformType=VSphere", "", ""},
		{userManaged + spec + "loadBalancer.type=UserManaged", "fails service-refuses", "loadBalancer"},
		{spec + "platformType=VSphere; " + spec + "provisionRequirements.controlPlaneAgents=5", "fails service-refuses", "platform vsphere"},
		{infraEnv + ":spec.sshAuthorizedKey=" + securityKey(), "fails service-refuses", "sshAuthorizedKey"},
		{infraEnv + ":spec.additionalNTPSources=[a]", "fails service-refuses", "time server"},
		{spec + "ntpSources=[ntp]; release=4.22.0", "advice no-effect", "ntpSources"},
		{"cluster-manifests/cluster-deployment.yaml:spec.manageDNS=true", "advice no-effect", "manageDNS"},
	})
}

func TestMissingAndDroppedFiles(t *testing.T) {
	const oci = "platform={external: {platformName: oci, cloudControllerManager: External}}"
	const role = "; openshift/a.yaml:metadata.labels={machineconfiguration.openshift.io/role: "
	manifest := func(file, apiVersion, kind, spec string) string {
		return fmt.Sprintf("@openshift/%s.yaml={apiVersion: %s, kind: %s, metadata: {name: a}, spec: %s }", file, apiVersion, kind, spec)
	}
	machineConfig := manifest("a", "machineconfiguration.openshift.io/v1", "MachineConfig", "{config: {ignition: {version: 3.5.0}}}")
	checkRules(t, "", []rule{
		{oci, "fails extra-manifest", "Oracle"},
		{oci + "; @openshift/ccm.yaml={apiVersion: v1, kind: Namespace, metadata: {name: a}}", "", ""},
		{oci + "; platform.external.platformName=acme", "advice extra-manifest", "cloud controller manager"},
		{"networking.networkType=Cilium; release=4.22.0", "fails third-party-network", "requires manifests"},
		{"networking.networkType=Cilium; " + manifest("a", "v1", "Namespace", ""), "advice third-party-network", "that plugin's manifests"},
		{"networking.networkType=Cilium; " + manifest("a", "v1", "Namespace", "{owner: cilium}"), "", ""},

		{"@openshift/a.yaml={apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}", "advice extra-manifest", "metadata.name"},
		{manifest("a", "v1", "Namespace", "") + "; " + manifest("b", "v1", "Namespace", ""), "", ""},
		{manifest("a", "v1", "Namespace", "") + "; " + manifest("b", "v1", "Namespace", "{a: b}"), "advice extra-manifest", "only one of them"},
		{manifest("a", "nmstate.io/v1", "NMState", ""), "advice extra-manifest", "post-install/"},
		{manifest("a", "nmstate.io/v1", "NMState", "") + "; " + manifest("b", "a/v1", "CustomResourceDefinition", "{group: nmstate.io}"), "", ""},
		{machineConfig, "advice no-effect", "reaches no node"},
		{machineConfig + role + "control-plane}", "advice no-effect", "reaches no node"},
		{machineConfig + role + "master}; release=4.18.0", "advice extra-manifest", "Ignition spec 3.5.0"},
		{machineConfig + role + "master}; release=4.19.0", "", ""},
		{
			manifest("a", "a/v1", "ImageDigestMirrorSet", "{imageDigestMirrors: [{source: quay.io/openshift-release-dev/ocp-release}]}"),
			"advice extra-manifest", "move the file to mirror/",
		},

		{"@extra-manifests/a.yaml=", "advice no-effect", "reads only openshift/"},
		{"@OpenShift/a.yaml=", "advice no-effect", "rename it to openshift"},
		{"@BMC.yml=", "advice no-effect", "rename it to bmc.yaml"},
		{"@nodes_config.yaml.txt=", "advice no-effect", "rename it to nodes-config.yaml"},
		{"@agent-config.yml=; @bareboot=; @notes.yaml=a: [", "", ""},
		{"@operators.yaml=", "advice no-effect", "move it to cluster-manifests/"},
		{"@registries.conf=", "advice no-effect", "move it to mirror/"},
		{"@99-a.yaml=kind: MachineConfig", "advice no-effect", "move it to openshift/"},
		{"@idms.yaml=kind: ImageDigestMirrorSet", "advice no-effect", "move it to mirror/"},
		{"@cluster-manifests/99-a.yaml=", "advice no-effect", "goes in openshift/"},
		{"@mirror/a.yaml={kind: ImageDigestMirrorSet, spec: {imageDigestMirror: []}}", "advice no-effect, advice unknown-key", "imageDigestMirrors"},
		{"@manifests/a.yaml=", "advice no-effect", "reads only openshift/"},
		{"@mirror/rootCA.pem=", "advice no-effect", "ca-bundle.crt"},
	})
}

func TestMistakesThatFailLater(t *testing.T) {
	const (
		secondNIC = "NET.interfaces.4={name: eno9, type: ethernet, ipv4: {enabled: true, address: [{ip: 192.168.111.40, prefix-length: 24}]}}"
		dhcp      = "NET.routes=; NET.dns-resolver=; VLAN.ipv4.dhcp=true; VLAN.ipv4."
		unmapped  = "NET.interfaces.4={name: spare, type: ethernet}; "
		overlay   = "@openshift/mtu.yaml={apiVersion: operator.openshift.io/v1, kind: Network, metadata: {name: cluster}}; " +
			"openshift/mtu.yaml:spec.defaultNetwork.ovnKubernetesConfig.mtu="
		withIPv6 = "networking.machineNetwork.1.cidr=fd00::/64; networking.serviceNetwork.1=fd02::/112; " +
			"networking.clusterNetwork.1={cidr: 'fd01::/48', hostPrefix: 64}; hosts.1.networkConfig=; hosts.2.networkConfig=; " +
			"VLAN.ipv6={enabled: true, address: [{ip: 'fd00::20', prefix-length: 64}]}"
	)
	checkRules(t, "", []rule{
		{"hosts.0.rootDeviceHints.deviceName=/dev/disk/by-path/pci-0000:00:1f.2-ata-1", "advice disk-hint", "ata-1.0"},
		{"hosts.0.rootDeviceHints={wwn: naa.5000C500A1B2C3D4}", "advice disk-hint", `"0x5000c500a1b2c3d4"`},
		{"hosts.0.rootDeviceHints={wwn: '0x5000c500a1b2c3d4'}", "", ""},
		{"hosts.0.rootDeviceHints={wwn: eui.0025388b91b2c3d4}", "", ""},

		{"hosts.0.rootDeviceHints={wwn: 3600508b1001c4d4e5f60718293a4b5c6}", "advice disk-hint", `"0x600508b1001c4d4e5f60718293a4b5c6"`},
		{"hosts.0.rootDeviceHints={wwn: nvme-EUI.0025388B91B2C3D4}", "advice disk-hint", `"eui.0025388b91b2c3d4"`},
		{"hosts.0.rootDeviceHints={wwn: '0x3000c500a1b2c3d4'}", "", ""},
		{"hosts.0.rootDeviceHints={deviceName: /dev/nvme0n1p1}", "fails disk-hint", "a partition"},
		{"hosts.0.rootDeviceHints={deviceName: /dev/nvme0n1}", "", ""},
		{"hosts.0.rootDeviceHints={deviceName: /dev/nvme0n1, rotational: true}", "advice disk-hint", "does not rotate"},
		{"hosts.0.rootDeviceHints={hctl: '[0:0:0:0]'}", "fails disk-hint", "four numbers"},
		{"hosts.0.rootDeviceHints={model: 'PERC*'}", "advice disk-hint", "no wildcards"},

		{secondNIC + "; NET.interfaces.4.state=down", "advice network-config", "stays down"},
		{secondNIC + "; NET.interfaces.4.ipv4.address.0.ip=172.30.5.40", "advice network-overlap", "service network"},
		{secondNIC + "; NET.interfaces.4.ipv4.address.0.ip=10.88.5.40", "advice network-overlap", "podman"},
		{"NET.dns-resolver.config.server=[10.128.0.2]", "advice network-overlap", "cluster network"},
		{"NET.dns-resolver.config.server=[192.168.111.5, 192.168.111.20]", "advice no-dns", "outside the cluster"},
		{"NET.dns-resolver.config.search=[example.com, apps.compact.example.com]", "advice service-refuses", "search[1]"},
		{"NET.routes.config.0.next-hop-address=192.168.111.20", "advice gateway-off-subnet", "own address"},
		{"NET.routes.config.0.next-hop-address=192.168.111.255", "advice gateway-off-subnet", "last address"},
		{"NET.routes.config.0.next-hop-address=192.168.111.5", "advice vip-on-host", "also a VIP"},
		{dhcp + "dhcp=true", "", ""},
		{dhcp + "auto-gateway=false", "fails no-default-route", "auto-gateway"},
		{dhcp + "auto-route-table-id=100", "fails no-default-route", "main table"},
		{dhcp + "auto-dns=false", "advice no-dns", "no DNS server"},
		{"NET.interfaces.4={name: bond1, type: bond, link-aggregation: {mode: active-backup}}", "advice network-config", "no ports"},
		{"NET.interfaces.2.mac-address='52:54:00:00:02:00'", "advice duplicate-mac", "hosts[1]"},
		{"NET.interfaces.0.mtu=1400; NET.interfaces.2.mtu=1500", "advice mtu", "whose port"},

		{secondNIC, "fails subnet-overlap", `192.168.111.0/24 on "eno9"`},
		{secondNIC + "; NET.interfaces.4.ipv4.address.0.ip=192.168.5.40", "", ""},
		{"VLAN.ipv4.address.1={ip: 192.168.111.40, prefix-length: 24}", "", ""},
		{"networking.serviceNetwork.0=10.88.0.0/16", "advice network-overlap", "podman"},
		{unmapped + "release=4.16.0", "advice unmapped-interface", "exactly that name"},
		{unmapped + "release=4.17.0", "fails unmapped-interface", "the service refuses"},

		{"NET.routes.config.0.table-id=100", "fails no-default-route", "main table"},
		{"NET.routes.config.0.next-hop-address=", "fails no-default-route", "through a gateway"},
		{withIPv6, "advice no-default-route", "::/0"},
		{withIPv6 + "; NET.routes.config.1={destination: '::/0', next-hop-address: 'fd00::1', next-hop-interface: bond0.100}", "", ""},

		{"NET.interfaces.2.mtu=1400; VLAN.mtu=1500", "advice mtu", "its parent"},
		{"NET.interfaces.2.mtu=9000; VLAN.mtu=", "advice mtu, advice mtu", "differs from the 9000"},
		{overlay + "1401", "advice mtu, advice mtu, advice mtu", "mtu to 1400"},
		{overlay + "1400", "", ""},
	})
}
