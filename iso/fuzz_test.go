package iso_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/iso"
)

// fuzzImage checks each damaged image that still opens.
func fuzzImage(f *testing.F, options isotest.Options, check func(*testing.T, *iso.Image)) {
	path := filepath.Join(f.TempDir(), "base.iso")
	options.RootfsSize = 1
	require.NoError(f, isotest.Write(path, options))
	whole := must(os.ReadFile(path))
	image, huge := fuzztest.NewImage(whole), bytes.Repeat([]byte{255}, 8)
	f.Add([]byte{})
	f.Add(image.Edit(512+80, huge...))
	f.Add(image.Edit(16*2048+156, 34, 0, 255, 255, 255, 255))
	f.Add(image.Edit(bytes.Index(whole, []byte("IGNITION.IMG"))-23, huge...))
	f.Add(image.Edit(bytes.Index(whole, []byte(`"offset":`))+9, '-'))
	if recipe := bytes.Index(whole, []byte("MINISO\x00\x00")); recipe >= 0 {
		f.Add(image.Edit(recipe+10, huge...))
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		fuzztest.LimitAllocation(t, 128)
		data, undo := image.Damaged(edits)
		defer undo()
		img, err := iso.New(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			require.ErrorIs(t, err, iso.ErrNotLiveISO)
			return
		}
		check(t, img)
	})
}

func requireReadableEnd(t *testing.T, content interface {
	io.ReaderAt
	Size() int64
}) {
	require.LessOrEqual(t, content.Size(), int64(4<<20))
	if content.Size() > 0 {
		_, err := content.ReadAt(make([]byte, 1), content.Size()-1)
		require.NoError(t, err)
	}
}

// FuzzDamagedImage leaves out all that compresses or hashes, so that a million inputs take minutes.
func FuzzDamagedImage(f *testing.F) {
	fuzzImage(f, isotest.Options{NoMinimal: true}, func(t *testing.T, img *iso.Image) {
		if file, err := img.File("images/pxeboot/initrd.img"); err == nil {
			requireReadableEnd(t, file)
		}
		if changed, err := img.WithKernelArgs("fips=1"); err == nil {
			require.Equal(t, img.Size(), changed.Size())
		}
		if grown, err := iso.WithFileMovedToEnd(img, "images/ignition.img", small); err == nil {
			requireReadableEnd(t, grown)
			moved := make([]byte, len(small))
			must(grown.ReadAt(moved, img.Size()))
			require.Equal(t, small, moved)
		}
	})
}

func FuzzImagesOfADamagedOne(f *testing.F) {
	fuzzImage(f, isotest.Options{}, func(t *testing.T, img *iso.Image) {
		_, _ = img.Ignition()
		if minimal, err := img.Minimal(rootfsURL); err == nil {
			require.Contains(t, must(minimal.KernelArgs()), "coreos.live.rootfs_url="+rootfsURL)
		}
		if initrd, err := img.Initrd(small); err == nil {
			requireReadableEnd(t, initrd)
		}
		if changed, err := img.WithIgnition(small); err == nil {
			requireReadableEnd(t, changed)
		}
	})
}
