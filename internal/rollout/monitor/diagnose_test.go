package monitor

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// change rewrites the install's record, as `agent apply` does.
func (i *installation) change(edit func(*assetdir.Install)) {
	require.NoError(i.t, assetdir.Update(i.t.Context(), i.Dir, func(state *assetdir.State) error {
		edit(&state.Install)
		return nil
	}))
}

func (i *installation) hint(host assetdir.HostID, hints config.RootDeviceHints) {
	i.change(func(install *assetdir.Install) {
		install.DiskHints = map[string]config.RootDeviceHints{host.MACs[0]: hints}
	})
}

// blame returns all that a report says is wrong.
func blame(report status.Report) (all []string) {
	for _, problem := range report.Problems {
		all = append(all, problem.ID)
	}
	for _, host := range report.Hosts {
		for _, problem := range host.Problems {
			all = append(all, host.Name+" "+problem.ID)
		}
	}
	return all
}

func TestAWrongHintIsNamedUntilItIsCorrected(t *testing.T) {
	i := newInstallation(t, master)
	host := seen(master, "known", "")
	host.Disks = []assistedtest.Disk{{Name: "sdc", Serial: "USB", Unfit: "Disk is too small."}, {Name: "sda", Serial: "S1"}}
	i.service.ShowCluster(assistedtest.Cluster{ID: "one", Status: "ready", Info: "Cluster ready to be installed", Hosts: []assistedtest.Host{host}})
	i.hint(master, config.RootDeviceHints{SerialNumber: "S9"})
	report := i.report()
	assert.Equal(t, "The install cannot start: the disk hints fit no disk of master-0", report.Info)
	require.Equal(t, []string{"master-0 disk-hint"}, blame(report))
	assert.Equal(t, `No disk matches its rootDeviceHints (serialNumber S9). The host has:
  /dev/sda (240 GB SSD, serialNumber S1)
  /dev/sdc (240 GB SSD, serialNumber USB), not eligible: Disk is too small
To repair: correct the hint, and run `+"`bareboot agent apply`", report.Hosts[0].Problems[0].String())

	i.clock.advance(time.Hour)
	require.NoError(t, os.Rename(i.Dir, i.Dir+".moved"))
	assert.Equal(t, []string{"master-0 disk-hint"}, blame(i.report()), "an unreadable directory changes nothing")
	require.NoError(t, os.Rename(i.Dir+".moved", i.Dir))

	i.hint(master, config.RootDeviceHints{SerialNumber: "S1"})
	report = i.report()
	assert.Empty(t, blame(report), "the hour was not the rendezvous host's")
	assert.Contains(t, report.Info, "Waiting for the rendezvous host to ask")

	i.change(func(install *assetdir.Install) { install.HostCount, install.Hosts = 2, append(install.Hosts, worker) })
	assert.Equal(t, "master-0=known worker-0=missing", hostStatuses(i.report()))
	i.change(func(install *assetdir.Install) {
		*install = assetdir.Install{RendezvousIP: netip.MustParseAddr("127.0.0.9")}
	})
	assert.Equal(t, "master-0=known worker-0=missing", hostStatuses(i.report()), "that is another service's record")
}

func TestDiskProblemsSayWhatWouldMatch(t *testing.T) {
	inventory := assisted.Host{InventoryJSON: `{"disks": [
		{"path": "/dev/sr0", "drive_type": "ODD", "installation_eligibility": {"not_eligible_reasons": ["Drive type is ODD"]}},
		{"path": "/dev/sda", "by_path": "/dev/disk/by-path/ata-1.0", "by_id": "/dev/disk/by-id/wwn-0x5a", "wwn": "0x5a", "serial": "AB1",
		 "model": "PERC_H730", "vendor": "DELL", "hctl": "0:2:0:0", "installation_eligibility": {"eligible": true}},
		{"path": "/dev/sdb", "serial": "USB", "installation_eligibility": {"not_eligible_reasons": ["Disk is removable"]}}]}`}.Inventory()
	for want, hints := range map[string]config.RootDeviceHints{
		"but serialNumber AB1 would":                       {SerialNumber: "ab1"},
		"but wwn 0x5a would":                               {WWN: "5A"},
		"but model PERC_H730 would":                        {Model: "PERC H730"},
		"ata-1), but deviceName /dev/disk/by-path/ata-1.0": {DeviceName: "/dev/disk/by-path/ata-1"},
		"0x5a), but deviceName /dev/disk/by-path/ata-1.0":  {DeviceName: "/dev/disk/by-id/wwn-0x5a"},
		"), hctl 0:2:0:0, vendor DELL":                     {HCTL: "0:0:0:0", Vendor: "HP"},
		"(minSizeGigabytes 4000000, rotational true). ":    {MinSizeGigabytes: 4000000, Rotational: new(true)},
		"match no disk that is eligible. The host has:\n  /dev/sdb (0 GB, serialNumber USB), not eligible: Disk is removable": {SerialNumber: "USB"},
	} {
		problems := diskProblems(inventory, hints)
		require.Len(t, problems, 1, want)
		assert.Contains(t, problems[0].Message, want)
		assert.NotContains(t, problems[0].Message, "sr0")
	}
	assert.Empty(t, diskProblems(assisted.Inventory{}, config.RootDeviceHints{WWN: "x"}), "the host has not reported its disks")

	inventory.Disks = append(inventory.Disks, make([]assisted.Disk, 100)...)
	assert.Contains(t, listDisks(inventory, config.RootDeviceHints{}), "and 90 more")
}

