package configimage_test

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

const sector = 2048

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "image.iso")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestPackIsReadByGoDiskfs(t *testing.T) {
	for _, size := range []int{1, sector - 1, sector, sector + 1, 1 << 20} {
		archive := bytes.Repeat([]byte("0123456"), size)[:size]
		image := configimage.Pack(archive)
		assert.Zero(t, len(image)%sector)
		assert.GreaterOrEqual(t, len(image)-21*sector-size, 150*sector, "Linux reads ahead")

		storage, err := file.OpenFromPath(save(t, image), true)
		require.NoError(t, err)
		defer storage.Close()
		volume, err := iso9660.Read(storage, int64(len(image)), 0, sector)
		require.NoError(t, err)
		assert.Equal(t, "agent_configimage", strings.TrimSpace(volume.Label()))
		entries, err := volume.ReadDir(".")
		require.NoError(t, err)
		require.Len(t, entries, 1)
		info, err := entries[0].Info()
		require.NoError(t, err)
		assert.Equal(t, "config.gz", info.Name())
		assert.Equal(t, fs.FileMode(0o400), info.Mode())
		content, err := volume.ReadFile("config.gz")
		require.NoError(t, err)
		assert.Equal(t, archive, content)
	}
}

func requireArchive(t *testing.T, path, want string) {
	t.Helper()
	archive, isConfigImage, err := configimage.ReadArchive(path)
	require.NoError(t, err)
	require.True(t, isConfigImage)
	require.Equal(t, want, string(archive))
}

// sourceDirectory has another file in front of the archive, so that the archive is not where Pack puts it.
func sourceDirectory(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), make([]byte, 5000), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.gz"), []byte("archive"), 0o600))
	return dir
}

func TestReadArchive(t *testing.T) {
	t.Run("Pack", func(t *testing.T) { requireArchive(t, save(t, configimage.Pack([]byte("archive"))), "archive") })
	t.Run("go-diskfs", func(t *testing.T) {
		for _, rockRidge := range []bool{false, true} {
			path := filepath.Join(t.TempDir(), "image.iso")
			storage, err := file.CreateFromPath(path, 1<<20)
			require.NoError(t, err)
			defer storage.Close()
			volume, err := iso9660.Create(storage, 0, 0, sector, sourceDirectory(t))
			require.NoError(t, err)
			require.NoError(t, volume.Finalize(iso9660.FinalizeOptions{RockRidge: rockRidge, VolumeIdentifier: configimage.Label}))
			requireArchive(t, path, "archive")
		}
	})
	t.Run("xorriso", func(t *testing.T) {
		for _, options := range [][]string{{"-R"}, {"-R", "-J"}, {"--norock"}, {"--norock", "-J"}} {
			path := filepath.Join(t.TempDir(), "image.iso")
			args := slices.Concat([]string{"-as", "mkisofs", "-V", configimage.Label, "-o", path}, options, []string{sourceDirectory(t)})
			output, err := exec.Command(testenv.Program(t, "xorriso"), args...).CombinedOutput()
			if bytes.Contains(output, []byte("SIGSEGV")) {
				t.Skipf("xorriso crashed, as version 1.5.4 sometimes does when it exits:\n%s", output)
			}
			require.NoError(t, err, "%s", output)
			requireArchive(t, path, "archive")
		}
	})
}

func TestOtherFilesAreNotConfigImages(t *testing.T) {
	image := configimage.Pack([]byte("archive"))
	for name, content := range map[string][]byte{
		"empty":         nil,
		"longer label":  bytes.Replace(image, []byte("configimage "), []byte("configimage2"), 1),
		"not ISO 9660":  bytes.Replace(image, []byte("CD001"), []byte("CD002"), 1),
		"cut too early": image[:16*sector+50],
	} {
		_, isConfigImage, err := configimage.ReadArchive(save(t, content))
		assert.NoError(t, err, name)
		assert.False(t, isConfigImage, name)
	}
	_, _, err := configimage.ReadArchive(filepath.Join(t.TempDir(), "missing"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestDamagedImagesFail(t *testing.T) {
	image := configimage.Pack(make([]byte, 3*sector))
	overwritten := func(offset int, data ...byte) []byte {
		changed := slices.Clone(image)
		copy(changed[offset:], data)
		return changed
	}
	both := func(n int) []byte {
		return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(n)), uint32(n))
	}
	fileRecord := bytes.Index(image, []byte("CONFIG.GZ;1")) - 33

	for name, test := range map[string]struct {
		image []byte
		want  string
	}{
		"cut in the descriptors": {image[:17*sector], "truncated"},
		"cut in the directory":   {image[:20*sector+200], "truncated"},
		"cut in the archive":     {image[:23*sector], "truncated"},
		"another file":           {bytes.Replace(image, []byte("CONFIG.GZ"), []byte("OTHER.TXT"), 1), "does not exist"},
		"huge archive":           {overwritten(fileRecord+10, both(1<<30)...), "larger than 64 MiB"},
		"name beyond its record": {overwritten(fileRecord+32, 250), "damaged"},
	} {
		_, isConfigImage, err := configimage.ReadArchive(save(t, test.image))
		assert.True(t, isConfigImage, name)
		assert.ErrorContains(t, err, test.want, name)
	}
}
