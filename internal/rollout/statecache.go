package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// Store keeps a rollout between runs. assetdir.Scope is one.
type Store interface {
	Read() (assetdir.State, error)
	Update(ctx context.Context, change func(*assetdir.State) error) error
	Rollout(*assetdir.State) *assetdir.Rollout
	Owner(assetdir.State) string
	LockHost(ctx context.Context, mac string) (unlock func())
}

var errOwnerChanged = errors.New("the directory was moved, or got another identity")

const (
	// How long a poll, and the end of a run, wait for another command's lock on the directory.
	pollLockTimeout  = 200 * time.Millisecond
	closeLockTimeout = 10 * time.Second
)

// stateCache is a run's copy of the store. It picks up other runs' changes, and keeps working with a full disk or a
// moved directory.
type stateCache struct {
	store Store
	owner string

	// saving serializes the uses of the store. It is taken before mutex, which is never held across one.
	saving sync.Mutex
	mutex  sync.Mutex
	state  assetdir.State
	// unsaved has the changes that only state has. They must be safe to apply to a newer state.
	unsaved []func(*assetdir.State)
}

func openStateCache(store Store) (*stateCache, error) {
	state, err := store.Read()
	return &stateCache{store: store, owner: store.Owner(state), state: state}, err
}

func (c *stateCache) adopt() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	state, err := c.store.Read()
	if err != nil {
		return err
	}
	c.owner = c.store.Owner(state)
	return c.exchange(context.Background(), nil)
}

func (c *stateCache) snapshot() assetdir.State {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	state := c.state
	rollout := c.store.Rollout(&state)
	rollout.Records = maps.Clone(rollout.Records)
	return state
}

func (c *stateCache) rollout() assetdir.Rollout {
	state := c.snapshot()
	return *c.store.Rollout(&state)
}

func (c *stateCache) hasUnsaved() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.unsaved) > 0
}

// queue makes a change in memory now, and leaves saving it to sync.
func (c *stateCache) queue(change func(*assetdir.State)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change(&c.state)
	c.unsaved = append(c.unsaved, change)
}

// save makes a change only if it can be saved.
func (c *stateCache) save(ctx context.Context, change func(*assetdir.State)) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	return c.exchange(ctx, change)
}

// sync saves what was queued, and reads what other runs have saved.
func (c *stateCache) sync(wait time.Duration) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	return c.exchange(ctx, nil)
}

func (c *stateCache) exchange(ctx context.Context, change func(*assetdir.State)) error {
	c.mutex.Lock()
	queued := c.unsaved
	c.mutex.Unlock()

	var writeErr error
	saved := 0
	if change != nil || len(queued) > 0 {
		writeErr = c.store.Update(ctx, func(state *assetdir.State) error {
			if c.store.Owner(*state) != c.owner {
				return errOwnerChanged
			}
			for _, each := range queued {
				each(state)
			}
			if change != nil {
				change(state)
			}
			return nil
		})
	}
	if writeErr == nil {
		saved = len(queued)
	}
	state, readErr := c.store.Read()
	if readErr == nil && c.store.Owner(state) != c.owner {
		readErr = errOwnerChanged
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.unsaved = c.unsaved[saved:]
	if readErr == nil {
		c.state = state
		for _, each := range c.unsaved {
			each(&c.state)
		}
	} else if writeErr == nil && change != nil {
		change(&c.state)
		return nil
	}
	return cmp.Or(writeErr, readErr)
}

// put returns the change that stores a record.
func (c *stateCache) put(key string, record assetdir.Record) func(*assetdir.State) {
	return func(state *assetdir.State) {
		rollout := c.store.Rollout(state)
		if rollout.Records == nil {
			rollout.Records = map[string]assetdir.Record{}
		}
		rollout.Records[key] = record
		if record.State == assetdir.Untouched {
			delete(rollout.Records, key)
		}
	}
}

// amend returns the change that edits the record of one boot. It does nothing once the host was booted again.
func (c *stateCache) amend(key string, boot time.Time, edit func(assetdir.Record) assetdir.Record) func(*assetdir.State) {
	return func(state *assetdir.State) {
		if record := c.store.Rollout(state).Records[key]; record.Time.Equal(boot) {
			c.put(key, edit(record))(state)
		}
	}
}
