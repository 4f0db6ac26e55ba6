package redfish

import (
	"context"
	"slices"
)

// HasBooted reports whether a system that Arm left off has started since: it is on, or it has used up its override.
func (c *Client) HasBooted(ctx context.Context, image string) (bool, error) {
	if c.system.PowerState != Off {
		return true, nil
	}
	slots, err := c.slots(ctx)
	if err != nil {
		return false, during("read the virtual media", err)
	}
	if c.needsDellImport() || !slices.ContainsFunc(slots, func(s slot) bool { return s.Inserted && s.holds(image) }) {
		return false, nil
	}
	_, enabled, err := c.currentOverride(ctx)
	return enabled == "Disabled", during("read the boot override", err)
}
