package fastfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/util/fastfile"
)

// Whether a clone works depends on the file system, but its answer must match the result.
func TestCloneReportsWhatItDid(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "source"), []byte("text"), 0o600))
	source, err := os.Open(filepath.Join(dir, "source"))
	require.NoError(t, err)
	defer source.Close()
	target, err := os.Create(filepath.Join(dir, "target"))
	require.NoError(t, err)
	defer target.Close()

	want := ""
	if fastfile.Clone(target, source) {
		want = "text"
	}
	fastfile.Reserve(target, 1<<20)
	fastfile.StartWriteback(target, 0, 4)
	got, err := os.ReadFile(target.Name())
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
	assert.False(t, fastfile.Clone(source, target), "the source is read-only")
}