func TestAnUnknownHostIsMatchedToAMissingOne(t *testing.T) {
	const far, farther = "b4:96:91:11:22:33", "0c:42:a1:77:88:99"
	a, b := hostID("a", "", "52:54:00:00:1a:10", "127.0.2.21"), hostID("b", "", "52:54:00:00:2b:ff", "")
	type hosts = []assistedtest.Host
	for name, c := range map[string]struct {
		reported hosts
		spare    int
		// want has a part of the message about each unknown host that is blamed.
		want []string
	}{
		"serial":         {hosts{{Name: "x", MAC: far, Serial: "sn-b"}}, 0, []string{"probably b: it has the serial number SN-B"}},
		"address":        {hosts{{Name: "x", MAC: far, Address: "127.0.2.21/24"}}, 1, []string{"probably a: it has that host's address"}},
		"name":           {hosts{{Name: "B.example.com", MAC: far}}, 1, []string{"probably b: it has that host's name"}},
		"a digit":        {hosts{{Name: "x", MAC: "52:54:00:00:1a:70"}}, 0, []string{"probably a: its MAC 52:54:00:00:1a:70 is nearly"}},
		"swapped digits": {hosts{{Name: "x", MAC: "52:54:00:00:b2:ff"}}, 0, []string{"probably b: its MAC"}},
		"the next port":  {hosts{{Name: "x", MAC: "52:54:00:00:2c:01"}}, 0, []string{"probably b: its MAC"}},
		"the last one":   {hosts{{Name: "a", MAC: a.MACs[0]}, {Name: "x", MAC: far}}, 0, []string{"probably b: that is the only host"}},
		"by elimination": {hosts{{Name: "x", MAC: far}, {Name: "a", MAC: farther}}, 0, []string{"probably a:", "probably b:"}},
		"no evidence":    {hosts{{Name: "x", MAC: far}, {Name: "y", MAC: farther}}, 0, []string{"33); if it is not", "99); if it is not"}},
		"serial first":   {hosts{{Name: "a", MAC: far, Serial: "SN-B"}}, 0, []string{"probably b:"}},
		"an unlisted worker, while a host is slow": {hosts{{Name: "a", MAC: a.MACs[0]}, {Name: "x", MAC: "52:54:00:00:2b:fe"}}, 1, nil},
		"more unknown hosts than unlisted ones": {
			hosts{{Name: "a", MAC: a.MACs[0]}, {Name: "x", MAC: "52:54:00:00:2b:fe"}, {Name: "y", MAC: far}}, 1, []string{"probably b: its MAC"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			i := newInstallation(t, a, b)
			i.change(func(install *assetdir.Install) { install.HostCount += c.spare })
			i.State.Rollout.Records = map[string]assetdir.Record{"b": {Host: b, Serial: "SN-B"}}
			i.service.Show("one", "ready", c.reported...)
			report := i.report()
			var said []string
			for _, host := range report.Hosts {
				for _, problem := range host.Problems {
					said = append(said, problem.String())
				}
			}
			require.Len(t, said, len(c.want))
			for n, want := range c.want {
				assert.Contains(t, said[n], want)
				assert.Contains(t, said[n], "`bareboot agent apply`")
			}
			assert.NotContains(t, report.Info, "ask for the install")
		})
	}
}

