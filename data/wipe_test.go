//go:build linux

package data_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

type device = map[string]any

// disk has the serial number of its name in capitals, and 100 GB.
func disk(name string, fields device, children ...device) device {
	d := device{"kname": name, "type": "disk", "size": 100e9, "serial": strings.ToUpper(name), "tran": "sata", "children": children}
	maps.Copy(d, fields)
	return d
}

func on(kind, name string, fields device, children ...device) device {
	d := disk(name, fields, children...)
	d["type"], d["serial"] = kind, nil
	return d
}

// wipingHost has these disks. Its LVM knows the physical volumes in $PVS, and its udev the links in $LINKS.
func wipingHost(t *testing.T, listed string, disks ...device) host {
	h := newHost(t)
	tree, _ := json.Marshal(device{"blockdevices": disks})
	h.write("/lsblk.json", string(tree))
	h.fake("lsblk", `case $1 in --nodeps) jq -r '.blockdevices[].kname' ;; *) cat ;; esac <"$ROOT/lsblk.json"`)
	h.fake("lvm", `printf '%b' "${PVS-}"`)
	h.fake("flock", `shift 3; "$@"`)
	h.fake("udevadm", `[[ ${3-} != /dev/sda ]] || echo "${LINKS-}"`)
	h.write("/etc/bareboot/wipe.json", fmt.Sprintf(`{"validFrom": %d, "expires": %d, "hosts": [{"macs": ["52:54:00:00:09:00"], "disks": [{"serial": "SDZ"}]},
		{"macs": ["52:54:00:00:01:01"], "disks": [%s]}]}`, time.Now().Unix()-3600, time.Now().Unix()+3600, listed))
	return h
}

