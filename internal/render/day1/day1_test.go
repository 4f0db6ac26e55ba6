package day1_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
)

func siteWith(t *testing.T, settings, release string) site.Site {
	return sitetest.New(t).With(config.SettingsFile, settings).Site(release)
}

func specWith(t *testing.T, settings string) site.Spec { return siteWith(t, settings, "4.20.2").Spec }

func parseIgnition(t *testing.T, value any) types.Config {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	parsed, report, err := v3_2.Parse(text)
	require.NoError(t, err)
	require.Empty(t, report.Entries)
	return parsed
}

func names(files []ztp.File) (names []string) {
	for _, file := range files {
		names = append(names, file.Name)
	}
	return names
}

const layered = `nodes:
- kernelArguments: [hugepagesz=1G, hugepages=4]
  labels: {rack: r0, row: a}
- role: master
  kernelArguments: [hugepagesz=2M, hugepages=4]
  partitions:
  - {mountPath: /var/lib/containers, startMiB: 120000, sizeMiB: 50000}
  - {mountPath: /var/my-data, sizeMiB: 1000, format: ext4, mountOptions: [noatime, nodev]}
- hostname: master-1
  kernelArguments: [console=ttyS1]
  partitions: [{label: rest, startMiB: 171000}]
  labels: {rack: r1}
`

func TestRolesGetMachineConfigsAndHostsTheirOwnSettings(t *testing.T) {
	s := specWith(t, layered)
	assert.Equal(t, []string{"bareboot-machineconfig-master.yaml", "bareboot-machineconfig-worker.yaml"}, names(day1.Manifests(s)))
	assert.Contains(t, string(day1.Manifests(s)[0].Data), "machineconfiguration.openshift.io/role: master\n  name: 99-master-bareboot\n")
	assert.Equal(t, []string{"hugepagesz=1G", "hugepages=4", "hugepagesz=2M", "hugepages=4"}, day1.MachineConfigSpec(s.Settings, "master")["kernelArguments"])
	assert.Empty(t, parseIgnition(t, day1.MachineConfigSpec(s.Settings, "worker")["config"]).Storage.Disks)
	assert.Equal(t, map[string]string{"rack": "r1", "row": "a"}, day1.Labels(s.Settings, "master", "master-1"))

	hosts, err := day1.Hosts(s)
	require.NoError(t, err)
	require.Len(t, hosts, 1)
	assert.Equal(t, []string{sitetest.MACs[1]}, hosts[0].MACs)
	assert.Equal(t, []string{"--append-karg", "console=ttyS1"}, hosts[0].InstallerArgs)
	assert.Empty(t, parseIgnition(t, hosts[0].Ignition).Storage.Filesystems)

	s.Cluster.LacksRoleSettings = true
	added, err := day1.ForHost(s, site.Host{})
	require.NoError(t, err)
	assert.Equal(t, []string{"--append-karg", "hugepagesz=1G", "--append-karg", "hugepages=4"}, added.InstallerArgs)
}

// firstBoot returns the config that master-1 runs: its own, with its role's merged in.
func firstBoot(t *testing.T, settings string) types.Config {
	s := specWith(t, settings)
	s.Hosts[1].Role = config.RoleMaster
	host, err := day1.ForHost(s, s.Hosts[1])
	require.NoError(t, err)
	merged := parseIgnition(t, day1.MachineConfigSpec(s.Settings, "master")["config"])
	if host.Ignition != nil {
		merged = v3_2.Merge(parseIgnition(t, host.Ignition), merged)
	}
	return merged
}

