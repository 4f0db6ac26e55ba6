//go:build lab && linux

package lab_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
)

func (s scene) setOnHost(index int, key string, value any) {
	s.must(s.Edit("agent-config.yaml", func(config lab.Object) { hostsOf(config)[index][key] = value }))
}

// diskWith returns the device of a guest's disk.
func (s scene) diskWith(address, serial string) string {
	return strings.TrimSpace(s.ssh(address, "lsblk --noheadings --output PATH,SERIAL | awk '/"+serial+"/ { print $1 }'"))
}

// No BMC can tell that a device name is wrong, so this hint passes the preflight.
func TestQuickApplyRepairsADiskHint(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.setOnHost(0, "rootDeviceHints", lab.Object{"deviceName": "/dev/sdz"})
		guest, controller := s.addWithBMC(lab.Machine{Number: 1})
		install := s.inBackground("agent", "create", "cluster", "--yes")
		cluster := s.BecomeCluster(guest)
		install.await("powered on")
		s.await(guest, "no disk matches the root device hints")
		s.contains(s.bareboot("agent", "status"), "/dev/sdz", "first1", "second1", "`bareboot agent apply`")

		wanted := s.diskWith(rendezvous, "second1")
		s.setOnHost(0, "rootDeviceHints", lab.Object{"serialNumber": "second1"})
		s.contains(s.bareboot("agent", "apply", "--yes"), "deviceName: /dev/sdz -> serialNumber: second1", wanted, "Applied.")
		s.await(guest, "Host sno-0: role=master bootstrap=true disk="+wanted+"\n")
		s.must(errors.Join(<-cluster, install.Wait()))
		s.wasBootedOnceAndEjected(guest, controller)
		s.counts(guest.Journal(), "the database is up", 1)
	})
}

func TestAppliedValuesOutliveTheDatabase(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		const blocker = "openshift/fail-preparation-99-times.yaml"
		s.must(s.Set(blocker, configMap("")))
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.await(guest, "preparation failed 5 times")

		wanted := s.diskWith(rendezvous, "second1")
		s.setOnHost(0, "rootDeviceHints", lab.Object{"serialNumber": "second1"})
		s.setOnHost(0, "hostname", "renamed")
		s.must(s.Set("agent-config.yaml", lab.Object{"additionalNTPSources": []string{lab.Gateway}}))
		s.bareboot("agent", "apply", "--yes")
		s.await(guest, "The NTP sources are "+lab.Gateway, twice("preparation failed 5 times"))
		s.ssh(rendezvous, "sudo podman kill bareboot-database")
		s.await(guest, twice("Registered cluster sno"), twice("reported the inventory"))
		s.contains(s.bareboot("agent", "apply", "--yes"), "already has the values")

		s.must(os.Remove(filepath.Join(s.Assets(), blocker)))
		s.must(s.Set("openshift/refused.yaml", configMap("")))
		s.contains(s.fails(1, "agent", "apply", "--yes"), "told to refuse refused-0.yaml", "on hold")
		s.await(guest, "on hold: the changed files could not be registered")
		s.must(os.Rename(filepath.Join(s.Assets(), "openshift/refused.yaml"), filepath.Join(s.Assets(), "openshift/wanted.yaml")))
		s.bareboot("agent", "apply", "--yes")
		s.await(guest, `Installing 1 hosts, with the extra manifests \[wanted-0.yaml\]`,
			"Host renamed: role=master bootstrap=true disk="+wanted+"\n")
		if boots := guest.History().LiveBoots; boots != 1 {
			s.t.Errorf("the host booted %d times", boots)
		}
	})
}

// The wrong hint holds the install until the address is changed too.
func TestManyHostsOfWhichOneBootsAgain(t *testing.T) {
	inLab(t, "three-node", lab.Options{}, func(s scene) {
		const address = "192.168.111.32"
		s.setOnHost(2, "rootDeviceHints", lab.Object{"deviceName": "/dev/sdz"})
		var guests []*lab.Guest
		for number := 1; number <= 3; number++ {
			guest, _ := s.addWithBMC(lab.Machine{Number: number, Ports: 2, VLAN: 100})
			guests = append(guests, guest)
		}
		s.must(s.FreeAPIAddress())
		first := s.inBackground("agent", "create", "cluster", "--yes")
		first.await("powered on")
		for _, guest := range guests {
			s.await(guest, "reported the inventory")
		}

		s.setOnHost(2, "rootDeviceHints", lab.Object{"serialNumber": "second3"})
		path := filepath.Join(s.Assets(), "agent-config.yaml")
		text, err := os.ReadFile(path)
		s.must(errors.Join(err, os.WriteFile(path, []byte(strings.Replace(string(text), "192.168.111.22", address, 1)), 0o600)))
		s.contains(s.bareboot("agent", "apply", "--yes"), "192.168.111.22 -> "+address, "The install waits for master-2")
		s.await(guests[2], "this host's network, name or wipeDisks changed in the files")
		s.await(guests[0], "Host master-2 deregistered")

		// QEMU fails a read at once, whereas a BMC retries for a while.
		var second background
		s.must(guests[0].Frozen(func() {
			s.must(guests[1].Frozen(func() {
				s.must(first.Process.Kill())
				_ = first.Wait()
				second = s.inBackground("agent", "create", "cluster", "--yes")
				second.await("Resuming")
			}))
		}))
		cluster := s.BecomeCluster(guests[0])
		second.await("master-2: powered on")
		s.await(guests[2], "Addresses: "+address+"|"+twice("reported the inventory"))
		s.await(guests[0], "Host master-2: role=master bootstrap=false disk="+s.diskWith(address, "second3")+"\n")
		s.must(errors.Join(<-cluster, second.Wait()))
		for i, liveBoots := range []int{1, 1, 2} {
			s.wasInstalledOnce(guests[i], liveBoots)
		}
	})
}
