package iso

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"
)

const (
	liveISOArgument = "coreos.liveiso="
	// maxGaps bounds what a minimal image has of its own: volume structures and padding.
	maxGaps = 16 << 20
)

// Minimal returns the image without its root file system, which hosts fetch
// from a URL that must serve this image's images/pxeboot/rootfs.img. Call it
// before any other change. For an image that has no coreos/miniso.dat, the
// error wraps fs.ErrNotExist.
func (img *Image) Minimal(rootfsURL string) (*Image, error) {
	if len(img.patches) > 0 {
		return nil, fmt.Errorf("%w, and a minimal ISO can only be derived from an unchanged one", ErrModified)
	}
	found, err := img.find("coreos/miniso.dat")
	if err != nil {
		return nil, err
	}
	data, err := img.read(extent{found.offset, min(found.length, maxMetadata)})
	if err != nil {
		return nil, err
	}
	minimal, err := img.derive(&recipe{rest: data})
	if err != nil {
		return nil, fmt.Errorf("coreos/miniso.dat: %w", err)
	}
	arguments, err := minimal.KernelArgs()
	if err != nil {
		return nil, err
	}
	rootfs := "coreos.live.rootfs_url=" + rootfsURL
	if err := CheckKernelArg(rootfs); err != nil {
		return nil, err
	}
	arguments = slices.DeleteFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, liveISOArgument) })
	return minimal.withoutDefaultLiveISO().withOnlyKernelArgs(append(arguments, rootfs))
}

// withoutDefaultLiveISO keeps `coreos-installer iso kargs reset` from bringing that argument back.
func (img *Image) withoutDefaultLiveISO() *Image {
	found, _ := img.find("coreos/kargs.json") // the caller has read it
	index, _ := img.read(extent{found.offset, min(found.length, maxMetadata)})
	shorter := bytes.Replace(index, []byte(liveISOArgument+img.VolumeID()+" "), nil, 1)
	return img.with(patch{found.offset, append(shorter, bytes.Repeat([]byte(" "), len(index)-len(shorter))...)})
}

// recipe reads miniso.dat. After the first error it gives zeros.
type recipe struct {
	rest []byte
	err  error
}

func (r *recipe) bytes(n int64) []byte {
	if n > int64(len(r.rest)) {
		r.rest = nil
		r.err = io.ErrUnexpectedEOF
		return make([]byte, 8)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// number reads one byte, or a marker and then 2, 4 or 8.
func (r *recipe) number() int64 {
	first := r.bytes(1)[0]
	if first < 251 {
		return int64(first)
	}
	var wide [8]byte
	copy(wide[:], r.bytes(2<<(first-251)))
	return int64(le.Uint64(wide[:]) % (1 << 48))
}

// derive lays the base's files out as the recipe lists them, with its own bytes in the gaps.
func (img *Image) derive(r *recipe) (*Image, error) {
	if string(r.bytes(8)) != "MINISO\x00\x00" || r.number() != 1 {
		return nil, errors.New("unknown format")
	}
	r.bytes(r.number()) // the writer's version
	minimal := &Image{base: img.base}
	for count := r.number(); count > 0 && r.err == nil; count-- {
		offset, source, length := r.number()*sectorSize, r.number()*sectorSize, r.number()
		minimal.runs = append(minimal.runs, run{extent{offset, length}, source})
	}
	sum, packed := r.bytes(sha256.Size), r.bytes(r.number())
	if r.err != nil {
		return nil, r.err
	}
	stream, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	gaps, err := io.ReadAll(io.LimitReader(stream, maxGaps))
	if err != nil {
		return nil, err
	}
	for _, file := range minimal.runs {
		gap := file.offset - minimal.size
		if gap < 0 || gap > int64(len(gaps)) || file.source+file.length > img.size || file.end() > img.size+maxGaps {
			return nil, errors.New("it does not fit this ISO")
		}
		minimal.patches = append(minimal.patches, patch{minimal.size, gaps[:gap]})
		gaps = gaps[gap:]
		minimal.size = file.end()
	}
	minimal = minimal.with(patch{minimal.size, gaps})
	hash := sha256.New()
	if _, err := minimal.WriteTo(hash); err != nil {
		return nil, err
	}
	if !bytes.Equal(hash.Sum(nil), sum) {
		return nil, fmt.Errorf("checksum mismatch: %w", ErrModified)
	}
	return minimal, nil
}
