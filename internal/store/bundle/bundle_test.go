package bundle_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
)

// stored returns a copy of a bundle that an earlier bareboot wrote. Never change one: add a directory for each new format.
func stored(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "bundle")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format-1")))
	return dir
}

func TestAStoredBundleOpensWhole(t *testing.T) {
	b, err := bundle.Open(stored(t))
	require.NoError(t, err)
	require.Len(t, b.Releases(), 1)
	release := b.Releases()[0]
	assert.Equal(t, "quay.io/openshift-release-dev/ocp-release:4.20.2-x86_64", release.Source)
	assert.True(t, release.IsSigned)
	assert.Len(t, b.Components(release), 5)
	assert.Len(t, b.ImagesOf(release), 12)
	signatures, err := b.Signatures(release.Digest)
	require.NoError(t, err)
	assert.Len(t, signatures, 1)
	assert.NoError(t, b.CheckContent(t.Context(), b.Images(), nil))
}

func TestNoDigestLeadsOutOfTheBundle(t *testing.T) {
	dir := stored(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "..", "secret"), []byte("{}"), 0o600))
	b, err := bundle.Open(dir)
	require.NoError(t, err)
	for _, digest := range []string{"sha256:../../../secret", "sha256:../../index.json", "../../oci-layout", ""} {
		_, err := b.Blob(digest)
		assert.ErrorContains(t, err, "is missing")
		_, err = bundle.ParseManifest([]byte(`{"schemaVersion":2,"config":{"digest":"` + digest + `"}}`))
		assert.ErrorContains(t, err, "invalid digest")
	}

	index, _ := os.ReadFile(filepath.Join(dir, "index.json"))
	edited := strings.Replace(string(index), b.Releases()[0].Digest+`",`, `sha256:../../../secret",`, 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "index.json"), []byte(edited), 0o644))
	_, err = bundle.Open(dir)
	assert.ErrorContains(t, err, "invalid name, source or digest")
}

func TestADamagedBlobIsNeverReadToItsEnd(t *testing.T) {
	dir := stored(t)
	b, err := bundle.Open(dir)
	require.NoError(t, err)
	digest := b.Releases()[0].Digest
	bundletest.FlipByte(t, bundletest.BlobPath(dir, digest))
	stream, size, err := b.Verified(digest)
	require.NoError(t, err)
	defer stream.Close()
	_, err = io.ReadFull(stream, make([]byte, size))
	assert.ErrorContains(t, err, "checksum is wrong")
}

func TestAnUnpluggedBundleIsNotCalledDamaged(t *testing.T) {
	dir := stored(t)
	b, err := bundle.Open(dir)
	require.NoError(t, err)
	require.NoError(t, os.Rename(dir, dir+".away"))
	assert.ErrorIs(t, b.CheckSizes(b.Images()), bundle.ErrNoBundle)
	require.NoError(t, os.Rename(dir+".away", dir))
	assert.NoError(t, b.CheckSizes(b.Images()))
}

func TestACommitRemovesOnlyItsOwnPartialFiles(t *testing.T) {
	dir := stored(t)
	own, users := []string{strings.Repeat("a", 64), "signature-2"}, []string{"mine.iso", strings.Repeat("b", 64) + "/notes"}
	for _, name := range append(own, users...) {
		file := filepath.Join(dir, "partial", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(t, os.WriteFile(file, nil, 0o644))
	}
	w, err := bundle.Create(t.Context(), dir, func() {})
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.Commit())
	for i := range own {
		assert.NoFileExists(t, filepath.Join(dir, "partial", own[i]))
		assert.FileExists(t, filepath.Join(dir, "partial", users[i]))
	}
}
