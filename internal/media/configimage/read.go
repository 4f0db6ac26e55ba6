package configimage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bareboot/bareboot/internal/format/iso9660"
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
	archive, err = readArchive(image)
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

// readArchive goes by the plain name, which every tool writes beside that of Rock Ridge or Joliet.
func readArchive(image io.ReaderAt) ([]byte, error) {
	descriptor, err := read(image, descriptorSector*sectorSize, sectorSize)
	if err != nil {
		return nil, err
	}
	offset, length := iso9660.Extent(descriptor[iso9660.RootRecordField:])
	records, err := read(image, offset, min(length, iso9660.MaxDirectorySize))
	if err != nil {
		return nil, err
	}
	at, err := iso9660.Find(records, archiveName, false)
	if err != nil {
		return nil, err
	}
	if offset, length = iso9660.Extent(records[at:]); length > maxArchiveSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxArchiveSize>>20)
	}
	return read(image, offset, length)
}

// read takes no more memory than the image has bytes, whatever length it claims.
func read(image io.ReaderAt, offset, length int64) ([]byte, error) {
	data, err := io.ReadAll(io.NewSectionReader(image, offset, length))
	if err == nil && int64(len(data)) < length {
		return nil, errors.New("the image is truncated")
	}
	return data, err
}
