package iso_test

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/iso"
)

const rootfsURL = "http://192.0.2.1/rootfs.img"

// Minimal checks its result against the checksum that the CoreOS build recorded.
func TestMinimalFromRealImages(t *testing.T) {
	eachRealImage(t, func(t *testing.T, name, path string) {
		full := open(t, path)
		minimal, err := full.Minimal(rootfsURL)
		switch {
		case name < "embed-areas-2021-12":
			require.ErrorIs(t, err, fs.ErrNotExist)
			return
		case strings.Contains(name, "s390x"):
			require.ErrorContains(t, err, "no area for kernel arguments")
			return
		}
		require.NoError(t, err)
		written := write(t, must(minimal.WithIgnition(small)))
		list := func(path string) string {
			return string(run(t, nil, "xorriso", "-indev", path, "-find", "/", "--", "-report_el_torito", "plain", "-report_system_area", "plain"))
		}
		before, after := list(path), list(written)
		require.NotContains(t, after, "rootfs.img")
		for _, part := range []string{"initrd.img", "BIOS", "UEFI", "isohybrid", "GPT"} {
			require.Equal(t, strings.Contains(before, part), strings.Contains(after, part), part)
		}
		loader := string(extract(t, written, "/isolinux/isolinux.cfg"))
		require.Contains(t, loader, " coreos.live.rootfs_url="+rootfsURL+"\n")
		require.NotContains(t, loader+string(extract(t, written, "/coreos/kargs.json")), "coreos.liveiso")
		require.Equal(t, small, must(open(t, written).Ignition()))
		require.Equal(t, full.VolumeID(), minimal.VolumeID())
	})
}

func TestMinimalRefusesAChangedBase(t *testing.T) {
	changed := must(open(t, fakeISO(t, "x86_64")).WithIgnition(small))
	_, err := changed.Minimal(rootfsURL)
	require.ErrorContains(t, err, "unchanged")
	_, err = open(t, write(t, changed)).Minimal(rootfsURL)
	require.ErrorContains(t, err, "checksum mismatch")
}

func TestCpioUnpacksTheEndOfAnInitrd(t *testing.T) {
	img := open(t, fakeISO(t, "x86_64"))
	initrd := must(io.ReadAll(must(img.Initrd(small,
		iso.InitrdFile{Path: "etc/a/file", Mode: 0o600, Data: []byte("text")},
		iso.InitrdFile{Path: "etc/b/link", Mode: fs.ModeSymlink | 0o777, Data: []byte("../a/file")}))))
	archive, found := bytes.CutPrefix(initrd, must(io.ReadAll(must(img.File("images/pxeboot/initrd.img")))))
	require.True(t, found)
	require.Zero(t, len(initrd)%4)
	dir := t.TempDir()
	// Like the kernel, cpio creates no directories here.
	run(t, run(t, archive, "gzip", "--decompress"), "cpio", "--extract", "--directory", dir)
	require.Equal(t, "text", string(must(os.ReadFile(filepath.Join(dir, "etc/b/link")))))
	require.Equal(t, small, must(os.ReadFile(filepath.Join(dir, "config.ign"))))
}

func TestAnyRangeIsWrittenAsItIsRead(t *testing.T) {
	img := must(must(open(t, fakeISO(t, "x86_64")).Minimal(rootfsURL)).WithIgnition(incompressible(300_000)))
	whole := must(io.ReadAll(io.NewSectionReader(img, 0, img.Size())))
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		offset, length := random.Int64N(img.Size()), random.Int64N(img.Size())
		var part bytes.Buffer
		must(img.WriteRange(&part, offset, length))
		require.True(t, bytes.Equal(whole[offset:min(offset+length, img.Size())], part.Bytes()), "%d bytes at %d", length, offset)
	}
}
