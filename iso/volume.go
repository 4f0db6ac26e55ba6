package iso

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/internal/format/iso9660"
)

// Sizes and offsets of ECMA-119, the standard behind ISO 9660.
const (
	sectorSize      = iso9660.SectorSize
	firstDescriptor = 16 * sectorSize
	volumeSizeField = 80

	// maxMetadata bounds a table or JSON file, so that damage cannot use up memory.
	maxMetadata = 1 << 20
)

var le = binary.LittleEndian

type extent struct{ offset, length int64 }

func (e extent) within(outer extent) bool {
	return e.length >= 0 && e.offset >= outer.offset && e.offset <= outer.offset+outer.length-e.length
}

func (e extent) end() int64 { return e.offset + e.length }

func (e extent) overlap(other extent) extent {
	start := max(e.offset, other.offset)
	return extent{start, max(min(e.end(), other.end())-start, 0)}
}

// volume is one directory tree: the plain one, or Joliet's.
type volume struct {
	descriptor int64
	size       int64
	root       extent
	isJoliet   bool
}

// entry is a file, and the place of the directory record that points to it.
type entry struct {
	extent
	record int64
}

func recordExtent(record []byte) extent {
	offset, length := iso9660.Extent(record)
	return extent{offset, length}
}

// volumes returns the trees, the plain one first.
func (img *Image) volumes() ([]volume, error) {
	const primary, supplementary, terminator, maxDescriptors = 1, 2, 255, 32
	var volumes []volume
	for i := range int64(maxDescriptors) {
		offset := firstDescriptor + i*sectorSize
		d, err := img.read(extent{offset, sectorSize})
		if errors.Is(err, errRead) {
			return nil, err
		}
		if err != nil || string(d[1:6]) != "CD001" || d[0] == terminator {
			break
		}
		if d[0] == primary || d[0] == supplementary && len(volumes) > 0 {
			volumes = append(volumes, volume{
				descriptor: offset, size: int64(le.Uint32(d[volumeSizeField:])) * sectorSize,
				root: recordExtent(d[iso9660.RootRecordField:]), isJoliet: d[0] == supplementary && bytes.HasPrefix(d[88:], []byte("%/")),
			})
		}
	}
	if len(volumes) == 0 {
		return nil, errors.New("it has no ISO 9660 volume")
	}
	return volumes, nil
}

func (img *Image) find(path string) (entry, error) {
	volumes, err := img.volumes()
	if err != nil {
		return entry{}, err
	}
	return img.findIn(volumes[0], path)
}

func (img *Image) findIn(v volume, path string) (entry, error) {
	found := entry{extent: v.root}
	for name := range strings.SplitSeq(strings.Trim(path, "/"), "/") {
		next, err := img.findInDirectory(v, found.extent, name)
		if err != nil {
			return entry{}, fmt.Errorf("%s: %w", path, err)
		}
		found = next
	}
	if !found.within(extent{0, img.size}) {
		return entry{}, fmt.Errorf("%s lies beyond the end", path)
	}
	return found, nil
}

func (img *Image) findInDirectory(v volume, directory extent, name string) (entry, error) {
	records, err := img.read(extent{directory.offset, min(directory.length, iso9660.MaxDirectorySize)})
	if err != nil {
		return entry{}, err
	}
	at, err := iso9660.Find(records, name, v.isJoliet)
	if err != nil {
		return entry{}, err
	}
	return entry{recordExtent(records[at:]), directory.offset + int64(at)}, nil
}

func (img *Image) readJSON(path string, into any) error {
	found, err := img.find(path)
	if err != nil {
		return err
	}
	data, err := img.read(extent{found.offset, min(found.length, maxMetadata)})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
