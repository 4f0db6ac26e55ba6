package assetdir

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/gofrs/flock"
)

// The modes of outputs.
const (
	Public fs.FileMode = 0o644
	Secret fs.FileMode = 0o600
)

// Dir is an asset directory that this run has locked. Outputs are staged,
// and Commit puts them in place.
type Dir struct {
	// State is saved by Commit.
	State State
	// OnUnignored, if set, is told of the outputs with secrets that git would add.
	OnUnignored func(names []string)
	// OtherSecrets names files with secrets that Gitignore does not list. A new .gitignore gets them too.
	OtherSecrets []string

	root    string
	lock    *flock.Flock
	staged  []*output
	removed []string
	// saved is the state as it is on disk.
	saved []byte
}

type output struct {
	name     string
	file     *os.File
	isSecret bool
	isClosed bool
}

// finish puts the content on the disk.
func (o *output) finish() (err error) {
	file := o.file
	if o.isClosed {
		if file, err = os.OpenFile(file.Name(), os.O_WRONLY, 0); err != nil {
			return err
		}
	}
	return errors.Join(file.Sync(), file.Close())
}

// Lock takes one of a directory's locks, calling onWait if another run has it.
func Lock(ctx context.Context, root, name string, onWait func()) (*flock.Flock, error) {
	private := filepath.Join(root, Folder)
	if err := errors.Join(os.MkdirAll(root, 0o755), os.MkdirAll(private, 0o700), os.Chmod(private, 0o700)); err != nil {
		return nil, WriteError(root, err)
	}
	lock, err := wait.Lock(ctx, filepath.Join(private, name), onWait)
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", root, err)
	}
	return lock, nil
}

// Open locks a directory, calling onWait if another run has it.
func Open(ctx context.Context, root string, onWait func()) (*Dir, error) {
	lock, err := Lock(ctx, root, "lock", onWait)
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root, lock: lock}
	if err := d.load(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// load cleans up after a run that was killed, and reads the state.
func (d *Dir) load() error {
	if err := recoverCommit(d.root); err != nil {
		return err
	}
	if err := os.RemoveAll(d.Path(tempDir)); err != nil {
		return WriteError(d.root, err)
	}
	state, err := readState(d.root)
	if err != nil {
		return err
	}
	d.State = state
	d.saved, err = json.MarshalIndent(state, "", "  ")
	return err
}

const tempDir = Folder + "/tmp"

// Path returns the path of a file of an asset directory, named with slashes.
func Path(root, name string) string { return filepath.Join(root, filepath.FromSlash(name)) }

// Path returns the path of a file of the directory.
func (d *Dir) Path(name string) string { return Path(d.root, name) }

// WriteError names the output that could not be written, and adds a hint. It returns nil for nil.
func WriteError(name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	// The innermost cause is enough: the rest names a temporary file.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return hint.Errorf("cannot write %s: %w", name, err).
		WithHint("check the free disk space and permissions there, or use another %s", option.Dir)
}

// createTemp makes its directory on demand, so that a run with nothing to write works on a full disk.
func (d *Dir) createTemp() (*os.File, error) {
	if err := os.MkdirAll(d.Path(tempDir), 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(d.Path(tempDir), "")
}

// Create stages an empty output for the caller to fill.
func (d *Dir) Create(name string, mode fs.FileMode) (*os.File, error) {
	file, err := d.createTemp()
	if err != nil {
		return nil, WriteError(d.Path(name), err)
	}
	d.staged = append(d.staged, &output{name: name, file: file, isSecret: mode == Secret})
	return file, WriteError(d.Path(name), file.Chmod(mode))
}

// Write stages an output, unless the directory has it already.
func (d *Dir) Write(name string, data []byte, mode fs.FileMode) error {
	if info, err := os.Stat(d.Path(name)); err == nil && info.Mode() == mode && info.Size() == int64(len(data)) {
		if present, err := os.ReadFile(d.Path(name)); err == nil && bytes.Equal(present, data) {
			return nil
		}
	}
	file, err := d.Create(name, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	// A run may write more files than a process can keep open.
	d.staged[len(d.staged)-1].isClosed = true
	return WriteError(d.Path(name), errors.Join(err, file.Close()))
}

// Remove has Commit remove an output of an earlier run.
func (d *Dir) Remove(name string) { d.removed = append(d.removed, name) }

// Close drops what was not committed, and unlocks the directory.
func (d *Dir) Close() {
	for _, o := range d.staged {
		o.file.Close()
	}
	if !hasJournal(d.root) {
		os.RemoveAll(d.Path(tempDir))
	}
	d.lock.Close()
}

// Update changes the state of a directory, unless change returns an error. It does not recreate a directory that was moved.
func Update(ctx context.Context, root string, change func(*State) error) error {
	if _, err := os.Stat(root); err != nil {
		return WriteError(root, err)
	}
	dir, err := Open(ctx, root, func() {})
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := change(&dir.State); err != nil {
		return err
	}
	return dir.Commit()
}
