package preflight

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
)

func encrypting(enableOn, mode string, host site.Host) site.Spec {
	install := &ztp.AgentClusterInstall{}
	install.Spec.DiskEncryption = ztp.DiskEncryption{EnableOn: enableOn, Mode: mode}
	return site.Spec{
		Cluster: site.Cluster{HostCounts: ztp.HostCounts{ControlPlane: 3, Workers: 2}},
		Hosts:   []site.Host{host}, Install: site.Install{Manifests: &ztp.Set{AgentClusterInstall: install}},
	}
}

func TestTPM(t *testing.T) {
	module := func(kind any, state string) []object {
		return []object{{"InterfaceType": kind, "Status": object{"State": state}}}
	}
	absent := module(nil, "Absent")
	for _, test := range []struct {
		enableOn, mode, role string
		modules              []object
		want                 string
	}{
		{"all", "tpmv2", "master", module("TPM2_0", "Enabled"), "passed: "},
		{"all", "tpmv2", "master", module("TPM1_2", "Enabled"), "failed: its trusted module is a TPM1_2"},
		{"masters", "", "master", module("TPM2_0", "Disabled"), "failed: its TPM is disabled"},
		{"masters,workers", "tpmv2", "", absent, "failed: it has no TPM"},
		{"all", "tpmv2", "master", []object{}, "failed: it has no TPM"},
		{"masters", "tpmv2", "", absent, "warning: it has no TPM, and needs a TPM 2.0 to encrypt its disk if it is made a master"},
		{"all", "tpmv2", "master", nil, "not checked: "},
		{"all", "tpmv2", "master", module(nil, "Enabled"), "not checked: "},
		{"workers", "tpmv2", "master", absent, ""},
		{"all", "tang", "master", absent, ""},
		{"none", "tpmv2", "master", absent, ""},
	} {
		bmc := bmctest.Plain("SN", hostMAC)
		bmc.System()["TrustedModules"] = test.modules
		host := hostOn(t, bmc)
		host.Role = test.role
		checks := checksOf(t, encrypting(test.enableOn, test.mode, host), "bmc-tpm")
		if test.want == "" {
			assert.Empty(t, checks, "%+v", test)
		} else if assert.Len(t, checks, 1, "%+v", test) {
			assertCheck(t, test.want, checks[0])
		}
	}
}

func TestAMachineConfigMayNeedTheTPM(t *testing.T) {
	c := newChecker(site.Spec{Install: site.Install{ExtraManifests: []ztp.File{{Data: []byte(`{kind: Other, spec: {config: text}}
---
kind: MachineConfig
metadata: {labels: {machineconfiguration.openshift.io/role: worker}}
spec: {config: {storage: {luks: [{name: root, clevis: {tpm2: true}}]}}}
---
kind: MachineConfig
metadata: {labels: {machineconfiguration.openshift.io/role: master}}
spec: {config: {storage: {luks: [{name: root, clevis: {tang: [{url: "http://tang.invalid"}]}}]}}}
`)}}}}, nil)
	assert.True(t, c.needsTPM("worker"))
	assert.False(t, c.needsTPM("master"))
}

func TestArchitecture(t *testing.T) {
	for _, test := range []struct {
		maker, cluster string
		cpu            object
		want           string
	}{
		{"Acme", "x86_64", object{"InstructionSet": "x86-64"}, "passed: "},
		{"Acme", "x86_64", object{"ProcessorArchitecture": "ARM"}, "failed: its architecture is aarch64, so it cannot boot the cluster's x86_64"},
		{"Acme", "aarch64", object{"InstructionSet": "x86-64"}, "failed: its architecture is x86_64"},
		{"Acme", "aarch64", object{"InstructionSet": "OEM"}, "passed: "},
		{"Sushy Emulator", "aarch64", object{"InstructionSet": "x86-64"}, "passed: "},
	} {
		bmc := bmctest.Plain("SN", hostMAC)
		bmc.System()["Manufacturer"], bmc.System()["Processors"] = test.maker, bmctest.Link("/all")
		bmc.Resources["/all"] = object{"Members": []object{bmctest.Link("/gpu"), bmctest.Link("/cpu")}}
		bmc.Resources["/gpu"], bmc.Resources["/cpu"] = object{"ProcessorType": "GPU", "ProcessorArchitecture": "Power"}, test.cpu
		spec := site.Spec{Cluster: site.Cluster{Architecture: test.cluster}, Hosts: []site.Host{hostOn(t, bmc)}}
		assertCheck(t, test.want, checksOf(t, spec, "hardware")[0])
	}
}

