package preflight

import (
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
	"github.com/bareboot/bareboot/pkg/version"
)

const hostMAC, otherMAC = "52:54:00:00:00:01", "52:54:00:00:00:02"

// hostOn returns a master whose BMC is served on loopback.
func hostOn(t *testing.T, bmc *bmctest.BMC) site.Host {
	server := httptest.NewServer(bmc)
	t.Cleanup(server.Close)
	return site.Host{
		Name: "a", Role: config.RoleMaster, BootMAC: hostMAC, NICs: []site.NIC{{Name: "eth0", MAC: hostMAC}},
		BMC: config.BMCHost{Address: server.URL, BMCAccess: config.BMCAccess{Username: bmctest.Username, Password: bmctest.Password}},
	}
}

func parseVersion(t *testing.T, text string) version.Version {
	v, err := version.Parse(text)
	require.NoError(t, err)
	return v
}

func TestBMCChecks(t *testing.T) {
	type edit = func(*bmctest.BMC, *site.Host)
	system := func(key string, value any) edit {
		return func(bmc *bmctest.BMC, _ *site.Host) { bmc.System()[key] = value }
	}
	manager := func(key string, value any) edit {
		return func(bmc *bmctest.BMC, _ *site.Host) { bmc.Resources[bmctest.ManagerPath][key] = value }
	}
	memory := func(gib int) edit { return system("MemorySummary", bmctest.Object{"TotalSystemMemoryGiB": gib}) }
	unchanged := func(*bmctest.BMC, *site.Host) {}
	closedServer := httptest.NewServer(nil)
	closedServer.Close()

	for _, test := range []struct {
		id, want string
		edit     edit
	}{
		{"bmc-login", "passed: Acme Server, serial number SN, power Off", system("Manufacturer", "Acme")},
		{"bmc-login", "not checked: it has no BMC | boot it by hand", func(_ *bmctest.BMC, h *site.Host) { h.BMC.Address = "" }},
		{"bmc-login", "not checked: ", func(_ *bmctest.BMC, h *site.Host) { h.BMC.Address = "ipmi://127.0.0.1" }},
		{"bmc-login", "not checked: cannot reach the BMC", func(_ *bmctest.BMC, h *site.Host) { h.BMC.Address = closedServer.URL }},
		{"bmc-login", "failed: log in: HTTP 401", func(_ *bmctest.BMC, h *site.Host) { h.BMC.Password = "wrong" }},
		{"bmc-login", "failed: the BMC has no username or no password | add them", func(_ *bmctest.BMC, h *site.Host) { h.BMC.Password = "" }},

		{"bmc-macs", "passed: the server has " + hostMAC, unchanged},
		{"bmc-macs", "failed: MAC mismatch", func(_ *bmctest.BMC, h *site.Host) { h.NICs[0].MAC = otherMAC }},
		{"bmc-macs", "failed: serial number mismatch", func(_ *bmctest.BMC, h *site.Host) { h.BMC.SerialNumber = "other" }},
		{"bmc-macs", "warning: the server has the expected serial number", func(_ *bmctest.BMC, h *site.Host) {
			h.NICs[0].MAC = otherMAC
			h.BMC.SerialNumber = "SN"
		}},
		{
			"bmc-macs", "not checked: the BMC lists no MACs | check its serial number, and boot with BootOptions.ConfirmedHosts=a",
			system("EthernetInterfaces", nil),
		},

		{"bmc-media", "passed: it has a virtual CD drive | ", unchanged},
		{"bmc-media", "failed: ", manager("VirtualMedia", nil)},
		{"bmc-media", "passed: it has a virtual CD drive, whose current image will be ejected", func(bmc *bmctest.BMC, _ *site.Host) {
			bmc.Resources[bmctest.SlotPath]["Inserted"] = true
			bmc.Resources[bmctest.SlotPath]["Image"] = "http://images.invalid/old.iso"
		}},

		{"bmc-clock", "passed: its clock agrees", unchanged},
		{"bmc-clock", "warning: its clock differs from this machine's by", manager("DateTime", time.Now().Add(time.Hour).Format(time.RFC3339))},
		{"bmc-clock", "not checked: the BMC does not report its time", manager("DateTime", "")},

		{"hardware", "passed: it has 16 CPUs and 20480 MiB, and its role needs 4 and 16384", memory(20)},
		{"hardware", "warning: it has 16 CPUs and 16384 MiB, and its role needs 4 and 16384, but a rendezvous host with under 20480 MiB", memory(16)},
		{"hardware", "failed: it has 16 CPUs and 15360 MiB", memory(15)},
		{"hardware", "failed: it has 3 CPUs", system("ProcessorSummary", bmctest.Object{"LogicalProcessorCount": 3})},
		{"hardware", "not checked: it has 16 CPUs and an unknown number of MiB", memory(0)},
		{"hardware", "not checked: it has an unknown number of CPUs", system("ProcessorSummary", nil)},
	} {
		t.Run(test.id+" "+test.want, func(t *testing.T) {
			t.Parallel()
			bmc := bmctest.Plain("SN", hostMAC)
			host := hostOn(t, bmc)
			bmc.Change(func() { test.edit(bmc, &host) })
			c := newChecker(site.Spec{BMCOnlyHosts: []site.Host{host}}, fakeNetwork{})
			c.version = parseVersion(t, "4.20.2")
			checks := runProbes(t, c, c.bmcProbes()...)

			i := slices.IndexFunc(checks, func(check status.Check) bool { return check.ID == test.id })
			require.GreaterOrEqual(t, i, 0, checks)
			assertCheck(t, test.want, checks[i])
			assert.Equal(t, "a", checks[i].Subject)
			assert.Empty(t, bmc.State().Changes)
			assert.Zero(t, bmc.State().Sessions)
		})
	}
}

