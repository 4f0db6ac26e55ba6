// Package wait has the pauses that a context can end.
package wait

import (
	"context"
	"time"

	"github.com/gofrs/flock"
)

// Sleep returns after a duration, or with the context's error once that ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// WithTimeout is context.WithTimeout, with zero for no limit.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

// Lock takes the lock on a file. If another process holds it, onWait is called before the wait.
func Lock(ctx context.Context, path string, onWait func()) (*flock.Flock, error) {
	lock := flock.New(path)
	isLocked, err := lock.TryLock()
	if err == nil && !isLocked {
		onWait()
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	return lock, nil
}
