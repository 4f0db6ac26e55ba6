package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// These tests replay the real service's replies, to validate what the others take for its format.

func recordings(t testing.TB) string { return testenv.SharedData(t, "assisted-service-recordings") }

func readRecording(t testing.TB, name string, into any) {
	text, err := os.ReadFile(filepath.Join(recordings(t), name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, into))
}

func TestStatusOnEveryRecordedStage(t *testing.T) {
	t.Parallel()
	recorded, _ := filepath.Glob(filepath.Join(recordings(t), "0*"))
	require.Len(t, recorded, len(stages()))
	w := newBuiltSite(t)
	service := assistedtest.Start(t, w.rendezvous, w.state().Identity.Tokens.Watcher, "")
	for _, stage := range stages() {
		service.Show(stage.recording)
		w.statusShows(stage)
	}
}

func TestCreateClusterFollowsARecordedInstall(t *testing.T) {
	t.Parallel()
	var events []struct{ Message string }
	readRecording(t, "05d-bootstrap-rebooting/events.json", &events)
	r := newRack(t)
	run := r.start(createYes)
	run.await("Serving the image until")
	service := assistedtest.Start(t, r.rendezvous, r.state().Identity.Tokens.Watcher, "05b-writing-image")
	run.await("Cluster compact.example.com: installing")
	service.Show("05c-pending-user-action")
	run.await("restarted from its disk")
	assert.Equal(t, []int{1, 1, 0}, r.counts(images))
	service.Show("05d-bootstrap-rebooting")
	run.await("master-1: ejected")
	assert.Equal(t, []int{1, 0, 0}, r.counts(images))
	service.Close()
	r.runCluster(r.signers())
	var messages []string
	for _, event := range events {
		messages = append(messages, event.Message)
	}
	t.Log(run.finish().exits(0).omits("reached installation stage", "updated status", "validation '").stdout)
	assertEachEventIsLoggedOnce(t, r.read(logfile.Current), messages)
}

func TestMonitorFollowsARecordedNode(t *testing.T) {
	t.Parallel()
	var cluster assisted.Cluster
	readRecording(t, "day2-03-known/cluster.json", &cluster)
	r := newRack(t)
	r.build()
	_, kubeconfig := r.joinable(rackCluster, "own")
	address := assistedtest.Address()
	r.write("nodes-config.yaml", nodesConfig("worker-1 "+address))
	r.ok("node-image create --kubeconfig", kubeconfig)
	service := assistedtest.Start(t, address, r.state().Nodes.Tokens.Watcher, "day2-01-imported")
	service.Replace(cluster.Hosts[0].Inventory().Interfaces[0].MAC, "52:54:00:00:09:00")
	monitor := r.start("node-image monitor --kubeconfig", kubeconfig)
	for _, stage := range nodeStages() {
		service.Show(stage.recording)
		monitor.await(stage.says)
	}
}
