package bmctest

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"time"
)

// The paths of a plain BMC.
const (
	SystemPath  = "/redfish/v1/Systems/1"
	ManagerPath = "/redfish/v1/Managers/1"
	SlotPath    = ManagerPath + "/VirtualMedia/CD1"
)

// Link returns a reference to a resource.
func Link(target string) Object { return Object{"@odata.id": target} }

// Plain returns a BMC that follows the standard, for a server that is off and has two disks.
func Plain(serial string, macs ...string) *BMC {
	const root = "/redfish/v1"
	tree := map[string]Object{}
	add := func(at, kind string, resource Object) Object {
		schema := fmt.Sprintf("#%s.v1_3_0.%[1]s", kind)
		maps.Copy(resource, Object{"@odata.id": at, "@odata.type": schema, "Id": path.Base(at), "Name": kind})
		tree[at] = resource
		return Link(at)
	}
	list := func(at string, members ...Object) Object {
		return add(at, "Collection", Object{"Members": append([]Object{}, members...), "Members@odata.count": len(members)})
	}
	action := func(owner, name string) Object { return Object{"target": owner + "/Actions/" + name} }
	var ports []Object
	for i, mac := range macs {
		ports = append(ports, add(fmt.Sprint(SystemPath, "/EthernetInterfaces/NIC", i+1), "EthernetInterface", Object{"MACAddress": mac}))
	}
	drive := func(name string, gigabytes int) Object {
		return add(SystemPath+"/Storage/1/Drives/"+name, "Drive",
			Object{"SerialNumber": name + serial, "CapacityBytes": gigabytes << 30, "MediaType": "SSD"})
	}
	storage := add(SystemPath+"/Storage/1", "Storage", Object{"Drives": []Object{drive("first", 120), drive("second", 120)}})
	reset := action(SystemPath, "ComputerSystem.Reset")
	reset["ResetType@Redfish.AllowableValues"] = []string{"On", "ForceOff"}
	system := add(SystemPath, "ComputerSystem", Object{
		"Manufacturer": "Stand-in", "Model": "Server", "SerialNumber": serial, "PowerState": "Off",
		"ProcessorSummary": Object{"LogicalProcessorCount": 16}, "MemorySummary": Object{"TotalSystemMemoryGiB": 64},
		"Boot": Object{
			"BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideTarget": "None", "BootSourceOverrideMode": "UEFI",
			"BootSourceOverrideTarget@Redfish.AllowableValues": []string{"None", "Cd", "Hdd"},
		},
		"EthernetInterfaces": list(SystemPath+"/EthernetInterfaces", ports...),
		"Storage":            list(SystemPath+"/Storage", storage),
		"Links":              Object{"ManagedBy": []Object{Link(ManagerPath)}}, "Actions": Object{"#ComputerSystem.Reset": reset},
	})
	slot := add(SlotPath, "VirtualMedia", Object{"MediaTypes": []string{"CD", "DVD"}, "Inserted": false, "Image": nil, "Actions": Object{
		"#VirtualMedia.InsertMedia": action(SlotPath, "VirtualMedia.InsertMedia"), ejectAction: action(SlotPath, "VirtualMedia.EjectMedia"),
	}})
	manager := add(ManagerPath, "Manager", Object{
		"DateTime": time.Now().Format(time.RFC3339), "Actions": Object{}, "VirtualMedia": list(path.Dir(SlotPath), slot),
	})
	sessions := list(root + "/SessionService/Sessions")
	add(root, "ServiceRoot", Object{
		"RedfishVersion": "1.6.0", "Systems": list(root+"/Systems", system), "Managers": list(root+"/Managers", manager),
		"SessionService": add(root+"/SessionService", "SessionService", Object{"Sessions": sessions}),
		"Links":          Object{"Sessions": sessions},
	})
	return &BMC{Resources: decoded(tree)}
}

// decoded returns a copy with only the types that JSON decoding gives, which are all that the handler knows.
func decoded(tree map[string]Object) (result map[string]Object) {
	data, _ := json.Marshal(tree)
	_ = json.Unmarshal(data, &result)
	return result
}
