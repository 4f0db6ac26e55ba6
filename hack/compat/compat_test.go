package main

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

var loadCurrent = sync.OnceValues(func() (*tree, error) { return loadTree(testenv.Root()) })

func current(t *testing.T) *tree {
	tree, err := loadCurrent()
	require.NoError(t, err)
	// `go test` reuses a result until a file changes that the test itself has looked at.
	for _, path := range tree.sources {
		_, err := os.Stat(path)
		require.NoError(t, err)
	}
	return tree
}

func TestThePublicAPIOnlyGrows(t *testing.T) {
	records, _ := filepath.Glob("testdata/*.txtar")
	require.NotEmpty(t, records)
	for _, path := range records {
		archive, err := txtar.ParseFile(path)
		require.NoError(t, err)
		require.NotEmpty(t, archive.Files)
		incompatible, _, err := current(t).changesSince(archive)
		require.NoError(t, err)
		assert.Empty(t, strings.Join(incompatible, "\n"), "incompatible changes since %s", path)
	}
}

// Each case edits a record of the current API, which makes the current API look broken.
func TestIncompatibleChangesAreFound(t *testing.T) {
	archive, err := current(t).record()
	require.NoError(t, err)
	recorded := string(txtar.Format(archive))
	for _, c := range []struct{ now, before, want string }{
		{"func Credentials(", "func Logins(", "agent.Logins: removed"},
		{"func Credentials(dir string)", "func Credentials(dir []byte)", "agent.Credentials: changed"},
		{`Waiting Phase = "waiting"`, `Waiting Phase = "idle"`, "status.Waiting: value changed"},
		{"func (Problem) String()", "func (Problem) Text()", "status.Problem.Text: removed"},
		{`json:"apiURL"`, `json:"api"`, `agent.Access.APIURL: JSON key changed from "api" to "apiURL"`},
		{"-- github.com/bareboot/bareboot/agent --", "-- example.com/gone --", "example.com/gone: removed"},
	} {
		require.Contains(t, recorded, c.now)
		incompatible, _, err := current(t).changesSince(txtar.Parse([]byte(strings.Replace(recorded, c.now, c.before, 1))))
		require.NoError(t, err)
		require.Len(t, incompatible, 1, c.want)
		assert.Contains(t, incompatible[0], c.want)
	}
}
