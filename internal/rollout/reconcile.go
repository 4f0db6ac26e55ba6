package rollout

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// reconcileRecord corrects a host's record from what its BMC shows.
func (r *Rollout) reconcileRecord(ctx context.Context, c *Case, controller Controller) error {
	if c.Server.Mismatch != nil {
		return nil
	}
	saved := r.Saved()
	key, record := r.find(saved, c.Target)
	if !record.Host.SharesMAC(c.MACs) {
		var err error
		key, err = r.keyByHardware(ctx, c, controller, saved)
		if err != nil {
			return err
		}
		r.mutex.Lock()
		r.aliases[c.Target] = key
		r.mutex.Unlock()
		record = saved.Records[key]
	}
	if record.State != assetdir.Armed {
		return nil
	}
	// A run was killed between saving this state and seeing the power on.
	hasBooted, err := controller.HasBooted(ctx, record.URL)
	if hasBooted {
		r.cache.queue(r.cache.amend(key, record.Time, r.poweredOn))
	}
	return err
}

// keyByHardware finds the record of a host none of whose MACs is recorded: its NICs were replaced, or the server was.
func (r *Rollout) keyByHardware(ctx context.Context, c *Case, controller Controller, saved assetdir.Rollout) (string, error) {
	for _, key := range slices.Sorted(maps.Keys(saved.Records)) {
		if r.belongsToTarget(saved.Records[key]) {
			continue
		}
		mac, err := controller.Identify(ctx, saved.Records[key].Host.MACs)
		if mac != "" {
			return key, nil
		}
		if err != nil && !errors.Is(err, redfish.ErrWrongServer) {
			return "", err
		}
	}
	key, record := r.find(saved, c.Target)
	if record.Serial != "" && record.Serial != c.Server.Serial {
		return c.MACs[0], nil
	}
	return key, nil
}
