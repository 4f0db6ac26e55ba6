package mediaserver

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyOtherContentStopsTheBase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "base.iso")
	original := bytes.Repeat([]byte("a"), 3<<20)
	written := time.Now()
	write := func(content []byte) {
		written = written.Add(time.Second)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		require.NoError(t, os.Chtimes(path, written, written))
	}
	write(original)
	var log strings.Builder
	base, err := watchBase(path, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	defer base.file.Close()
	base.original()

	write(original)
	require.NoError(t, base.check())
	write(append(bytes.Clone(original[1:]), 'b'))
	require.ErrorContains(t, base.check(), "overwritten")
	write(original[:5])
	require.Error(t, base.check())
	assert.Equal(t, 1, strings.Count(log.String(), "copy the original back"))
	write(original)
	assert.NoError(t, base.check())
}
