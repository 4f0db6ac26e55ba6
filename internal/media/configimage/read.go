package configimage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/diskfs/go-diskfs/backend"
	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const (
	archiveName    = "config.gz"
	maxArchiveSize = 64 << 20
)

// ReadArchive returns /config.gz of a config image, whichever tool mastered it. For a
// file that is not an ISO with our label, isConfigImage is false and there is no error.
func ReadArchive(path string) (archive []byte, isConfigImage bool, err error) {
	image, err := os.Open(path)
	if err != nil {
		return nil, false, err
	}
	defer image.Close()
	if !hasLabel(image) {
		return nil, false, nil
	}
	archive, err = readArchive(&boundedStorage{Storage: file.New(image, true)})
	if err != nil {
		return nil, true, fmt.Errorf("cannot read %s in the config image: %w", archiveName, err)
	}
	return archive, true, nil
}

// hasLabel reads the label directly, so that an image with a damaged directory is still recognized.
func hasLabel(image io.ReaderAt) bool {
	const labelOffset, labelSize = 40, 32
	descriptor := make([]byte, labelOffset+labelSize)
	if _, err := image.ReadAt(descriptor, descriptorSector*sectorSize); err != nil {
		return false
	}
	return string(descriptor[1:6]) == "CD001" && strings.TrimRight(string(descriptor[labelOffset:]), " \x00") == Label
}

var errDamaged = errors.New("the image is damaged")

func readArchive(image backend.Storage) (archive []byte, err error) {
	// go-diskfs trusts the lengths in the image, and panics on wrong ones.
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	volume, err := iso9660.Read(image, 0, 0, sectorSize)
	if err != nil {
		return nil, err
	}
	entries, err := volume.ReadDir(".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// Without Rock Ridge the name is in upper case, and Linux shows it in lower case.
		if strings.EqualFold(entry.Name(), archiveName) && !entry.IsDir() {
			return readFile(volume, entry.Name())
		}
	}
	return nil, os.ErrNotExist
}

func readFile(volume *iso9660.FileSystem, name string) ([]byte, error) {
	content, err := volume.Open(name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxArchiveSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxArchiveSize>>20)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(content, data)
	return data, err
}

// boundedStorage ends the loops that a damaged image can lead go-diskfs into. It
// also fails a read past the end, which go-diskfs would take for a complete one.
type boundedStorage struct {
	backend.Storage
	reads, bytes int
}

func (s *boundedStorage) ReadAt(p []byte, offset int64) (int, error) {
	const maxReads, maxBytes = 10_000, 2 * maxArchiveSize
	s.reads++
	s.bytes += len(p)
	if s.reads > maxReads || s.bytes > maxBytes {
		return 0, errDamaged
	}
	n, err := s.Storage.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, errors.New("the image is truncated")
	}
	return n, err
}
