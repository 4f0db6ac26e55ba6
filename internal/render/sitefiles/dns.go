package sitefiles

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/bareboot/bareboot/internal/site"
)

// Record is a name that a cluster needs in DNS. It has no addresses if the files give none.
type Record struct {
	// Name is fully qualified, without the last dot. It may start with "*.".
	Name      string
	Addresses []netip.Addr
	// HasReverse is set if the addresses lead back to this name. Of those with one address, the first counts.
	HasReverse bool

	// lacks says what is to stand in place of missing addresses.
	lacks string
}

// Records returns those of a cluster, of its hosts and the added ones, and of the site's registry.
func Records(spec site.Spec, added []site.Host) []Record {
	l, _ := newLayout(spec, added, nil)
	return l.records()
}

// APIAddresses returns those of the record for the API.
func APIAddresses(spec site.Spec) []netip.Addr {
	l, _ := newLayout(spec, nil, nil)
	return l.cluster.APIVIPs
}

func (l *layout) records() (records []Record) {
	// A host takes its name from its reverse record, so a single node's must not be "api".
	isHosts := func(address netip.Addr) bool {
		return slices.ContainsFunc(l.hosts, func(host site.Host) bool { return slices.Contains(host.Addresses, address) })
	}
	for _, each := range l.cluster.DNSRecords() {
		hasReverse := each.Name == "api" && !slices.ContainsFunc(each.Addresses, isHosts)
		records = append(records, Record{each.Name + "." + l.cluster.Domain(), each.Addresses, hasReverse, "the load balancer"})
	}
	for _, host := range l.hosts {
		if host.Name != "" {
			records = append(records, Record{l.fqdn(host), host.Addresses, true, "its address from DHCP"})
		}
	}
	isTaken := slices.ContainsFunc(records, func(record Record) bool { return record.Name == l.server.RegistryName })
	if l.server.HasRegistry && !isTaken {
		records = append(records, Record{Name: l.server.RegistryName, Addresses: []netip.Addr{l.server.Address}})
	}
	return records
}

func zoneHeader(origin string) []byte {
	return fmt.Appendf(nil, "; Put your own name server in the SOA and NS records, or copy the others into the parent zone.\n"+
		"$ORIGIN %s\n$TTL 300\n@ IN SOA localhost. hostmaster 1 3600 600 604800 300\n@ IN NS localhost.\n\n", origin)
}

func (l *layout) zone() []byte {
	text := zoneHeader(l.cluster.Domain() + ".")
	for _, record := range l.records() {
		name, isInside := strings.CutSuffix(record.Name, "."+l.cluster.Domain())
		if !isInside {
			text = fmt.Appendf(text, "; %s belongs in another zone\n", name)
			continue
		}
		for _, address := range record.Addresses {
			kind := "AAAA"
			if address.Is4() {
				kind = "A"
			}
			text = fmt.Appendf(text, "%-20s IN %-4s %s\n", name, kind, address)
		}
		if len(record.Addresses) == 0 {
			text = fmt.Appendf(text, "; %-18s IN A    <%s>\n", name, record.lacks)
		}
	}
	return text
}

// reverseZones returns one for each /24 or /64, by its origin.
func (l *layout) reverseZones() map[string][]byte {
	zones, seen := map[string][]byte{}, map[netip.Addr]bool{}
	for _, record := range l.records() {
		for _, address := range record.Addresses {
			if !record.HasReverse || seen[address] {
				continue
			}
			seen[address] = true
			name, _ := dns.ReverseAddr(address.String())
			labels, ofHost := strings.Split(name, "."), 16
			if address.Is4() {
				ofHost = 1
			}
			origin := strings.Join(labels[ofHost:], ".")
			if zones[origin] == nil {
				zones[origin] = zoneHeader(origin)
			}
			zones[origin] = fmt.Appendf(zones[origin], "%-4s IN PTR %s.\n", strings.Join(labels[:ofHost], "."), record.Name)
		}
	}
	return zones
}

// routes are those under *.apps that a workstation needs. A hosts file has no wildcards.
var routes = []string{
	"console-openshift-console", "oauth-openshift", "downloads-openshift-console", "canary-openshift-ingress-canary",
	"alertmanager-main-openshift-monitoring", "prometheus-k8s-openshift-monitoring", "thanos-querier-openshift-monitoring",
}

// reverseFirst is the order for programs that take an address's first name for its reverse name.
func (l *layout) reverseFirst() []Record {
	records := l.records()
	others := slices.DeleteFunc(slices.Clone(records), func(record Record) bool { return record.HasReverse })
	return append(slices.DeleteFunc(records, func(record Record) bool { return !record.HasReverse }), others...)
}

func (l *layout) hostsFile() []byte {
	text := []byte("# Lines for a workstation's /etc/hosts. Add each other route under *.apps that you open.\n")
	for _, record := range l.reverseFirst() {
		names := []string{record.Name}
		if parent, isWildcard := strings.CutPrefix(record.Name, "*"); isWildcard {
			names = nil
			for _, route := range routes {
				names = append(names, route+parent)
			}
		}
		for _, name := range names {
			for _, address := range record.Addresses {
				text = fmt.Appendf(text, "%s %s\n", address, name)
			}
			if len(record.Addresses) == 0 {
				text = fmt.Appendf(text, "# <%s> %s\n", record.lacks, name)
			}
		}
	}
	return text
}

func (l *layout) dnsmasq() []byte {
	text := []byte("# For /etc/dnsmasq.d/. It sets up no DHCP. No other name in the cluster's domain may resolve.\n")
	text = fmt.Appendf(text, "local=/%s/\n", l.cluster.Domain())
	for _, record := range l.reverseFirst() {
		line := "host-record=" + record.Name + ",%s\n"
		if parent, isWildcard := strings.CutPrefix(record.Name, "*."); isWildcard {
			line = "address=/" + parent + "/%s\n"
			// Otherwise a query for the other IP family gets "no such name", at which some resolvers give up.
			text = fmt.Appendf(text, "local=/%s/\n", parent)
		}
		for _, address := range record.Addresses {
			text = fmt.Appendf(text, line, address)
		}
		if len(record.Addresses) == 0 {
			text = fmt.Appendf(text, "# "+line, "<"+record.lacks+">")
		}
	}
	for _, forwarder := range l.server.Forwarders {
		text = fmt.Appendf(text, "server=%s#%d\n", forwarder.Addr(), forwarder.Port())
	}
	return text
}
