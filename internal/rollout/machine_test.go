package rollout

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func reports(state assetdir.HostState) Observation {
	return Observation{Service: ServiceUp, InstallID: "first", Reported: state, CheckIn: "1"}
}

func TestNext(t *testing.T) {
	const soon = rebootTime - time.Second
	single := func(service ServiceState) Observation {
		return Observation{Service: service, RunsService: true, RebootsAtOnce: true}
	}
	readAt := func(after time.Duration, o Observation) Observation {
		o.LastRead = epoch.Add(after)
		return o
	}
	again := func(state assetdir.HostState, runsService bool) Observation {
		return Observation{Service: ServiceUp, InstallID: "second", Reported: state, RunsService: runsService}
	}
	for name, c := range map[string]struct {
		from  assetdir.HostState
		after time.Duration
		o     Observation
		want  assetdir.HostState
		due   Action
	}{
		"nothing is reported":              {assetdir.Booting, time.Hour, Observation{}, assetdir.Booting, NoAction},
		"a host registers":                 {assetdir.Booting, 0, reports(assetdir.Registered), assetdir.Registered, EndOverride},
		"a host that was left armed shows": {assetdir.Armed, 0, reports(assetdir.Registered), assetdir.Registered, EndOverride},
		"the disk is written":              {assetdir.Writing, time.Hour, reports(assetdir.Written), assetdir.Written, EndOverride},
		"a host fails":                     {assetdir.Writing, 0, reports(assetdir.Failed), assetdir.Failed, EndOverride},
		"Rebooting is no reboot":           {assetdir.Written, time.Hour, reports(assetdir.Rebooting), assetdir.Rebooting, EndOverride},
		"not within three minutes":         {assetdir.Rebooting, soon, reports(assetdir.Rebooting), assetdir.Rebooting, EndOverride},
		"after three minutes":              {assetdir.Rebooting, rebootTime, reports(assetdir.Rebooting), assetdir.Rebooted, Eject},
		"after three minutes of silence":   {assetdir.Rebooting, rebootTime, Observation{}, assetdir.Rebooted, Eject},
		"its own service still answers": {
			assetdir.Rebooting, time.Hour, Observation{Service: ServiceUp, RunsService: true, HasJoined: true}, assetdir.Rebooting, EndOverride,
		},
		"a later stage":               {assetdir.Rebooting, 0, reports(assetdir.Rebooted), assetdir.Rebooted, Eject},
		"its Node":                    {assetdir.Rebooting, 0, Observation{HasJoined: true}, assetdir.Rebooted, Eject},
		"its Node, after a long kill": {assetdir.Booting, 0, Observation{HasJoined: true}, assetdir.Rebooted, Eject},
		"a Node while it writes": {
			assetdir.Writing, 0, Observation{Service: ServiceUp, InstallID: "first", Reported: assetdir.Writing, HasJoined: true},
			assetdir.Writing, EndOverride,
		},
		"the service lags behind": {assetdir.Rebooted, 0, reports(assetdir.Rebooting), assetdir.Rebooted, Eject},

		"its last read was the shutdown's": {assetdir.Rebooting, rebootTime, readAt(2*time.Minute, Observation{}), assetdir.Rebooted, Eject},
		"it reads when the time is up":     {assetdir.Rebooting, rebootTime, readAt(soon, Observation{}), assetdir.Rebooting, EndOverride},
		"single: a second boot pauses": {
			assetdir.Rebooting, 20 * time.Minute, readAt(90*time.Second, single(ServiceUnreachable)), assetdir.Rebooting, EndOverride,
		},
		"its Node outweighs a read":      {assetdir.Rebooting, rebootTime, readAt(soon, Observation{HasJoined: true}), assetdir.Rebooted, Eject},
		"a BMC that never stops reading": {assetdir.Rebooting, time.Hour, readAt(time.Hour, Observation{}), assetdir.Rebooted, Eject},

		"a rendezvous host out of reach":   {assetdir.Written, time.Hour, Observation{RunsService: true}, assetdir.Written, EndOverride},
		"single: written, service silent":  {assetdir.Written, 0, single(ServiceUnreachable), assetdir.Rebooting, EndOverride},
		"single: written, service up":      {assetdir.Written, 0, single(ServiceUp), assetdir.Written, EndOverride},
		"single: writing, service gone":    {assetdir.Writing, 0, single(ServiceGone), assetdir.Rebooting, EndOverride},
		"single: writing, network down":    {assetdir.Writing, time.Hour, single(ServiceUnreachable), assetdir.Writing, EndOverride},
		"single: installing, service gone": {assetdir.Installing, time.Hour, single(ServiceGone), assetdir.Installing, EndOverride},
		"single: the network comes back":   {assetdir.Rebooting, time.Hour, reports(assetdir.Written), assetdir.Written, EndOverride},

		"the service reports a second boot":  {assetdir.Rebooting, 0, reports(assetdir.BootedAgain), assetdir.BootedAgain, Stop},
		"a new id after the reboot":          {assetdir.Rebooting, 0, again(assetdir.Untouched, true), assetdir.BootedAgain, Stop},
		"a new id, and the write was missed": {assetdir.Installing, 0, again(assetdir.Registered, true), assetdir.BootedAgain, Stop},
		"a new id before the install":        {assetdir.Registered, 0, again(assetdir.Registered, true), assetdir.Registered, EndOverride},
		"a second install has failed":        {assetdir.Installing, 0, again(assetdir.Failed, true), assetdir.Failed, EndOverride},
		"a service without a cluster yet": {
			assetdir.Installing, 0, Observation{Service: ServiceUp, RunsService: true}, assetdir.Installing, EndOverride,
		},
		"a silent service forgets nothing":        {assetdir.Rebooted, 0, Observation{HasJoined: true}, assetdir.Rebooted, Eject},
		"too late: it writes again":               {assetdir.Rebooting, 0, again(assetdir.Writing, true), assetdir.Writing, EndOverride},
		"another host joins the new id":           {assetdir.Rebooted, 0, again(assetdir.Registered, false), assetdir.BootedAgain, Stop},
		"another host runs from its disk":         {assetdir.Rebooted, 0, again(assetdir.Untouched, false), assetdir.Rebooted, Eject},
		"another host never rebooted":             {assetdir.Installing, 0, again(assetdir.Registered, false), assetdir.Registered, EndOverride},
		"a stop is not forgotten":                 {assetdir.BootedAgain, 0, Observation{}, assetdir.BootedAgain, Stop},
		"a stop that comes too late":              {assetdir.BootedAgain, 0, again(assetdir.Writing, true), assetdir.Writing, EndOverride},
		"a stop of a host that has joined":        {assetdir.BootedAgain, 0, Observation{HasJoined: true}, assetdir.Rebooted, Eject},
		"a stop of a host with an old Node":       {assetdir.BootedAgain, 0, Observation{Service: ServiceUp, HasJoined: true}, assetdir.BootedAgain, Stop},
		"the cluster is complete":                 {assetdir.Booting, 0, Observation{MustHaveJoined: true}, assetdir.Rebooted, Eject},
		"which reports nothing of an unseen host": {assetdir.Untouched, 0, Observation{MustHaveJoined: true}, assetdir.Untouched, NoAction},
		"single: two minutes are enough":          {assetdir.Rebooting, 2 * time.Minute, single(ServiceUnreachable), assetdir.Rebooted, Eject},
		"nor the power-on after it":               {assetdir.Stopped, 0, reports(assetdir.Rebooted), assetdir.Stopped, PowerOn},
	} {
		t.Run(name, func(t *testing.T) {
			record := assetdir.Record{URL: "url", State: c.from, Since: epoch, InstallID: "first"}
			if c.from == assetdir.Stopped {
				record.Stops = []string{assetdir.ReportedBoot}
			}
			next := Next(record, c.o, epoch.Add(c.after))
			assert.Equal(t, c.want, next.State)
			assert.Equal(t, c.due, Due(next))
			assert.Equal(t, next, Next(next, c.o, epoch.Add(c.after)), "the same observation changes nothing more")
		})
	}
}

