package bmctest

import (
	"fmt"
	"path"
)

// AddSystem gives a plain BMC a further system, which cannot be reset, and returns its path.
func (b *BMC) AddSystem(id string, macs ...string) string {
	at := path.Dir(SystemPath) + "/" + id
	var ports []Object
	for _, mac := range macs {
		ports = append(ports, Object{"MACAddress": mac})
	}
	b.Resources[at] = Object{"@odata.id": at, "Id": id, "Links": Object{}, "EthernetInterfaces": b.addList(at+"/Ports", ports...)}
	appendLink(b.Resources[path.Dir(at)], "Members", at)
	return at
}

// AddChassis adds a chassis with a network adapter, links it and the systems both ways, and returns its resource.
func (b *BMC) AddChassis(id, mac string, systems ...string) Object {
	at := "/redfish/v1/Chassis/" + id
	functions := b.addList(at+"/Functions", Object{"Ethernet": Object{"MACAddress": mac}})
	adapters := b.addList(at+"/Adapters", Object{"NetworkDeviceFunctions": functions})
	b.Resources[at] = Object{"@odata.id": at, "Id": id, "Links": Object{}, "NetworkAdapters": adapters}
	for _, system := range systems {
		appendLink(At(b.Resources[at], "Links"), "ComputerSystems", system)
		appendLink(At(b.Resources[system], "Links"), "Chassis", at)
	}
	return b.Resources[at]
}

// AddAdapter gives a chassis a further adapter, which shows one port in the named list.
func (b *BMC) AddAdapter(chassis Object, list string, port Object) {
	collection := text(At(chassis, "NetworkAdapters")["@odata.id"])
	at := collection + "/" + list
	b.Resources[at] = Object{"Id": list, list: b.addList(at+"/"+list, port)}
	appendLink(b.Resources[collection], "Members", at)
}

func (b *BMC) addList(at string, members ...Object) Object {
	b.Resources[at] = Object{}
	for i, member := range members {
		member["Id"] = fmt.Sprint(i + 1)
		b.Resources[fmt.Sprint(at, "/", i+1)] = member
		appendLink(b.Resources[at], "Members", fmt.Sprint(at, "/", i+1))
	}
	return Link(at)
}

func appendLink(owner Object, key, target string) {
	links, _ := owner[key].([]any)
	owner[key] = append(links, Link(target))
}
