package nmstate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/suggest"
)

type ethtool struct {
	Pause struct {
		Autoneg *bool `json:"autoneg"`
		RX      *bool `json:"rx" nm:""`
		TX      *bool `json:"tx" nm:""`
	} `json:"pause"`
	Feature map[string]bool `json:"feature"`
	Ring    struct {
		RX         *uint32  `json:"rx" nm:""`
		RXJumbo    *uint32  `json:"rx-jumbo" nm:""`
		RXMini     *uint32  `json:"rx-mini" nm:""`
		TX         *uint32  `json:"tx" nm:""`
		RXMax      reported `json:"rx-max"`
		RXJumboMax reported `json:"rx-jumbo-max"`
		RXMiniMax  reported `json:"rx-mini-max"`
		TXMax      reported `json:"tx-max"`
	} `json:"ring"`
	Coalesce coalesce `json:"coalesce"`
}

type coalesce struct {
	AdaptiveRX      *bool   `json:"adaptive-rx" nm:",01"`
	AdaptiveTX      *bool   `json:"adaptive-tx" nm:",01"`
	PktRateHigh     *uint32 `json:"pkt-rate-high" nm:""`
	PktRateLow      *uint32 `json:"pkt-rate-low" nm:""`
	RXFrames        *uint32 `json:"rx-frames" nm:""`
	RXFramesHigh    *uint32 `json:"rx-frames-high" nm:""`
	RXFramesIRQ     *uint32 `json:"rx-frames-irq" nm:""`
	RXFramesLow     *uint32 `json:"rx-frames-low" nm:""`
	RXUsecs         *uint32 `json:"rx-usecs" nm:""`
	RXUsecsHigh     *uint32 `json:"rx-usecs-high" nm:""`
	RXUsecsIRQ      *uint32 `json:"rx-usecs-irq" nm:""`
	RXUsecsLow      *uint32 `json:"rx-usecs-low" nm:""`
	SampleInterval  *uint32 `json:"sample-interval" nm:""`
	StatsBlockUsecs *uint32 `json:"stats-block-usecs" nm:""`
	TXFrames        *uint32 `json:"tx-frames" nm:""`
	TXFramesHigh    *uint32 `json:"tx-frames-high" nm:""`
	TXFramesIRQ     *uint32 `json:"tx-frames-irq" nm:""`
	TXFramesLow     *uint32 `json:"tx-frames-low" nm:""`
	TXUsecs         *uint32 `json:"tx-usecs" nm:""`
	TXUsecsHigh     *uint32 `json:"tx-usecs-high" nm:""`
	TXUsecsIRQ      *uint32 `json:"tx-usecs-irq" nm:""`
	TXUsecsLow      *uint32 `json:"tx-usecs-low" nm:""`
}

// features are the ethtool.feature-* settings of NetworkManager.
var features = strings.Fields(`
	esp-hw-offload esp-tx-csum-hw-offload fcoe-mtu gro gso highdma hw-tc-offload l2-fwd-offload loopback lro
	macsec-hw-offload ntuple rx rx-all rx-fcs rx-gro-hw rx-gro-list rx-udp-gro-forwarding rx-udp_tunnel-port-offload
	rx-vlan-filter rx-vlan-stag-filter rx-vlan-stag-hw-parse rxhash rxvlan sg tls-hw-record tls-hw-rx-offload
	tls-hw-tx-offload tso tx tx-checksum-fcoe-crc tx-checksum-ip-generic tx-checksum-ipv4 tx-checksum-ipv6
	tx-checksum-sctp tx-esp-segmentation tx-fcoe-segmentation tx-gre-csum-segmentation tx-gre-segmentation tx-gso-list
	tx-gso-partial tx-gso-robust tx-ipxip4-segmentation tx-ipxip6-segmentation tx-nocache-copy
	tx-scatter-gather-fraglist tx-sctp-segmentation tx-tcp-ecn-segmentation tx-tcp-mangleid-segmentation
	tx-tcp6-segmentation tx-tunnel-remcsum-segmentation tx-udp-segmentation tx-udp_tnl-csum-segmentation
	tx-udp_tnl-segmentation tx-vlan-stag-hw-insert txvlan`)

var shortFeatureNames = map[string]string{
	"rx-checksum": "rx", "rx-checksumming": "rx",
	"tx-scatter-gather": "sg", "tx-tcp-segmentation": "tso",
	"rx-gro": "gro", "generic-receive-offload": "gro",
	"tx-generic-segmentation": "gso", "generic-segmentation-offload": "gso",
	"rx-lro": "lro", "large-receive-offload": "lro",
	"rx-hashing": "rxhash", "receive-hashing": "rxhash",
	"rx-ntuple-filter": "ntuple", "ntuple-filters": "ntuple",
	"rx-vlan-hw-parse": "rxvlan", "rx-vlan-offload": "rxvlan",
	"tx-vlan-hw-insert": "txvlan", "tx-vlan-offload": "txvlan",
}

func (s *renderer) renderEthtool(p *profile) {
	e := p.Ethtool
	if e == nil {
		return
	}
	sec := p.file.section("ethtool")
	sec.fill("ring-", e.Ring)
	sec.fill("coalesce-", e.Coalesce)
	if e.Pause.Autoneg != nil {
		sec.set("pause-autoneg", *e.Pause.Autoneg)
	}
	if !isOn(e.Pause.Autoneg) {
		sec.fill("pause-", e.Pause)
	} else if e.Pause.Autoneg == nil && (e.Pause.RX != nil || e.Pause.TX != nil) {
		s.report(NoEffect, p.path+".ethtool.pause", "rx and tx have no effect while pause frames are negotiated",
			"add autoneg: false, or remove them")
	}
	for _, name := range slices.Sorted(maps.Keys(e.Feature)) {
		short := cmp.Or(shortFeatureNames[name], name)
		if !slices.Contains(features, short) {
			s.invalid(p.path+".ethtool.feature."+name, "NetworkManager has no such feature", suggest.Remedy(name, features))
		}
		sec.set("feature-"+short, e.Feature[name])
	}
}
