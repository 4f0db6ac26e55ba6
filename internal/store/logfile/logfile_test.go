package logfile

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
)

func read(t *testing.T, dir string) string {
	text, err := Read(dir)
	require.NoError(t, err)
	return text
}

func TestNothingIsWrittenBeforeBegin(t *testing.T) {
	dir := t.TempDir()
	log := New(dir)
	log.Print("first\nsecond")
	assert.NoDirExists(t, filepath.Join(dir, assetdir.Folder))
	log.Begin()
	log.Print("third")
	assert.Regexp(t, `^\S+Z \[\d+\] first\n\S+ \S+ second\n\S+ \S+ third\n$`, read(t, dir))
	if info, err := os.Stat(assetdir.Path(dir, Current)); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.Equal(t, assetdir.Secret, info.Mode())
	}
}

func TestWritersShareABoundedLog(t *testing.T) {
	const limit = 4000
	dir := t.TempDir()
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			log := &Log{dir: dir, limit: limit}
			log.Begin()
			for i := range 300 {
				log.Print(fmt.Sprint("line ", i))
			}
		})
	}
	group.Wait()
	text := read(t, dir)
	assert.GreaterOrEqual(t, len(text), limit)
	assert.Less(t, len(text), 2*limit+500)
	for line := range strings.Lines(text) {
		require.Regexp(t, `^\S+Z \[\d+\] line \d+\n$`, line)
	}
}

func TestALogThatCannotBeWrittenIsDropped(t *testing.T) {
	moved := filepath.Join(t.TempDir(), "moved")
	log := New(moved)
	log.Begin()
	log.Print("lost")
	assert.NoDirExists(t, moved)

	require.NoError(t, os.MkdirAll(filepath.Join(moved, assetdir.Folder), 0o700))
	log.Print("kept")
	assert.Regexp(t, `^\S+ \S+ kept\n$`, read(t, moved))
}

func TestALinkIsNotWrittenThrough(t *testing.T) {
	dir := t.TempDir()
	input := filepath.Join(dir, "install-config.yaml")
	require.NoError(t, os.WriteFile(input, []byte("mine"), 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(dir, assetdir.Folder), 0o700))
	require.NoError(t, os.Symlink(input, assetdir.Path(dir, Current)))
	log := New(dir)
	log.Begin()
	log.Print("line")
	text, _ := os.ReadFile(input)
	assert.Equal(t, "mine", string(text))
	assert.NotContains(t, read(t, dir), "mine")
}
