package rollout

import (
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

var errDisowned = errors.New("the directory was moved, or got another identity")

const (
	// briefWait is how long a poll waits for another command's lock on the directory, and lastWait how long the end of a run does.
	briefWait = 200 * time.Millisecond
	lastWait  = 10 * time.Second
)

// ledger is a run's copy of the store. It takes up other runs' changes, and it outlasts a full disk or a moved directory.
type ledger struct {
	store Store
	owner string

	// saving orders the uses of the store. It is taken before mutex, which is never held across one.
	saving sync.Mutex
	mutex  sync.Mutex
	state  assetdir.State
	// unsaved has the changes that only state has. They must be safe to apply to a newer state.
	unsaved []func(*assetdir.State)
}

func openLedger(store Store) (*ledger, error) {
	state, err := store.Read()
	return &ledger{store: store, owner: store.Owner(state), state: state}, err
}

func (l *ledger) adopt() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	state, err := l.store.Read()
	if err != nil {
		return err
	}
	l.owner = l.store.Owner(state)
	return l.exchange(context.Background(), nil)
}

func (l *ledger) snapshot() assetdir.State {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	state := l.state
	rollout := l.store.Rollout(&state)
	rollout.Records = maps.Clone(rollout.Records)
	return state
}

func (l *ledger) rollout() assetdir.Rollout {
	state := l.snapshot()
	return *l.store.Rollout(&state)
}

// note makes a change now, and leaves saving it to sync.
func (l *ledger) note(change func(*assetdir.State)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	change(&l.state)
	l.unsaved = append(l.unsaved, change)
}

// save makes a change only if the store takes it.
func (l *ledger) save(ctx context.Context, change func(*assetdir.State)) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	return l.exchange(ctx, change)
}

// sync saves what was noted, and reads what other runs have saved.
func (l *ledger) sync(wait time.Duration) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	return l.exchange(ctx, nil)
}

func (l *ledger) exchange(ctx context.Context, change func(*assetdir.State)) error {
	l.mutex.Lock()
	noted := l.unsaved
	l.mutex.Unlock()

	var writeErr error
	saved := 0
	if change != nil || len(noted) > 0 {
		writeErr = l.store.Update(ctx, func(state *assetdir.State) error {
			if l.store.Owner(*state) != l.owner {
				return errDisowned
			}
			for _, each := range noted {
				each(state)
			}
			if change != nil {
				change(state)
			}
			return nil
		})
	}
	if writeErr == nil {
		saved = len(noted)
	}
	state, readErr := l.store.Read()
	if readErr == nil && l.store.Owner(state) != l.owner {
		readErr = errDisowned
	}

	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.unsaved = l.unsaved[saved:]
	if readErr == nil {
		l.state = state
		for _, each := range l.unsaved {
			each(&l.state)
		}
	} else if writeErr == nil && change != nil {
		change(&l.state)
		return nil
	}
	if writeErr != nil {
		return writeErr
	}
	return readErr
}

// put returns the change that stores a record.
func (l *ledger) put(key string, record assetdir.Record) func(*assetdir.State) {
	return func(state *assetdir.State) {
		rollout := l.store.Rollout(state)
		if rollout.Records == nil {
			rollout.Records = map[string]assetdir.Record{}
		}
		rollout.Records[key] = record
		if record.State == assetdir.Untouched {
			delete(rollout.Records, key)
		}
	}
}

// amend returns the change that edits the record of one boot. It does nothing once the host was booted anew.
func (l *ledger) amend(key string, boot time.Time, edit func(assetdir.Record) assetdir.Record) func(*assetdir.State) {
	return func(state *assetdir.State) {
		if record := l.store.Rollout(state).Records[key]; record.Time.Equal(boot) {
			l.put(key, edit(record))(state)
		}
	}
}
