package config_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/config"
)

const (
	settings   = "@bareboot.yaml="
	tangServer = `{url: "http://192.0.2.9:7500", thumbprint: PLjNyRdGw03zlRoGjQYMahSZGu9}`
	tang       = settings + "diskEncryption: {mode: tang, servers: [" + tangServer + "]}"
)

func TestEncryptionRules(t *testing.T) {
	const withArbiter = "; controlPlane.replicas=2; arbiter.replicas=1; hosts.2.role=arbiter"
	const renamedVLAN = "; VLAN.name=uplink; NET.routes.config.0.next-hop-interface=uplink"
	checkRules(t, "", []rule{
		{settings + "diskEncryption: {mode: TPMv2, roles: [masters]}", "", ""},
		{settings + "diskEncryption: {mode: tpm}", "error value", `did you mean "tpm2"`},
		{settings + "diskEncryption: {}", "error required", "mode"},
		{settings + "diskEncryption: {mode: tang}", "error required", "needs a server"},
		{settings + "diskEncryption: {mode: tpm2, servers: [" + tangServer + "]}", "error encryption", "cannot combine"},
		{settings + "diskEncryption: {mode: tpm2, roles: [arbiter]}; release=4.19.0", "error release", "4.20"},
		{settings + "diskEncryption: {mode: tpm2}" + withArbiter + "; release=4.20.0", "", ""},
		{settings + "diskEncryption: {mode: tpm2}" + withArbiter + "; featureSet=TechPreviewNoUpgrade; release=4.19.0", "advice encryption, advice no-upgrade", "arbiter's disk"},
		{tang, "", ""},
		{tang + "; bareboot.yaml:diskEncryption.servers.0.url=192.0.2.9:7500", "error value", "not a Tang server's URL"},
		{tang + `; bareboot.yaml:diskEncryption.servers.0.url="http://a.example.com/ #"`, "error value", "not a Tang server's URL"},
		{tang + "; bareboot.yaml:diskEncryption.servers.0.url=http://tang:7500", "error encryption", "no search domain"},
		{tang + "; bareboot.yaml:diskEncryption.servers.0.thumbprint=PLjNyRdGw03", "error value", "tang-show-keys"},
		{tang + renamedVLAN, "error encryption", "uplink does not end in 100"},
		{tang + renamedVLAN + "; bareboot.yaml:diskEncryption.roles=[worker]", "", ""},
		{tang + "; bareboot.yaml:nodes=[{partitions: [{mountPath: /var, startMiB: 30000}]}]", "advice encryption", "in the clear"},
	})
}

