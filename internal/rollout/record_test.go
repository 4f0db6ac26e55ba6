package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// startWith starts a run on a directory that has a state.
func (w *world) startWith(state assetdir.State) *run {
	w.saved, _ = json.Marshal(state)
	return w.start()
}

func withRecords(records ...assetdir.Record) (state assetdir.State) {
	state.Rollout.Records = map[string]assetdir.Record{}
	for _, record := range records {
		state.Rollout.Records[record.Host.MACs[0]] = record
	}
	return state
}

func TestWhichRecordBelongsToAHost(t *testing.T) {
	for name, c := range map[string]struct {
		recordName, recordBMC, recordMAC, hostName, hostBMC string
		isFound                                             bool
	}{
		"its second MAC":                  {"a", "x", "52:54:00:00:00:01", "b", "y", true},
		"its BMC":                         {"a", "x", "gone", "b", "x", true},
		"its name, where no BMC is known": {"A", "", "gone", "a", "y", true},
		"its name, on another BMC":        {"a", "x", "gone", "a", "y", false},
		"another name":                    {"a", "", "gone", "b", "", false},
		"no name and no BMC":              {"", "", "gone", "", "", false},
		"its BMC, but another's MAC":      {"a", "x", "52:54:00:00:01:00", "a", "x", false},
	} {
		r := newWorld(3).startWith(withRecords(assetdir.Record{
			State: assetdir.Booting, BMC: c.recordBMC, Host: assetdir.HostID{Name: c.recordName, MACs: []string{c.recordMAC}},
		}))
		r.Targets[0].Name, r.Targets[0].BMC = c.hostName, c.hostBMC
		assert.Equal(t, c.isFound, !r.IsUnbooted(r.Targets[0]), name)
	}
}

func TestAServerWithoutMACsKeepsItsRecordByItsBMC(t *testing.T) {
	for serial, arms := range map[string]int{"SN0": 0, "": 0, "an earlier server": 1} {
		w := newWorld(1)
		record := assetdir.Record{State: assetdir.Booting, BMC: "SN0", Serial: serial, Host: assetdir.HostID{MACs: []string{"gone"}}}
		w.startWith(withRecords(record)).boot(Start)
		assert.Equal(t, arms, w.servers[0].arms, serial)
	}
}

func TestWhatTheDirectoryHasRecorded(t *testing.T) {
	host := assetdir.HostID{MACs: []string{"a"}}
	recorded := func(state assetdir.State, change func(*run)) Site {
		r := newWorld(1).startWith(state)
		change(r)
		return r.Recorded()
	}
	unchanged, renews := func(*run) {}, func(r *run) { r.RenewsIdentity = true }
	begun := withRecords(assetdir.Record{Host: host, State: assetdir.Registered})
	begun.Rollout.HasBegun = true
	assert.True(t, recorded(begun, unchanged).HasBegun)
	assert.True(t, recorded(withRecords(assetdir.Record{Host: host, State: assetdir.Writing, InstallID: "1"}), unchanged).HasBegun)
	assert.False(t, recorded(withRecords(assetdir.Record{Host: host, State: assetdir.Rebooted}), unchanged).HasBegun, "it was started over")

	named := assetdir.State{Rollout: assetdir.Rollout{Cluster: assetdir.Cluster{Name: "old"}}}
	assert.Equal(t, "old", recorded(named, unchanged).Recorded.Name)
	assert.Empty(t, recorded(named, renews).Recorded.Name, "nothing was booted under that name")
	for _, use := range []func(*assetdir.State){
		func(s *assetdir.State) { s.Rollout.Image = "sum" }, func(s *assetdir.State) { s.Rollout.HasBegun = true },
		func(s *assetdir.State) { s.Install.IngressCA = "CA" },
	} {
		used := named
		use(&used)
		assert.Equal(t, "old", recorded(used, renews).Recorded.Name)
	}

	built := assetdir.State{Nodes: assetdir.Nodes{Cluster: "name", ClusterID: "id"}}
	assert.Equal(t, "id", recorded(built, func(r *run) { r.Cluster.ID = "other" }).Recorded.ID)
}

func TestTheGateKnowsOfFormerClustersAndOfReportedHosts(t *testing.T) {
	w := newWorld(3)
	r := w.startWith(assetdir.State{Former: []assetdir.FormerCluster{{Name: "original", Hosts: []assetdir.HostID{w.hosts[0].HostID}}}})
	r.Survey = func(context.Context, assetdir.State) (Site, Observer, error) {
		return Site{}, func(host assetdir.HostID) Observation {
			if host.Name == "host-1" {
				return reports(assetdir.Registered)
			}
			return Observation{HasJoined: host.Name == "host-2"}
		}, nil
	}
	batch, err := r.Check(t.Context(), BootNamed, r.Targets)
	require.NoError(t, err)
	assert.ErrorContains(t, batch.Cases[0].Err, "belongs to cluster original")
	assert.Equal(t, "refused", batch.Cases[0].View().Verdict)
	require.NoError(t, r.Launch(t.Context(), batch, Image{URL: imageURL, Sum: "sum"}, func() {}))
	assert.True(t, r.Record(r.Targets[1]).AwaitsCheckIn && r.Record(r.Targets[2]).AwaitsCheckIn)
	assert.Equal(t, "sum", r.Saved().Image)
}

