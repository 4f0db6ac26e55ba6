//go:build lab && linux

package lab_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

const (
	enter  = "\r"
	escape = "\x1b"
	down   = "\x1b[B"
)

// answer waits until the console shows a text that it had not shown before the last answer, and then presses keys.
type answer func(prompt string, keys ...string)

// logIn logs in at the serial console with the password that the screen names.
func (s scene) logIn(guest *lab.Guest) answer {
	password, err := os.ReadFile(filepath.Join(s.Assets(), assetdir.PasswordFile))
	s.must(err)
	seen := 0
	answer := func(prompt string, keys ...string) {
		s.t.Helper()
		s.must(guest.AwaitOnConsoleAfter(seen, prompt))
		seen = len(guest.Console())
		s.must(guest.Type(keys...))
	}
	answer("login:", "core", enter)
	answer("Password:", string(password), enter)
	return answer
}

func TestAWrongGatewayIsRepairedAtTheConsole(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		// The lab's network is flat, so only a DNS server beyond it makes the gateway matter.
		const dns, wrong = "10.0.0.53", "192.168.111.254"
		s.must(exec.Command("ip", "address", "add", dns+"/32", "dev", "lo").Run())
		s.must(s.Edit("agent-config.yaml", func(config lab.Object) {
			network := hostsOf(config)[0]["networkConfig"].(lab.Object)
			network["dns-resolver"] = lab.Object{"config": lab.Object{"server": []string{dns}}}
			network["routes"].(lab.Object)["config"].([]any)[0].(lab.Object)["next-hop-address"] = wrong
		}))
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.must(guest.AwaitOnConsole("PROBLEM: the gateway " + wrong + " does not answer"))
		s.must(guest.AwaitOnConsole("log in as core and run bareboot-repair"))
		if output := s.ssh(rendezvous, "echo quiet"); output != "quiet\n" {
			t.Errorf("a command over SSH printed %q", output)
		}

		answer := s.logIn(guest)
		answer("Open nmtui now?", enter)
		answer("Edit a connection", enter)
		answer("<Delete>", enter)
		answer("Gateway", slices.Concat(
			slices.Repeat([]string{down}, 9), []string{lab.Gateway}, slices.Repeat([]string{down}, 25), []string{enter})...)
		answer("<Back>", escape)
		answer("Edit a connection", escape)
		answer("$ ", "sudo systemctl restart bareboot-network", enter)
		s.contains(guest.Console(), "The network works, and the install goes on by itself.")

		s.await(guest, "Keeping the profiles that were changed on this host", "Pulled the release image", "installer: wrote the disk")
		copied := s.copiedProfiles(guest)
		s.contains(copied, "192.168.111.20/24,"+lab.Gateway+" ")
		s.counts(copied, wrong, 0)
		s.counts(guest.Journal(), "Hostname set to sno-0", 1)
	})
}

// The service would not copy this host's profiles, which NetworkManager generated in /run.
func TestAHostWithoutItsLeaseIsRepairedAtTheConsole(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.must(s.Edit("agent-config.yaml", func(config lab.Object) { delete(hostsOf(config)[0], "networkConfig") }))
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.must(guest.AwaitOnConsole("PROBLEM: this host has no address"))

		answer := s.logIn(guest)
		answer("Open nmtui now?", "n", enter)
		answer("$ ", "sudo nmcli connection modify 'Wired connection 1' ipv4.method manual", " ipv4.addresses "+rendezvous+"/24",
			" ipv4.gateway "+lab.Gateway+" ipv4.dns "+lab.Gateway, enter)

		s.await(guest, "Activating Wired connection 1", "The network works", "This is the rendezvous host", "installer: wrote the disk")
		s.contains(s.copiedProfiles(guest), rendezvous+"/24,"+lab.Gateway+" ")
		s.counts(guest.Journal(), ":dhcp", 0)
	})
}

// copiedProfiles returns what coreos-installer would give the installed node.
func (s scene) copiedProfiles(guest *lab.Guest) string {
	s.await(guest, "fake coreos-installer: called with: .*--copy-network")
	lines := strings.Split(guest.Journal(), "\n")
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, "would copy") }), "\n")
}
