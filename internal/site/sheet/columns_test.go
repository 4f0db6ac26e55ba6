package sheet

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/config"
)

func addresses(texts ...string) (list []netip.Addr) {
	for _, text := range texts {
		list = append(list, netip.MustParseAddr(text))
	}
	return list
}

func TestTitles(t *testing.T) {
	for column, titles := range map[Column]string{
		ClusterName: "Cluster|Cluster Name|cluster_name|Site|Site ID",
		Domain:      "Domain|Base Domain|baseDomain|DNS Domain",
		APIVIP:      "API VIP|apiVIPs|API IP|API VIP (IPv6)|IPv6 API VIP",
		IngressVIP:  "Ingress VIP|*.apps VIP|Apps IP",
		NTP:         "NTP|NTP Server|NTP 2|Time Server",
		Hostname:    "Host Name|Name|Node|Server Name|FQDN",
		BMC:         "BMC|BMC IP|iDRAC IP|iLO|iDRAC/iLO IP|IPMI Address|XCC|BMC URL|BMC IPv6 Address",
		Username:    "User|BMC User|iLO Username|iDRAC Login",
		Password:    "BMC Password|iDRAC Password|pwd",
		PasswordEnv: "passwordEnv|Password Env|BMC Password Variable",
		MAC:         "MAC|MAC 1|MAC Address 2|NIC1 MAC|Boot MAC|MAC (NIC 2)",
		Disk:        "Disk|Install Disk|Root Device|Boot Disk|Disk Serial",
		IP:          "IP|IP Address|IPv4|IPv6|IPv6 Address|Host IP|IP Address (IPv6)|IP/CIDR|ip6",
		Prefix:      "Prefix|Prefix Length|Netmask|Subnet Mask|Mask|CIDR|Subnet|IPv6 Prefix|Prefix (IPv6)|Machine Network",
		Gateway:     "Gateway|Default Gateway|GW|IPv6 Gateway|Gateway v6|IPv4 Default Gateway",
		DNS:         "DNS|DNS 1|DNS Server 2|Nameservers|Primary DNS|IPv6 DNS",
		VLAN:        "VLAN|VLAN ID|VLAN Tag",
		Bond:        "Bond|Bond Mode|Bonding",
		MTU:         "MTU|MTU Size",
		"":          "BMC MAC|iDRAC Gateway|BMC VLAN|IP (BMC)|Address|Storage IP|Serial Number|Notes|#",
	} {
		for title := range strings.SplitSeq(titles, "|") {
			assert.Equal(t, column, parseHeading(title).column, title)
		}
	}
}

func TestALooseTitleYieldsToAUsualOne(t *testing.T) {
	s, warnings, err := read(t, "Site,Server,Cluster,Hostname,MAC\nMain Street,R650,a,b,52:54:00:00:00:01")
	require.NoError(t, err)
	assert.Equal(t, "a", s.Clusters[0].Name)
	assert.Equal(t, "b", s.Clusters[0].Hosts[0].Hostname)
	assert.Len(t, warnings, 2)
}

func TestCells(t *testing.T) {
	v4, v6 := netip.MustParseAddr("192.0.2.20"), netip.MustParseAddr("2001:db8::20")
	for _, test := range []struct {
		titles, cells string
		want          Network
		disk          DiskHint
	}{
		{titles: "ip,netmask", cells: "192.0.2.20,255.255.255.192", want: Network{IPv4: Address{IP: v4, PrefixLength: 26}}},
		{titles: "ip,prefix", cells: "192.0.2.20 / 255.255.255.0,/24", want: Network{IPv4: Address{IP: v4, PrefixLength: 24}}},
		{titles: "ip,cidr", cells: "192.0.2.20,192.0.2.0/25", want: Network{IPv4: Address{IP: v4, PrefixLength: 25}}},
		{titles: "IPv4,IPv6,prefix", cells: "n/a,2001:db8::20,64.0", want: Network{IPv6: Address{IP: v6, PrefixLength: 64}}},
		{titles: "ip,gateway", cells: "192.0.2.20/24 2001:db8::20/64,fe80::1;192.0.2.1", want: Network{
			IPv4: Address{v4, 24, netip.MustParseAddr("192.0.2.1")}, IPv6: Address{v6, 64, netip.MustParseAddr("fe80::1")},
		}},
		{titles: "DNS 2,DNS 1", cells: "192.0.2.2,192.0.2.1", want: Network{DNS: addresses("192.0.2.1", "192.0.2.2")}},
		{titles: "Secondary DNS,Primary DNS", cells: "192.0.2.2,192.0.2.1", want: Network{DNS: addresses("192.0.2.1", "192.0.2.2")}},
		{titles: "vlan,bond,mtu", cells: `VLAN 0100,LACP,"9,000"`, want: Network{VLAN: 100, Bond: "802.3ad", MTU: 9000}},
		{titles: "vlan,Bond Mode,mtu", cells: "untagged,1,default", want: Network{Bond: "active-backup"}},
		{titles: "disk", cells: "nvme0n1", disk: DiskHint{"deviceName", "/dev/nvme0n1"}},
		{titles: "disk", cells: "0x5000C500A1B2C3D4", disk: DiskHint{"wwn", "0x5000c500a1b2c3d4"}},
		{titles: "disk", cells: "S/N: 00Ab", disk: DiskHint{"serialNumber", "00Ab"}},
		{titles: "Disk Serial", cells: "0012", disk: DiskHint{"serialNumber", "0012"}},
		{titles: "disk", cells: "0:2:0:0", disk: DiskHint{"hctl", "0:2:0:0"}},
	} {
		t.Run(test.titles+" "+test.cells, func(t *testing.T) {
			hosts, warnings, err := parse(t, "hostname,MAC 2,MAC 1,"+test.titles+"\na,525400000002,525400000001,"+test.cells)
			require.NoError(t, err)
			assert.Empty(t, warnings)
			assert.Equal(t, []string{"52:54:00:00:00:01", "52:54:00:00:00:02"}, hosts[0].MACs)
			assert.Equal(t, test.want, hosts[0].Network)
			assert.Equal(t, test.disk, hosts[0].Disk)
		})
	}
}

