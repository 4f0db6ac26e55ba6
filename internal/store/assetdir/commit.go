package assetdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// journalFile exists while a commit is in progress. Whoever finds it finishes
// that commit, so a killed run never leaves old and new files mixed permanently.
const journalFile = tempDir + "/commit.json"

// change moves a file of tempDir to Name. Without From, it removes Name.
type change struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
}

// Commit puts the state in place first, so that no output appears before the identity that it was built with.
func (d *Dir) Commit() error {
	state, err := json.MarshalIndent(d.State, "", "  ")
	if err != nil {
		return err
	}
	if !bytes.Equal(state, d.saved) {
		outputs := d.staged
		d.staged = nil
		err := d.Write(StateFile, state, Secret)
		d.staged = append(d.staged, outputs...)
		if err != nil {
			return err
		}
	}
	if err := d.finishOutputs(); err != nil {
		return err
	}
	var changes []change
	for _, o := range d.staged {
		if err := d.makeParent(o.name); err != nil {
			return WriteError(d.Path(o.name), err)
		}
		changes = append(changes, change{o.name, filepath.Base(o.file.Name())})
	}
	for _, name := range d.removed {
		changes = append(changes, change{Name: name})
	}
	// This comes before the journal, since a run that finishes that knows nothing of secrets.
	secrets := d.ignoreSecrets()
	if len(changes) > 1 {
		if err := d.writeJournal(changes); err != nil {
			return WriteError(d.Path(journalFile), err)
		}
	}
	// The commit may bring the .gitignore of a directory below.
	defer d.reportUnignored(secrets)
	d.staged, d.removed = nil, nil
	d.saved = state
	return apply(d.root, changes)
}

// finishOutputs syncs many at once, which lets the file system flush them together.
func (d *Dir) finishOutputs() error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, o := range d.staged {
		group.Go(func() error { return WriteError(d.Path(o.name), o.finish()) })
	}
	return group.Wait()
}

func (d *Dir) makeParent(name string) error {
	if info, err := os.Stat(d.Path(name)); err == nil && info.IsDir() {
		return errors.New("a directory has that name")
	}
	parent := filepath.Dir(d.Path(name))
	mode := fs.FileMode(0o755)
	if base := filepath.Base(parent); base == "auth" || base == "tls" {
		mode = 0o700
	}
	return os.MkdirAll(parent, mode)
}

func (d *Dir) writeJournal(changes []change) error {
	file, err := d.createTemp()
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(changes), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), d.Path(journalFile))
}

func hasJournal(root string) bool {
	_, err := os.Stat(Path(root, journalFile))
	return err == nil
}

// recoverCommit completes the commit of a run that was stopped. It needs the lock.
func recoverCommit(root string) error {
	text, err := os.ReadFile(Path(root, journalFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var changes []change
	if err := errors.Join(err, json.Unmarshal(text, &changes)); err != nil {
		return hint.Errorf("%s is damaged: %w", Path(root, journalFile), err).WithHint("remove it, and build again")
	}
	return apply(root, changes)
}

// apply is idempotent: a missing file means that its change was already made.
func apply(root string, changes []change) error {
	for _, c := range append(changes, change{Name: journalFile}) {
		var err error
		if c.From == "" {
			err = os.Remove(Path(root, c.Name))
		} else {
			err = replace(Path(root, tempDir+"/"+c.From), Path(root, c.Name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return WriteError(Path(root, c.Name), err)
		}
	}
	return nil
}

// replace waits a moment on Windows, where a file cannot be replaced while another run reads it.
func replace(from, to string) error {
	err := os.Rename(from, to)
	for tries := 0; errors.Is(err, fs.ErrPermission) && runtime.GOOS == "windows" && tries < 20; tries++ {
		time.Sleep(50 * time.Millisecond)
		err = os.Rename(from, to)
	}
	return err
}
