// Package sitefiles writes what a site's other systems need for a cluster: DNS records, a load balancer's config and an inventory.
package sitefiles

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/build"
	"github.com/bareboot/bareboot/pkg/config"
)

// newNode is the role of a host of nodes-config.yaml.
const newNode = "new"

type host struct {
	// name is safe in every file. It is empty if the config gives none.
	name, role string
	addresses  []netip.Addr
}

type site struct {
	*build.Plan
	domain string
	hosts  []host
	// api and ingress are empty while the load balancer's address is not known.
	api, ingress []netip.Addr
}

// Write writes site-files/, and returns the paths. It needs no network.
func Write(ctx context.Context, options build.Options, loadBalancers []string) ([]string, error) {
	plan, err := build.Read(options)
	if err == nil {
		err = plan.Report()
	}
	if err != nil {
		return nil, err
	}
	s := &site{Plan: plan, domain: plan.Install.Metadata.Name + "." + strings.TrimSuffix(plan.Install.BaseDomain, ".")}
	if err := cmp.Or(s.findHosts(), s.findEntries(loadBalancers)); err != nil {
		return nil, err
	}
	inventory, err := s.inventory()
	if err != nil {
		return nil, err
	}
	files := map[string]build.Output{s.domain + ".zone": {Data: s.zone(), Mode: assetdir.Public}, "inventory.yaml": {Data: inventory, Mode: assetdir.Public}}
	if (ztp.File{Data: inventory}).IsSecret() {
		files["inventory.yaml"] = build.Output{Data: inventory, Mode: assetdir.Secret}
	}
	if plan.Install.HasUserLoadBalancer() {
		files["haproxy.cfg"] = build.Output{Data: s.haproxy(), Mode: assetdir.Public}
	}
	return plan.WriteFolder(ctx, "site-files/", files)
}

var plainName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)

func (s *site) findHosts() error {
	rendezvous, _ := s.RendezvousIP()
	for _, described := range s.Hosts {
		role := described.Role
		if role == "" && (s.Install.Workers()+s.Install.Arbiter.Count() == 0 || slices.Contains(described.StaticAddresses(), rendezvous)) {
			role = config.RoleMaster
		}
		s.add(described, role)
	}
	if s.HostCount() == 1 && rendezvous.IsValid() {
		s.hosts = append(s.hosts, host{role: config.RoleMaster})[:1]
		if len(s.hosts[0].addresses) == 0 {
			s.hosts[0].addresses = []netip.Addr{rendezvous}
		}
	}
	if unlisted := s.HostCount() - len(s.hosts); unlisted > 0 {
		s.Logger.Warn(fmt.Sprintf("%d hosts have neither a usable name nor a static address in the config; add them to these files by hand", unlisted))
	}
	if _, err := os.Stat(assetdir.Path(s.Dir, config.NodesConfigFile)); err != nil {
		return nil //nolint:nilerr // the file is optional
	}
	added, err := build.ReadNodes(s.Options, config.SingleNode{})
	if err != nil {
		return err
	}
	for _, described := range added.Hosts {
		s.add(described, newNode)
	}
	return nil
}

func (s *site) add(described config.Host, role string) {
	h := host{role: role, addresses: described.StaticAddresses()}
	if plainName.MatchString(described.Hostname) && len(described.Hostname) < 64 {
		h.name = described.Hostname
	}
	// A host may have addresses on other networks too.
	if inside := slices.DeleteFunc(slices.Clone(h.addresses), func(address netip.Addr) bool { return !s.isOnMachineNetwork(address) }); len(inside) > 0 {
		h.addresses = inside
	}
	if h.id() != "" && !slices.ContainsFunc(s.hosts, func(other host) bool { return other.id() == h.id() }) {
		s.hosts = append(s.hosts, h)
	}
}

func (s *site) isOnMachineNetwork(address netip.Addr) bool {
	return slices.ContainsFunc(s.Install.Networking.MachineNetwork, func(network config.MachineNetwork) bool {
		prefix, err := netip.ParsePrefix(network.CIDR)
		return err == nil && prefix.Contains(address)
	})
}

// id is the host's name, or else its first address.
func (h host) id() string {
	if h.name == "" && len(h.addresses) > 0 {
		return h.addresses[0].String()
	}
	return h.name
}

// reach returns the address of a host, or else its whole name.
func (s *site) reach(h host) string {
	if len(h.addresses) > 0 {
		return h.addresses[0].String()
	}
	return s.wholeName(h)
}

func (s *site) wholeName(h host) string {
	if strings.Contains(h.name, ".") {
		return h.name
	}
	return h.name + "." + s.domain
}

func (s *site) findEntries(loadBalancers []string) (err error) {
	api, ingress := s.Install.Platform.VIPs()
	if len(loadBalancers) > 0 {
		api, ingress = loadBalancers, loadBalancers
	}
	parse := func(texts []string) (addresses []netip.Addr) {
		for _, text := range texts {
			address, parseErr := netip.ParseAddr(text)
			if addresses = append(addresses, address); parseErr != nil || address.Zone() != "" {
				err = fmt.Errorf("%q is not an IP address; give --load-balancer as in 192.0.2.5", text)
			}
		}
		return addresses
	}
	s.api, s.ingress = parse(api), parse(ingress)
	if len(s.api) == 0 && s.Install.ControlPlane.Count() == 1 {
		if i := slices.IndexFunc(s.hosts, func(h host) bool { return h.role == config.RoleMaster }); i >= 0 {
			s.api, s.ingress = s.hosts[i].addresses, s.hosts[i].addresses
		}
	}
	if len(s.api) == 0 {
		s.Logger.Warn("The load balancer's address is not known, so the records for api, api-int and *.apps are comments; give --load-balancer")
	}
	return err
}
