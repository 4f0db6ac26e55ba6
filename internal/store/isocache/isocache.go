// Package isocache keeps base ISOs by their SHA-256. Runs that want the same
// one share a download.
//
// Under <root>/iso, <sha256>.iso is an image, and <sha256>.json holds the size
// and time that it had when it was last hashed, and is touched at each use.
// <id>.source names the image that a source gave; <id>.lock and <id>.partial
// belong to its download.
package isocache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/readahead"

	"github.com/bareboot/bareboot/internal/util/fastfile"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/internal/util/wait"
)

// Cache is a directory of images.
type Cache struct{ dir string }

// New returns the cache under root, or under the user's cache directory if root is empty.
func New(root string) (Cache, error) {
	if root != "" {
		return Cache{filepath.Join(root, "iso")}, nil
	}
	// Go reads this variable on Linux only, and openshift-install's users know it.
	if base := os.Getenv("XDG_CACHE_HOME"); base != "" {
		return New(filepath.Join(base, "bareboot"))
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return Cache{}, hint.Errorf("there is no directory for the cache: %w", err).WithHint("set XDG_CACHE_HOME")
	}
	return New(filepath.Join(base, "bareboot"))
}

var checksum = lazy.Regexp(`^[0-9a-f]{64}$`)

// IsChecksum reports whether text is a SHA-256 in lower-case hex.
func IsChecksum(text string) bool { return checksum().MatchString(text) }

func (c Cache) path(name string) string { return filepath.Join(c.dir, name) }

type stamp struct {
	Format   int   `json:"format"`
	Size     int64 `json:"size"`
	Modified int64 `json:"modifiedUnixNano"`
}

func stampOf(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return json.Marshal(stamp{1, info.Size(), info.ModTime().UnixNano()})
}

// Find returns the path of an image. One that was touched or copied since it
// was hashed is hashed again, and counts as missing if it is damaged.
func (c Cache) Find(sum string) (string, bool) {
	if !IsChecksum(sum) {
		return "", false
	}
	path := c.path(sum + ".iso")
	now, err := stampOf(path)
	if err != nil {
		return "", false
	}
	if then, _ := os.ReadFile(c.path(sum + ".json")); string(then) == string(now) {
		_ = os.Chtimes(c.path(sum+".json"), time.Time{}, time.Now()) // a read-only cache serves too
		return path, true
	}
	if actual, err := HashFile(path); err != nil || actual != sum {
		return "", false
	}
	_ = os.WriteFile(c.path(sum+".json"), now, 0o644) // without it, the next run hashes again
	return path, true
}

// HashFile returns the SHA-256 of a file.
func HashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (c Cache) sourcePath(source string) string {
	return c.path(fmt.Sprintf("%x", sha256.Sum256([]byte(source)))[:32])
}

// FindSource returns the path and checksum of the image that a source gave before.
func (c Cache) FindSource(source string) (path, sum string, ok bool) {
	recorded, _ := os.ReadFile(c.sourcePath(source) + ".source")
	path, ok = c.Find(string(recorded))
	return path, string(recorded), ok
}

// Download is the one download of a source.
type Download struct {
	cache  Cache
	prefix string
	lock   *flock.Flock
}

// Begin takes a source's lock, calling onWait if another run has it. That run
// may have filled the cache meanwhile, so check it again.
func (c Cache) Begin(ctx context.Context, source string, onWait func()) (*Download, error) {
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return nil, cacheError(err)
	}
	c.removeAbandoned()
	prefix := c.sourcePath(source)
	lock, err := wait.Lock(ctx, prefix+".lock", onWait)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), cacheError(err))
	}
	return &Download{cache: c, prefix: prefix, lock: lock}, nil
}

// removeAbandoned removes what killed runs left.
func (c Cache) removeAbandoned() {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".partial"); ok {
			lock := flock.New(c.path(id + ".lock"))
			if free, _ := lock.TryLock(); free {
				os.Remove(c.path(entry.Name()))
				lock.Close()
			}
		}
	}
}

// Error is a failure of the cache's own disk, which a retry will not fix.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

func cacheError(err error) error {
	if err == nil {
		return nil
	}
	return Error{hint.Errorf("cannot write to the cache: %w", err).
		WithHint("make room there, or set XDG_CACHE_HOME to another directory")}
}

// Path returns where Write puts the image, until Keep.
func (d *Download) Path() string { return d.prefix + ".partial" }

// Write stores the image from its start, and returns its checksum.
func (d *Download) Write(image io.Reader) (string, error) {
	file, err := os.Create(d.Path())
	if err != nil {
		return "", cacheError(err)
	}
	defer file.Close()
	// Hashing and writing are the slow steps, so they run apart. Smaller buffers run dry while a step waits for a core.
	hash := sha256.New()
	ahead, err := readahead.NewReaderSize(io.TeeReader(image, hash), 32, 256<<10)
	if err != nil {
		return "", err
	}
	defer ahead.Close()
	if _, err := io.Copy(&flushingWriter{file: file}, ahead); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), cacheError(errors.Join(file.Sync(), file.Close()))
}

// flushingWriter keeps the disk busy while the download runs.
type flushingWriter struct {
	file             *os.File
	written, flushed int64
}

func (w *flushingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	if w.written-w.flushed >= 8<<20 {
		fastfile.StartWriteback(w.file, w.flushed, w.written-w.flushed)
		w.flushed = w.written
	}
	return n, cacheError(err)
}

// Keep puts what Write stored in the cache, and returns its path.
func (d *Download) Keep(sum string) (string, error) {
	path := d.cache.path(sum + ".iso")
	now, err := stampOf(d.Path())
	if err != nil {
		return "", cacheError(err)
	}
	if err := os.WriteFile(d.cache.path(sum+".json"), now, 0o644); err != nil {
		return "", cacheError(err)
	}
	if err := os.WriteFile(d.prefix+".source", []byte(sum), 0o644); err != nil {
		return "", cacheError(err)
	}
	return path, cacheError(os.Rename(d.Path(), path))
}

// Close drops what was not kept, and releases the lock.
func (d *Download) Close() {
	os.Remove(d.Path())
	d.lock.Close()
}
