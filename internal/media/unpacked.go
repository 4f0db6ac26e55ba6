package media

import (
	"compress/gzip"
	"io"
	"sync"
)

// unpacked reads a gzip file in place, since an ARM kernel is too large to hold in memory.
// It is quick as long as reads go forward.
type unpacked struct {
	packed *io.SectionReader

	mutex    sync.Mutex
	stream   *gzip.Reader
	position int64
}

func newUnpacked(packed *io.SectionReader) (*io.SectionReader, error) {
	const limit = 1 << 30
	u := &unpacked{packed: packed}
	if err := u.rewind(); err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(u.stream, limit))
	u.position = size
	return io.NewSectionReader(u, 0, size), err
}

func (u *unpacked) rewind() (err error) {
	u.position = 0
	u.stream, err = gzip.NewReader(io.NewSectionReader(u.packed, 0, u.packed.Size()))
	if err != nil {
		return err
	}
	u.stream.Multistream(false) // a signature may follow
	return nil
}

func (u *unpacked) ReadAt(p []byte, offset int64) (int, error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if offset < u.position || u.stream == nil {
		if err := u.rewind(); err != nil {
			return 0, err
		}
	}
	skipped, err := io.CopyN(io.Discard, u.stream, offset-u.position)
	u.position += skipped
	if err != nil {
		return 0, err
	}
	n, err := io.ReadFull(u.stream, p)
	u.position += int64(n)
	return n, err
}
