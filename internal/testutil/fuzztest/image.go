package fuzztest

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Image is a file that is too large and too empty to be a fuzzer's input. The input is a list of edits to it.
type Image struct {
	data []byte
	// places are the offsets that an edit can start at.
	places []int
}

// An edit is the index of a place in two bytes, a length in one, and then up to maxEdit bytes.
const editHeader, maxEdit = 3, 8

// NewImage takes over the data. Edits go to the first 65,536 bytes that are not in long runs of one value.
func NewImage(data []byte) *Image {
	const step = 32
	image := &Image{data: data}
	for start := 0; start+step <= len(data); start += step {
		if bytes.Count(data[start:start+step], data[start:start+1]) == step {
			continue
		}
		for offset := range step {
			image.places = append(image.places, start+offset)
		}
	}
	return image
}

// Edit returns the input that writes some bytes at an offset.
func (i *Image) Edit(offset int, data ...byte) []byte {
	place, isPlace := slices.BinarySearch(i.places, offset)
	if !isPlace || place >= 1<<16 || len(data) > maxEdit {
		panic("no input makes this edit")
	}
	return append(append(binary.BigEndian.AppendUint16(nil, uint16(place)), byte(len(data)-1)), data...)
}

// Damaged returns the data with the edits of an input, and a function that takes them back. That is much faster than a copy.
func (i *Image) Damaged(input []byte) (data []byte, undo func()) {
	var offsets []int
	var originals [][]byte
	for len(input) > editHeader {
		offset := i.places[int(binary.BigEndian.Uint16(input))%len(i.places)]
		length := min(int(input[2])%maxEdit+1, len(input)-editHeader, len(i.data)-offset)
		offsets, originals = append(offsets, offset), append(originals, slices.Clone(i.data[offset:][:length]))
		copy(i.data[offset:], input[editHeader:][:length])
		input = input[editHeader+length:]
	}
	return i.data, func() {
		for n, original := range slices.Backward(originals) {
			copy(i.data[offsets[n]:], original)
		}
	}
}
