// Package isotest makes fake CoreOS live ISOs for tests. They have the
// real layout and embed areas, with stubs for kernel and boot loaders, so they
// do not boot.
package isotest

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
)

// Options describes an image. The zero value is a small x86_64 one.
type Options struct {
	// Architecture is x86_64 (the default), aarch64, ppc64le or s390x.
	Architecture string
	// RootfsSize is the size of rootfs.img, which holds seeded, incompressible
	// bytes. The default is 4096.
	RootfsSize int64
	// VolumeID has at most 32 characters. The default is DefaultVolumeID.
	VolumeID string
	// NoMinimal leaves miniso.dat out, as images before 2022 do.
	NoMinimal bool
}

// DefaultVolumeID is the volume id of an image whose Options give none.
const DefaultVolumeID = "rhcos-stand-in"

const (
	ignitionAreaSize = 256 << 10
	rootfsPath       = "images/pxeboot/rootfs.img"
)

// Write creates the image at path. The same options give the same bytes.
func Write(path string, opts Options) error {
	opts.Architecture = cmp.Or(opts.Architecture, "x86_64")
	opts.RootfsSize = cmp.Or(opts.RootfsSize, 4096)
	opts.VolumeID = cmp.Or(opts.VolumeID, DefaultVolumeID)
	if opts.RootfsSize < 0 || opts.RootfsSize >= 1<<32 || len(opts.VolumeID) > 32 {
		return fmt.Errorf("ISO 9660 allows files below 4 GiB and a volume id of 32 characters, not %+v", opts)
	}
	files, err := contents(opts)
	if err != nil {
		return err
	}
	if opts.NoMinimal {
		return write(path, files, opts)
	}
	minimalPath := path + ".minimal"
	defer os.Remove(minimalPath)
	if err := write(minimalPath, files, Options{Architecture: opts.Architecture, VolumeID: opts.VolumeID}); err != nil {
		return err
	}
	files[recipePath] = strings.Repeat("\x00", 16<<10)
	if err := write(path, files, opts); err != nil {
		return err
	}
	return AddMinimal(path, minimalPath)
}

func write(path string, files map[string]string, opts Options) error {
	v := layOut(files, opts.RootfsSize)
	head := v.head(opts.VolumeID)
	tail := make([]byte, v.sectors*sectorSize-int64(len(head))-opts.RootfsSize)
	if opts.Architecture == "x86_64" {
		tail = append(tail, v.makeHybrid(head)...)
	}

	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, headErr := f.Write(head)
	rootfs := io.LimitReader(rand.NewChaCha8([32]byte{}), opts.RootfsSize)
	// Large writes leave the page cache as a download or a copy would.
	_, rootfsErr := io.CopyBuffer(struct{ io.Writer }{f}, rootfs, make([]byte, 1<<20))
	_, tailErr := f.Write(tail)
	return errors.Join(headErr, rootfsErr, tailErr, f.Close())
}

// contents returns every file but the rootfs, by path.
func contents(opts Options) (map[string]string, error) {
	kargs := "coreos.liveiso=" + opts.VolumeID + " ignition.firstboot ignition.platform.id=metal"
	files := map[string]string{
		"coreos/features.json":      `{"installer-config": true, "live-initrd-network": true}`,
		"coreos/igninfo.json":       `{"file": "images/ignition.img"}`,
		"images/ignition.img":       strings.Repeat("\x00", ignitionAreaSize),
		"images/pxeboot/initrd.img": "stand-in initrd\n",
		"images/pxeboot/vmlinuz":    "stand-in kernel\n",
	}
	areaSize := len(kargs) + 1024
	var areas []map[string]any
	addArea := func(path, before, end, pad, after string) {
		files[path] = before + kargs + end + strings.Repeat(pad, areaSize-len(kargs)-1) + after
		areas = append(areas, map[string]any{"path": path, "offset": len(before), "end": end, "pad": pad})
	}
	const marker = "# COREOS_KARG_EMBED_AREA\n"
	addGRUB := func(path string) {
		addArea(path, "menuentry 'Stand-in' {\n\tlinux /images/pxeboot/vmlinuz ", "\n", "#",
			marker+"\tinitrd /images/pxeboot/initrd.img /images/ignition.img\n}\n")
	}

	switch opts.Architecture {
	case "x86_64":
		files["isolinux/isolinux.bin"] = strings.Repeat("stand-in loader\n", 128)
		fallthrough
	case "aarch64":
		if opts.Architecture == "aarch64" {
			files["images/pxeboot/vmlinuz"] = gzipped(files["images/pxeboot/vmlinuz"])
		}
		files["images/efiboot.img"] = strings.Repeat("stand-in loader\n", 128)
		addGRUB("EFI/redhat/grub.cfg")
		addArea("isolinux/isolinux.cfg", "label linux\n  kernel /images/pxeboot/vmlinuz\n"+
			"  append initrd=/images/pxeboot/initrd.img,/images/ignition.img ", "\n", "#", marker)
	case "ppc64le":
		addGRUB("boot/grub/grub.cfg")
	case "s390x":
		const kargsOffset, ignitionOffset = 66688, 132096
		areaSize = 896
		addArea("images/cdboot.img", strings.Repeat("k", kargsOffset), "\x00", "\x00",
			strings.Repeat("k", ignitionOffset-kargsOffset-areaSize)+files["images/ignition.img"])
		delete(files, "images/ignition.img")
		files["generic.ins"] = "images/pxeboot/vmlinuz 0x00000000\n"
		files["coreos/igninfo.json"] = fmt.Sprintf(`{"file": "images/cdboot.img", "offset": %d, "length": %d}`,
			ignitionOffset, ignitionAreaSize)
	default:
		return nil, fmt.Errorf("unknown architecture %q: use x86_64, aarch64, ppc64le or s390x", opts.Architecture)
	}
	index, err := json.Marshal(map[string]any{"default": kargs, "size": areaSize, "files": areas})
	files["coreos/kargs.json"] = string(index)
	return files, err
}

func gzipped(text string) string {
	var packed strings.Builder
	stream := gzip.NewWriter(&packed)
	_, _ = io.WriteString(stream, text) // memory takes every write
	stream.Close()
	return packed.String()
}
