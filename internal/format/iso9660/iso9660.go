// Package iso9660 has the encodings of ECMA-119 that more than one reader or writer of images needs.
package iso9660

import "encoding/binary"

// Both32 encodes a 32-bit number in both byte orders: little-endian, then big-endian.
func Both32[N int | int64](n N) []byte {
	return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(n)), uint32(n))
}