// complete reads rows that each get a hostname and a MAC in front.
func complete(t *testing.T, text string, defaults Defaults) (*Sheet, error) {
	lines := strings.Split(text, "|")
	lines[0] = "hostname,mac," + lines[0]
	for i := 1; i < len(lines); i++ {
		lines[i] = fmt.Sprintf("h%d,52540000000%[1]d,%s", i, lines[i])
	}
	s, _, err := read(t, strings.Join(lines, "\n"))
	if err != nil {
		return nil, err
	}
	for _, cluster := range s.Clusters {
		s.Complete(cluster, defaults)
	}
	return s, s.Err()
}

func TestValuesThatCannotBeRight(t *testing.T) {
	for text, want := range map[string]string{
		"ip,Default Gateway|192.0.2.20/25,192.0.2.129":       "2 Default Gateway: the gateway 192.0.2.129 is not in the host's subnet",
		"ip,gateway|192.0.2.20/24,192.0.2.20":                "2 gateway: the gateway 192.0.2.20 is the host's own",
		"ip,gateway|192.0.2.20/24,192.0.2.255":               "2 gateway: the gateway 192.0.2.255 is the network or broadcast",
		"ip,gateway|192.0.2.20/24,255.255.255.0":             "2 gateway: 255.255.255.0 cannot be the address",
		"ip,gateway|,192.0.2.1":                              "2 gateway: the host has no address in the IP family",
		"ip,GW,IPv6 GW|2001:db8::2/64,,2001:db9::1":          "2 IPv6 GW: the gateway 2001:db9::1 is not in",
		"ip|192.0.2.64/26":                                   "2 ip: 192.0.2.64 is the network or broadcast address",
		"ip,mask|192.0.2.127,255.255.255.128":                "2 ip: 192.0.2.127 is the network or broadcast address",
		"ip,mask|192.0.2.20/24,255.255.0.0":                  "2 mask: this means /16, and the row also says /24",
		"ip,mask|192.0.2.20,255.0.255.0":                     "2 mask: invalid prefix or netmask",
		"ip,prefix|192.0.2.20,64":                            "2 prefix: the prefix length 64 does not fit",
		"ip,cidr|192.0.2.20,198.51.100.0/24":                 "2 cidr: the host's address 192.0.2.20 is not in",
		"cidr|192.0.2.20/24":                                 "2 cidr: 192.0.2.20/24 is an address, and not a subnet",
		"IPv6|192.0.2.20":                                    "2 IPv6: 192.0.2.20 is of the other IP family",
		"IP 1,IP 2|192.0.2.20,192.0.2.21":                    "2 IP 2: the host has two addresses in one IP family",
		"IPv4,IPv6|dhcp,2001:db8::2":                         "2 IPv4: DHCP is set up only for a host that has IPv4 alone",
		"ip|192168111020":                                    "2 ip: invalid IP address",
		"DNS 1,DNS 2|192.0.2.1,s3cret":                       "2 DNS 2: invalid IP address",
		"ntp|192168111001":                                   "2 ntp: invalid time server",
		"vlan|4095":                                          "2 vlan: invalid VLAN id",
		"vlan|1.000":                                         "2 vlan: invalid VLAN id",
		"mtu|900":                                            "2 mtu: invalid MTU",
		"bond|2":                                             "2 bond: invalid bond mode",
		"disk|960GB SSD":                                     "2 disk: the cell does not name one disk",
		"Disk Serial|2.33442E+11":                            "2 Disk Serial: the spreadsheet has turned the value into a number",
		"vlan|100|":                                          "3 vlan: the cell is empty, and line 2 of the same cluster has a value",
		"ip,dns|192.0.2.20,|192.0.2.21,192.0.2.1":            "2 dns: the cell is empty, and line 3",
		"Site|a||b":                                          "3 Site: the cell is empty, so the host's cluster is not known",
		"cluster,domain|a,example.com|a,example.net":         "3 domain: the value differs from that on line 2",
		"API VIP|192.0.2.5|192.0.2.6":                        "3 API VIP: the value differs from that on line 2",
		"ip,apiVIP|192.0.2.20/24,192.0.2.21|192.0.2.21/24,":  "2 apiVIP: the VIP 192.0.2.21 is the address of the host on line 3",
		"ip,apiVIP|192.0.2.20/25,|192.0.2.21/25,192.0.2.200": "3 apiVIP: the VIP 192.0.2.200 is in no subnet of the hosts",
		"apiVIP,ingressVIP|192.0.2.5,192.0.2.5|,":            "2 ingressVIP: 192.0.2.5 is the API's VIP too",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := complete(t, text, Defaults{})
			var invalid *config.Error
			require.ErrorAs(t, err, &invalid)
			require.Len(t, invalid.Diagnostics, 1)
			problem := invalid.Diagnostics[0]
			assert.Contains(t, fmt.Sprintf("%d %s: %s", problem.Line, problem.Field, problem.Message), want)
			assert.NotContains(t, problem.String(), "s3cret")
		})
	}
}

