package sheet

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// The limits of a link's settings.
const (
	MaxVLAN = 4094
	MinMTU  = 1280
	MaxMTU  = 16000
)

// BondModes are in the order of the kernel's numbers.
var BondModes = []string{"balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"}

func (h *Host) readNetwork(r row) {
	for _, column := range []Column{Prefix, Gateway, DNS, VLAN, Bond, MTU} {
		h.stated[column] = len(r[column]) > 0
	}
	h.VLAN, h.Bond, h.MTU = parseVLAN(r.one(VLAN)), parseBond(r.one(Bond)), parseMTU(r.one(MTU))
	for _, c := range r[DNS] {
		h.DNS = appendNew(h.DNS, c.addresses()...)
	}
	saysDHCP, ok := h.readAddresses(r[IP])
	if !ok {
		return
	}
	for _, c := range r[Prefix] {
		for _, item := range c.items() {
			h.readPrefix(c, item)
		}
	}
	for _, c := range r[Gateway] {
		for _, gateway := range c.addresses() {
			switch family := h.FamilyOf(gateway); {
			case !family.IP.IsValid() && !saysDHCP:
				c.fail(fmt.Sprintf("the host has no address in the IP family of the gateway %s", gateway),
					"add its address, or write dhcp for it")
			case family.Gateway.IsValid() && family.Gateway != gateway:
				c.fail("the host has two gateways in one IP family", "keep one")
			default:
				family.Gateway = gateway
			}
		}
	}
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (h *Host) readAddresses(cells []cell) (saysDHCP, ok bool) {
	var dhcp cell
	for _, c := range cells {
		if strings.EqualFold(c.text, "dhcp") {
			dhcp = c
			continue
		}
		c.text = strings.NewReplacer(" / ", "/", " /", "/", "/ ", "/").Replace(c.text)
		for _, item := range c.items() {
			if !h.readAddress(c, item) {
				return false, false
			}
		}
	}
	if dhcp.text != "" && (len(h.Static()) > 0 || dhcp.family == 6) {
		dhcp.fail("DHCP is set up only for a host that has IPv4 alone", "give it a static address in each family that it uses")
		return false, false
	}
	return dhcp.text != "", true
}

func (h *Host) readAddress(c cell, item string) bool {
	text, suffix, hasPrefix := strings.Cut(item, "/")
	address, err := netip.ParseAddr(text)
	length, isLength := parseLength(suffix)
	switch family := h.FamilyOf(address); {
	case err != nil || hasPrefix && (!isLength || length > address.BitLen()):
		c.fail("invalid IP address", "write it as in 192.0.2.20 or 192.0.2.20/24, in a column formatted as text")
	case !c.isUsable(address):
	case family.IP.IsValid():
		c.fail("the host has two addresses in one IP family", "keep the one on the machine network")
	default:
		family.IP, family.PrefixLength = address, length
		return true
	}
	return false
}

// parseLength reads 24, /24 or 255.255.255.0.
func parseLength(text string) (int, bool) {
	if mask, err := netip.ParseAddr(text); err == nil {
		ones, _ := net.IPMask(mask.AsSlice()).Size()
		return ones, ones > 0
	}
	length, ok := parseNumber(strings.TrimPrefix(text, "/"))
	return length, ok && length > 0 && length <= 128
}

// readPrefix takes a length, a netmask, or the subnet itself.
func (h *Host) readPrefix(c cell, item string) {
	length, ok := parseLength(item)
	isIPv6 := c.family == 6 || c.family == 0 && (length > 32 || h.IPv6.IP.IsValid() && !h.IPv4.IP.IsValid())
	subnet, err := netip.ParsePrefix(item)
	if err == nil {
		length, ok, isIPv6 = subnet.Bits(), subnet.Bits() > 0, subnet.Addr().Is6()
	}
	family := &h.IPv4
	if isIPv6 {
		family = &h.IPv6
	}
	switch {
	case !ok:
		c.fail("invalid prefix or netmask", "write it as in 24 or 255.255.255.0, in a column formatted as text")
	case isIPv6 && length <= 32, !isIPv6 && length > 32, !family.IP.IsValid() && len(h.Static()) > 0 && c.family == 0:
		c.fail(fmt.Sprintf("the prefix length %d does not fit the host's IP family", length), "correct it, or the address")
	case subnet.IsValid() && !family.IP.IsValid() && subnet != subnet.Masked():
		c.fail(fmt.Sprintf("%s is an address, and not a subnet", subnet), "put it in the ip column")
	case subnet.IsValid() && family.IP.IsValid() && !subnet.Contains(family.IP):
		c.fail(fmt.Sprintf("the host's address %s is not in %s", family.IP, subnet), "correct one of them")
	case family.PrefixLength != 0 && family.PrefixLength != length:
		c.fail(fmt.Sprintf("this means /%d, and the row also says /%d", length, family.PrefixLength), "correct one of them")
	default:
		family.PrefixLength = length
	}
}

func parseVLAN(c cell) int {
	text := strings.ToLower(c.text)
	if text == "" || c.saysNone() || slices.Contains([]string{"no", "untagged", "native", "access"}, text) {
		return 0
	}
	id, ok := parseNumber(strings.TrimPrefix(text, "vlan"))
	if !ok || id > MaxVLAN {
		c.fail("invalid VLAN id", fmt.Sprintf("write one number from 1 to %d, in digits alone, or none for an untagged port", MaxVLAN))
	}
	return id
}

// thousands is safe for an MTU, which is never a small number with decimals.
var thousands = regexp.MustCompile(`^(\d{1,2})[.,'\pZ](\d{3})$`)

func parseMTU(c cell) int {
	if c.text == "" || c.saysNone() || strings.EqualFold(c.text, "default") {
		return 0
	}
	mtu, ok := parseNumber(thousands.ReplaceAllString(c.text, "$1$2"))
	if !ok || mtu < MinMTU || mtu > MaxMTU {
		c.fail("invalid MTU", fmt.Sprintf("write a number from %d to %d, or default", MinMTU, MaxMTU))
	}
	return mtu
}

// parseBond refuses a bare number, which may as well count the ports or mean "yes".
func parseBond(c cell) string {
	word := wordOf(c.text)
	switch word {
	case "lacp", "8023adlacp", "lacp8023ad":
		return "802.3ad"
	case "activepassive", "activestandby", "failover":
		return "active-backup"
	}
	if c.text == "" || c.saysNone() || word == "no" || word == "false" {
		return ""
	}
	for number, mode := range BondModes {
		isNumber := word == fmt.Sprint("mode", number) || word == fmt.Sprint(number) && strings.HasSuffix(lettersOf(c.title), "mode")
		if word == wordOf(mode) || isNumber {
			return mode
		}
	}
	c.fail("invalid bond mode", "use none, or one of: "+strings.Join(BondModes, ", "))
	return ""
}
