package sitefiles_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

var unit = sitefiles.Unit{
	Cluster: "lab.example.com", UserID: 1000, Dir: "/media/my 100% disk",
	Command: []string{"/bin/true", "--dir", "/srv/a \"b\" $HOME %h\nUser=0"},
}

func TestAPathStaysTextInTheUnit(t *testing.T) {
	text := string(unit.Render())
	assert.Contains(t, text, "\n"+`ExecStart=:"/bin/true" "--dir" "/srv/a \"b\" $HOME %%h\nUser=0"`+"\n")
	assert.Contains(t, text, "\nRequiresMountsFor=\"/media/my 100%% disk\"\n")
	assert.Contains(t, text, "\nUser=1000\nAmbientCapabilities=CAP_NET_BIND_SERVICE\n")
}

func TestSystemdFindsTheUnitValidAndHardened(t *testing.T) {
	analyze, path := testenv.Program(t, "systemd-analyze"), filepath.Join(t.TempDir(), "bareboot-site.service")
	require.NoError(t, os.WriteFile(path, unit.Render(), 0o644))
	output, err := exec.Command(analyze, "verify", path).CombinedOutput()
	require.NoError(t, err, string(output))
	assert.NotContains(t, string(output), "bareboot-site")
	output, err = exec.Command(analyze, "security", "--offline=true", "--threshold=25", path).CombinedOutput()
	assert.NoError(t, err, string(output))
}
