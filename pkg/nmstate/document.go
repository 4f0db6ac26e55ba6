package nmstate

import "encoding/json"

// The types of this package's document carry their rules as tags:
//
//	nm:"key"        the keyfile key; ",01" writes a boolean as 1 or 0
//	enum:"a b"      the allowed values; numbered:"" also allows their positions, and upper:"" upper case
//	range:"min max" the allowed numbers
//	support:"no"    nmstate has the key, and this package cannot render it
//
// A field of type reported is part of nmstate's view of a running host. It is
// accepted, so that such output can be pasted, and sets nothing.
type reported = json.RawMessage

type document struct {
	Description string   `json:"description"`
	Hostname    reported `json:"hostname"`
	Interfaces  []iface  `json:"interfaces"`
	Routes      struct {
		Config  []route  `json:"config"`
		Running reported `json:"running"`
	} `json:"routes"`
	Rules struct {
		Config []rule `json:"config"`
	} `json:"route-rules"`
	DNS struct {
		Config  dns      `json:"config"`
		Running reported `json:"running"`
	} `json:"dns-resolver"`
	OVSDB json.RawMessage `json:"ovs-db" support:"no"`
	OVN   json.RawMessage `json:"ovn" support:"no"`
}

const byMAC = "mac-address"

type iface struct {
	Name          string `json:"name"`
	ProfileName   string `json:"profile-name"`
	Description   string `json:"description"`
	Type          string `json:"type"`
	State         string `json:"state" enum:"up down absent ignore"`
	Identifier    string `json:"identifier" enum:"name mac-address"`
	MACAddress    string `json:"mac-address"`
	CopyMACFrom   string `json:"copy-mac-from"`
	MTU           *int   `json:"mtu" range:"0 65536"`
	AcceptAllMACs *bool  `json:"accept-all-mac-addresses"`
	Controller    string `json:"controller"`
	WaitIP        string `json:"wait-ip" enum:"any ipv4 ipv6 ipv4+ipv6"`
	IPv4          *ip    `json:"ipv4"`
	IPv6          *ip    `json:"ipv6"`
	LLDP          struct {
		Enabled   *bool    `json:"enabled" nm:"lldp,01"`
		Neighbors reported `json:"neighbors"`
	} `json:"lldp"`
	MPTCP struct {
		AddressFlags []string `json:"address-flags" support:"no"`
	} `json:"mptcp"`
	Dot1X   *dot1X   `json:"802.1x"`
	Ethtool *ethtool `json:"ethtool"`

	Ethernet   *ethernet   `json:"ethernet"`
	Bond       *bond       `json:"link-aggregation"`
	VLAN       *vlan       `json:"vlan"`
	Bridge     *bridge     `json:"bridge"`
	VRF        *vrf        `json:"vrf"`
	InfiniBand *infiniBand `json:"infiniband"`

	Veth     json.RawMessage `json:"veth" support:"no"`
	OVSDB    json.RawMessage `json:"ovs-db" support:"no"`
	Dispatch json.RawMessage `json:"dispatch" support:"no"`

	Driver       reported `json:"driver"`
	PermanentMAC reported `json:"permanent-mac-address"`
	MinMTU       reported `json:"min-mtu"`
	MaxMTU       reported `json:"max-mtu"`
}

type ip struct {
	Enabled           bool      `json:"enabled"`
	DHCP              bool      `json:"dhcp"`
	Autoconf          bool      `json:"autoconf"`
	Addresses         []address `json:"address"`
	AutoDNS           *bool     `json:"auto-dns"`
	AutoRoutes        *bool     `json:"auto-routes"`
	AutoGateway       *bool     `json:"auto-gateway"`
	AutoRouteMetric   *uint32   `json:"auto-route-metric" nm:"route-metric"`
	AutoRouteTable    *uint32   `json:"auto-route-table-id" nm:"route-table"`
	SendHostname      *bool     `json:"dhcp-send-hostname"`
	CustomHostname    string    `json:"dhcp-custom-hostname"`
	ClientID          string    `json:"dhcp-client-id"`
	DUID              string    `json:"dhcp-duid"`
	AddrGenMode       string    `json:"addr-gen-mode" enum:"eui64 stable-privacy" upper:""`
	Token             string    `json:"token"`
	AllowExtraAddress *bool     `json:"allow-extra-address"`
}

type address struct {
	IP                string   `json:"ip"`
	PrefixLength      *int     `json:"prefix-length"`
	ValidLifeTime     string   `json:"valid-life-time"`
	ValidLeft         string   `json:"valid-left"`
	ValidLft          string   `json:"valid-lft"`
	PreferredLifeTime reported `json:"preferred-life-time"`
	PreferredLeft     reported `json:"preferred-left"`
	PreferredLft      reported `json:"preferred-lft"`
	MPTCPFlags        reported `json:"mptcp-flags"`
}

type route struct {
	State       string  `json:"state" enum:"absent"`
	Destination string  `json:"destination"`
	Interface   string  `json:"next-hop-interface"`
	NextHop     string  `json:"next-hop-address"`
	Metric      int64   `json:"metric" range:"-1 4294967295"`
	Table       uint32  `json:"table-id"`
	Weight      *int    `json:"weight" range:"1 256"`
	Type        string  `json:"route-type" enum:"blackhole prohibit unreachable"`
	Cwnd        *uint32 `json:"cwnd" range:"1 4294967295"`
	Source      string  `json:"source"`
}

type rule struct {
	State         string  `json:"state" enum:"absent"`
	Family        string  `json:"family" enum:"ipv4 ipv6"`
	From          string  `json:"ip-from"`
	To            string  `json:"ip-to"`
	Priority      *int64  `json:"priority" range:"-1 4294967295"`
	Table         uint32  `json:"route-table"`
	Fwmark        *uint32 `json:"fwmark"`
	Fwmask        *uint32 `json:"fwmask"`
	Action        string  `json:"action" enum:"blackhole prohibit unreachable"`
	Iif           string  `json:"iif"`
	Suppress      *int    `json:"suppress-prefix-length" range:"0 128"`
	SuppressAlias *int    `json:"suppress_prefixlength" range:"0 128"`
}

type dns struct {
	Server  []string `json:"server"`
	Search  []string `json:"search"`
	Options []string `json:"options"`
}
