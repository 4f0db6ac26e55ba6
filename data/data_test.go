package data_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze, dir := testenv.Program(t, "systemd-analyze"), t.TempDir()
	// The programs must exist here for systemd to be content.
	local := strings.NewReplacer("/usr/local/bin/", filepath.Join(testenv.Root(), "data/host/usr/local/bin")+"/", "=-/usr/bin/podman", "=-/bin/true", "=-/usr/sbin/", "=-/bin/true ")
	names, _ := fs.Glob(data.Host, "host/etc/systemd/system/*")
	require.NotEmpty(t, names)
	arguments := []string{"verify", "--man=no", "--recursive-errors=no"}
	for _, name := range names {
		text, _ := data.Host.ReadFile(name)
		arguments = append(arguments, filepath.Join(dir, filepath.Base(name)))
		require.NoError(t, os.WriteFile(arguments[len(arguments)-1], []byte(local.Replace(string(text))), 0o644))
		// The install restarts NetworkManager, and nothing of ours may go down with it.
		assert.NotRegexp(t, "(?m)^(Requires|BindsTo|PartOf)=", string(text), name)
		assert.Contains(t, string(text), "\nIgnoreOnIsolate=yes\n", name)
	}
	output, err := exec.Command(analyze, arguments...).CombinedOutput()
	assert.NoError(t, err)
	assert.Empty(t, string(output))
}
