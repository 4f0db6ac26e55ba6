//go:build lab && linux

package lab_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

// addRow adds a server with disks that outlast it, and its row to the sheet.
func (s scene) addRow(number int, name, address, disk string) (*lab.Guest, *bmctest.BMC) {
	guest, controller, err := s.AddUnlisted(lab.Machine{Number: number, Ports: 2, VLAN: 100, HasDiskFiles: true})
	s.must(err)
	sheet, _ := os.ReadFile(s.sheet())
	row := fmt.Sprintf("%s,%s,%s,%s,%s/24,%s\n", name, guest.BMC, bmctest.Username, bmctest.Password, address, disk)
	s.must(os.WriteFile(s.sheet(), append(sheet, row...), 0o600))
	return guest, controller
}

func (s scene) sheet() string { return filepath.Join(s.Dir, "hosts.csv") }

// This follows the README, from an empty directory, on a site that has only the bundle.
func TestManyStepsFromASheetToAWipe(t *testing.T) {
	inLab(t, "", lab.Options{}, func(s scene) {
		bundle, err := s.BundleCommand()
		s.must(err)
		s.must(errors.Join(bundle.Run(), s.StopServices(), s.FreeAPIAddress()))

		s.must(os.WriteFile(s.sheet(), []byte("hostname,bmc,username,password,ip,disk\n"), 0o600))
		var masters []*lab.Guest
		var controllers []*bmctest.BMC
		for i, disk := range []string{"serial:first1", "serial:first2", "/dev/sdz"} {
			guest, controller := s.addRow(i+1, fmt.Sprint("master-", i), fmt.Sprint("192.168.111.2", i), disk)
			masters, controllers = append(masters, guest), append(controllers, controller)
		}
		s.contains(s.bareboot("init", "--hosts", s.sheet(), "--bundle", s.Bundle(), "--site-server", lab.Gateway,
			"--name", "compact", "--domain", "example.com", "--api-vip", lab.APIAddress, "--ingress-vip", "192.168.111.6",
			"--gateway", lab.Gateway, "--vlan", "100", "--bond", "active-backup",
			"--ssh-key", s.SSHKeyFile()+".pub", "--bmc-ca", s.Dir+"/certificate-authority",
		), "Next: bareboot agent create cluster")
		s.labelAsBlueStore(masters[0], lab.SecondDisk)
		s.must(s.Set("bareboot.yaml", lab.Object{
			"hardwareMinimums": lab.SmallMinimums,
			"nodes":            []lab.Object{{"hostname": "master-0", "wipeDisks": []lab.Object{{"serialNumber": "second1"}}}},
		}))

		s.inBackground("site", "serve").await("until interrupted")
		install := s.inBackground("agent", "create", "cluster", "--yes")
		cluster := s.BecomeCluster(masters[0])
		install.await("powered on")
		for _, guest := range masters {
			s.await(guest, "the agent image", "reported the inventory")
		}
		s.await(masters[0], "no disk matches the root device hints")
		s.contains(s.bareboot("agent", "status"), "/dev/sdz", "first3", "`bareboot agent apply`")
		s.setOnHost(2, "rootDeviceHints", lab.Object{"serialNumber": "first3"})
		s.contains(s.bareboot("agent", "apply", "--yes"), "Applied.")
		s.must(errors.Join(<-cluster, install.Wait()))
		s.contains(install.output(), "master-0: wiped: serial second1", "The install is complete.")
		s.isBlank(masters[0], lab.SecondDisk)
		s.must(s.API.Close())

		api := s.runningCluster()
		s.must(api.Apply(kubetest.Node("master-1", "master", "192.168.111.21"), kubetest.Node("master-2", "master", "192.168.111.22")))
		worker, controller := s.addRow(5, "worker-0", workerAddress, "serial:first5")
		s.bareboot("node-image", "discover", "--hosts", s.sheet())
		s.join(api, "worker-0", worker, controller)

		s.labelAsBlueStore(worker, lab.SecondDisk)
		s.contains(s.bareboot("node", "remove", "worker-0", "--wipe", "--yes"), "worker-0: wiped: serial second5", "Node worker-0 is removed")
		s.isBlank(worker, lab.FirstDisk, lab.SecondDisk)
		if worker.IsOn() || api.Call(http.MethodGet, "/api/v1/nodes/worker-0", nil, nil) == nil {
			t.Error("the worker is still on, or still a Node")
		}

		s.labelAsBlueStore(masters[1], lab.SecondDisk)
		s.contains(s.bareboot("agent", "destroy", "cluster", "--wipe", "--yes"), "master-2: wiped: serial first3", "ready for reuse")
		for i, guest := range masters {
			s.isBlank(guest, lab.FirstDisk, lab.SecondDisk)
			s.isOffAndEmpty(controllers[i])
		}
		if boots := worker.History().LiveBoots; boots != 2 {
			t.Errorf("the worker was booted %d times, want once to join and once to leave", boots)
		}
	})
}