func TestASecondBootIsStoppedOnceAndAThirdIsLeftOff(t *testing.T) {
	record := Next(assetdir.Record{URL: "url", State: assetdir.Rebooting, InstallID: "first"}, reports(assetdir.BootedAgain), epoch)
	for _, action := range []Action{Stop, PowerOn} {
		assert.Equal(t, action, Due(record))
		record = Done(record, action, epoch)
	}
	record = Next(record, reports(assetdir.BootedAgain), epoch)
	assert.Equal(t, assetdir.Rebooted, record.State)
	assert.Equal(t, NoAction, Due(record))

	record = Done(Next(record, Observation{Service: ServiceUp, InstallID: "third", RunsService: true}, epoch), Stop, epoch)
	assert.Equal(t, assetdir.Stopped, record.State)
	assert.Equal(t, NoAction, Due(record))
}

func TestWhatIsLeftOfAnEarlierBootIsIgnored(t *testing.T) {
	restarted := assetdir.Record{URL: "url", State: assetdir.Booting, InstallID: "first", AwaitsCheckIn: true}
	for _, stale := range []Observation{reports(assetdir.Registered), reports(assetdir.Rebooted), {HasJoined: true}} {
		assert.Equal(t, assetdir.Booting, Next(Next(restarted, stale, epoch), stale, epoch).State)
	}
	later := reports(assetdir.Registered)
	later.CheckIn = "2"
	assert.Equal(t, assetdir.Registered, Next(Next(restarted, reports(assetdir.Registered), epoch), later, epoch).State)
	assert.Equal(t, assetdir.Registered, Next(Next(restarted, reports(assetdir.Untouched), epoch), reports(assetdir.Registered), epoch).State)
	later.InstallID = "second"
	assert.Equal(t, assetdir.Registered, Next(restarted, later, epoch).State)
}

func TestADHCPRendezvousHostIsKnownByItsRecord(t *testing.T) {
	record := assetdir.Record{State: assetdir.Rebooting, InstallID: "first", IsRendezvous: true}
	assert.Equal(t, assetdir.Rebooting, Next(record, reports(assetdir.Rebooting), epoch).State, "its service still answers")
	assert.True(t, Next(record, reports(assetdir.Rebooting), epoch).IsRendezvous)
	assert.Equal(t, assetdir.BootedAgain, Next(record, Observation{Service: ServiceUp, InstallID: "second"}, epoch).State)
}

func TestADHCPHostLearnsWhatItsNodeIsCalled(t *testing.T) {
	o := reports(assetdir.Registered)
	o.Seen = status.Host{Name: "dhcp-7", Role: "master", IsRendezvous: true, Addresses: []string{"fe80::1", hostAddress.String()}}
	record := Next(assetdir.Record{State: assetdir.Booting}, o, epoch)
	assert.Equal(t, "dhcp-7 master [192.0.2.20]", record.Host.Name+" "+record.Host.Role+" "+fmt.Sprint(record.Host.Addresses))
	assert.True(t, record.IsRendezvous)
	assert.Equal(t, NoAction, Due(record), "its media are not ours")
}
