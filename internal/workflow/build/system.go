package build

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/render/keyfiles"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// newSystem returns the live system, still without an identity.
func (p *Plan) newSystem(ctx context.Context) (*ignition.System, error) {
	rendezvous, err := p.RendezvousIP()
	if p.joining != nil {
		rendezvous = netip.AddrFrom4([4]byte{127, 0, 0, 1}) // each new host runs a service of its own
	} else if err != nil {
		return nil, &config.Error{Diagnostics: config.Diagnostics{{
			Position: p.Position(config.AgentConfigFile, "rendezvousIP"), Severity: config.SeverityError, Check: "rendezvous-ip", Field: "rendezvousIP",
			Message: err.Error(), Remedy: "set it to the address of a control-plane host",
		}}}
	} else {
		p.Logger.Info(fmt.Sprintf("The rendezvous host is %s", rendezvous))
	}
	system := &ignition.System{Config: p.Config, Manifests: p.Manifests, Release: p.Release, Rendezvous: rendezvous, Joining: p.joining}
	if value := p.Getenv(imagePolicyVariable); value != "" {
		system.ServiceEnv = map[string]string{imagePolicyVariable: value}
	}
	if system.Networks, err = keyfiles.Files(ctx, p.Manifests.NMStateConfigs); err != nil {
		return nil, err
	}
	return system, p.checkOwner(p.state)
}

// adopt gives the system the directory's identity, and stages all that goes with any boot medium.
func (p *Plan) adopt(dir *assetdir.Dir, system *ignition.System) error {
	state := &dir.State
	if p.joining != nil {
		return p.adoptNodes(state, system)
	}
	// Another run may have been first.
	if err := p.checkOwner(*state); err != nil {
		return err
	}
	if err := ensureIdentity(state, p.Options); err != nil {
		return err
	}
	if err := p.renewRefusedTokens(state.Identity); err != nil {
		return err
	}
	state.Identity.Cluster, system.Identity = p.cluster(), state.Identity
	state.Install = p.describeInstall(system.Rendezvous, state.Install)
	if err := p.rememberBase(state); err != nil {
		return err
	}
	// Manifests that were generated before must not go stale beside the image.
	if !p.sources.Manifests && len(checksums(p.Dir, manifestFiles...)) > 0 {
		if _, err := p.stageManifests(dir); err != nil {
			return err
		}
	}
	if err := dir.Write("rendezvousIP", []byte(system.Rendezvous.String()), assetdir.Public); err != nil {
		return err
	}
	return StageAuth(dir)
}

func (p *Plan) describeInstall(rendezvous netip.Addr, before assetdir.Install) assetdir.Install {
	return assetdir.Install{
		ClusterName: p.Manifests.ClusterName(), Version: p.Release.Version, RendezvousIP: rendezvous,
		HostCount: p.Manifests.HostCounts().Total(), Hosts: describeHosts(p.Servers()), IngressCA: before.IngressCA, ConsoleURL: before.ConsoleURL,
	}
}

func describeHosts(servers []config.Server) (hosts []assetdir.HostID) {
	for _, server := range servers {
		hosts = append(hosts, DescribeHost(server.Host))
	}
	return hosts
}

// DescribeHost returns what a host is recognised by, once it has booted.
func DescribeHost(host config.Host) assetdir.HostID {
	return assetdir.HostID{Name: host.Hostname, Role: host.Role, MACs: host.MACs(), Addresses: host.StaticAddresses()}
}
