package bundle

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"sync"

	"github.com/bareboot/bareboot/internal/util/fastfile"
)

// ErrWrongContent means that what was written is not the blob. The download has been emptied.
var ErrWrongContent = errors.New("its content does not match its digest")

// Download is a blob that is being written.
type Download struct {
	Descriptor
	writer *Writer
	file   *os.File
	hash   hash.Hash
	meter  *Meter
	// offset counts the bytes written, and flushed those that the disk was told to start on.
	offset, flushed int64
}

// Begin continues a blob from wherever an earlier run stopped. The meter is told of the bytes that are added.
func (w *Writer) Begin(blob Descriptor, meter *Meter) (*Download, error) {
	flag := 0
	if lacking, _ := w.Lacks(blob); lacking == blob.Size {
		flag = os.O_TRUNC
	}
	file, err := w.openPartial(partialFile(blobFile(blob.Digest)), flag)
	if err != nil {
		return nil, err
	}
	d := &Download{Descriptor: blob, writer: w, file: file, hash: sha256.New(), meter: meter}
	if d.offset, err = io.Copy(d.hash, file); err != nil {
		file.Close()
		return nil, w.writeError(err)
	}
	return d, nil
}

// Offset returns how much of the blob is there.
func (d *Download) Offset() int64 { return d.offset }

// Restart empties the download.
func (d *Download) Restart() error {
	d.meter.Add(-d.offset)
	d.offset, d.flushed = 0, 0
	d.hash.Reset()
	return d.writer.writeError(d.file.Truncate(0))
}

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Append writes the rest of the blob, and no more. When it is whole and verified, it gets its place in the bundle.
func (d *Download) Append(rest io.Reader) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for d.offset < d.Size {
		// Full buffers make few writes, and none of part of a block.
		n, readErr := io.ReadFull(rest, buffer[:min(bufferSize, d.Size-d.offset)])
		if err := d.write(buffer[:n]); err != nil {
			return err
		}
		if readErr == io.EOF {
			return io.ErrUnexpectedEOF
		}
		if readErr != nil {
			return readErr
		}
	}
	if digestOfHash(d.hash) != d.Digest {
		return errors.Join(ErrWrongContent, d.Restart())
	}
	return d.writer.keep(d.file, blobFile(d.Digest))
}

func (d *Download) write(data []byte) error {
	const flushEvery = 8 << 20
	if _, err := d.file.WriteAt(data, d.offset); err != nil {
		return d.writer.writeError(err)
	}
	d.hash.Write(data)
	d.offset += int64(len(data))
	d.meter.Add(int64(len(data)))
	if d.offset-d.flushed >= flushEvery {
		fastfile.StartWriteback(d.file, d.flushed, d.offset-d.flushed)
		d.flushed = d.offset
	}
	return nil
}

// Close leaves an unfinished blob for the next run.
func (d *Download) Close() { d.file.Close() }
