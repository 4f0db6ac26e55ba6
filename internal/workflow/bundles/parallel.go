package bundles

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// inParallel starts no more work after the first error, which it returns.
func inParallel[T any](ctx context.Context, limit int, items []T, work func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return work(ctx, item)
		})
	}
	return group.Wait()
}
