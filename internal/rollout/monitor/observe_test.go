package monitor

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

func TestObserveService(t *testing.T) {
	host := assetdir.HostID{MACs: []string{"52:54:00:00:00:0a"}}
	for _, c := range []struct {
		status, stage, progress string
		want                    assetdir.HostState
	}{
		{"known", "", "", assetdir.Registered},
		{"preparing-for-installation", "", "", assetdir.Registered},
		{"disconnected", "", "", assetdir.Untouched},
		{"installing", "", "", assetdir.Installing},
		{"installing-in-progress", "Writing image to disk", "95%", assetdir.Writing},
		{"installing-in-progress", "Writing image to disk", "100%", assetdir.Written},
		{"installing-in-progress", "Waiting for control plane", "", assetdir.Installing},
		{"installing-in-progress", "Rebooting", "", assetdir.Rebooting},
		{"added-to-existing-cluster", "Done", "", assetdir.Rebooting},
		{"installing-in-progress", "Configuring", "", assetdir.Rebooted},
		{"installed", "Done", "", assetdir.Rebooted},
		{"error", "Writing image to disk", "", assetdir.Failed},
	} {
		reported := assisted.Host{Status: c.status, InventoryJSON: `{"interfaces": [{"mac_address": "52:54:00:00:00:0A"}]}`}
		reported.Progress.Stage, reported.Progress.Info = c.stage, c.progress
		other := assisted.Host{Status: "installed", InventoryJSON: `{"interfaces": [{"mac_address": "52:54:00:00:00:0b"}]}`}
		assert.Equal(t, c.want, observeService(&assisted.Cluster{Hosts: []assisted.Host{reported, other}}, nil, host).Reported, c)
	}
	assert.Equal(t, rollout.ServiceGone, observeService(nil, syscall.ECONNREFUSED, host).Service)
	assert.Equal(t, rollout.ServiceUnreachable, observeService(nil, errors.New("no route to host"), host).Service)
}
