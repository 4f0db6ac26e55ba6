package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/status"
)

// watched is a built directory whose rendezvous host and API are on loopback.
type watched struct {
	*site
	rendezvous, api string
}

func newWatched(t *testing.T) watched {
	w := watched{newSite(t, "three-node"), assistedtest.Address(), kubetest.FreeAddress(t)}
	w.write("agent-config.yaml", "apiVersion: v1beta1\nrendezvousIP: "+w.rendezvous+"\n")
	w.build()
	w.replace("auth/kubeconfig", "api.compact.example.com:6443", w.api)
	return w
}

func (s *site) state() assetdir.State {
	state, err := assetdir.ReadState(s.dir)
	require.NoError(s.t, err)
	return state
}

func (s *site) signers() kubetest.Signers {
	signers, err := kubetest.SignersOf(s.dir)
	require.NoError(s.t, err)
	return signers
}

func (w watched) serve(stage string) *assistedtest.Service {
	return assistedtest.Start(w.t, w.rendezvous, w.state().Identity.Tokens.Watcher, stage)
}

// running is a command whose output is read as it comes.
type running struct {
	t     *testing.T
	lines *bufio.Scanner
	seen  strings.Builder
	end   func() int
	*os.Process
}

func (s *site) start(line string, more ...string) *running {
	command := s.command(line, more...)
	reader, writer, err := os.Pipe()
	require.NoError(s.t, err)
	defer writer.Close()
	command.Stdout, command.Stderr = writer, writer
	require.NoError(s.t, command.Start())
	return watchOutput(s.t, command, reader)
}

func watchOutput(t *testing.T, command *exec.Cmd, reader io.Reader) *running {
	// A command that hangs then fails its own test, with its output.
	limit := time.AfterFunc(3*time.Minute, func() { _ = command.Process.Kill() })
	t.Cleanup(func() { limit.Stop() })
	return &running{t: t, lines: bufio.NewScanner(reader), Process: command.Process, end: func() int {
		_ = command.Wait()
		return command.ProcessState.ExitCode()
	}}
}

// await returns the next line that has the text.
func (r *running) await(text string) string {
	r.t.Helper()
	for r.lines.Scan() {
		if r.seen.WriteString(r.lines.Text() + "\n"); strings.Contains(r.lines.Text(), text) {
			return r.lines.Text()
		}
	}
	r.t.Fatalf("%q never came:\n%s", text, &r.seen)
	return ""
}

func (r *running) finish() result {
	for r.lines.Scan() {
		r.seen.WriteString(r.lines.Text() + "\n")
	}
	return result{t: r.t, stdout: r.seen.String(), code: r.end()}
}

func TestStatusOnEveryRecordedStage(t *testing.T) {
	t.Parallel()
	w := newWatched(t)
	service := w.serve("")
	stages := map[string][2]string{
		"00-empty": {"waiting", "register the cluster"}, "01-registered": {"waiting", "0 of 3"}, "01b-discovering": {"waiting", "discovering"},
		"02-insufficient": {"waiting", "only *.apps may have one"}, "02b-hosts-known-clocks-apart": {"waiting", "additionalNTPSources"},
		"02c-platform-none-dns": {"waiting", "add the record to the DNS server"}, "02d-disconnected": {"waiting", "check that the host is on"},
		"03-ready": {"waiting", "ready"}, "04-preparing": {"installing", "preparing"}, "04b-preparation-failed": {"waiting", "The preparation failed: "},
		"05-installing": {"installing", "installing"}, "05b-writing-image": {"installing", "Writing image to disk"},
		"05c-pending-user-action": {"installing", "eject the image"}, "05d-bootstrap-rebooting": {"installing", "Rebooting"},
		"06-error": {"failed", "The install failed: host master-1: "}, "06b-cancelled": {"failed", "was cancelled"},
		"07-finalizing": {"installing", "finalizing"}, "08-installed": {"installing", "installed"},
	}
	recorded, _ := filepath.Glob(testenv.SharedData(t, "assisted-service-recordings") + "/0*")
	for _, folder := range recorded {
		want, known := stages[filepath.Base(folder)]
		require.True(t, known, folder)
		service.Show(filepath.Base(folder))
		w.ok("agent status").says(want[1]).omits("correct what it names")
		var report status.Report
		w.ok("agent status --output json").decode(&report)
		assert.EqualValues(t, want[0], report.Phase, folder)
	}
}

func TestWaitEnds(t *testing.T) {
	t.Parallel()
	emptySite(t).run("agent wait-for bootstrap-complete").exits(1).says("no image was built")
	w := newWatched(t)
	w.run("agent wait-for install-complete --timeout 1s").exits(5).says("timed out", w.rendezvous+":8090: the connection is refused")
	foreign := assistedtest.Start(t, w.rendezvous, "another token", "03-ready")
	w.run("agent status").exits(1).says("another cluster's identity")
	foreign.Close()
	w.serve("06-error")
	w.run("agent wait-for bootstrap-complete").exits(5).says("error: The install failed: host master-1", "agent gather")
}

func TestWaitFollowsTheHandOverToARealAPI(t *testing.T) {
	t.Parallel()
	w := newWatched(t)
	service, wait := w.serve("02-insufficient"), w.start("agent wait-for install-complete --timeout 5m")
	wait.await("Host master-2: ")
	service.Show("05d-bootstrap-rebooting")
	wait.await("Cluster compact.example.com: installing")
	service.Close()
	wait.await("the service is gone")

	api, ingressCA := kubetest.StartReal(t, w.api, w.signers()), testca.New().PEM()
	require.NoError(t, api.Apply(kubetest.Node("master-0", "master", w.rendezvous), kubetest.Bootstrapped(),
		kubetest.ClusterVersion("Available=False", "Progressing=True=Working towards 4.20.2: 60% complete")))
	wait.await("60%")
	w.ok("agent wait-for bootstrap-complete")
	w.run("agent wait-for install-complete --timeout 3s").exits(6)
	require.NoError(t, api.Apply(append([]kubetest.Object{kubetest.Operator("dns", "Progressing=True")}, kubetest.Installed("compact.example.com", ingressCA)...)...))
	w.run("agent wait-for install-complete --timeout 3s").exits(7).says("settle: dns")
	require.NoError(t, api.Apply(kubetest.Operator("dns", "Progressing=False")))
	output := wait.finish().exits(0).says("Console: https://console-openshift-console.apps.compact.example.com").omits(w.read("auth/kubeadmin-password")).stdout

	var events []struct{ Message string }
	text, _ := os.ReadFile(testenv.SharedData(t, "assisted-service-recordings", "05d-bootstrap-rebooting", "events.json"))
	require.NoError(t, json.Unmarshal(text, &events))
	times := map[string]int{}
	for _, event := range events {
		times[oneLine(event.Message)]++
	}
	for message, want := range times {
		assert.Equal(t, want, strings.Count(output, " "+message+"\n"), message)
	}

	w.ok("agent wait-for install-complete")
	kubeconfig, err := clientcmd.LoadFromFile(w.path("auth/kubeconfig"))
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(kubeconfig.Clusters["compact"].CertificateAuthorityData), ingressCA))
	w.ok("agent credentials").says(w.read("auth/kubeadmin-password"))

	other := newWatched(t)
	other.replace("auth/kubeconfig", other.api, w.api)
	other.run("agent status").exits(1).says("unknown authority, so it may have another cluster's identity")
}
