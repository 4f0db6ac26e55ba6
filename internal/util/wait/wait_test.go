package wait_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/util/wait"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, wait.Sleep(ctx, time.Millisecond))
	cancel()
	assert.ErrorIs(t, wait.Sleep(ctx, time.Hour), context.Canceled)
}

func TestLockWaitsForItsHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := wait.Lock(t.Context(), path, func() { t.Error("a free lock was waited for") })
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = wait.Lock(ctx, path, cancel)
	require.ErrorIs(t, err, context.Canceled)

	second, err := wait.Lock(t.Context(), path, func() { first.Close() })
	require.NoError(t, err)
	assert.True(t, second.Locked())
	second.Close()
}
