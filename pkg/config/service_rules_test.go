package config_test

import (
	"crypto/ed25519"
	"encoding/base64"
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
		{"hosts.1.hostname=a", "fails hostname", "2 to 63"},
		{external + "metadata.name=a.b", "fails service-refuses", "the dot"},
		{"platform={none: {}}; metadata.name=a.b", "", ""},
		{"@openshift/a b.yaml={apiVersion: v1, kind: Namespace}", "fails service-refuses", "a space"},

		{"networking.machineNetwork.1.cidr=192.168.112.0/24", "fails service-refuses", "2 machine networks"},
		{"networking.machineNetwork.1.cidr=192.168.112.0/24; BM.loadBalancer.type=UserManaged", "", ""},
		{"networking.clusterNetwork.1={cidr: 10.132.0.0/14, hostPrefix: 23}", "fails service-refuses", "2 cluster networks"},
		{ipv4First, "", ""},
		{ipv4First + "; BM.loadBalancer.type=UserManaged", "fails service-refuses", "with dual stack"},
		{"release=4.20.0; " + ipv6First, "fails service-refuses", "IPv6 first"},
		{"release=4.21.0; " + ipv6First, "", ""},
		{ipv6First + "; " + external + "release=4.21.0", "advice service-refuses", "on platform external"},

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

func TestMissingAndDroppedFiles(t *testing.T) {
	const oci = "platform={external: {platformName: oci, cloudControllerManager: External}}"
	checkRules(t, "", []rule{
		{oci, "fails extra-manifest", "Oracle"},
		{oci + "; @openshift/ccm.yaml={apiVersion: v1, kind: Namespace}", "", ""},
		{oci + "; platform.external.platformName=acme", "advice extra-manifest", "cloud controller manager"},
		{"@manifests/a.yaml=", "advice no-effect", "reads only openshift/"},
		{"@mirror/rootCA.pem=", "advice no-effect", "ca-bundle.crt"},
	})
}

func TestMistakesThatFailLater(t *testing.T) {
	const (
		secondNIC = "NET.interfaces.4={name: eno9, type: ethernet, ipv4: {enabled: true, address: [{ip: 192.168.111.40, prefix-length: 24}]}}"
		unmapped  = "NET.interfaces.4={name: spare, type: ethernet}; "
		overlay   = "@openshift/mtu.yaml={apiVersion: operator.openshift.io/v1, kind: Network}; " +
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
