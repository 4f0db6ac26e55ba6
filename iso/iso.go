package iso

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// The errors that callers can match with errors.Is.
var (
	// ErrNotLiveISO means that Open or New was given something other than a complete CoreOS live ISO.
	ErrNotLiveISO = errors.New("not a complete CoreOS live ISO")
	// ErrTruncated accompanies ErrNotLiveISO if the end of the image is missing.
	ErrTruncated = errors.New("it is truncated")
	// ErrTooLarge means that an Ignition config or the kernel arguments do not fit in the image.
	ErrTooLarge = errors.New("too large")
	// ErrNoKernelArgsArea means that the image is too old to have its kernel arguments changed.
	ErrNoKernelArgsArea = errors.New("this ISO has no area for kernel arguments in coreos/kargs.json")
	// ErrInvalidKernelArg means that a boot loader would not pass an argument on unchanged.
	ErrInvalidKernelArg = errors.New("invalid kernel argument")
	// ErrModified means that Minimal was called on an image that is no longer as it was built.
	ErrModified = errors.New("the ISO was modified after it was built")
)

// errRead marks a failure of the base's reader, which says nothing about its content.
var errRead = errors.New("cannot read the base ISO")

// Image is a live ISO with changes. It is safe for concurrent use.
type Image struct {
	base base
	size int64
	// runs ascend, and patches apply over them in order. All that both leave out is zero.
	runs    []run
	patches []patch
}

// base is the unchanged ISO.
type base struct {
	io.ReaderAt
	// file is set by Open. It lets the kernel copy the bytes.
	file *os.File
}

func (b base) readFull(p []byte, offset int64) error {
	n, err := b.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF): // the base's end must not pass for the image's
		return fmt.Errorf("%w: %w", errRead, ErrTruncated)
	}
	return fmt.Errorf("%w: %w", errRead, err)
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
	size, err := file.Seek(0, io.SeekEnd) // unlike Stat, this also measures a block device
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s is %w: %w", path, ErrNotLiveISO, err)
	}
	img, err := newImage(base{file, file}, size, path)
	if err != nil {
		file.Close()
	}
	return img, err
}

// New returns the live ISO in the first size bytes of r, which must not change
// while the image or one derived from it is in use. Close does not close r.
func New(r io.ReaderAt, size int64) (*Image, error) {
	return newImage(base{ReaderAt: r}, size, "the image")
}

func newImage(from base, size int64, name string) (*Image, error) {
	img := &Image{base: from, size: size, runs: []run{{extent{0, size}, 0}}}
	switch err := img.check(); {
	case errors.Is(err, errRead) && !errors.Is(err, ErrTruncated) && from.file == nil:
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%s is %w: %w", name, ErrNotLiveISO, err)
	}
	return img, nil
}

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

// Close closes the file that Open opened, for this image and all that share it.
func (img *Image) Close() error {
	if img.base.file == nil {
		return nil
	}
	return img.base.file.Close()
}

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
			if err := img.base.readFull(p[part.offset-offset:][:part.length], r.source+part.offset-r.offset); err != nil {
				return 0, err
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
		{"images/cdboot.img", "s390x"}, {"isolinux/isolinux.bin", "x86_64"},
		{"images/efiboot.img", "aarch64"}, {"boot/grub/grub.cfg", "ppc64le"},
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
