package upgrade

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/upgradetest"
	"github.com/bareboot/bareboot/pkg/status"
)

const gate, gateText = "ack-4.20-sigstore-in-4.21", "Mirror the signatures.\nSee the manual."

func (w *world) addGate() {
	w.Merge(upgradetest.Managed, "admin-gates", object{"data": object{gate: gateText, "ack-4.19-old": "Long past."}})
	w.SetConditions("Upgradeable=False=" + gateText)
}

// hide makes the mirror lack what has a text in its path.
func (w *world) hide(text string) {
	w.Source.Intercept(func(reply http.ResponseWriter, r *http.Request, registry http.Handler) {
		if strings.Contains(r.URL.Path, text) {
			http.NotFound(reply, r)
			return
		}
		registry.ServeHTTP(reply, r)
	})
}

func (w *world) override() {
	w.Merge(kube.ClusterVersions, "version", object{"spec": object{"overrides": []object{{"kind": "Deployment", "name": "dns", "unmanaged": true}}}})
}

func (w *world) pause(pool string, isPaused bool) {
	w.Merge(upgradetest.Pools, pool, object{"spec": object{"paused": isPaused}})
}

func TestAFailedCheckChangesNothing(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		release string
		spoil   func(w *world, target releasetest.Pushed)
		// failures start with these, in order.
		want []string
	}{
		"all at once": {"4.21.1", func(w *world, _ releasetest.Pushed) {
			w.SetConditions("Failing=True=dns is degraded")
			w.Apply(kubetest.Operator("dns", "Available=True", "Degraded=True=no pods"), kubetest.Operator("ingress", "Available=False"))
			w.Merge(kube.Nodes, "w1", object{"status": object{"conditions": kubetest.Conditions("Ready=Unknown=silent")}})
			w.pause("master", true)
			w.Merge(upgradetest.Pools, "worker", object{"status": object{"conditions": kubetest.Conditions("Degraded=True", "NodeDegraded=True=w1 is full")}})
			w.addGate()
			w.SetConditions("Upgradeable=False=Cluster should not be upgraded between minor versions for multiple reasons: A,B\n* " + gateText + "\n* an old CSV")
		}, []string{
			"cluster-health lab.example.com: its ClusterVersion is Failing: dns is degraded", "cluster-health operator dns: it is degraded: no pods",
			"cluster-health operator ingress: it is not available", "cluster-health Node w1: it is not Ready: silent",
			"pools master: it is paused", "pools worker: it is degraded: w1 is full",
			"admin-gate " + gate + ": Mirror the signatures. See the manual.; once you have dealt with that, use Upgrade.Acknowledge=" + gate,
			"upgradeable lab.example.com: it is not Upgradeable: an old CSV;",
		}},
		"a gate alone": {"4.21.1", func(w *world, _ releasetest.Pushed) { w.addGate() }, []string{"admin-gate " + gate}},
		"a misspelt gate": {"4.21.1", func(w *world, _ releasetest.Pushed) {
			w.addGate()
			w.Acknowledge = []string{gate, gate + "x"}
		}, []string{"admin-gate " + gate + "x: the cluster has no such gate; did you mean"}},
		"a pool at work":     {"4.21.1", func(w *world, _ releasetest.Pushed) { w.UpgradeNodes("worker", 1) }, []string{"pools worker: it is still updating: 1 of 2"}},
		"overrides, a patch": {"4.20.9", func(w *world, _ releasetest.Pushed) { w.offer("4.20.9", "4.20.2"); w.override() }, []string{"upgradeable"}},
		"not listed": {"4.21.2", func(w *world, _ releasetest.Pushed) { w.offer("4.21.2", "4.20.7", "4.21.1") },
			[]string{"upgrade-path release 4.21.2: it does not list 4.20.2 among the releases that can upgrade to it; it lists 4.20.7;"}},
		"two minors": {"4.22.0", func(w *world, _ releasetest.Pushed) { w.offer("4.22.0", "4.20.2") }, []string{"upgrade-step 4.20.2 to 4.22.0: that skips"}},
		"back":       {"4.20.1", func(w *world, _ releasetest.Pushed) { w.offer("4.20.1", "4.20.2") }, []string{"upgrade-step 4.20.2 to 4.20.1: a cluster cannot go back"}},
		"to multi": {"4.21.3-multi", func(w *world, _ releasetest.Pushed) {
			w.architectures = []string{"x86_64", "aarch64"}
			w.offer("4.21.3", "4.20.2")
		}, []string{"upgrade-step 4.20.2 to 4.21.3: this is a multi-architecture release"}},
		"not mirrored": {"4.21.9", func(w *world, _ releasetest.Pushed) { w.addGate() }, []string{"admin-gate", "release-images release 4.21.9: cannot read"}},
		"an image is missing": {"4.21.1", func(w *world, target releasetest.Pushed) {
			_, digest, _ := strings.Cut(target.Components["machine-os-images"], "@")
			w.hide("components/manifests/" + digest)
		}, []string{"release-images release 4.21.1: 1 images are missing where the cluster pulls them: machine-os-images", "running-release"}},
		"the old release is gone": {"4.21.1", func(w *world, _ releasetest.Pushed) {
			_, digest, _ := strings.Cut(w.Get(kube.ClusterVersions, "version", "status", "desired", "image").(string), "@")
			w.hide(digest)
		}, []string{"running-release release 4.20.2: the cluster needs it until the last node is upgraded"}},
		"no sigstore for the target's policy": {"4.21.1", func(w *world, _ releasetest.Pushed) { w.hide(".sig") }, []string{"release-signatures release 4.21.1"}},
		"no sigstore for a preview's policy": {"4.20.9", func(w *world, _ releasetest.Pushed) {
			w.offer("4.20.9", "4.20.2")
			w.Apply(kubetest.New("config.openshift.io/v1", "FeatureGate", "cluster", object{"spec": object{"featureSet": "TechPreviewNoUpgrade"}}))
			w.hide(".sig")
		}, []string{"release-signatures release 4.20.9", "release-signatures release 4.20.2"}},
		"no signature": {"4.21.1", func(w *world, target releasetest.Pushed) { w.Source.Publish(target.Digest) },
			[]string{"openpgp-signature release 4.21.1: neither the cluster"}},
		"a stranger's signature": {"4.21.1", func(w *world, target releasetest.Pushed) {
			w.Source.Publish(target.Digest, bundletest.NewKey().Sign(target.Digest))
		}, []string{"openpgp-signature release 4.21.1: the cluster's keys do not verify"}},
		"another release's signature": {"4.21.1", func(w *world, target releasetest.Pushed) {
			w.Source.Publish(target.Digest, w.Source.Key.Sign("sha256:00"))
		}, []string{"openpgp-signature release 4.21.1: the cluster's keys do not verify its signature: it signs another image"}},
		"no permission": {"4.21.1", func(w *world, _ releasetest.Pushed) {
			w.Connect = func() (*kube.Client, error) {
				w.api.Forbid("machinehealthchecks")
				return w.Admin, nil
			}
		}, []string{"permissions"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "4.20.2", usualNodes)
			test.spoil(w, w.offer("4.21.1", "4.20.2"))
			w.Confirm = func(Result) error { return errors.New("it asked") }
			before := w.written()
			result, err := w.run(test.release)
			require.ErrorIs(t, err, ErrCheckFailed)
			failures := found(result, status.CheckFailed)
			require.Len(t, failures, len(test.want))
			for i, want := range test.want {
				assert.True(t, strings.HasPrefix(failures[i], want), "%q does not start with %q", failures[i], want)
			}
			w.api.Forbid()
			assert.Equal(t, before, w.written())
		})
	}
}

