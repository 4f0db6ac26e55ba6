package redfish

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/macaddr"
)

// Port is a network port of the host.
type Port struct {
	ID string
	// MACs has the permanent address first, then any others.
	MACs []string
	// HasLink is only a hint: many BMCs show no link on ports that have one.
	HasLink bool
	// IsDown is set if the BMC says that there is no link, and does not merely leave that out.
	IsDown bool
}

// Ports returns the host's own ports: never the BMC's, nor one that may be another system's.
func (c *Client) Ports(ctx context.Context) ([]Port, error) {
	found, err := c.readPorts(ctx, func(portsFound) bool { return false })
	return found.own(), err
}

// PortsWith returns the host's own ports, and may stop once it has seen a link on each of the MACs.
// The gap says why the list may lack a port, if the BMC gives a reason to think so.
func (c *Client) PortsWith(ctx context.Context, macs []string) (ports []Port, gap string, err error) {
	found, err := c.readPorts(ctx, func(found portsFound) bool {
		settled := macsOf(slices.DeleteFunc(found.own(), func(port Port) bool { return !port.HasLink && c.system.PowerState == On }))
		return !slices.ContainsFunc(macs, func(mac string) bool { return !slices.Contains(settled, mac) })
	})
	ports = found.own()
	sharesMAC := func(port Port) bool {
		return slices.ContainsFunc(ports, func(other Port) bool { return other.ID != port.ID && other.MACs[0] == port.MACs[0] })
	}
	switch {
	case found.isRefused:
		gap = "it refuses to list the network adapters"
	case c.isDiscovering():
		gap = "it has not discovered every device yet"
	case slices.ContainsFunc(ports, sharesMAC):
		gap = "it shows a running bond's MAC in place of a port's own"
	}
	return ports, gap, err
}

// portsFound is what a BMC says of the ports of its systems.
type portsFound struct {
	// listed has those of this system, and of the chassis that hold it alone.
	listed []Port
	// others has, for each MAC that another system lists, that system's path.
	others map[string]string
	// isRefused is set if the adapters could not be read.
	isRefused bool
}

func (f portsFound) own() []Port {
	return slices.DeleteFunc(slices.Clone(f.listed), func(port Port) bool {
		return slices.ContainsFunc(port.MACs, func(mac string) bool { return f.others[mac] != "" })
	})
}

// add keeps each port once, under the id of the first list that has it.
func (f *portsFound) add(adapterID string, ports []Port) {
	for _, port := range ports {
		i := slices.IndexFunc(f.listed, func(known Port) bool {
			return slices.ContainsFunc(port.MACs, func(mac string) bool { return slices.Contains(known.MACs, mac) })
		})
		if i < 0 {
			if slices.ContainsFunc(f.listed, func(known Port) bool { return known.ID == port.ID }) {
				port.ID = adapterID + "/" + port.ID
			}
			f.listed = append(f.listed, port)
			continue
		}
		known := &f.listed[i]
		known.HasLink = known.HasLink || port.HasLink
		known.IsDown = !known.HasLink && (known.IsDown || port.IsDown)
		for _, mac := range port.MACs {
			if !slices.Contains(macsOf(f.listed), mac) {
				known.MACs = append(known.MACs, mac)
			}
		}
	}
}

func macsOf(ports []Port) (macs []string) {
	for _, port := range ports {
		macs = append(macs, port.MACs...)
	}
	return macs
}

// readPorts merges the system's lists, since many BMCs show an add-in NIC in only one of them.
// The adapters take dozens of requests, which isEnough can spare.
func (c *Client) readPorts(ctx context.Context, isEnough func(portsFound) bool) (portsFound, error) {
	self, others, err := c.otherSystems(ctx)
	if err != nil {
		return portsFound{}, during("read the BMC's other systems", err)
	}
	found := portsFound{others: map[string]string{}}
	for _, other := range others {
		macs, err := c.macsOfOther(ctx, other)
		if err != nil {
			return portsFound{}, during("read the network ports of "+other.Path, err)
		}
		for _, mac := range macs {
			found.others[mac] = other.Path
		}
	}
	nics, err := members[nic](ctx, c, c.system.EthernetInterfaces)
	found.listed = portsOf(nics)
	if err != nil || isEnough(found) {
		return found, during("read the network ports", err)
	}
	collections, err := c.chassisAdapters(ctx, self, others)
	if err == nil {
		err = c.addAdapters(ctx, &found, append(collections, c.system.NetworkInterfaces))
	}
	// Some BMCs refuse these lists while the host is off, or without a licence.
	if statusOf(err) != 0 && !IsRefusedLogin(err) && len(found.listed) > 0 {
		found.isRefused = true
		return found, nil
	}
	return found, during("read the network adapters", err)
}

