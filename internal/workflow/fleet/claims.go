package fleet

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/hub"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/pkg/config"
)

// claim is a value of one site that no other may have.
type claim struct {
	rule  *rule
	value string
	// subject is the value as a message has it. A claim without one is never reported, and only counts against others.
	subject string
	at      place
	// isPassive claims conflict only with those that are not.
	isPassive bool
	// formerCluster, if it is a site's, voids the claim: this site is a copy of that one, which speaks for itself.
	formerCluster string
}

type place struct {
	config.Position
	field string
}

func placeOf(inputs site.Inputs, file, field string) place {
	return place{inputs.Position(file, field), field}
}

func (s *Site) claim(c claim) {
	if c.value != "" {
		s.claims = append(s.claims, c)
	}
}

// collectClaims takes what can be read of the files, whatever their errors.
func (s *Site) collectClaims(assets workflow.Assets) {
	spec, _ := assets.Inputs.Spec()
	s.Cluster, s.hasLateWork = spec.Cluster.Domain(), configure.HasWork(spec)
	s.claimCluster(assets.Inputs, spec)

	booted := s.claimBooted(assets.State)
	for i, host := range spec.AllHosts() {
		s.hostNames = append(s.hostNames, host.Label())
		s.claimHost(host, hostPlace(assets.Inputs, spec, i), booted)
	}
	if len(site.Checksums(site.Dir(assets.Dir), config.NodesConfigFile)) == 0 {
		return
	}
	inputs := site.LoadNodes(site.Dir(assets.Dir), config.SingleNode{})
	nodes, _ := inputs.Spec()
	for i, host := range nodes.Hosts {
		s.claimHost(host, placeOf(inputs, config.NodesConfigFile, fmt.Sprintf("hosts[%d]", i)), booted)
	}
}

func hostPlace(inputs site.Inputs, spec site.Spec, i int) place {
	switch {
	case i >= len(spec.Hosts):
		return place{Position: config.Position{File: config.BMCFile}}
	case inputs.FromManifests:
		return place{Position: config.Position{File: ztp.Folder}}
	case len(spec.Install.AgentConfig.Hosts) == 0:
		return placeOf(inputs, config.InstallConfigFile, fmt.Sprintf("platform.baremetal.hosts[%d]", i))
	}
	return placeOf(inputs, config.AgentConfigFile, fmt.Sprintf("hosts[%d]", i))
}

func (s *Site) claimCluster(inputs site.Inputs, spec site.Spec) {
	cluster := spec.Cluster
	at := placeOf(inputs, config.InstallConfigFile, "metadata.name")
	if inputs.FromManifests {
		at = place{Position: config.Position{File: ztp.Folder}}
	}
	s.claim(claim{rule: &sameCluster, value: strings.ToLower(s.Cluster), subject: "cluster " + s.Cluster, at: at})
	s.claim(claim{rule: &sameName, value: cluster.Name, subject: "the name " + cluster.Name, at: at})
	s.claim(claim{rule: &sameNamespace, value: hub.Namespace(cluster), subject: "namespace " + hub.Namespace(cluster),
		at: place{Position: at.Position}})

	for _, address := range cluster.VIPs() {
		if !cluster.HasUserLoadBalancer {
			s.claimAddress(address, "VIP", place{Position: config.Position{File: at.File}})
		}
	}
	if !inputs.FromManifests {
		at = placeOf(inputs, config.AgentConfigFile, "rendezvousIP")
	}
	s.claimAddress(cluster.RendezvousIP, "rendezvous address", at)
	// Each directory has its own CA and its own zone, so only NTP can be shared.
	server, at := spec.Server(), placeOf(inputs, config.SettingsFile, "siteServer.address")
	if address := server.Address.String(); server.HasDNS {
		s.claim(claim{rule: &sameServer, value: address, subject: "the DNS server on " + address, at: at})
	}
	if address := server.Registry.String(); server.HasRegistry {
		s.claim(claim{rule: &sameServer, value: address, subject: "the registry on " + address, at: at})
	}
}

func (s *Site) claimAddress(address netip.Addr, kind string, at place) {
	if address.IsValid() {
		s.claim(claim{rule: &sameAddress, value: address.String(), subject: kind + " " + address.String(), at: at})
	}
}

// claimBooted has the servers that may run the site's cluster, whatever its files say now. It returns their MACs.
func (s *Site) claimBooted(state assetdir.State) map[string]bool {
	macs := map[string]bool{}
	for _, host := range state.Members() {
		for _, mac := range host.MACs {
			macs[mac] = true
			s.claim(claim{rule: &bootedElsewhere, value: mac, isPassive: true})
		}
	}
	for _, former := range state.Former {
		for _, host := range former.Hosts {
			for _, mac := range host.MACs {
				s.claim(claim{rule: &bootedElsewhere, value: mac, isPassive: true, formerCluster: former.Name})
			}
		}
	}
	return macs
}

func (s *Site) claimHost(host site.Host, at place, booted map[string]bool) {
	for _, nic := range host.NICs {
		mac := string(nic.MAC)
		subject := fmt.Sprintf("MAC %s of %s", mac, host.Label())
		s.claim(claim{rule: &sameMAC, value: mac, subject: subject, at: at})
		if !booted[mac] {
			s.claim(claim{rule: &bootedElsewhere, value: mac, subject: subject, at: at})
		}
	}
	if strings.Contains(host.Name, ".") { // every cluster may have its master-0
		s.claim(claim{rule: &sameHostname, value: strings.ToLower(host.Name), subject: "hostname " + host.Name, at: at})
	}
	for _, address := range host.Addresses {
		s.claimAddress(address, "address", at)
	}
	if host.BMC.Hostname+host.BMC.MACAddress != "" {
		at = place{Position: config.Position{File: config.BMCFile}}
	}
	s.claimBMC(host, at)
}

// claimBMC lets the systems of one chassis belong to different sites. An address without a system stands for any of them.
func (s *Site) claimBMC(host site.Host, at place) {
	own := claim{rule: &sameBMC, subject: "the BMC of " + host.Label(), at: at}
	address, err := bmcaddr.Parse(host.BMC.Address)
	if errors.Is(err, bmcaddr.ErrNotRedfish) {
		own.value = strings.ToLower(host.BMC.Address)
		s.claim(own)
	}
	if err != nil {
		return
	}
	_, hostPort, _ := strings.Cut(address.Origin, "://")
	chassis := strings.TrimSuffix(strings.TrimSuffix(hostPort, ":443"), ":80")
	own.subject += ", " + address.String() + ","
	own.value = chassis + strings.ToLower(address.System)
	s.claim(own)
	if address.System != "" {
		own.value, own.isPassive = chassis, true
		s.claim(own)
	}
}
