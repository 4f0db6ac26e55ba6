//go:build lab && linux

package lab_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/hack/lab"
	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/workflow"
)

// background is a command whose output can be awaited.
type background struct {
	*exec.Cmd
	s   scene
	log string
}

func (s scene) inBackground(arguments ...string) background {
	file, err := os.CreateTemp(s.Dir, "command")
	s.must(err)
	defer file.Close()
	b := background{s.Command(arguments...), s, file.Name()}
	b.Stdout, b.Stderr = file, file
	s.must(b.Start())
	s.t.Cleanup(func() { s.t.Log(b.output()) })
	return b
}

func (b background) output() string {
	text, _ := os.ReadFile(b.log)
	return string(text)
}

// await waits for the text to be printed, and returns the first word that contains it.
func (b background) await(text string) string {
	b.s.t.Helper()
	for end := time.Now().Add(10 * time.Minute); !strings.Contains(b.output(), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) || strings.Contains(b.output(), "\nerror: ") {
			b.s.t.Fatalf("%q was never printed", text)
		}
	}
	for word := range strings.FieldsSeq(b.output()) {
		if strings.Contains(word, text) {
			return word
		}
	}
	return ""
}

func (s scene) addWithBMC(machine lab.Machine) (*lab.Guest, *bmctest.BMC) {
	guest, controller, err := s.AddWithBMC(machine)
	s.must(err)
	return guest, controller
}

func (s scene) killAndResume(guest *lab.Guest, controller *bmctest.BMC, aroundKill func(kill func()), flags ...string) {
	line := append([]string{"agent", "create", "cluster", "--yes"}, flags...)
	first := s.inBackground(line...)
	cluster := s.BecomeCluster(guest)
	first.await("powered on")
	s.contains(first.output(), "Preflight: 0 failed", "address-in-use(1)", "release-images(1)", "bmc-macs(1)")
	s.await(guest, "the service is up")
	var second background
	aroundKill(func() {
		s.must(first.Process.Kill())
		_ = first.Wait()
		second = s.inBackground(line...)
		second.await("Cluster sno.example.com")
	})
	s.must(<-cluster)
	s.must(second.Wait())
	s.contains(second.output(), "Resuming", "sno-0: ejected", "Password:")
	s.wasBootedOnceAndEjected(guest, controller)
}

// The site is air-gapped, so the killed run was also its registry, DNS and NTP server.
func TestQuickCreateClusterResumesItsOwnServing(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		bundle, err := s.BundleCommand()
		s.must(err)
		s.must(errors.Join(bundle.Run(), s.CutOff()))
		guest, controller := s.addWithBMC(lab.Machine{Number: 1, UEFI: true})
		s.killAndResume(guest, controller, func(kill func()) {
			s.await(guest, "Selected source "+lab.Gateway)
			s.contains(s.ssh(rendezvous, "getent hosts x.apps.sno.example.com "+rendezvous), lab.APIAddress, "sno-0.sno.example.com")
			// QEMU fails a read at once, whereas a BMC retries for a while.
			s.must(guest.Frozen(kill))
		})
		s.contains(guest.Console(), "bareboot: sno-0, for cluster sno.example.com", "This is the rendezvous host.")
		s.contains(s.bareboot("agent", "destroy", "cluster", "--yes"), "disks are not erased")
		s.contains(s.fails(1, "agent", "create", "cluster", "--yes"), "another identity is already running")
	})
}

// The override must end before the reboot, so that the image boots only once.
func TestSingleNodeWhoseBMCIgnoresOnce(t *testing.T) {
	installDespite(t, bmctest.Quirks{IgnoresOnce: true}, 1)
}

// Nothing can keep the image from booting again, so that boot must be stopped before it installs.
func TestSingleNodeWithTheCDFirst(t *testing.T) { installDespite(t, bmctest.Quirks{CDFirst: true}, 2) }

func installDespite(t *testing.T, fault bmctest.Quirks, liveBoots int) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		guest, controller := s.addWithBMC(lab.Machine{Number: 1})
		controller.Change(func() { controller.Quirks = fault })
		install := s.inBackground("agent", "create", "cluster", "--yes")
		cluster := s.BecomeCluster(guest)
		install.await("powered on")
		s.must(<-cluster)
		s.must(install.Wait())
		s.wasInstalledOnce(guest, liveBoots)
		state := controller.State()
		if len(state.Images) > 0 || state.Override == "Cd" || state.Power != "On" {
			s.t.Errorf("the BMC's final state is %+v", state)
		}
	})
}

// The lab's DHCP server answers no host here.
func TestCreateClusterResumesBesideServeWithMinimalISO(t *testing.T) {
	inLab(t, "three-node", lab.Options{}, func(s scene) {
		s.useOneHostOnABond()
		guest, controller := s.addWithBMC(lab.Machine{Number: 1, Ports: 2, VLAN: 100})
		server := s.inBackground("agent", "serve", "--minimal")
		server.await("-minimal.iso")
		s.killAndResume(guest, controller, func(kill func()) { kill() })
		s.contains(server.output(), rendezvous+" has read")
	})
}

