package assetdir

import (
	"context"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/identity"
)

func TestEachScopeHasItsOwnRolloutAndOwner(t *testing.T) {
	root := t.TempDir()
	install, nodes := InstallScope(root), NodesScope(root)
	for image, scope := range map[string]Scope{"install": install, "nodes": nodes} {
		require.NoError(t, scope.Update(t.Context(), func(state *State) error {
			scope.Rollout(state).Image = image
			return nil
		}))
	}
	state, err := nodes.Read()
	require.NoError(t, err)
	assert.Equal(t, "install", state.Rollout.Image)
	assert.Equal(t, "nodes", state.Nodes.Rollout.Image)

	assert.Empty(t, install.Owner(state))
	state.Identity = &identity.Identity{InfraEnvID: "infra-env"}
	state.Nodes.ClusterID = "cluster"
	assert.Equal(t, "infra-env", install.Owner(state))
	assert.Equal(t, "cluster", nodes.Owner(state))
}

func TestScopeIsServedWhileItsLockIsHeld(t *testing.T) {
	root := t.TempDir()
	install, nodes := InstallScope(root), NodesScope(root)
	assert.False(t, install.IsServed(), "a new directory")
	open(t, root).Close()

	lock := install.ServeLock()
	require.NoError(t, lock.Lock())
	assert.True(t, install.IsServed())
	assert.False(t, nodes.IsServed())
	require.NoError(t, lock.Close())
	assert.False(t, install.IsServed(), "the file stays, without the lock")
}

func TestLockHost(t *testing.T) {
	root := t.TempDir()
	open(t, root).Close()
	isFree := func(name string) bool {
		lock := flock.New(Path(root, Folder+"/"+name))
		defer lock.Close()
		isLocked, err := lock.TryLock()
		require.NoError(t, err)
		return isLocked
	}
	unlock := InstallScope(root).LockHost(t.Context(), "52:54:00:00:00:0a")
	assert.False(t, isFree("host-52540000000a.lock"))
	assert.True(t, isFree("host-52540000000b.lock"))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	NodesScope(root).LockHost(ctx, "52:54:00:00:00:0a")()
	assert.False(t, isFree("host-52540000000a.lock"), "a run that gave up waiting releases nothing")
	unlock()
	assert.True(t, isFree("host-52540000000a.lock"))
}
