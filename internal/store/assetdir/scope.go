package assetdir

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/gofrs/flock"
)

// Scope is the part of an asset directory that one workflow keeps its rollout in.
type Scope struct {
	Dir string

	serveLock string
	rollout   func(*State) *Rollout
	owner     func(State) string
	tokens    func(State) identity.Tokens
}

// InstallScope returns the scope of a directory's install.
func InstallScope(dir string) Scope {
	return Scope{
		Dir: dir, serveLock: "serve.lock",
		rollout: func(state *State) *Rollout { return &state.Rollout },
		owner: func(state State) string {
			if state.Identity == nil {
				return ""
			}
			return state.Identity.InfraEnvID
		},
		tokens: func(state State) identity.Tokens { return cmp.Or(state.Identity, &identity.Identity{}).Tokens },
	}
}

// NodesScope returns the scope of the nodes that a directory adds.
func NodesScope(dir string) Scope {
	return Scope{
		Dir: dir, serveLock: "serve-nodes.lock",
		rollout: func(state *State) *Rollout { return &state.Nodes.Rollout },
		owner:   func(state State) string { return state.Nodes.ClusterID },
		tokens:  func(state State) identity.Tokens { return state.Nodes.Tokens },
	}
}

// WipeScope returns the scope of the hosts that a directory wipes. Its images have no identity.
func WipeScope(dir string) Scope {
	return Scope{
		Dir: dir, serveLock: "serve-wipe.lock",
		rollout: func(state *State) *Rollout { return &state.Wipe },
		owner:   func(State) string { return "" },
		tokens:  func(State) identity.Tokens { return identity.Tokens{} },
	}
}

// Rollout returns the scope's part of a state.
func (s Scope) Rollout(state *State) *Rollout { return s.rollout(state) }

// Owner returns an id that changes when the scope's images get another identity.
func (s Scope) Owner(state State) string { return s.owner(state) }

// Tokens returns those of the scope's images.
func (s Scope) Tokens(state State) identity.Tokens { return s.tokens(state) }

// Name returns the last element of the directory's path.
func (s Scope) Name() string {
	path, _ := filepath.Abs(s.Dir) // without it, the name is "."
	return filepath.Base(path)
}

// Read returns the saved state.
func (s Scope) Read() (State, error) { return ReadState(s.Dir) }

// Update changes the saved state.
func (s Scope) Update(ctx context.Context, change func(*State) error) error {
	return Update(ctx, s.Dir, change)
}

// ServeLock is held by a server while it runs, so a killed one is never mistaken for a running one.
func (s Scope) ServeLock() *flock.Flock {
	return flock.New(filepath.Join(s.Dir, Folder, s.serveLock))
}

// IsServed reports whether a server runs for the scope.
func (s Scope) IsServed() bool {
	lock := s.ServeLock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// LockHost keeps two runs from changing one server at once. If locking fails, as on a full disk, it continues unlocked.
func (s Scope) LockHost(ctx context.Context, mac string) (unlock func()) {
	lock, err := wait.Lock(ctx, filepath.Join(s.Dir, Folder, "host-"+strings.ReplaceAll(mac, ":", "")+".lock"), func() {})
	if err != nil {
		return func() {}
	}
	return func() { lock.Close() }
}
