package nmstate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

const (
	typeEthernet   = "ethernet"
	typeBond       = "bond"
	typeVLAN       = "vlan"
	typeBridge     = "linux-bridge"
	typeVRF        = "vrf"
	typeInfiniBand = "infiniband"
	typeDummy      = "dummy"
	typeLoopback   = "loopback"

	maxDeviceName = 15 // the kernel's
)

var (
	renderedTypes = []string{typeEthernet, typeBond, typeVLAN, typeBridge, typeVRF, typeInfiniBand, typeDummy, typeLoopback}
	otherTypes    = []string{
		"ovs-bridge", "ovs-interface", "mac-vlan", "mac-vtap", "vxlan", "veth", "macsec", "ipsec", "ipvlan", "hsr", "team", "xfrm", "tun",
	}
	// A name becomes a file name and a keyfile value.
	validName = lazy.Regexp(`^[^\s\x00-\x1f/\\=;.][^\s\x00-\x1f/\\=;]{0,99}$`)
)

// profile is an interface and the keyfile that is being made for it.
type profile struct {
	iface
	path       string
	file       keyfile
	counts     map[string]int
	controller *profile
	addresses  [2][]Address
	tables     [2][]int // of its routes
}

func (p *profile) id() string { return cmp.Or(p.ProfileName, p.Name) }

func (p *profile) nmType() string {
	switch p.Type {
	case typeEthernet:
		return "802-3-ethernet"
	case typeBridge:
		return "bridge"
	}
	return p.Type
}

func (p *profile) isController() bool {
	return p.Type == typeBond || p.Type == typeBridge || p.Type == typeVRF
}

// device returns the kernel's name. A VLAN's name that is too long loses the
// end of its first part, as it does on a host that assisted-service sets up.
func (p *profile) device() string {
	dot := strings.LastIndex(p.Name, ".")
	if excess := len(p.Name) - maxDeviceName; p.Type == typeVLAN && excess > 0 && dot > excess {
		return p.Name[:dot-excess] + p.Name[dot:]
	}
	return p.Name
}

func (s *renderer) declareProfiles() {
	last := map[string]int{}
	for i, entry := range s.doc.Interfaces {
		last[entry.Name] = i
	}
	for i, entry := range s.doc.Interfaces {
		path := fmt.Sprintf("interfaces[%d]", i)
		switch {
		case entry.Name != "" && last[entry.Name] != i && !strings.HasPrefix(entry.Type, "ovs-"):
			s.report(NoEffect, path+".name",
				fmt.Sprintf("a later entry is also named %q, and replaces this one", entry.Name), "merge the two, or rename one")
		case entry.State != "absent" && entry.State != "ignore":
			s.declare(entry, path)
		}
	}
	ids := map[string]bool{}
	for _, p := range s.profiles {
		if ids[p.id()] && slices.Contains(renderedTypes, p.Type) {
			s.invalid(p.path+".profile-name", fmt.Sprintf("two profiles are named %q", p.id()), "give each its own name")
		}
		ids[p.id()] = true
	}
}

func (s *renderer) declare(entry iface, path string) *profile {
	entry.Type = cmp.Or(entry.Type, typeEthernet)
	entry.MACAddress = macaddr.Normalize(entry.MACAddress)
	p := &profile{iface: entry, path: path, file: keyfile{}, counts: map[string]int{}}
	s.profiles = append(s.profiles, p)
	s.checkType(p)
	s.checkName(p)
	s.byName[p.Name] = p

	connection := p.file.section("connection")
	connection.set("id", p.id())
	connection.set("uuid", uuid.NewSHA1(uuid.NameSpaceURL, []byte(p.Type+"://"+p.Name)))
	connection.set("type", p.nmType())
	connection.set("autoconnect", p.State != "down")
	connection.set("autoconnect-slaves", -1)
	if p.isController() {
		connection.set("autoconnect-slaves", 1)
	}
	if p.Identifier != byMAC {
		connection.set("interface-name", p.device())
	}
	connection.fill("", p.LLDP)
	if p.Description != "" {
		p.file.section("user").set("nmstate.interface.description", p.Description)
	}
	return p
}

func (s *renderer) checkType(p *profile) {
	switch {
	case slices.Contains(otherTypes, p.Type):
		// nmstatectl checks its keys.
		s.problems = slices.DeleteFunc(s.problems, func(found Problem) bool { return strings.HasPrefix(found.Path, p.path+".") })
		s.report(Unsupported, p.path+".type", fmt.Sprintf("bareboot cannot render type %q", p.Type), nmstatectlRemedy)
		return
	case !slices.Contains(renderedTypes, p.Type):
		s.invalid(p.path+".type", fmt.Sprintf("%q is not an interface type", p.Type), suggest.Remedy(p.Type, renderedTypes))
		return
	}
	for _, block := range []struct {
		key, owner string
		isSet      bool
	}{
		{"ethernet", typeEthernet, p.Ethernet != nil}, {"link-aggregation", typeBond, p.Bond != nil},
		{"vlan", typeVLAN, p.VLAN != nil}, {"bridge", typeBridge, p.Bridge != nil},
		{"vrf", typeVRF, p.VRF != nil}, {"infiniband", typeInfiniBand, p.InfiniBand != nil},
	} {
		if block.isSet && p.Type != block.owner {
			s.invalid(p.path+"."+block.key, fmt.Sprintf("this block does not belong to type %q", p.Type),
				"set type: "+block.owner+", or remove the block")
		}
	}
}

