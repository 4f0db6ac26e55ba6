package main

import (
	"encoding/json"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

func TestStatusNamesAWrongHintAndAWrongMAC(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.set("agent-config.yaml", "hosts.1.rootDeviceHints", object{"serialNumber": "S9"})
	r.build()
	cluster := allAt("ready", "known", "")
	cluster.Info = "Cluster ready to be installed"
	cluster.Hosts[1].Disks = []assistedtest.Disk{{Name: "sda", Serial: "S1"}, {Name: "sdb", Serial: "S2"}}
	cluster.Hosts[2].Name, cluster.Hosts[2].MAC = "localhost", "52:54:00:00:00:21"
	r.serve(cluster)
	check := func() {
		t.Helper()
		shown := r.ok("agent status").says("(serialNumber S9)", "\n  /dev/sdb (240 GB SSD, serialNumber S2)\n", "probably master-2", "`bareboot agent apply`")
		shown.omits("ready")
		for line := range strings.Lines(shown.stdout) {
			assert.LessOrEqual(t, len(line), 81, line)
		}
	}
	check()

	// The first release recorded no hints.
	state := r.state()
	state.Install.DiskHints = nil
	text, err := json.Marshal(state)
	require.NoError(t, err)
	r.write(assetdir.StateFile, string(text))
	check()
	r.write("agent-config.yaml", "{")
	r.ok("agent status").says("probably master-2").omits("S9")
}

func TestStatusExitsWithAFailedInstallOnlyOnRequest(t *testing.T) {
	t.Parallel()
	w := newBuiltSite(t)
	service := w.serve(writingImage())
	w.ok("agent status --exit-code")
	service.ShowCluster(installFailed("The disk is full"))
	w.ok("agent status")
	w.run("agent status --exit-code").exits(5).says("The disk is full")
}

func TestTheAPIIsFollowedWithoutItsName(t *testing.T) {
	t.Parallel()
	// Go asks no DNS server for this domain.
	const cluster = "compact.example.onion"
	r := newRack(t)
	r.env = append(r.env, "NO_PROXY=*", "GODEBUG=netdns=go")
	r.set("install-config.yaml", "baseDomain", "example.onion")
	r.build()
	serveAs := func(name string) *kubetest.Standin {
		listener, err := net.Listen("tcp", r.api)
		require.NoError(t, err)
		api := kubetest.ServeStandin(listener, r.signers(), name)
		t.Cleanup(func() { api.Close() })
		require.NoError(t, api.Apply(kubetest.Installed(cluster, testca.New().PEM())...))
		return api
	}
	r.run("agent status").exits(1).says("and at " + r.rendezvous + " the connection is refused")
	misnamed := serveAs(r.rendezvous)
	r.run("agent status").exits(1).says("certificate is not valid")
	require.NoError(t, misnamed.Close())

	serveAs("api." + cluster)
	output := r.ok("agent wait-for install-complete --timeout 1m").says("add `" + r.rendezvous + " api." + cluster + "`").all()
	assert.Equal(t, 1, strings.Count(output, "will need the name"))
	assert.True(t, r.state().IsInstalled(), "the ingress CA was read")
	r.ok("agent gather").omits("Kubernetes at")
	archives, _ := filepath.Glob(r.path("agent-gather-*"))
	assert.Len(t, archives, 1)
}

func TestCreateClusterShowsARefusedRegistration(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	run := r.start(createYes)
	run.await("Serving the image until")
	assistedtest.StartScreen(t, r.rendezvous, r.state().Identity.Tokens.Status()).
		Report("41-registration", `PROBLEM: cannot register the cluster, still trying: level=fatal msg="no such network"`)
	r.serve(assistedtest.Cluster{})
	run.await("cannot register the cluster: no such network")
	r.ok("agent status").says("no such network")
}
