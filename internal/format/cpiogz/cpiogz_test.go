package cpiogz_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
)

func TestPackAndUnpack(t *testing.T) {
	packed, err := cpiogz.Pack(cpiogz.WithFolders([]cpiogz.File{
		{Path: "a/b/file", Mode: 0o600, Data: []byte("text")}, {Path: "a/link", Mode: fs.ModeSymlink | 0o777, Data: []byte("b")},
	}))
	require.NoError(t, err)
	assert.True(t, bytes.HasPrefix(packed, []byte(cpiogz.Header)))

	// A header of the "new ASCII" format has the mode at 14, and is followed by the name.
	stream, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	plain, err := io.ReadAll(stream)
	require.NoError(t, err)
	var listed []string
	for _, member := range strings.Split(string(plain), "070701")[1:5] {
		name, _, _ := strings.Cut(member[110-6:], "\x00")
		listed = append(listed, strings.ToLower(member[14-6:][:8])+" "+name)
	}
	assert.Equal(t, []string{"000041ed a", "000041ed a/b", "00008180 a/b/file", "0000a1ff a/link"}, listed)

	files, err := cpiogz.Unpack(bytes.NewReader(append(packed, "padding"...)), 1<<20)
	require.NoError(t, err)
	assert.Len(t, files, 4)
	assert.Equal(t, "text", string(files["a/b/file"]))
}

func TestUnpackRefuses(t *testing.T) {
	packed, err := cpiogz.Pack([]cpiogz.File{{Path: "a", Data: make([]byte, 5000)}})
	require.NoError(t, err)
	for _, limit := range []int64{50, 1000} {
		_, err = cpiogz.Unpack(bytes.NewReader(packed), limit)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, limit)
	}
	_, err = cpiogz.Unpack(strings.NewReader("this is not gzip"), 1000)
	assert.ErrorIs(t, err, gzip.ErrHeader)
}
