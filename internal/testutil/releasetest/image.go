package releasetest

import (
	"archive/tar"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// File is a file of a layer. It is Text, or a copy of the file From, or a symbolic Link.
type File struct {
	Path, Text, From, Link string
}

// Image returns an image with a layer for each list of files, the lowest first.
func Image(architecture string, config v1.Config, layers ...[]File) (v1.Image, error) {
	configFile := &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"}}
	image, err := mutate.ConfigFile(empty.Image, configFile)
	if err != nil {
		return nil, err
	}
	for _, files := range layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
			reader, writer := io.Pipe()
			go func() { writer.CloseWithError(writeTar(writer, files)) }()
			return reader, nil
		})
		if err != nil {
			return nil, err
		}
		image, err = mutate.AppendLayers(image, layer)
		if err != nil {
			return nil, err
		}
	}
	return image, nil
}

func writeTar(w io.Writer, files []File) error {
	archive := tar.NewWriter(w)
	for _, file := range files {
		if err := file.write(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (f File) write(archive *tar.Writer) error {
	header := &tar.Header{Name: f.Path, Mode: 0o755, Size: int64(len(f.Text)), Linkname: f.Link}
	var content io.Reader = strings.NewReader(f.Text)
	if f.Link != "" {
		header.Typeflag = tar.TypeSymlink
	}
	if f.From != "" {
		file, err := os.Open(f.From)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		content = file
		header.Size = info.Size()
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
