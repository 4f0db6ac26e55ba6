package sitefiles

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

const haproxyDefaults = `global
    maxconn 20000

defaults
    mode tcp
    timeout connect 10s
    timeout client 30m
    timeout server 30m
    default-server check inter 2s init-addr last,libc,none
`

func (l *layout) haproxy() []byte {
	// A host without a role can become either, and the health checks tell which.
	control, routers := []string{config.RoleMaster, ""}, []string{config.RoleWorker, newNode, ""}
	if l.cluster.HostCounts.Workers < 2 || l.hasSchedulableMasters {
		routers = append(routers, config.RoleMaster) // the service makes them schedulable
	}
	text := []byte(haproxyDefaults)
	for _, service := range []struct {
		name, port, options string
		roles               []string
	}{
		{"api", "6443", "option httpchk GET /readyz\n    default-server check-ssl verify none", control},
		{"machine-config", "22623", "# Only the cluster's hosts may reach this port: it hands out secrets.", control},
		{"ingress-https", "443", "balance source", routers},
		{"ingress-http", "80", "balance source", routers},
	} {
		bind := ":" + service.port
		if l.hasIPv6() {
			bind = "::" + bind + " v4v6"
		}
		text = fmt.Appendf(text, "\nlisten %s\n    bind %s\n    %s\n", service.name, bind, service.options)
		for _, h := range l.hosts {
			if slices.Contains(service.roles, h.Role) {
				text = fmt.Appendf(text, "    server %s %s\n", idOf(h), net.JoinHostPort(l.addressOf(h), service.port))
			}
		}
	}
	return text
}

func (l *layout) hasIPv6() bool {
	hasIPv6 := func(host site.Host) bool { return slices.ContainsFunc(host.Addresses, netip.Addr.Is6) }
	return slices.ContainsFunc(l.cluster.APIVIPs, netip.Addr.Is6) || slices.ContainsFunc(l.hosts, hasIPv6)
}

var ansibleGroups = map[string]string{
	config.RoleMaster: "masters", config.RoleWorker: "workers", config.RoleArbiter: "arbiters", newNode: "new_nodes", "": "unassigned",
}

func (l *layout) inventory(proxy *config.Proxy) ([]byte, error) {
	type object = map[string]any
	groups := object{}
	for role, group := range ansibleGroups {
		hosts := object{}
		for _, h := range l.hosts {
			if h.Role == role {
				hosts[idOf(h)] = object{"ansible_host": l.addressOf(h)}
			}
		}
		if len(hosts) > 0 || role != "" && role != config.RoleArbiter {
			groups[group] = object{"hosts": hosts}
		}
	}
	variables := object{"ansible_user": "core", "cluster_name": l.cluster.Name, "base_domain": l.cluster.BaseDomain}
	if proxy != nil {
		values := map[string]string{"http_proxy": proxy.HTTPProxy, "https_proxy": proxy.HTTPSProxy, "no_proxy": proxy.NoProxy}
		for name, value := range values {
			if strings.Contains(value, "{") { // Ansible would run it as a template
				variables[name] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!unsafe", Value: value}
			} else if value != "" {
				variables[name] = value
			}
		}
	}
	return yaml.Marshal(object{"all": object{"vars": variables, "children": groups}})
}

const chronyDefaults = `driftfile /var/lib/chrony/drift
rtcsync
makestep 1 3
# It goes on serving while it has no source.
local stratum 10
`

// chrony serves the time to the machine networks, from the sources that the site has or else from its own clock.
func (l *layout) chrony(sources []string) []byte {
	text := []byte(chronyDefaults)
	for _, source := range sources {
		address, err := netip.ParseAddr(source)
		if err == nil && address != l.server.Address || err != nil && plainName.MatchString(source) {
			text = fmt.Appendf(text, "server %s iburst\n", source)
		}
	}
	for _, network := range l.cluster.MachineNetworks {
		text = fmt.Appendf(text, "allow %s\n", network.Masked())
	}
	if len(l.cluster.MachineNetworks) == 0 {
		text = append(text, "# allow <the hosts' network>\n"...)
	}
	return text
}
