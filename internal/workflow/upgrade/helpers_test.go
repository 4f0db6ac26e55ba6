package upgrade

import (
	"context"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/upgradetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

func TestMain(m *testing.M) {
	sitetest.BlockNetwork()
	pollInterval = time.Millisecond
	m.Run()
}

// world is a cluster with a mirror, and no asset directory.
type world struct {
	*upgradetest.Cluster
	Request
	t     *testing.T
	api   *kubetest.Standin
	relay *kubetest.Relay
	// architectures are those of every release.
	architectures []string
	log           strings.Builder
	// cues are done in order, each when its text is logged or shown as progress.
	cues   []cue
	cancel context.CancelFunc
}

type cue struct {
	text string
	do   func()
}

var usualNodes = map[string][]string{"master": {"m0", "m1", "m2"}, "worker": {"w0", "w1"}}

func newWorld(t *testing.T, running string, nodes map[string][]string, architectures ...string) *world {
	api, kubeconfig := kubetest.Start(t)
	admin, err := kube.Open(kubeconfig)
	require.NoError(t, err)
	server, err := url.Parse(admin.Server)
	require.NoError(t, err)
	source := bundletest.NewSource(t)
	w := &world{t: t, api: api, relay: kubetest.StartRelay(t, server.Host), architectures: architectures}
	w.Cluster = &upgradetest.Cluster{API: api, Admin: admin, Source: source, Nodes: nodes}
	w.Install(t, "lab.example.com", running, imageOf(w.push(releasetest.Release{Version: running})), sitetest.PullSecret)
	w.Apply(kubetest.New("config.openshift.io/v1", "ImageDigestMirrorSet", "mirror", object{"spec": object{"imageDigestMirrors": []object{
		{"source": releasetest.ReleaseSource, "mirrors": []string{source.Host + "/ocp/release"}},
		{"source": releasetest.ComponentSource, "mirrors": []string{source.Host + "/ocp/components"}},
	}}}))
	overrides := &clientcmd.ConfigOverrides{}
	overrides.ClusterInfo.Server = w.relay.URL
	w.Request = Request{
		Options: workflow.Options{Dir: t.TempDir(), CacheDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(w, nil))},
		Connect: func() (*kube.Client, error) {
			return kube.Connect(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, overrides)
		},
		Confirm:    func(Result) error { return nil },
		OnProgress: func(p Progress) { _, _ = w.Write([]byte(strings.Join(p.Lines(), "; ") + "\n")) },
	}
	return w
}

func imageOf(pushed releasetest.Pushed) string {
	return releasetest.ReleaseSource + "@" + pushed.Digest
}

func (w *world) push(release releasetest.Release) releasetest.Pushed {
	release.Mirrored = true
	return w.Source.Push(release, w.architectures...)
}

func (w *world) offer(version string, previous ...string) releasetest.Pushed {
	return w.push(releasetest.Release{Version: version, Previous: previous})
}

func (w *world) Write(line []byte) (int, error) {
	w.log.Write(line)
	if len(w.cues) > 0 && strings.Contains(string(line), w.cues[0].text) {
		next := w.cues[0]
		w.cues = w.cues[1:]
		next.do()
	}
	return len(line), nil
}

// run requires that every cue has come.
func (w *world) run(release string, cues ...cue) (Result, error) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Minute) // a run that hangs fails its own test
	defer cancel()
	w.Release, w.cues, w.cancel = release, cues, cancel
	w.log.Reset()
	result, err := Run(ctx, w.Request)
	require.Empty(w.t, w.cues, "%v, after:\n%s", err, w.log.String()[:min(w.log.Len(), 5000)])
	return result, err
}

func (w *world) interrupt() { w.cancel() }

func (w *world) accepts() cue {
	return cue{"Asked for release", func() { require.True(w.t, w.Sync()) }}
}

func (w *world) finishes() cue { return cue{"Operators: 0 of 3", w.Finish} }

func (w *world) paused(name string) any {
	return w.Get(upgradetest.HealthChecks, name, "metadata", "annotations", pausedKey)
}

// written returns all that an upgrade may write to.
func (w *world) written() (all []any) {
	for _, resource := range []kube.Resource{kube.ClusterVersions, upgradetest.Managed, upgradetest.Config, upgradetest.HealthChecks} {
		var objects []any
		require.NoError(w.t, w.Admin.List(w.t.Context(), resource, &objects))
		all = append(all, objects...)
	}
	return all
}

// found returns the checks with an outcome, each as "id subject: detail; remedy".
func found(result Result, outcome status.Outcome) (lines []string) {
	for _, each := range result.Checks {
		if each.Outcome == outcome {
			lines = append(lines, each.ID+" "+each.Subject+": "+each.Detail+"; "+each.Remedy)
		}
	}
	return lines
}

// patience sets how long a refusal may last. The tests that use it cannot run in parallel.
func patience(t *testing.T, duration time.Duration) {
	before := refusalPatience
	refusalPatience = duration
	t.Cleanup(func() { refusalPatience = before })
}
