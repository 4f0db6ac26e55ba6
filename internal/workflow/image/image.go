// Package image turns a recipe into boot media: an ISO, PXE files, or views to serve.
// It is the same for every kind of image.
package image

import (
	"context"
	"fmt"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/iso"
)

// Recipe is all that an image is made from.
type Recipe struct {
	Assets workflow.Assets
	Site   workflow.Resolved
	// Prefix starts the name of every file, before the architecture.
	Prefix string
	// Compose is called with the directory locked. It stages the state that goes with the image, and returns
	// the live system and its tokens. It may make keys, so an ISO is copied meanwhile.
	Compose func(*assetdir.Dir) (ignition.Part, identity.Tokens, error)
}

func (r Recipe) name() string { return r.Prefix + "." + r.Site.Cluster.Architecture }

// WarnIfFullISOIsNeeded is for every medium whose hosts fetch their root file system.
func (r Recipe) WarnIfFullISOIsNeeded() {
	if v := r.Site.Release.Version; v.NeedsFullISO() {
		r.Assets.Warnf("The bootstrap of OKD %s fails on a host that booted a minimal ISO or by PXE; "+
			"boot the rendezvous host from the full ISO", v.MajorMinor())
	}
}

// build is a recipe with its base ISO open and its directory locked.
type build struct {
	Recipe
	base baseISO
	dir  *assetdir.Dir
}

func (r Recipe) start(ctx context.Context) (build, error) {
	base, err := r.openBase(ctx)
	if err != nil {
		return build{}, err
	}
	dir, err := r.Assets.OpenDir(ctx)
	if err != nil {
		base.Close()
		return build{}, err
	}
	return build{r, base, dir}, nil
}

// compose returns the media. Those that are served fetch their root file system from us.
func (b build) compose(isServed bool) (media.Set, identity.Tokens, error) {
	system, tokens, err := b.Compose(b.dir)
	if err != nil {
		return media.Set{}, tokens, err
	}
	config, err := system.Ignition()
	early := system.OnlyInitramfs()
	return media.Set{
		Base: b.base.Image, BasePath: b.base.path, Name: b.name(), Config: config, KernelArgs: system.KernelArgs,
		Revision:  system.Revision.ID,
		Initramfs: func(rootfsURL string) ([]iso.InitrdFile, error) { return early.Initramfs(rootfsURL, isServed), nil },
	}, tokens, err
}

// write puts in place the files that stage names, and returns their paths.
func (r Recipe) write(ctx context.Context, stage func(build) ([]string, error)) ([]string, error) {
	b, err := r.start(ctx)
	if err != nil {
		return nil, err
	}
	defer b.base.Close()
	defer b.dir.Close()
	names, err := stage(b)
	if err != nil {
		return nil, err
	}
	for i := range names {
		names[i] = b.dir.Path(names[i])
	}
	return names, b.dir.Commit()
}

// Sums tells one build from another. If Image differs where Inputs does not, bareboot itself has changed.
// Base and Revision are those of two of its parts.
type Sums struct{ Image, Inputs, Base, Revision string }

// Open saves the state that goes with the media, and returns them without writing one.
// It saves nothing if accept refuses their sums. The caller closes their Base.
func (r Recipe) Open(ctx context.Context, accept func(Sums) error) (media.Set, error) {
	b, err := r.start(ctx)
	if err != nil {
		return media.Set{}, err
	}
	defer b.dir.Close()
	set, err := b.open(accept)
	if err != nil {
		b.base.Close()
	}
	return set, err
}

func (b build) open(accept func(Sums) error) (media.Set, error) {
	set, tokens, err := b.compose(true)
	if err != nil {
		return media.Set{}, err
	}
	// This is all that goes into an image but bareboot's own code. It is stored, so its form must stay.
	inputs := fmt.Append(nil, b.Assets.Inputs.Checksums(), b.Site.Settings.IgnitionConfig, b.Site.Release.Image,
		b.base.VolumeID(), b.base.Size(), tokens.PublicKey, b.Assets.ServiceEnv())
	sums := Sums{
		Image:    set.Sum(),
		Inputs:   site.Checksum(inputs)[:32],
		Base:     fmt.Sprint(b.base.VolumeID(), " ", b.base.Size()),
		Revision: set.Revision,
	}
	if err := accept(sums); err != nil {
		return media.Set{}, err
	}
	return set, b.dir.Commit()
}