func TestNodeSettingsRules(t *testing.T) {
	const nodes = settings + "nodes: "
	parts := func(list string) string { return nodes + "[{partitions: [" + list + "]}]" }
	const containers = "{mountPath: /var/lib/containers/, startMiB: 30000, sizeMiB: 50000}"
	checkRules(t, "", []rule{
		{nodes + "[{role: Control-Plane, kernelArguments: [a=b], labels: {example.com/rack: 17}}, {hostname: MASTER-1, kernelArguments: [c]}]", "", ""},
		{nodes + "[{role: master, hostname: master-0}]", "error value", "not both"},
		{nodes + "[{role: mster}]", "error value", `did you mean "master"`},
		{nodes + "[{role: worker, kernelArguments: [a]}]", "advice nodes-unmatched", "takes only a master's"},
		{nodes + "[{role: arbiter}]", "advice nodes-unmatched", "no arbiter"},
		{nodes + "[{hostname: master0, kernelArguments: [a]}]", "fails nodes-unmatched", `did you mean "master-0"`},
		{nodes + "[{hostname: other, labels: {a: b}}]", "advice nodes-unmatched", "DHCP"},
		{nodes + "[{hostname: w, kernelArguments: [a]}]; @nodes-config.yaml=hosts: [{hostname: w}]", "", ""},
		{nodes + "[{kernelArguments: [a b]}]", "error value", "on its own"},
		{nodes + "[{kernelArguments: [--delete-karg]}]", "error value", "the service refuses"},
		{nodes + "[{labels: {a/b/c: d}}]", "error value", "not a Kubernetes label"},
		{nodes + "[{labels: {a: b c}}]", "error value", "not a Kubernetes label"},
		{nodes + `[{wipeDisks: [{serialNumber: 12345}, {serialNumber: "A 1"}, {wwn: eui.0025385B71B07E2F}]}]`, "", ""},
		{nodes + "[{wipeDisks: [{}]}]", "error value", "or by its wwn"},
		{nodes + `[{wipeDisks: [{serialNumber: a, wwn: "0x5000c500a1b2c3d4"}]}]`, "error value", "keep one"},
		{nodes + "[{wipeDisks: [{serialNumber: /dev/sdb}]}]", "error value", "not a serial number"},
		{nodes + `[{wipeDisks: [{wwn: "0x0000000000000000"}]}]`, "error value", "not a WWN"},
		{nodes + "[{hostname: master0, wipeDisks: [{serialNumber: a}]}]", "fails nodes-unmatched", `did you mean "master-0"`},
		{settings + "schedulableMasters: false", "advice no-effect", "fewer than two workers"},

		{parts(containers + ", {label: rest}"), "", ""},
		{parts("{mountPath: /var/data, device: /dev/disk/by-path/pci-0000:00:1f.2-ata-2.0}"), "", ""},
		{parts("{mountPath: /var/data, device: /dev/disk/by-path/pci-0000:00:1f.2-ata-2.0}") + "; hosts.1.rootDeviceHints=", "advice partition", "without rootDeviceHints"},
		{nodes + "[{role: master, partitions: [{label: a, startMiB: 120000}]}, {hostname: master-1, partitions: [" + containers + "]}]; hosts.1.role=",
			"error partition", "the host has no role"},
		{parts("{mountPath: /var/lib/containers}"), "error partition", "needs 25000 MiB"},
		{parts("{mountPath: /var/lib/etcd, startMiB: 50000}"), "advice partition", "less than 100 GB"},
		{parts("{mountPath: /data, startMiB: 120000}"), "error partition", "use /var"},
		{parts(`{mountPath: "/var/a\nb", startMiB: 120000}`), "error partition", "use /var"},
		{parts("{mountPath: /var/../etc, startMiB: 120000}"), "error partition", "use /var"},
		{parts("{label: root, startMiB: 120000}"), "error partition", "RHCOS does not use"},
		{parts("{startMiB: 120000}"), "error required", "or a label"},
		{parts("{label: a, format: xfs, startMiB: 120000}"), "error required", "needs a mountPath"},
		{parts("{mountPath: /var, startMiB: 120000, format: btrfs}"), "error value", "xfs"},
		{parts(`{mountPath: /var, startMiB: 120000, mountOptions: ["a,b"]}`), "error value", "on its own"},
		{parts("{mountPath: /var, startMiB: 120000, sizeMiB: 100}"), "error partition", "the unit is MiB"},
		{parts("{mountPath: /var, device: /dev/sdb1}"), "error partition", "not a whole disk"},
		{parts("{mountPath: /var, device: /dev/disk/../sdb}"), "error partition", "not a whole disk"},
		{parts("{mountPath: /var, device: /dev/sdb}"), "advice unstable-disk-name", "partitions that disk"},
		{parts("{mountPath: /var, device: /dev/disk/by-id/wwn-0x5000c500a0b1c2d3}") + `; hosts.1.rootDeviceHints={wwn: "0x5000c500a0b1c2d3"}`,
			"error partition", "master-1 is installed on this disk"},
		{parts(containers + ", {label: b, startMiB: 79999}"), "error partition", "overlaps"},
		{parts("{mountPath: /var, startMiB: 30000}, {label: b}"), "error partition", "only the last"},
		{parts(containers + ", {mountPath: /var/lib/containers}"), "error partition", "also gets this"},
		{nodes + "[{role: master, partitions: [" + containers + "]}, {hostname: master-2, partitions: [{label: a, startMiB: 40000}]}]",
			"error partition", "overlaps the partition in nodes[0].partitions[0]"},
		{nodes + "[{hostname: master-1, partitions: [" + containers + "]}, {hostname: master-2, partitions: [" + containers + "]}]", "", ""},
	})
}

const mirroredCatalog = "@cluster-resources/cs.yaml={apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, " +
	"metadata: {name: cs-redhat, namespace: openshift-marketplace}, spec: {image: mirror.example.com/redhat/redhat-operator-index:v4.20}}"

