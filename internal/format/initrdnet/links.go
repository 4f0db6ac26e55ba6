package initrdnet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

func (t *translation) link(name string) nmstate.Interface {
	links := t.network.Interfaces()
	if i := slices.IndexFunc(links, func(link nmstate.Interface) bool { return link.Name == name }); i >= 0 {
		return links[i]
	}
	return nmstate.Interface{Name: name, Type: "ethernet"} // a VLAN's parent need not be declared
}

// macOf is empty for all but a NIC whose name in the network may not be its real one.
func (t *translation) macOf(link nmstate.Interface) string {
	switch {
	case link.Type != "ethernet":
		return ""
	case link.MatchesByMAC:
		return link.MAC
	}
	return t.macs[link.Name]
}

// reference names a NIC by its MAC. To rename it with ifname= would hide it from the copied keyfiles.
func (t *translation) reference(link nmstate.Interface) string {
	return cmp.Or(strings.ReplaceAll(t.macOf(link), ":", "-"), link.Name)
}

var plainName = lazy.Regexp(`^[\w.-]{1,15}$`)

// devices returns the arguments that make an interface, and those below it.
func (t *translation) devices(link nmstate.Interface) ([]string, error) {
	switch {
	case !plainName().MatchString(link.Name):
		return nil, fmt.Errorf("the name %q cannot be a kernel argument", link.Name)
	case link.Controller != "":
		return nil, fmt.Errorf("%s is part of the %s %s", link.Name, t.link(link.Controller).Type, link.Controller)
	case t.authenticates(link):
		return nil, fmt.Errorf("%s needs 802.1X", link.Name)
	case link.Type == "ethernet":
		return nil, nil
	case link.Type == "bond":
		return t.bond(link)
	case link.Type == "vlan":
		return t.vlan(link)
	}
	return nil, fmt.Errorf("%s has type %s, and only ethernet, bond and vlan can be expressed", link.Name, link.Type)
}

func (t *translation) authenticates(link nmstate.Interface) bool {
	var document struct{ Interfaces []map[string]any }
	_ = json.Unmarshal(t.network.JSON(), &document) // it was parsed
	isIt := func(each map[string]any) bool { return each["name"] == link.Name && each["802.1x"] != nil }
	return slices.ContainsFunc(document.Interfaces, isIt)
}

// The other options of a bond name ports or hold lists, and none is needed for a few requests.
var bondOptions = []string{"mode", "miimon", "lacp_rate", "xmit_hash_policy", "updelay", "downdelay", "fail_over_mac", "ad_select"}

func (t *translation) bond(link nmstate.Interface) ([]string, error) {
	var ports, options []string
	for _, port := range t.network.Interfaces() {
		if port.Controller != link.Name {
			continue
		}
		if port.Type != "ethernet" || t.authenticates(port) {
			return nil, fmt.Errorf("the port %s of %s is not plain ethernet", port.Name, link.Name)
		}
		ports = append(ports, t.reference(port))
	}
	if len(ports) == 0 {
		return nil, fmt.Errorf("%s has no ports", link.Name)
	}
	for _, key := range bondOptions {
		if value := t.setting(link, "bond", key); value != "" {
			options = append(options, key+"="+value)
		}
	}
	return []string{fmt.Sprintf("bond=%s:%s:%s", link.Name, strings.Join(ports, ","), strings.Join(options, ","))}, nil
}

var lastNumber = regexp.MustCompile(`[1-9]\d*$`)

func (t *translation) vlan(link nmstate.Interface) ([]string, error) {
	if id := t.setting(link, "vlan", "id"); lastNumber.FindString(link.Name) != id {
		return nil, fmt.Errorf("the initramfs takes a VLAN's id from the end of its name, and %s does not end in %s", link.Name, id)
	}
	if strings.EqualFold(t.setting(link, "vlan", "protocol"), "802.1ad") {
		return nil, fmt.Errorf("%s is an 802.1ad VLAN", link.Name)
	}
	parent := t.link(link.Parent)
	below, err := t.devices(parent)
	name := parent.Name
	if mac := t.macOf(parent); mac != "" {
		name = "{" + mac + "}"
	}
	return append(below, "vlan="+link.Name+":"+name), err
}

// setting reads a profile, where values are spelt as NetworkManager takes them.
func (t *translation) setting(link nmstate.Interface, section, key string) string {
	for _, keyfile := range t.keyfiles {
		if text := string(keyfile.Data); strings.Contains(text, "\ninterface-name="+link.Name+"\n") {
			_, text, _ = strings.Cut(text, "["+section+"]")
			text, _, _ = strings.Cut(text, "\n[")
			_, text, _ = strings.Cut(text, "\n"+key+"=")
			value, _, _ := strings.Cut(text, "\n")
			return value
		}
	}
	return ""
}

// addresses asks for no dynamic IPv6 beside a static address, since the boot would wait for it.
func (t *translation) addresses(link nmstate.Interface) (arguments []string) {
	// A larger MTU would also need that of the interfaces below.
	var mtu, mac string
	if link.MTU > 0 && link.MTU < 1500 {
		mtu = fmt.Sprint(link.MTU)
	}
	if link.Type != "ethernet" {
		mac = link.MAC
	}
	suffix := strings.TrimRight(":"+mtu+":"+mac, ":")
	method := "none"
	if link.Dynamic4 {
		method = "dhcp"
	}
	for _, address := range link.Addresses {
		ip, mask := address.Prefix.Addr(), fmt.Sprint(address.Prefix.Bits())
		if ip.Is4() {
			mask = net.IP(net.CIDRMask(address.Prefix.Bits(), 32)).String()
		}
		gateway := bracketed(t.gateway(link, ip.Is4()))
		arguments = append(arguments, fmt.Sprintf("ip=%s::%s:%s::%s:%s%s", bracketed(ip), gateway, mask, t.reference(link), method, suffix))
	}
	switch {
	case len(arguments) > 0:
		return arguments
	case link.Dynamic4 && link.Dynamic6:
		method = "dhcp,dhcp6"
	case link.Dynamic6:
		method = "dhcp6"
	}
	return []string{"ip=" + t.reference(link) + ":" + method + suffix}
}

func (t *translation) gateway(link nmstate.Interface, is4 bool) netip.Addr {
	for _, route := range t.network.Routes() {
		if route.Interface == link.Name && isMain(route) && route.Destination.Bits() == 0 && route.Destination.Addr().Is4() == is4 {
			return route.Gateway
		}
	}
	return netip.Addr{}
}

func (t *translation) routes(link nmstate.Interface) (arguments []string) {
	for _, route := range t.network.Routes() {
		isGateway := route.Destination.Bits() == 0 && route.Gateway.IsValid() && len(link.Addresses) > 0
		if route.Interface != link.Name || !isMain(route) || isGateway {
			continue
		}
		destination := route.Destination.String()
		if route.Destination.Addr().Is6() {
			destination = "[" + destination + "]"
		}
		arguments = append(arguments, fmt.Sprintf("rd.route=%s:%s:%s", destination, bracketed(route.Gateway), t.reference(link)))
	}
	return arguments
}

func bracketed(address netip.Addr) string {
	switch {
	case !address.IsValid():
		return ""
	case address.Is6():
		return "[" + address.String() + "]"
	}
	return address.String()
}

func withoutRepeats(texts []string) (unique []string) {
	for _, text := range texts {
		if !slices.Contains(unique, text) {
			unique = append(unique, text)
		}
	}
	return unique
}