func TestAnEarlierBootMayShow(t *testing.T) {
	server := Server{Host: master}
	adding := assetdir.Cluster{ID: "id"}
	for _, site := range []Site{{HasBegun: true}, {IsInstalled: true}, {Phase: status.Installing}, {Cluster: adding, Nodes: []Node{{Name: master.Name}}}} {
		assert.True(t, site.mayShowEarlierBoot(server), site)
	}
	assert.False(t, Site{Cluster: adding, IsInstalled: true}.mayShowEarlierBoot(server))
	assert.True(t, Site{}.mayShowEarlierBoot(Server{Record: assetdir.Record{State: assetdir.Registered}}))

	w := newWorld(1)
	r := w.startWith(assetdir.State{Install: assetdir.Install{IngressCA: "CA"}})
	r.IsOverridden = true
	r.boot(BootNamed)
	assert.True(t, r.Record(r.Targets[0]).AwaitsCheckIn)
}

func TestWhichBootsEndTheOldInstall(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*run, *assetdir.State)
		count   int
		isEnded bool
	}{
		"one worker": {func(*run, *assetdir.State) {}, 1, false},
		"every host": {func(*run, *assetdir.State) {}, 3, true},
		"the rendezvous host, by its address": {func(r *run, state *assetdir.State) {
			r.Targets[0].Addresses, state.Install.RendezvousIP = []netip.Addr{hostAddress}, hostAddress
		}, 1, true},
		"the rendezvous host, by its record": {func(r *run, state *assetdir.State) {
			*state = withRecords(assetdir.Record{Host: r.Targets[0].HostID, State: assetdir.Rebooted, IsRendezvous: true})
		}, 1, true},
	} {
		w := newWorld(3)
		r, state := w.start(), assetdir.State{}
		c.prepare(r, &state)
		state.Rollout.HasBegun = true
		r.IsOverridden = true
		w.saved, _ = json.Marshal(state)
		r.boot(BootNamed, r.Targets[:c.count]...)
		assert.Equal(t, c.isEnded, !r.Saved().HasBegun, name)
	}
}

func TestAddedNodesAreRememberedForTheirCluster(t *testing.T) {
	w := newWorld(3)
	r := w.start()
	r.Cluster.ID = "first"
	r.boot(AddNode, r.Targets[:2]...)
	batch, _ := r.Check(t.Context(), Tend, r.Targets[:1])
	require.NoError(t, r.Eject(t.Context(), batch, "", true))
	assert.True(t, r.IsUnbooted(r.Targets[0]))
	assert.Len(t, r.Saved().Added, 2)

	r.Cluster.ID, r.IsOverridden = "second", true
	r.boot(AddNode, r.Targets[2])
	assert.Equal(t, []assetdir.HostID{r.Targets[2].HostID}, r.Saved().Added)
	assert.Len(t, r.Saved().Records, 1)
}

func TestAHostWithoutABMCIsOnlyWatched(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.Targets[0].Connect = nil
	r.follow(1)
	assert.Empty(t, r.Saved().Records)
	r.Observe(t.Context(), func(assetdir.HostID) Observation { return reports(assetdir.BootedAgain) })
	r.Close()
	assert.Equal(t, r.Targets[0].HostID, r.Record(r.Targets[0]).Host)
	assert.Empty(t, r.Unfinished())
}

func TestOneSessionAtATimeAndNoneWithoutCredentials(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.boot(Start)
	var sessions atomic.Int32
	release := make(chan struct{})
	r.Targets[0].Connect = func(context.Context, func(Controller) error) error {
		sessions.Add(1)
		<-release
		return UnusableError{errors.New("no password")}
	}
	for range 2 {
		r.Observe(t.Context(), func(assetdir.HostID) Observation { return reports(assetdir.Registered) })
	}
	close(release)
	r.Close()
	r.follow(wholeInstall)
	assert.EqualValues(t, 1, sessions.Load())
}

func TestAFailedOverrideDoesNotDelayTheStopOfASecondBoot(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.boot(Start)
	observe := func(state assetdir.HostState) {
		r.Observe(t.Context(), func(assetdir.HostID) Observation { return reports(state) })
		r.Close()
	}
	s := w.servers[0]
	s.failing["EndOverride"] = true
	observe(assetdir.Registered)
	for _, call := range []string{redfish.Off, redfish.On} {
		s.failing = map[string]bool{call: true}
		observe(assetdir.BootedAgain)
		w.ticks.Add(1) // less than retryInterval
	}
	assert.Equal(t, []string{"host-0"}, r.Stranded())
	clear(s.failing)
	observe(assetdir.BootedAgain)
	assert.Equal(t, assetdir.Rebooted, r.Record(r.Targets[0]).State)
}

func TestAFailedArmLeavesNoRecordOfTheBootThatItEnded(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.boot(Start)
	w.servers[0].failing["Arm"] = true
	r.boot(BootNamed)
	assert.True(t, r.IsUnbooted(r.Targets[0]))
}

func TestASecondBootThatIsNoLongerSeenIsNotStopped(t *testing.T) {
	w := newWorld(1)
	w.servers[0].stage, w.servers[0].hasDisk = onDisk, true
	r := w.startWith(withRecords(assetdir.Record{Host: w.hosts[0].HostID, URL: imageURL, State: assetdir.BootedAgain, Stops: []string{"second"}}))
	r.Observe(t.Context(), NoObserver)
	r.Close()
	assert.Zero(t, w.servers[0].powerOffs)
	assert.Empty(t, r.Stranded())
}

func TestAHostThatAnotherRunIsArmingIsAReader(t *testing.T) {
	for _, state := range []assetdir.HostState{assetdir.Arming, assetdir.Armed} {
		w := newWorld(1)
		r := w.startWith(withRecords(assetdir.Record{Host: w.hosts[0].HostID, URL: imageURL, State: state, Time: epoch}))
		assert.Len(t, r.Reading(), 1)
		w.ticks.Add(int64(armTimeout / tick))
		assert.Empty(t, r.Reading())
	}
}
