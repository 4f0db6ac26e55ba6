package iso

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/bareboot/bareboot/internal/fastfile"
)

// WriteTo writes the whole image. For a file, CopyBase and Patch are faster.
func (img *Image) WriteTo(w io.Writer) (int64, error) {
	return io.Copy(w, io.NewSectionReader(img, 0, img.size))
}

// CopyBase fills an empty file with the unchanged base, by a reflink where the
// file system has them. It can run while the changes are still being worked out.
func (img *Image) CopyBase(ctx context.Context, file *os.File) error {
	if fastfile.Clone(file, img.base) {
		return nil
	}
	// The kernel copies from a file's position, so this needs a file of its own.
	source, err := os.Open(img.base.Name())
	if err != nil {
		return err
	}
	defer source.Close()
	if !isSameFile(source, img.base) {
		return fmt.Errorf("%s was replaced while it was in use", source.Name())
	}
	const step = 8 << 20
	for done := int64(0); done < img.baseSize; done += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := io.CopyN(file, source, min(step, img.baseSize-done)); err != nil {
			return err
		}
		fastfile.StartWriteback(file, done, step)
	}
	return nil
}

func isSameFile(a, b *os.File) bool {
	aInfo, aErr := a.Stat()
	bInfo, bErr := b.Stat()
	return aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo)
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