// The gap before the first partition is the largest here, which sgdisk takes for the rest of the disk if it is asked late.
func TestSgdiskMakesThePartitionsInIgnitionsOrder(t *testing.T) {
	sgdisk, image := testenv.Program(t, "sgdisk"), filepath.Join(t.TempDir(), "disk")
	require.NoError(t, os.WriteFile(image, nil, 0o600))
	require.NoError(t, os.Truncate(image, 229000<<20))
	const (
		sized = "{mountPath: /var/lib/containers, startMiB: 120000, sizeMiB: 50000}, {mountPath: /var/my-data, sizeMiB: 1000}"
		rest  = "{label: rest, startMiB: 171000}"
	)
	for _, settings := range []string{
		layered,
		"nodes: [{partitions: [" + sized + ", " + rest + "]}]",
		"nodes: [{partitions: [" + rest + "]}, {hostname: master-1, partitions: [" + sized + "]}]",
	} {
		disks := firstBoot(t, settings).Storage.Disks
		require.Len(t, disks, 1)
		assert.Equal(t, "/dev/disk/by-id/coreos-boot-disk", disks[0].Device)
		line := []string{"--pretend", "--new=4:513M:+3G"}
		for _, p := range disks[0].Partitions {
			line = append(line, fmt.Sprintf("--new=%d:%d:+%d", p.Number, *p.StartMiB*2048, *p.SizeMiB*2048), fmt.Sprintf("--change-name=%d:%s", p.Number, *p.Label))
		}
		output, err := exec.Command(sgdisk, append(line, "--print", image)...).CombinedOutput()
		require.NoError(t, err, string(output))
		assert.Regexp(t, `350208000 +468991966 .* rest\n.* 245760000 .* var-lib-containers\n.* 348160000 .* var-my-data\n`, string(output))
	}
}

func TestSystemdAcceptsTheMountUnits(t *testing.T) {
	analyze, dir := testenv.Program(t, "systemd-analyze"), t.TempDir()
	units := firstBoot(t, layered).Systemd.Units
	require.Len(t, units, 2)
	assert.Contains(t, *units[0].Contents, "What=/dev/disk/by-partlabel/var-lib-containers\nWhere=/var/lib/containers\nType=xfs\nOptions=prjquota\n")
	assert.Contains(t, *units[1].Contents, "Type=ext4\nOptions=noatime,nodev\n")
	for _, unit := range units {
		path := filepath.Join(dir, unit.Name)
		require.NoError(t, os.WriteFile(path, []byte(*unit.Contents), 0o644))
		output, err := exec.Command(analyze, "verify", "--man=no", path).CombinedOutput()
		require.NoError(t, err, string(output))
		assert.Empty(t, string(output))
	}
}

func TestEncryptionIsSpeltAsEveryClientReadsIt(t *testing.T) {
	const server = `[{"url":"http://127.0.0.9:7500","thumbprint":"PLjNyRdGw03zlRoGjQYMahSZGu9"}]`
	for settings, want := range map[string]ztp.DiskEncryption{
		"{mode: tpm2}":                          {EnableOn: "all", Mode: "tpmv2"},
		"{mode: tpm2, roles: [worker, master]}": {EnableOn: "all", Mode: "tpmv2"},
		"{mode: tpm2, roles: [worker]}":         {EnableOn: "workers", Mode: "tpmv2"},
		"{mode: tang, servers: " + server + "}": {EnableOn: "all", Mode: "tang", TangServers: server},
	} {
		s, spec := siteWith(t, "schedulableMasters: true\ndiskEncryption: "+settings, "4.20.2"), ztp.AgentClusterInstallSpec{}
		day1.SetInCluster(&spec, s)
		assert.Equal(t, want, spec.DiskEncryption)
		assert.JSONEq(t, "true", string(spec.MastersSchedulable))

		// Only the first host has a static network.
		hosts, err := day1.Hosts(s.Spec)
		require.NoError(t, err)
		if assert.Equal(t, want.Mode == "tang", len(hosts) == 1, settings) && len(hosts) == 1 {
			assert.Regexp(t, `^ip=127\..*:52-54-00-aa-00-00:none$`, hosts[0].InstallerArgs[1])
			assert.True(t, hosts[0].NeedsLocalDisk)
			files := parseIgnition(t, hosts[0].Ignition).Storage.Files
			require.Len(t, files, 1)
			assert.Equal(t, "/etc/NetworkManager/conf.d", path.Dir(files[0].Path))
			assert.Contains(t, *files[0].Contents.Source, "%0Akeep-configuration=no%0Aallowed-connections=except:origin:nm-initrd-generator%0A")
		}
	}
	for release, want := range map[string]string{"4.19.3": "all", "4.20.2": "masters,workers"} {
		s, spec := siteWith(t, "diskEncryption: {mode: tpm2, roles: [worker, master]}", release), ztp.AgentClusterInstallSpec{}
		s.Cluster.HostCounts.Arbiters = 1
		day1.SetInCluster(&spec, s)
		assert.Equal(t, want, spec.DiskEncryption.EnableOn)
	}
}

