package nmstate

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/bareboot/bareboot/internal/format/macaddr"
)

type bond struct {
	Mode string `json:"mode" enum:"balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb" numbered:"" nm:""`

	Options     bondOptions `json:"options"`
	Port        []string    `json:"port"`
	Ports       []string    `json:"ports"`
	PortsConfig []bondPort  `json:"ports-config"`
}

type bondPort struct {
	Name     string `json:"name"`
	Priority int32  `json:"priority" nm:"prio"`
	QueueID  uint16 `json:"queue-id"`
}

func (p bondPort) name() string { return p.Name }

type bondOptions struct {
	AdActorSysPrio  *uint16 `json:"ad_actor_sys_prio" nm:""`
	AdActorSystem   string  `json:"ad_actor_system" nm:""`
	AdSelect        string  `json:"ad_select" enum:"stable bandwidth count" numbered:"" nm:""`
	AdUserPortKey   *uint16 `json:"ad_user_port_key" nm:""`
	AllSlavesActive string  `json:"all_slaves_active" enum:"dropped delivered" numbered:""`
	ARPAllTargets   string  `json:"arp_all_targets" enum:"any all" numbered:"" nm:""`
	ARPInterval     *uint32 `json:"arp_interval" nm:""`
	ARPIPTarget     string  `json:"arp_ip_target" nm:""`
	ARPMissedMax    *uint8  `json:"arp_missed_max" nm:""`
	ARPValidate     string  `json:"arp_validate" enum:"none active backup all filter filter_active filter_backup" numbered:"" nm:""`
	BalanceSLB      *bool   `json:"balance-slb" nm:",01"`
	BalanceSLBAlias *bool   `json:"balance_slb" nm:"balance-slb,01"`
	DownDelay       *uint32 `json:"downdelay" nm:""`
	FailOverMAC     string  `json:"fail_over_mac" enum:"none active follow" numbered:"" nm:""`
	LACPRate        string  `json:"lacp_rate" enum:"slow fast" numbered:"" nm:""`
	LPInterval      *uint32 `json:"lp_interval" nm:""`
	MIIMon          *uint32 `json:"miimon" nm:""`
	MinLinks        *uint32 `json:"min_links" nm:""`
	NumGratARP      *uint8  `json:"num_grat_arp" nm:""`
	NumUnsolNA      *uint8  `json:"num_unsol_na" nm:""`
	PacketsPerSlave *uint32 `json:"packets_per_slave" nm:""`
	Primary         string  `json:"primary" nm:""`
	PrimaryReselect string  `json:"primary_reselect" enum:"always better failure" numbered:"" nm:""`
	ResendIGMP      *uint32 `json:"resend_igmp" nm:""`
	TLBDynamicLB    *bool   `json:"tlb_dynamic_lb" nm:",01"`
	UpDelay         *uint32 `json:"updelay" nm:""`
	UseCarrier      *bool   `json:"use_carrier" nm:",01"`
	XmitHashPolicy  string  `json:"xmit_hash_policy" enum:"layer2 layer3+4 layer2+3 encap2+3 encap3+4 vlan+srcmac" numbered:"" nm:""`
}

func (s *renderer) renderBond(p *profile) {
	b := cmp.Or(p.Bond, &bond{})
	s.checkBond(p, b)
	sec := p.file.section("bond")
	sec.fill("", b)
	sec.fill("", b.Options)
	if b.Options.AllSlavesActive != "" {
		sec.set("all_slaves_active", digit(b.Options.AllSlavesActive == "delivered"))
	}
	// The default, which older NetworkManagers do not know by name.
	if sec["arp_missed_max"] == "2" {
		delete(sec, "arp_missed_max")
	}
	for i, settings := range b.PortsConfig {
		port := s.byName[settings.Name]
		if port == nil || port.controller != p {
			s.invalid(fmt.Sprintf("%s.link-aggregation.ports-config[%d]", p.path, i),
				fmt.Sprintf("%q is not a port of this bond", settings.Name), "list the same ports in both places")
		} else if settings.Priority != 0 || settings.QueueID != 0 {
			port.file.section("bond-port").fill("", settings)
			port.file.section("bond-port").set("queue-id", settings.QueueID)
		}
	}
}

func (s *renderer) checkBond(p *profile, b *bond) {
	path := p.path + ".link-aggregation"
	options := b.Options
	inUse := func(interval *uint32) bool { return interval != nil && *interval > 0 }
	if b.Mode == "" {
		s.invalid(path+".mode", "a bond needs a mode", "set it to what the switch expects, such as active-backup or 802.3ad")
	}
	if inUse(options.MIIMon) && inUse(options.ARPInterval) {
		s.invalid(path+".options.arp_interval", "miimon and arp_interval are both in use", "choose one way to monitor the links")
	}
	if p.MACAddress != "" && b.Mode == "active-backup" && options.FailOverMAC == "active" {
		s.invalid(p.path+".mac-address", "with fail_over_mac: active the bond takes the MAC of its active port",
			"remove mac-address or that option")
	}
	s.keyfileMAC(macaddr.Normalize(options.AdActorSystem), path+".options.ad_actor_system")
	for target := range strings.SplitSeq(options.ARPIPTarget, ",") {
		if _, err := netip.ParseAddr(target); options.ARPIPTarget != "" && err != nil {
			s.invalid(path+".options.arp_ip_target", fmt.Sprintf("%q is not an IP address", target),
				"list addresses with commas and no spaces")
		}
	}
}
