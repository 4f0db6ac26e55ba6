//go:build linux

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"strings"
	"sync"
	"time"
)

// system is what a server runs.
type system int

const (
	nothing system = iota
	liveSystem
	// The stand-in installer writes nothing that boots, so QEMU is paused for this one.
	installedSystem
)

// rebootPatience covers the installer's delay of a minute, and an orderly shutdown under emulation.
const rebootPatience = 3 * time.Minute

// power is the part of a server's state that QEMU does not know.
type power struct {
	powerMutex sync.Mutex
	runs       system
	hasMedium  bool
	// rebootsIntoCD is the BMC's say in a reboot. Without it a written disk comes first, as the installer arranges.
	rebootsIntoCD func() bool
	// journalAtBoot is the journal's length when the firmware last started.
	journalAtBoot int
	history       History
}

// History counts what has happened to a server.
type History struct {
	// LiveBoots counts the boots of anything but the installed disk.
	LiveBoots int
	// InstallsBegun and DisksWritten are the stand-in installer's.
	InstallsBegun, DisksWritten int
	// Resets counts the reboots that the live system carried through.
	Resets int
	// EarlyEjects counts the media that were taken from under a live system.
	EarlyEjects int
}

func (g *Guest) change(change func()) {
	g.powerMutex.Lock()
	defer g.powerMutex.Unlock()
	change()
}

// History returns the counts so far.
func (g *Guest) History() (history History) {
	g.change(func() { history = g.history })
	journal := g.Journal()
	history.InstallsBegun = strings.Count(journal, "installer: began")
	history.DisksWritten = strings.Count(journal, "installer: wrote the disk")
	return history
}

// hasBootableDisk reports whether the last install got through its write.
func (g *Guest) hasBootableDisk() bool {
	journal := g.Journal()
	return strings.LastIndex(journal, "installer: wrote the disk") > strings.LastIndex(journal, "installer: began")
}

func (g *Guest) running() (runs system) {
	g.change(func() { runs = g.runs })
	return runs
}

// IsOn reports whether the server has power.
func (g *Guest) IsOn() bool { return g.running() != nothing }

// Eject empties the CD drive, even if the guest is reading it.
func (g *Guest) Eject() error {
	g.change(func() {
		if g.hasMedium && g.runs == liveSystem {
			g.history.EarlyEjects++
			log.Printf("lab: guest %d lost its medium while it ran from it", g.Number)
		}
		g.hasMedium = false
	})
	return g.qmp("eject", Object{"id": "cd", "force": true}, nil)
}

// PowerOn starts the server from cold: from the CD if there is one, or else from a written disk.
func (g *Guest) PowerOn() error {
	g.powerMutex.Lock()
	defer g.powerMutex.Unlock()
	g.boot(g.hasMedium)
	if g.runs == installedSystem {
		return nil
	}
	return errors.Join(g.qmp("system_reset", Object{}, nil), g.qmp("cont", Object{}, nil))
}

// PowerOff stops the server at once.
func (g *Guest) PowerOff() error {
	g.powerMutex.Lock()
	defer g.powerMutex.Unlock()
	g.runs = nothing
	return g.qmp("stop", Object{}, nil)
}

// boot settles what the server runs next. The caller holds powerMutex.
func (g *Guest) boot(prefersCD bool) {
	if !prefersCD && g.hasBootableDisk() {
		g.runs = installedSystem
		log.Printf("lab: guest %d boots its disk", g.Number)
		return
	}
	g.runs, g.journalAtBoot = liveSystem, len(g.Journal())
	g.history.LiveBoots++
	if g.history.LiveBoots > 1 {
		log.Printf("lab: guest %d boots the image again", g.Number)
	}
}

// followEvents acts on what the guest does to its own power, until QEMU ends.
func (g *Guest) followEvents(monitor net.Conn) {
	_ = json.NewEncoder(monitor).Encode(Object{"execute": "qmp_capabilities"})
	events := json.NewDecoder(monitor)
	for {
		var message struct {
			Event string
			Data  struct{ Guest bool }
		}
		if events.Decode(&message) != nil {
			return
		}
		switch {
		case message.Data.Guest && message.Event == "RESET":
			g.noteReset()
		case message.Data.Guest && message.Event == "SHUTDOWN":
			g.change(func() { g.runs = nothing })
		}
	}
}

func (g *Guest) noteReset() {
	g.powerMutex.Lock()
	// Firmware resets the machine too, before any system has logged a line.
	isReboot, askBMC := g.runs == liveSystem && len(g.Journal()) > g.journalAtBoot, g.rebootsIntoCD
	g.powerMutex.Unlock()
	if !isReboot {
		return
	}
	// The BMC calls the guest under its own lock, so it is asked outside ours.
	prefersCD := askBMC != nil && askBMC()
	g.powerMutex.Lock()
	defer g.powerMutex.Unlock()
	if g.runs != liveSystem {
		return
	}
	log.Printf("lab: guest %d has reset", g.Number)
	g.history.Resets++
	g.boot(prefersCD)
	if g.runs == installedSystem {
		_ = g.qmp("stop", Object{}, nil)
	}
}

// AwaitInstalled waits until the server runs from its disk. It fails if the reboot hangs, or a second install begins.
func (g *Guest) AwaitInstalled() error {
	var failure error
	lastWell := time.Now()
	err := until(g.lab.ctx, fmt.Sprintf("guest %d to boot its disk", g.Number), func() bool {
		history := g.History()
		if history.Resets >= strings.Count(g.Journal(), "installer: asked for the reboot") {
			lastWell = time.Now()
		}
		switch {
		case history.InstallsBegun > 1:
			failure = fmt.Errorf("guest %d began a second install: %+v", g.Number, history)
		case g.running() == installedSystem:
			return true
		case time.Since(lastWell) > rebootPatience:
			failure = fmt.Errorf("guest %d hangs, with no reset %s after its stage Rebooting: %+v", g.Number, rebootPatience, history)
		}
		return failure != nil
	})
	return errors.Join(err, failure)
}
