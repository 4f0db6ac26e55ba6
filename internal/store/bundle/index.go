package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

const (
	indexFile  = "index.json"
	layoutFile = "oci-layout"
	blobsDir   = "blobs/sha256"

	format = 1
	// maxIndexSize is enough for 500 releases.
	maxIndexSize = 128 << 20
)

// The annotations of the index.
const (
	formatKey = "io.bareboot.bundle.format"
	nameKey   = "org.opencontainers.image.ref.name"
	sourceKey = "io.bareboot.source"
	// signedKey marks a release that has an OpenPGP signature, so that its loss is noticed.
	signedKey = "io.bareboot.signed"
)

type index struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     string            `json:"mediaType"`
	Manifests     []entry           `json:"manifests"`
	Annotations   map[string]string `json:"annotations"`
}

type entry struct {
	Descriptor
	Annotations map[string]string `json:"annotations"`
}

// errDamagedIndex is the one failure to read an index that a new one repairs.
var errDamagedIndex = errors.New("is damaged")

func readIndex(dir string) ([]Image, error) {
	path := filepath.Join(dir, indexFile)
	damaged := func(cause error) error {
		return hint.Errorf("%s %w: %w", path, errDamagedIndex, cause).
			WithHint("copy it again, or run `bareboot bundle create` again with the same releases and images")
	}
	text, err := (&Bundle{Dir: dir}).readFile(indexFile, maxIndexSize)
	if err != nil {
		return nil, err
	}
	var list index
	err = json.Unmarshal(text, &list)
	switch found, _ := strconv.Atoi(list.Annotations[formatKey]); {
	case found > format:
		return nil, hint.Errorf("%s has format %d, which a newer bareboot wrote", path, found).WithHint("use that version")
	case err != nil:
		return nil, damaged(err)
	case found != format:
		return nil, hint.Errorf("%s is another program's, and not a bundle's", path).WithHint("give the bundle a directory of its own")
	}
	var images []Image
	for i, each := range list.Manifests {
		repository, tag, _ := strings.Cut(each.Annotations[nameKey], ":")
		image := Image{Repository: repository, Tag: tag, Digest: each.Digest, Source: each.Annotations[sourceKey]}
		image.IsSigned = each.Annotations[signedKey] == "true"
		if !image.IsValid() || image.Source == "" {
			return nil, damaged(fmt.Errorf("entry %d has an invalid name, source or digest (%q)", i+1, image.Name()+"@"+image.Digest))
		}
		images = append(images, image)
	}
	return images, nil
}

// indexOf returns the index of images whose manifests the bundle has.
func (b *Bundle) indexOf(images []Image) ([]byte, error) {
	list := index{SchemaVersion: 2, MediaType: ociIndex, Annotations: map[string]string{formatKey: strconv.Itoa(format)}}
	for _, image := range images {
		manifest, err := b.Manifest(image.Digest)
		if err != nil {
			return nil, err
		}
		annotations := map[string]string{nameKey: image.Name(), sourceKey: image.Source}
		if image.IsSigned {
			annotations[signedKey] = "true"
		}
		list.Manifests = append(list.Manifests, entry{manifest.Descriptor, annotations})
	}
	return json.MarshalIndent(list, "", " ")
}