func TestAHealthyStartBlamesNobody(t *testing.T) {
	i := newInstallation(t, master, worker)
	first, second := seen(master, "pending-for-input", ""), seen(worker, "insufficient", "")
	first.Failing = map[string]string{"machine-cidr-defined": "Undefined", "belongs-to-majority-group": "No connectivity", "ntp-synced": "No"}
	second.Role, second.HasNoLookups = "master", true
	second.Failing = map[string]string{"has-memory-for-role": "Too little", "api-domain-name-resolved-correctly": "Error while evaluating"}
	cluster := assistedtest.Cluster{ID: "one", Status: "pending-for-input", Hosts: []assistedtest.Host{first, second}, Failing: map[string]string{
		"machine-cidr-defined": "Undefined", "sufficient-masters-count": "Too many",
		"api-vips-valid": "api vips <192.0.2.5> are not verified yet.;api vips <2001:db8::5> are not verified yet.",
	}}
	i.service.ShowCluster(cluster)
	report := i.report()
	assert.Empty(t, blame(report))
	assert.Equal(t, "The service is still checking it", report.Hosts[1].Info)

	i.clock.advance(checkTime)
	report = i.report()
	assert.Len(t, blame(report), 8, "they have not cleared")
	assert.Equal(t, "the service waits for a host in the machine network to look for it", report.Problems[0].Remedy)

	cluster.Hosts[1].Age = time.Second // it registers again
	i.service.ShowCluster(cluster)
	assert.Len(t, blame(i.report()), 8, "none of them has passed")

	// A new command has only the service's own times.
	for age, count := range map[time.Duration]int{time.Minute: 0, time.Hour: 8} {
		cluster.Hosts[0].Age, cluster.Hosts[1].Age = age, age
		i.service.ShowCluster(cluster)
		i.settling = settling{}
		assert.Len(t, blame(i.report()), count, age)
	}
}

func TestLastingFailuresAreReportedAtOnce(t *testing.T) {
	i := newInstallation(t, master)
	host := seen(master, "insufficient", "")
	host.Disks = []assistedtest.Disk{{Name: "sda", Unfit: "Disk is too small"}}
	host.Failing = map[string]string{
		"api-domain-name-resolved-correctly": "Couldn't resolve", "has-memory-for-role": "Too little", "has-min-valid-disks": "No disks.",
	}
	i.service.ShowCluster(assistedtest.Cluster{ID: "one", Status: "insufficient", Hosts: []assistedtest.Host{host}, Failing: map[string]string{
		"api-vips-valid": "api vips <192.0.2.5> is already in use;api vips <2001:db8::5> are not verified yet.",
	}})
	report := i.report()
	require.Len(t, blame(report), 4)
	assert.Contains(t, report.Problems[0].Remedy, "`bareboot agent apply`")
	assert.Contains(t, report.Hosts[0].Problems[2].Message, "/dev/sda (240 GB SSD), not eligible: Disk is too small")
}

func TestTheRecordedStagesBlameOnlyWhatWasProvoked(t *testing.T) {
	var hosts []assetdir.HostID
	for n := range 3 {
		hosts = append(hosts, hostID(fmt.Sprint("master-", n), "master", fmt.Sprint("52:54:00:00:00:1", n), ""))
	}
	i := newInstallation(t, hosts...)
	require.NoError(t, i.service.Close())
	service := assistedtest.Start(t, i.State.Install.RendezvousIP.String(), i.State.Identity.Tokens.Watcher, "")
	i.hint(hosts[1], config.RootDeviceHints{DeviceName: "/dev/sdb"})
	for stage, want := range map[string]string{
		"00-empty": "", "01-registered": "", "01b-discovering": "", "03-ready": "", "04-preparing": "", "05-installing": "",
		"05b-writing-image": "", "05d-bootstrap-rebooting": "", "07-finalizing": "", "08-installed": "",
		"02-insufficient": "ntp-server-configured, master-0 dns-wildcard-not-configured, " +
			"master-1 time-synced-between-host-and-service, master-2 has-memory-for-role",
		"02b-hosts-known-clocks-apart": "ntp-server-configured",
		"02c-platform-none-dns": "no-cidrs-overlapping, master-0 api-domain-name-resolved-correctly, " +
			"master-0 api-int-domain-name-resolved-correctly, master-0 apps-domain-name-resolved-correctly",
		"02d-disconnected": "master-2 connected", "04b-preparation-failed": "preparation", "05c-pending-user-action": "master-2 boot-order",
	} {
		service.Show(stage)
		assert.Equal(t, want, strings.Join(blame(i.report()), ", "), stage)
	}
	service.Show("03-ready")
	i.hint(hosts[1], config.RootDeviceHints{SerialNumber: "S21"})
	assert.Equal(t, []string{"master-1 disk-hint"}, blame(i.report()))
}
