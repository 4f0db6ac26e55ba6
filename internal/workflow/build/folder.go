package build

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// Output is a file to write.
type Output struct {
	Data []byte
	Mode fs.FileMode
}

// WriteFolder replaces what an earlier run wrote in a folder, and returns the
// paths. It stops rather than replace or remove a file that the user has edited.
func (p *Plan) WriteFolder(ctx context.Context, folder string, files map[string]Output) (paths []string, err error) {
	dir, err := OpenDir(ctx, p.Options)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	written := map[string]string{}
	maps.Copy(written, dir.State.Written)
	names := inFolder(folder, slices.Collect(maps.Keys(files))...)
	for name := range written {
		if strings.HasPrefix(name, folder) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	present := checksums(p.Dir, names...)
	for _, name := range slices.Compact(names) {
		file, isWanted := files[strings.TrimPrefix(name, folder)]
		if sum, exists := present[name]; exists && sum != written[name] && (!isWanted || sum != checksum(file.Data)) {
			return nil, fmt.Errorf("%s is not as bareboot wrote it, so nothing is written; move it away, and run this again", dir.Path(name))
		}
		if delete(written, name); !isWanted {
			dir.Remove(name)
		} else if err := dir.Write(name, file.Data, file.Mode); err != nil {
			return nil, err
		} else {
			written[name], paths = checksum(file.Data), append(paths, dir.Path(name))
		}
	}
	dir.State.Written = written
	return paths, dir.Commit()
}
