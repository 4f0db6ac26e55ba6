package install

import (
	"context"

	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/pkg/status"
)

// configure is a step only where the files ask for it.
func (c *creation) configure(ctx context.Context) error {
	if !configure.HasWork(c.spec) {
		return configure.MarkDone(ctx, c.Dir)
	}
	return c.Step(status.StepConfigure, func() error {
		c.Infof("The cluster is installed. Applying the labels, the catalogs, the operators and post-install/")
		request := configure.Request{Timeout: configure.DefaultTimeout}
		if _, err := configure.Apply(ctx, c.Options, c.monitor.Kube, c.spec, request); err != nil {
			return err
		}
		return configure.MarkDone(ctx, c.Dir)
	})
}
