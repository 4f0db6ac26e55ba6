package bundle

import "golang.org/x/sys/windows"

// FreeSpace returns the free bytes of the bundle's disk, and the size to which each file is rounded up.
func (w *Writer) FreeSpace() (free, block int64, err error) {
	const exFATCluster = 128 << 10
	var available uint64
	dir, err := windows.UTF16PtrFromString(w.Dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(dir, &available, nil, nil)
	}
	return int64(available), exFATCluster, err
}
