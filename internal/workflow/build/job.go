package build

import (
	"context"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/iso"
)

// job makes boot media from a plan. It has the directory to itself.
type job struct {
	*Plan
	base   *iso.Image
	system *ignition.System
	dir    *assetdir.Dir
	// name starts the name of every file.
	name string
}

// start fetches the base ISO if need be, and locks the directory.
func (p *Plan) start(ctx context.Context) (*job, error) {
	j := &job{Plan: p, name: "agent." + p.Manifests.Architecture()}
	if p.joining != nil {
		j.name = "node." + p.Manifests.Architecture()
	}
	var err error
	if j.system, err = p.newSystem(ctx); err != nil {
		return nil, err
	}
	if j.base, err = p.openBase(ctx); err != nil {
		return nil, err
	}
	if j.dir, err = p.open(ctx); err != nil {
		j.base.Close()
		return nil, err
	}
	return j, nil
}

// set gives the system its identity, which takes a moment when that is new.
func (j *job) set(isServed bool) (set media.Set, err error) {
	set = media.Set{Base: j.base, BasePath: j.basePath, Name: j.name, KernelArgs: j.system.KernelArguments()}
	if err = j.adopt(j.dir, j.system); err == nil {
		set.Config, err = j.system.Ignition()
	}
	set.Initramfs = func(rootfsURL string) ([]iso.InitrdFile, error) { return j.system.Initramfs(rootfsURL, isServed) }
	return set, err
}

// Media saves the identity and auth/, and returns the media without writing one.
// It saves nothing if accept refuses their sums. The caller closes their Base.
func (p *Plan) Media(ctx context.Context, accept func(Sums) error) (media.Set, error) {
	j, err := p.start(ctx)
	if err != nil {
		return media.Set{}, err
	}
	defer j.dir.Close()
	set, err := j.set(true)
	if err == nil {
		err = accept(Sums{Image: set.Sum(), Inputs: j.inputsSum()})
	}
	if err == nil {
		err = j.dir.Commit()
	}
	if err != nil {
		j.base.Close()
	}
	return set, err
}

// write runs the one step of a job, and puts its files in place.
func (p *Plan) write(ctx context.Context, stage func(*job) ([]string, error)) ([]string, error) {
	j, err := p.start(ctx)
	if err != nil {
		return nil, err
	}
	defer j.base.Close()
	defer j.dir.Close()
	names, err := stage(j)
	if err != nil {
		return nil, err
	}
	for i := range names {
		names[i] = j.dir.Path(names[i])
	}
	return names, j.dir.Commit()
}

func (j *job) stageFiles(ctx context.Context, files []media.File) (names []string, err error) {
	for _, file := range files {
		mode := assetdir.Public
		if file.IsSecret {
			mode = assetdir.Secret
		}
		output, err := j.dir.Create(file.Name, mode)
		const step = 32 << 20
		for done := int64(0); done < file.Content.Size() && err == nil; done += step {
			if err = ctx.Err(); err == nil {
				_, err = media.Copy(output, file.Content, done, step)
				err = assetdir.WriteError(j.dir.Path(file.Name), err)
			}
		}
		if err != nil {
			return nil, err
		}
		names = append(names, file.Name)
	}
	return names, nil
}