func TestAnOperatorIsWhereTheUsersOwnSubscriptionIs(t *testing.T) {
	s := sitetest.New(t).With(config.SettingsFile, "operators: [{name: lvms-operator}]").
		With("openshift/own.yaml", "{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, "+
			"metadata: {name: mine, namespace: openshift-lvm-storage}, spec: {name: lvms-operator}}").Site("4.20.2").Spec
	assert.Equal(t, "openshift-lvm-storage", s.Settings.Operators[0].Namespace)
	files := day1.Subscriptions(s)
	assert.Equal(t, []string{"bareboot-namespace-openshift-lvm-storage.yaml", "bareboot-operatorgroup-openshift-lvm-storage.yaml"}, names(files))
	assert.Contains(t, string(files[0].Data), "workload.openshift.io/allowed: management")
}

func TestTheUsersOwnSubscriptionCountsWithoutAnInstallConfig(t *testing.T) {
	s, _ := site.Load(fstest.MapFS{
		config.SettingsFile: {Data: []byte("operators: [{name: nfd}]")},
		"openshift/own.yaml": {Data: []byte("{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, " +
			"metadata: {name: nfd, namespace: openshift-nfd}, spec: {name: nfd, source: mine}}")},
	}, assetdir.Generated{}).Spec()
	assert.Equal(t, []string{"bareboot-namespace-openshift-nfd.yaml", "bareboot-operatorgroup-openshift-nfd.yaml"}, names(day1.Subscriptions(s)))
}

func TestANamespaceGetsOneOperatorGroup(t *testing.T) {
	s := sitetest.New(t).
		With(config.SettingsFile, "operators: [{name: lvms-operator}, {name: odf-operator, channel: stable-4.20}, {name: metallb-operator}, "+
			"{name: openshift-gitops-operator}, {name: nfd}]").
		With("openshift/own.yaml", "{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: mine, namespace: openshift-nfd}}").
		With("post-install/own.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: openshift-nfd}}").Site("4.20.2").Spec
	specs := map[string]any{}
	for _, file := range day1.Subscriptions(s) {
		var manifest struct{ Spec any }
		require.NoError(t, yaml.Unmarshal(file.Data, &manifest))
		specs[file.Name] = manifest.Spec
	}
	subscription := func(name string) map[string]any {
		return map[string]any{"name": name, "source": "redhat-operators", "sourceNamespace": "openshift-marketplace"}
	}
	odf := subscription("odf-operator")
	odf["channel"] = "stable-4.20"
	assert.Equal(t, map[string]any{
		"bareboot-namespace-openshift-storage.yaml":            nil,
		"bareboot-operatorgroup-openshift-storage.yaml":        map[string]any{"targetNamespaces": []any{"openshift-storage"}},
		"bareboot-subscription-lvms-operator.yaml":             subscription("lvms-operator"),
		"bareboot-subscription-odf-operator.yaml":              odf,
		"bareboot-namespace-metallb-system.yaml":               nil,
		"bareboot-operatorgroup-metallb-system.yaml":           map[string]any{},
		"bareboot-subscription-metallb-operator.yaml":          subscription("metallb-operator"),
		"bareboot-subscription-openshift-gitops-operator.yaml": subscription("openshift-gitops-operator"),
		"bareboot-namespace-openshift-nfd.yaml":                nil,
		"bareboot-subscription-nfd.yaml":                       subscription("nfd"),
	}, specs)
}
