package iso

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cavaliergopher/cpio"
)

const (
	configName = "config.ign"
	// MaxIgnitionSize is the limit for a config. The host unpacks it into memory.
	MaxIgnitionSize = 256 << 20
)

type ignitionArea struct {
	extent
	path string
	// isWholeFile is set when the boot loader reads the area as a file of any size.
	isWholeFile bool
}

func (img *Image) ignitionArea() (ignitionArea, error) {
	info := struct {
		File   string `json:"file"`
		Offset int64  `json:"offset"`
		Length *int64 `json:"length"`
	}{File: "images/ignition.img"}
	if err := img.readJSON("coreos/igninfo.json", &info); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return ignitionArea{}, err
	}
	file, err := img.find(info.File)
	if err != nil {
		return ignitionArea{}, fmt.Errorf("it has no Ignition area: %w", err)
	}
	area := ignitionArea{extent{file.offset + info.Offset, file.length - info.Offset}, info.File, info.Offset == 0 && info.Length == nil}
	if info.Length != nil {
		area.length = *info.Length
	}
	if area.length == 0 || area.length > 2*MaxIgnitionSize || !area.within(file.extent) {
		return ignitionArea{}, fmt.Errorf("its Ignition area does not fit in %s", info.File)
	}
	return area, nil
}

// WithIgnition returns the image with a config in place of any that it had. A
// config that outgrows the area gets a larger one at the image's end, except on
// s390x, where the area is part of the boot image.
func (img *Image) WithIgnition(config []byte) (*Image, error) {
	if len(config) > MaxIgnitionSize {
		return nil, fmt.Errorf("the Ignition config has %d bytes, over the limit of %d", len(config), MaxIgnitionSize)
	}
	area, err := img.ignitionArea()
	if err != nil {
		return nil, err
	}
	archive, err := compressedArchive(config)
	if err != nil {
		return nil, err
	}
	content := make([]byte, area.length)
	switch {
	case int64(len(archive)) <= area.length:
		copy(content, archive)
		return img.with(patch{area.offset, content}), nil
	case area.isWholeFile && img.Architecture() != "s390x":
		return img.with(patch{area.offset, content}).withFileMovedToEnd(area.path, archive)
	}
	return nil, fmt.Errorf("the Ignition config takes %d bytes when compressed, and the area in %s holds %d and cannot grow", len(archive), area.path, area.length)
}

// compressedArchive returns an initrd that holds the config. Every CoreOS kernel reads gzip.
func compressedArchive(config []byte) ([]byte, error) {
	var buffer bytes.Buffer
	compressor := gzip.NewWriter(&buffer)
	archive := cpio.NewWriter(compressor)
	headerErr := archive.WriteHeader(&cpio.Header{Name: configName, Mode: cpio.TypeReg | 0o600, Size: int64(len(config))})
	_, writeErr := archive.Write(config)
	err := errors.Join(headerErr, writeErr, archive.Close(), compressor.Close())
	return buffer.Bytes(), err
}

// Ignition returns the config that WithIgnition embedded, or nil if the area is empty.
func (img *Image) Ignition() ([]byte, error) {
	area, err := img.ignitionArea()
	if err != nil {
		return nil, err
	}
	if first, err := img.read(extent{area.offset, 1}); err != nil || first[0] == 0 {
		return nil, err
	}
	stream, err := gzip.NewReader(io.NewSectionReader(img, area.offset, area.length))
	if err != nil {
		return nil, fmt.Errorf("another program filled the Ignition area: %w", err)
	}
	stream.Multistream(false)
	for archive := cpio.NewReader(io.LimitReader(stream, 2*MaxIgnitionSize)); ; {
		header, err := archive.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s in the Ignition area: %w", configName, err)
		}
		if header.Name == configName {
			return io.ReadAll(archive)
		}
	}
}
