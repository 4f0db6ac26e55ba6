// Package iso is an immutable, lazy view of a CoreOS live ISO. An Image is the
// base file and a short list of replaced or appended byte ranges: nothing is
// unpacked or moved, so every boot record stays valid.
package iso

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// ErrNotLiveISO is wrapped by the errors of Open for a file that is not a whole CoreOS live ISO.
var ErrNotLiveISO = errors.New("not a whole CoreOS live ISO")

// Image is a live ISO with changes. It is safe for concurrent use.
type Image struct {
	base *os.File
	size int64
	// runs ascend, and patches apply over them in order. All that both leave out is zero.
	runs    []run
	patches []patch
}

// run is a range of the image that the base has at source.
type run struct {
	extent
	source int64
}

type patch struct {
	offset int64
	data   []byte
}

func (p patch) extent() extent { return extent{p.offset, int64(len(p.data))} }

// Open opens a live ISO. Images derived from it share its file, until Close.
func Open(path string) (*Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	img := &Image{base: file, size: size, runs: []run{{extent{0, size}, 0}}}
	if err == nil {
		err = img.check()
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s is %w: %w", path, ErrNotLiveISO, err)
	}
	return img, nil
}

// ErrTruncated is the cause of a failure to open an image whose end is missing.
var ErrTruncated = errors.New("it is cut short")

func (img *Image) check() error {
	volumes, err := img.volumes()
	if err != nil {
		return err
	}
	want := volumes[0].size
	if gpt, ok := img.primaryGPT(); ok {
		want = max(want, (gpt.backupBlock()+1)*blockSize)
	}
	if img.size < want {
		return fmt.Errorf("%w, at %d of %d bytes", ErrTruncated, img.size, want)
	}
	_, err = img.ignitionArea()
	return err
}

// Close closes the base file, for this image and all that share it.
func (img *Image) Close() error { return img.base.Close() }

// Size returns the length of the image in bytes.
func (img *Image) Size() int64 { return img.size }

// ReadAt implements io.ReaderAt.
func (img *Image) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, errors.New("negative offset")
	}
	wanted := len(p)
	p = p[:max(min(int64(wanted), img.size-offset), 0)]
	clear(p)
	asked := extent{offset, int64(len(p))}
	for _, r := range img.runs {
		if part := r.overlap(asked); part.length > 0 {
			if _, err := img.base.ReadAt(p[part.offset-offset:][:part.length], r.source+part.offset-r.offset); err != nil {
				return 0, fmt.Errorf("reading %s: %v", img.base.Name(), err) //nolint:errorlint // its EOF is not the image's
			}
		}
	}
	for _, change := range img.patches {
		if part := change.extent().overlap(asked); part.length > 0 {
			copy(p[part.offset-offset:][:part.length], change.data[part.offset-change.offset:])
		}
	}
	if len(p) < wanted {
		return len(p), io.EOF
	}
	return len(p), nil
}

// Architecture returns x86_64, aarch64, ppc64le or s390x, going by the boot
// loaders, or "" if there is none that it knows.
func (img *Image) Architecture() string {
	for _, sign := range [][2]string{
		{"images/cdboot.img", "s390x"}, {"isolinux/isolinux.bin", "x86_64"}, {"images/efiboot.img", "aarch64"}, {"boot/grub/grub.cfg", "ppc64le"},
	} {
		if _, err := img.find(sign[0]); err == nil {
			return sign[1]
		}
	}
	return ""
}

// VolumeID returns the label, which names the OS and its build.
func (img *Image) VolumeID() string {
	id, _ := img.read(extent{firstDescriptor + 40, 32}) // Open has read that sector
	return strings.TrimRight(string(id), " \x00")
}

// File returns a file of the image by its path, such as images/pxeboot/vmlinuz.
// The error for a missing one wraps fs.ErrNotExist.
func (img *Image) File(path string) (*io.SectionReader, error) {
	found, err := img.find(path)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(img, found.offset, found.length), nil
}

func (img *Image) with(patches ...patch) *Image {
	changed := *img
	changed.patches = slices.Concat(img.patches, patches)
	for _, p := range patches {
		changed.size = max(changed.size, p.offset+int64(len(p.data)))
	}
	return &changed
}

func (img *Image) read(e extent) ([]byte, error) {
	if !e.within(extent{0, img.size}) {
		return nil, fmt.Errorf("%w or damaged: %d bytes at %d lie outside its %d", ErrTruncated, e.length, e.offset, img.size)
	}
	data := make([]byte, e.length)
	_, err := img.ReadAt(data, e.offset)
	return data, err
}
