// Package configimage writes and reads the ISO that configures unconfigured
// hosts. It holds one file, and the same content gives the same bytes, which
// the libraries that master ISOs do not offer.
package configimage

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/format/iso9660"
)

// Label is the volume label by which the hosts find the image.
const Label = "agent_configimage"

// The layout, in sectors.
const (
	sectorSize = 2048

	descriptorSector = 16
	pathTableSector  = 18 // little-endian, then big-endian in the next
	rootSector       = 20
	fileSector       = 21
	// Linux reads ahead, and fails on a CD that ends with its last file.
	paddingSectors = 150
)

// Pack returns an image that holds the archive as /config.gz.
func Pack(archive []byte) []byte {
	sectors := fileSector + (len(archive)+sectorSize-1)/sectorSize + paddingSectors
	image := make([]byte, sectors*sectorSize)
	put := func(sector, offset int, data []byte) { copy(image[sector*sectorSize+offset:], data) }
	const pathTableSize, directoryMode, fileMode = 10, 0o040555, 0o100400
	for _, field := range []struct {
		offset int
		data   []byte
	}{
		{0, fmt.Appendf(nil, "\x01CD001\x01\x00%-32s%-32s", "", Label)},
		{80, iso9660.Both32(sectors)},
		{120, slices.Concat(both16(1), both16(1), both16(sectorSize), iso9660.Both32(pathTableSize))},
		{140, binary.LittleEndian.AppendUint32(nil, pathTableSector)},
		{148, binary.BigEndian.AppendUint32(nil, pathTableSector+1)},
		{156, record("\x00", rootSector, sectorSize)},
		{190, bytes.Repeat([]byte(" "), 623)},
		{813, append(bytes.Repeat([]byte("0000000000000000\x00"), 4), 1)},
	} {
		put(descriptorSector, field.offset, field.data)
	}
	put(descriptorSector+1, 0, []byte("\xffCD001\x01"))
	put(pathTableSector, 0, []byte{1, 0, rootSector, 0, 0, 0, 1, 0})
	put(pathTableSector+1, 0, []byte{1, 0, 0, 0, 0, rootSector, 0, 1})
	put(rootSector, 0, slices.Concat(
		record("\x00", rootSector, sectorSize,
			rockRidge("SP", "\xbe\xef\x00"), mode(directoryMode), rockRidge("ER", "\x0a\x00\x00\x01RRIP_1991A")),
		record("\x01", rootSector, sectorSize, mode(directoryMode)),
		record("CONFIG.GZ;1", fileSector, len(archive), mode(fileMode), rockRidge("NM", "\x00config.gz")),
	))
	put(fileSector, 0, archive)
	return image
}

// record returns a directory record, with Rock Ridge entries.
func record(name string, sector, size int, entries ...[]byte) []byte {
	var flags byte
	if sector == rootSector {
		flags = 2
	}
	even := func(data []byte) []byte { return append(data, make([]byte, len(data)%2)...) }
	head := slices.Concat([]byte{0, 0}, iso9660.Both32(sector), iso9660.Both32(size), []byte{70, 1, 1, 0, 0, 0, 0, flags, 0, 0},
		both16(1), []byte{byte(len(name))}, []byte(name))
	whole := even(append(even(head), slices.Concat(entries...)...))
	whole[0] = byte(len(whole))
	return whole
}

func rockRidge(kind, data string) []byte {
	return fmt.Appendf(nil, "%s%c\x01%s", kind, len(data)+4, data)
}

func mode(bits int) []byte {
	return rockRidge("PX", string(slices.Concat(iso9660.Both32(bits), iso9660.Both32(1), iso9660.Both32(0), iso9660.Both32(0))))
}

func both16(n int) []byte {
	return binary.BigEndian.AppendUint16(binary.LittleEndian.AppendUint16(nil, uint16(n)), uint16(n))
}
