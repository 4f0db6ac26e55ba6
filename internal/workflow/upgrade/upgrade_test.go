package upgrade

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/upgradetest"
)

func TestAnUpgradeIsFollowedToItsLastNode(t *testing.T) {
	stuckAfter = 0
	t.Cleanup(func() { stuckAfter = time.Hour })
	w := newWorld(t, "4.20.2", usualNodes)
	target := w.offer("4.21.1", "4.20.2")
	w.addGate()
	w.Acknowledge = []string{gate}
	users := kubetest.New("machine.openshift.io/v1beta1", "MachineHealthCheck", "openshift-machine-api/users", object{})
	users["metadata"].(object)["annotations"] = object{pausedKey: ""}
	w.Apply(users)
	w.Merge(kube.ClusterVersions, "version", object{"spec": object{"desiredUpdate": object{"version": "4.20.2", "architecture": "Multi", "force": true}}})

	result, err := w.run("4.21",
		cue{"Asked for release", func() { require.False(t, w.Sync(), "it has yet to notice the acknowledgement") }},
		cue{"The cluster refuses for now", func() {
			w.SetConditions("Upgradeable=True")
			require.True(t, w.Sync())
		}},
		cue{"Operators: 0 of 3 upgraded; Pool master: 0 of 3 nodes upgraded; Pool worker: 0 of 2", func() {
			assert.Equal(t, pausedByUs, w.paused("workers"))
			w.relay.SetDown(true)
		}},
		cue{"Waiting for the API", func() {
			w.UpgradeOperators()
			w.UpgradeNodes("master", 3)
			w.Complete()
			w.relay.SetDown(false)
		}},
		// The workers' status still says 2 of 2, of the old configuration. Then a starting server refuses a good user.
		cue{"Control plane: upgraded", func() { w.api.Forbid("machineconfigpools") }},
		cue{"forbidden", func() {
			w.api.Forbid()
			w.UpgradeNodes("worker", 1)
			w.Drain("worker", "w1")
			w.Apply(kubetest.New("policy/v1", "PodDisruptionBudget", "shop/db", object{"status": object{"expectedPods": 1}}))
		}},
		cue{"Node w1 has been draining for over 0 minutes: these PodDisruptionBudgets allow no eviction: shop/db", func() {
			w.Annotate("w1", map[string]string{"state": "Degraded", "reason": "failed to drain"})
		}},
		cue{"Node w1 is stuck: failed to drain", func() { w.UpgradeNodes("worker", 2) }},
	)
	require.NoError(t, err)
	assert.Equal(t, object{"version": "4.21.1", "image": imageOf(target), "force": false}, w.DesiredUpdate())
	assert.Equal(t, Upgraded, result.State)
	assert.Equal(t, []any{nil, ""}, []any{w.paused("workers"), w.paused("users")})
	assert.Equal(t, object{gate: "true"}, w.Get(upgradetest.Config, "admin-acks", "data"))
	assert.Empty(t, result.Notes)
	left, _ := os.ReadDir(w.Dir)
	assert.Empty(t, left)
}

func TestASingleNodeIsFollowedThroughAServerThatLacksItsPools(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.14.2", map[string][]string{"master": {"only"}})
	w.offer("4.14.3", "4.14.2")
	pool := w.Get(upgradetest.Pools, "master").(object)
	result, err := w.run("4.14.3", w.accepts(),
		cue{"Operators: 0 of 3", func() {
			w.Complete()
			w.api.Delete(pool)
		}},
		cue{"has no machineconfigpools", func() {
			w.Apply(pool)
		}},
		cue{"Pool master: 0 of 1 nodes upgraded; Control plane: upgraded", w.Finish},
	)
	require.NoError(t, err)
	assert.Equal(t, []PoolProgress{{Name: "master", Nodes: 1, UpdatedNodes: 1, IsDone: true}}, result.Progress.Pools)
}

func TestAnAcceptedUpgradeOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.20.2", usualNodes)
	w.offer("4.20.3", "4.20.2")
	result, err := w.run("4.20", cue{"Asked for release", w.interrupt})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, Requested, result.State)
	w.offer("4.20.4", "4.20.2", "4.20.3")
	_, err = w.run("4.20.4")
	require.ErrorContains(t, err, "has a request for release 4.20.3")

	require.True(t, w.Sync())
	w.Confirm = nil // a run that only follows does not ask
	before := w.written()
	_, err = w.run("4.20.4")
	require.ErrorContains(t, err, "is still upgrading to 4.20.3")
	result, err = w.run("4.20", cue{"Operators: 0 of 3", w.interrupt})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, []any{Upgrading, "4.20.2", "4.20.3"}, []any{result.State, result.From, result.To})
	assert.Contains(t, w.log.String(), "the cluster goes on with the upgrade")
	w.Annotate("w0", map[string]string{"state": "Degraded", "reason": "disk full"})
	w.Timeout = time.Nanosecond
	_, err = w.run("4.20.3")
	require.ErrorContains(t, err, "but the cluster goes on with the upgrade")
	require.ErrorContains(t, err, "Node w0 is stuck: disk full")
	assert.Equal(t, before, w.written())

	// The workers are part of it, and following needs no registry.
	w.UpgradeOperators()
	w.UpgradeNodes("master", 3)
	w.Complete()
	w.Timeout = 0
	_, err = w.run("4.20.4")
	require.ErrorContains(t, err, "is still upgrading to 4.20.3")
	w.Source.Close()
	_, err = w.run("4.20.3", cue{"Control plane: upgraded", w.Finish})
	require.NoError(t, err)
	assert.Nil(t, w.paused("workers"))
	result, err = w.run("4.20.3")
	require.NoError(t, err)
	assert.Equal(t, Upgraded, result.State)
}

