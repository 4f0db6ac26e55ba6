package rollout

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// wholeInstall is more ticks than any install takes.
const wholeInstall = 100

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		_ = flag.Set(name, value) // the command line comes later, and wins
	}
	os.Exit(m.Run())
}

func (w *world) isInstalledOnce(t require.TestingT) {
	require.Empty(t, w.harm)
	for _, s := range w.servers {
		require.Equal(t, "1 write, on disk: true, image: ", fmt.Sprint(s.writes, " write, on disk: ", s.stage == onDisk, ", image: ", s.image), s.serial)
	}
}

// edit changes a host in the config as a user might, and leaves it the same server.
func (w *world) edit(t *rapid.T) {
	i := rapid.IntRange(0, len(w.hosts)-1).Draw(t, "host")
	h := *w.hosts[i]
	h.MACs = rapid.Permutation(w.servers[i].macs).Draw(t, "ports")[:rapid.IntRange(1, 3).Draw(t, "count")]
	h.Name = rapid.SampledFrom([]string{h.Name, "", fmt.Sprint("renamed-", i), "host-0"}).Draw(t, "name")
	w.hosts[i] = &h
}

func (w *world) swapBMCs() {
	first, last := *w.hosts[0], *w.hosts[len(w.hosts)-1]
	first.BMC, last.BMC = last.BMC, first.BMC
	w.hosts[0], w.hosts[len(w.hosts)-1] = &first, &last
}

// rerun runs a command, and checks that only the hosts that the gate allowed were armed.
func (w *world) rerun(t *rapid.T, r *run, change Change, hosts ...*Target) {
	before := map[string]int{}
	for _, s := range w.servers {
		before[s.serial] = s.arms
	}
	batch := r.boot(change, hosts...)
	for _, s := range w.servers {
		isAllowed := slices.ContainsFunc(batch.Cases, func(c *Case) bool {
			return c.BMC == s.serial && c.Verdict.Outcome == Allow && c.SharesMAC(s.macs)
		})
		require.True(t, s.arms == before[s.serial] || isAllowed, "%s was armed without the gate's verdict", s.serial)
	}
}

func TestNoServerIsErasedTwiceOrLosesItsMedia(t *testing.T) {
	calls := []string{"Identify", "Arm", redfish.On, redfish.Off, "Eject", "EndOverride"}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.SampledFrom([]int{1, 3}).Draw(t, "hosts"))
		// To stop a second boot takes a record of the first, so such firmware comes with a directory that can be written.
		hasBadFirmware := rapid.Bool().Draw(t, "bad firmware")
		for _, s := range w.servers {
			s.stage = rapid.SampledFrom([]stage{poweredOff, onDisk}).Draw(t, "stage")
			s.ignoresOnce = hasBadFirmware && rapid.Bool().Draw(t, "ignores Once")
			s.triesCDFirst = hasBadFirmware && rapid.Bool().Draw(t, "CD first")
		}
		r := w.start()
		for range rapid.IntRange(1, 8).Draw(t, "faults") {
			s := rapid.SampledFrom(w.servers).Draw(t, "server")
			switch rapid.SampledFrom([]string{"kill", "edit", "swap", "fault", "lost reply", "full disk", "boot", "boot one"}).Draw(t, "fault") {
			case "kill":
				r.callsLeft = rapid.IntRange(0, 25).Draw(t, "calls")
			case "edit":
				w.edit(t)
				r = w.start()
			case "swap":
				w.swapBMCs()
				w.rerun(t, w.start(), Start)
				w.swapBMCs()
			case "fault":
				s.failing[rapid.SampledFrom(calls).Draw(t, "call")] = true
			case "lost reply":
				s.lost[rapid.SampledFrom(calls).Draw(t, "call")] = true
			case "full disk":
				w.isFull = !hasBadFirmware
			case "boot":
				w.rerun(t, w.start(), BootAll)
			case "boot one":
				other := w.start()
				w.rerun(t, other, BootNamed, rapid.SampledFrom(other.Targets).Draw(t, "named"))
			}
			w.rerun(t, r, Start)
			r.follow(rapid.IntRange(0, 2).Draw(t, "ticks with the fault"))
			clear(s.failing)
			clear(s.lost)
			w.isFull = false
			if r.callsLeft >= 0 {
				r.callsLeft, r = 0, w.start()
			}
			r.follow(rapid.IntRange(4, 20).Draw(t, "ticks"))
		}
		r = w.start()
		w.rerun(t, r, Start)
		r.follow(wholeInstall)
		w.isInstalledOnce(t)
		require.Empty(t, r.Unfinished())
	})
}

