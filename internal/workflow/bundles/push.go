package bundles

import (
	"context"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/bytesize"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
)

const parallelUploads = 6

// Push copies a bundle to a location such as registry.example.com/ocp. It returns the manifests with which a cluster uses it there.
func Push(ctx context.Context, options workflow.Options, dir, location string, access Access) ([]ztp.File, error) {
	options = options.WithDefaults()
	location = strings.TrimSuffix(strings.TrimPrefix(location, "docker://"), "/")
	if !isLocation(location) || !hasHost(location) {
		return nil, hint.New("the destination is not a registry, or a path in one",
			"write it as in registry.example.com:8443/ocp, in lower case and with no scheme, login or tag")
	}
	client, err := access.client(options)
	if err != nil {
		return nil, err
	}
	b, err := bundle.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := b.CheckSizes(b.Images()); err != nil {
		return nil, err
	}
	resources, err := site.ClusterResources(b, location, nil)
	if err != nil {
		return nil, err
	}
	p := &push{Options: options, bundle: b, location: location, pusher: client.NewPusher(b)}
	if err := p.blobs(ctx); err != nil {
		return nil, err
	}
	return resources, p.manifests(ctx)
}

type push struct {
	workflow.Options
	bundle   *bundle.Bundle
	location string
	pusher   *release.Pusher
}

// tree returns an image's manifest after those of its index, which is the order that a registry takes them in.
func (p *push) tree(digest string) (manifests []bundle.Manifest, err error) {
	top, err := p.bundle.Manifest(digest)
	if err != nil {
		return nil, err
	}
	for _, child := range p.bundle.Children(top) {
		below, err := p.tree(child.Digest)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, below...)
	}
	return append(manifests, top), nil
}

func (p *push) blobs(ctx context.Context) error {
	var digests []string
	var total int64
	blobs, repositories := map[string]bundle.Descriptor{}, map[string][]string{}
	for _, image := range p.bundle.Images() {
		manifests, err := p.tree(image.Digest)
		if err != nil {
			return err
		}
		for _, manifest := range manifests {
			for _, blob := range manifest.Blobs {
				if _, isKnown := blobs[blob.Digest]; !isKnown {
					digests, blobs[blob.Digest] = append(digests, blob.Digest), blob
					total += blob.Size
				}
				if repository := p.location + "/" + image.Repository; !slices.Contains(repositories[blob.Digest], repository) {
					repositories[blob.Digest] = append(repositories[blob.Digest], repository)
				}
			}
		}
	}
	p.Infof("Pushing %s to %s", bytesize.Format(total), p.location)
	meter := bundle.NewMeter(total, p.OnDownload)
	return inParallel(ctx, parallelUploads, digests, func(ctx context.Context, digest string) error {
		return p.pusher.Blob(ctx, repositories[digest], blobs[digest], meter.Add)
	})
}

// manifests tags the releases last, so that one that is there is whole.
func (p *push) manifests(ctx context.Context) error {
	isRelease := func(image bundle.Image) bool {
		return image.Repository == bundle.ReleaseRepository && !image.IsSignature()
	}
	others := slices.DeleteFunc(p.bundle.Images(), isRelease)
	releases := slices.DeleteFunc(p.bundle.Images(), func(image bundle.Image) bool { return !isRelease(image) })
	if err := inParallel(ctx, parallelUploads, others, p.image); err != nil {
		return err
	}
	return inParallel(ctx, parallelUploads, releases, p.image)
}

func (p *push) image(ctx context.Context, image bundle.Image) error {
	manifests, err := p.tree(image.Digest)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		reference := "@" + manifest.Digest
		if manifest.Digest == image.Digest {
			reference = ":" + image.Tag
		}
		if err := p.pusher.Manifest(ctx, p.location+"/"+image.Repository+reference, manifest); err != nil {
			return err
		}
	}
	return nil
}
