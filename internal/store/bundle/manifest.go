package bundle

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// MaxManifestSize is the limit of registries.
const MaxManifestSize = 4 << 20

const (
	ociIndex    = "application/vnd.oci.image.index.v1+json"
	ociManifest = "application/vnd.oci.image.manifest.v1+json"
)

// MediaTypes are those of the manifests and indexes that a bundle holds.
var MediaTypes = []string{
	ociIndex, ociManifest,
	"application/vnd.docker.distribution.manifest.list.v2+json", "application/vnd.docker.distribution.manifest.v2+json",
}

// Descriptor names a blob.
type Descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int64  `json:"size"`
}

// Manifest is that of an image, or an index of several.
type Manifest struct {
	Descriptor
	Data []byte
	// Children are the manifests of an index. Blobs are the config of an image, and then its layers.
	Children, Blobs []Descriptor
}

// ErrNotManifest means that a blob is a layer, a config, or a manifest of a format that hosts no longer pull.
var ErrNotManifest = errors.New("it is not an OCI or Docker v2 manifest")

// ParseManifest reads a manifest, whose bytes it keeps as they are.
func ParseManifest(data []byte) (Manifest, error) {
	var parsed struct {
		SchemaVersion     int
		MediaType         string
		Config            *Descriptor
		Manifests, Layers []Descriptor
	}
	if json.Unmarshal(data, &parsed) != nil || parsed.SchemaVersion != 2 {
		return Manifest{}, ErrNotManifest
	}
	// Only OCI's formats may leave the media type out.
	manifest := Manifest{Descriptor: Descriptor{cmp.Or(parsed.MediaType, ociIndex), DigestOf(data), int64(len(data))}, Data: data}
	if parsed.Config == nil {
		manifest.Children = parsed.Manifests
	} else {
		manifest.MediaType = cmp.Or(parsed.MediaType, ociManifest)
		manifest.Blobs = append([]Descriptor{*parsed.Config}, parsed.Layers...)
	}
	if !slices.Contains(MediaTypes, manifest.MediaType) {
		return Manifest{}, ErrNotManifest
	}
	for _, part := range slices.Concat(manifest.Children, manifest.Blobs) {
		if !IsDigest(part.Digest) || part.Size < 0 || part.Size > maxBlobSize {
			return Manifest{}, fmt.Errorf("it names a blob with an invalid digest or size (%q)", part.Digest)
		}
	}
	return manifest, nil
}

// maxBlobSize keeps sums of sizes from overflowing.
const maxBlobSize = 1 << 40

// DigestOf returns the digest of some content.
func DigestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Manifest reads a manifest, and checks it against its digest.
func (b *Bundle) Manifest(digest string) (Manifest, error) {
	blob, err := b.Blob(digest)
	if err != nil {
		return Manifest{}, err
	}
	defer blob.Close()
	if blob.Size() > MaxManifestSize {
		return Manifest{}, b.damaged(blob.name, ErrNotManifest)
	}
	data, err := blob.readAll()
	if err != nil {
		return Manifest{}, err
	}
	if DigestOf(data) != digest {
		return Manifest{}, b.damaged(blob.name, errChecksum)
	}
	manifest, err := ParseManifest(data)
	if err != nil {
		return Manifest{}, b.damaged(blob.name, err)
	}
	return manifest, nil
}