// useOneHostOnABond turns the three-node example into a single node.
func (s scene) useOneHostOnABond() {
	s.must(s.Set("install-config.yaml", lab.Object{
		"metadata":     lab.Object{"name": "sno"},
		"controlPlane": lab.Object{"name": "master", "replicas": 1},
		"platform":     lab.Object{"none": lab.Object{}},
	}))
	s.must(s.Edit("agent-config.yaml", func(config lab.Object) {
		hostsOf(config)[0]["hostname"] = "sno-0"
		config["hosts"] = hostsOf(config)[:1]
	}))
}

// Only iPXE itself gets an address by DHCP.
func TestIPXEWithStaticAddress(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		server := s.inBackground("agent", "serve")
		guest := s.boot(lab.Machine{Number: 1, Script: server.await(".ipxe")}, "")
		s.await(guest, "Hostname set to sno-0", "Pulled the release image")
		s.contains(server.output(), rendezvous+" has read")
	})
}

func TestUnconfiguredHostTakesAConfigImage(t *testing.T) { takeConfigImage(t, true) }

func TestUnconfiguredHostKeepsItsOwnNetwork(t *testing.T) { takeConfigImage(t, false) }

func takeConfigImage(t *testing.T, networkComesLater bool) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.bareboot("agent", "create", "cluster-manifests")
		if networkComesLater {
			s.must(os.Remove(filepath.Join(s.Assets(), "cluster-manifests", "nmstateconfig.yaml")))
		} else {
			s.must(s.Set("install-config.yaml", lab.Object{"metadata": lab.Object{"name": "lab"}}))
			s.must(s.Edit("agent-config.yaml", func(config lab.Object) { delete(hostsOf(config)[0], "networkConfig") }))
		}
		s.bareboot("agent", "create", "unconfigured-ignition")
		s.must(os.RemoveAll(filepath.Join(s.Assets(), "cluster-manifests")))
		appliance, err := s.Embed(filepath.Join(s.Assets(), "unconfigured-agent.ign"))
		s.must(err)
		guest := s.boot(lab.Machine{Number: 1}, appliance)
		s.await(guest, "Waiting for the config image")
		s.bareboot("agent", "create", "config-image")
		s.must(guest.InsertSecond(filepath.Join(s.Assets(), "agentconfig.noarch.iso")))
		s.await(guest, "The config image is loaded", "Hostname set to sno-0", "Installing 1 hosts")
		s.contains(s.bareboot("agent", "status"), "sno-0 (rendezvous)")
	})
}

// The rendezvous host has no BMC, and is booted last.
func TestManyHostsFromASheetToAnAddedWorker(t *testing.T) {
	inLab(t, "three-node", lab.Options{}, func(s scene) {
		onBond := func(number int) lab.Machine { return lab.Machine{Number: number, Ports: 2, VLAN: 100} }
		sheet := "Hostname;Role;BMC;Username;Password;IP;MAC\r\nmaster-0;master;;;;" + rendezvous + ";" + onBond(1).MAC(0) + " " + onBond(1).MAC(1) + "\r\n"
		var guests []*lab.Guest
		var controllers []*bmctest.BMC
		for number := 2; number <= 3; number++ {
			guest, controller := s.addWithBMC(onBond(number))
			guests, controllers = append(guests, guest), append(controllers, controller)
			sheet += fmt.Sprintf("master-%d;master;%s;%s;%s;192.168.111.2%[1]d;\r\n", number-1, guest.BMC, bmctest.Username, bmctest.Password)
		}
		s.must(errors.Join(os.WriteFile(s.Dir+"/hosts.csv", []byte(sheet), 0o600), s.FreeAPIAddress()))
		s.bareboot("agent", "discover", "--hosts", s.Dir+"/hosts.csv", "--force", "--bmc-ca", s.Assets()+"/bmc-ca.pem",
			"--gateway", lab.Gateway, "--dns", lab.Gateway, "--bond", "active-backup", "--vlan", "100")
		s.must(s.Edit("agent-config.yaml", func(config lab.Object) { hostsOf(config)[1]["rootDeviceHints"] = lab.Object{"serialNumber": "second2"} }))
		install := s.inBackground("agent", "create", "cluster", "--yes")
		for _, guest := range guests {
			s.await(guest, fmt.Sprint("Hostname set to master-", guest.Number-1), `names: eth\d=en\w+ eth\d=en\w+`,
				"This is not the rendezvous host, which is "+rendezvous, "Waiting for the service on the rendezvous host")
		}
		hinted := s.diskWith("192.168.111.21", "second2")
		first := s.boot(onBond(1), install.await("agent.x86_64.iso"))
		cluster := s.BecomeCluster(first)
		s.await(first, "the service is up", "Installing 3 hosts",
			"Host master-0: role=master bootstrap=true", "Host master-1: role=master bootstrap=false disk="+hinted+"\n")
		s.must(<-cluster)
		s.must(errors.Join(install.Wait(), s.API.Close()))
		s.wasInstalledOnce(first, 1)
		for i, guest := range guests {
			s.wasBootedOnceAndEjected(guest, controllers[i])
		}
		s.contains(install.output(), "Boot master-0", "Host master-2: master missing", "master-1: ejected", "master-2: ejected", "The install is complete.")

		var worker lab.Object
		s.must(s.Edit("agent-config.yaml", func(config lab.Object) {
			text, _ := yaml.Marshal(hostsOf(config)[0])
			toWorker := strings.NewReplacer("master-0", "worker-0", "master", "worker", rendezvous, workerAddress, "00:00:01:", "00:00:05:")
			s.must(yaml.Unmarshal([]byte(toWorker.Replace(string(text))), &worker))
		}))
		s.addNode(onBond(5), worker)
	})
}