func TestWhatOnlyWarns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.22.2", usualNodes)
	w.offer("4.22.3", "4.22.2")
	w.override()
	w.pause("worker", true)
	w.Merge(upgradetest.Managed, "admin-gates", object{"data": object{"ack-4.22-a": "Later."}})
	w.Apply(kubetest.Operator("insights", "Available=False"),
		kubetest.New("policy/v1", "PodDisruptionBudget", "shop/db", object{"status": object{"expectedPods": 1, "disruptionsAllowed": 0}}))
	w.IsDryRun, w.SkipChecks, w.Acknowledge = true, []string{"cluster-health"}, []string{"ack-4.22-a"}
	before := w.written()
	result, err := w.run("4.22")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^pools worker: it is paused.*shop/db.*ack-4.22-a: it holds back only.*Deployment dns, which are not upgraded`,
		strings.Join(found(result, status.CheckWarning), "\n"))
	assert.Equal(t, []string{"cluster-health lab.example.com: it is skipped; "}, found(result, status.NotChecked))
	assert.NotContains(t, result.Changes, "Acknowledge ack-4.22-a")
	assert.Equal(t, "4.22.3", result.To)
	assert.Equal(t, before, w.written())
}

func TestAMultiArchitectureClusterGetsTheMultiRelease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.21.2", usualNodes, "x86_64", "aarch64")
	w.Merge(kube.Nodes, "w1", object{"status": object{"nodeInfo": object{"architecture": "arm64"}}})
	multi := w.offer("4.21.3", "4.21.2")
	w.architectures = nil
	w.offer("4.21.3", "4.21.2")
	w.IsDryRun = true
	for _, name := range []string{"4.21.3", "4.21"} {
		result, err := w.run(name)
		require.NoError(t, err)
		assert.Equal(t, imageOf(multi), result.Image)
		assert.Contains(t, strings.Join(found(result, status.CheckPassed), "\n"), "release-signatures release 4.21.3 for aarch64")
	}
	result, err := w.run("4.21.3-x86_64")
	require.ErrorIs(t, err, ErrCheckFailed)
	assert.Contains(t, found(result, status.CheckFailed)[0], "the cluster runs a multi-architecture release")
}

func TestNothingChangesWithoutConsentOrInAnotherCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.20.2", usualNodes)
	w.offer("4.20.3", "4.20.2")
	before, declined := w.written(), errors.New("declined")
	w.Confirm = func(Result) error { return declined }
	_, err := w.run("4.20.3")
	require.ErrorIs(t, err, declined)

	path := filepath.Join(w.Dir, "install-config.yaml")
	require.NoError(t, os.WriteFile(path, []byte("metadata: {name: other}\nbaseDomain: example.com\n"), 0o600))
	_, err = w.run("4.20.3")
	require.ErrorIs(t, err, rollout.ErrRefused)
	require.ErrorContains(t, err, "leads to cluster lab.example.com, but this directory belongs to other.example.com")
	require.NoError(t, os.WriteFile(path, []byte("metadata: ["), 0o600))
	_, err = w.run("4.20.3")
	require.ErrorContains(t, err, "install-config.yaml:1")
	assert.Equal(t, before, w.written())
}
