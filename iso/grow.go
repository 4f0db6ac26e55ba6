package iso

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"

	"github.com/bareboot/bareboot/internal/format/iso9660"
)

const (
	blockSize = 512
	// isohybrid pads an image to whole cylinders of this size.
	cylinderSize = 1 << 20
	// A partition that starts within the system area and its descriptors is the image itself.
	lastImageStart = 64
)

// withFileMovedToEnd gives a file new content after the image's present end,
// and lengthens the volume and the partition tables to cover it.
func (img *Image) withFileMovedToEnd(path string, content []byte) (*Image, error) {
	volumes, err := img.volumes()
	if err != nil {
		return nil, err
	}
	moved := extent{roundUp(img.size, sectorSize), roundUp(int64(len(content)), sectorSize)}
	volumeEnd := moved.offset + moved.length
	patches := []patch{{moved.offset, content}}
	for _, v := range volumes {
		patches = append(patches, patch{v.descriptor + volumeSizeField, iso9660.Both32(volumeEnd / sectorSize)})
		file, err := img.findIn(v, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		patches = append(patches,
			patch{file.record + iso9660.RecordStartField, iso9660.Both32(moved.offset / sectorSize)},
			patch{file.record + iso9660.RecordSizeField, iso9660.Both32(moved.length)})
	}
	// Until 2022 a header in the system area pointed to the Ignition area too.
	const oldHeader = 32744
	if magic, _ := img.read(extent{oldHeader, 8}); string(magic) == "coreiso+" {
		patches = append(patches, patch{oldHeader + 8, le.AppendUint64(le.AppendUint64(nil, uint64(moved.offset)), uint64(moved.length))})
	}
	grown := img.with(patches...)
	grown.size = volumeEnd
	grown, err = grown.withGPTExtended()
	if err != nil {
		return nil, err
	}
	return grown.withMBRExtended()
}

// gptHeader is one block, laid out as in the UEFI specification.
type gptHeader []byte

func (h gptHeader) backupBlock() int64 { return int64(le.Uint64(h[32:]) % (1 << 48)) }

func (img *Image) primaryGPT() (gptHeader, bool) {
	header, err := img.read(extent{blockSize, blockSize})
	return header, err == nil && string(header[:8]) == "EFI PART"
}

// placed returns a copy of the header for one end of the disk.
func (h gptHeader) placed(self, other, table int64) gptHeader {
	h = slices.Clone(h)
	le.PutUint64(h[24:], uint64(self))
	le.PutUint64(h[32:], uint64(other))
	le.PutUint64(h[72:], uint64(table))
	le.PutUint32(h[16:], 0)
	le.PutUint32(h[16:], crc32.ChecksumIEEE(h[:min(le.Uint32(h[12:]), blockSize)]))
	return h
}

// withGPTExtended stretches the image's own partition, and moves the backup table to the new end.
func (img *Image) withGPTExtended() (*Image, error) {
	header, ok := img.primaryGPT()
	if !ok {
		return img, nil
	}
	tableBlock := int64(le.Uint64(header[72:]) % (1 << 48))
	entries, entrySize := int64(le.Uint32(header[80:])), int64(le.Uint32(header[84:]))
	if entrySize < 128 || entrySize > maxMetadata || entries*entrySize > maxMetadata {
		return nil, errors.New("the partition table is damaged")
	}
	table, err := img.read(extent{tableBlock * blockSize, entries * entrySize})
	if err != nil {
		return nil, err
	}
	for partition := range slices.Chunk(table, int(entrySize)) {
		if first, last := le.Uint64(partition[32:]), le.Uint64(partition[40:]); first <= lastImageStart && last > lastImageStart {
			le.PutUint64(partition[40:], uint64(img.size/blockSize-1))
		}
	}
	tableBlocks := roundUp(int64(len(table)), blockSize) / blockSize
	lastBlock := roundUp(img.size+(tableBlocks+1)*blockSize, cylinderSize)/blockSize - 1
	backupTable := lastBlock - tableBlocks
	le.PutUint64(header[48:], uint64(backupTable-1))
	le.PutUint32(header[88:], crc32.ChecksumIEEE(table))
	return img.with(
		patch{header.backupBlock() * blockSize, make([]byte, blockSize)},
		patch{blockSize, header.placed(1, lastBlock, tableBlock)},
		patch{tableBlock * blockSize, table},
		patch{backupTable * blockSize, table},
		patch{lastBlock * blockSize, header.placed(lastBlock, 1, backupTable)},
	), nil
}

func (img *Image) withMBRExtended() (*Image, error) {
	const tableOffset, entrySize, entries = 446, 16, 4
	table, err := img.read(extent{tableOffset, entries*entrySize + 2})
	if err != nil || le.Uint16(table[entries*entrySize:]) != 0xaa55 {
		return img, err
	}
	size := roundUp(img.size, cylinderSize)
	for partition := range slices.Chunk(table[:entries*entrySize], entrySize) {
		first, blocks := le.Uint32(partition[8:]), le.Uint32(partition[12:])
		if first > lastImageStart || blocks <= lastImageStart {
			continue
		}
		le.PutUint32(partition[12:], uint32(size/blockSize)-first)
		// The end as cylinder, head and sector, in isohybrid's geometry of 64 heads and 32 sectors.
		if cylinder := min(size/cylinderSize, 1024) - 1; partition[5] == 63 && partition[6]&63 == 32 {
			partition[6], partition[7] = 32|byte(cylinder>>8)<<6, byte(cylinder)
		}
	}
	grown := img.with(patch{tableOffset, table})
	grown.size = size
	return grown, nil
}