const workerAddress = "192.168.111.30"

func TestAddedNodeJoinsARealAPI(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.createImage()
		machine := lab.Machine{Number: 5}
		s.must(s.Lease(machine.MAC(0), workerAddress))
		s.addNode(machine, lab.Object{"hostname": "worker-0.example.com", "interfaces": []lab.Object{{"name": "eth0", "macAddress": machine.MAC(0)}}})
	})
}

func (s scene) addNode(machine lab.Machine, host lab.Object) {
	api := s.runningCluster()
	guest, controller := s.addWithBMC(machine)
	s.must(s.Set("nodes-config.yaml", lab.Object{"hosts": []lab.Object{host}}))
	s.join(api, host["hostname"].(string), guest, controller)
}

// join boots the host of nodes-config.yaml by Redfish, and after its install acts as its kubelet.
func (s scene) join(api *kubetest.Real, name string, guest *lab.Guest, controller *bmctest.BMC) {
	adding := s.inBackground("node-image", "create", "--boot", "--yes", "--approve")
	adding.await("powered on")
	s.await(guest, "Registered the cluster", "Asked for the install", "stage Rebooting")
	s.must(guest.AwaitInstalled())
	s.counts(guest.Journal(), "Registered the cluster", 1)
	s.must(api.Submit("client", kubetest.ClientCSR(name)))
	adding.await("Approved the client CSR")
	s.must(errors.Join(
		api.Submit("serving", kubetest.ServingCSR(name, workerAddress)),
		api.Apply(kubetest.Node(name, "worker", workerAddress)),
		adding.Wait(),
	))
	s.contains(adding.output(), name+": ejected", "Approved the serving CSR", "Every new node is Ready")
	s.wasBootedOnceAndEjected(guest, controller)
}

// wasInstalledOnce also checks that the guest rebooted by itself, and kept its medium for as long as it ran from it.
func (s scene) wasInstalledOnce(guest *lab.Guest, liveBoots int) {
	s.t.Helper()
	got, want := guest.History(), lab.History{LiveBoots: liveBoots, InstallsBegun: 1, DisksWritten: 1, Resets: 1}
	if got != want {
		s.t.Errorf("the history of guest %d is %+v, want %+v", guest.Number, got, want)
	}
}

func (s scene) wasBootedOnceAndEjected(guest *lab.Guest, controller *bmctest.BMC) {
	s.t.Helper()
	s.wasInstalledOnce(guest, 1)
	if state := controller.State(); len(state.Boots) != 1 || len(state.Images)+state.Sessions > 0 {
		s.t.Errorf("the BMC's final state is %+v", state)
	}
}

// runningCluster starts a real API server with the objects that the asset directory's install would create.
func (s scene) runningCluster() *kubetest.Real {
	assets, err := workflow.Load(workflow.Options{Dir: s.Assets()})
	s.must(err)
	spec, err := assets.Inputs.Spec()
	s.must(err)
	var mirrors []lab.Object
	for _, rule := range spec.Registry.Mirrors {
		mirrors = append(mirrors, lab.Object{"source": rule.Source, "mirrors": rule.Mirrors})
	}
	locked, err := release.ReadLock(filepath.Join(s.Assets(), release.LockFile))
	s.must(err)
	signers, err := kubetest.SignersOf(s.Assets())
	s.must(err)
	domain := spec.Cluster.Domain()
	api := kubetest.StartReal(s.t, lab.APIAddress+":6443", signers, "api."+domain)
	s.must(api.Apply(append(kubetest.Running(domain, locked.Version.String(), locked.Image, string(spec.Registry.PullSecret)),
		kubetest.New("v1", "ConfigMap", "openshift-config/user-ca-bundle", lab.Object{"data": lab.Object{"ca-bundle.crt": spec.Registry.TrustBundle}}),
		kubetest.New("config.openshift.io/v1", "ImageDigestMirrorSet", "mirrors",
			lab.Object{"spec": lab.Object{"imageDigestMirrors": mirrors}}))...))
	return api
}
