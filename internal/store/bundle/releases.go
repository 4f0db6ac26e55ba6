package bundle

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"github.com/bareboot/bareboot/internal/format/releasesig"
)

// Release is a release image. Its tag is <version>-<architecture>.
type Release struct {
	Image
	// Architecture is spelt as in x86_64, or is "multi". It is empty if the tag does not tell.
	Version, Architecture string
}

// NewRelease returns the place of a release image.
func NewRelease(version, architecture, source, digest string) Release {
	tag := strings.ReplaceAll(version, "+", "_") + "-" + architecture
	return Release{Image{Repository: ReleaseRepository, Tag: tag, Digest: digest, Source: source}, version, architecture}
}

// Component returns the place of one of the release's images.
func (r Release) Component(name, pullSpec string) Image {
	_, digest, _ := strings.Cut(pullSpec, "@")
	return Image{Repository: ComponentRepository, Tag: r.Tag + "-" + name, Digest: digest, Source: pullSpec}
}

var releaseTag = regexp.MustCompile(`^(\d+\.\d+\.\d+.*?)(?:-(x86_64|aarch64|ppc64le|s390x|multi))?$`)

// Releases returns the bundle's releases.
func (b *Bundle) Releases() (releases []Release) {
	for _, tag := range b.Tags(ReleaseRepository) {
		if match := releaseTag.FindStringSubmatch(tag); match != nil {
			image, _ := b.Tagged(ReleaseRepository, tag)
			releases = append(releases, Release{image, strings.ReplaceAll(match[1], "_", "+"), match[2]})
		}
	}
	return releases
}

// Components returns the images that a release names.
func (b *Bundle) Components(release Release) (images []Image) {
	for _, tag := range b.Tags(ComponentRepository) {
		if strings.HasPrefix(tag, release.Tag+"-") {
			image, _ := b.Tagged(ComponentRepository, tag)
			images = append(images, image)
		}
	}
	return images
}

// SignatureFile returns the name of a release's nth OpenPGP signature. That directory is laid out as a signature store.
func SignatureFile(digest string, n int) string { return "signatures/" + releasesig.Path(digest, n) }

// Signatures returns the OpenPGP signatures of a release.
func (b *Bundle) Signatures(digest string) (signatures [][]byte, err error) {
	for n := 1; n <= releasesig.MaxCount; n++ {
		signature, err := b.readFile(SignatureFile(digest, n), releasesig.MaxSize)
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, signature)
	}
	return signatures, nil
}

// ImagesOf returns all that the hosts pull for a release: itself, its components, and their sigstore signatures.
func (b *Bundle) ImagesOf(release Release) []Image {
	images := append([]Image{release.Image}, b.Components(release)...)
	for _, image := range images {
		digests := []string{image.Digest}
		manifest, _ := b.Manifest(image.Digest) // Inspect reports it
		for _, child := range manifest.Children {
			digests = append(digests, child.Digest)
		}
		for _, digest := range digests {
			if signature, ok := b.byName[image.Signature(digest).Name()]; ok {
				images = append(images, signature)
			}
		}
	}
	return images
}
