package initialize

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

func (r *run) checksumOf(name string) string { return site.Checksums(site.Dir(r.Dir), name)[name] }

// compare returns the names of the files to write or remove, and whether any that the user has changed misses a change.
func (u *update) compare(prefix string, names []string, wanted render.Files) (changed []string, isBehind bool, err error) {
	for _, name := range names {
		full, want := prefix+name, ""
		if file, isWanted := wanted[name]; isWanted {
			want = site.Checksum(file.Data)
		}
		switch present, last := u.checksumOf(full), u.written[full]; {
		case want == "" && last == "":
		case present == want:
			u.note(full, want)
		case present == "" || present == last || u.request.Force:
			changed = append(changed, name)
		case last == "":
			return nil, false, hint.Errorf("%s exists, so nothing was written", u.dir.Path(full)).
				WithHint("use another %s, or move the file away", option.Dir)
		case want == last:
			u.result.Edited = append(u.result.Edited, u.dir.Path(full))
			u.Infof("%s has your changes, and stays as it is", u.dir.Path(full))
		default:
			u.result.Edited, isBehind = append(u.result.Edited, u.dir.Path(full)), true
			u.Warnf("%s has your changes, so it did not get the new values; edit it, or move it away and run this again", u.dir.Path(full))
		}
	}
	return changed, isBehind, nil
}

func (u *update) note(name, checksum string) {
	if u.written[name] = checksum; checksum == "" {
		delete(u.written, name)
	}
}

func (u *update) stage(prefix string, names []string, wanted render.Files) error {
	for _, name := range names {
		if err := u.backUp(prefix + name); err != nil {
			return err
		}
		file, isWanted := wanted[name]
		if !isWanted {
			u.dir.Remove(prefix + name)
			u.note(prefix+name, "")
			continue
		}
		if err := u.dir.Write(prefix+name, file.Data, file.Mode); err != nil {
			return err
		}
		u.note(prefix+name, site.Checksum(file.Data))
		u.result.Files = append(u.result.Files, u.dir.Path(prefix+name))
	}
	return nil
}

// backUp stages a copy of a file that is not as it was written. The checksum in its name keeps it from replacing an earlier copy.
func (u *update) backUp(name string) error {
	present := u.checksumOf(name)
	if present == "" || present == u.written[name] {
		return nil
	}
	content, err := os.ReadFile(u.dir.Path(name))
	if err != nil {
		return hint.Errorf("cannot keep a copy, so nothing was written: %w", err).WithHint("move the file away")
	}
	backup := fmt.Sprintf("%s/replaced/%s.%.8s", assetdir.Folder, name, present)
	u.result.Replaced = append(u.result.Replaced, Replaced{File: u.dir.Path(name), Backup: u.dir.Path(backup)})
	return u.dir.Write(backup, content, assetdir.Secret)
}

// validateMixed reports files that no longer agree.
func (u *update) validateMixed() {
	for _, dir := range u.mixed {
		found, err := workflow.Validate(workflow.Options{Dir: dir, SkipChecks: u.SkipChecks})
		if err != nil || found.HasErrors() || slices.ContainsFunc(found, func(d config.Diagnostic) bool { return d.WillFail }) {
			u.Warnf("the files in %s cannot install as they are; run `bareboot agent validate` there", dir)
		}
	}
}

func (r *run) droppedClusters() []string {
	dirs := map[string]bool{}
	for name := range r.earlier.Written {
		dirs[path.Dir(name)] = true
	}
	delete(dirs, ".")
	for _, cluster := range r.clusters {
		delete(dirs, cluster.Name)
	}
	dropped := []string{}
	for _, name := range slices.Sorted(maps.Keys(dirs)) {
		dir := assetdir.Path(r.Dir, name)
		if _, err := os.Stat(dir); err == nil {
			dropped = append(dropped, dir)
			r.Warnf("the sheet no longer lists %s, whose directory stays; `bareboot fleet` acts on it until you move %s away", name, dir)
		}
	}
	return dropped
}
