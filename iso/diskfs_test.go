package iso_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavaliergopher/cpio"
	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/diskfs/go-diskfs/partition/mbr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/iso"
)

// changedFiles reads two ISOs with go-diskfs. It returns the second's files, and the paths that differ.
func changedFiles(t *testing.T, base, derived string) (files map[string][]byte, changed []string) {
	baseLabel, before, err := isotest.Read(base)
	require.NoError(t, err)
	label, files, err := isotest.Read(derived)
	require.NoError(t, err)
	assert.Equal(t, baseLabel, label)
	assert.Subset(t, slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(files)))
	maps.DeleteFunc(before, func(path string, data []byte) bool { return bytes.Equal(data, files[path]) })
	return files, slices.Sorted(maps.Keys(before))
}

// members unpacks a gzipped cpio archive.
func members(t *testing.T, packed []byte) map[string]string {
	stream := must(gzip.NewReader(bytes.NewReader(packed)))
	stream.Multistream(false)
	archive := cpio.NewReader(stream)
	found := map[string]string{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		require.NoError(t, err)
		found[header.Name] = header.Linkname + string(must(io.ReadAll(archive)))
	}
}

func TestDiskfsReadsPatchedAndGrownImages(t *testing.T) {
	base := fakeISO(t, "x86_64")
	for _, config := range [][]byte{small, incompressible(1_500_000)} {
		img := must(must(open(t, base).WithKernelArgs("fips=1", "fips=1")).WithIgnition(config))
		files, changed := changedFiles(t, base, write(t, img))
		assert.Equal(t, []string{"efi/redhat/grub.cfg", "images/ignition.img", "isolinux/isolinux.cfg"}, changed)
		assert.True(t, members(t, files["images/ignition.img"])["config.ign"] == string(config))
		assert.Contains(t, string(files["efi/redhat/grub.cfg"]), "ignition.platform.id=metal fips=1\n###")
		assert.Contains(t, string(files["isolinux/isolinux.cfg"]), "ignition.platform.id=metal fips=1\n###")
	}
}

func TestDiskfsReadsThePartitionsAndJolietTreeOfAGrownImage(t *testing.T) {
	grown := must(open(t, fakeISO(t, "x86_64")).WithIgnition(incompressible(1_500_000)))
	// 1 MiB and the config, rounded up to whole MiB.
	require.EqualValues(t, 3<<20, grown.Size())
	disk := must(file.OpenFromPath(write(t, grown), true))
	defer disk.Close()
	assert.EqualValues(t, 3<<20/512, must(mbr.Read(disk, 512, 512)).Partitions[0].Size)
	table := must(gpt.Read(disk, 512, 512))
	assert.NoError(t, table.Verify(disk, 3<<20))
	_, offset, size := must(grown.File("images/ignition.img")).Outer()
	assert.EqualValues(t, offset+size, (table.Partitions[0].End+1)*512)
	joliet := must(iso9660.Read(disk, 0, 0, 2048))
	assert.Len(t, members(t, must(joliet.ReadFile("images/ignition.img")))["config.ign"], 1_500_000)
}

func TestDiskfsReadsAMinimalImage(t *testing.T) {
	base := fakeISO(t, "x86_64")
	files, changed := changedFiles(t, base, write(t, must(must(open(t, base).Minimal(rootfsURL)).WithIgnition(small))))
	assert.Equal(t, []string{
		"coreos/kargs.jso", "coreos/miniso.dat", "efi/redhat/grub.cfg", "images/ignition.img", "images/pxeboot/rootfs.img", "isolinux/isolinux.cfg",
	}, changed)
	assert.NotContains(t, files, "images/pxeboot/rootfs.img")
	assert.Contains(t, string(files["efi/redhat/grub.cfg"]), "vmlinuz ignition.firstboot ignition.platform.id=metal coreos.live.rootfs_url="+rootfsURL+"\n")
	assert.Contains(t, string(files["coreos/kargs.jso"]), `"default":"ignition.firstboot`)
	assert.NotContains(t, string(files["coreos/kargs.jso"]), "coreos.liveiso")
	assert.Equal(t, map[string]string{"config.ign": string(small)}, members(t, files["images/ignition.img"]))
}

