package config_test

import (
	"fmt"
	"testing"

	"github.com/bareboot/bareboot/internal/testutil/testca"
)

const vips = "apiVIPs: [192.168.111.5], ingressVIPs: [192.168.111.6]"

func TestNutanixRules(t *testing.T) {
	checkRules(t, `platform={nutanix: {`+vips+`, subnetUUIDs: [a], prismElements: [{uuid: a, endpoint: {address: element, port: 9440}}],
  prismCentral: {username: a, password: b, endpoint: {address: central, port: 9440}}}}`, []rule{
		{"NX.prismCentral={}", "error required, error required, error required, error value", "0 is not a port"},
		{"NX.prismElements=[]", "error value", "list exactly one"},
		{"NX.subnetUUIDs=[]", "error value", "list 1 to 32"},
		{"NX.subnetUUIDs=[a, a]", "error value", `subnetUUIDs[1]: "a" is listed twice`},
		{"NX.apiVIPs=; NX.apiVIP=192.168.111.5", "advice deprecated", "use apiVIPs"},
		{"NX.loadBalancer.type=UserManaged; NX.apiVIPs=[10.0.0.1]", "advice no-effect, fails vip", "outside the machine networks"},
		{"controlPlane.architecture=arm64", "fails architecture", "arm64 on platform nutanix"},
		{"release=4.18.9", "advice platform", "use 4.19 or later"},
		{"release=4.19.0", "", ""},
		{fiveNodes + "fips=false", "fails service-refuses", "5 control-plane nodes on platform nutanix"},
		{"credentialsMode=Manual", "advice no-effect", "credentialsMode"},
	})
}

func TestVSphereRules(t *testing.T) {
	checkRules(t, `platform={vsphere: {`+vips+`, vcenters: [{server: vc, user: a, password: b, datacenters: [dc]}],
  failureDomains: [{name: a, region: r, zone: z, server: vc,
    topology: {datacenter: dc, computeCluster: /dc/host/c, datastore: /dc/datastore/d, folder: /dc/vm/f, networks: [net]}}]}}`, []rule{
		{"release=4.14.0", "advice no-effect", "vCenter account"},
		{"VS.vcenters.0.user=", "error required", "vcenters[0].user"},
		{"VS.vcenters.0.datacenters=[other]", "advice vsphere", "not among the datacenters"},
		{fiveNodes + "fips=false", "fails service-refuses", "5 control-plane nodes on platform vsphere"},
		{"FD.server=other", "error vsphere", "not in vcenters"},
		{"FD.topology.folder=", "error required", "topology.folder"},
		{"FD.topology.datastore=d", "advice deprecated", "bare name"},
		{"FD.topology.datastore=/other/datastore/d", "error vsphere", "write /dc/datastore/<name>"},
		{"FD.topology.resourcePool=/dc/host/other", "error vsphere", "not under the cluster"},
		{"FD.topology.tagIDs=[a]", "advice no-effect, error vsphere", "not a tag id"},
		{"FD.zoneType=HostGroup", "advice no-effect, error vsphere", "set both"},
		{"FD.regionType=ComputeCluster; FD.zoneType=HostGroup", "advice no-effect, advice no-effect, error required", "hostGroup"},
		{"VS.nodeNetworking.external={network: other, networkSubnetCidr: [a]}", "advice no-effect, error value, error vsphere", "in no failure domain"},
		{"controlPlane.platform.vsphere={cpus: 3, coresPerSocket: 2, zones: [b]}", "advice no-effect, error value, error value", "not a multiple"},
		{"VS.failureDomains=; VS.folder=f", "advice deprecated", "use failureDomains"},
		{
			"VS.vcenters=; VS.vCenter=vc; VS.username=a; VS.password=b", "advice deprecated, advice deprecated, advice deprecated",
			"vsphere.vCenter: this is deprecated; use vcenters",
		},
	})
}

