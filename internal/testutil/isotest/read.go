package isotest

import (
	"bytes"
	"io/fs"
	"strings"

	"github.com/diskfs/go-diskfs/backend"
	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

// Read returns the label of an ISO and its files by path. It uses go-diskfs,
// so that a test does not depend on our own reading of the format.
//
// Paths are in lower case. Without Rock Ridge, as in the images of Write, they
// have the 8.3 form of the primary tree, such as coreos/kargs.jso.
func Read(path string) (label string, files map[string][]byte, err error) {
	storage, err := file.OpenFromPath(path, true)
	if err != nil {
		return "", nil, err
	}
	defer storage.Close()
	volume, err := iso9660.Read(withoutJoliet{storage}, 0, 0, sectorSize)
	if err != nil {
		return "", nil, err
	}
	files = map[string][]byte{}
	err = fs.WalkDir(volume, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files[strings.ToLower(name)], err = volume.ReadFile(name)
		return err
	})
	return strings.TrimRight(volume.Label(), " \x00"), files, err
}

// withoutJoliet hides the Joliet tree, in which go-diskfs v1.9.4 cannot find a nested directory.
type withoutJoliet struct{ backend.Storage }

func (s withoutJoliet) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.Storage.ReadAt(p, offset)
	if n == sectorSize && bytes.HasPrefix(p, []byte("\x02CD001")) {
		clear(p[88:91]) // the escape sequence that marks Joliet
	}
	return n, err
}