func (s *renderer) checkName(p *profile) {
	const remedy = "use letters, digits, dots and dashes"
	isNIC := p.Type == typeEthernet || p.Type == typeInfiniBand
	switch {
	case p.Name == "":
		s.invalid(p.path+".name", "the name is missing", "name the interface")
	case !validName().MatchString(p.Name):
		s.invalid(p.path+".name", fmt.Sprintf("%q is not an interface name", p.Name), remedy)
	case !isNIC && len(p.device()) > maxDeviceName:
		s.invalid(p.path+".name", fmt.Sprintf("%q is longer than the kernel allows", p.Name), "use at most 15 characters")
	case !validName().MatchString(strings.ReplaceAll(p.id(), " ", "-")):
		s.invalid(p.path+".profile-name", fmt.Sprintf("%q cannot be a file name", p.id()), remedy)
	}
}

// portNames returns a controller's ports and where they are listed.
func (p *profile) portNames() (names []string, path string) {
	pick := func(block string, port, ports []string) ([]string, string) {
		if port == nil {
			return ports, p.path + "." + block + ".ports"
		}
		return slices.Concat(port, ports), p.path + "." + block + ".port"
	}
	switch {
	case p.Type == typeBond && p.Bond != nil:
		if p.Bond.Port == nil && p.Bond.Ports == nil {
			return namesOf(p.Bond.PortsConfig), p.path + ".link-aggregation.ports-config"
		}
		return pick("link-aggregation", p.Bond.Port, p.Bond.Ports)
	case p.Type == typeBridge && p.Bridge != nil:
		return pick("bridge", namesOf(p.Bridge.Port), namesOf(p.Bridge.Ports))
	case p.Type == typeVRF && p.VRF != nil:
		return pick("vrf", p.VRF.Port, p.VRF.Ports)
	}
	return nil, ""
}

func namesOf[Port interface{ name() string }](ports []Port) []string {
	var names []string
	for _, port := range ports {
		names = append(names, port.name())
	}
	return names
}

func (s *renderer) attachPorts() {
	for _, p := range s.profiles {
		names, listPath := p.portNames()
		for i, name := range names {
			path := fmt.Sprintf("%s[%d]", listPath, i)
			port := s.byName[name]
			if port == nil {
				s.undeclared(path, name)
				port = s.declare(iface{Name: name}, path)
			}
			s.attach(port, p, path)
		}
		if p.Controller == "" {
			continue
		}
		controller := s.byName[p.Controller]
		if controller == nil || controller.Type == typeEthernet || controller.Type == typeVLAN {
			s.invalid(p.path+".controller", fmt.Sprintf("%q is not a declared bond, bridge or VRF", p.Controller),
				s.nameRemedy(p.Controller))
		} else {
			s.attach(p, controller, p.path+".controller")
		}
	}
}

func (s *renderer) attach(port, controller *profile, path string) {
	switch {
	case port == controller:
		s.invalid(path, fmt.Sprintf("%q cannot be its own port", port.Name), "list the NICs that it joins")
	case port.controller != nil && port.controller != controller:
		s.invalid(path, fmt.Sprintf("%q is already a port of %q", port.Name, port.controller.Name), "give each port to one controller")
	default:
		port.controller = controller
		port.file.section("connection").set("master", controller.device())
		port.file.section("connection").set("slave-type", controller.nmType())
	}
}

func (s *renderer) undeclared(path, name string) {
	s.problems = append(s.problems, Problem{Kind: Undeclared, Path: path, Value: name,
		Message: fmt.Sprintf("interface %q is not declared", name), Remedy: s.nameRemedy(name)})
}

func (s *renderer) nameRemedy(name string) string {
	var names []string
	for _, p := range s.profiles[:min(len(s.profiles), 16)] {
		names = append(names, p.Name)
	}
	return fmt.Sprintf("add %q to interfaces, or use one of: %s", name, strings.Join(names, ", "))
}

// loopback returns the profile of lo, which it adds if need be.
func (s *renderer) loopback() *profile {
	if p := s.byName["lo"]; p != nil {
		return p
	}
	p := s.declare(iface{
		Name: "lo", Type: typeLoopback,
		IPv4: &ip{Enabled: true, Addresses: []address{{IP: "127.0.0.1", PrefixLength: new(8)}}},
		IPv6: &ip{Enabled: true, Addresses: []address{{IP: "::1", PrefixLength: new(128)}}},
	}, "routes")
	s.renderIP(p)
	return p
}
