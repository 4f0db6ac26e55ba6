package bundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// FileError is a file of a bundle that is missing, damaged or unreadable.
type FileError struct {
	// Name is a path in the bundle. For a file in an archive, it starts with the archive's.
	Name  string
	Cause error
}

func (e *FileError) Error() string {
	if e.IsMissing() {
		return e.Name + " is missing"
	}
	return e.Name + " is damaged: " + e.Cause.Error()
}

func (e *FileError) Unwrap() error { return e.Cause }

// IsMissing reports whether there is no such file.
func (e *FileError) IsMissing() bool { return errors.Is(e.Cause, fs.ErrNotExist) }

var errChecksum = errors.New("its checksum is wrong")

// damaged returns the error of a file, or that of the whole bundle if that has gone.
func (b *Bundle) damaged(name string, cause error) error {
	if _, _, stamp := survey(b.Dir); stamp == "" && b.stamp != "" {
		return hint.Errorf("%w in %s any more", ErrNoBundle, b.Dir).WithHint("plug its disk in again, and mount it there")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = pathErr.Err
	}
	if errors.Is(cause, fs.ErrPermission) {
		return hint.Errorf("cannot read %s in %s: %w", name, b.Dir, cause).WithHint("check its owner and its mode")
	}
	if where, ok := b.archived[name]; ok {
		name = where.archive + ":" + name
	}
	return hint.Errorf("the bundle in %s: %w", b.Dir, &FileError{name, cause}).WithHint("%s", b.Remedy())
}

// Remedy says how the bundle is repaired.
func (b *Bundle) Remedy() string {
	if len(b.archived) > 0 {
		return "copy the archives again, with those of oc-mirror's earlier runs, each run in a directory of its own below this one"
	}
	return "copy it again, or repair it where its registries can be reached: `bareboot bundle create " + b.Dir + "`"
}

// File is an open file of a bundle. What is read from it is not verified.
type File struct {
	*io.SectionReader
	// Stamp is the same for as long as the content is.
	Stamp string

	bundle *Bundle
	name   string
	file   *os.File
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

func blobFile(digest string) string { return blobsDir + "/" + strings.TrimPrefix(digest, "sha256:") }

// Blob opens a layer, a config or a manifest.
func (b *Bundle) Blob(digest string) (*File, error) {
	if !IsDigest(digest) {
		return nil, b.damaged(fmt.Sprintf("%q", digest), fs.ErrNotExist)
	}
	return b.open(blobFile(digest))
}

// open follows no link out of the bundle, and opens nothing but a regular file.
func (b *Bundle) open(name string) (*File, error) {
	where, isArchived := b.archived[name]
	path := name
	if isArchived {
		path = where.archive
	}
	file, info, err := openRegular(b.Dir, path)
	if err != nil {
		return nil, b.damaged(name, err)
	}
	if !isArchived {
		where.size = info.Size()
	}
	return &File{
		SectionReader: io.NewSectionReader(file, where.offset, where.size),
		Stamp:         fmt.Sprintln(path, where.offset, where.size, info.Size(), info.ModTime().UnixNano()),
		bundle:        b, name: name, file: file,
	}, nil
}

func openRegular(dir, name string) (*os.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	info, err := root.Stat(filepath.FromSlash(name))
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, errors.New("it is not a regular file")
	}
	file, err := root.Open(filepath.FromSlash(name))
	return file, info, err
}

func (b *Bundle) readFile(name string, limit int64) ([]byte, error) {
	file, err := b.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Size() > limit {
		return nil, b.damaged(name, fmt.Errorf("it has %d bytes, over the limit of %d", file.Size(), limit))
	}
	return file.readAll()
}

func (f *File) readAll() ([]byte, error) {
	data := make([]byte, f.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, f.bundle.damaged(f.name, err)
	}
	return data, nil
}

// Verified returns a blob as a stream. If the checksum is wrong, an error takes the place of its last bytes.
func (b *Bundle) Verified(digest string) (io.ReadCloser, int64, error) {
	blob, err := b.Blob(digest)
	if err != nil {
		return nil, 0, err
	}
	return &verifier{blob: blob, digest: digest, hash: sha256.New(), left: blob.Size()}, blob.Size(), nil
}

type verifier struct {
	blob   *File
	digest string
	hash   hash.Hash
	left   int64
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.blob.Read(p)
	v.hash.Write(p[:n])
	v.left -= int64(n)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return 0, v.blob.bundle.damaged(v.blob.name, err)
	case (err != nil || v.left == 0) && digestOfHash(v.hash) != v.digest:
		return 0, v.blob.bundle.damaged(v.blob.name, errChecksum)
	}
	return n, err
}

func (v *verifier) Close() error { return v.blob.Close() }

func digestOfHash(h hash.Hash) string { return fmt.Sprintf("sha256:%x", h.Sum(nil)) }

// bufferSize is large enough for a disk's full speed, and small enough for many streams at once.
const bufferSize = 256 << 10

// Verify reads a whole blob, and checks it against its digest. It passes the number of bytes read to onRead, which may be nil.
func (b *Bundle) Verify(ctx context.Context, digest string, onRead func(int64)) error {
	stream, size, err := b.Verified(digest)
	if err != nil {
		return err
	}
	defer stream.Close()
	buffer := make([]byte, min(size+1, bufferSize))
	for ctx.Err() == nil {
		n, err := stream.Read(buffer)
		if onRead != nil {
			onRead(int64(n))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
