package testenv

import (
	"fmt"
	"strings"
)

// LargeCluster returns the two config files, by name, for hosts that each have a bond and a VLAN.
func LargeCluster(hosts int) map[string]string {
	var agent strings.Builder
	agent.WriteString("apiVersion: v1beta1\nhosts:\n")
	for i := range hosts {
		fmt.Fprintf(&agent, `- hostname: host-%[1]d
  interfaces: [{name: a, macAddress: "52:54:00:%02[2]x:%02[3]x:00"}, {name: b, macAddress: "52:54:00:%02[2]x:%02[3]x:01"}]
  networkConfig:
    interfaces:
    - {name: a, type: ethernet}
    - {name: b, type: ethernet}
    - {name: bond0, type: bond, link-aggregation: {mode: 802.3ad, port: [a, b]}}
    - {name: bond0.7, type: vlan, vlan: {base-iface: bond0, id: 7},
       ipv4: {enabled: true, address: [{ip: 10.0.%[2]d.%[3]d, prefix-length: 16}]}}
    dns-resolver: {config: {server: [10.0.0.1]}}
    routes: {config: [{destination: 0.0.0.0/0, next-hop-address: 10.0.0.1, next-hop-interface: bond0.7}]}
`, i, 1+i/200, 1+i%200)
	}
	return map[string]string{"agent-config.yaml": agent.String(), "install-config.yaml": fmt.Sprintf(`apiVersion: v1
metadata: {name: large}
baseDomain: example.com
compute: [{name: worker, replicas: %d}]
platform: {none: {}}
pullSecret: '{"auths":{"own.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}'
`, hosts-3)}
}