func (c *Client) macsOfOther(ctx context.Context, other system) ([]string, error) {
	nics, err := members[nic](ctx, c, other.EthernetInterfaces)
	if err != nil {
		return nil, err
	}
	found := portsFound{listed: portsOf(nics)}
	err = c.addAdapters(ctx, &found, []link{other.NetworkInterfaces})
	return macsOf(found.listed), err
}

// adapter is a NetworkAdapter of a chassis, or a NetworkInterface of a system.
type adapter struct {
	ID                                          string
	NetworkDeviceFunctions, Ports, NetworkPorts link
}

func (c *Client) addAdapters(ctx context.Context, found *portsFound, collections []link) error {
	isRead := map[link]bool{}
	for _, collection := range collections {
		adapters, err := members[adapter](ctx, c, collection)
		if err != nil {
			return err
		}
		for _, each := range adapters {
			for _, list := range []link{each.NetworkDeviceFunctions, each.Ports, each.NetworkPorts} {
				if isRead[list] {
					continue
				}
				isRead[list] = true
				nics, err := members[nic](ctx, c, list)
				if err != nil {
					return err
				}
				found.add(each.ID, portsOf(nics))
			}
		}
	}
	return nil
}

// otherSystems also returns the link by which the BMC knows this one.
func (c *Client) otherSystems(ctx context.Context) (self link, others []system, err error) {
	all, err := c.links(ctx, c.root.Systems)
	if err != nil {
		return link{}, nil, err
	}
	self = c.system.link
	if !slices.ContainsFunc(all, self.is) {
		self = link{c.statedPath}
	}
	others, err = readAll[system](ctx, c, slices.DeleteFunc(all, self.is))
	return self, others, err
}

// is allows for the ways in which one BMC spells one path.
func (l link) is(other link) bool {
	return strings.EqualFold(strings.TrimSuffix(localPath(l.Path), "/"), strings.TrimSuffix(localPath(other.Path), "/"))
}

type chassis struct {
	link
	NetworkAdapters link
	Links           struct{ ComputerSystems []link }
}

// holdsOnly requires both sides to agree: a chassis that names no system may be an enclosure of many.
func (ch chassis) holdsOnly(self link, others []system) bool {
	held := ch.Links.ComputerSystems
	if len(held) != 1 || !held[0].is(self) {
		return false
	}
	return !slices.ContainsFunc(others, func(other system) bool { return slices.ContainsFunc(other.Links.Chassis, ch.is) })
}

// chassisAdapters returns the collections of adapters of the chassis that hold this system alone.
func (c *Client) chassisAdapters(ctx context.Context, self link, others []system) (collections []link, err error) {
	all, err := readAll[chassis](ctx, c, c.system.Links.Chassis)
	for _, each := range all {
		if each.holdsOnly(self, others) {
			collections = append(collections, each.NetworkAdapters)
		}
	}
	return collections, err
}

// nic is an EthernetInterface, NetworkDeviceFunction, Port or NetworkPort.
// Their LLDP fields are not read: those hold the switch's MAC.
type nic struct {
	ID, LinkStatus                  string
	PermanentMACAddress, MACAddress string
	AssociatedNetworkAddresses      []string
	Ethernet                        struct {
		PermanentMACAddress, MACAddress string
		AssociatedMACAddresses          []string
	}
}

func portsOf(nics []nic) (ports []Port) {
	for _, each := range nics {
		port := Port{ID: each.ID, HasLink: each.LinkStatus == "LinkUp" || each.LinkStatus == "Up"}
		port.IsDown = slices.Contains([]string{"LinkDown", "NoLink", "Down"}, each.LinkStatus)
		texts := []string{each.PermanentMACAddress, each.MACAddress, each.Ethernet.PermanentMACAddress, each.Ethernet.MACAddress}
		for _, text := range slices.Concat(texts, each.Ethernet.AssociatedMACAddresses, each.AssociatedNetworkAddresses) {
			mac, err := net.ParseMAC(macaddr.Normalize(text))
			if err == nil && len(mac) == 6 && strings.Trim(mac.String(), "0:") != "" && !slices.Contains(port.MACs, mac.String()) {
				port.MACs = append(port.MACs, mac.String())
			}
		}
		if len(port.MACs) > 0 && each.ID != "ToManager" {
			ports = append(ports, port)
		}
	}
	return ports
}
