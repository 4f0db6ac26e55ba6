//go:build lab && linux

package lab_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bareboot/bareboot/hack/lab"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

const blueStoreLabel = "bluestore block device\n"

// useDisks stacks real volumes on both disks, with BlueStore's labels in a logical volume and in a partition.
const useDisks = `set -ex
disk() { readlink -f /dev/disk/by-id/*_"$1"; }
label() { for at in "${@:2}"; do echo 'bluestore block device' | dd of="$1" bs=1G seek="$at" conv=notrunc,fsync status=none; done; }
a=$(disk first1) b=$(disk second1) unlisted=$(disk unlisted1) usb=$(disk usb1-0:0)
sgdisk --new=1:0:+200M --new=2:0:+200M --new=3:0:0 "$a"
sgdisk --new=1:0:+200M --new=2:0:+20G --new=3:0:+200M "$b"
udevadm settle
mdadm --create /dev/md0 --run --assume-clean --level=1 --metadata=1.0 --raid-devices=2 "${a}1" "${b}1"
vgcreate ceph /dev/md0 "${b}2"
lvcreate --yes --name osd --size 12G ceph
lvcreate --yes --name dormant --size 2G ceph
label /dev/ceph/osd 0 1 10
label /dev/ceph/dormant 0 1
lvchange --setactivationskip y ceph/dormant
label "${a}3" 0 1 10 100
echo secret | cryptsetup luksFormat --batch-mode --pbkdf pbkdf2 --pbkdf-force-iterations 1000 "${a}2" -
mkswap "${b}3"
vgcreate precious "$unlisted"
lvcreate --yes --name data --size 32M precious
label /dev/precious/data 0
mkswap "$usb"
sync
`

// signsOfUse returns the signatures in all that was ever written to a disk.
func (s scene) signsOfUse(path string) (found []string) {
	file, err := os.Open(path)
	s.must(err)
	defer file.Close()
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		end, err = file.Seek(start, unix.SEEK_HOLE)
		s.must(err)
		data, err := io.ReadAll(io.NewSectionReader(file, start, end-start))
		s.must(err)
		for _, sign := range []string{blueStoreLabel, "LABELONE", "LUKS\xba\xbe", "SKUL\xba\xbe", "\xfc\x4e\x2b\xa9", "EFI PART", "SWAPSPACE2"} {
			if at := bytes.Index(data, []byte(sign)); at >= 0 {
				found = append(found, fmt.Sprintf("%q at %d", sign, start+int64(at)))
			}
		}
	}
	return found
}

func (s scene) isBlank(guest *lab.Guest, names ...string) {
	s.t.Helper()
	for _, name := range names {
		output, err := exec.Command("wipefs", guest.DiskFile(name)).CombinedOutput()
		s.must(err)
		if signs := s.signsOfUse(guest.DiskFile(name)); len(signs)+len(output) > 0 {
			s.t.Errorf("the disk %s of guest %d still has %v %s", name, guest.Number, signs, output)
		}
	}
}

func (s scene) checksums(guest *lab.Guest, names ...string) (sums string) {
	for _, name := range names {
		data, err := os.ReadFile(guest.DiskFile(name))
		s.must(err)
		sums += fmt.Sprintf("%x ", sha256.Sum256(data))
	}
	return sums
}

func (s scene) isOffAndEmpty(controller *bmctest.BMC) {
	s.t.Helper()
	if state := controller.State(); state.Power != "Off" || len(state.Images) > 0 || state.Override == "Cd" {
		s.t.Errorf("the BMC's final state is %+v", state)
	}
}

// The other two masters never come, so the first stays in its live system.
func TestWipeClearsTheListedDisksAndNoOther(t *testing.T) {
	inLab(t, "three-node", lab.Options{}, func(s scene) {
		guest, controller := s.addWithBMC(lab.Machine{Number: 1, Ports: 2, VLAN: 100, UEFI: true, HasDiskFiles: true})
		s.must(s.Edit("agent-config.yaml", func(config lab.Object) { delete(hostsOf(config)[0], "rootDeviceHints") }))
		server := s.inBackground("agent", "serve")
		server.await(".iso")
		s.bareboot("agent", "boot", "--yes", "master-0")
		s.await(guest, "Host master-0")
		s.ssh(rendezvous, "echo "+base64.StdEncoding.EncodeToString([]byte(useDisks))+" | base64 -d | sudo bash")
		if signs := s.signsOfUse(guest.DiskFile(lab.SecondDisk)); len(signs) < 9 {
			t.Fatalf("the second disk has only %v", signs)
		}
		before := s.checksums(guest, lab.UnlistedDisk, lab.USBDisk)

		s.must(s.Set("bareboot.yaml", lab.Object{"nodes": []lab.Object{{"hostname": "master-0", "wipeDisks": []lab.Object{{"serialNumber": "usb1"}}}}}))
		s.contains(s.fails(1, "agent", "destroy", "cluster", "--wipe", "--yes"),
			"master-0: wiped: serial first1, 128 GB", "master-0: wiped: serial second1", "it is removable, or on USB", "kept: serial unlisted1", "the identity is kept")
		s.isBlank(guest, lab.FirstDisk, lab.SecondDisk)
		s.isOffAndEmpty(controller)

		s.contains(s.bareboot("agent", "destroy", "cluster", "--wipe", "--yes", "--keep-disk", "usb1"), "ready for reuse", "The identity and auth/ are now in")
		s.isOffAndEmpty(controller)
		if after := s.checksums(guest, lab.UnlistedDisk, lab.USBDisk); after != before {
			t.Errorf("the kept disks changed from %s to %s", before, after)
		}
	})
}

// labelAsBlueStore makes a partition at 1 GiB and a bit, and labels that.
func (s scene) labelAsBlueStore(guest *lab.Guest, name string) {
	const start = 1100 << 20
	s.must(exec.Command("sgdisk", "--new=1:1100M:0", guest.DiskFile(name)).Run())
	file, err := os.OpenFile(guest.DiskFile(name), os.O_WRONLY, 0)
	s.must(err)
	defer file.Close()
	for _, gibibytes := range []int64{0, 1, 10, 100} {
		_, err := file.WriteAt([]byte(blueStoreLabel), start+gibibytes<<30)
		s.must(err)
	}
}
