//go:build unix

package bundle

import "golang.org/x/sys/unix"

// FreeSpace returns the free bytes of the bundle's disk, and the size to which each file is rounded up.
func (w *Writer) FreeSpace() (free, block int64, err error) {
	var disk unix.Statfs_t
	err = unix.Statfs(w.Dir, &disk)
	block = int64(disk.Bsize) //nolint:unconvert // its type differs by system
	return int64(disk.Bavail) * block, block, err
}
