package isotest

import "hash/crc32"

// bootCatalog returns the El Torito catalog, or nil if the image has no loader.
func (v *volume) bootCatalog() []byte {
	var catalog []byte
	for _, loader := range []struct {
		path     string
		platform byte
	}{{"isolinux/isolinux.bin", 0}, {"images/cdboot.img", 0}, {"images/efiboot.img", 0xef}} {
		e, ok := v.extents[loader.path]
		if !ok {
			continue
		}
		entry := make([]byte, 64) // a header, then the boot entry
		if catalog == nil {
			copy(entry, []byte{1, loader.platform})
			le.PutUint16(entry[30:], 0xaa55)
			le.PutUint16(entry[28:], -(le.Uint16(entry) + 0xaa55))
		} else {
			copy(entry, []byte{0x91, loader.platform, 1})
		}
		entry[32] = 0x88
		le.PutUint16(entry[38:], 4)
		le.PutUint32(entry[40:], uint32(e.sector))
		catalog = append(catalog, entry...)
	}
	return catalog
}

// makeHybrid puts an MBR and a GPT in head, as isohybrid does, and returns what
// follows the volume: padding to a whole MiB that ends with the backup GPT.
func (v *volume) makeHybrid(head []byte) []byte {
	const block, tableBlocks, mib = 512, 32, 1 << 20
	volumeSize := v.sectors * sectorSize
	size := (volumeSize + (tableBlocks+1)*block + mib - 1) / mib * mib
	last := size/block - 1
	efi := v.extents["images/efiboot.img"]
	efiStart, efiBlocks := efi.sector*sectorSize/block, efi.size/block

	cylinder := min(size/mib, 1024) - 1
	copy(head[446:], []byte{0x80, 0, 1, 0, 0, 63, 32 | byte(cylinder>>8)<<6, byte(cylinder)})
	le.PutUint32(head[458:], uint32(size/block))
	copy(head[462:], []byte{0, 0xfe, 0xff, 0xff, 0xef, 0xfe, 0xff, 0xff})
	le.PutUint32(head[470:], uint32(efiStart))
	le.PutUint32(head[474:], uint32(efiBlocks))
	le.PutUint16(head[510:], 0xaa55)

	table := make([]byte, tableBlocks*block)
	for i, span := range [][2]int64{{0, volumeSize / block}, {efiStart, efiBlocks}} {
		entry := table[128*i:]
		copy(entry, "\xa2\xa0\xd0\xeb\xe5\xb9\x33\x44\x87\xc0\x68\xb6\xb7\x26\x99\xc7") // basic data
		entry[16] = byte(i + 1)
		le.PutUint64(entry[32:], uint64(span[0]))
		le.PutUint64(entry[40:], uint64(span[0]+span[1]-1))
	}
	header := func(self, other, tableStart int64) []byte {
		h := make([]byte, block)
		copy(h, "EFI PART\x00\x00\x01\x00\x5c")
		for offset, n := range map[int]int64{24: self, 32: other, 40: 2 + tableBlocks, 48: last - tableBlocks - 1, 72: tableStart} {
			le.PutUint64(h[offset:], uint64(n))
		}
		copy(h[56:], "stand-in disk id")
		le.PutUint32(h[80:], 128)
		le.PutUint32(h[84:], 128)
		le.PutUint32(h[88:], crc32.ChecksumIEEE(table))
		le.PutUint32(h[16:], crc32.ChecksumIEEE(h[:92]))
		return h
	}
	copy(head[block:], header(1, last, 2))
	copy(head[2*block:], table)
	tail := make([]byte, size-volumeSize-(tableBlocks+1)*block)
	return append(append(tail, table...), header(last, 1, last-tableBlocks)...)
}