func TestAFailedBootLeavesTheHostDisarmed(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"nothing can be saved":       func(w *world) { w.savesLeft = 0 },
		"the launch cannot be saved": func(w *world) { w.savesLeft = 1 },
		"power-on is refused":        func(w *world) { w.servers[0].failing[redfish.On] = true },
		"its reply is lost":          func(w *world) { w.servers[0].lost[redfish.On] = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1)
			fault(w)
			r := w.start()
			assert.ErrorIs(t, r.boot(Start).Cases[0].Err, errFault)
			s := w.servers[0]
			assert.Equal(t, "true false ", fmt.Sprint(s.stage == poweredOff, " ", s.isArmed, " ", s.image))
			assert.Empty(t, r.Saved().Records)
			assert.Equal(t, name == "nothing can be saved", s.arms == 0)
		})
	}
}

func TestAHostThatCannotBeDisarmedIsNamed(t *testing.T) {
	w := newWorld(1)
	w.servers[0].failing = map[string]bool{redfish.On: true, "Eject": true}
	r := w.start()
	assert.ErrorContains(t, r.boot(Start).Cases[0].Err, "may still boot the image")
	assert.Equal(t, []string{"host-0"}, r.Saved().Holders(imageURL))
}

func TestAFailedRestartLeavesARunningHostItsMedia(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.boot(Start)
	r.follow(5)
	w.servers[0].failing[redfish.Off] = true
	assert.Error(t, r.boot(BootNamed).Cases[0].Err)
	assert.Equal(t, assetdir.Registered, r.Record(r.Targets[0]).State)
	r.follow(wholeInstall)
	w.isInstalledOnce(t)
}

func TestAKillAtAnyCallBootsOnce(t *testing.T) {
	for calls := range 12 {
		w := newWorld(1)
		killed := w.start()
		killed.callsLeft = calls
		killed.boot(Start)
		r := w.start()
		r.boot(Start)
		r.follow(wholeInstall)
		w.isInstalledOnce(t)
		assert.Zero(t, w.servers[0].powerOffs, "killed after %d calls", calls)
	}
}

func TestTheRolloutSurvivesItsDirectory(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"full":         func(w *world) { w.isFull = true },
		"moved":        func(w *world) { w.isMoved = true },
		"new identity": func(w *world) { w.owner, w.saved = "another", []byte("{}") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(3)
			r := w.start()
			r.boot(Start)
			fault(w)
			before := string(w.saved)
			r.follow(5)
			assert.Len(t, r.Unfinished(), 3)
			r.follow(wholeInstall)
			w.isInstalledOnce(t)
			assert.Empty(t, r.Unfinished())
			assert.Equal(t, before, string(w.saved))
		})
	}
}

func TestAHungBMCDelaysNoOther(t *testing.T) {
	w := newWorld(3)
	r := w.start()
	r.boot(Start)
	w.servers[1].hang = make(chan struct{})
	for range wholeInstall {
		w.step()
		_, observe := w.poll()
		r.Observe(t.Context(), observe)
	}
	assert.Eventually(t, func() bool {
		_, observe := w.poll()
		r.Observe(t.Context(), observe)
		return slices.Equal(r.Saved().Holders(""), []string{"host-1"})
	}, time.Minute, time.Millisecond)
	close(w.servers[1].hang)
	r.Close()
	w.isInstalledOnce(t)
}

func TestAFailingEjectIsTriedEachMinuteAndThenNotAwaited(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	r.boot(Start)
	w.servers[0].failing["Eject"] = true
	for r.Record(r.Targets[0]).State != assetdir.Rebooted {
		r.follow(1)
	}
	r.follow(int(retryInterval / tick))
	assert.Equal(t, []string{"host-0"}, r.Unfinished())
	r.follow(int(retryInterval / tick))
	assert.Empty(t, r.Unfinished())
	clear(w.servers[0].failing)
	r.follow(int(retryInterval / tick))
	w.isInstalledOnce(t)
}

