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
	poweredOff system = iota
	liveSystem
	// The fake installer writes nothing that boots, so QEMU is paused for this one.
	installedSystem
)

// rebootTimeout covers the installer's delay of a minute, and an orderly shutdown under emulation.
const rebootTimeout = 3 * time.Minute

// power is the part of a server's state that QEMU does not know.
type power struct {
	powerMutex sync.Mutex
	runs       system
	hasMedium  bool
	// rebootsIntoCD asks the BMC whether a reboot boots the CD. If it is nil, a written disk
	// comes first, as the installer arranges.
	rebootsIntoCD func() bool
	// journalAtBoot is the journal's length when the firmware last started.
	journalAtBoot int
	history       History
}

// History counts what has happened to a server.
type History struct {
	// LiveBoots counts the boots of anything but the installed disk.
	LiveBoots int
	// InstallsBegun and DisksWritten count the steps of the fake installer.
	InstallsBegun, DisksWritten int
	// Resets counts the reboots that the live system completed.
	Resets int
	// EarlyEjects counts the media that were ejected while a live system was running from them.
	EarlyEjects int
}

// locked calls f with powerMutex held.
func (g *Guest) locked(f func()) {
	g.powerMutex.Lock()
	defer g.powerMutex.Unlock()
	f()
}

// History returns the counts so far.
func (g *Guest) History() (history History) {
	g.locked(func() { history = g.history })
	journal := g.Journal()
	history.InstallsBegun = strings.Count(journal, "installer: began")
	history.DisksWritten = strings.Count(journal, "installer: wrote the disk")
	return history
}

// hasBootableDisk reports whether the last install finished writing the disk.
func (g *Guest) hasBootableDisk() bool {
	journal := g.Journal()
	return strings.LastIndex(journal, "installer: wrote the disk") > strings.LastIndex(journal, "installer: began")
}

func (g *Guest) running() (runs system) {
	g.locked(func() { runs = g.runs })
	return runs
}

// IsOn reports whether the server has power.
func (g *Guest) IsOn() bool { return g.running() != poweredOff }

// Eject empties the CD drive, even if the guest is reading it.
func (g *Guest) Eject() error {
	g.locked(func() {
		if g.hasMedium && g.runs == liveSystem {
			g.history.EarlyEjects++
			log.Printf("lab: guest %d was running from its medium when that was ejected", g.Number)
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
	g.runs = poweredOff
	return g.qmp("stop", Object{}, nil)
}

// boot decides what the server runs next. The caller holds powerMutex.
func (g *Guest) boot(prefersCD bool) {
	if !prefersCD && g.hasBootableDisk() {
		g.runs = installedSystem
		log.Printf("lab: guest %d boots its disk", g.Number)
		return
	}
	g.runs = liveSystem
	g.journalAtBoot = len(g.Journal())
	g.history.LiveBoots++
	if g.history.LiveBoots > 1 {
		log.Printf("lab: guest %d boots the image again", g.Number)
	}
}

// followEvents handles the resets and shutdowns that the guest initiates, until QEMU exits.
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
			g.handleReset()
		case message.Data.Guest && message.Event == "SHUTDOWN":
			g.locked(func() { g.runs = poweredOff })
		}
	}
}

func (g *Guest) handleReset() {
	g.powerMutex.Lock()
	// Firmware resets the machine too, before any system has logged a line.
	isReboot := g.runs == liveSystem && len(g.Journal()) > g.journalAtBoot
	askBMC := g.rebootsIntoCD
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

// AwaitInstalled waits until the server runs from its disk.
// It fails if the reboot hangs, or a second install begins.
func (g *Guest) AwaitInstalled() error {
	var failure error
	lastHealthy := time.Now()
	err := poll(g.lab.ctx, fmt.Sprintf("guest %d to boot its disk", g.Number), func() bool {
		history := g.History()
		if history.Resets >= strings.Count(g.Journal(), "installer: asked for the reboot") {
			lastHealthy = time.Now()
		}
		switch {
		case history.InstallsBegun > 1:
			failure = fmt.Errorf("guest %d began a second install: %+v", g.Number, history)
		case g.running() == installedSystem:
			return true
		case time.Since(lastHealthy) > rebootTimeout:
			failure = fmt.Errorf("guest %d did not reset within %s of the stage Rebooting: %+v",
				g.Number, rebootTimeout, history)
		}
		return failure != nil
	})
	return errors.Join(err, failure)
}