func TestOperatorRules(t *testing.T) {
	const (
		operators = settings + "operators: "
		lvms      = operators + "[{name: lvms-operator}]"
		minimal   = "; capabilities={baselineCapabilitySet: None, additionalEnabledCapabilities: [baremetal, MachineAPI, Ingress"
		manifest  = "@post-install/a.yaml={apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	)
	checkRules(t, "", []rule{
		{operators + "[{name: lvms-operator}, {name: odf-operator, channel: stable-4.20}, {name: mine, namespace: openshift-operators}]", "", ""},
		{operators + "[{name: lvm}]", "error operator", `did you mean "lvms-operator"`},
		{operators + "[{name: mine}]", "error operator", "add its namespace"},
		{operators + "[{name: mine, namespace: My_Own}]", "error value", "not a namespace"},
		{operators + "[{name: nfd}, {name: nfd}]", "error operator", "also in"},
		{operators + "[{name: metallb-operator}, {name: mine, namespace: metallb-system}]", "error operator", "share one OperatorGroup"},
		{operators + "[{name: nfd, source: mine}]", "fails operator", "no catalog mine"},
		{lvms + "; @post-install/c.yaml={apiVersion: a/v1, kind: CatalogSource, metadata: {name: redhat-operators}}" + minimal + "]}", "error capabilities", "OperatorLifecycleManager is off"},
		{lvms + minimal + ", OperatorLifecycleManager]}", "fails capabilities", "marketplace is off"},
		{lvms + "; release=4.19.0-okd-scos.1", "advice operator", "OKD comes without"},
		{lvms + "; @openshift/hub.yaml={apiVersion: config.openshift.io/v1, kind: OperatorHub, metadata: {name: cluster}, " +
			"spec: {disableAllDefaultSources: true}}", "fails operator", "turns it off"},
		{lvms + "; " + mirroredCatalog, "", ""},

		{manifest + "; @post-install/b.json={\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [{\"kind\": \"Secret\"}]}", "error required", "items[0]"},
		{manifest + "; @post-install/b.yml={apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "error extra-manifest", "has this ConfigMap too"},
		{"@post-install/kustomization.yaml=resources: []", "advice no-effect", "oc kustomize"},
		{"@post_install/a.yaml={}", "advice no-effect", "rename it to post-install"},
		{"@openshift/a.yaml={apiVersion: lvm.topolvm.io/v1alpha1, kind: LVMCluster, metadata: {name: a}}", "advice extra-manifest", "move it to post-install/"},
	})
	assert.Contains(t, validate(t, lvms+"; "+mirrored).String(), "the catalog redhat-operators is pulled from registry.redhat.io")
	assert.Contains(t, validate(t, lvms+"; bareboot.yaml:siteServer={address: 192.168.111.2}; bareboot.yaml:bundle=a").String(), "the bundle has none")

	site, _ := edited(t, operators+"[{name: nfd}, {name: gpu-operator-certified}]; "+mirroredCatalog)
	loaded := config.LoadFS(site.fs(), config.Sources{}).Settings.Operators
	assert.Equal(t, []string{"cs-redhat", "certified-operators"}, []string{loaded[0].Source, loaded[1].Source})
}

func TestButaneFiles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the fake butane is a shell script")
	}
	const source = "variant: openshift\nversion: 4.20.0\nmetadata: {name: a}\nstorage: {files: [{contents: {\nlocal: motd}}]}\n"
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	checkRules(t, "", []rule{
		{"@openshift/a.bu=" + source, "advice butane", "butane is not on PATH"},
		{"@openshift/a.yaml=" + source, "advice butane", "butane is not on PATH"},
	})

	require.NoError(t, os.WriteFile(filepath.Join(bin, "butane"), []byte(`#!/bin/sh
read -r variant; read -r version
[ "$version" != "version: 9.9.0" ] || { echo "Error translating config: No translator exists" >&2; exit 1; }
echo "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: a, labels: {given: '$1'}}}"
`), 0o755))
	checkRules(t, "", []rule{
		{"@openshift/a.bu=" + source + "; @openshift/motd=hello", "", ""},
		{"@openshift/a.bu=variant: openshift\nversion: 9.9.0\n", "error butane", "No translator exists"},
		{"@openshift/a.bu=variant: fcos\n", "advice butane", "gives no MachineConfig"},
		{"@openshift/a.bu=" + source + "; @openshift/a.yaml={apiVersion: v1, kind: Namespace, metadata: {name: a}}", "advice no-effect", "taken for its output"},
	})
	dir := t.TempDir()
	site, _ := edited(t, "@openshift/a.bu="+source)
	require.NoError(t, os.CopyFS(dir, site.fs()))
	translated := config.Load(dir, config.Sources{}).ExtraManifests
	require.Len(t, translated, 1)
	assert.Equal(t, "a.bu-0.yaml", translated[0].Name)
	assert.Contains(t, string(translated[0].Data), "--files-dir="+filepath.Join(dir, "openshift"))
}