func TestARunningServerMayHaveItsOwnAddress(t *testing.T) {
	for power, want := range map[string]status.Outcome{"On": warning, "Off": failed} {
		bmc := bmctest.Plain("SN", hostMAC)
		bmc.System()["PowerState"] = power
		host := hostOn(t, bmc)
		host.Addresses = addresses(hostIP)
		c := newChecker(site.Spec{Hosts: []site.Host{host}}, fakeNetwork{otherPorts: portClosed})
		checks := runProbes(t, c, append(c.addressProbes(), c.bmcProbes()...)...)
		assertCheck(t, string(want)+": something answers there", checks[0])
	}
}

func TestMinimumForRole(t *testing.T) {
	minimums := config.HardwareMinimums{
		Master: config.Hardware{CPUCores: 11}, Worker: config.Hardware{CPUCores: 12},
		Arbiter: config.Hardware{CPUCores: 13}, SingleNode: config.Hardware{CPUCores: 14},
	}
	for _, test := range []struct {
		role   string
		counts ztp.HostCounts
		want   int
	}{
		{"master", ztp.HostCounts{ControlPlane: 3, Workers: 2}, 11},
		{"", ztp.HostCounts{ControlPlane: 3}, 11},
		{"", ztp.HostCounts{ControlPlane: 3, Workers: 2}, 11},
		{"worker", ztp.HostCounts{ControlPlane: 3, Workers: 2}, 12},
		{"arbiter", ztp.HostCounts{ControlPlane: 2, Arbiters: 1}, 13},
		{"", ztp.HostCounts{ControlPlane: 1}, 14},
	} {
		c := newChecker(site.Spec{Cluster: site.Cluster{HostCounts: test.counts}, Settings: config.Settings{HardwareMinimums: minimums}}, nil)
		c.version = parseVersion(t, "4.20.2")
		assert.EqualValues(t, test.want, c.minimumFor(site.Host{Role: test.role}).CPUCores, "%+v", test)
	}
}

func TestOnlyAPossibleRendezvousHostNeedsMoreMemory(t *testing.T) {
	static := site.Host{Role: "master", Addresses: addresses(rendezvous)}
	master, worker := site.Host{Role: "master"}, site.Host{Role: "worker"}
	for _, test := range []struct {
		release     string
		host, other site.Host
		want        int
	}{
		{"4.19.0", static, master, 20480},
		{"4.18.0", static, master, 0},
		{"4.19.0", master, static, 0},
		{"4.19.0", master, worker, 20480},
		{"4.19.0", worker, master, 0},
	} {
		c := newChecker(site.Spec{Cluster: site.Cluster{RendezvousIP: static.Addresses[0]}, Hosts: []site.Host{test.host, test.other}}, nil)
		c.version = parseVersion(t, test.release)
		assert.Equal(t, test.want, c.recommendedMemory(test.host), "%+v", test)
	}
}