func TestBareMetalHostRules(t *testing.T) {
	host := func(n int) string {
		return fmt.Sprintf("{name: m%d, bootMACAddress: '52:54:00:00:00:0%[1]d', bmc: {username: a, password: b, address: 'redfish://bmc%[1]d'}}", n)
	}
	checkRules(t, fmt.Sprintf("hosts=; BM.hosts=[%s, %s, %s]", host(0), host(1), host(2)), []rule{
		{"BM.hosts.1.name=m0", "fails duplicate-hostname", `hosts[1].name: duplicate hostname "m0"`},
		{"BM.hosts.1.bmc={address: 'redfish://bmc0'}", "error bmc, error required, error required", "its own BMC"},
		{"BM.hosts.0.bootMode=legacy", "advice no-effect", "bootMode"},
		{
			"BM.hosts.0.networkConfig={interfaces: [{name: e, mac-address: '52:54:00:00:09:09', ipv4: {enabled: true, dhcp: true}}]}",
			"advice mac-mismatch", "does not identify the host",
		},
		{
			"BM.provisioningNetwork=Disabled; BM.clusterProvisioningIP=10.0.0.1",
			"error bmc, error bmc, error bmc, error provisioning-network", "needs a provisioning network",
		},
		{"BM.provisioningNetworkCIDR=192.168.0.0/16", "error provisioning-network", "overlaps a machine network"},
		{"BM.provisioningNetworkCIDR='fd00::/48'", "error provisioning-network", "use /64 or longer"},
		{"BM.provisioningHostIP=10.0.0.1", "advice deprecated, error provisioning-network", "outside the provisioning network 172.22.0.0/24"},
		{"BM.provisioningDHCPRange=172.22.0.9", "error provisioning-network", "is not a range"},
		{"BM.provisioningDHCPRange=172.22.0.3,172.22.0.9", "error provisioning-network", "contains clusterProvisioningIP 172.22.0.3"},
		{"release=4.14.0", "advice no-effect, advice no-effect, advice no-effect", "hosts[2].bmc"},
	})
}

func TestFencingRules(t *testing.T) {
	const base = `featureSet=TechPreviewNoUpgrade; controlPlane.replicas=2; hosts=[
  {hostname: master-0, interfaces: [{macAddress: 52-54-00-00-01-00}]},
  {hostname: master-1, interfaces: [{macAddress: 52-54-00-00-02-00}]}]; controlPlane.fencing.credentials=[
  {hostName: master-0, username: a, password: b, address: 'redfish+https://a/redfish'},
  {macAddress: 52-54-00-00-02-00, username: a, password: b, address: 'redfish+https://b/redfish'}]; `
	checkRules(t, "", []rule{
		{base + "release=4.23.0", "advice no-upgrade", ""},
		{base + "release=4.22.0", "advice no-upgrade, error release", "by MAC"},
		{base + "featureSet=", "", ""},
		{base + "featureSet=; platform={external: {platformName: acme}}", "advice service-refuses", "fencing on platform external"},
		{base + "FENCE.0.hostName=other", "advice no-upgrade, fails fencing", `no host is named "other"`},
		{base + "FENCE.0.hostName=", "advice no-upgrade, error required", "hostName or macAddress"},
		{base + "FENCE.1.macAddress=52:54:00:00:09:09", "advice no-upgrade, error fencing", "no host has an interface"},
		{base + "FENCE.1.address=ipmi://b", "advice no-upgrade, error fencing", "not a Redfish URL"},
		{base + "FENCE.1.address=redfish+https://a/redfish", "advice no-upgrade, error fencing", "is also in"},
	})
}

