package bmctest

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// Recorded returns a BMC that replays a real one's resources, with its documented quirks.
// Without the outside data, the test is skipped.
func Recorded(tb testing.TB, vendor string) *BMC {
	data, err := os.ReadFile(testenv.SharedData(tb, "redfish", vendor, "resources.json"))
	require.NoError(tb, err)
	b := &BMC{Quirks: quirksOf(vendor)}
	require.NoError(tb, json.Unmarshal(data, &b.Resources))
	return b
}

func quirksOf(vendor string) Quirks {
	switch vendor {
	case "hpe-ilo5", "hpe-ilo6":
		return Quirks{IfMatch: "weak", RefusesBootWhileOn: true}
	case "lenovo-xcc":
		return Quirks{NeedsInserted: true}
	case "supermicro":
		return Quirks{
			CDTarget: "UsbCd", IfMatch: "weak", RefusesExtras: true, HidesEjectWhenEmpty: true, FallsToLegacy: true, KeepsImageName: true,
		}
	}
	return Quirks{}
}

// Like returns a plain BMC with the quirks of a vendor that Recorded knows, and the
// features of its tree that matter to a client. It needs no outside data.
func Like(tb testing.TB, vendor, serial, mac string) *BMC {
	b := Plain(serial, mac)
	b.Quirks = quirksOf(vendor)
	switch vendor {
	case "dell-idrac9":
		b.likeIDRAC()
	case "hpe-ilo5", "hpe-ilo6":
		b.likeILO(mac)
	case "lenovo-xcc":
		b.likeXCC()
	case "supermicro":
		b.likeSupermicro()
	case "nvidia-openbmc":
		b.likeOpenBMC()
	default:
		tb.Fatalf("unknown vendor %q", vendor)
	}
	b.Resources = decoded(b.Resources)
	return b
}

// addSlot adds an empty slot to the collection of an owner, which is the system or the manager.
func (b *BMC) addSlot(owner, id string, hasActions bool, mediaTypes ...string) {
	collection := owner + "/VirtualMedia"
	if b.Resources[collection] == nil {
		b.Resources[collection] = Object{}
		b.Resources[owner]["VirtualMedia"] = Link(collection)
	}
	at := collection + "/" + id
	b.Resources[at] = Object{"@odata.id": at, "Id": id, "MediaTypes": mediaTypes, "Inserted": false}
	if hasActions {
		b.Resources[at]["Actions"] = Object{
			"#VirtualMedia.InsertMedia": Object{"target": at + "/Actions/VirtualMedia.InsertMedia"},
			ejectAction:                 Object{"target": at + "/Actions/VirtualMedia.EjectMedia"},
		}
	}
	appendLink(b.Resources[collection], "Members", at)
}

func (b *BMC) removePlainSlot() {
	delete(b.Resources, SlotPath)
	delete(b.Resources, path.Dir(SlotPath))
	delete(b.Resources[ManagerPath], "VirtualMedia")
}

// likeIDRAC has slots on both the system and the manager, and can import a configuration.
func (b *BMC) likeIDRAC() {
	const action = "OemManager.ImportSystemConfiguration"
	b.Resources["/redfish/v1"]["Vendor"] = "Dell"
	b.addSlot(SystemPath, "1", true, "CD", "DVD", "USBStick")
	b.addSlot(SystemPath, "2", true, "CD", "DVD", "USBStick")
	maps.Copy(b.Resources[ManagerPath], Object{
		"Model":           "15G Monolithic",
		"FirmwareVersion": "7.00.00.00",
		"Actions":         Object{"Oem": Object{"#" + action: Object{"target": ManagerPath + "/Actions/" + action}}},
	})
}

// likeILO has a floppy in its first slot, lists the NIC only in the chassis, and hides the first drive in a RAID volume.
func (b *BMC) likeILO(mac string) {
	const storage = SystemPath + "/Storage/1"
	b.System()["Manufacturer"] = "HPE"
	b.removePlainSlot()
	b.addSlot(ManagerPath, "1", true, "Floppy", "USBStick")
	b.addSlot(ManagerPath, "2", true, "CD", "DVD")
	b.Resources[SystemPath+"/EthernetInterfaces"]["Members"] = nil
	b.AddChassis("1", mac, SystemPath)
	b.Resources[storage]["Volumes"] = b.addList(storage+"/Volumes", Object{
		"Name": "os", "RAIDType": "RAID0", "CapacityBytes": 100 << 30,
		"Identifiers": []Object{{"DurableName": "600508B1-0011-2233-4455-66778899AABB"}},
		"Links":       Object{"Drives": []Object{Link(storage + "/Drives/first")}},
	})
}

// likeXCC takes a URL by a PATCH of its EXT slot, and lists the host's link to the BMC as a NIC.
func (b *BMC) likeXCC() {
	const interfaces = SystemPath + "/EthernetInterfaces"
	b.System()["Manufacturer"] = "Lenovo"
	b.removePlainSlot()
	// Unlike on a real one, the wrong slots would come first by their names or actions.
	b.addSlot(ManagerPath, "Console1", false, "CD", "DVD")
	b.addSlot(ManagerPath, "RDOC1", true, "CD", "DVD")
	b.addSlot(ManagerPath, "EXT1", false, "CD", "DVD")
	b.Resources[interfaces+"/ToManager"] = Object{"Id": "ToManager", "MACAddress": ManagerLinkMAC}
	appendLink(b.Resources[interfaces], "Members", interfaces+"/ToManager")
	At(b.System(), "Boot")["UefiTargetBootSourceOverride"] = nil
}

// ManagerLinkMAC is the MAC of the interface between the host and the BMC, where Like has one.
const ManagerLinkMAC = "02:00:00:00:00:b0"

// likeSupermicro calls the virtual drive UsbCd, and has no eject action on an empty slot.
func (b *BMC) likeSupermicro() {
	b.System()["Manufacturer"] = "Supermicro"
	At(b.System(), "Boot")["BootSourceOverrideTarget@Redfish.AllowableValues"] = []string{"None", "Cd", "UsbCd", "Hdd"}
	delete(At(b.Resources[SlotPath], "Actions"), ejectAction)
}

// likeOpenBMC has a second system, a slot without actions, and the override in a settings object.
func (b *BMC) likeOpenBMC() {
	const settings = SystemPath + "/Settings"
	b.AddSystem("Baseboard")
	b.removePlainSlot()
	b.addSlot(ManagerPath, "Slot_0", false, "CD")
	b.addSlot(ManagerPath, "USB1", true, "CD", "USBStick")
	b.addSlot(ManagerPath, "USB2", true, "CD", "USBStick")
	b.Resources[settings] = Object{"Boot": b.System()["Boot"]}
	maps.Copy(b.System(), Object{"Boot": Object{}, "@Redfish.Settings": Object{"SettingsObject": Link(settings)}})
}
