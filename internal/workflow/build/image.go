package build

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/config"
)

// WantsMinimal reports whether the config asks for the minimal ISO.
func (p *Plan) WantsMinimal() bool { return p.Agent.MinimalISO || p.Manifests.IsExternal() }

// Image writes the ISO, auth/ and rendezvousIP. It returns the ISO's path, and that of a minimal one's root file system.
func Image(ctx context.Context, options Options) ([]string, error) {
	p, err := NewPlan(ctx, options)
	if err != nil {
		return nil, err
	}
	return p.write(ctx, func(j *job) ([]string, error) {
		if !p.WantsMinimal() {
			return j.stageFull(ctx, j.name+".iso")
		}
		url, err := j.rootfsURL()
		if err == nil {
			return j.stageMinimal(ctx, url)
		} else if p.Agent.MinimalISO {
			return nil, fmt.Errorf("%s: minimalISO: %w", p.Position(config.AgentConfigFile, "minimalISO"), err)
		}
		p.Logger.Warn(fmt.Sprintf("Platform external gets a full ISO, which boots the same hosts, because %v", err))
		return j.stageFull(ctx, j.name+".iso")
	})
}

// stageFull copies the base while the keys are made.
func (j *job) stageFull(ctx context.Context, name string) ([]string, error) {
	file, err := j.dir.Create(name, assetdir.Secret)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copied := make(chan error)
	go func() { copied <- j.base.CopyBase(ctx, file) }()
	var image *iso.Image
	set, err := j.set(false)
	if err == nil {
		image, err = set.Full()
	}
	if err != nil {
		cancel()
		<-copied
		if errors.Is(err, syscall.ENOSPC) { // the copy took the space, whichever small file noticed
			err = assetdir.WriteError(j.dir.Path(name), syscall.ENOSPC)
		}
		return nil, err
	}
	if err = <-copied; err == nil {
		err = image.Patch(file)
	}
	return []string{name}, assetdir.WriteError(j.dir.Path(name), err)
}

// rootfsURL returns where the hosts of a minimal ISO find the root file system of that very build.
func (j *job) rootfsURL() (string, error) {
	if !(media.Set{Base: j.base}).HasMinimal() {
		return "", errors.New("the base ISO has no coreos/miniso.dat to derive a minimal one from; use an unchanged RHCOS live ISO, or a full ISO")
	}
	if published := j.publishedRootfs(); published != "" {
		return published, nil
	}
	if !j.hasOwnBase || j.Release.BaseISO.RootfsURL == "" {
		return "", errors.New("no URL is known for the root file system of this base ISO; set bootArtifactsBaseURL, or use `bareboot agent serve`")
	}
	return j.Release.BaseISO.RootfsURL, nil
}

// WarnIfFullISOIsNeeded is for every medium whose hosts fetch their root file system.
func (p *Plan) WarnIfFullISOIsNeeded() {
	if v := p.Release.Version; v.NeedsFullISO() {
		p.Logger.Warn(fmt.Sprintf("The bootstrap of OKD %s fails on a host that booted a minimal ISO or by PXE; boot the rendezvous host from the full ISO", v.MajorMinor()))
	}
}

func (j *job) stageMinimal(ctx context.Context, rootfsURL string) ([]string, error) {
	j.WarnIfFullISOIsNeeded()
	set, err := j.set(false)
	if err != nil {
		return nil, err
	}
	image, err := media.Whole(set.Minimal(rootfsURL))
	if err != nil {
		return nil, err
	}
	j.Logger.Info("The ISO is minimal: the hosts fetch " + rootfsURL)
	files := []media.File{{Name: j.name + ".iso", Content: image, IsSecret: true}}
	if j.artifactsURL() != "" {
		rootfs, err := set.Rootfs()
		if err != nil {
			return nil, err
		}
		rootfs.Name = artifactsFolder + rootfs.Name
		files = append(files, rootfs)
		j.removeArtifacts(artifactsFolder, files)
	}
	return j.stageFiles(ctx, files)
}
