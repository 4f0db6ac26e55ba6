package release

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/klauspost/readahead"
)

// visitor reads a file of an image.
type visitor func(header *tar.Header, content io.Reader) error

// scan visits the wanted files, from the top layer down, until each was seen
// or was deleted by a layer above, or until isEnough.
func scan(image v1.Image, wanted map[string]visitor, isEnough func() bool) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	for _, layer := range slices.Backward(layers) {
		if err := scanLayer(layer, wanted); err != nil || len(wanted) == 0 || isEnough() {
			return err
		}
	}
	return nil
}

// scanLayer removes from wanted what the layer holds or hides.
func scanLayer(layer v1.Layer, wanted map[string]visitor) error {
	stream, err := uncompressed(layer)
	if err != nil {
		return err
	}
	defer stream.Close()
	var hidden []string
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		name := path.Clean("/" + header.Name)
		directory, base := path.Split(name)
		if base == ".wh..wh..opq" {
			hidden = append(hidden, directory)
		} else if deleted, ok := strings.CutPrefix(base, ".wh."); ok {
			hidden = append(hidden, directory+deleted+"/")
		} else if visit := wanted[name]; visit != nil && header.Typeflag == tar.TypeReg {
			delete(wanted, name)
			if err := visit(header, archive); err != nil {
				return err
			}
		}
	}
	for name := range wanted {
		if slices.ContainsFunc(hidden, func(prefix string) bool { return strings.HasPrefix(name+"/", prefix) }) {
			delete(wanted, name)
		}
	}
	// The layer's digest is checked at its end.
	_, err = io.Copy(io.Discard, stream)
	return err
}

// uncompressed receives and hashes a large layer apart from unpacking it. On a processor without
// instructions for SHA-256, the two together would keep one core busy and leave the other waiting.
func uncompressed(layer v1.Layer) (io.ReadCloser, error) {
	if size, _ := layer.Size(); size > 8<<20 {
		layer, _ = partial.CompressedToLayer(aheadLayer{layer}) // it never fails
	}
	return layer.Uncompressed()
}

type aheadLayer struct{ v1.Layer }

func (l aheadLayer) Compressed() (io.ReadCloser, error) {
	stream, err := l.Layer.Compressed()
	if err != nil {
		return nil, err
	}
	return readahead.NewReadCloserSize(stream, 32, 256<<10)
}

// into reads a small file.
func into(data *[]byte) visitor {
	return func(header *tar.Header, content io.Reader) (err error) {
		const limit = 8 << 20
		if header.Size > limit {
			return finalError{fmt.Errorf("%s has %d bytes, over the limit of %d", header.Name, header.Size, limit)}
		}
		*data, err = io.ReadAll(content)
		return err
	}
}
