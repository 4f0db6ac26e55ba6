// Package render has the type that the renderers below it return. They take a
// site and give bytes, and neither read nor write the asset directory.
package render

import (
	"io/fs"
	"maps"
	"slices"

	"github.com/bareboot/bareboot/internal/format/ztp"
)

// File is the content and mode of a file.
type File struct {
	Data []byte
	Mode fs.FileMode
}

// Files holds files by path.
type Files map[string]File

// Public adds a file that anyone may read.
func (f Files) Public(path string, data []byte) { f[path] = File{data, 0o644} }

// Secret adds a file that only its owner may read.
func (f Files) Secret(path string, data []byte) { f[path] = File{data, 0o600} }

// Add adds a file, as a secret one if its content looks like that.
func (f Files) Add(path string, data []byte) {
	if (ztp.File{Data: data}).IsSecret() {
		f.Secret(path, data)
		return
	}
	f.Public(path, data)
}

// Paths returns the paths, sorted.
func (f Files) Paths() []string { return slices.Sorted(maps.Keys(f)) }
