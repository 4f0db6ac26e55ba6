//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A guest's writes go to a temporary file, which is removed when QEMU exits.
const blankDisk = "driver=null-co,size=120G,read-zeroes=on,snapshot=on"

// The disks of a Machine that HasDiskFiles. The serial number of each is its name and the machine's number.
const (
	FirstDisk  = "first"
	SecondDisk = "second"
	// UnlistedDisk and USBDisk are small, and no BMC lists them.
	UnlistedDisk = "unlisted"
	USBDisk      = "usb"
)

// DiskFile returns the path of a disk's sparse file.
func (g *Guest) DiskFile(name string) string { return filepath.Join(g.dir, name+".raw") }

func (g *Guest) makeDiskFiles() (err error) {
	if !g.HasDiskFiles {
		return nil
	}
	for name, size := range map[string]int64{FirstDisk: 120 << 30, SecondDisk: 120 << 30, UnlistedDisk: 64 << 20, USBDisk: 64 << 20} {
		err = errors.Join(err, os.WriteFile(g.DiskFile(name), nil, 0o600), os.Truncate(g.DiskFile(name), size))
	}
	return err
}

func (g *Guest) diskArguments() (arguments []string) {
	add := func(name, device string) {
		source := blankDisk
		if g.HasDiskFiles {
			source = "format=raw,file=" + g.DiskFile(name)
		}
		arguments = append(arguments, "-drive", "if=none,id="+name+","+source,
			"-device", fmt.Sprintf("%s,drive=%s,serial=%[2]s%d", device, name, g.Number))
	}
	add(FirstDisk, "ide-hd,bus=ide.0,bootindex=1")
	add(SecondDisk, "ide-hd,bus=ide.1")
	if g.HasDiskFiles {
		arguments = append(arguments, strings.Fields("-device qemu-xhci,id=usb")...)
		add(UnlistedDisk, "ide-hd,bus=ide.3")
		add(USBDisk, "usb-storage,bus=usb.0")
	}
	return arguments
}
