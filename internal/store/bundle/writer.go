package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/internal/util/wait"
)

const (
	lockFile = ".lock"
	// partialDir holds the files that are being written. A later run continues them.
	partialDir = "partial"
)

// Writer adds to a bundle. A file appears under its name only when it is whole, and the index comes last,
// so a kill or an unplugged disk loses nothing that the bundle had.
// It makes no links, and no name that exFAT refuses.
type Writer struct {
	// Bundle reads what the layout has. It knows no archives.
	*Bundle
	// LostIndex is why the earlier index could not be read, if there was one.
	LostIndex error

	root *os.Root
	lock *flock.Flock
}

// Create opens a directory for writing, calling onWait if another run has it.
func Create(ctx context.Context, dir string, onWait func()) (*Writer, error) {
	w := &Writer{Bundle: &Bundle{Dir: dir, byName: map[string]Image{}}}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, w.writeError(err)
	}
	var err error
	if w.root, err = os.OpenRoot(dir); err != nil {
		return nil, w.writeError(err)
	}
	// The lock's library would follow a link.
	if info, err := w.root.Lstat(lockFile); err == nil && !info.Mode().IsRegular() {
		_ = w.root.Remove(lockFile)
	}
	if w.lock, err = wait.Lock(ctx, filepath.Join(dir, lockFile), onWait); err != nil {
		w.root.Close()
		return nil, w.writeError(err)
	}
	if err := w.load(); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Writer) load() error {
	images, err := readIndex(w.Dir)
	if errors.Is(err, errDamagedIndex) {
		w.LostIndex = err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w.Add(images...)
	return nil
}

// Close unlocks the bundle.
func (w *Writer) Close() {
	w.lock.Close()
	w.root.Close()
}

// WriteError is a failure of the bundle's disk, which no other registry and no second try would mend.
type WriteError struct{ error }

// Unwrap returns the failure, which has a hint.
func (e WriteError) Unwrap() error { return e.error }

func (w *Writer) writeError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	advice := "check that its disk is mounted, has free space and is writable, then run this again to resume"
	if errors.Is(err, syscall.EFBIG) {
		advice = "FAT32 holds no file over 4 GiB: format the disk as exFAT"
	}
	return WriteError{hint.Wrap(fmt.Errorf("cannot write to the bundle in %s: %w", w.Dir, err), advice)}
}

// DropDamaged reads every blob, and removes those that are not what their names say. It returns their names.
func (w *Writer) DropDamaged(ctx context.Context, onStart func(size int64), onProgress func(done, total int64)) ([]string, error) {
	entries, _ := fs.ReadDir(w.root.FS(), blobsDir) // writing reports a directory that is of no use
	var digests []string
	var total int64
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && IsDigest("sha256:"+entry.Name()) {
			digests = append(digests, "sha256:"+entry.Name())
			total += info.Size()
		}
	}
	if len(digests) == 0 {
		return nil, nil
	}
	onStart(total)
	meter := NewMeter(total, onProgress)
	blobs := make([]usedBlob, len(digests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, digest := range digests {
		group.Go(func() error { return blobs[i].record(w.Verify(ctx, digest, meter.Add)) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var dropped []string
	for _, blob := range blobs {
		if blob.problem == nil {
			continue
		}
		if err := w.root.RemoveAll(blob.problem.Name); err != nil {
			return nil, w.writeError(err)
		}
		dropped = append(dropped, blob.problem.Name)
	}
	return dropped, nil
}

// Lacks returns how many bytes of a blob are still to come, and whether it is to be written at all.
func (w *Writer) Lacks(blob Descriptor) (int64, bool) {
	if _, err := w.root.Stat(blobFile(blob.Digest)); err == nil {
		return 0, false
	}
	if info, err := w.root.Stat(partialFile(blobFile(blob.Digest))); err == nil && info.Size() <= blob.Size {
		return blob.Size - info.Size(), true
	}
	return blob.Size, true
}

func partialFile(name string) string { return partialDir + "/" + path.Base(name) }

// PutManifest stores a manifest.
func (w *Writer) PutManifest(manifest Manifest) error {
	return w.put(blobFile(manifest.Digest), manifest.Data)
}

// PutSignatures replaces the OpenPGP signatures of a release.
func (w *Writer) PutSignatures(digest string, signatures [][]byte) error {
	for i, signature := range signatures {
		if err := w.put(SignatureFile(digest, i+1), signature); err != nil {
			return err
		}
	}
	for n := len(signatures) + 1; n <= releasesig.MaxCount; n++ {
		_ = w.root.Remove(SignatureFile(digest, n)) // most do not exist
	}
	return nil
}

// put writes a small file.
func (w *Writer) put(name string, data []byte) error {
	file, err := w.openPartial(partialFile(name), os.O_TRUNC)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return w.writeError(err)
	}
	return w.keep(file, name)
}

func (w *Writer) openPartial(name string, flag int) (*os.File, error) {
	if err := w.root.MkdirAll(partialDir, 0o755); err != nil {
		return nil, w.writeError(err)
	}
	if info, err := w.root.Lstat(name); err == nil && !info.Mode().IsRegular() {
		_ = w.root.Remove(name)
	}
	file, err := w.root.OpenFile(name, os.O_RDWR|os.O_CREATE|flag, 0o644)
	return file, w.writeError(err)
}

// keep gives a partial file its name, once it is on the disk.
func (w *Writer) keep(file *os.File, name string) error {
	if err := errors.Join(file.Sync(), file.Close(), w.root.MkdirAll(path.Dir(name), 0o755)); err != nil {
		return w.writeError(err)
	}
	return w.writeError(w.root.Rename(partialFile(name), name))
}

// Add lists images, in place of any with the same names. Commit stores the list.
func (w *Writer) Add(images ...Image) {
	w.add(images...)
	w.images = sorted(w.byName)
}

// Commit writes the index, and removes what unfinished runs left.
func (w *Writer) Commit() error {
	list, err := w.indexOf(w.images)
	if err != nil {
		return err
	}
	if w.LostIndex != nil {
		if err := w.root.Rename(indexFile, indexFile+".damaged"); err != nil {
			return w.writeError(err)
		}
	}
	w.syncDir(blobsDir)
	if err := w.put(layoutFile, []byte(`{"imageLayoutVersion":"1.0.0"}`)); err != nil {
		return err
	}
	if err := w.put(indexFile, list); err != nil {
		return err
	}
	err = w.removePartials()
	w.syncDir(".")
	return w.writeError(err)
}

// partialName matches the blobs and signatures that a run can leave unfinished. Commit has renamed the other files.
var partialName = lazy.Regexp(`^([0-9a-f]{64}|signature-[0-9]+)$`)

// removePartials spares all else: the user may have had a directory of that name.
func (w *Writer) removePartials() error {
	entries, err := fs.ReadDir(w.root.FS(), partialDir)
	kept := len(entries)
	for _, entry := range entries {
		if !entry.IsDir() && partialName().MatchString(entry.Name()) {
			err = errors.Join(err, w.root.Remove(partialFile(entry.Name())))
			kept--
		}
	}
	if err != nil || kept > 0 {
		return err
	}
	return w.root.Remove(partialDir)
}

// syncDir makes renames last, on the systems that can.
func (w *Writer) syncDir(name string) {
	if dir, err := w.root.Open(name); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}