func TestMirrorRules(t *testing.T) {
	const registry = "@mirror/registries.conf=[[registry]]\nlocation = 'quay.io/a'\nblocked = true\n[[registry.mirror]]\nlocation = 'registry.example.com/a'\n"
	const set = "@openshift/a.yaml={apiVersion: v1, kind: a, metadata: {name: a}, spec: {imageDigestMirrors: [{source: quay.io/a, mirrorSourcePolicy: %s}]}}"
	checkRules(t, "additionalNTPSources=[ntp]; @mirror/ca-bundle.crt="+testca.New().PEM()+"; "+registry, []rule{
		{registry + "insecure = true", "advice registries-conf", "verify the certificate"},
		{registry + "pull-from-mirror = 'all'", "advice no-effect", "by digest only"},
		{fmt.Sprintf(set, "AllowContactingSource"), "advice no-effect", "allows this source"},
		{fmt.Sprintf(set, "NeverContactSource") + "; release=4.15.40", "fails source-policy", "blocks quay.io/a"},
		{"imageDigestSources=[{source: docker.io/library, mirrors: [registry.example.com/library]}]", "", ""},
		{"imageDigestSources=[{source: quay.io, mirrors: [bastion/ocp]}]", "advice mirror-credentials, fails service-refuses", "refuses the mirror"},
		{"imageDigestSources=[{source: a}, {source: '*.a', mirrors: [registry.example.com]}]", "advice no-effect, advice no-effect", "wildcard"},
		{"proxy={httpProxy: 'http://proxy', noProxy: .compact.example.com}", "advice proxy-catches-mirror", "registry.example.com"},
	})
}

const (
	clusterInstall, infraEnv = "cluster-manifests/agent-cluster-install.yaml", "cluster-manifests/infraenv.yaml"
	overrides                = clusterInstall + ":metadata.annotations={agent-install.openshift.io/install-config-overrides: '%s'}"
	fromManifests            = `hosts=; @` + clusterInstall + `=spec: {` + vips + `, provisionRequirements: {controlPlaneAgents: 3}}; ` +
		`@` + infraEnv + `=spec: {nmStateConfigLabelSelector: {matchLabels: {a: b}}}; ` +
		`@cluster-manifests/cluster-deployment.yaml=spec: {clusterName: a, baseDomain: example.com}; ` +
		`@cluster-manifests/pull-secret.yaml=stringData: {.dockerconfigjson: '{"auths":{"a":{"auth":"YTpi"}}}'}`
)

func TestManifestRules(t *testing.T) {
	const network = "cluster-manifests/nmstateconfig.yaml"
	checkRules(t, fromManifests, []rule{
		{"@cluster-manifests/infraenv.yml=", "advice no-effect", `did you mean "infraenv.yaml"?`},
		{"@cluster-manifests/cluster-image-set.yaml=spec: {}", "error required", "releaseImage"},
		{"@cluster-manifests/operators.yaml=- name: lso; release=4.18.0", "advice no-effect", "4.19"},
		{"@cluster-manifests/pull-secret.yaml=data: {}", "error pull-secret, error pull-secret", "only stringData"},
		{"cluster-manifests/cluster-deployment.yaml:spec.clusterName=A", "error value", "spec.clusterName"},
		{clusterInstall + ":spec.networking.machineNetwork=[{cidr: 10.0.0.0/24}]", "fails outside-machine-network, fails vip, fails vip", "spec.apiVIPs[0]"},
		{clusterInstall + ":spec.networking.clusterNetwork=[{cidr: 10.128.0.0/14, hostPrefix: 8}]", "error host-prefix", "does not fit"},
		{clusterInstall + ":spec.apiVIP=192.168.111.9", "fails service-refuses", "not the first of apiVIPs"},
		{clusterInstall + ":spec.platformType=none", "fails service-refuses", "VIPs with user-managed networking"},
		{fmt.Sprintf(overrides, `{"fips": false, "other": 1}`), "fails service-refuses", `the key "other"`},
		{fmt.Sprintf(overrides, "[]"), "fails service-refuses", "not a JSON object"},
		{infraEnv + ":spec.kernelArguments=[{operation: delete, value: a}]", "error value", `"delete" is not allowed`},
		{infraEnv + ":spec.ignitionConfigOverride=a; additionalNTPSources=[ntp]", "advice no-effect, advice no-effect", "bareboot.yaml"},
		{
			"@" + network + "=spec: {interfaces: [{name: e, macAddress: 5254000000AA}], config: {interfaces: [{name: e, mtu: -1}]}}",
			"advice host-count, error network-config, error nmstate-labels", "spec.config.interfaces[0].mtu",
		},
	})
}
