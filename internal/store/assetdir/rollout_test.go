package assetdir

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func stateOf(t *testing.T, text string) State {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{StateFile: text})
	state, err := ReadState(dir)
	require.NoError(t, err)
	return state
}

func TestEveryKeyOfARolloutIsKept(t *testing.T) {
	text, err := os.ReadFile("testdata/rollout.json")
	require.NoError(t, err)
	again, err := json.Marshal(stateOf(t, string(text)))
	require.NoError(t, err)
	assert.JSONEq(t, string(text), string(again))
}

func TestRecordsOfTheFirstReleaseGetTheirStates(t *testing.T) {
	state := stateOf(t, `{"format": 1,
		"install": {"hosts": [{"name": "master-0", "macs": ["a", "a2"]}]},
		"rollout": {"launches": {"a": {"url": "u", "on": true}, "b": {"url": "u"},
			"c": {"url": "u", "ejected": true}, "d": {"on": true, "restarted": true}}},
		"nodes": {"clusterID": "id", "cluster": "name", "rollout": {"launches": {"w": {"url": "u", "on": true}}}}}`)
	states := map[string]HostState{}
	for key, record := range state.Rollout.Records {
		states[key] = record.State
	}
	assert.Equal(t, map[string]HostState{"a": Booting, "b": Armed, "c": Booting, "d": Rebooted}, states)
	assert.Equal(t, []string{"b", "master-0"}, state.Rollout.Holders("u"))
	assert.Equal(t, []string{ReportedBoot}, state.Rollout.Records["d"].Stops)
	assert.Equal(t, Cluster{Name: "name", ID: "id"}, state.Nodes.Rollout.Cluster)
	assert.Equal(t, []HostID{{MACs: []string{"w"}}}, state.Nodes.Rollout.Added)
}

func TestUpdateDoesNotRecreateAMovedDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "gone")
	assert.Error(t, Update(t.Context(), dir, func(*State) error { return nil }))
	assert.NoDirExists(t, dir)
}
