package rollout

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// rebootTime is how long a host keeps its media after it announced its reboot:
// the installer waits a minute, and the shutdown then reads from the media.
const rebootTime = rebootDelay + 2*time.Minute

const (
	rebootDelay = time.Minute
	// quietTime is the end of rebootTime. A host that reads in it is slow to shut down, or boots the image again.
	quietTime = time.Minute
	// maxReadingTime ends the wait for proof from such a host, since its BMC may read on its own.
	maxReadingTime = 30 * time.Minute
)

// ServiceState says how a host's assisted service replied.
type ServiceState int

// The replies.
const (
	// ServiceUnreachable may also be a fault of the network.
	ServiceUnreachable ServiceState = iota
	// ServiceGone means that its address refuses the connection.
	ServiceGone
	ServiceUp
)

// Observation is what one poll shows of one host.
type Observation struct {
	Service ServiceState
	// InstallID is the service's cluster id.
	InstallID string
	// Reported is the state that the service gives the host, or Untouched if it gives none. Seen is the rest of its report.
	Reported assetdir.HostState
	Seen     status.Host
	// CheckIn changes whenever the host checks in with the service.
	CheckIn string
	// HasJoined is set by the host's Node or new CSR. MustHaveJoined is set if the cluster would otherwise lack a host.
	HasJoined, MustHaveJoined bool
	// Node is the host's, in an install.
	Node Node
	// RunsService is set for a rendezvous host and an added node.
	RunsService bool
	// RebootsAtOnce is set for a single node, whose stage Rebooting is gone before a poll can see it.
	RebootsAtOnce bool
	// LastRead is when the host's BMC last read the image, if that is known.
	LastRead time.Time
}

// Next is the transition function: it returns a host's record after an observation.
func Next(r assetdir.Record, o Observation, now time.Time) assetdir.Record {
	if r.State == assetdir.BootedAgain && (o.HasJoined && o.Service != ServiceUp || isAtLeast(o.Reported, assetdir.Writing)) {
		r = Done(r, CancelStop, now)
	}
	if r.State == assetdir.BootedAgain || r.State == assetdir.Stopped {
		return r
	}
	if r.AwaitsCheckIn {
		r = awaitCheckIn(r, o)
	}
	if r.AwaitsCheckIn {
		return r
	}
	if boot := secondBoot(r, o); boot != "" {
		if slices.Contains(r.Stops, boot) {
			return r // the service is slow to notice the restart
		}
		r.Stops = append(slices.Clone(r.Stops), boot)
		return enter(r, assetdir.BootedAgain, now)
	}
	state := nextState(r, o, now)
	if o.Reported != assetdir.Untouched {
		r = learn(r, o)
	}
	return enter(r, state, now)
}

// awaitCheckIn ignores what is left of a host's earlier boot: acting on it would end the override before the firmware has used it.
func awaitCheckIn(r assetdir.Record, o Observation) assetdir.Record {
	switch {
	case o.InstallID == "":
	case o.InstallID != r.InstallID, o.Reported == assetdir.Untouched, r.CheckIn != "" && r.CheckIn != o.CheckIn:
		r.AwaitsCheckIn, r.CheckIn = false, ""
	default:
		r.CheckIn = o.CheckIn
	}
	return r
}

// secondBoot returns a name for the boot if the host runs the image again and has not yet touched its disk.
func secondBoot(r assetdir.Record, o Observation) string {
	if o.Reported == assetdir.BootedAgain {
		return assetdir.ReportedBoot
	}
	isNewInstall := r.InstallID != "" && o.InstallID != "" && o.InstallID != r.InstallID
	if !isNewInstall || isAtLeast(o.Reported, assetdir.Writing) || o.Reported == assetdir.Failed {
		return ""
	}
	// The service's database lives in memory, so a new id shows that its host has booted.
	runsService := r.IsRendezvous || o.RunsService
	isBack := o.Reported != assetdir.Untouched && isAtLeast(r.State, assetdir.Rebooting)
	if isBack || runsService && isAtLeast(r.State, assetdir.Installing) {
		return o.InstallID
	}
	return ""
}

// showsSecondBoot reports whether the boot that a record waits to stop is still seen.
func showsSecondBoot(r assetdir.Record, o Observation) bool {
	return o.Reported == assetdir.BootedAgain || slices.Contains(r.Stops, o.InstallID)
}

