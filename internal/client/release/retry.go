package release

import (
	"context"
	"errors"
	"fmt"

	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/wait"
)

var errMustRestart = errors.New("the download cannot be resumed")

// isTransient reports a dropped connection or a server error.
func isTransient(err error) bool {
	kind, _ := netcause.Of(err)
	return statusOf(err) >= 500 || kind == netcause.Dropped
}

// retry starts again after a transient failure, and once after a timeout.
func (c *Client) retry(ctx context.Context, location string, try func() error) error {
	const tries = 4
	for n := 1; ; n++ {
		err := try()
		if err == nil || n == tries || isFinal(err) || ctx.Err() != nil {
			return err
		}
		kind, cause := netcause.Of(err)
		if !isTransient(err) && !errors.Is(err, errMustRestart) && (kind != netcause.Timeout || n > 1) {
			return err
		}
		if status := statusOf(err); status != 0 {
			cause = fmt.Sprintf("HTTP %d", status)
		}
		c.Log.Warn(fmt.Sprintf("%s: %s; trying again", location, cause))
		if err := wait.Sleep(ctx, c.retryPause(n)); err != nil {
			return err
		}
	}
}
