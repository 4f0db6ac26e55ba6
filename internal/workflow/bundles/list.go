package bundles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/bytesize"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
)

// Listing is what a bundle holds.
type Listing struct {
	// Size counts each blob once.
	Size     int64     `json:"size"`
	Releases []Release `json:"releases"`
	Catalogs []Image   `json:"catalogs"`
	// Images are the others, without the sigstore signatures.
	Images   []Image   `json:"images"`
	Problems []Problem `json:"problems"`

	remedy string
}

// Image is one of a bundle.
type Image struct {
	// Name is its repository and tag on a mirror, and Source is where it came from, if that is known.
	Name   string `json:"name"`
	Source string `json:"source,omitempty"`
	Digest string `json:"digest"`
}

// Release is one of a bundle.
type Release struct {
	Image
	Version      string `json:"version"`
	Architecture string `json:"architecture"`
	Components   int    `json:"components"`
	Size         int64  `json:"size"`
	// SigstoreSignatures counts those of the release and its components.
	SigstoreSignatures int `json:"sigstoreSignatures"`
	// Signature is that of OpenPGP: verified, unverified, damaged or none.
	Signature string `json:"signature"`
	// SignedBy is the fingerprint of the key of a verified signature.
	SignedBy string `json:"signedBy,omitempty"`
}

// Problem is a file that is missing or damaged, and the images that need it.
type Problem struct {
	File    string   `json:"file"`
	Message string   `json:"message"`
	Images  []string `json:"images"`
}

// Err returns an error if there are problems.
func (l Listing) Err() error {
	if len(l.Problems) == 0 {
		return nil
	}
	return hint.Errorf("%d of the bundle's files are missing or damaged", len(l.Problems)).WithHint("%s", l.remedy)
}

// List reads a bundle's manifests, and finds files that are missing or have the wrong size.
func List(dir string, keyFiles ...string) (Listing, error) {
	return list(dir, keyFiles, func(*bundle.Contents) error { return nil })
}

// Verify is List, and also reads every blob for its checksum.
func Verify(ctx context.Context, options workflow.Options, dir string, keyFiles ...string) (Listing, error) {
	options = options.WithDefaults()
	return list(dir, keyFiles, func(contents *bundle.Contents) error {
		options.Infof("Reading %s", bytesize.Format(contents.Size()))
		return contents.Verify(ctx, options.OnDownload)
	})
}

func list(dir string, keyFiles []string, check func(*bundle.Contents) error) (Listing, error) {
	keys, err := readKeys(keyFiles)
	if err != nil {
		return Listing{}, err
	}
	b, err := bundle.Open(dir)
	if err != nil {
		return Listing{}, err
	}
	contents, err := b.Inspect(b.Images())
	if err != nil {
		return Listing{}, err
	}
	if err := check(contents); err != nil {
		return Listing{}, err
	}
	l := Listing{
		Size: contents.Size(), Releases: []Release{}, Catalogs: []Image{}, Images: []Image{}, Problems: []Problem{}, remedy: b.Remedy(),
	}
	for _, problem := range contents.Problems() {
		l.Problems = append(l.Problems, Problem{problem.Name, problem.Error(), problem.Images})
	}
	for _, each := range b.Releases() {
		if err := l.addRelease(b, each, keys); err != nil {
			return Listing{}, err
		}
	}
	catalogs := b.Catalogs()
	for _, image := range b.Images() {
		if slices.Contains(catalogs, image) {
			l.Catalogs = append(l.Catalogs, describe(image))
		} else if !image.IsOfRelease() && !image.IsSignature() {
			l.Images = append(l.Images, describe(image))
		}
	}
	return l, nil
}

func describe(image bundle.Image) Image { return Image{image.Name(), image.Source, image.Digest} }

func (l *Listing) addRelease(b *bundle.Bundle, release bundle.Release, keys releasesig.Keys) error {
	images := b.ImagesOf(release)
	contents, err := b.Inspect(images)
	if err != nil {
		return err
	}
	components := len(b.Components(release))
	listed := Release{
		Image: describe(release.Image), Version: release.Version, Architecture: release.Architecture,
		Components: components, Size: contents.Size(), SigstoreSignatures: len(images) - components - 1,
	}
	problem := listed.checkSignatures(b, release, keys)
	if problem != nil {
		listed.Signature = "damaged"
		l.Problems = append(l.Problems, Problem{problem.Name, problem.Error(), []string{release.Name()}})
	}
	l.Releases = append(l.Releases, listed)
	return nil
}

func (r *Release) checkSignatures(b *bundle.Bundle, release bundle.Release, keys releasesig.Keys) *bundle.FileError {
	signatures, err := b.Signatures(release.Digest)
	if unreadable, ok := errors.AsType[*bundle.FileError](err); ok {
		return unreadable
	}
	if len(signatures) == 0 && release.IsSigned {
		return &bundle.FileError{Name: bundle.SignatureFile(release.Digest, 1), Cause: cmp.Or(err, fs.ErrNotExist)}
	}
	r.Signature = "none"
	for i, signature := range signatures {
		switch signer, err := keys.Verify(signature, release.Digest); {
		case err == nil:
			r.Signature, r.SignedBy = "verified", signer
		case !errors.Is(err, releasesig.ErrUnknownKey):
			return &bundle.FileError{Name: bundle.SignatureFile(release.Digest, i+1), Cause: fmt.Errorf("as a signature, %w", err)}
		case r.SignedBy == "":
			r.Signature = "unverified"
		}
	}
	return nil
}
