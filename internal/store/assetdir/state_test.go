package assetdir

import (
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/util/hint"
)

func TestReadingANewDirectoryCreatesNothing(t *testing.T) {
	root := t.TempDir()
	state, err := ReadState(root)
	require.NoError(t, err)
	assert.Equal(t, State{Format: 1}, state)
	assert.NoDirExists(t, Path(root, Folder))
}

func TestUnusableStateIsRefusedAndKept(t *testing.T) {
	const restore = "restore it from a backup"
	for name, c := range map[string]struct{ text, message, advice string }{
		"truncated":            {`{"format": 1, "identity": {"kubeadminPassword": "SECRET`, "is damaged: it is not the JSON", restore},
		"a secret as a time":   {`{"format": 1, "identity": {"validFrom": "SECRET"}}`, "is damaged: it is not the JSON", restore},
		"an invalid record":    {`{"format": 1, "rollout": {"launches": {"a": []}}}`, "is damaged: it is not the JSON", restore},
		"no format":            {`{}`, "is damaged: it has no format version", restore},
		"no keys":              {`{"format": 1, "identity": {}}`, "is damaged: ", restore},
		"newer":                {`{"format": 2}`, "has format 2, which a newer bareboot wrote", "use that version"},
		"newer, of other type": {`{"format": 2, "install": []}`, "has format 2", "use that version"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			writeFiles(t, root, map[string]string{StateFile: c.text})
			_, err := ReadState(root)
			require.Error(t, err)
			message, advice := hint.Split(err)
			assert.Contains(t, message, c.message)
			assert.Contains(t, advice, c.advice)
			assert.NotContains(t, err.Error(), "SECRET")

			assert.EqualError(t, Update(t.Context(), root, func(*State) error { return nil }), err.Error())
			kept, err := os.ReadFile(Path(root, StateFile))
			require.NoError(t, err)
			assert.Equal(t, c.text, string(kept))
		})
	}
}

func TestUnreadableStateIsNotTakenForANewDirectory(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(Path(root, StateFile), 0o700))
	_, err := ReadState(root)
	assert.ErrorContains(t, err, "run as the user who built in this directory")
}

func TestWhatAStateSaysOfItsInstall(t *testing.T) {
	state := State{Identity: &identity.Identity{}}
	assert.False(t, state.IsInstalled() || state.Rollout.MayHaveBooted())
	assert.Empty(t, state.ClusterName())

	state.Rollout.Cluster.Name = "booted.example.com"
	assert.Equal(t, "booted.example.com", state.ClusterName())
	state.Identity.Cluster = "built.example.com"
	assert.Equal(t, "built.example.com", state.ClusterName())

	assert.True(t, State{Install: Install{IngressCA: "CA"}}.IsInstalled())
	assert.True(t, Rollout{Image: "sum"}.MayHaveBooted())
	assert.True(t, Rollout{Records: map[string]Record{"a": {}}}.MayHaveBooted())
}

func TestHostID(t *testing.T) {
	host := HostID{Name: "w0", Role: "worker", MACs: []string{"a", "b"}, Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
	assert.True(t, host.SharesMAC([]string{"x", "b"}))
	assert.False(t, host.SharesMAC([]string{"x"}))
	for field, edit := range map[string]func(*HostID){
		"name":      func(h *HostID) { h.Name = "" },
		"role":      func(h *HostID) { h.Role = "" },
		"MACs":      func(h *HostID) { h.MACs = []string{"b", "a"} },
		"addresses": func(h *HostID) { h.Addresses = nil },
	} {
		other := host
		require.True(t, host.Equal(other))
		edit(&other)
		assert.False(t, host.Equal(other), field)
	}
}
