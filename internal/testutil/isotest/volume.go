package isotest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	sectorSize = 2048

	// Sectors 16 to 19 hold the volume descriptors.
	catalogSector   = 20
	pathTableSector = 21 // four tables: two byte orders for each tree
	firstDirSector  = 25
)

// The two directory trees, which name the same files.
const (
	plain = iota
	joliet
)

var le, be = binary.LittleEndian, binary.BigEndian

type extent struct{ sector, size int64 }

// volume is the plan of an image. Each directory takes one sector in each
// tree, and the rootfs comes last so that it can be streamed.
type volume struct {
	dirs                 []string // in path table order
	files                map[string]string
	extents              map[string]extent
	sectors, headSectors int64
}

func layOut(files map[string]string, rootfsSize int64) *volume {
	v := &volume{dirs: []string{"."}, files: files, extents: map[string]extent{}}
	for name := range files {
		for dir := path.Dir(name); !slices.Contains(v.dirs, dir); dir = path.Dir(dir) {
			v.dirs = append(v.dirs, dir)
		}
	}
	slices.SortFunc(v.dirs, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(strings.ToUpper(a), strings.ToUpper(b)))
	})
	v.sectors = firstDirSector + 2*int64(len(v.dirs))
	place := func(name string, size int64) {
		v.extents[name] = extent{v.sectors, size}
		v.sectors += (size + sectorSize - 1) / sectorSize
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		place(name, int64(len(files[name])))
	}
	v.headSectors = v.sectors
	if rootfsSize > 0 {
		place(rootfsPath, rootfsSize)
	}
	return v
}

// head returns all that comes before the rootfs.
func (v *volume) head(id string) []byte {
	head := make([]byte, v.headSectors*sectorSize)
	at := func(sector int64) []byte { return head[sector*sectorSize:] }
	for i, kind := range []byte{1, 0, 2, 255} {
		copy(at(16+int64(i)), append([]byte{kind}, "CD001\x01"...))
	}
	v.describe(at(16), plain, id)
	v.describe(at(18), joliet, id)
	if catalog := v.bootCatalog(); catalog != nil {
		copy(at(17)[7:], "EL TORITO SPECIFICATION")
		le.PutUint32(at(17)[71:], catalogSector)
		copy(at(catalogSector), catalog)
	} else {
		copy(at(17), at(18)[:2*sectorSize]) // without a boot record, the later descriptors move up
	}
	for tree := range 2 {
		copy(at(pathTableSector+2*int64(tree)), v.pathTable(tree, le))
		copy(at(pathTableSector+2*int64(tree)+1), v.pathTable(tree, be))
		for _, dir := range v.dirs {
			copy(at(v.dirExtent(tree, dir).sector), v.directory(tree, dir))
		}
	}
	for name, content := range v.files {
		copy(at(v.extents[name].sector), content)
	}
	return head
}

func (v *volume) describe(d []byte, tree int, id string) {
	copy(d[40:72], encode(tree, fmt.Sprintf("%-32s", id)))
	copy(d[80:], both32(v.sectors))
	if tree == joliet {
		copy(d[88:], "%/E")
	}
	copy(d[120:], []byte{1, 0, 0, 1, 1, 0, 0, 1, 0, 8, 8, 0}) // volume 1 of 1, in sectors of 2048 bytes
	copy(d[132:], both32(int64(len(v.pathTable(tree, le)))))
	le.PutUint32(d[140:], uint32(pathTableSector+2*tree))
	be.PutUint32(d[148:], uint32(pathTableSector+2*tree+1))
	copy(d[156:], record("\x00", v.dirExtent(tree, "."), true))
	copy(d[813:], strings.Repeat("2025010100000000\x00", 4))
	d[881] = 1
}

func (v *volume) dirExtent(tree int, dir string) extent {
	return extent{int64(firstDirSector + tree*len(v.dirs) + slices.Index(v.dirs, dir)), sectorSize}
}

func (v *volume) directory(tree int, dir string) []byte {
	records := map[string][]byte{
		"\x00": record("\x00", v.dirExtent(tree, dir), true),
		"\x01": record("\x01", v.dirExtent(tree, path.Dir(dir)), true),
	}
	for _, sub := range v.dirs[1:] {
		if name := recordName(tree, sub, true); path.Dir(sub) == dir {
			records["name "+name] = record(name, v.dirExtent(tree, sub), true)
		}
	}
	for file, e := range v.extents {
		if name := recordName(tree, file, false); path.Dir(file) == dir {
			records["name "+name] = record(name, e, false)
		}
	}
	var out []byte
	for _, key := range slices.Sorted(maps.Keys(records)) {
		out = append(out, records[key]...)
	}
	return out
}

func (v *volume) pathTable(tree int, order binary.AppendByteOrder) []byte {
	var out []byte
	for _, dir := range v.dirs {
		name := "\x00"
		if dir != "." {
			name = recordName(tree, dir, true)
		}
		out = append(out, byte(len(name)), 0)
		out = order.AppendUint32(out, uint32(v.dirExtent(tree, dir).sector))
		out = order.AppendUint16(out, uint16(slices.Index(v.dirs, path.Dir(dir))+1))
		out = append(append(out, name...), make([]byte, len(name)%2)...)
	}
	return out
}

func record(name string, e extent, isDir bool) []byte {
	r := make([]byte, (34+len(name))&^1)
	r[0] = byte(len(r))
	copy(r[2:], both32(e.sector))
	copy(r[10:], both32(e.size))
	copy(r[18:], []byte{125, 1, 1}) // 1 January 2025
	if isDir {
		r[25] = 2
	}
	copy(r[28:], []byte{1, 0, 0, 1, byte(len(name))})
	copy(r[33:], name)
	return r
}

func recordName(tree int, file string, isDir bool) string {
	name := path.Base(file)
	switch {
	case tree == joliet:
		return encode(joliet, name)
	case isDir:
		return strings.ToUpper(name)
	}
	stem, ext, _ := strings.Cut(strings.ToUpper(name), ".")
	return fmt.Sprintf("%.8s.%.3s;1", stem, ext)
}

// encode spells ASCII text as a tree does: Joliet has two bytes a character.
func encode(tree int, text string) string {
	if tree == plain {
		return text
	}
	return "\x00" + strings.Join(strings.Split(text, ""), "\x00")
}

func both32(n int64) []byte {
	return be.AppendUint32(le.AppendUint32(nil, uint32(n)), uint32(n))
}
