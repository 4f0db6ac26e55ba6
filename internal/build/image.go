package build

import (
	"context"
	"fmt"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/ignition"
	"github.com/bareboot/bareboot/iso"
)

// Image writes the ISO, auth/ and rendezvousIP, and returns the ISO's path.
func Image(ctx context.Context, options Options) (string, error) {
	p, err := NewPlan(ctx, options)
	if err != nil {
		return "", err
	}
	system, err := p.newSystem(ctx)
	if err != nil {
		return "", err
	}
	if p.Agent.MinimalISO || p.Manifests.IsExternal() {
		p.Logger.Warn("This config asks for a minimal ISO, and gets a full one, which boots the same hosts")
	}
	base, err := p.openBase(ctx)
	if err != nil {
		return "", err
	}
	defer base.Close()
	dir, err := p.open(ctx)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	name := fmt.Sprintf("agent.%s.iso", p.Manifests.Architecture())
	err = stageImage(ctx, dir, name, base, func() (*iso.Image, error) {
		if err := p.adopt(dir, system); err != nil {
			return nil, err
		}
		return embed(base, system)
	})
	if err != nil {
		return "", err
	}
	return dir.Path(name), dir.Commit()
}

// stageImage copies the base while change makes the keys and works out the rest.
func stageImage(ctx context.Context, dir *assetdir.Dir, name string, base *iso.Image, change func() (*iso.Image, error)) error {
	file, err := dir.Create(name, assetdir.Secret)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copied := make(chan error)
	go func() { copied <- base.CopyBase(ctx, file) }()
	image, err := change()
	if err != nil {
		cancel()
		<-copied
		return err
	}
	if err = <-copied; err == nil {
		err = image.Patch(file)
	}
	return assetdir.WriteError(dir.Path(name), err)
}

// embed returns the view of the base that boots the system.
func embed(base *iso.Image, system *ignition.System) (*iso.Image, error) {
	config, err := system.Ignition()
	if err != nil {
		return nil, err
	}
	if arguments := system.KernelArguments(); len(arguments) > 0 {
		if base, err = base.WithKernelArgs(arguments...); err != nil {
			return nil, err
		}
	}
	return base.WithIgnition(config)
}
