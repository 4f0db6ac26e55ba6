package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
)

// fileSource opens input files. Unlike fs.FS, it takes paths as users write them.
type fileSource interface {
	open(name string) (fs.File, error)
	stat(name string) (fs.FileInfo, error)
	readDir(name string) ([]fs.DirEntry, error)
}

func readText(files fileSource, name string) ([]byte, error) {
	file, err := files.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return yamldoc.ReadAll(file)
}

// osDir is a directory of this machine. A path may be absolute, or lead out of it.
type osDir string

func (d osDir) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(d), filepath.FromSlash(name))
}

func (d osDir) open(name string) (fs.File, error)          { return os.Open(d.path(name)) }
func (d osDir) stat(name string) (fs.FileInfo, error)      { return os.Stat(d.path(name)) }
func (d osDir) readDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(d.path(name)) }

var errOutsideFS = errors.New("outside the file system that the config was loaded from")

// rootedFS is a file system that no path may leave.
type rootedFS struct{ fsys fs.FS }

func (r rootedFS) open(name string) (fs.File, error)     { return inside(r.fsys, name, fs.FS.Open) }
func (r rootedFS) stat(name string) (fs.FileInfo, error) { return inside(r.fsys, name, fs.Stat) }
func (r rootedFS) readDir(name string) ([]fs.DirEntry, error) {
	return inside(r.fsys, name, fs.ReadDir)
}

// inside calls read with the clean form of a path, unless it leaves the file system.
func inside[T any](fsys fs.FS, name string, read func(fs.FS, string) (T, error)) (T, error) {
	clean := path.Clean(filepath.ToSlash(name))
	if filepath.IsAbs(name) || !fs.ValidPath(clean) {
		var none T
		return none, fmt.Errorf("%q is %w", name, errOutsideFS)
	}
	return read(fsys, clean)
}
