// Package initrdnet expresses a host's network as the kernel arguments of dracut.cmdline(7), which NetworkManager
// reads in the initramfs. A root that Tang unlocks needs them, since copied keyfiles reach only the first boot's.
package initrdnet

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

// RealName stands for the name that Linux gives the NIC with a MAC. Only a VLAN's parent cannot go by its MAC.
var RealName = regexp.MustCompile(`\{((?:[0-9a-f]{2}:){5}[0-9a-f]{2})\}`)

// Arguments returns those that bring up the way to the peers, which are names or addresses.
// macs has the MAC of each NIC by its name in the network. The error says what cannot be expressed.
func Arguments(network *nmstate.State, macs map[string]string, peers []string) ([]string, error) {
	keyfiles, err := network.Keyfiles()
	if err != nil {
		return nil, errors.New("it has a setting that only nmstatectl knows")
	}
	t := &translation{network: network, macs: macs, keyfiles: keyfiles}
	needed, hasName := t.neededLinks(peers)
	var arguments []string
	for _, link := range network.Interfaces() {
		// A name may lead to any subnet.
		isUseful := hasName && len(link.Addresses) > 0 && !link.IsDown
		if !needed[link.Name] && !isUseful {
			continue
		}
		devices, err := t.devices(link)
		if err != nil && needed[link.Name] {
			return nil, err
		}
		if err == nil {
			arguments = slices.Concat(arguments, devices, t.addresses(link), t.routes(link))
		}
	}
	if len(arguments) == 0 {
		return nil, fmt.Errorf("none of its subnets and routes leads to %s", strings.Join(peers, " or "))
	}
	for _, server := range t.nameServers() {
		arguments = append(arguments, "nameserver="+bracketed(server))
	}
	return withoutRepeats(arguments), nil
}

type translation struct {
	network  *nmstate.State
	macs     map[string]string
	keyfiles []nmstate.Keyfile
}

func (t *translation) nameServers() (servers []netip.Addr) {
	for _, text := range t.network.DNSServers() {
		if address, err := netip.ParseAddr(text); err == nil {
			servers = append(servers, address.WithZone(""))
		}
	}
	return servers
}

// neededLinks leaves out the others, since the boot would wait for each of them.
func (t *translation) neededLinks(peers []string) (needed map[string]bool, hasName bool) {
	var targets []netip.Addr
	for _, peer := range peers {
		if address, err := netip.ParseAddr(peer); err == nil {
			targets = append(targets, address)
		} else {
			hasName = true
		}
	}
	if hasName {
		targets = append(targets, t.nameServers()...)
	}
	needed = map[string]bool{}
	needsDefault := hasName
	for _, target := range targets {
		name := t.linkTo(target)
		needed[name], needsDefault = true, needsDefault || name == ""
	}
	for _, route := range t.network.Routes() {
		needed[route.Interface] = needed[route.Interface] || hasName && isMain(route) && route.Destination.Bits() == 0
	}
	for _, link := range t.network.Interfaces() {
		needed[link.Name] = needed[link.Name] || needsDefault && !link.IsDown && (link.AutoGateway4 || link.AutoGateway6)
	}
	return needed, hasName
}

func isMain(route nmstate.Route) bool { return route.Table == 0 || route.Table == 254 }

// linkTo returns the interface of the longest static subnet or route that has an address, or "".
func (t *translation) linkTo(target netip.Addr) (name string) {
	longest := -1
	consider := func(network netip.Prefix, link string) {
		if network.Contains(target) && network.Bits() > longest {
			name, longest = link, network.Bits()
		}
	}
	for _, link := range t.network.Interfaces() {
		for _, address := range link.Addresses {
			if !link.IsDown {
				consider(address.Prefix, link.Name)
			}
		}
	}
	for _, route := range t.network.Routes() {
		if isMain(route) {
			consider(route.Destination, route.Interface)
		}
	}
	return name
}
