//go:build lab && linux

package lab_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
)

const rendezvous = "192.168.111.20"

// Every lab pulls from a TLS mirror with a private CA and credentials.
func TestWaitForFollowsAnInstallFromCDUnderUEFI(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		guest := s.boot(lab.Machine{Number: 1, UEFI: true}, s.createImage())
		wait := s.start("agent", "wait-for", "install-complete", "--timeout", "15m")
		cluster := s.BecomeCluster(guest)
		s.await(guest, "Hostname set to sno-0", "Pulled the release image", "the database is up", "the service is up",
			"Registered the cluster", "Registered the infra-env", "reported the inventory", "stage Rebooting")
		s.must(<-cluster)
		output := wait()
		s.contains(output, "Console: https://console-openshift-console.apps.sno.example.com")
		s.counts(output, "50%: Writing image to disk", 1)
		s.contains(guest.Console(), "bareboot: sno-0, for cluster sno.example.com", "This is the rendezvous host.")
	})
}

func TestQuickBootFromUSBUnderBIOSWithOutgrownArea(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		var noise strings.Builder
		for noise.Len() < 700<<10 {
			noise.WriteString(rand.Text())
		}
		s.must(s.Set("openshift/large.yaml", configMap(noise.String()+"END")))
		image := s.createImage()
		if s.size(image) <= s.size(s.BaseISO) {
			s.t.Fatal("the config did not outgrow its area")
		}
		guest := s.boot(lab.Machine{Number: 1, Stick: image}, "")
		s.await(guest, "Hostname set to sno-0", "Pulled the release image")
		s.contains(s.ssh(rendezvous, "sudo grep -c END /etc/assisted/extra-manifests/large-0.yaml"), "1")
	})
}

func configMap(text string) lab.Object {
	return lab.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": lab.Object{"name": "extra"}, "data": lab.Object{"text": text}}
}

func (s scene) size(path string) int64 {
	info, err := os.Stat(path)
	s.must(err)
	return info.Size()
}

func hostsOf(agentConfig lab.Object) (hosts []lab.Object) {
	for _, host := range agentConfig["hosts"].([]any) {
		hosts = append(hosts, host.(lab.Object))
	}
	return hosts
}

// The service is ready without its workers, and the config need not describe them.
func TestManyDHCPHostsAwaitTheirWorker(t *testing.T) {
	inLab(t, "three-node", lab.Options{}, func(s scene) {
		s.must(s.Set("install-config.yaml", lab.Object{"compute": []lab.Object{{"name": "worker", "replicas": 1}}}))
		s.must(s.Edit("agent-config.yaml", func(config lab.Object) {
			for _, host := range hostsOf(config) {
				delete(host, "networkConfig")
			}
		}))
		image := s.createImage()
		var guests []*lab.Guest
		for number := 1; number <= 3; number++ {
			machine := lab.Machine{Number: number}
			s.must(s.Lease(machine.MAC(0), fmt.Sprint("192.168.111.", 19+number)))
			guests = append(guests, s.boot(machine, image))
		}
		s.await(guests[0], "the service is up", "Updated status of the cluster to ready", "Waiting for hosts: 3 of 4 have reported")
		s.contains(s.bareboot("agent", "status"), "3 of 4 have reported")
		s.counts(guests[0].Journal(), "Asked for the install", 0)
		worker := lab.Machine{Number: 4}
		s.must(s.Lease(worker.MAC(0), "192.168.111.23,worker-0"))
		s.await(s.boot(worker, image), "Note: no host in the config has a MAC of this one. MACs seen: "+worker.MAC(0))
		s.await(guests[0], "Installing 4 hosts")
	})
}

func TestIPv6Only(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		const address = "fd00:111::20"
		s.must(s.Set("install-config.yaml", lab.Object{"networking": lab.Object{
			"machineNetwork": []lab.Object{{"cidr": lab.Network6}},
			"serviceNetwork": []string{"fd02::/112"},
			"clusterNetwork": []lab.Object{{"cidr": "fd01::/48", "hostPrefix": 64}},
		}}))
		s.must(s.Edit("agent-config.yaml", func(config lab.Object) {
			config["rendezvousIP"] = address
			hostsOf(config)[0]["networkConfig"] = lab.Object{
				"interfaces": []lab.Object{{"name": "eno1", "type": "ethernet", "state": "up", "ipv4": lab.Object{"enabled": false},
					"ipv6": lab.Object{"enabled": true, "address": []lab.Object{{"ip": address, "prefix-length": 64}}}}},
				"dns-resolver": lab.Object{"config": lab.Object{"server": []string{lab.Gateway6}}},
				"routes":       lab.Object{"config": []lab.Object{{"destination": "::/0", "next-hop-address": lab.Gateway6, "next-hop-interface": "eno1"}}},
			}
		}))
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		wait := s.start("agent", "wait-for", "bootstrap-complete", "--timeout", "15m")
		cluster := s.BecomeCluster(guest)
		s.must(<-cluster)
		s.contains(wait(), "50%: Writing image to disk", "The bootstrap is complete.")
	})
}

func TestOldestReleaseHasNoAuthentication(t *testing.T) {
	inLab(t, "single-node", lab.Options{Version: "4.14.9"}, func(s scene) {
		s.contains(s.bareboot("agent", "create", "image"), "Release 4.14.9 has no authentication")
		guest := s.boot(lab.Machine{Number: 1}, filepath.Join(s.Assets(), "agent.x86_64.iso"))
		s.await(guest, "Installing 1 hosts")
		s.contains(s.bareboot("agent", "status"), "sno-0 (rendezvous)")
	})
}
