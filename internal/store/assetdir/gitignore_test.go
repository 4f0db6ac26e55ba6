package assetdir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// unignored commits two secrets and a public file, and returns those that are reported.
func unignored(t *testing.T, root string) (names []string) {
	dir, err := assetdir.Open(t.Context(), root, func() {})
	require.NoError(t, err)
	defer dir.Close()
	dir.OnUnignored = func(found []string) { names = found }
	require.NoError(t, dir.Write("agent.iso", []byte("a"), assetdir.Secret))
	require.NoError(t, dir.Write(assetdir.KubeconfigFile, []byte("a"), assetdir.Secret))
	require.NoError(t, dir.Write("rendezvousIP", []byte("a"), assetdir.Public))
	require.NoError(t, dir.Commit())
	return names
}

func TestSecretsThatTheUsersGitignoreLetsInAreReported(t *testing.T) {
	both := []string{"agent.iso", assetdir.KubeconfigFile}
	for _, test := range []struct {
		own, parents string
		want         []string
	}{
		{"", "", both},
		{"# *.iso\n*.tmp\n", "/auth\n", both},
		{"*.iso\r\n", "", both[1:]},
		{"/auth/\n", "", both[:1]},
		{"*\n!*.iso\n", "", both[:1]},
		{"auth/*\n", "**/*.iso\n", nil},
		{"", "/site/\n", nil},
	} {
		repository := t.TempDir()
		root := filepath.Join(repository, "site")
		require.NoError(t, os.Mkdir(root, 0o755))
		require.NoError(t, os.Mkdir(filepath.Join(repository, ".git"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(repository, ".gitignore"), []byte(test.parents), 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(root, ".gitignore"), []byte(test.own), 0o644))
		assert.Equal(t, test.want, unignored(t, root), test)
		after, _ := os.ReadFile(filepath.Join(root, ".gitignore"))
		assert.Equal(t, test.own, string(after))
	}
}

func TestOurOwnGitignoreHasTheSecrets(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, ".git"), 0o755))
	assert.Empty(t, unignored(t, root))
}
