package iso9660

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Sizes and offsets of a volume descriptor and of a directory record.
const (
	SectorSize       = 2048
	RootRecordField  = 156
	RecordStartField = 2
	RecordSizeField  = 10
	recordNameField  = 33

	// MaxDirectorySize is how much of a directory is read, so that damage cannot use up memory.
	MaxDirectorySize = 1 << 20
)

// Extent returns where the file or the directory of a record lies, in bytes.
func Extent(record []byte) (offset, length int64) {
	le := binary.LittleEndian
	return int64(le.Uint32(record[RecordStartField:])) * SectorSize, int64(le.Uint32(record[RecordSizeField:]))
}

// Find returns the offset of a name's record in a directory, or fs.ErrNotExist. The name matches in any case, and cut to 8.3.
func Find(records []byte, name string, isJoliet bool) (int, error) {
	stem, extension, _ := strings.Cut(name, ".")
	short := strings.TrimSuffix(fmt.Sprintf("%.8s.%.3s", stem, extension), ".")
	for at := 0; at+recordNameField < len(records); {
		length, nameLength := int(records[at]), int(records[at+recordNameField-1])
		if length == 0 { // a record never crosses a sector's end
			at += SectorSize - at%SectorSize
			continue
		}
		if recordNameField+nameLength > length || at+length > len(records) {
			return 0, errors.New("a directory is damaged")
		}
		recorded := string(records[at+recordNameField:][:nameLength])
		if isJoliet {
			recorded = strings.ReplaceAll(recorded, "\x00", "") // UCS-2, of which we need only ASCII
		}
		recorded = strings.TrimSuffix(strings.TrimSuffix(recorded, ";1"), ".")
		if strings.EqualFold(recorded, name) || strings.EqualFold(recorded, short) {
			return at, nil
		}
		at += length
	}
	return 0, fs.ErrNotExist
}
