package sitefiles

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bareboot/bareboot/pkg/config"
)

func (s *site) zone() []byte {
	text := fmt.Appendf(nil, "; Put your own name server in the SOA and NS records, or copy the others into the parent zone.\n"+
		"$ORIGIN %s.\n$TTL 300\n@ IN SOA localhost. hostmaster 1 3600 600 604800 300\n@ IN NS localhost.\n\n", s.domain)
	add := func(name string, addresses []netip.Addr, unknown string) {
		for _, address := range addresses {
			text = fmt.Appendf(text, "%-20s IN %-4s %s\n", name, map[bool]string{true: "A", false: "AAAA"}[address.Is4()], address)
		}
		if len(addresses) == 0 {
			text = fmt.Appendf(text, "; %-18s IN A    <%s>\n", name, unknown)
		}
	}
	add("api", s.api, "the load balancer")
	add("api-int", s.api, "the load balancer")
	add("*.apps", s.ingress, "the load balancer")
	for _, h := range s.hosts {
		if name, isInside := strings.CutSuffix(s.wholeName(h), "."+s.domain); h.name != "" && isInside {
			add(name, h.addresses, "its address from DHCP")
		} else if h.name != "" {
			text = fmt.Appendf(text, "; %s belongs in another zone\n", h.name)
		}
	}
	return text
}

const haproxyDefaults = `global
    maxconn 20000

defaults
    mode tcp
    timeout connect 10s
    timeout client 30m
    timeout server 30m
    default-server check inter 2s init-addr last,libc,none
`

func (s *site) haproxy() []byte {
	// A host without a role can become either, and the health checks tell which.
	control, routers := []string{config.RoleMaster, ""}, []string{config.RoleWorker, newNode, ""}
	if s.Install.Workers() < 2 {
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
		if slices.ContainsFunc(s.api, netip.Addr.Is6) || slices.ContainsFunc(s.hosts, func(h host) bool { return slices.ContainsFunc(h.addresses, netip.Addr.Is6) }) {
			bind = "::" + bind + " v4v6"
		}
		text = fmt.Appendf(text, "\nlisten %s\n    bind %s\n    %s\n", service.name, bind, service.options)
		for _, h := range s.hosts {
			if slices.Contains(service.roles, h.role) {
				text = fmt.Appendf(text, "    server %s %s\n", h.id(), net.JoinHostPort(s.reach(h), service.port))
			}
		}
	}
	return text
}

func (s *site) inventory() ([]byte, error) {
	type object = map[string]any
	groups := object{}
	for role, group := range map[string]string{config.RoleMaster: "masters", config.RoleWorker: "workers", newNode: "new_nodes", config.RoleArbiter: "arbiters", "": "unassigned"} {
		hosts := object{}
		for _, h := range s.hosts {
			if h.role == role {
				hosts[h.id()] = object{"ansible_host": s.reach(h)}
			}
		}
		if len(hosts) > 0 || role != "" && role != config.RoleArbiter {
			groups[group] = object{"hosts": hosts}
		}
	}
	variables := object{"ansible_user": "core", "cluster_name": s.Install.Metadata.Name, "base_domain": s.Install.BaseDomain}
	if proxy := s.Install.Proxy; proxy != nil {
		for name, value := range map[string]string{"http_proxy": proxy.HTTPProxy, "https_proxy": proxy.HTTPSProxy, "no_proxy": proxy.NoProxy} {
			if strings.Contains(value, "{") { // Ansible would run it as a template
				variables[name] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!unsafe", Value: value}
			} else if value != "" {
				variables[name] = value
			}
		}
	}
	return yaml.Marshal(object{"all": object{"vars": variables, "children": groups}})
}