func TestWhichDisksAreWiped(t *testing.T) {
	const sda, both = `{"serial": "SDA"}`, `{"serial": "SDA"}, {"serial": "SDB"}`
	pv, member := device{"fstype": "LVM2_member"}, device{"fstype": "linux_raid_member", "uuid": "u1"}
	for name, c := range map[string]struct {
		listed, variable, spared string
		files                    map[string]string
		disks                    []device
		wiped, says              string
	}{
		"only the listed":     {listed: sda, disks: []device{disk("sda", nil), disk("sdb", nil)}, wiped: "sda", says: "kept: serial SDB, 100 GB, sdb: it is not listed"},
		"a rounded size":      {listed: `{"serial": "sda", "bytes": 99000000000}`, disks: []device{disk("sda", nil)}, wiped: "sda"},
		"another size":        {listed: `{"serial": "SDA", "bytes": 200000000000}`, disks: []device{disk("sda", nil)}, says: "it was listed with 200 GB"},
		"a part of a serial":  {listed: `{"serial": "SD"}`, disks: []device{disk("sda", nil)}, says: "this host has no such disk"},
		"no serial at all":    {listed: `{"wwns": ["5000c500a1b2c3d4"]}`, disks: []device{disk("sda", device{"serial": nil})}, says: "no such disk"},
		"another host's":      {listed: `{"serial": "X", "optional": true}`, disks: []device{disk("sda", nil)}, says: "note\t0\t-\tnot on this host"},
		"a label's number":    {listed: `{"serial": "WX11"}`, disks: []device{disk("sda", device{"serial": "WD-WX11"})}, wiped: "sda"},
		"a volume by its WWN": {listed: `{"wwns": ["6d09"]}`, disks: []device{disk("sda", device{"wwn": "0x6D09", "tran": nil})}, wiped: "sda"},
		"a SAS drive": {
			listed: `{"serial": "S3Z9"}`, disks: []device{disk("sda", device{"serial": "5000c500a1b2c3d4", "tran": "sas"})},
			files: map[string]string{"/sys/block/sda/device/vpd_pg80": "\x00\x80\x00\x28  S3Z9\x00"}, wiped: "sda",
		},
		"kept under another name": {
			listed: `{"wwns": ["51"]}, {"serial": "SDA", "kept": true}`, disks: []device{disk("sda", device{"wwn": "0x51"})}, says: "you keep it",
		},
		"a kept one that is not found": {
			listed: `{"wwns": ["51"]}, {"serial": "SDB", "bytes": 100000000000}, {"serial": "X", "kept": true}`,
			disks:  []device{disk("sda", device{"wwn": "0x51"}), disk("sdb", nil)}, wiped: "sdb", says: "it may be the one that you keep",
		},
		"a kept system": {
			listed: sda, wiped: "sda", says: "PROBLEM: kept: serial SDB, 100 GB, sdb: it is not listed. It can still start CoreOS",
			disks: []device{disk("sda", nil), disk("sdb", nil, on("part", "sdb2", device{"label": "EFI-SYSTEM"}), on("part", "sdb3", device{"label": "boot"}))},
		},
		"twins":          {listed: sda, disks: []device{disk("sda", nil), disk("sdb", device{"serial": "SDA"})}, says: "another disk has its serial number"},
		"USB":            {listed: sda, disks: []device{disk("sda", device{"tran": "usb"})}, says: "on USB"},
		"removable":      {listed: sda, disks: []device{disk("sda", device{"rm": true})}, says: "removable"},
		"read-only":      {listed: sda, disks: []device{disk("sda", device{"ro": true})}, says: "read-only"},
		"a virtual CD":   {listed: sda, disks: []device{disk("sda", device{"type": "rom"})}, says: "no such disk"},
		"Fibre Channel":  {listed: sda, disks: []device{disk("sda", device{"tran": "fc"})}, says: "SAN"},
		"iSCSI by path":  {listed: sda, disks: []device{disk("sda", device{"tran": nil})}, variable: "LINKS=disk/by-path/ip-192.0.2.9:3260-iscsi-iqn.x-lun-0", says: "SAN"},
		"NVMe over TCP":  {listed: sda, disks: []device{disk("sda", device{"tran": "nvme"})}, files: map[string]string{"/sys/block/sda/device/nvme1/transport": "tcp\n"}, says: "SAN"},
		"NVMe on PCIe":   {listed: sda, disks: []device{disk("sda", device{"tran": "nvme"})}, files: map[string]string{"/sys/block/sda/device/transport": "pcie\n"}, wiped: "sda"},
		"multipath":      {listed: sda, disks: []device{disk("sda", nil, on("mpath", "dm-0", nil))}, says: "several paths"},
		"one WWN twice":  {listed: sda, disks: []device{disk("sda", device{"wwn": "0x51"}), disk("sdb", device{"wwn": "0x51"})}, says: "several paths"},
		"the live image": {listed: sda, disks: []device{disk("sda", nil, on("part", "sda1", device{"mountpoint": "/run/media/iso"}))}, says: "runs from it"},
		"the install's":  {listed: both, spared: "sda", disks: []device{disk("sda", nil), disk("sdb", nil)}, wiped: "sdb", says: "left to the installer"},
		"under the install's array": {
			listed: both, spared: "md126", disks: []device{disk("sda", nil, on("raid1", "md126", nil)), disk("sdb", nil, on("raid1", "md126", nil))},
		},
		"a whole group": {listed: both, variable: `PVS=/dev/sda g1\n/dev/sdb g1\n`, disks: []device{disk("sda", pv), disk("sdb", pv)}, wiped: "sda sdb"},
		"other groups":  {listed: sda, variable: `PVS=/dev/sda g1\n/dev/sdb g2\n`, disks: []device{disk("sda", pv), disk("sdb", pv)}, wiped: "sda"},
		"no groups":     {listed: sda, variable: `PVS=/dev/sda\n/dev/sdb\n`, disks: []device{disk("sda", pv), disk("sdb", pv)}, wiped: "sda"},
		"an inactive group that reaches a kept disk": {
			listed: sda, variable: `PVS=/dev/sda g1\n/dev/sdb1 g1\n`, disks: []device{disk("sda", pv), disk("sdb", nil, on("part", "sdb1", pv))},
			says: "shares a volume group or an array with serial SDB",
		},
		"LVM does not answer": {listed: sda, disks: []device{disk("sda", pv), disk("sdb", pv)}, says: "shares a volume group"},
		"by way of another": {
			listed: both, variable: `PVS=/dev/sda g1\n/dev/sdb1 g1\n`, says: "with serial SDB",
			disks: []device{disk("sda", pv), disk("sdb", nil, on("part", "sdb1", pv), on("part", "sdb2", member)), disk("sdc", member)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := wipingHost(t, c.listed, c.disks...)
			for path, text := range c.files {
				h.write(path, text)
			}
			output := h.run(`source "$LIB/wipe.sh"; decide "$(own_entry)" "$SPARED" && echo decided`, "SPARED="+c.spared, cmp.Or(c.variable, "PVS="))
			require.True(t, strings.HasSuffix(output, "decided"), output)
			var wiped []string
			for line := range strings.Lines(output) {
				if fields := strings.Split(line, "\t"); fields[0] == "wipe" {
					wiped = append(wiped, fields[2])
				}
			}
			assert.Equal(t, c.wiped, strings.Join(wiped, " "), output)
			assert.Contains(t, output, c.says)
		})
	}
}

