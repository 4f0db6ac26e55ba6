package isotest_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/isotest"
)

func TestDiskfsReadsTheImages(t *testing.T) {
	path := filepath.Join(t.TempDir(), "base.iso")
	for architecture, loader := range map[string]string{
		"x86_64": "isolinux/isolinux.bin", "aarch64": "images/efiboot.img", "ppc64le": "boot/grub/grub.cfg", "s390x": "images/cdboot.img",
	} {
		options := isotest.Options{Architecture: architecture, RootfsSize: 12345, VolumeID: "my-id", NoMinimal: architecture == "s390x"}
		require.NoError(t, isotest.Write(path, options))
		label, files, err := isotest.Read(path)
		require.NoError(t, err)
		assert.Equal(t, "my-id", label)
		assert.NotEmpty(t, files[loader], loader)
		assert.Len(t, files["images/pxeboot/rootfs.img"], 12345)
		assert.Equal(t, options.NoMinimal, files["coreos/miniso.dat"] == nil)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "base.iso")
	assert.ErrorContains(t, isotest.Write(path, isotest.Options{Architecture: "z80"}), "unknown architecture")
	assert.ErrorContains(t, isotest.Write(path, isotest.Options{RootfsSize: 1 << 32}), "below 4 GiB")
	require.NoError(t, os.WriteFile(path, make([]byte, 1<<16), 0o600))
	_, _, err := isotest.Read(path)
	assert.Error(t, err)
}
