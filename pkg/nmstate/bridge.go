package nmstate

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
)

type bridge struct {
	Options bridgeOptions `json:"options"`
	Port    []bridgePort  `json:"port"`
	Ports   []bridgePort  `json:"ports"`
}

type bridgeOptions struct {
	GroupAddr             string  `json:"group-addr"`
	GroupForwardMask      *uint16 `json:"group-forward-mask" nm:""`
	GroupFwdMask          *uint16 `json:"group-fwd-mask" nm:"group-forward-mask"`
	HashMax               *uint32 `json:"hash-max" nm:"multicast-hash-max"`
	AgeingTime            *uint32 `json:"mac-ageing-time" nm:"ageing-time"`
	LastMemberCount       *uint32 `json:"multicast-last-member-count" nm:""`
	LastMemberInterval    *uint64 `json:"multicast-last-member-interval" nm:""`
	MembershipInterval    *uint64 `json:"multicast-membership-interval" nm:""`
	Querier               *bool   `json:"multicast-querier" nm:""`
	QuerierInterval       *uint64 `json:"multicast-querier-interval" nm:""`
	QueryInterval         *uint64 `json:"multicast-query-interval" nm:""`
	QueryResponseInterval *uint64 `json:"multicast-query-response-interval" nm:""`
	QueryUseIfaddr        *bool   `json:"multicast-query-use-ifaddr" nm:""`
	Router                string  `json:"multicast-router" enum:"disabled auto enabled" numbered:"" nm:""`
	Snooping              *bool   `json:"multicast-snooping" nm:""`
	StartupQueryCount     *uint32 `json:"multicast-startup-query-count" nm:""`
	StartupQueryInterval  *uint64 `json:"multicast-startup-query-interval" nm:""`
	VLANProtocol          string  `json:"vlan-protocol" enum:"802.1q 802.1ad"`
	VLANDefaultPVID       *int    `json:"vlan-default-pvid" range:"0 4094" nm:""`
	STP                   struct {
		Enabled      *bool   `json:"enabled" nm:"stp"`
		ForwardDelay *int    `json:"forward-delay" range:"2 30" nm:""`
		HelloTime    *int    `json:"hello-time" range:"1 10" nm:""`
		MaxAge       *int    `json:"max-age" range:"6 40" nm:""`
		Priority     *uint16 `json:"priority" nm:""`
	} `json:"stp"`
	GCTimer    reported `json:"gc-timer"`
	HelloTimer reported `json:"hello-timer"`
}

type bridgePort struct {
	Name     string    `json:"name"`
	Hairpin  *bool     `json:"stp-hairpin-mode" nm:"hairpin-mode"`
	PathCost *int      `json:"stp-path-cost" range:"1 65535" nm:"path-cost"`
	Priority *int      `json:"stp-priority" range:"0 63" nm:"priority"`
	VLAN     *portVLAN `json:"vlan"`
}

func (p bridgePort) name() string { return p.Name }

type portVLAN struct {
	Mode         string `json:"mode" enum:"access trunk"`
	Tag          int    `json:"tag" range:"0 4094"`
	EnableNative bool   `json:"enable-native"`
	TrunkTags    []struct {
		ID    int `json:"id" range:"1 4094"`
		Range struct {
			Min int `json:"min" range:"1 4094"`
			Max int `json:"max" range:"1 4094"`
		} `json:"id-range"`
	} `json:"trunk-tags"`
}

func (s *renderer) renderBridge(p *profile) {
	b := cmp.Or(p.Bridge, &bridge{})
	sec := p.file.section("bridge")
	sec.fill("", b.Options)
	sec.fill("", b.Options.STP)
	sec.set("vlan-protocol", strings.Replace(b.Options.VLANProtocol, "q", "Q", 1))
	if group, err := net.ParseMAC(s.keyfileMAC(b.Options.GroupAddr, p.path+".bridge.options.group-addr")); err == nil {
		// nmstate writes decimal bytes, which NetworkManager 1.42 refuses.
		sec.set("group-address", strings.ToUpper(group.String()))
	}
	if b.Port == nil && b.Ports == nil {
		return
	}
	_, listPath := p.portNames()
	filtering := false
	for i, port := range slices.Concat(b.Port, b.Ports) {
		portSection := s.byName[port.Name].file.section("bridge-port")
		portSection.fill("", port)
		if v := port.VLAN; v != nil && (v.Mode != "" || v.Tag != 0 || len(v.TrunkTags) > 0) {
			filtering = true
			portSection.set("vlans", s.portVLANs(v, fmt.Sprintf("%s[%d].vlan", listPath, i)))
		}
	}
	sec.set("vlan-filtering", filtering)
}

func (s *renderer) portVLANs(v *portVLAN, path string) string {
	isTrunk := v.Mode == "trunk"
	if isTrunk != (len(v.TrunkTags) > 0) || isTrunk && v.EnableNative != (v.Tag != 0) {
		s.invalid(path, "the mode and the tags do not agree",
			"give an access port a tag, and a trunk port trunk-tags; a trunk's tag needs enable-native: true")
	}
	type span struct {
		first int
		text  string
	}
	var spans []span
	if v.Tag != 0 {
		spans = append(spans, span{v.Tag, fmt.Sprint(v.Tag, " pvid untagged")})
	}
	for i, tag := range v.TrunkTags {
		first, last := cmp.Or(tag.ID, tag.Range.Min), cmp.Or(tag.ID, tag.Range.Max)
		switch {
		case first == 0 || last < first:
			s.invalid(fmt.Sprintf("%s.trunk-tags[%d]", path, i), "the entry has no VLAN id", "set an id, or an id-range with min and max")
		case first == last:
			spans = append(spans, span{first, fmt.Sprint(first)})
		default:
			spans = append(spans, span{first, fmt.Sprintf("%d-%d", first, last)})
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.first - b.first })
	var texts []string
	for _, entry := range spans {
		texts = append(texts, entry.text)
	}
	return strings.Join(texts, ",")
}
