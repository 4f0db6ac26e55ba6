package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/cores"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/config"
)

// ArtifactsDirectory holds the files that the user publishes for an install.
const ArtifactsDirectory = "boot-artifacts/"

// WriteISO writes the ISO, under its usual name unless another is given. It returns
// the path of the ISO, and then for a minimal one that of the root file system to publish.
func (r Recipe) WriteISO(ctx context.Context, name string) ([]string, error) {
	name = cmp.Or(name, r.name()+".iso")
	return r.write(ctx, func(b build) ([]string, error) {
		if !r.mayBeMinimal() {
			return b.stageFull(ctx, name)
		}
		rootfsURL, err := b.rootfsURL()
		switch {
		case err == nil:
			return b.stageMinimal(ctx, name, rootfsURL)
		case r.Site.Live.MinimalISO:
			return nil, fmt.Errorf("%s: minimalISO: %w", r.Assets.Inputs.Position(config.AgentConfigFile, "minimalISO"), err)
		}
		r.Assets.Warnf("Platform external gets a full ISO, which boots the same hosts, because %v", err)
		return b.stageFull(ctx, name)
	})
}

func (r Recipe) mayBeMinimal() bool { return r.Site.Live.MinimalISO || r.Site.Cluster.IsExternal }

// stageFull copies the base while the keys are made.
func (b build) stageFull(ctx context.Context, name string) ([]string, error) {
	file, err := b.dir.Create(name, assetdir.Secret)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copied := make(chan error, 1)
	release := cores.Take()
	go func() {
		defer release()
		copied <- b.base.CopyBase(ctx, file)
	}()

	image, err := b.fullISO()
	if err != nil {
		cancel()
		<-copied
		if errors.Is(err, syscall.ENOSPC) { // the copy took the space, whichever small file noticed
			return nil, assetdir.WriteError(b.dir.Path(name), syscall.ENOSPC)
		}
		return nil, err
	}
	if err := <-copied; err != nil {
		return nil, assetdir.WriteError(b.dir.Path(name), err)
	}
	return []string{name}, assetdir.WriteError(b.dir.Path(name), image.Patch(file))
}

func (b build) fullISO() (*iso.Image, error) {
	set, _, err := b.compose(false)
	if err != nil {
		return nil, err
	}
	return set.Full()
}

// rootfsURL returns where the hosts of a minimal ISO find the root file system of that very build.
func (b build) rootfsURL() (string, error) {
	if !(media.Set{Base: b.base.Image}).HasMinimal() {
		return "", hint.New("the base ISO has no coreos/miniso.dat to derive a minimal one from",
			"use an unmodified RHCOS live ISO, or a full ISO")
	}
	if b.publishedRootfs() == "" && b.Site.Server().HasRegistry {
		return "", hint.New("the hosts of an air-gapped site cannot fetch the root file system from the internet",
			"set bootArtifactsBaseURL, or use `bareboot agent serve`")
	}
	url := cmp.Or(b.publishedRootfs(), b.base.rootfsURL)
	if url == "" {
		return "", hint.New("no URL is known for the root file system of this base ISO",
			"set bootArtifactsBaseURL, or use `bareboot agent serve`")
	}
	return url, nil
}

func (b build) stageMinimal(ctx context.Context, name, rootfsURL string) ([]string, error) {
	b.WarnIfFullISOIsNeeded()
	set, _, err := b.compose(false)
	if err != nil {
		return nil, err
	}
	image, err := media.Whole(set.Minimal(rootfsURL))
	if err != nil {
		return nil, err
	}
	b.Assets.Infof("The ISO is minimal: the hosts fetch %s", rootfsURL)
	files := []media.File{{Name: name, Content: image, IsSecret: true}}
	if b.publishedRootfs() == "" {
		return b.stageFiles(ctx, files)
	}
	rootfs, err := set.Rootfs()
	if err != nil {
		return nil, err
	}
	rootfs.Name = ArtifactsDirectory + rootfs.Name
	files = append(files, rootfs)
	b.removeStaleArtifacts(ArtifactsDirectory, files)
	return b.stageFiles(ctx, files)
}
