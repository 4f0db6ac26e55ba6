package bmc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/macaddr"
)

// ErrWrongServer is wrapped by the error for a BMC that belongs to another server.
var ErrWrongServer = errors.New("MAC mismatch: this BMC belongs to another server")

// Identify returns the first of a host's MACs that the system alone has, or "" if the BMC cannot show whose it is.
func (c *Client) Identify(ctx context.Context, macs []string) (string, error) {
	found, err := c.readPorts(ctx)
	if err != nil {
		return "", err
	}
	own, listed := macsOf(found.own()), macsOf(found.listed)
	for _, mac := range macs {
		if slices.Contains(own, mac) {
			return mac, nil
		}
	}
	for _, mac := range macs {
		other := found.others[mac]
		if other != "" && !slices.Contains(listed, mac) {
			return "", fmt.Errorf("%w: %s is a MAC of its system %s, not of %s; correct the BMC's address or the host's MACs",
				ErrWrongServer, mac, other, c.system.Path)
		}
	}
	if len(own) == 0 {
		return "", nil
	}
	facts := c.Facts()
	return "", fmt.Errorf("%w, %s with serial number %s, which has %s and not %s; correct the BMC's address or the host's MACs",
		ErrWrongServer, facts.Model, facts.Serial, strings.Join(own, " "), strings.Join(macs, " or "))
}

// Port is a network port of the host.
type Port struct {
	ID string
	// MACs has the permanent address first, then the present one if that differs.
	MACs []string
	// HasLink is only a hint: many BMCs show no link on ports that have one.
	HasLink bool
}

// Ports returns the host's own ports: never the BMC's, nor one that may be another system's.
func (c *Client) Ports(ctx context.Context) ([]Port, error) {
	found, err := c.readPorts(ctx)
	return found.own(), err
}

// portsFound is what a BMC says of the ports of its systems.
type portsFound struct {
	// listed has those of this system, or of the chassis that hold it alone.
	listed []Port
	// others has, for each MAC that another system lists, that system's path.
	others map[string]string
}

func (f portsFound) own() []Port {
	return slices.DeleteFunc(slices.Clone(f.listed), func(port Port) bool {
		return slices.ContainsFunc(port.MACs, func(mac string) bool { return f.others[mac] != "" })
	})
}

func macsOf(ports []Port) (macs []string) {
	for _, port := range ports {
		macs = append(macs, port.MACs...)
	}
	return macs
}

func (c *Client) readPorts(ctx context.Context) (portsFound, error) {
	self, others, err := c.otherSystems(ctx)
	if err != nil {
		return portsFound{}, during("read the BMC's other systems", err)
	}
	found := portsFound{others: map[string]string{}}
	for _, other := range others {
		cards, err := members[card](ctx, c, other.EthernetInterfaces)
		if err != nil {
			return portsFound{}, during("read the network ports of "+other.Path, err)
		}
		for _, mac := range macsOf(portsOf(cards)) {
			found.others[mac] = other.Path
		}
	}
	cards, err := members[card](ctx, c, c.system.EthernetInterfaces)
	found.listed = portsOf(cards)
	if err != nil || len(found.listed) > 0 {
		return found, during("read the network ports", err)
	}
	cards, err = c.chassisCards(ctx, self, others)
	found.listed = portsOf(cards)
	return found, during("read the network adapters", err)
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

// holdsOnly wants both sides to agree: a chassis that names no system may be an enclosure of many.
func (ch chassis) holdsOnly(self link, others []system) bool {
	held := ch.Links.ComputerSystems
	if len(held) != 1 || !held[0].is(self) {
		return false
	}
	return !slices.ContainsFunc(others, func(other system) bool { return slices.ContainsFunc(other.Links.Chassis, ch.is) })
}

func (c *Client) chassisCards(ctx context.Context, self link, others []system) (cards []card, err error) {
	all, err := readAll[chassis](ctx, c, c.system.Links.Chassis)
	if err != nil {
		return nil, err
	}
	for _, each := range all {
		if !each.holdsOnly(self, others) {
			continue
		}
		adapters, err := members[struct{ NetworkDeviceFunctions link }](ctx, c, each.NetworkAdapters)
		if err != nil {
			return nil, err
		}
		for _, adapter := range adapters {
			functions, err := members[card](ctx, c, adapter.NetworkDeviceFunctions)
			if err != nil {
				return nil, err
			}
			cards = append(cards, functions...)
		}
	}
	return cards, nil
}

type cardAddresses struct{ PermanentMACAddress, MACAddress string }

// card is an EthernetInterface or a NetworkDeviceFunction.
type card struct {
	ID, LinkStatus string
	cardAddresses
	Ethernet cardAddresses
}

func portsOf(cards []card) (ports []Port) {
	for _, each := range cards {
		port := Port{ID: each.ID, HasLink: each.LinkStatus == "LinkUp"}
		texts := []string{each.PermanentMACAddress, each.MACAddress, each.Ethernet.PermanentMACAddress, each.Ethernet.MACAddress}
		for _, text := range texts {
			mac, err := net.ParseMAC(macaddr.Tidy(text))
			if err == nil && len(mac) == 6 && strings.Trim(mac.String(), "0:") != "" {
				port.MACs = slices.Compact(append(port.MACs, mac.String()))
			}
		}
		if len(port.MACs) > 0 && each.ID != "ToManager" {
			ports = append(ports, port)
		}
	}
	return ports
}
