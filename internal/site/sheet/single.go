package sheet

import (
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/config"
)

// SingleNode returns the sheet that options stand for. Its host has no name yet, and its problems name the options.
func SingleNode(ip, macs string) (*Sheet, error) {
	s := &Sheet{header: header{
		{title: string(option.NodeIP), column: IP}, {title: string(option.MACAddress), column: MAC},
		{title: string(option.ClusterName), column: Hostname}, {title: string(option.PrefixLength), column: Prefix},
		{title: string(option.Gateway), column: Gateway}, {title: string(option.DNS), column: DNS},
		{title: string(option.APIVIPs), column: APIVIP}, {title: string(option.IngressVIPs), column: IngressVIP},
	}}
	host := Host{Role: config.RoleMaster, stated: map[Column]bool{}}
	host.readNetwork(row{IP: {{heading: s.header[0], sheet: s, text: ip}}})
	host.readMACs([]cell{{heading: s.header[1], sheet: s, text: macs}})
	s.Clusters = []*Cluster{{Hosts: []Host{host}}}
	return s, s.Err()
}