func nextState(r assetdir.Record, o Observation, now time.Time) assetdir.HostState {
	hasJoined := o.HasJoined || o.MustHaveJoined && r.State != assetdir.Untouched
	runsFromImage := o.Service == ServiceUp && (r.IsRendezvous || o.RunsService)
	switch {
	case r.State == assetdir.Rebooted && o.InstallID == r.InstallID:
		return r.State
	case o.Reported != assetdir.Untouched && o.Reported != assetdir.Rebooting:
		return o.Reported
	case hasJoined && !runsFromImage:
		return assetdir.Rebooted
	case r.State == assetdir.Rebooting && now.Sub(r.Since) >= rebootWait(r, o) && !runsFromImage:
		return assetdir.Rebooted
	case o.Reported == assetdir.Rebooting:
		return assetdir.Rebooting
	case o.RebootsAtOnce && r.State == assetdir.Written && o.Service != ServiceUp,
		o.RebootsAtOnce && r.State == assetdir.Writing && o.Service == ServiceGone:
		return assetdir.Rebooting
	}
	return r.State
}

// rebootWait is how long after its announcement a reboot counts as done without proof.
func rebootWait(r assetdir.Record, o Observation) time.Duration {
	wait := rebootTime
	if o.RebootsAtOnce {
		wait -= rebootDelay
	}
	if o.LastRead.After(r.Since.Add(wait - quietTime)) {
		return maxReadingTime
	}
	return wait
}

// learn keeps what a host's Node will be known by, which the config of a DHCP host may not say.
func learn(r assetdir.Record, o Observation) assetdir.Record {
	r.InstallID = o.InstallID
	r.IsRendezvous = r.IsRendezvous || o.Seen.IsRendezvous
	r.Host.Name, r.Host.Role = cmp.Or(o.Seen.Name, r.Host.Name), cmp.Or(o.Seen.Role, r.Host.Role)
	var addresses []netip.Addr
	for _, text := range o.Seen.Addresses {
		if address, err := netip.ParseAddr(text); err == nil && !address.IsLinkLocalUnicast() {
			addresses = append(addresses, address)
		}
	}
	if len(r.Host.Addresses) == 0 {
		r.Host.Addresses = addresses
	}
	return r
}

func enter(r assetdir.Record, state assetdir.HostState, now time.Time) assetdir.Record {
	if r.State != state {
		r.State, r.Since = state, now
	}
	return r
}

var progress = []assetdir.HostState{
	assetdir.Booting, assetdir.Registered, assetdir.Installing, assetdir.Writing, assetdir.Written,
	assetdir.Rebooting, assetdir.Rebooted,
}

func isAtLeast(state, least assetdir.HostState) bool {
	return slices.Index(progress, state) >= slices.Index(progress, least)
}

// Action is work on a BMC that a record calls for.
type Action int

// The actions.
const (
	NoAction Action = iota
	EndOverride
	Eject
	// Stop powers a second boot off and ejects its media. PowerOn then starts the host from its disk.
	Stop
	PowerOn
	// CancelStop takes the place of Stop when the second boot is no longer seen. It changes no server.
	CancelStop
)

// Due returns the action that a record calls for.
func Due(r assetdir.Record) Action {
	switch {
	case r.State == assetdir.BootedAgain:
		return Stop
	case r.State == assetdir.Stopped && len(r.Stops) == 1: // a host that comes back once more has media that we cannot remove
		return PowerOn
	case r.State == assetdir.Rebooted && r.HasMedia():
		return Eject
	case r.HasMedia() && !r.IsOverrideEnded && (isAtLeast(r.State, assetdir.Registered) || r.State == assetdir.Failed):
		return EndOverride
	}
	return NoAction
}

// Done returns a record after an action has succeeded.
func Done(r assetdir.Record, action Action, now time.Time) assetdir.Record {
	switch action {
	case EndOverride:
		r.IsOverrideEnded = true
	case Eject:
		r.IsOverrideEnded, r.IsEjected = true, true
	case Stop:
		r.IsOverrideEnded, r.IsEjected = true, true
		return enter(r, assetdir.Stopped, now)
	case PowerOn:
		return enter(r, assetdir.Rebooted, now)
	case CancelStop:
		if r.State == assetdir.BootedAgain {
			r.Stops = r.Stops[:max(len(r.Stops)-1, 0)]
			return enter(r, assetdir.Rebooting, now)
		}
	}
	return r
}
