// Package sitefiles renders what a site's other systems need for a cluster: DNS records, configs for DNS, NTP and a load balancer,
// and an inventory.
package sitefiles

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/config"
)

// newNode is the role of a worker of nodes-config.yaml.
const newNode = "new"

// EarlierNode is the role of an added node that the file no longer lists. It is in DNS alone.
const EarlierNode = "earlier"

// layout is the cluster as the other systems see it.
type layout struct {
	// cluster has the addresses of a load balancer or a single node in place of VIPs.
	cluster site.Cluster
	// hosts have only names that are safe in every file, and their addresses on the machine network.
	hosts  []site.Host
	server site.Server
	// hasSchedulableMasters is what the user asks for.
	hasSchedulableMasters bool
}

// newLayout takes the addresses of a load balancer, if any, in place of the VIPs.
func newLayout(spec site.Spec, added []site.Host, loadBalancers []netip.Addr) (l *layout, unlisted int) {
	l = &layout{cluster: spec.Cluster, server: spec.Server(), hasSchedulableMasters: *cmp.Or(spec.Settings.SchedulableMasters, new(false))}
	l.addInstalled(spec.Hosts)
	unlisted = l.cluster.HostCounts.Total() - len(l.hosts)
	for _, host := range added {
		if host.Role != EarlierNode && host.Role != config.RoleMaster {
			host.Role = newNode
		}
		l.add(host, host.Role)
	}
	if len(loadBalancers) == 0 {
		loadBalancers = l.server.LoadBalancers
	}
	l.chooseEntryAddresses(loadBalancers)
	return l, unlisted
}

// Files returns the files by name. The addresses of a load balancer, if any, replace the VIPs.
func Files(spec site.Spec, added []site.Host, loadBalancers []netip.Addr, warnf func(string, ...any)) (render.Files, error) {
	l, unlisted := newLayout(spec, added, loadBalancers)
	if unlisted > 0 {
		warnf("%d hosts have neither a usable name nor a static address in the config; add them to these files by hand", unlisted)
	}
	if len(l.cluster.APIVIPs) == 0 {
		warnf("The load balancer's address is unknown, so the records for api, api-int and *.apps are comments; use %s",
			option.LoadBalancers)
	}

	inventory, err := l.inventory(spec.Install.Config.Proxy)
	files := render.Files{}
	files.Add("inventory.yaml", inventory)
	files.Public(l.cluster.Domain()+".zone", l.zone())
	for origin, zone := range l.reverseZones() {
		files.Public(origin+"zone", zone)
	}
	files.Public("hosts", l.hostsFile())
	files.Public("dnsmasq.conf", l.dnsmasq())
	files.Public("chrony.conf", l.chrony(spec.Live.NTPSources))
	if l.cluster.HasUserLoadBalancer {
		files.Public("haproxy.cfg", l.haproxy())
	}
	return files, err
}

func (l *layout) addInstalled(hosts []site.Host) {
	counts, rendezvous := l.cluster.HostCounts, l.cluster.RendezvousIP
	for _, host := range hosts {
		role := host.Role
		if role == "" && (counts.Total() == counts.ControlPlane || slices.Contains(host.Addresses, rendezvous)) {
			role = config.RoleMaster
		}
		l.add(host, role)
	}
	if counts.Total() != 1 || !rendezvous.IsValid() {
		return
	}
	// A single node is the rendezvous host, even if the config does not describe it.
	l.hosts = append(l.hosts, site.Host{Role: config.RoleMaster})[:1]
	if len(l.hosts[0].Addresses) == 0 {
		l.hosts[0].Addresses = []netip.Addr{rendezvous}
	}
}

var plainName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)

func (l *layout) add(host site.Host, role string) {
	host.Role = role
	if !plainName.MatchString(host.Name) || len(host.Name) >= 64 {
		host.Name = ""
	}
	// A host may have addresses on other networks too.
	onMachineNetwork := slices.DeleteFunc(slices.Clone(host.Addresses), func(address netip.Addr) bool {
		_, ok := l.cluster.MachineNetworkOf(address)
		return !ok
	})
	if len(onMachineNetwork) > 0 {
		host.Addresses = onMachineNetwork
	}
	if id := idOf(host); id != "" && !slices.ContainsFunc(l.hosts, func(other site.Host) bool { return idOf(other) == id }) {
		l.hosts = append(l.hosts, host)
	}
}

func (l *layout) chooseEntryAddresses(loadBalancers []netip.Addr) {
	addresses := loadBalancers
	if len(addresses) == 0 && len(l.cluster.APIVIPs) == 0 && l.cluster.HostCounts.ControlPlane == 1 {
		if i := slices.IndexFunc(l.hosts, func(host site.Host) bool { return host.Role == config.RoleMaster }); i >= 0 {
			addresses = l.hosts[i].Addresses
		}
	}
	if len(addresses) > 0 {
		l.cluster.APIVIPs, l.cluster.IngressVIPs = addresses, addresses
	}
}

// idOf returns the host's name, or else its first address.
func idOf(host site.Host) string {
	if host.Name == "" && len(host.Addresses) > 0 {
		return host.Addresses[0].String()
	}
	return host.Name
}

// addressOf returns the address of a host, or else its FQDN.
func (l *layout) addressOf(host site.Host) string {
	if len(host.Addresses) > 0 {
		return host.Addresses[0].String()
	}
	return l.fqdn(host)
}

func (l *layout) fqdn(host site.Host) string {
	if strings.Contains(host.Name, ".") {
		return host.Name
	}
	return host.Name + "." + l.cluster.Domain()
}
