package bundles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
)

// plan is all that a bundle is to have. Making it reads manifests, and writes nothing.
type plan struct {
	writer  *bundle.Writer
	session *release.Session
	// releases are those that were asked for.
	releases []*release.Release
	// signatures has the OpenPGP ones to write, by the release's digest.
	signatures map[string][][]byte

	mutex sync.Mutex
	// images is by name, and the others by digest.
	images    map[string]bundle.Image
	manifests map[string]bundle.Manifest
	blobs     map[string]plannedBlob
}

type plannedBlob struct {
	bundle.Descriptor
	repository string
}

func newPlan(writer *bundle.Writer, session *release.Session) *plan {
	return &plan{
		writer: writer, session: session, signatures: map[string][][]byte{},
		images: map[string]bundle.Image{}, manifests: map[string]bundle.Manifest{}, blobs: map[string]plannedBlob{},
	}
}

func (p *plan) has(image bundle.Image) bool {
	_, has := p.images[image.Name()]
	return has
}

// add plans images. With findSignatures, it also asks for the sigstore signature of each, and of each in an index.
func (p *plan) add(ctx context.Context, images []bundle.Image, findSignatures bool) error {
	return inParallel(ctx, release.MaxParallel, images, func(ctx context.Context, image bundle.Image) error {
		digests, err := p.addImage(ctx, image)
		if err != nil || !findSignatures {
			return err
		}
		for _, digest := range digests {
			if err := p.addSignature(ctx, image.Signature(digest)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *plan) addSignature(ctx context.Context, signature bundle.Image) error {
	manifest, err := p.session.Manifest(ctx, signature.Source)
	if errors.Is(err, release.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = p.addManifest(ctx, signature, manifest)
	return err
}

// addImage returns the digests of the image, and of those in its index.
func (p *plan) addImage(ctx context.Context, image bundle.Image) ([]string, error) {
	pullSpec := image.Source
	if image.Digest != "" {
		pullSpec = image.PullSpec()
	}
	manifest, err := p.fetch(ctx, pullSpec)
	if err != nil {
		return nil, err
	}
	return p.addManifest(ctx, image, manifest)
}

// fetch takes a manifest from the bundle, if that has it.
func (p *plan) fetch(ctx context.Context, pullSpec string) (bundle.Manifest, error) {
	if digest := pullspec.Digest(pullSpec); digest != "" {
		if manifest, err := p.writer.Manifest(digest); err == nil {
			return manifest, nil
		}
	}
	return p.session.Manifest(ctx, pullSpec)
}

// maxManifests limits those of one image. An index has a few for each architecture.
const maxManifests = 256

func (p *plan) addManifest(ctx context.Context, image bundle.Image, top bundle.Manifest) (digests []string, err error) {
	image.Digest = top.Digest
	if !image.IsValid() {
		return nil, fmt.Errorf("%s has a name or a digest that a mirror cannot have", image.Source)
	}
	repository := pullspec.Repository(image.Source)
	tree := []bundle.Manifest{top}
	for i := 0; i < len(tree); i++ {
		if len(tree)+len(tree[i].Children) > maxManifests {
			return nil, fmt.Errorf("%s has more than %d manifests", image.Source, maxManifests)
		}
		for _, child := range tree[i].Children {
			manifest, err := p.fetch(ctx, repository+"@"+child.Digest)
			if err != nil {
				return nil, err
			}
			tree = append(tree, manifest)
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.images[image.Name()] = image
	for _, manifest := range tree {
		digests = append(digests, manifest.Digest)
		p.manifests[manifest.Digest] = manifest
		for _, blob := range manifest.Blobs {
			p.blobs[blob.Digest] = plannedBlob{blob, repository}
		}
	}
	return digests, nil
}

// lacking returns the blobs to fetch. The largest come first, so that none is left to run alone at the end.
func (p *plan) lacking() []plannedBlob {
	blobs := slices.DeleteFunc(slices.Collect(maps.Values(p.blobs)), func(blob plannedBlob) bool {
		_, isLacking := p.writer.Lacks(blob.Descriptor)
		return !isLacking
	})
	slices.SortFunc(blobs, func(a, b plannedBlob) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Digest, b.Digest))
	})
	return blobs
}

// sizes returns that of the whole bundle, the bytes of blobs that it lacks, and the number of files to make.
func (p *plan) sizes() (total, lacking, files int64) {
	for _, manifest := range p.manifests {
		total += manifest.Size
		if _, isLacking := p.writer.Lacks(manifest.Descriptor); isLacking {
			files++
		}
	}
	for _, blob := range p.blobs {
		total += blob.Size
		if size, isLacking := p.writer.Lacks(blob.Descriptor); isLacking {
			lacking += size
			files++
		}
	}
	return total, lacking, files
}
