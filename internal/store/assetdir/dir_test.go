package assetdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/util/hint"
)

func open(t *testing.T, root string) *Dir {
	dir, err := Open(t.Context(), root, func() { t.Fatal("the directory is locked") })
	require.NoError(t, err)
	return dir
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(Path(root, name)), 0o700))
		require.NoError(t, os.WriteFile(Path(root, name), []byte(content), 0o600))
	}
}

// outputs returns the files outside Folder, by name, without the .gitignore.
func outputs(t *testing.T, root string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == Folder {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || name == ".gitignore" {
			return err
		}
		content, err := os.ReadFile(Path(root, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func stat(t *testing.T, root, name string) fs.FileInfo {
	info, err := os.Stat(Path(root, name))
	require.NoError(t, err)
	return info
}

func skipWithoutModes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no Unix file modes")
	}
}

func TestOutputsAppearOnlyOnCommit(t *testing.T) {
	root := t.TempDir()
	before := map[string]string{"agent.iso": "old", "stale": "old"}
	writeFiles(t, root, before)
	stage := func() *Dir {
		dir := open(t, root)
		dir.State.Install.ClusterName = "lab"
		file, err := dir.Create("agent.iso", Secret)
		require.NoError(t, err)
		_, err = file.WriteString("new")
		require.NoError(t, err)
		require.NoError(t, dir.Write("auth/kubeconfig", []byte("admin"), Secret))
		dir.Remove("stale")
		dir.Remove("never-written")
		return dir
	}

	stage().Close()
	assert.Equal(t, before, outputs(t, root))
	assert.NoFileExists(t, Path(root, StateFile))
	assert.NoDirExists(t, Path(root, ".bareboot/tmp"))

	dir := stage()
	require.NoError(t, dir.Commit())
	dir.Close()
	assert.Equal(t, map[string]string{"agent.iso": "new", "auth/kubeconfig": "admin"}, outputs(t, root))
	assert.NoDirExists(t, Path(root, ".bareboot/tmp"))
	state, err := ReadState(root)
	require.NoError(t, err)
	assert.Equal(t, "lab", state.Install.ClusterName)
}

func TestSecretsArePrivate(t *testing.T) {
	skipWithoutModes(t)
	root := t.TempDir()
	require.NoError(t, os.Mkdir(Path(root, Folder), 0o755))
	dir := open(t, root)
	defer dir.Close()
	dir.State.Install.ClusterName = "lab"
	require.NoError(t, errors.Join(dir.Write(KubeconfigFile, nil, Secret), dir.Write("tls/key", nil, Secret), dir.Write("notes", nil, Public)))
	require.NoError(t, dir.Commit())
	for name, want := range map[string]fs.FileMode{
		Folder: 0o700, StateFile: 0o600, "auth": 0o700, KubeconfigFile: 0o600, "tls": 0o700, "notes": 0o644,
	} {
		assert.Equal(t, want, stat(t, root, name).Mode().Perm(), name)
	}
}

func TestOnlyChangedFilesAreReplaced(t *testing.T) {
	skipWithoutModes(t)
	root := t.TempDir()
	const state = `{"format": 1, "written": {"a": "b"}}`
	writeFiles(t, root, map[string]string{"same": "abc", "content": "abc", "mode": "abc", StateFile: state})
	same := stat(t, root, "same")

	dir := open(t, root)
	defer dir.Close()
	require.NoError(t, dir.Write("same", []byte("abc"), Secret))
	require.NoError(t, dir.Write("content", []byte("xyz"), Secret))
	require.NoError(t, dir.Write("mode", []byte("abc"), Public))
	require.NoError(t, dir.Commit())
	assert.True(t, os.SameFile(same, stat(t, root, "same")))
	assert.Equal(t, "xyz", outputs(t, root)["content"])
	assert.Equal(t, Public, stat(t, root, "mode").Mode())
	assert.EqualValues(t, len(state), stat(t, root, StateFile).Size(), "an unchanged state is not rewritten")
}

func TestCommitChangesNothingIfAnOutputCannotBePlaced(t *testing.T) {
	root := t.TempDir()
	writeFiles(t, root, map[string]string{"a": "old", "b/file": "x"})
	dir := open(t, root)
	defer dir.Close()
	require.NoError(t, errors.Join(dir.Write("a", []byte("new"), Secret), dir.Write("b", []byte("new"), Secret)))
	assert.ErrorContains(t, dir.Commit(), "cannot write "+Path(root, "b")+": a directory has that name")
	assert.Equal(t, "old", outputs(t, root)["a"])
}

func TestCommitThatStopsHalfwayIsCompletedLater(t *testing.T) {
	root := t.TempDir()
	// A directory with a file in it cannot be removed, which stops the commit after its renames.
	writeFiles(t, root, map[string]string{"obstacle/file": "x", "stale": "old"})
	dir := open(t, root)
	dir.State.Install.ClusterName = "lab"
	require.NoError(t, dir.Write("agent.iso", []byte("new"), Secret))
	dir.Remove("obstacle")
	dir.Remove("stale")
	require.Error(t, dir.Commit())
	dir.Close()
	journal, err := os.ReadFile(Path(root, ".bareboot/tmp/commit.json"))
	require.NoError(t, err)
	assert.Regexp(t, `^\[\{"name":".bareboot/state.json",.*"agent.iso"`, string(journal), "the state comes first")
	_, err = ReadState(root)
	require.ErrorContains(t, err, "cannot write "+Path(root, "obstacle"))

	require.NoError(t, os.Remove(Path(root, "obstacle/file")))
	state, err := ReadState(root)
	require.NoError(t, err)
	assert.Equal(t, "lab", state.Install.ClusterName)
	assert.Equal(t, map[string]string{"agent.iso": "new"}, outputs(t, root))
	assert.NoDirExists(t, Path(root, ".bareboot/tmp"))
}

func TestRecoveryAfterAKill(t *testing.T) {
	const journal = `[{"name": "a", "from": "1"}, {"name": "b", "from": "2"}, {"name": "stale"}]`
	committed := map[string]string{"a": "new", "b": "new"}
	for name, c := range map[string]struct{ left, want map[string]string }{
		"before the journal": {
			map[string]string{"a": "old", "stale": "old", ".bareboot/tmp/1": "new"}, map[string]string{"a": "old", "stale": "old"},
		},
		"before any rename": {
			map[string]string{"a": "old", "stale": "old", ".bareboot/tmp/1": "new", ".bareboot/tmp/2": "new", ".bareboot/tmp/commit.json": journal},
			committed,
		},
		"between renames": {
			map[string]string{"a": "new", "b": "old", "stale": "old", ".bareboot/tmp/2": "new", ".bareboot/tmp/commit.json": journal}, committed,
		},
		"after the last change": {map[string]string{"a": "new", "b": "new", ".bareboot/tmp/commit.json": journal}, committed},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			writeFiles(t, root, c.left)
			defer open(t, root).Close()
			assert.Equal(t, c.want, outputs(t, root))
			assert.NoDirExists(t, Path(root, ".bareboot/tmp"))
		})
	}
}