func TestTheGateSurveysAgainAfterASlowConfirmation(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	batch, err := r.Check(t.Context(), BootAll, r.Targets)
	require.NoError(t, err)
	require.True(t, batch.HasWork())
	w.answers = []Answer{{Owner: Foreign}}
	w.step()
	require.NoError(t, r.Launch(t.Context(), batch, Image{URL: imageURL}, func() {}))
	assert.ErrorAs(t, batch.Cases[0].Err, &RefusedError{})
	assert.Zero(t, w.servers[0].arms)
}

func TestTheGateIsAskedAgainInTheSessionThatWrites(t *testing.T) {
	w := newWorld(1)
	r := w.start()
	batch, _ := r.Check(t.Context(), Start, r.Targets)
	w.start().boot(Start)
	require.NoError(t, r.Launch(t.Context(), batch, Image{URL: imageURL}, func() {}))
	assert.Equal(t, 1, w.servers[0].arms)

	// The BMC's address now leads to another server.
	r.follow(1)
	w.servers[0].macs = []string{"52:54:00:ff:ff:ff"}
	r.Observe(t.Context(), func(assetdir.HostID) Observation { return Observation{HasJoined: true} })
	r.Close()
	assert.Equal(t, imageURL, w.servers[0].image)
	assert.Empty(t, r.Unfinished())
}

func TestAHostKeepsItsRecordThroughEditsButNotThroughASwapOfServers(t *testing.T) {
	w := newWorld(1)
	w.start().boot(Start)
	s := w.servers[0]
	// No MAC, name or BMC address stays, but the server lists the recorded MAC.
	s.serial = "moved"
	w.hosts[0] = &Target{HostID: assetdir.HostID{Name: "new", MACs: s.macs[2:]}, BMC: s.serial, IsListed: true}
	w.start().boot(Start)
	assert.Equal(t, 1, s.arms)

	// Another server stands at the first BMC address.
	w = newWorld(1)
	w.start().boot(Start)
	w.hosts[0].MACs, w.servers[0].macs = []string{"52:54:00:ff:ff:ff"}, []string{"52:54:00:ff:ff:ff"}
	r := w.start()
	w.servers[0].serial = "replacement"
	r.boot(Start)
	assert.Equal(t, 2, w.servers[0].arms)
}

func TestABrokenBMCDoesNotStopAResumeThatHasNoNeedOfIt(t *testing.T) {
	w := newWorld(1)
	w.start().boot(Start)
	w.servers[0].failing["Identify"] = true
	assert.NoError(t, w.start().boot(Start).Cases[0].Err)
}

func TestStartingOverIsNoSecondBoot(t *testing.T) {
	w := newWorld(3)
	r := w.start()
	r.boot(Start)
	r.follow(wholeInstall)
	r.IsOverridden, w.hasBegun = true, false
	for _, s := range w.servers {
		s.writes, s.hasDisk = 0, false
	}
	r.boot(BootAll, r.Targets[:2]...)
	byHand := w.servers[2]
	byHand.stage, byHand.age = live, 0
	r.follow(wholeInstall)
	w.isInstalledOnce(t)
}

func TestPowerOffAndEjectPassTheGate(t *testing.T) {
	w := newWorld(3)
	r := w.start()
	r.boot(BootNamed, r.Targets[0])
	w.servers[1].stage = onDisk
	batch, _ := r.Check(context.Background(), PowerOff, r.Targets)
	require.NoError(t, r.PowerOff(t.Context(), batch))
	assert.Equal(t, []stage{poweredOff, onDisk}, []stage{w.servers[0].stage, w.servers[1].stage})
	assert.Equal(t, "false ", fmt.Sprint(w.servers[0].isArmed, " ", w.servers[0].image))

	w.servers[2].image, w.servers[2].isArmed = "firmware.iso", true
	for _, change := range []Change{Tend, EjectAny} {
		batch, _ = r.Check(t.Context(), change, r.Targets[2:])
		require.NoError(t, r.Eject(t.Context(), batch, "", false))
		assert.Equal(t, change == Tend, w.servers[2].image != "")
		assert.Equal(t, change == Tend, w.servers[2].isArmed)
	}
}

func TestASlowShutdownKeepsItsMedia(t *testing.T) {
	for _, count := range []int{1, 3} {
		w := newWorld(count)
		for _, s := range w.servers {
			s.shutdownTicks = 15
		}
		r := w.start()
		r.boot(Start)
		r.follow(wholeInstall)
		w.isInstalledOnce(t)
	}
}