func TestADeviceLosesItsSignaturesAndEveryLabel(t *testing.T) {
	const size, label = 101 << 30, "bluestore block device\n"
	h := newHost(t)
	require.NoError(t, os.Symlink(testenv.Program(t, "wipefs"), h.root+"/fake/wipefs"))
	h.fake("blockdev", `stat --format %s "$2"`)
	file, err := os.Create(h.root + "/disk")
	require.NoError(t, err)
	defer file.Close()
	labels := []int64{0, 8 << 20, 1 << 30, 10 << 30, 100 << 30, size - int64(len(label))}
	for _, offset := range append(labels, 2<<30) {
		_, err := file.WriteAt([]byte(label), offset)
		require.NoError(t, err)
	}
	const script = `source "$LIB/wipe.sh"; clear_device "$ROOT/disk" && echo cleared`

	// A controller may say that it has written, and not have.
	h.fake("dd", `[[ $* == *of=* ]] || PATH=${PATH#*fake:} dd "$@"`)
	assert.Regexp(t, "still has data at byte 0$", h.run(script))
	require.NoError(t, os.Remove(h.root+"/fake/dd"))

	assert.Equal(t, "cleared", h.run(script))
	read := func(offset int64) string {
		text := make([]byte, len(label))
		_, err := file.ReadAt(text, offset)
		require.NoError(t, err)
		return strings.Trim(string(text), "\x00")
	}
	for _, offset := range labels {
		assert.Empty(t, read(offset), offset)
	}
	assert.Equal(t, label, read(2<<30), "it is not sanitised")
	info, _ := file.Stat()
	assert.EqualValues(t, size, info.Size())
}

func TestTheWipeImageWorksOnlyOnItsHostsAndInTime(t *testing.T) {
	run := func(change func(host)) (status string, isTouched, isOff bool) {
		h := wipingHost(t, `{"serial": "SDA"}`, disk("sda", nil))
		h.fake("chronyc", "")
		h.fake("blockdev", "echo 0")
		for _, name := range []string{"wipefs", "dd", "umount", "swapoff"} {
			h.fake(name, "")
		}
		change(h)
		h.run("bareboot-wipe")
		calls := h.read("/calls")
		return h.run(`cat "$ROOT"/run/bareboot/status/*`), strings.Contains(calls, "wipefs --quiet --all /dev/sda"), strings.Contains(calls, "systemctl poweroff")
	}
	edit := func(filter string) func(host) {
		return func(h host) {
			h.write("/etc/bareboot/wipe.json", h.run(`jq "$FILTER" "$ROOT/etc/bareboot/wipe.json"`, "FILTER="+filter))
		}
	}
	status, isTouched, isOff := run(func(host) {})
	assert.Equal(t, "wiped: serial SDA, 100 GB, sda\nThe listed disks are ready for reuse", status)
	assert.True(t, isTouched && isOff)

	for filter, want := range map[string]string{
		"del(.hosts[1])": "not one of those to wipe", ".expires -= 7200": "has expired", ".validFrom += 7200": "clock is wrong",
		"del(.expires)": "has expired", `.hosts[1].disks[0].serial = "SDZ"`: "1 of the listed disks are not wiped",
		`.hosts[1].disks = [{serial: "SDZ", optional: true}]`: "nothing is wiped",
	} {
		status, isTouched, isOff := run(edit(filter))
		assert.Contains(t, status, want)
		assert.False(t, isTouched || isOff, filter)
	}
	status, _, isOff = run(func(h host) { h.fake("wipefs", "echo 'Device or resource busy' >&2; exit 1") })
	assert.Contains(t, status, "PROBLEM: not wiped: serial SDA, 100 GB, sda: Device or resource busy")
	assert.False(t, isOff, "the power tells of a success")
}

func TestAnInstallWipesItsDataDisksAndGoesOn(t *testing.T) {
	h := wipingHost(t, `{"serial": "SDA"}, {"serial": "SDB"}`, disk("sda", nil), disk("sdb", device{"tran": "fc"}))
	h.fake("coreos-installer", "")
	h.write("/sda", "")
	h.fake("addpart", "")
	for _, name := range []string{"sda/sda1", "sdb/sdb1"} {
		for file, text := range map[string]string{"partition": "1", "start": "2048", "size": "4096"} {
			h.write("/sys/block/"+name+"/"+file, text)
		}
	}
	h.run(`source "$LIB/wipe.sh"; note_partitions; bareboot-coreos-installer --version`)
	assert.NotContains(t, h.read("/calls"), "lsblk")
	output := h.run(`bareboot-coreos-installer install -i host.ign "$ROOT/sda"`)
	assert.Regexp(t, `^left to the installer: serial SDA.*\nPROBLEM: not wiped: serial SDB.*SAN\n`, output)
	assert.Contains(t, h.read("/calls"), "coreos-installer install -i host.ign")
	assert.Contains(t, h.read("/calls"), "addpart /dev/sdb 1 2048 4096")
	assert.NotContains(t, h.read("/calls"), "addpart /dev/sda")
}