func TestDamagedJournalIsKeptAndReported(t *testing.T) {
	root := t.TempDir()
	writeFiles(t, root, map[string]string{".bareboot/tmp/commit.json": "[{"})
	_, err := Open(t.Context(), root, nil)
	require.ErrorContains(t, err, "commit.json is damaged")
	_, advice := hint.Split(err)
	assert.Equal(t, "remove it, and build again", advice)

	require.NoError(t, os.Remove(Path(root, ".bareboot/tmp/commit.json")))
	open(t, root).Close() // the failed Open has released the lock
}

func TestOpenWaitsForTheLock(t *testing.T) {
	root := t.TempDir()
	first := open(t, root)

	ctx, cancel := context.WithCancel(t.Context())
	_, err := Open(ctx, root, cancel)
	assert.ErrorIs(t, err, context.Canceled)

	other, err := Lock(t.Context(), root, "other.lock", func() { t.Fatal("each name has its own lock") })
	require.NoError(t, err)
	defer other.Close()

	second, err := Open(t.Context(), root, func() {
		first.State.Install.ClusterName = "lab"
		require.NoError(t, first.Commit())
		first.Close()
	})
	require.NoError(t, err)
	defer second.Close()
	assert.Equal(t, "lab", second.State.Install.ClusterName, "the state is read under the lock")
}

func TestDirectoryThatCannotBeWritten(t *testing.T) {
	root := t.TempDir()
	writeFiles(t, root, map[string]string{"file": ""})
	_, err := Open(t.Context(), Path(root, "file"), nil)
	assert.ErrorContains(t, err, "cannot write "+Path(root, "file"))

	dir := open(t, root)
	defer dir.Close()
	writeFiles(t, root, map[string]string{".bareboot/tmp": "a file in place of the directory"})
	assert.ErrorContains(t, dir.Write("a", nil, Public), "cannot write "+Path(root, "a"))
	dir.State.Install.ClusterName = "lab"
	assert.ErrorContains(t, dir.Commit(), "cannot write "+Path(root, StateFile))
}

func TestWriteErrorNamesTheOutputInsteadOfATemporaryFile(t *testing.T) {
	for _, cause := range []error{
		&fs.PathError{Op: "write", Path: "tmp/1", Err: syscall.ENOSPC}, &os.LinkError{Op: "rename", Old: "tmp/1", Err: syscall.ENOSPC},
	} {
		err := WriteError("agent.iso", cause)
		assert.ErrorIs(t, err, syscall.ENOSPC)
		message, advice := hint.Split(err)
		assert.Equal(t, "cannot write agent.iso: "+syscall.ENOSPC.Error(), message)
		assert.Equal(t, "check the free disk space and permissions there, or use another Options.Dir", advice)
	}
	assert.NoError(t, WriteError("agent.iso", nil))
	assert.Equal(t, context.Canceled, WriteError("agent.iso", context.Canceled))
}

func TestUpdateSavesNothingAfterAnError(t *testing.T) {
	root := t.TempDir()
	refusal := errors.New("refused")
	assert.Equal(t, refusal, Update(t.Context(), root, func(state *State) error {
		state.Install.ClusterName = "lab"
		return refusal
	}))
	assert.NoFileExists(t, Path(root, StateFile))
}
