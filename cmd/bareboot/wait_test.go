package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/status"
)

// builtSite is a built directory whose rendezvous host and API are on loopback.
type builtSite struct {
	*site
	rendezvous, api string
}

func newBuiltSite(t testing.TB) builtSite {
	w := builtSite{newSite(t, "three-node"), assistedtest.Address(), testenv.ReserveAddress(t)}
	w.write("agent-config.yaml", "apiVersion: v1beta1\nrendezvousIP: "+w.rendezvous+"\n")
	w.build()
	w.replace("auth/kubeconfig", "api.compact.example.com:6443", w.api)
	return w
}

// serve starts the service on the rendezvous host.
func (w builtSite) serve(cluster assistedtest.Cluster) *assistedtest.Scripted {
	return assistedtest.StartCluster(w.t, w.rendezvous, w.state().Identity.Tokens.Watcher, cluster)
}

// stages has the phase and a piece of the text that `agent status` must print for each stage, with the name of its recording.
func stages() []stageCase {
	preparationFailed := allAt("ready", "known", "")
	preparationFailed.PreparationFailure = "no image could be pulled"
	return []stageCase{
		{"00-empty", assistedtest.Cluster{}, status.Waiting, "register the cluster"},
		{"01-registered", clusterOf("pending-for-input"), status.Waiting, "0 of 3"},
		{"01b-discovering", allAt("pending-for-input", "discovering", ""), status.Waiting, "discovering"},
		{"02-insufficient", failingValidation("insufficient", "dns-wildcard-not-configured"), status.Waiting, "only *.apps may have one"},
		{"02b-hosts-known-clocks-apart", failingValidation("known", "ntp-synced"), status.Waiting, "additionalNTPSources"},
		{"02c-platform-none-dns", failingValidation("insufficient", "api-domain-name-resolved-correctly"), status.Waiting, "add the record to the DNS server"},
		{"02d-disconnected", failingValidation("disconnected", "connected"), status.Waiting, "check that the host is on"},
		{"03-ready", allAt("ready", "known", ""), status.Waiting, "The checks have passed"},
		{"04-preparing", allAt("preparing-for-installation", "preparing-for-installation", ""), status.Installing, "preparing"},
		{"04b-preparation-failed", preparationFailed, status.Waiting, "The preparation failed: "},
		{"05-installing", installStarted(), status.Installing, "installing"},
		{"05b-writing-image", writingImage(), status.Installing, "Writing image to disk"},
		{"05c-pending-user-action", bootedImageAgain(), status.Installing, "eject the image"},
		{"05d-bootstrap-rebooting", rendezvousRebooting(), status.Installing, "Rebooting"},
		{"06-error", installFailed("The disk is full"), status.Failed, "The install failed: host master-1: "},
		{"06b-cancelled", allAt("cancelled", "cancelled", ""), status.Failed, "was cancelled"},
		{"07-finalizing", allAt("finalizing", "installed", "Done"), status.Installing, "finalizing"},
		{"08-installed", allAt("installed", "installed", "Done"), status.Installing, "installed"},
	}
}

type stageCase struct {
	recording string
	cluster   assistedtest.Cluster
	phase     status.Phase
	says      string
}

func (w builtSite) statusShows(stage stageCase) {
	w.t.Helper()
	w.ok("agent status").says(stage.says).omits("fix the reported problem")
	var report status.Report
	w.ok("agent status --output json").decode(&report)
	assert.Equal(w.t, stage.phase, report.Phase, stage.recording)
}

func TestStatusOnEveryStage(t *testing.T) {
	t.Parallel()
	w := newBuiltSite(t)
	service := w.serve(assistedtest.Cluster{})
	for _, stage := range stages() {
		service.ShowCluster(stage.cluster)
		w.statusShows(stage)
	}
}

func TestWaitEnds(t *testing.T) {
	t.Parallel()
	emptySite(t).run("agent wait-for bootstrap-complete").exits(1).says("no image was built")
	w := newBuiltSite(t)
	w.run("agent wait-for install-complete --timeout 1s").exits(5).says("timed out", w.rendezvous+":8090: the connection is refused")
	foreign := assistedtest.StartCluster(t, w.rendezvous, "another token", allAt("ready", "known", ""))
	w.run("agent status").exits(1).says("another cluster's identity")
	foreign.Close()
	w.serve(installFailed("The disk is full"))
	w.run("agent wait-for bootstrap-complete").exits(5).says("error: The install failed: host master-1", "agent gather")
}

func TestWaitFollowsTheHandOverToKubernetes(t *testing.T) {
	t.Parallel()
	w := newBuiltSite(t)
	waiting, rebooting := failingValidation("insufficient", "ntp-synced"), rendezvousRebooting()
	waiting.Events = []string{"Event A", "Event B"}
	rebooting.Events = []string{"Event A", "Event B", "Event C", "Event B"}
	service := w.serve(waiting)
	wait := w.start("agent wait-for install-complete --timeout 5m")
	wait.await("Host master-2: ")
	service.ShowCluster(rebooting)
	wait.await("Cluster compact.example.com: installing")
	service.Close()
	wait.await("the service is gone")

	api := startAPIAt(t, w.api, w.signers())
	ingressCA := testca.New().PEM()
	require.NoError(t, api.Apply(kubetest.Node("master-0", "master", w.rendezvous), kubetest.Bootstrapped(),
		kubetest.ClusterVersion("Available=False", "Progressing=True=Working towards 4.20.2: 60% complete")))
	wait.await("60%")
	w.ok("agent wait-for bootstrap-complete")
	w.run("agent wait-for install-complete --timeout 3s").exits(6)
	require.NoError(t, api.Apply(kubetest.Operator("dns", "Progressing=True")))
	require.NoError(t, api.Apply(kubetest.Installed(rackCluster, ingressCA)...))
	w.run("agent wait-for install-complete --timeout 3s").exits(7).says("settle: dns")
	require.NoError(t, api.Apply(kubetest.Operator("dns", "Progressing=False")))
	output := wait.finish().exits(0).says("Console: https://console-openshift-console.apps.compact.example.com").omits(w.read("auth/kubeadmin-password")).stdout

	assert.NotContains(t, output, "Event A")
	assertEachEventIsLoggedOnce(t, w.read(logfile.Current), rebooting.Events)

	w.ok("agent wait-for install-complete")
	kubeconfig, err := clientcmd.LoadFromFile(w.path("auth/kubeconfig"))
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(kubeconfig.Clusters["compact"].CertificateAuthorityData), ingressCA))
	w.ok("agent credentials").says(w.read("auth/kubeadmin-password"))

	other := newBuiltSite(t)
	other.replace("auth/kubeconfig", other.api, w.api)
	other.run("agent status").exits(1).says("unknown authority, so it may have another cluster's identity")
}

func assertEachEventIsLoggedOnce(t testing.TB, output string, messages []string) {
	times := map[string]int{}
	for _, message := range messages {
		times[strings.Join(strings.Fields(message), " ")]++
	}
	for message, want := range times {
		assert.Equal(t, want, strings.Count(output, " "+message+"\n"), message)
	}
}
