package mediaserver

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"
)

// baseFile notices when the base ISO is overwritten in place. The media are
// views of it, so hosts would read parts of two builds under one ETag.
type baseFile struct {
	file   *os.File
	logger *slog.Logger
	// original is the checksum from when the server started.
	original func() uint32

	mutex sync.Mutex
	// checked is the file as it was when err was found.
	checked fs.FileInfo
	err     error
}

func watchBase(path string, logger *slog.Logger) (*baseFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	b := &baseFile{file: file, logger: logger, checked: info}
	b.original = sync.OnceValue(func() uint32 { return b.checksum(info) })
	go b.original()
	return b, nil
}

func isUntouched(before, now fs.FileInfo) bool {
	return now.Size() == before.Size() && now.ModTime().Equal(before.ModTime())
}

// checksum returns 0 unless the file is as described until the end of the read.
func (b *baseFile) checksum(info fs.FileInfo) uint32 {
	hash := crc32.NewIEEE()
	_, err := io.CopyBuffer(hash, io.NewSectionReader(b.file, 0, info.Size()), make([]byte, 1<<20))
	if now, statErr := b.file.Stat(); err != nil || statErr != nil || !isUntouched(info, now) {
		return 0
	}
	return hash.Sum32()
}

// check reads the file again only after it was touched, so the same content may come back without harm.
func (b *baseFile) check() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	now, err := b.file.Stat()
	if err != nil || isUntouched(b.checked, now) {
		return b.err
	}
	b.checked = now
	if original := b.original(); original != 0 && b.checksum(now) == original {
		b.err = nil
	} else if b.err == nil {
		b.err = fmt.Errorf("the base ISO %s was overwritten while it was served", b.file.Name())
		b.logger.Warn(fmt.Sprintf("Hosts cannot read the image, because %v; "+
			"copy the original back over it, or start over and boot them again", b.err))
	}
	return b.err
}
