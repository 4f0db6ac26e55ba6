// Package bundle reads and writes the directory that carries releases to a site without a registry.
// It is an OCI image layout, or the archives of oc-mirror, or both.
package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// Bundle is the list of a bundle's images, as it was when it was opened. It keeps no file open, so its disk may come and go.
type Bundle struct {
	// Dir is the bundle's directory.
	Dir string

	images []Image
	byName map[string]Image
	// archived has the files of the archives, by their names in a layout.
	archived map[string]extent
	// revisions has the manifests that oc-mirror has copied, and isCatalog the names of its catalogs.
	revisions, isCatalog map[string]bool
	// packages are the operators of those catalogs.
	packages []string
	// stamp changes with any file that the list was read from.
	stamp string
}

// ErrNoBundle means that a path has no bundle, as when its disk is not mounted.
var ErrNoBundle = errors.New("there is no bundle")

// Open reads the list of images, and none of their blobs. The path may also be that of one of the archives.
func Open(path string) (*Bundle, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && isArchive(info.Name()) {
		path = filepath.Dir(path)
	}
	b := &Bundle{Dir: path, byName: map[string]Image{}, isCatalog: map[string]bool{}}
	archives, hasIndex, stamp := survey(path)
	b.stamp = stamp
	if !hasIndex && len(archives) == 0 {
		return nil, noBundle(path)
	}
	if err := b.readArchives(archives); err != nil {
		return nil, err
	}
	if hasIndex {
		images, err := readIndex(path)
		if err != nil {
			return nil, err
		}
		b.add(images...)
	}
	b.images = sorted(b.byName)
	return b, nil
}

// Absent returns a bundle that has nothing, and whose files are all away.
func Absent(path string) *Bundle { return &Bundle{Dir: path, stamp: "absent"} }

// add replaces any earlier images of the same names.
func (b *Bundle) add(images ...Image) {
	for _, image := range images {
		b.byName[image.Name()] = image
	}
}

// survey finds the files that list images.
func survey(dir string) (archives []string, hasIndex bool, stamp string) {
	archives = findArchives(dir)
	for _, name := range append(slices.Clone(archives), indexFile) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			stamp += fmt.Sprintln(name, info.Size(), info.ModTime().UnixNano())
			hasIndex = name == indexFile
		}
	}
	return archives, hasIndex, stamp
}

func noBundle(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, blobsDir)); err == nil {
		return hint.Errorf("the bundle in %s is unfinished: it has no %s", dir, indexFile).
			WithHint("copy all of it, or run the same `bareboot bundle create` again, which resumes")
	}
	if _, err := os.ReadDir(dir); errors.Is(err, fs.ErrPermission) {
		return hint.Errorf("cannot read the bundle: %w", err).WithHint("check its owner, or the options that its disk is mounted with")
	}
	return hint.Errorf("%w in %s", ErrNoBundle, dir).
		WithHint("check that its disk is mounted; a bundle is the directory of `bareboot bundle create`, or of oc-mirror's mirror_*.tar")
}

// Stamp changes with any of the files that list a bundle's images, so that it can be opened again.
func (b *Bundle) Stamp() (opened, now string) {
	_, _, now = survey(b.Dir)
	return b.stamp, now
}

// Images returns all images by name, with the sigstore signatures, which are images too.
func (b *Bundle) Images() []Image { return slices.Clone(b.images) }

// Tagged returns the image that a mirror has under a repository and a tag.
func (b *Bundle) Tagged(repository, tag string) (Image, bool) {
	image, ok := b.byName[repository+":"+tag]
	return image, ok
}

// Tags returns those of a mirror's repository, in order.
func (b *Bundle) Tags(repository string) (tags []string) {
	first, _ := slices.BinarySearchFunc(b.images, repository+":", func(image Image, name string) int {
		return strings.Compare(image.Name(), name)
	})
	for _, image := range b.images[first:] {
		if image.Repository != repository {
			break
		}
		tags = append(tags, image.Tag)
	}
	return tags
}

// Repositories returns those of a mirror, in order.
func (b *Bundle) Repositories() (repositories []string) {
	for _, image := range b.images {
		repositories = append(repositories, image.Repository)
	}
	slices.Sort(repositories)
	return slices.Compact(repositories)
}
