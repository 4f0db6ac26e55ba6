package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// callCoreOSInstaller runs it as assisted-installer does: on the host, by the standard PATH of a container,
// with the arguments that the service gives a cluster with or without a static network.
func callCoreOSInstaller(next instruction) error {
	// The fake OS has none, so this program plays it, from the last directory of PATH.
	const directory = "/run/standin"
	self, err := os.Executable()
	err = errors.Join(err, os.RemoveAll(directory), os.Mkdir(directory, 0o755), os.Symlink(self, directory+"/coreos-installer"))
	if err != nil {
		return err
	}
	network := []string{"--copy-network"}
	if !next.CopyNetwork {
		network = nil
		for _, each := range listNICs() {
			if len(each.IPv4) > 0 {
				network = append(network, "--append-karg", "ip="+each.Name+":dhcp")
			}
		}
	}
	var own []string
	_ = json.Unmarshal([]byte(next.InstallerArgs), &own) // most hosts have none
	command := exec.Command("nsenter", slices.Concat(
		strings.Fields("--target 1 --mount --ipc --pid -- coreos-installer install --insecure -i /opt/install-dir/host.ign"),
		own, network, []string{next.Disk})...)
	command.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" + directory}
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("coreos-installer: %w", err)
	}
	return nil
}

// runCoreOSInstaller logs its arguments, and each profile that it would copy.
func runCoreOSInstaller() error {
	log.Printf("called with: %s", strings.Join(os.Args[1:], " "))
	if !slices.Contains(os.Args, "--copy-network") {
		return nil
	}
	profiles, _ := filepath.Glob("/etc/NetworkManager/system-connections/*")
	for _, path := range profiles {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		log.Printf("would copy %s: %s", filepath.Base(path), strings.Join(strings.Fields(string(text)), " "))
	}
	return nil
}
