package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// diskLabel is all that an install writes. It has no boot signature, so the firmware skips the disk.
const diskLabel = "written by the fake installer"

// runStage simulates one stage of assisted-installer. The lab counts the lines that start with "installer:".
func runStage(next instruction, report func(stage, info string)) error {
	if next.Stage == starting {
		if err := startInstaller(next); err != nil {
			return err
		}
	}
	report(next.Stage, "")
	switch next.Stage {
	case writing:
		if err := callCoreOSInstaller(next); err != nil {
			return err
		}
		return writeDisk(next.Disk, report)
	case rebooting:
		return reboot(next.IsSingleNode)
	}
	return nil
}

func startInstaller(next instruction) error {
	output, err := exec.Command("podman", "create", "--quiet", "--authfile", "/root/.docker/config.json",
		"--network=host", "--name", "assisted-installer", next.InstallerImage).CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot create the installer container: %w: %s", err, output)
	}
	// The real one wipes the disk at this point.
	log.Print("installer: began")
	return formatOtherDisks(next.Disk)
}

// formatOtherDisks zeroes the first sector of each that looks bootable, as any with a partition table does.
func formatOtherDisks(target string) error {
	target, _ = filepath.EvalSymlinks(target)
	paths, _ := filepath.Glob("/dev/sd?")
	for _, path := range paths {
		disk, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			continue // a stick may be read-only
		}
		sector := make([]byte, 512)
		if _, err = disk.ReadAt(sector, 0); err == nil && path != target && string(sector[510:]) == "\x55\xaa" {
			_, err = disk.WriteAt(make([]byte, 512), 0)
		}
		if err := errors.Join(err, disk.Close()); err != nil {
			return err
		}
	}
	return nil
}

func writeDisk(path string, report func(stage, info string)) error {
	for _, percent := range []string{"25%", "50%", "75%"} {
		report(writing, percent)
		time.Sleep(500 * time.Millisecond)
	}
	device, err := os.OpenFile(path, os.O_WRONLY|os.O_SYNC, 0)
	if err != nil {
		return err
	}
	_, err = device.WriteString(diskLabel)
	if err := errors.Join(err, device.Close()); err != nil {
		return err
	}
	log.Print("installer: wrote the disk")
	report(writing, "100%")
	return nil
}

func isWritten(path string) bool {
	device, err := os.Open(path)
	if err != nil {
		return false
	}
	defer device.Close()
	start, _ := io.ReadAll(io.LimitReader(device, int64(len(diskLabel))))
	return string(start) == diskLabel
}

func reboot(isSingleNode bool) error {
	when := "+1"
	if isSingleNode {
		when = "now"
	}
	log.Print("installer: asked for the reboot")
	// A real host may have nothing of its root in memory, so the shutdown must read the medium.
	if err := os.WriteFile("/proc/sys/vm/drop_caches", []byte("3"), 0); err != nil {
		return err
	}
	output, err := exec.Command("shutdown", "-r", when).CombinedOutput()
	if err != nil {
		return fmt.Errorf("shutdown: %w: %s", err, output)
	}
	return nil
}