func TestAPausedPoolIsLeftAndTheFilesToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.20.2", usualNodes)
	w.offer("4.20.3", "4.20.2")
	w.pause("worker", true)
	require.NoError(t, os.WriteFile(filepath.Join(w.Dir, "bareboot.yaml"), []byte("release: 4.20.2\nbaseISO: old.iso\n"), 0o600))
	result, err := w.run("4.20.3", w.accepts(), w.finishes())
	require.NoError(t, err)
	require.Len(t, result.Notes, 3)
	for i, want := range []string{"Pool worker is paused", "still boot the baseISO", "put `release: 4.20.3` in bareboot.yaml"} {
		assert.Contains(t, result.Notes[i], want)
	}
	w.pause("worker", false)
	assert.Nil(t, w.paused("workers"))
	result, err = w.run("4.20.3", cue{"Control plane: upgraded", func() {
		assert.Equal(t, pausedByUs, w.paused("workers"), "the pool's servers reboot now")
		w.Finish()
	}})
	require.NoError(t, err)
	assert.Nil(t, w.paused("workers"))
	assert.Len(t, result.Notes, 2)
}

func TestARefusedRequestIsWithdrawn(t *testing.T) {
	patience(t, 0)
	w := newWorld(t, "4.20.2", usualNodes)
	w.offer("4.21.1", "4.20.2")
	running := w.Get(kube.ClusterVersions, "version", "status", "desired", "image")
	refuses := cue{"Asked for release", func() {
		w.SetConditions("Upgradeable=False=a new objection")
		require.False(t, w.Sync())
	}}
	for _, earlier := range []object{nil, {"image": running, "acceptRisks": []any{object{"name": "A"}}}} {
		w.Merge(kube.ClusterVersions, "version", object{"spec": object{"desiredUpdate": earlier}})
		w.SetConditions("Upgradeable=True")
		result, err := w.run("4.21.1", refuses)
		require.ErrorIs(t, err, ErrRefused)
		require.ErrorContains(t, err, "a new objection")
		assert.Equal(t, Withdrawn, result.State)
		assert.Equal(t, earlier, w.DesiredUpdate())
		assert.Nil(t, w.paused("workers"))
		w.Sync()
	}

	// An interrupt does not leave it to start later.
	patience(t, time.Hour)
	w.SetConditions("Upgradeable=True")
	_, err := w.run("4.21.1", refuses, cue{"refuses for now", w.interrupt})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, running, w.DesiredUpdate()["image"])
}

func TestARefusalThatPassesIsNotWithdrawn(t *testing.T) {
	patience(t, 0)
	for name, refusal := range map[string]string{"4.14 backs etcd up": "RecentBackup: in progress", "it accepts at the last moment": "slow"} {
		w := newWorld(t, "4.14.2", usualNodes)
		target := w.offer("4.15.1", "4.14.2")
		result, err := w.run("4.15.1",
			cue{"Asked for release", func() { w.SetConditions("ReleaseAccepted=False=" + target.Digest + ": " + refusal) }},
			cue{"refuses for now", func() { require.True(t, w.Sync()) }}, w.finishes())
		require.NoError(t, err, name)
		assert.Equal(t, []any{Upgraded, "4.15.1"}, []any{result.State, w.DesiredUpdate()["version"]}, name)
	}
	assert.Equal(t, backupPatience, patienceWith("RecentBackup: in progress"))
}

func TestAClusterThatAcceptsAsTheRequestIsWithdrawnIsNotSentBack(t *testing.T) {
	patience(t, 0)
	w := newWorld(t, "4.20.2", usualNodes)
	target, connect := w.offer("4.20.3", "4.20.2"), w.Connect
	w.Connect = func() (*kube.Client, error) {
		client, err := connect()
		client.Logger = slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))
		return client, err
	}
	var request object
	ask := func(desired object) {
		w.Merge(kube.ClusterVersions, "version", object{"spec": object{"desiredUpdate": desired}})
	}
	_, err := w.run("4.20.3",
		cue{"Asked for release", func() {
			request = w.DesiredUpdate()
			w.SetConditions("ReleaseAccepted=False=" + target.Digest + ": slow")
		}},
		cue{"method=PATCH", func() { // the operator has acted on what it read before
			require.Nil(t, w.DesiredUpdate())
			ask(request)
			require.True(t, w.Sync())
			ask(nil)
		}}, w.finishes())
	require.NoError(t, err)
	assert.Equal(t, request, w.DesiredUpdate())
}

func TestARequestThatLacksItsSignatureGetsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.20.2", usualNodes)
	request := object{"version": "4.20.3", "image": imageOf(w.offer("4.20.3", "4.20.2")), "force": false}
	w.Merge(kube.ClusterVersions, "version", object{"spec": object{"desiredUpdate": request}})
	require.False(t, w.Sync())
	_, err := w.run("4.20.3", w.accepts(), w.finishes())
	require.NoError(t, err)
}

func TestAnotherRequestIsNotOverwritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "4.20.2", usualNodes)
	w.offer("4.20.3", "4.20.2")
	w.Confirm = func(Result) error {
		w.Merge(kube.ClusterVersions, "version", object{"spec": object{"desiredUpdate": object{"version": "4.20.9"}}})
		return nil
	}
	_, err := w.run("4.20.3")
	require.ErrorContains(t, err, "was asked for release 4.20.9 meanwhile")
	assert.Equal(t, object{"version": "4.20.9"}, w.DesiredUpdate())
	assert.Nil(t, w.paused("workers"))
}
