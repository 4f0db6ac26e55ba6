package bundle

import (
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/lazy"
)

// A mirror has releases where oc-mirror puts them, so that either tool can add to what the other began.
const (
	ReleaseRepository   = "openshift/release-images"
	ComponentRepository = "openshift/release"
)

// Image is a manifest, or an index of them, and its place on a mirror.
type Image struct {
	// Repository has no host. Every image has a Tag, since registries delete those without one.
	Repository, Tag string
	Digest          string
	// Source is the pull spec that it was copied from. An archive may not tell, or tell only the repository.
	Source string
	// IsSigned is set for a release that was stored with an OpenPGP signature.
	IsSigned bool
}

// Name returns the image's name on a mirror.
func (i Image) Name() string { return i.Repository + ":" + i.Tag }

// PullSpec returns the image's source repository with its digest.
func (i Image) PullSpec() string { return pullspec.Repository(i.Source) + "@" + i.Digest }

// IsSignature reports whether the image is the sigstore signature of another.
func (i Image) IsSignature() bool { return signatureTag().MatchString(i.Tag) }

// IsOfRelease reports whether the image belongs to a release.
func (i Image) IsOfRelease() bool {
	return i.Repository == ReleaseRepository || i.Repository == ComponentRepository
}

// Signature returns where the sigstore signature of the image, or of one in its index, belongs.
func (i Image) Signature(digest string) Image {
	tag := digestTag(digest) + ".sig"
	return Image{Repository: i.Repository, Tag: tag, Source: pullspec.Repository(i.Source) + ":" + tag}
}

// Extra returns the place of an image that is no part of a release: its own, without the host.
func Extra(pullSpec string) Image {
	repository := pullspec.Repository(pullSpec)
	_, path, _ := strings.Cut(repository, "/")
	tag, digest, _ := strings.Cut(strings.TrimPrefix(pullSpec, repository), "@")
	if tag == "" {
		tag = digestTag(digest)
	}
	return Image{Repository: path, Tag: strings.TrimPrefix(tag, ":"), Digest: digest, Source: pullSpec}
}

func digestTag(digest string) string { return strings.Replace(digest, ":", "-", 1) }

const (
	repositoryPattern = `[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*`
	tagPattern        = `\w[\w.-]{0,127}`
)

var (
	validName    = lazy.Regexp(`^` + repositoryPattern + `:` + tagPattern + `$`)
	validDigest  = lazy.Regexp(`^sha256:[0-9a-f]{64}$`)
	signatureTag = lazy.Regexp(`^sha256-[0-9a-f]{64}\.sig$`)
)

// IsDigest reports whether text is a SHA-256 digest. No other text becomes the name of a file.
func IsDigest(text string) bool { return validDigest().MatchString(text) }

// IsValid reports whether a mirror can hold the image under its name.
func (i Image) IsValid() bool {
	return validName().MatchString(i.Name()) && IsDigest(i.Digest) && (i.Source == "" || pullspec.IsPlain(i.Source))
}

func sorted(byName map[string]Image) []Image {
	images := make([]Image, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		images = append(images, byName[name])
	}
	return images
}
