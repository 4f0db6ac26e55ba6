package media

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/iso"
)

const config = `{"ignition":{"version":"3.2.0"}}`

func newSet(t *testing.T, options isotest.Options) Set {
	path := filepath.Join(t.TempDir(), "base.iso")
	require.NoError(t, isotest.Write(path, options))
	base, err := iso.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { base.Close() })
	return Set{
		Base: base, Name: "agent", Config: []byte(config), KernelArgs: []string{"ignition.firstboot", "fips=1"},
		Initramfs: func(url string) ([]iso.InitrdFile, error) {
			return []iso.InitrdFile{{Path: "url", Mode: 0o644, Data: []byte(url)}}, nil
		},
	}
}

func text(t *testing.T, content *io.SectionReader) string {
	data, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
	require.NoError(t, err)
	return string(data)
}

func TestISOs(t *testing.T) {
	set := newSet(t, isotest.Options{VolumeID: "live"})
	full, err := set.Full()
	require.NoError(t, err)
	minimal, err := set.Minimal("http://a/rootfs")
	require.NoError(t, err)
	for image, source := range map[*iso.Image]string{full: "coreos.liveiso=live", minimal: "coreos.live.rootfs_url=http://a/rootfs"} {
		embedded, err := image.Ignition()
		require.NoError(t, err)
		assert.Equal(t, config, string(embedded))
		arguments, err := image.KernelArgs()
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{source, "ignition.firstboot", "ignition.platform.id=metal", "fips=1"}, arguments)
	}
	_, err = minimal.File(RootfsPath)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.True(t, set.HasMinimal())
}

func TestFailures(t *testing.T) {
	set := newSet(t, isotest.Options{NoMinimal: true})
	assert.False(t, set.HasMinimal())
	_, err := Whole(set.Minimal("http://a"))
	_, advice := hint.Split(err)
	assert.Contains(t, advice, "boot the full one")

	set = newSet(t, isotest.Options{})
	withoutRootfs := set
	withoutRootfs.Base, err = set.Base.Minimal("http://a")
	require.NoError(t, err)
	_, err = withoutRootfs.PXE("", "")
	assert.ErrorContains(t, err, "cannot make PXE files")

	set.Initramfs = func(string) ([]iso.InitrdFile, error) { return nil, fs.ErrInvalid }
	_, err = set.Minimal("http://a")
	assert.ErrorIs(t, err, fs.ErrInvalid)
	_, err = set.PXE("", "")
	assert.ErrorIs(t, err, fs.ErrInvalid)
}

func TestSumChangesWithWhatHostsBoot(t *testing.T) {
	set := newSet(t, isotest.Options{})
	assert.Equal(t, set.Sum(), newSet(t, isotest.Options{}).Sum())
	assert.NotEqual(t, set.Sum(), newSet(t, isotest.Options{VolumeID: "other"}).Sum())
	otherConfig, otherArguments := set, set
	otherConfig.Config = []byte("{}")
	otherArguments.KernelArgs = nil
	assert.NotEqual(t, set.Sum(), otherConfig.Sum())
	assert.NotEqual(t, set.Sum(), otherArguments.Sum())
}

func pxeFiles(t *testing.T, set Set, baseURL, rootfsURL string) map[string]string {
	files, err := set.PXE(baseURL, rootfsURL)
	require.NoError(t, err)
	byName := map[string]string{}
	for _, file := range files {
		assert.Contains(t, set.PXENames(), file.Name)
		assert.Equal(t, file.Name == "agent-initrd.img", file.IsSecret, file.Name)
		byName[file.Name] = text(t, file.Content)
	}
	return byName
}

func TestPXE(t *testing.T) {
	files := pxeFiles(t, newSet(t, isotest.Options{}), "http://a/pxe", "http://a/rootfs")
	assert.Len(t, files, 4)
	assert.Len(t, files["agent-rootfs.img"], 4096)
	assert.Equal(t, "#!ipxe\ninitrd --name initrd http://a/pxe/agent-initrd.img\nkernel http://a/pxe/agent-vmlinuz initrd=initrd "+
		"coreos.live.rootfs_url=http://a/rootfs ignition.firstboot ignition.platform.id=metal fips=1\nboot\n", files["agent.ipxe"])
	initrd := files["agent-initrd.img"]
	appended, err := cpiogz.Unpack(strings.NewReader(initrd[strings.Index(initrd, cpiogz.Header):]), 1<<20)
	require.NoError(t, err)
	assert.Equal(t, config, string(appended["config.ign"]))
	assert.Equal(t, "http://a/rootfs", string(appended["url"]))

	arm := pxeFiles(t, newSet(t, isotest.Options{Architecture: "aarch64"}), "", "")
	assert.Len(t, arm, 3)
	assert.Equal(t, files["agent-vmlinuz"], arm["agent-vmlinuz"], "the ARM kernel is decompressed")
}

func TestLPARFiles(t *testing.T) {
	files := pxeFiles(t, newSet(t, isotest.Options{Architecture: "s390x"}), "", "")
	assert.Equal(t, "ignition.firstboot ignition.platform.id=metal fips=1\n", files["agent-generic.prm"])
	assert.Equal(t, "agent-vmlinuz 0x00000000\nagent-initrd.img 0x02000000\nagent-generic.prm 0x00010480\nagent-initrd.addrsize 0x00010408\n",
		files["agent-generic.ins"])
	size := len(files["agent-initrd.img"])
	assert.Equal(t, []byte{0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, byte(size >> 8), byte(size)}, []byte(files["agent-initrd.addrsize"]))
}

func TestCopyStopsAtTheEndOfTheContent(t *testing.T) {
	set := newSet(t, isotest.Options{})
	whole, err := Whole(set.Full())
	require.NoError(t, err)
	rootfs, err := set.Rootfs()
	require.NoError(t, err)
	for _, content := range []*io.SectionReader{whole, rootfs.Content, inMemory([]byte("0123456789"))} {
		var copied strings.Builder
		n, err := Copy(&copied, content, 3, 1<<40)
		require.NoError(t, err)
		assert.Equal(t, content.Size()-3, n)
		assert.True(t, text(t, content)[3:] == copied.String())
	}
}

func TestUnpackedReadsInAnyOrder(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, "0123456789")
	require.NoError(t, writer.Close())
	content, err := newUnpacked(inMemory(append(packed.Bytes(), "a signature"...)))
	require.NoError(t, err)
	assert.EqualValues(t, 10, content.Size())
	for _, offset := range []int64{2, 7, 0, 3} {
		assert.Equal(t, "0123456789"[offset:offset+3], text(t, io.NewSectionReader(content, offset, 3)))
	}
	_, err = newUnpacked(inMemory(packed.Bytes()[:packed.Len()-9]))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
