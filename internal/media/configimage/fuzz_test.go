package configimage_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

func FuzzReadArchive(f *testing.F) {
	whole := configimage.Pack([]byte("archive"))[:22*sector]
	image, path := fuzztest.NewImage(whole), filepath.Join(f.TempDir(), "image.iso")
	const pathTableSize, rootSize = 16*sector + 132, 16*sector + 156 + 10
	f.Add([]byte{})
	for _, size := range []int{pathTableSize, rootSize, bytes.Index(whole, []byte("CONFIG.GZ;1")) - 23} {
		f.Add(image.Edit(size, 0, 0, 0, 0x10, 0x10, 0, 0, 0))
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		fuzztest.LimitAllocation(t, 8)
		data, undo := image.Damaged(edits)
		defer undo()
		require.NoError(t, os.WriteFile(path, data, 0o600))
		archive, isConfigImage, err := configimage.ReadArchive(path)
		require.True(t, isConfigImage || err == nil && archive == nil)
		require.True(t, err != nil || bytes.Contains(data, archive), "the archive is not from the image")
	})
}