func TestAColumnBeatsADefault(t *testing.T) {
	defaults := Defaults{
		VLAN: 7, Bond: "802.3ad", PrefixLength: 24, Gateways: addresses("192.0.2.1"), Domain: "example.com", NTPSources: []string{"ntp.invalid"},
	}
	s, err := complete(t, "cluster,domain,ntp,ip,gateway,vlan,bond|a,example.net,a.invalid,192.0.2.20/25,192.0.2.2,none,no|B,,,192.0.2.20,,,", defaults)
	require.NoError(t, err)
	a, b, ip := s.Clusters[0], s.Clusters[1], netip.MustParseAddr("192.0.2.20")
	assert.Equal(t, []any{"a", "example.net", []string{"a.invalid"}}, []any{a.Name, a.Domain, a.NTPSources})
	assert.Equal(t, Network{IPv4: Address{ip, 25, netip.MustParseAddr("192.0.2.2")}}, a.Hosts[0].Network)
	assert.Equal(t, []any{"b", "example.com", []string{"ntp.invalid"}}, []any{b.Name, b.Domain, b.NTPSources})
	assert.Equal(t, Network{IPv4: Address{ip, 24, defaults.Gateways[0]}, VLAN: 7, Bond: "802.3ad"}, b.Hosts[0].Network)
}

func TestCellsThatWereCountedUp(t *testing.T) {
	const text = "hostname,mac,ip,gateway,vlan\na,525400000001,192.0.2.20/24,192.0.2.1,7\nb,525400000002,192.0.2.21/24,"
	for cells, want := range map[string]string{"192.0.2.2,7": "another gateway or VLAN than that on line 2", "192.0.2.1,8": "another gateway or VLAN"} {
		s, _, err := read(t, text+cells)
		require.NoError(t, err)
		var warning string
		s.warnf = func(format string, args ...any) { warning = fmt.Sprintf(format, args...) }
		s.Complete(s.Clusters[0], Defaults{})
		assert.NoError(t, s.Err())
		assert.Contains(t, warning, want)
	}
	_, err := complete(t, "ip,gateway|192.0.2.2/24,192.0.2.1|192.0.2.3/24,192.0.2.2", Defaults{})
	assert.ErrorContains(t, err, ":3: error: gateway: the gateway 192.0.2.2 is the address of the host on line 2")
}

func TestAServerIsInOneCluster(t *testing.T) {
	problems := problemsOf(t, "cluster,hostname,mac\na,sno,52:54:00:00:00:01\nb,sno,52:54:00:00:00:01")
	require.Len(t, problems, 1)
	assert.Equal(t, "duplicate MAC address; first used on line 2", problems[0].Message)
}
