package bundle

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/lazy"
)

// oc-mirror v2 writes plain tar files, which are read in place. A run's first one has the tags of all that
// the user ever mirrored, and a later run leaves out the blobs of the earlier ones. Each run starts again at mirror_000001.tar.

// extent is where an archive has a file.
type extent struct {
	archive      string
	offset, size int64
	modified     time.Time
}

func isArchive(name string) bool {
	matches, _ := path.Match("*mirror_*.tar", name)
	return matches && !strings.HasPrefix(name, ".") // macOS leaves ._ files on exFAT
}

// findArchives looks in a directory, and in those directly below it.
func findArchives(dir string) []string {
	here, _ := fs.Glob(os.DirFS(dir), "*.tar")
	below, _ := fs.Glob(os.DirFS(dir), "*/*.tar")
	return slices.DeleteFunc(append(here, below...), func(name string) bool { return !isArchive(path.Base(name)) })
}

// archive is the files of one or more archives that tell what they hold.
type archive struct {
	// run is the name of the config of the run that wrote it, which has its time.
	run string
	// tags has a digest for each <repository>:<tag>.
	tags map[string]string
	// revisions has the digest of every manifest that oc-mirror has copied.
	revisions map[string]bool
	// files has blobs and signatures by their names in a layout, and the rest by their own.
	files map[string]extent
}

func newArchive() *archive {
	return &archive{tags: map[string]string{}, revisions: map[string]bool{}, files: map[string]extent{}}
}

var (
	archivedBlob      = lazy.Regexp(`^docker/(?:registry/)?v2/blobs/sha256/../([0-9a-f]{64})/data$`)
	archivedTag       = regexp.MustCompile(`^docker/(?:registry/)?v2/repositories/(.+)/_manifests/tags/([^/]+)/current/link$`)
	archivedRevision  = lazy.Regexp(`/_manifests/revisions/sha256/([0-9a-f]{64})/link$`)
	archivedSignature = lazy.Regexp(`^working-dir/signatures/(?:.*-sha256-)?([0-9a-f]{64})$`)
)

// readArchives merges the archives, the later runs over the earlier.
func (b *Bundle) readArchives(names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := b.checkNumbers(names); err != nil {
		return err
	}
	var archives []*archive
	runOf := map[string]string{}
	for _, name := range names {
		a, err := b.scan(name)
		if err != nil {
			return err
		}
		runOf[seriesOf(name)] = max(runOf[seriesOf(name)], a.run)
		archives = append(archives, a)
	}
	// Only one archive of a run has its config: the first, or in later releases the last.
	for i, a := range archives {
		a.run = cmp.Or(a.run, runOf[seriesOf(names[i])])
	}
	slices.SortStableFunc(archives, func(a, b *archive) int { return strings.Compare(a.run, b.run) })
	all := newArchive()
	for _, a := range archives {
		maps.Copy(all.tags, a.tags)
		maps.Copy(all.revisions, a.revisions)
		maps.Copy(all.files, a.files)
	}
	b.archived, b.revisions = all.files, all.revisions
	return b.listArchived(all.tags)
}

// seriesOf returns what the names of one run's archives start with.
func seriesOf(name string) string { return name[:strings.LastIndex(name, "mirror_")] }

// checkNumbers finds a gap in a run. Nothing records how many archives it has, but the lack of the last shows as missing blobs.
func (b *Bundle) checkNumbers(names []string) error {
	for _, name := range names {
		number, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, seriesOf(name)+"mirror_"), ".tar"))
		if before := fmt.Sprintf("%smirror_%06d.tar", seriesOf(name), number-1); number > 1 && !slices.Contains(names, before) {
			return hint.Errorf("%s is missing", filepath.Join(b.Dir, before)).WithHint("copy all archives of that run")
		}
	}
	return nil
}

// scan reads the headers of an archive, and seeks past its blobs.
func (b *Bundle) scan(name string) (*archive, error) {
	file, _, err := openRegular(b.Dir, name)
	if err != nil {
		return nil, b.damaged(name, err)
	}
	defer file.Close()
	if strings.Contains(path.Base(name), "mirror_seq") {
		return nil, hint.Errorf("%s is an archive of oc-mirror v1", filepath.Join(b.Dir, name)).WithHint("mirror again with --v2")
	}
	a := newArchive()
	for reader := tar.NewReader(file); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return a, nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			offset, _ := file.Seek(0, io.SeekCurrent) // a regular file can
			err = a.add(path.Clean(header.Name), extent{name, offset, header.Size, header.ModTime}, reader)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it ends in the middle of a file")
		}
		if err != nil {
			return nil, hint.Errorf("%s is damaged: %w", filepath.Join(b.Dir, name), err).WithHint("copy it again, whole and uncompressed")
		}
	}
}

func (a *archive) add(name string, where extent, content io.Reader) error {
	if match := archivedTag.FindStringSubmatch(name); match != nil {
		link, err := io.ReadAll(io.LimitReader(content, 128))
		if err != nil {
			return err
		}
		image := Image{Repository: match[1], Tag: match[2], Digest: strings.TrimSpace(string(link))}
		if !image.IsValid() {
			return fmt.Errorf("the tag %q has an invalid name or digest", image.Name())
		}
		a.tags[image.Name()] = image.Digest
	} else if match := archivedBlob().FindStringSubmatch(name); match != nil {
		a.files[blobFile(match[1])] = where
	} else if match := archivedRevision().FindStringSubmatch(name); match != nil {
		a.revisions["sha256:"+match[1]] = true
	} else if match := archivedSignature().FindStringSubmatch(name); match != nil {
		a.files[SignatureFile("sha256:"+match[1], 1)] = where
	} else if strings.HasPrefix(name, configPrefix) {
		a.run = name
		a.files[name] = where
	} else if strings.HasPrefix(name, "working-dir/") {
		a.files[name] = where
	}
	return nil
}

// isLeftOut reports whether oc-mirror was told to skip a manifest of an index, as that of another architecture.
func (b *Bundle) isLeftOut(digest string) bool {
	if len(b.revisions) == 0 || b.revisions[digest] {
		return false
	}
	file, err := b.Blob(digest)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}

// Children returns the manifests of an index that the bundle is meant to have.
func (b *Bundle) Children(index Manifest) []Descriptor {
	_, isArchived := b.archived[blobFile(index.Digest)]
	return slices.DeleteFunc(slices.Clone(index.Children), func(child Descriptor) bool { return isArchived && b.isLeftOut(child.Digest) })
}

// archivedMatches returns the submatches of each archived file whose name matches, by name.
func (b *Bundle) archivedMatches(pattern *regexp.Regexp) (matches [][]string) {
	for name := range b.archived {
		if match := pattern.FindStringSubmatch(name); match != nil {
			matches = append(matches, match)
		}
	}
	slices.SortFunc(matches, slices.Compare)
	return matches
}
