package nmstate

import (
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/internal/format/macaddr"
)

type ethernet struct {
	AutoNegotiation *bool   `json:"auto-negotiation"`
	Speed           *uint32 `json:"speed" nm:""`
	Duplex          string  `json:"duplex" enum:"full half" nm:""`
	SRIOV           *sriov  `json:"sr-iov"`
}

type sriov struct {
	TotalVFs         *uint32           `json:"total-vfs" nm:""`
	DriversAutoprobe *bool             `json:"drivers-autoprobe" nm:"autoprobe-drivers,01"`
	VFs              []virtualFunction `json:"vfs"`
}

type virtualFunction struct {
	ID         uint32   `json:"id"`
	MACAddress string   `json:"mac-address"`
	SpoofCheck *bool    `json:"spoof-check" nm:""`
	Trust      *bool    `json:"trust" nm:""`
	MinTxRate  *uint32  `json:"min-tx-rate" nm:""`
	MaxTxRate  *uint32  `json:"max-tx-rate" nm:""`
	VLANID     int      `json:"vlan-id" range:"0 4094"`
	QoS        int      `json:"qos" range:"0 7"`
	VLANProto  string   `json:"vlan-proto" enum:"802.1q 802.1ad"`
	IfaceName  reported `json:"iface-name"`
}

func (s *renderer) renderEthernet(p *profile) {
	if p.Type == typeInfiniBand || p.Type == typeLoopback {
		return
	}
	sec := section{}
	if p.MTU != nil {
		sec.set("mtu", *p.MTU)
	}
	if p.AcceptAllMACs != nil {
		sec.set("accept-all-mac-addresses", digit(*p.AcceptAllMACs))
	}
	s.renderMAC(p, sec)
	if e := p.Ethernet; e != nil {
		if e.AutoNegotiation != nil {
			sec.set("auto-negotiate", *e.AutoNegotiation)
		}
		if !isOn(e.AutoNegotiation) {
			sec.fill("", e)
		} else if e.AutoNegotiation == nil && (e.Speed != nil || e.Duplex != "") {
			s.report(NoEffect, p.path+".ethernet", "speed and duplex have no effect while the link is negotiated",
				"add auto-negotiation: false, or remove them")
		}
		s.renderSRIOV(p, e.SRIOV)
	}
	if len(sec) > 0 {
		p.file["ethernet"] = sec
	}
}

func (s *renderer) renderMAC(p *profile, sec section) {
	mac := s.keyfileMAC(p.MACAddress, p.path+".mac-address")
	if p.CopyMACFrom != "" {
		if source := s.byName[p.CopyMACFrom]; source != nil && source.MACAddress != "" {
			mac = strings.ToUpper(source.MACAddress)
		} else {
			s.invalid(p.path+".copy-mac-from", fmt.Sprintf("no interface %q with a mac-address is declared", p.CopyMACFrom),
				"declare it with its MAC, or set mac-address here")
		}
	}
	if p.Identifier != byMAC {
		sec.set("cloned-mac-address", mac)
		return
	}
	if p.MACAddress == "" {
		s.invalid(p.path+".identifier", "there is no mac-address to identify the NIC by", "add it, or remove identifier")
	}
	sec.set("mac-address", mac)
}

func (s *renderer) renderSRIOV(p *profile, settings *sriov) {
	if settings == nil || settings.TotalVFs != nil && *settings.TotalVFs == 0 {
		return
	}
	sec := p.file.section("sriov")
	sec.fill("", settings)
	for i, vf := range settings.VFs {
		path := fmt.Sprintf("%s.ethernet.sr-iov.vfs[%d]", p.path, i)
		if settings.TotalVFs == nil || vf.ID >= *settings.TotalVFs {
			s.invalid(path+".id", fmt.Sprintf("there is no function %d", vf.ID), "set total-vfs above the highest id")
		}
		attributes := section{}
		attributes.fill("", vf)
		attributes.set("mac", s.keyfileMAC(macaddr.Normalize(vf.MACAddress), path+".mac-address"))
		if vf.VLANID != 0 {
			protocol := "q"
			if vf.VLANProto == "802.1ad" {
				protocol = "ad"
			}
			attributes.set("vlans", fmt.Sprintf("%d.%d.%s", vf.VLANID, vf.QoS, protocol))
		}
		var words []string
		for _, key := range []string{"mac", "spoof-check", "trust", "min-tx-rate", "max-tx-rate", "vlans"} {
			if value, ok := attributes[key]; ok {
				words = append(words, key+"="+value)
			}
		}
		sec.set(fmt.Sprint("vf.", vf.ID), strings.Join(words, " "))
	}
}
