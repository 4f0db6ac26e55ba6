package build

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/hostnet"
	"github.com/bareboot/bareboot/internal/ignition"
	"github.com/bareboot/bareboot/pkg/config"
)

// newSystem returns the live system, still without an identity.
func (p *Plan) newSystem(ctx context.Context) (*ignition.System, error) {
	rendezvous, err := p.RendezvousIP()
	if err != nil {
		return nil, &config.Error{Diagnostics: config.Diagnostics{{
			Position: p.Position(config.AgentConfigFile, "rendezvousIP"), Severity: config.SeverityError, Check: "rendezvous-ip", Field: "rendezvousIP",
			Message: err.Error(), Remedy: "set it to the address of a control-plane host",
		}}}
	}
	p.Logger.Info(fmt.Sprintf("The rendezvous host is %s", rendezvous))
	system := &ignition.System{Config: p.Config, Manifests: p.Manifests, Release: p.Release, Rendezvous: rendezvous}
	if value := p.Getenv(imagePolicyVariable); value != "" {
		system.ServiceEnv = map[string]string{imagePolicyVariable: value}
	}
	if system.Networks, err = hostnet.Files(ctx, p.Manifests.NMStateConfigs); err != nil {
		return nil, err
	}
	return system, p.checkOwner(p.state)
}

// adopt gives the system the directory's identity, and stages all that goes with any boot medium.
func (p *Plan) adopt(dir *assetdir.Dir, system *ignition.System) error {
	state := &dir.State
	// Another run may have been first.
	if err := p.checkOwner(*state); err != nil {
		return err
	}
	if err := ensureIdentity(state, p.NewIdentity); err != nil {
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
	install := assetdir.Install{
		ClusterName: p.Manifests.ClusterName(), Version: p.Release.Version, RendezvousIP: rendezvous,
		HostCount: p.Manifests.HostCounts().Total(), IngressCA: before.IngressCA, ConsoleURL: before.ConsoleURL,
	}
	for _, host := range p.Hosts {
		described := assetdir.Host{Name: host.Hostname, Role: host.Role, Addresses: host.StaticAddresses()}
		for _, card := range host.Interfaces {
			described.MACs = append(described.MACs, card.MACAddress)
		}
		install.Hosts = append(install.Hosts, described)
	}
	return install
}
