package iso

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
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
	area := ignitionArea{
		extent:      extent{file.offset + info.Offset, file.length - info.Offset},
		path:        info.File,
		isWholeFile: info.Offset == 0 && info.Length == nil,
	}
	if info.Length != nil {
		area.length = *info.Length
	}
	if area.length == 0 || area.length > 2*MaxIgnitionSize || !area.within(file.extent) {
		return ignitionArea{}, fmt.Errorf("its Ignition area does not fit in %s", info.File)
	}
	return area, nil
}

// WithIgnition returns the image with a config, and any more files for the
// initramfs, in place of those that it had. What outgrows the area gets a larger
// one at the image's end, except on s390x, where it is part of the boot image.
func (img *Image) WithIgnition(config []byte, files ...InitrdFile) (*Image, error) {
	area, err := img.ignitionArea()
	if err != nil {
		return nil, err
	}
	archive, err := compressedArchive(config, files)
	if err != nil {
		return nil, err
	}
	cleared := img.with(zeroPatches(area.extent)...)
	switch {
	case int64(len(archive)) <= area.length:
		return cleared.with(patch{area.offset, slices.Clone(archive)}), nil // without the buffer's spare room
	case area.isWholeFile && img.Architecture() != "s390x":
		return cleared.withFileMovedToEnd(area.path, archive)
	}
	return nil, fmt.Errorf("the Ignition config is %w: it takes %d bytes when compressed, and the area in %s holds %d and cannot grow",
		ErrTooLarge, len(archive), area.path, area.length)
}

// zeros is shared, so that an image takes no more memory than its archive.
var zeros [1 << 20]byte

func zeroPatches(e extent) (patches []patch) {
	for offset := e.offset; offset < e.end(); offset += int64(len(zeros)) {
		patches = append(patches, patch{offset, zeros[:min(int64(len(zeros)), e.end()-offset)]})
	}
	return patches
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
	files, err := cpiogz.Unpack(io.NewSectionReader(img, area.offset, area.length), 2*MaxIgnitionSize)
	if err != nil {
		return nil, fmt.Errorf("the Ignition area is damaged, or another program filled it: %w", err)
	}
	return files[configName], nil
}
