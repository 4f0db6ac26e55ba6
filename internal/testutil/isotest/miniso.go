package isotest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ulikunitz/xz"

	"github.com/bareboot/bareboot/iso"
)

const recipePath = "coreos/miniso.dat"

// AddMinimal fills the empty coreos/miniso.dat of a full image with the recipe for a minimal one.
func AddMinimal(fullPath, minimalPath string) error {
	full, err := iso.Open(fullPath)
	if err != nil {
		return err
	}
	defer full.Close()
	minimal, err := iso.Open(minimalPath)
	if err != nil {
		return err
	}
	defer minimal.Close()
	content, err := os.ReadFile(minimalPath)
	if err != nil {
		return err
	}
	recipe, err := pack(content, sharedFiles(full, minimal))
	if err != nil {
		return err
	}
	offset, room := locate(full, recipePath)
	if int64(len(recipe)) > room {
		return fmt.Errorf("%s needs %d bytes, and has %d", recipePath, len(recipe), room)
	}
	file, err := os.OpenFile(fullPath, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(recipe, offset)
	return errors.Join(err, file.Close())
}

func locate(img *iso.Image, path string) (offset, size int64) {
	if file, err := img.File(path); err == nil {
		_, offset, size = file.Outer()
	}
	return offset, size
}

type sharedFile struct{ inMinimal, inFull, size int64 }

func sharedFiles(full, minimal *iso.Image) []sharedFile {
	var files []sharedFile
	for _, path := range []string{
		"images/pxeboot/vmlinuz", "images/pxeboot/initrd.img", "images/efiboot.img",
		"images/ignition.img", "isolinux/ldlinux.c32",
	} {
		inFull, _ := locate(full, path)
		if inMinimal, size := locate(minimal, path); size > 0 {
			files = append(files, sharedFile{inMinimal, inFull, size})
		}
	}
	slices.SortFunc(files, func(a, b sharedFile) int { return cmp.Compare(a.inMinimal, b.inMinimal) })
	return files
}

func pack(minimal []byte, files []sharedFile) ([]byte, error) {
	recipe := appendNumbers([]byte("MINISO\x00\x00"), 1, 0, int64(len(files)))
	var gaps []byte
	var done int64
	for _, file := range files {
		recipe = appendNumbers(recipe, file.inMinimal/sectorSize, file.inFull/sectorSize, file.size)
		gaps = append(gaps, minimal[done:file.inMinimal]...)
		done = file.inMinimal + file.size
	}
	var packed bytes.Buffer
	stream, err := xz.NewWriter(&packed)
	if err != nil {
		return nil, err
	}
	_, err = stream.Write(append(gaps, minimal[done:]...))
	err = errors.Join(err, stream.Close())
	sum := sha256.Sum256(minimal)
	return append(appendNumbers(append(recipe, sum[:]...), int64(packed.Len())), packed.Bytes()...), err
}

func appendNumbers(data []byte, numbers ...int64) []byte {
	const firstMarker, marker32 = 251, 252
	for _, n := range numbers {
		if n < firstMarker {
			data = append(data, byte(n))
		} else {
			data = le.AppendUint32(append(data, marker32), uint32(n))
		}
	}
	return data
}
