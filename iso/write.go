package iso

import (
	"context"
	"io"
	"os"

	"github.com/bareboot/bareboot/internal/util/fastfile"
)

// WriteTo writes the whole image.
func (img *Image) WriteTo(w io.Writer) (int64, error) { return img.WriteRange(w, 0, img.size) }

// WriteRange writes a part of the image. To a file or a socket, the kernel
// copies what comes from the base.
func (img *Image) WriteRange(w io.Writer, offset, length int64) (written int64, err error) {
	wanted := extent{offset, length}.overlap(extent{0, img.size})
	source := img.base.reopen()
	if source == nil {
		return io.Copy(w, io.NewSectionReader(img, wanted.offset, wanted.length))
	}
	defer source.Close()
	for written < wanted.length && err == nil {
		var n int64
		n, err = img.writeNextPart(w, source, extent{wanted.offset + written, wanted.length - written})
		written += n
	}
	return written, err
}

func (img *Image) writeNextPart(w io.Writer, source *os.File, rest extent) (int64, error) {
	part, isFromBase := img.nextPart(rest)
	if !isFromBase {
		return io.Copy(w, io.NewSectionReader(img, part.offset, part.length))
	}
	if _, err := source.Seek(part.source, io.SeekStart); err != nil {
		return 0, err
	}
	return io.CopyN(w, source, part.length)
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
			part.source = r.source + rest.offset - r.offset
			isFromBase = true
		}
	}
	for _, p := range img.patches {
		isFromBase = !holds(p.extent()) && isFromBase
	}
	part.extent = extent{rest.offset, end - rest.offset}
	return part, isFromBase
}

// reopen returns the base's file with an offset of its own, from which the kernel copies.
// It returns nil if there is no file, or if its path now leads elsewhere.
func (b base) reopen() *os.File {
	if b.file == nil {
		return nil
	}
	file, err := os.Open(b.file.Name())
	if err != nil {
		return nil
	}
	now, nowErr := file.Stat()
	then, thenErr := b.file.Stat()
	if nowErr != nil || thenErr != nil || !os.SameFile(now, then) {
		file.Close()
		return nil
	}
	return file
}

// CopyBase fills an empty file with what the image takes from its base, by a
// reflink where the file system has them. It can run while the changes are
// still being computed.
//
// Deprecated: It exposes an optimization of bareboot's own. Use WriteTo.
func (img *Image) CopyBase(ctx context.Context, file *os.File) error {
	isWholeBase := len(img.runs) == 1 && img.runs[0].offset == 0 && img.runs[0].source == 0
	if isWholeBase && img.base.file != nil && fastfile.Clone(file, img.base.file) {
		return nil
	}
	fastfile.Reserve(file, img.size)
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
//
// Deprecated: It exposes an optimization of bareboot's own. Use WriteTo.
func (img *Image) Patch(file *os.File) error {
	for _, p := range img.patches {
		if _, err := file.WriteAt(p.data, p.offset); err != nil {
			return err
		}
	}
	return file.Truncate(img.size)
}
