package iso

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/bareboot/bareboot/internal/util/fastfile"
)

// WriteTo writes the whole image. For a file, CopyBase and Patch are faster.
func (img *Image) WriteTo(w io.Writer) (int64, error) { return img.WriteRange(w, 0, img.size) }

// WriteRange writes a part of the image. To a file or a socket, the kernel
// copies what comes from the base.
func (img *Image) WriteRange(w io.Writer, offset, length int64) (written int64, err error) {
	wanted := extent{offset, length}.overlap(extent{0, img.size})
	source, err := img.reopen()
	if err != nil { // the open file is still good
		return io.Copy(w, io.NewSectionReader(img, wanted.offset, wanted.length))
	}
	defer source.Close()
	for written < wanted.length && err == nil {
		var n int64
		part, isFromBase := img.nextPart(extent{wanted.offset + written, wanted.length - written})
		if !isFromBase {
			n, err = io.Copy(w, io.NewSectionReader(img, part.offset, part.length))
		} else if _, err = source.Seek(part.source, io.SeekStart); err == nil {
			n, err = io.CopyN(w, source, part.length)
		}
		written += n
	}
	return written, err
}

// nextPart returns the longest start of a range that is all from the base, or all not.
func (img *Image) nextPart(rest extent) (part run, isFromBase bool) {
	end := rest.end()
	// holds also cuts the part at the next edge.
	holds := func(e extent) bool {
		for _, edge := range []int64{e.offset, e.end()} {
			if edge > rest.offset {
				end = min(end, edge)
			}
		}
		return e.offset <= rest.offset && rest.offset < e.end()
	}
	for _, r := range img.runs {
		if holds(r.extent) {
			part.source, isFromBase = r.source+rest.offset-r.offset, true
		}
	}
	for _, p := range img.patches {
		isFromBase = !holds(p.extent()) && isFromBase
	}
	part.extent = extent{rest.offset, end - rest.offset}
	return part, isFromBase
}

// reopen returns the base with a position of its own, from which the kernel copies.
func (img *Image) reopen() (*os.File, error) {
	file, err := os.Open(img.base.Name())
	if err != nil {
		return nil, err
	}
	now, nowErr := file.Stat()
	then, thenErr := img.base.Stat()
	if nowErr != nil || thenErr != nil || !os.SameFile(now, then) {
		file.Close()
		return nil, fmt.Errorf("%s was replaced while it was in use", file.Name())
	}
	return file, nil
}

// CopyBase fills an empty file with what the image takes from its base, by a
// reflink where the file system has them. It can run while the changes are
// still being worked out.
func (img *Image) CopyBase(ctx context.Context, file *os.File) error {
	if len(img.runs) == 1 && img.runs[0].offset == 0 && img.runs[0].source == 0 && fastfile.Clone(file, img.base) {
		return nil
	}
	const step = 8 << 20
	unpatched := &Image{base: img.base, size: img.size, runs: img.runs}
	for done := int64(0); done < img.size; done += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := unpatched.WriteRange(file, done, step); err != nil {
			return err
		}
		fastfile.StartWriteback(file, done, step)
	}
	return nil
}

// Patch turns a file that CopyBase filled into this image.
func (img *Image) Patch(file *os.File) error {
	for _, p := range img.patches {
		if _, err := file.WriteAt(p.data, p.offset); err != nil {
			return err
		}
	}
	return file.Truncate(img.size)
}
