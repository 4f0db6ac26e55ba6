package nmstate

import (
	"cmp"
	"fmt"
	"net"
	"strings"
)

type vlan struct {
	BaseIface      string `json:"base-iface"`
	ID             *int   `json:"id" range:"0 4094" nm:""`
	Protocol       string `json:"protocol" enum:"802.1q 802.1ad"`
	Registration   string `json:"registration-protocol" enum:"gvrp mvrp none"`
	ReorderHeaders *bool  `json:"reorder-headers"`
	LooseBinding   bool   `json:"loose-binding"`
}

type vrf struct {
	Port  []string `json:"port"`
	Ports []string `json:"ports"`
	Table uint32   `json:"route-table-id" nm:"table"`
}

type infiniBand struct {
	Mode      string `json:"mode" enum:"datagram connected" nm:"transport-mode"`
	BaseIface string `json:"base-iface"`
	PKey      *int   `json:"pkey" range:"1 65535"`
}

type dot1X struct {
	Identity           string   `json:"identity" nm:""`
	EAPMethods         []string `json:"eap-methods"`
	PrivateKey         string   `json:"private-key" nm:""`
	PrivateKeyPassword string   `json:"private-key-password" nm:""`
	ClientCert         string   `json:"client-cert" nm:""`
	CACert             string   `json:"ca-cert" nm:""`
	Phase2Auth         string   `json:"phase2-auth" nm:""`
	Password           string   `json:"password" nm:""`
}

// renderLink writes all that lies below IP.
func (s *renderer) renderLink(p *profile) {
	s.renderEthernet(p)
	s.renderEthtool(p)
	if p.Dot1X != nil {
		sec := p.file.section("802-1x")
		sec.fill("", p.Dot1X)
		sec.set("eap", strings.Join(append(p.Dot1X.EAPMethods, ""), ";"))
	}
	switch p.Type {
	case typeBond:
		s.renderBond(p)
	case typeBridge:
		s.renderBridge(p)
	case typeVLAN:
		s.renderVLAN(p)
	case typeInfiniBand:
		s.renderInfiniBand(p)
	case typeVRF:
		if p.VRF == nil || p.VRF.Table == 0 {
			s.invalid(p.path+".vrf.route-table-id", "a VRF needs a route table", "set a table number above 0")
		}
		p.file.section("vrf").fill("", p.VRF)
	}
}

func (s *renderer) renderVLAN(p *profile) {
	v := cmp.Or(p.VLAN, &vlan{})
	if v.ID == nil {
		s.invalid(p.path+".vlan.id", "a VLAN needs an id", "set it to the number that the switch uses")
	}
	sec := p.file.section("vlan")
	sec.fill("", v)
	sec.set("parent", s.parent(p, v.BaseIface, p.path+".vlan.base-iface"))
	if v.Protocol == "802.1ad" {
		sec.set("protocol", v.Protocol)
	}
	flags := digit(isOn(v.ReorderHeaders))
	flags += 2*digit(v.Registration == "gvrp") + 4*digit(v.LooseBinding) + 8*digit(v.Registration == "mvrp")
	sec.set("flags", flags)
}

func (s *renderer) renderInfiniBand(p *profile) {
	ib := cmp.Or(p.InfiniBand, &infiniBand{})
	if ib.Mode == "" {
		s.invalid(p.path+".infiniband.mode", "the mode is missing", "set it to datagram or connected")
	}
	sec := p.file.section("infiniband")
	sec.fill("", ib)
	if p.MTU != nil {
		sec.set("mtu", *p.MTU)
	}
	if ib.PKey != nil && *ib.PKey != 0xffff {
		sec.set("p-key", *ib.PKey)
		sec.set("parent", s.parent(p, ib.BaseIface, p.path+".infiniband.base-iface"))
	}
}

// parent returns the device name of the interface that p is stacked on.
func (s *renderer) parent(p *profile, name, path string) string {
	switch parent := s.byName[name]; {
	case !validName().MatchString(name) || parent == p:
		s.invalid(path, fmt.Sprintf("%q cannot be the base interface", name), "name the NIC or bond that this one is on")
	case parent == nil:
		s.undeclared(path, name)
	default:
		return parent.device()
	}
	return name
}

// keyfileMAC checks a MAC of six octets and returns it in upper case.
func (s *renderer) keyfileMAC(text, path string) string {
	mac, err := net.ParseMAC(text)
	if text != "" && (err != nil || len(mac) != 6) {
		s.invalid(path, fmt.Sprintf("%q is not a MAC address", text), "write six pairs of hex digits, as in 52:54:00:aa:bb:01")
	}
	return strings.ToUpper(mac.String())
}

// isOn reads a switch whose default is on.
func isOn(setting *bool) bool { return setting == nil || *setting }
