package sheet

import (
	"regexp"
	"sync"
)

// Column is what a column holds, whatever its title.
type Column string

// The columns, by the titles that the docs give them.
const (
	ClusterName  Column = "cluster"
	Domain       Column = "domain"
	APIVIP       Column = "apiVIP"
	IngressVIP   Column = "ingressVIP"
	RendezvousIP Column = "rendezvousIP"
	NTP          Column = "ntp"

	Hostname    Column = "hostname"
	Role        Column = "role"
	BMC         Column = "bmc"
	Username    Column = "username"
	Password    Column = "password"
	PasswordEnv Column = "passwordEnv"
	MAC         Column = "mac"
	Disk        Column = "disk"

	IP      Column = "ip"
	Prefix  Column = "prefix"
	Gateway Column = "gateway"
	DNS     Column = "dns"
	VLAN    Column = "vlan"
	Bond    Column = "bond"
	MTU     Column = "mtu"
)

// spelling matches the titles of a column, as lettersOf returns them and without "v4" or "v6".
type spelling struct {
	column Column
	usual  *regexp.Regexp
	// loose titles count only if no column has a usual one: beside "Cluster", "Site" is a place.
	loose *regexp.Regexp
	// isRepeatable allows columns such as "DNS 1" and "DNS 2".
	isRepeatable bool
}

// spellings is made on first use, so that other commands do not wait for it.
var spellings = sync.OnceValue(func() []spelling {
	const (
		address = `(ips?|(ip)?addr|(ip)?address(es)?)?`
		host    = `(host|node|server|os|machine)?`
		bmc     = `(bmc|idrac|drac|ilo|xcc|imm|cimc|irmc|ipmi|redfish|oob)`
		nth     = `(primary|secondary|tertiary|preferred|alternate|first|second)?`
		nic     = `(nic|port|eth|boot|interface|bond)?`
		vip     = `(vips?|virtualip|lb)?`
	)
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)$`) }
	one := func(column Column, usual, loose string) spelling {
		return spelling{column, whole(usual), whole(loose), false}
	}
	many := func(column Column, usual, loose string) spelling {
		return spelling{column, whole(usual), whole(loose), true}
	}
	return []spelling{
		one(ClusterName, `(ocp|openshift)?cluster(name)?`, `site(name|id|code)?|clusterid`),
		one(Domain, `basedomain(name)?`, `(dns)?domain(name)?`),
		many(APIVIP, `(ip)?api`+vip+address+`|vipapi`, ``),
		many(IngressVIP, `(ip)?(ingress|apps)`+vip+address+`|vip(ingress|apps)`, ``),
		one(RendezvousIP, `rendezvous`+address, ``),
		many(NTP, nth+`(ntp(servers?|sources?)?|time(servers?|sources?))`+address+nth, ``),

		one(Hostname, `hostname|host|name`, `(node|server|machine)(host)?(name)?|(host|node)?fqdn`),
		one(Role, `role`, `(node|host|server|cluster)role|nodetype`),
		one(BMC, `bmc(address|ip)?`, bmc+`+(`+address+`|url|host|hostname|fqdn)`),
		one(Username, `(bmc)?user(name)?`, bmc+`*(user(name|id)?|login)`),
		one(Password, `(bmc)?password`, bmc+`*(password|passwd|pass|pwd|pw)`),
		one(PasswordEnv, bmc+`*password(env|envvar|var|(env|environment)?variable)`, ``),
		many(MAC, `macs?(addr|address(es)?)?`+nth+`|`+nth+host+nic+`macs?(addr|address(es)?)?`+nic, ``),
		one(Disk, `(install|installation|root|boot|os|target)(disk|device|drive)(hints?|serial(number)?|wwn)?`,
			`disk(hint|serial(number)?|wwn)?`),

		many(IP, host+`(static)?ip(addr|address(es)?)?|(host|node)address|ip(address)?cidr|(ip)?address(prefix|mask)`, ``),
		many(Prefix, `(ip)?((subnet|network)?prefix(len|length)?|(sub)?(net|network)?mask|`+
			`cidr|(subnet|machinenetwork)(cidr)?|networkcidr)`, ``),
		many(Gateway, `(ip)?(default)?(ip)?(gateway|gw|router)`+address+`|defaultroute`, ``),
		many(DNS, nth+`(ip)?(dns(servers?|resolvers?)?|nameservers?|resolvers?)`+address+nth, ``),
		one(VLAN, host+`vlan(id|tag|number|no)?`, `vid`),
		one(Bond, `bond(ing)?(mode|type)?`, ``),
		one(MTU, `mtu(size|bytes)?`, ``),
	}
})
