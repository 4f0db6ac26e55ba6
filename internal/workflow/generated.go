package workflow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// Staged is the result of StageGenerated.
type Staged struct {
	// Paths are those of the staged files, and Checksums has theirs by name, to be saved for the next run.
	Paths     []string
	Checksums map[string]string
	// Edited names the files that were left alone, because they are not as bareboot wrote them.
	Edited []string
}

// StageGenerated stages each of the named files that is wanted, and removes the others.
// It leaves a file alone unless written has its checksum.
func StageGenerated(dir *assetdir.Dir, names []string, wanted render.Files, written map[string]string) (Staged, error) {
	staged := Staged{Checksums: map[string]string{}}
	present := site.Checksums(site.Dir(dir.Path("")), names...)
	for _, name := range names {
		file, isWanted := wanted[name]
		sum, exists := present[name]
		switch {
		case exists && sum != written[name]:
			staged.Edited = append(staged.Edited, name)
		case isWanted:
			if err := dir.Write(name, file.Data, file.Mode); err != nil {
				return Staged{}, err
			}
			staged.Checksums[name] = site.Checksum(file.Data)
			staged.Paths = append(staged.Paths, dir.Path(name))
		default:
			dir.Remove(name)
		}
	}
	return staged, nil
}

// ReplaceDirectory replaces what an earlier run wrote under a prefix such as "site-files/", and returns the paths.
// It writes nothing if that would replace or remove a file that the user has edited.
func (o Options) ReplaceDirectory(ctx context.Context, prefix string, files render.Files) ([]string, error) {
	dir, err := o.OpenDir(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	staged, err := StageDirectory(dir, prefix, files)
	if err != nil {
		return nil, err
	}
	if len(staged.Edited) > 0 {
		return nil, hint.Errorf("%s is not as bareboot wrote it, so nothing is written", dir.Path(staged.Edited[0])).
			WithHint("move it away, and run this again")
	}
	return staged.Paths, dir.Commit()
}

// StageDirectory is ReplaceDirectory for a directory that is open. It leaves the edited files alone, and stages the others.
func StageDirectory(dir *assetdir.Dir, prefix string, files render.Files) (Staged, error) {
	ours, others := map[string]string{}, map[string]string{}
	for name, sum := range dir.State.Written {
		if strings.HasPrefix(name, prefix) {
			ours[name] = sum
		} else {
			others[name] = sum
		}
	}
	wanted := render.Files{}
	for name, file := range files {
		name = prefix + name
		wanted[name] = file
		// Nothing is lost by adopting a file that already has the new content.
		if sum := site.Checksum(file.Data); ours[name] == "" || site.Checksums(site.Dir(dir.Path("")), name)[name] == sum {
			ours[name] = sum
		}
	}
	staged, err := StageGenerated(dir, slices.Sorted(maps.Keys(ours)), wanted, ours)
	maps.Copy(others, staged.Checksums)
	dir.State.Written = others
	return staged, err
}