func withOperators(counts ztp.HostCounts, operators string, hosts ...site.Host) site.Spec {
	return site.Spec{
		Cluster: site.Cluster{HostCounts: counts, Architecture: "x86_64"}, Hosts: hosts,
		Install: site.Install{Manifests: &ztp.Set{Operators: []byte(operators)}},
	}
}

func TestOperatorsRaiseTheMinimums(t *testing.T) {
	single, compact, full := ztp.HostCounts{ControlPlane: 1}, ztp.HostCounts{ControlPlane: 3}, ztp.HostCounts{ControlPlane: 3, Workers: 3}
	for _, test := range []struct {
		release        string
		counts         ztp.HostCounts
		operator, role string
		cores, mib     int
	}{
		{"4.18.0", compact, "mce", "master", 4, 16384},
		{"4.20.2", compact, "mce", "master", 8, 32768},
		{"4.20.2", single, "mce", "master", 16, 49152},
		{"4.20.2", single, "cnv", "master", 15, 16994},
		{"4.20.2", full, "mtv", "worker", 5, 9576},
		{"4.20.2", compact, "lvm", "master", 5, 16484},
		{"4.20.2", full, "lvm", "master", 4, 16384},
		{"4.20.2", compact, "odf", "master", 12, 40960},
		{"4.20.2", full, "odf", "master", 4, 16384},
		{"4.20.2", full, "odf", "worker", 10, 27648},
		{"4.20.2", full, "openshift-ai", "worker", 10, 40960},
		{"4.20.2", full, "nmstate", "worker", 2, 8192},
	} {
		c := newChecker(withOperators(test.counts, "- name: "+test.operator), nil)
		c.version = parseVersion(t, test.release)
		want := config.Hardware{CPUCores: uint16(test.cores), MemoryMiB: uint32(test.mib), DiskGB: 100}
		assert.Equal(t, want, c.minimumFor(site.Host{Role: test.role}), "%+v", test)
	}
}

func TestStorageOperatorsNeedASecondDisk(t *testing.T) {
	bmc := bmctest.Plain("SN", hostMAC)
	spec := withOperators(ztp.HostCounts{ControlPlane: 1}, "- name: lvm", hostOn(t, bmc))
	assert.Len(t, checksOf(t, spec, "bmc-disks"), 1)
	bmc.Change(func() { bmc.Resources[controller]["Drives"] = []object{bmctest.Link(firstDrive)} })
	checks := checksOf(t, spec, "bmc-disks")
	require.Len(t, checks, 2)
	assertCheck(t, "warning: the operator lvm needs a second disk", checks[1])
}

func TestEnoughHostsMustSuitTheControlPlane(t *testing.T) {
	for small, want := range map[int]error{2: nil, 3: ErrFailed} {
		spec := site.Spec{Cluster: site.Cluster{HostCounts: ztp.HostCounts{ControlPlane: 3, Workers: 2}}}
		for i := range 5 {
			mac := fmt.Sprint("52:54:00:00:00:1", i)
			bmc := bmctest.Plain("SN", mac)
			if i < small {
				bmc.System()["MemorySummary"] = object{"TotalSystemMemoryGiB": 8}
			}
			host := withNetwork(hostOn(t, bmc), "", mac)
			host.Role = ""
			spec.Hosts = append(spec.Hosts, host)
		}
		c := newChecker(spec, fakeNetwork{})
		assert.ErrorIs(t, Failure(runProbes(t, c, append(c.bmcProbes(), c.checkEnoughMasters)...)), want)
	}
}

func TestAHostWithoutARoleGetsOneThatIsLeft(t *testing.T) {
	c := newChecker(site.Spec{
		Cluster: site.Cluster{HostCounts: ztp.HostCounts{ControlPlane: 3, Workers: 1}, RendezvousIP: addresses(rendezvous)[0]},
	}, nil)
	assert.Equal(t, []string{"master", "worker"}, c.rolesOf(site.Host{}))
	assert.Equal(t, []string{"master"}, c.rolesOf(site.Host{Addresses: addresses(rendezvous)}))
	c.Hosts = []site.Host{{Role: "worker"}}
	assert.Equal(t, []string{"master"}, c.rolesOf(site.Host{}))
}
