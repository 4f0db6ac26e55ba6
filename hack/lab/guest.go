//go:build linux

package lab

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const qemu = "qemu-system-x86_64"

// Machine describes a server. Its MACs are 52:54:00:00:<Number>:<port>, as in the examples.
type Machine struct {
	Number int
	// Ports is the number of network ports, at least 1.
	Ports int
	// VLAN, if set, is the only one that its switch ports carry.
	VLAN uint16
	UEFI bool
	// HasDiskFiles keeps its disks in files, and adds two small ones.
	HasDiskFiles bool
	// Stick is the path of an image to plug in as a USB disk.
	Stick string
	// Script is the URL of an iPXE script for its first port to boot.
	Script string
}

// MAC returns the address of a port.
func (m Machine) MAC(port int) string { return fmt.Sprintf("52:54:00:00:%02x:%02x", m.Number, port) }

// Guest is a server, with two disks and a CD drive.
type Guest struct {
	Machine
	// BMC is the host:port of its BMC, if it has one.
	BMC string
	lab *Lab
	dir string

	mutex   sync.Mutex
	replies *json.Decoder
	monitor net.Conn
	power
}

// Add adds a server, powered off.
func (l *Lab) Add(m Machine) (*Guest, error) {
	m.Ports = max(m.Ports, 1)
	g := &Guest{Machine: m, lab: l, dir: filepath.Join(l.Dir, fmt.Sprint("guest-", m.Number))}
	if err := errors.Join(os.Mkdir(g.dir, 0o755), g.makeConsole(), g.makeDiskFiles()); err != nil {
		return nil, err
	}
	if m.Script != "" {
		if err := l.setBootScript(m.Script); err != nil {
			return nil, err
		}
	}
	command := exec.CommandContext(l.ctx, qemu, g.arguments()...)
	command.Dir = g.dir
	command.Stderr = os.Stderr
	for port := range m.Ports {
		socket, err := newSwitchPort(fmt.Sprintf("guest%d-%d", m.Number, port), m.VLAN)
		if err != nil {
			return nil, err
		}
		command.ExtraFiles = append(command.ExtraFiles, socket)
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	events, eventsErr := g.connect("events")
	monitor, err := g.connect("qmp")
	if err := errors.Join(eventsErr, err); err != nil {
		return nil, err
	}
	g.monitor, g.replies = monitor, json.NewDecoder(monitor)
	l.guests = append(l.guests, g)
	go g.followEvents(events)
	return g, g.qmp("qmp_capabilities", Object{}, nil)
}

func (g *Guest) connect(socket string) (connection net.Conn, err error) {
	err = poll(g.lab.ctx, "QEMU", func() bool {
		connection, _ = net.Dial("unix", filepath.Join(g.dir, socket))
		return connection != nil
	})
	return connection, err
}

func (g *Guest) arguments() []string {
	cpu := "qemu64" // the fastest under emulation, but too old for RHCOS
	if g.lab.accelerator == "kvm" || g.lab.BaseISO != basePath() || g.lab.Release != "" {
		cpu = "max"
	}
	arguments := strings.Fields(fmt.Sprintf(`-machine q35 -accel %s -cpu %s -smp %d -m %d -uuid 00000000-0000-4000-8000-%012d
		-nodefaults -display none -S -no-shutdown -qmp unix:qmp,server=on,wait=off -qmp unix:events,server=on,wait=off
		-device virtio-rng-pci -serial pipe:console -serial file:journal.log
		-drive if=none,id=medium,media=cdrom,readonly=on -device ide-cd,bus=ide.2,id=cd,drive=medium,bootindex=2
		-device virtio-scsi-pci -drive if=none,id=medium2,media=cdrom,readonly=on -device scsi-cd,id=cd2,drive=medium2`,
		g.lab.accelerator, cpu, cmp.Or(g.lab.CPUs, 1), cmp.Or(g.lab.MemoryMiB, 1280), g.Number))
	arguments = append(arguments, g.diskArguments()...)
	for port := range g.Ports {
		nic := fmt.Sprintf("virtio-net-pci,netdev=port%d,mac=%s,romfile=", port, g.MAC(port))
		if g.Script != "" && port == 0 {
			nic = strings.TrimSuffix(nic, "romfile=") + "bootindex=3"
		}
		arguments = append(arguments, "-netdev", fmt.Sprintf("socket,id=port%d,fd=%d", port, 3+port), "-device", nic)
	}
	if g.UEFI {
		arguments = append(arguments, "-bios", "/usr/share/ovmf/OVMF.fd")
	}
	if g.Stick != "" { // SeaBIOS tries only the first disk
		arguments = append(arguments, "-device", "qemu-xhci",
			"-drive", "if=none,id=stick,format=raw,readonly=on,file="+g.Stick,
			"-device", "usb-storage,drive=stick,bootindex=0")
	}
	return arguments
}

func (g *Guest) qmp(command string, arguments Object, result any) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if err := json.NewEncoder(g.monitor).Encode(Object{"execute": command, "arguments": arguments}); err != nil {
		return err
	}
	for {
		var reply struct {
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := g.replies.Decode(&reply); {
		case err != nil:
			return err
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", command, reply.Error.Desc)
		case reply.Return != nil && result != nil:
			return json.Unmarshal(reply.Return, result)
		case reply.Return != nil:
			return nil
		}
	}
}

// Insert puts a file, or an image at an HTTP URL, in the CD drive.
func (g *Guest) Insert(image string) error {
	if err := g.insert("cd", image); err != nil {
		return err
	}
	g.locked(func() { g.hasMedium = true })
	return nil
}

// InsertSecond puts a file in a drive that the server does not boot from.
func (g *Guest) InsertSecond(image string) error { return g.insert("cd2", image) }

func (g *Guest) insert(drive, image string) error {
	return g.qmp("blockdev-change-medium", Object{"id": drive, "filename": image, "format": "raw"}, nil)
}

// Frozen runs a function while the server is paused.
func (g *Guest) Frozen(meanwhile func()) error {
	err := g.qmp("stop", Object{}, nil)
	meanwhile()
	return errors.Join(err, g.qmp("cont", Object{}, nil))
}

// Journal returns the fake OS's journal so far.
func (g *Guest) Journal() string { return g.log("journal.log") }

// Console returns what the serial console has shown so far.
func (g *Guest) Console() string { return g.log("console.log") }

func (g *Guest) log(name string) string {
	text, _ := os.ReadFile(filepath.Join(g.dir, name))
	return strings.ReplaceAll(string(text), "\r", "")
}

// Await returns the first match of a pattern in the journal or on the console, once there is one.
func (g *Guest) Await(pattern string) (match string, err error) {
	expression := regexp.MustCompile(pattern)
	err = poll(g.lab.ctx, fmt.Sprintf("%q on guest %d", pattern, g.Number), func() bool {
		match = expression.FindString(g.Journal() + g.Console())
		return match != ""
	})
	return match, err
}

// AwaitOnConsole waits until the console shows a text.
func (g *Guest) AwaitOnConsole(text string) error { return g.AwaitOnConsoleAfter(0, text) }

// AwaitOnConsoleAfter waits until the console shows a text, past an offset in Console.
func (g *Guest) AwaitOnConsoleAfter(offset int, text string) error {
	return poll(g.lab.ctx, fmt.Sprintf("%q on the console of guest %d", text, g.Number), func() bool {
		return strings.Contains(g.Console()[offset:], text)
	})
}

// SSH runs a command as core on the host with that address.
func (l *Lab) SSH(address, command string) (string, error) {
	client, err := ssh.Dial("tcp", net.JoinHostPort(address, "22"), &ssh.ClientConfig{
		User:            "core",
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(l.sshKey)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		Timeout:         time.Minute,
	})
	if err != nil {
		return "", err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	output, err := session.CombinedOutput(command)
	return string(output), err
}
