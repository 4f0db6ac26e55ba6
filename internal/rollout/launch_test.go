package rollout

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// spy calls before ahead of each Arm and SetPower.
type spy struct {
	Controller
	before func(call string)
}

func (s spy) Arm(ctx context.Context, image string) error {
	s.before("Arm")
	return s.Controller.Arm(ctx, image)
}

func (s spy) SetPower(ctx context.Context, state string) error {
	s.before(state)
	return s.Controller.SetPower(ctx, state)
}

func TestEachStepOfABootIsSavedBeforeItIsTaken(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	target := r.Targets[0]
	savedAt := map[string]assetdir.HostState{}
	noteSaved := func(call string) { savedAt[call] = store{r}.load().Rollout.Records[target.MACs[0]].State }
	target.Connect = func(_ context.Context, use func(Controller) error) error {
		return use(spy{controller{r, w.servers[0]}, noteSaved})
	}
	r.boot(Start)
	noteSaved("end")
	assert.Equal(t, map[string]assetdir.HostState{"Arm": assetdir.Arming, redfish.On: assetdir.Armed, "end": assetdir.Booting}, savedAt)
}

func TestAnArmedHostIsBootedAgainOnlyIfItNeverStarted(t *testing.T) {
	for name, c := range map[string]struct {
		stage    stage
		wantArms int
	}{
		"it is on":  {inFirmware, 0},
		"it is off": {poweredOff, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1)
			s := w.servers[0]
			s.stage, s.image, s.isArmed = c.stage, imageURL, true
			r := w.startWith(withRecords(assetdir.Record{Host: w.hosts[0].HostID, URL: imageURL, State: assetdir.Armed, Time: epoch}))
			require.NoError(t, r.boot(Start).Cases[0].Err)
			assert.Equal(t, c.wantArms, s.arms)
			assert.Zero(t, s.powerOffs)
			assert.Equal(t, assetdir.Booting, r.Record(r.Targets[0]).State)
		})
	}
}

func TestAClusterInstalledFromHereIsNotErased(t *testing.T) {
	for _, change := range []Change{Start, BootAll, BootNamed} {
		w := newWorld(1)
		w.servers[0].stage = onDisk // and out of reach, so only the directory knows of the cluster
		err := w.startWith(assetdir.State{Install: assetdir.Install{IngressCA: "CA"}}).boot(change).Cases[0].Err
		assert.ErrorIs(t, err, ErrRefused)
		assert.EqualError(t, err, "cluster a.example.com was installed from this directory, and may be running; "+
			"to reinstall it, run `bareboot agent destroy cluster` first, or use Options.SkipChecks=cluster-running")
		assert.Zero(t, w.servers[0].arms+w.servers[0].powerOffs)
	}
}

func TestARehearsalChangesNothing(t *testing.T) {
	w := newWorld(2)
	r := w.start()
	r.Targets[1].IsListed = false
	batch, err := r.Check(t.Context(), Start, r.Targets)
	require.NoError(t, err)
	r.Rehearse(t.Context(), batch)
	assert.Equal(t, status.Server{
		Host: "host-0", BMC: "SN0", Serial: "SN0", Power: redfish.Off, MAC: "52:54:00:00:00:00",
		Verdict: "allowed", Reason: "no sign of a cluster", Result: "would be booted and erased",
	}, batch.Cases[0].View())
	assert.Empty(t, batch.Cases[1].Result)
	assert.Zero(t, w.servers[0].arms)
	assert.JSONEq(t, "{}", string(w.saved))
}

func TestTheFirstImageIsRecordedForHostsBootedByHand(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.NoteImage(Image{Sum: "first", Inputs: "inputs"})
	r.NoteImage(Image{Sum: "second"})
	saved := w.start().Saved()
	assert.Equal(t, []string{"first", "inputs"}, []string{saved.Image, saved.Inputs})
	site, err := w.start().CheckSite(t.Context())
	require.NoError(t, err)
	assert.True(t, site.IsResumed)
	assert.Equal(t, status.Unreachable, site.Phase)
}

func TestARunSavesUnderANewIdentityOnlyAfterAdopt(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	w.owner = "another"
	assert.ErrorIs(t, r.boot(Start).Cases[0].Err, errOwnerChanged)
	assert.Zero(t, w.servers[0].arms)
	require.NoError(t, r.Adopt())
	require.NoError(t, r.boot(Start).Cases[0].Err)
	assert.Equal(t, 1, w.servers[0].arms)
}

func TestAddressesIncludeThoseThatHostsWereSeenAt(t *testing.T) {
	w := newWorld(2)
	leased := netip.MustParseAddr("192.0.2.99")
	w.hosts[0].Addresses = []netip.Addr{hostAddress}
	seen := assetdir.HostID{MACs: w.hosts[1].MACs, Addresses: []netip.Addr{leased}}
	r := w.startWith(withRecords(assetdir.Record{Host: seen, State: assetdir.Registered}))
	assert.Equal(t, []netip.Addr{hostAddress, leased}, r.Addresses())
}

func TestAPollReadsTheStateOnceAndSavesWhatChanged(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.Targets[0].Connect = nil
	observe := func(assetdir.HostID) Observation { return reports(assetdir.Registered) }
	r.Observe(t.Context(), observe)
	assert.Equal(t, assetdir.Registered, w.start().Record(w.hosts[0]).State)
	w.reads = 0
	r.Observe(t.Context(), observe)
	assert.Equal(t, 1, w.reads)
}
