package assetdir

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Scope is the part of an asset directory that one workflow keeps its rollout in.
type Scope struct {
	Dir string
	// IsForNodes chooses the rollout that adds nodes.
	IsForNodes bool
}

// Rollout returns the scope's part of a state.
func (s Scope) Rollout(state *State) *Rollout {
	if s.IsForNodes {
		return &state.Nodes.Rollout
	}
	return &state.Rollout
}

// Owner returns an id that changes when the scope's images get another identity.
func (s Scope) Owner(state State) string {
	switch {
	case s.IsForNodes:
		return state.Nodes.ClusterID
	case state.Identity == nil:
		return ""
	}
	return state.Identity.InfraEnvID
}

// Read returns the saved state.
func (s Scope) Read() (State, error) { return ReadState(s.Dir) }

// Update changes the saved state.
func (s Scope) Update(ctx context.Context, change func(*State) error) error {
	return Update(ctx, s.Dir, change)
}

// ServeLock is held by a server while it lives, so a killed one is never taken for running.
func (s Scope) ServeLock() *flock.Flock {
	name := "serve.lock"
	if s.IsForNodes {
		name = "serve-nodes.lock"
	}
	return flock.New(filepath.Join(s.Dir, Folder, name))
}

// IsServed reports whether a server runs for the scope.
func (s Scope) IsServed() bool {
	lock := s.ServeLock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// LockHost keeps two runs from changing one server at once. Where no lock can be had, as on a full disk, it goes without.
func (s Scope) LockHost(ctx context.Context, mac string) (unlock func()) {
	lock := flock.New(filepath.Join(s.Dir, Folder, "host-"+strings.ReplaceAll(mac, ":", "")+".lock"))
	_, _ = lock.TryLockContext(ctx, 50*time.Millisecond)
	return func() { lock.Close() }
}
