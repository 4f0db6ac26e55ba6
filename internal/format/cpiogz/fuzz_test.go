package cpiogz_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

// The input is the archive before compression, since no change to the compressed one passes its checksum.
func FuzzUnpack(f *testing.F) {
	packed, err := cpiogz.Pack(cpiogz.WithFolders([]cpiogz.File{{Path: "a/file", Data: []byte("text")}, {Path: "link", Mode: fs.ModeSymlink, Data: []byte("a")}}))
	require.NoError(f, err)
	stream, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(f, err)
	plain, err := io.ReadAll(stream)
	require.NoError(f, err)
	f.Add(plain)
	// The size of a member is at 54 in its header, and that of its name at 94.
	for _, field := range []int{54, 94} {
		for _, name := range []string{"a/file", "link"} {
			huge := bytes.Clone(plain)
			copy(huge[bytes.Index(plain, []byte(name))-110+field:], "10000000")
			f.Add(huge)
		}
	}
	compressor, _ := gzip.NewWriterLevel(nil, gzip.NoCompression)
	f.Fuzz(func(t *testing.T, plain []byte) {
		const limit = 1000
		fuzztest.LimitAllocation(t, 16)
		var packed bytes.Buffer
		compressor.Reset(&packed)
		_, _ = compressor.Write(plain)
		require.NoError(t, compressor.Close())
		files, _ := cpiogz.Unpack(&packed, limit)
		for _, content := range files {
			require.True(t, bytes.Contains(plain[:min(len(plain), limit)], content))
		}
	})
}