func TestInitrdAppendsAnAlignedArchive(t *testing.T) {
	img := open(t, fakeISO(t, "x86_64"))
	initrd := must(io.ReadAll(must(img.Initrd(small, iso.InitrdFile{Path: "etc/link", Mode: fs.ModeSymlink, Data: []byte("target")}))))
	archive, found := bytes.CutPrefix(initrd, must(io.ReadAll(must(img.File("images/pxeboot/initrd.img")))))
	require.True(t, found)
	assert.Zero(t, len(initrd)%4)
	assert.Equal(t, map[string]string{"config.ign": string(small), "etc": "", "etc/link": "target"}, members(t, archive))
}

func TestNewGivesTheSameImageAsOpen(t *testing.T) {
	path := fakeISO(t, "x86_64")
	source := must(os.Open(path))
	defer source.Close()
	derive := func(img *iso.Image) []byte {
		return must(os.ReadFile(write(t, must(must(img.Minimal(rootfsURL)).WithIgnition(incompressible(300_000))))))
	}
	img := must(iso.New(source, 1<<20))
	require.NoError(t, img.Close(), "this must leave the caller's reader open")
	assert.True(t, bytes.Equal(derive(open(t, path)), derive(img)))
	assert.True(t, bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(write(t, img)))))
}

func TestAReplacedBaseIsNotRead(t *testing.T) {
	path := fakeISO(t, "x86_64")
	want := must(os.ReadFile(path))
	img := open(t, path)
	require.NoError(t, os.Rename(fakeISO(t, "aarch64"), path))
	assert.True(t, bytes.Equal(want, must(os.ReadFile(write(t, img)))))
}

func TestErrorsCanBeMatched(t *testing.T) {
	data := liveISO()
	from := func(data []byte) (*iso.Image, error) { return iso.New(bytes.NewReader(data), int64(len(data))) }
	replaced := func(old, with string) *iso.Image {
		return must(from(bytes.ReplaceAll(data, []byte(old), []byte(with))))
	}
	failure := func(_ any, err error) error { return err }
	img := must(from(data))
	closed := must(os.Open(fakeISO(t, "x86_64")))
	closed.Close()
	for name, c := range map[string]struct{ got, want error }{
		"empty":           {failure(from(nil)), iso.ErrNotLiveISO},
		"negative size":   {failure(iso.New(bytes.NewReader(data), -1)), iso.ErrNotLiveISO},
		"truncated":       {failure(from(data[:len(data)-1])), iso.ErrTruncated},
		"short reader":    {failure(iso.New(bytes.NewReader(data[:1000]), 1<<20)), iso.ErrTruncated},
		"failing reader":  {failure(iso.New(closed, 1<<20)), fs.ErrClosed},
		"missing path":    {failure(iso.Open(filepath.Join(t.TempDir(), "none"))), fs.ErrNotExist},
		"missing file":    {failure(img.File("images/none")), fs.ErrNotExist},
		"no initrd":       {failure(replaced("INITRD.IMG", "INITRX.IMG").Initrd(small)), fs.ErrNotExist},
		"no recipe":       {failure(replaced("MINISO.DAT", "MINISX.DAT").Minimal(rootfsURL)), fs.ErrNotExist},
		"no area":         {failure(replaced("KARGS.JSO", "KARGX.JSO").WithKernelArgs("a")), iso.ErrNoKernelArgsArea},
		"bad argument":    {failure(img.WithKernelArgs("a b")), iso.ErrInvalidKernelArg},
		"bad URL":         {failure(img.Minimal("http://a/$b")), iso.ErrInvalidKernelArg},
		"long argument":   {failure(img.WithKernelArgs(strings.Repeat("a", 1100))), iso.ErrTooLarge},
		"large for s390x": {failure(open(t, fakeISO(t, "s390x")).WithIgnition(incompressible(300_000))), iso.ErrTooLarge},
		"changed":         {failure(must(img.WithIgnition(small)).Minimal(rootfsURL)), iso.ErrModified},
	} {
		assert.ErrorIs(t, c.got, c.want, name)
	}
	assert.NotErrorIs(t, failure(iso.New(closed, 1<<20)), iso.ErrNotLiveISO)
	assert.ErrorContains(t, failure(replaced("MINISO\x00\x00", "MAXISO\x00\x00").Minimal(rootfsURL)), "unknown format")
	assert.ErrorContains(t, failure(replaced(`"size":1`, `"size":9`).KernelArgs()), "impossible area")
	assert.ErrorContains(t, failure(replaced(`"size":`, `"size" `).KernelArgs()), "coreos/kargs.json: invalid character")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, img.CopyBase(ctx, closed), context.Canceled)
}
