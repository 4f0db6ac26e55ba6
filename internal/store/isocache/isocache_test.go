package isocache_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// abcSum is the SHA-256 of "abc".
const abcSum = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func newCache(t *testing.T) (cache isocache.Cache, dir string) {
	root := t.TempDir()
	cache, err := isocache.New(root)
	require.NoError(t, err)
	return cache, filepath.Join(root, "iso")
}

func begin(t *testing.T, cache isocache.Cache, source string) *isocache.Download {
	download, err := cache.Begin(t.Context(), source, func() { t.Error("the lock was not free") })
	require.NoError(t, err)
	t.Cleanup(download.Close)
	return download
}

func add(t *testing.T, cache isocache.Cache, source, content string) string {
	download := begin(t, cache, source)
	defer download.Close()
	sum, err := download.Write(strings.NewReader(content))
	require.NoError(t, err)
	path, err := download.Keep(sum)
	require.NoError(t, err)
	return path
}

func TestKeptImageIsFoundByChecksumAndSource(t *testing.T) {
	cache, dir := newCache(t)
	want := filepath.Join(dir, abcSum+".iso")
	assert.Equal(t, want, add(t, cache, "source", "abc"))
	path, sum, ok := cache.FindSource("source")
	assert.Equal(t, []any{want, abcSum, true}, []any{path, sum, ok})
	_, _, ok = cache.FindSource("other")
	assert.False(t, ok)
	for _, missing := range []string{strings.Repeat("0", 64), "../iso/" + abcSum, strings.ToUpper(abcSum)} {
		_, ok = cache.Find(missing)
		assert.False(t, ok, missing)
	}
}

func TestATouchedImageIsHashedAgain(t *testing.T) {
	cache, _ := newCache(t)
	path := add(t, cache, "source", "abc")
	for i, content := range []string{"abc", "abd", "abc"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(int64(1000+i), 0)))
		_, ok := cache.Find(abcSum)
		assert.Equal(t, content == "abc", ok)
	}
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	cache, _ := newCache(t)
	download := begin(t, cache, "source")
	_, err := download.Write(io.MultiReader(strings.NewReader(strings.Repeat("x", 9<<20)), iotest.ErrReader(io.ErrClosedPipe)))
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.NotErrorAs(t, err, &isocache.Error{}, "the source failed, so a retry may work")
	download.Close()
	assert.NoFileExists(t, download.Path())
}

func TestASecondRunWaitsForTheFirst(t *testing.T) {
	cache, _ := newCache(t)
	first := begin(t, cache, "source")
	begin(t, cache, "another source")

	ctx, cancel := context.WithCancel(t.Context())
	_, err := cache.Begin(ctx, "source", cancel)
	assert.Equal(t, context.Canceled, err, "an interrupt is not the disk's fault")

	second, err := cache.Begin(t.Context(), "source", first.Close)
	require.NoError(t, err)
	second.Close()
}

func TestAnUnwritableCacheIsAFinalError(t *testing.T) {
	cache, dir := newCache(t)
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	_, err := cache.Begin(t.Context(), "source", nil)
	assert.ErrorAs(t, err, &isocache.Error{})
	_, advice := hint.Split(err)
	assert.Contains(t, advice, "XDG_CACHE_HOME")

	cache, _ = newCache(t)
	download := begin(t, cache, "source")
	_, err = download.Keep(abcSum)
	assert.ErrorAs(t, err, &isocache.Error{})
	require.NoError(t, os.Mkdir(download.Path(), 0o700))
	_, err = download.Write(strings.NewReader("abc"))
	assert.ErrorAs(t, err, &isocache.Error{})
}

func TestPruneGoesByLastUse(t *testing.T) {
	cache, dir := newCache(t)
	entries, err := cache.List()
	require.NoError(t, err)
	assert.Equal(t, []isocache.Entry{}, entries)

	used, unused := add(t, cache, "a", "abc"), add(t, cache, "b", "unused")
	for _, path := range []string{used, unused} {
		require.NoError(t, os.Chtimes(strings.TrimSuffix(path, "iso")+"json", time.Time{}, time.Unix(1000, 0)))
	}
	cache.Find(abcSum)
	running := begin(t, cache, "running")
	abandoned := filepath.Join(dir, "killed.partial")
	for _, path := range []string{running.Path(), abandoned} {
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}

	removed, err := cache.Prune(time.Unix(2000, 0))
	require.NoError(t, err)
	require.Len(t, removed, 1)
	assert.Equal(t, []any{unused, int64(6)}, []any{removed[0].Path, removed[0].Size})
	assert.NoFileExists(t, unused)
	assert.NoFileExists(t, abandoned)
	assert.FileExists(t, used)
	assert.FileExists(t, running.Path())
}

func TestDefaultLocation(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	cache, err := isocache.New("")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(home, "bareboot", "iso", abcSum+".iso"), add(t, cache, "source", "abc"))

	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	_, err = isocache.New("")
	assert.ErrorContains(t, err, "set XDG_CACHE_HOME")
}
