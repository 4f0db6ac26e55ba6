package iso

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
)

// InitrdFile is a file to add to the initramfs.
type InitrdFile struct {
	// Path has no leading slash. Its directories are created too, so none may be a link in the initramfs.
	Path string
	// With fs.ModeSymlink, Data is the link's target.
	Mode fs.FileMode
	Data []byte
}

// compressedArchive returns an initrd that holds the config. Every CoreOS kernel reads gzip.
func compressedArchive(config []byte, files []InitrdFile) ([]byte, error) {
	if len(config) > MaxIgnitionSize {
		return nil, fmt.Errorf("the Ignition config is %w: it has %d bytes, over the limit of %d", ErrTooLarge, len(config),
			MaxIgnitionSize)
	}
	members := []cpiogz.File{{Path: configName, Mode: 0o600, Data: config}}
	for _, file := range files {
		members = append(members, cpiogz.File(file))
	}
	return cpiogz.Pack(cpiogz.WithFolders(members))
}

// Initrd returns the image's initrd with a config and more files appended, for booting from the network.
func (img *Image) Initrd(config []byte, files ...InitrdFile) (*io.SectionReader, error) {
	found, err := img.find("images/pxeboot/initrd.img")
	if err != nil {
		return nil, err
	}
	archive, err := compressedArchive(config, files)
	if err != nil {
		return nil, err
	}
	initrd := &Image{base: img.base}
	for _, r := range img.runs {
		if part := r.overlap(found.extent); part.length > 0 {
			initrd.runs = append(initrd.runs, run{extent{part.offset - found.offset, part.length}, r.source + part.offset - r.offset})
		}
	}
	// The kernel finds an archive only on a 4-byte boundary, and a boot loader may append the rootfs.
	initrd = initrd.with(patch{roundUp(found.length, 4), archive})
	initrd.size = roundUp(initrd.size, 4)
	return io.NewSectionReader(initrd, 0, initrd.size), nil
}
