package preflight

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

type (
	hints  = config.RootDeviceHints
	object = bmctest.Object
)

// checksOf returns the checks with an id, of a site's hosts.
func checksOf(t *testing.T, spec site.Spec, id string) []status.Check {
	t.Helper()
	c := newChecker(spec, fakeNetwork{})
	c.version = parseVersion(t, "4.20.2")
	return slices.DeleteFunc(runProbes(t, c, c.bmcProbes()...), func(check status.Check) bool { return check.ID != id })
}

func checkOf(t *testing.T, host site.Host, id string) status.Check {
	t.Helper()
	checks := checksOf(t, site.Spec{Hosts: []site.Host{host}}, id)
	require.Len(t, checks, 1)
	return checks[0]
}

const (
	controller = bmctest.SystemPath + "/Storage/1"
	firstDrive = controller + "/Drives/first"
	volumeWWN  = "0x600508b100112233445566778899aabb"
)

func TestDiskHints(t *testing.T) {
	type edit = func(*bmctest.BMC)
	set := func(at, key string, value any) edit { return func(b *bmctest.BMC) { b.Resources[at][key] = value } }
	both := func(key string, value any) edit {
		return func(b *bmctest.BMC) {
			b.Resources[firstDrive][key], b.Resources[controller+"/Drives/second"][key] = value, value
		}
	}
	raid := func(b *bmctest.BMC) { b.Resources = bmctest.Like(t, "hpe-ilo5", "SN", hostMAC).Resources }
	all := func(edits ...edit) edit {
		return func(b *bmctest.BMC) {
			for _, each := range edits {
				each(b)
			}
		}
	}
	addController := func(resource object) edit {
		return func(b *bmctest.BMC) {
			b.Resources["/other"] = resource
			b.Resources[bmctest.SystemPath+"/Storage"]["Members"] = []object{bmctest.Link(controller), bmctest.Link("/other")}
		}
	}
	const incomplete = `warning: no disk fits serialNumber "X", but the BMC's list may be incomplete: `
	plain, wrong, naa := all(), hints{SerialNumber: "X"}, []object{{"DurableName": "5000C500A1B2C3D4"}}

	for _, test := range []struct {
		hints hints
		edit  edit
		want  string
	}{
		{hints{}, plain, "passed: 2 disks fit the host's role"},
		{hints{}, both("CapacityBytes", 64e9), "failed: no disk fits the host's role: the install needs 100 GB"},
		{hints{SerialNumber: "secondSN"}, plain, `passed: one disk fits serialNumber "secondSN": SSD second, 128 GB`},
		{wrong, plain, "failed: no disk fits serialNumber \"X\"\nThe BMC lists:\n- SSD first, 128 GB, serialNumber firstSN\n- SSD second"},
		{hints{SerialNumber: "firstSN2"}, plain, "failed: "},
		{hints{SerialNumber: "X", DeviceName: "/dev/sda"}, plain, "failed: "},
		{hints{SerialNumber: "firstSM"}, raid, "failed: "},
		{hints{SerialNumber: "secondSM"}, raid, "failed: "},
		{hints{SerialNumber: "SECONDSN"}, raid, `failed: no disk fits serialNumber "SECONDSN": the service compares the serial number's case`},
		{hints{SerialNumber: "firstSN"}, set(firstDrive, "CapacityBytes", 64e9), `failed: no disk fits serialNumber "firstSN": the install needs`},
		{hints{SerialNumber: "firstSN"}, set(firstDrive, "Status", object{"State": "StandbyOffline"}), "warning: "},
		{hints{SerialNumber: "WD-firstSN"}, plain, "warning: "},
		{hints{SerialNumber: "ZC11ABCD0000C7231XYZ"}, set(firstDrive, "SerialNumber", "ZC11ABCD"), "warning: "},
		{hints{SerialNumber: "5000c500a1b2c3d4"}, plain, "warning: "},
		{hints{SerialNumber: "4E3B1F0A9C2D4E5F00011A2B"}, plain, "warning: "},

		{wrong, set(firstDrive, "SerialNumber", nil), "not checked: the BMC shows a drive without its serial number"},
		{wrong, set(controller, "Drives", nil), "not checked: the BMC lists no disks | many list them only while the server is on"},
		{wrong, set(bmctest.SystemPath, "Storage", nil), "not checked: the BMC lists no disks"},
		{wrong, func(b *bmctest.BMC) { delete(b.Resources, firstDrive) }, incomplete + "it names a drive"},
		{wrong, addController(nil), incomplete + "it names a controller"},
		{wrong, set(firstDrive, "CapacityBytes", nil), incomplete + "it shows a drive without its size"},
		{wrong, all(set(firstDrive, "CapacityBytes", nil), set(firstDrive, "Status", object{"State": "Absent"})), "failed: "},
		{wrong, addController(object{"Name": "BOSS-N1"}), incomplete + "the server is off, and its controller BOSS-N1 shows no drives"},
		{wrong, addController(object{"Name": "SATA [AHCI mode]"}), "failed: "},
		{wrong, all(addController(object{"Name": "BOSS-N1"}), set(bmctest.SystemPath, "PowerState", "On")), "failed: "},
		{wrong, addController(object{"Name": "H755", "Status": object{"State": "Starting"}}), incomplete + "its controller H755 is Starting"},
		{wrong, set(bmctest.SystemPath, "Oem", object{"Hpe": object{
			"DeviceDiscoveryComplete": object{"DeviceDiscovery": "vAuxDeviceDiscoveryComplete"},
		}}), incomplete + "it has not discovered"},
		{wrong, func(b *bmctest.BMC) {
			b.System()["Oem"] = object{"Hpe": object{"Links": object{"SmartStorage": bmctest.Link("/smart")}}}
			b.Resources["/smart"] = object{"Links": object{"ArrayControllers": bmctest.Link("/arrays")}}
			b.Resources["/arrays"] = object{"Members": []object{bmctest.Link("/arrays/0")}}
		}, incomplete + "it has a Smart Array"},
		{wrong, func(b *bmctest.BMC) {
			b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				if strings.HasSuffix(r.URL.Path, "/Storage") {
					bmctest.Refuse(w, http.StatusBadRequest, "ResourceNotReadyRetry")
					return
				}
				next(w, r)
			}
		}, "not checked: read the storage: HTTP 400"},

		{wrong, raid, `warning: perhaps no disk fits serialNumber "X": no drive has that serial number, and a BMC does not show that of a RAID`},
		{hints{SerialNumber: "firstSN"}, raid, `failed: no disk fits serialNumber "firstSN": that drive is part of a RAID volume`},
		{hints{SerialNumber: "firstSN"}, all(raid, set(controller, "Name", "PERC S150")), "warning: "},
		{hints{WWN: volumeWWN}, raid, "passed: one disk fits"},
		{hints{WWN: strings.ToUpper(volumeWWN[2:])}, raid, "failed: "},
		{hints{WWN: volumeWWN[:33] + "0"}, raid, "failed: "},
		{hints{WWN: "0x624a9370" + volumeWWN[10:]}, raid, "warning: "},
		{hints{WWN: "0x5000c500a1b2c3d4"}, set(firstDrive, "Identifiers", naa), "passed: "},
		{hints{WWN: "0x5000c500a1b2c3d7"}, both("Identifiers", naa), "warning: "},
		{hints{WWN: "0x5000c500a1b2c3d7"}, plain, "not checked: "},

		{hints{MinSizeGigabytes: 128}, plain, "passed: "},
		{hints{MinSizeGigabytes: 129}, plain, "warning: "},
		{hints{MinSizeGigabytes: 200}, plain, "failed: no disk fits minSizeGigabytes 200"},
		{hints{Rotational: new(false)}, plain, "passed: "},
		{hints{Rotational: new(true)}, plain, "failed: no disk fits rotational true"},
		{hints{Rotational: new(true)}, raid, "not checked: "},
		{hints{Model: "SSD_870"}, set(firstDrive, "Model", "Acme SSD 870"), "passed: one disk fits"},
		{hints{Model: "SSD 870"}, all(both("Model", "Acme SSD 870"), both("Protocol", "SATA")), "warning: "},
		{hints{Model: "Other"}, both("Model", "Acme SSD 870"), "warning: "},
		{hints{Vendor: "Acme"}, both("Protocol", "SATA"), "warning: "},
		{hints{Vendor: "ATA"}, both("Protocol", "SATA"), "passed: "},
		{hints{HCTL: "0:0:0:0"}, plain, "not checked: "},
		{hints{DeviceName: "/dev/sda"}, plain, "not checked: a BMC does not know the names that Linux gives to disks\nThe BMC lists:"},
		{hints{DeviceName: "/dev/sda"}, both("Protocol", "NVMe"), "warning: "},
		{hints{DeviceName: "/dev/nvme0n1"}, both("Protocol", "SAS"), "warning: "},
		{hints{DeviceName: "/dev/sda"}, both("CapacityBytes", 64e9), "failed: "},
		{hints{DeviceName: "/dev/disk/by-path/pci-0000:3b:00.0-fc-0x1-lun-0"}, both("CapacityBytes", 64e9), "warning: "},
	} {
		t.Run(describeHints(test.hints), func(t *testing.T) {
			bmc := bmctest.Plain("SN", hostMAC)
			test.edit(bmc)
			host := hostOn(t, bmc)
			host.RootDeviceHints = test.hints
			assertCheck(t, test.want, checkOf(t, host, "bmc-disks"))
		})
	}
}

