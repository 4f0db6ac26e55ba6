package build

import (
	"context"
	"strings"

	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/render/keyfiles"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// UnconfiguredIgnition writes the config of a host that waits for a config image, and returns its path.
func UnconfiguredIgnition(ctx context.Context, options Options) (string, error) {
	p, err := read(options, func(p *Plan) inputs {
		sources := config.Sources{Manifests: true, MirrorFiles: true, NoCluster: true}
		return inputs{Config: config.Load(p.Dir, sources), sources: sources}
	})
	if err == nil {
		err = p.Complete(ctx)
	}
	if err != nil {
		return "", err
	}
	p.Manifests.ClusterDeployment, p.Manifests.AgentClusterInstall, p.Manifests.Operators = nil, nil, nil
	system := &ignition.System{Config: p.Config, Manifests: p.Manifests, Release: p.Release}
	if system.Networks, err = keyfiles.Files(ctx, p.Manifests.NMStateConfigs); err != nil {
		return "", err
	}
	return p.writeSecret(ctx, "unconfigured-agent.ign", func(*assetdir.Dir) ([]byte, error) { return system.Unconfigured() })
}

// ConfigImage writes the ISO that gives unconfigured hosts their cluster, and auth/. It returns the ISO's path.
func ConfigImage(ctx context.Context, options Options) (string, error) {
	p, err := NewPlan(ctx, options)
	if err != nil {
		return "", err
	}
	system, err := p.newSystem(ctx)
	if err != nil {
		return "", err
	}
	if arguments := system.KernelArguments(); len(arguments) > 0 {
		p.Logger.Warn("A config image cannot add kernel arguments; the hosts must have booted with " + strings.Join(arguments, " "))
	}
	if p.Settings.Ignition != "" {
		p.Logger.Warn("A config image does not hold " + p.Settings.Ignition + "; it belongs in the unconfigured Ignition config")
	}
	return p.writeSecret(ctx, "agentconfig.noarch.iso", func(dir *assetdir.Dir) ([]byte, error) {
		if err := p.adopt(dir, system); err != nil {
			return nil, err
		}
		archive, err := system.ConfigArchive()
		return configimage.Pack(archive), err
	})
}

func (p *Plan) writeSecret(ctx context.Context, name string, content func(*assetdir.Dir) ([]byte, error)) (string, error) {
	dir, err := p.open(ctx)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	data, err := content(dir)
	if err == nil {
		err = dir.Write(name, data, assetdir.Secret)
	}
	if err != nil {
		return "", err
	}
	return dir.Path(name), dir.Commit()
}