func TestRecordedServers(t *testing.T) {
	type outcomes = map[hints]status.Outcome
	serial := func(text string) hints { return hints{SerialNumber: text} }
	for vendor, test := range map[string]struct {
		bond      [2]string
		link, tpm status.Outcome
		disks     outcomes
	}{
		"dell-idrac9": {[2]string{"e4:3d:1a:13:27:f0", "e4:3d:1a:13:27:f1"}, notChecked, passed, outcomes{
			{}: passed, serial("61X0A002TCD8"): passed, serial("61X0A002TCD9"): failed, {DeviceName: "/dev/sda"}: warning,
			{DeviceName: "/dev/nvme0n1"}: notChecked, {WWN: "eui.00000000000000008ce38ee20c6f1a01"}: notChecked, {Model: "NVMe CM6"}: passed,
		}},
		"hpe-ilo5": {[2]string{"50:7c:6f:11:f2:a6", "88:e9:a4:87:42:c8"}, notChecked, passed, outcomes{
			serial("S6C1NA0TA01511"): passed, serial("S6MPNE0T802701"): failed, serial("PZXNK0ARH"): warning, serial("S6C1NA0TA01512"): failed,
			{WWN: "0x600508b1001c2f6607d327ae65e786c6"}: passed, {WWN: "0x600508b1001c2f6607d327ae65e786c7"}: failed,
			{DeviceName: "/dev/sda"}: notChecked,
		}},
		"hpe-ilo6": {[2]string{"58:a2:e1:03:96:f2", "58:a2:e1:03:96:f3"}, passed, passed, outcomes{
			{}: passed, serial("S70XNN0XC13973"): warning, serial("8E10A08401C3"): failed, {WWN: "0x600062b2218e23802fdc23942a65f7aa"}: passed,
		}},
		"lenovo-xcc": {[2]string{"00:62:0b:4c:28:4e", "00:62:0b:4c:28:4f"}, notChecked, passed, outcomes{
			serial("233442ABA3AB"): passed, serial("233442ABA3AC"): failed, {MinSizeGigabytes: 7681}: warning,
		}},
		"supermicro": {[2]string{"7c:c2:55:79:3f:8e", "7c:c2:55:79:3f:8f"}, notChecked, notChecked, outcomes{
			serial("S6CKNN0W502286"): passed, serial("S6CKNN0W502280"): failed, {Rotational: new(false)}: notChecked,
		}},
	} {
		t.Run(vendor, func(t *testing.T) {
			host := withBond(hostOn(t, bmctest.Recorded(t, vendor)), test.bond[0], test.bond[1])
			assert.Equal(t, passed, checkOf(t, host, "bmc-macs").Outcome)
			assert.Equal(t, test.link, checkOf(t, host, "bmc-link").Outcome)
			assert.Equal(t, test.tpm, checksOf(t, encrypting("all", "", host), "bmc-tpm")[0].Outcome)
			assert.Equal(t, failed, checkOf(t, withBond(host, test.bond[0], test.bond[1][:15]+"00"), "bmc-macs").Outcome)
			for given, want := range test.disks {
				host.RootDeviceHints = given
				check := checkOf(t, host, "bmc-disks")
				assert.Equal(t, want, check.Outcome, "%s: %s", describeHints(given), check.Detail)
			}
		})
	}
	t.Run("nvidia-openbmc", func(t *testing.T) {
		host := hostOn(t, bmctest.Recorded(t, "nvidia-openbmc"))
		host.BMC.Address += "/redfish/v1/Systems/System_0"
		host.RootDeviceHints = serial("X")
		assertCheck(t, "not checked: the BMC lists no disks", checkOf(t, host, "bmc-disks"))
	})
}

func TestAnotherServersDisksAreNotJudged(t *testing.T) {
	host := hostOn(t, bmctest.Plain("SN", otherMAC))
	host.RootDeviceHints.SerialNumber = "X"
	assert.Empty(t, checksOf(t, site.Spec{Hosts: []site.Host{host}}, "bmc-disks"))
}
