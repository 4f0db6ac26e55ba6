//go:build lab && linux

package lab_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// blockInstall makes the host fail a check until unblock is called, so that the install cannot start.
func (s scene) blockInstall() (unblock func()) {
	s.must(s.Edit("agent-config.yaml", func(config lab.Object) { hostsOf(config)[0]["rootDeviceHints"] = lab.Object{"serialNumber": "absent"} }))
	return func() {
		s.ssh(rendezvous, "echo 'serialNumber: first1' | sudo tee /etc/assisted/hostconfig/sno-0/root-device-hints.yaml")
	}
}

func TestHealsUntilTheInstallStarts(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		unblock := s.blockInstall()
		s.must(s.Set("openshift/fail-preparation-2-times.yaml", configMap("")))
		image := s.createImage()
		s.RegistryIsDown.Store(true)
		guest := s.boot(lab.Machine{Number: 1}, image)
		s.await(guest, "PROBLEM: cannot pull the release image: the registry cannot be reached")
		s.RegistryIsDown.Store(false)
		s.await(guest, "no disk matches the root device hints")

		s.ssh(rendezvous, "sudo systemctl isolate multi-user.target && systemctl is-active bareboot-database && systemctl is-active bareboot-install")
		s.counts(guest.Journal(), "the database is up", 1)

		s.ssh(rendezvous, "sudo podman kill bareboot-service")
		s.await(guest, twice("the service is up"))
		s.counts(guest.Journal(), "Registered cluster sno", 1)
		s.ssh(rendezvous, "sudo podman kill bareboot-database")
		s.await(guest, twice("Registered cluster sno"), "restarting the agent", twice("reported the inventory"))

		unblock()
		s.await(guest, `preparation failed \(try 2 of 5\): the fake was told to fail request 2`,
			`Installing 1 hosts, with the extra manifests \[fail-preparation-2-times-0.yaml\]`, "stage Rebooting")
		s.counts(guest.Journal(), "Refused an install request", 0)
	})
}

// This release's client would report success on its second try, with nothing uploaded.
func TestHalfARegistrationIsDropped(t *testing.T) {
	inLab(t, "single-node", lab.Options{Version: "4.18.1"}, func(s scene) {
		s.must(s.Set("install-config.yaml", lab.Object{"cpuPartitioningMode": "AllNodes"}))
		s.must(s.Set("openshift/refused.yaml", configMap("")))
		s.must(s.Set("openshift/wanted.yaml", configMap("")))
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.await(guest, "told to refuse refused-0.yaml", "Dropping a half-registered cluster")
		s.must(guest.AwaitOnConsole("PROBLEM: cannot register the cluster"))
		s.ssh(rendezvous, "sudo rm /etc/assisted/extra-manifests/refused-0.yaml")
		s.await(guest, twice("Custom install config was applied"), `Installing 1 hosts, with the extra manifests \[wanted-0.yaml\]`)
	})
}

func twice(text string) string { return "(?s)" + text + ".*" + text }

func TestPreparationIsTriedABoundedNumberOfTimes(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.must(s.Set("openshift/fail-preparation-99-times.yaml", configMap("")))
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.await(guest, "preparation failed 5 times, so it is not tried again: the fake was told to fail request 5")
		s.contains(s.fails(5, "agent", "wait-for", "bootstrap-complete", "--timeout", "5m"),
			"is not tried again: the fake was told to fail request 5")
		s.counts(guest.Journal(), "Updated status of the cluster to preparing", 5)
	})
}

func TestNothingRestartsOnceTheInstallHasStarted(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		unblock := s.blockInstall()
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.await(guest, "reported the inventory")
		s.ssh(rendezvous, "sudo pkill -STOP -x agent")
		unblock()
		s.await(guest, "The install has started")
		s.ssh(rendezvous, "sudo pkill -KILL -x agent")
		s.await(guest, "the agent ended during the install, and is not started again")
		s.ssh(rendezvous, "sudo podman kill bareboot-database")
		s.await(guest, twice("the service is up"), "The service no longer answers")
		s.counts(guest.Journal(), "reported the inventory", 1)
		s.counts(guest.Journal(), "Registered cluster sno", 1)
		s.counts(guest.Journal(), "Asked for the install", 1)
	})
}

func TestConsoleNamesWhatIsWrong(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.must(s.Edit("install-config.yaml", func(config lab.Object) {
			components := config["imageDigestSources"].([]any)[1].(lab.Object)
			components["mirrors"] = []string{"mirror.example.com/components"}
			components["sourcePolicy"] = "NeverContactSource"
		}))
		s.bareboot("agent", "create", "image", "--base-iso", s.BaseISO)
		unlisted := lab.Machine{Number: 9}
		s.must(s.Lease(unlisted.MAC(0), "192.168.111.29"))
		guest := s.boot(unlisted, filepath.Join(s.Assets(), "agent.x86_64.iso"))
		s.await(guest, "PROBLEM: DNS does not resolve the registry mirror.example.com")
		s.ssh("192.168.111.29", "sudo date --set 2020-02-02")
		for _, line := range []string{
			"PROBLEM: this host's clock says 2020-02-02", "MACs seen: " + unlisted.MAC(0), "DNS does not resolve", "This is not the rendezvous host",
		} {
			s.must(guest.AwaitOnConsole(line))
		}
	})
}

func TestGatherMasksSecrets(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.blockInstall()
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.await(guest, "reported the inventory")
		state, err := assetdir.ReadState(s.Assets())
		s.must(err)
		id := state.Identity
		secrets := []string{
			"dXNlcjpwYXNzd29yZA==", id.Tokens.User, id.Tokens.Agent, id.KubeadminHash,
			strings.Split(id.Signers["kube-apiserver-lb-signer"].Key, "\n")[3],
		}
		s.ssh(rendezvous, "sudo sh -c 'cat /root/.docker/config.json /etc/bareboot/*.header /opt/agent/tls/* | systemd-cat'")
		onHost := s.ssh(rendezvous, "agent-gather 2>/dev/null && tar -xOf agent-gather-*.tar.xz")
		s.bareboot("agent", "gather", "--key", s.SSHKeyFile())
		archives, _ := filepath.Glob(filepath.Join(s.Assets(), "agent-gather-*.tar.gz"))
		gathered := s.unpack(archives[0])
		s.contains(gathered, "service/cluster.json", "hosts/sno-0/journal.log")
		for _, text := range []string{onHost, gathered} {
			s.contains(text, "reported the inventory", "<masked>")
			for _, secret := range secrets {
				s.counts(text, secret, 0)
			}
		}
	})
}

// unpack returns the names and contents of an archive's files.
func (s scene) unpack(path string) string {
	file, err := os.Open(path)
	s.must(err)
	defer file.Close()
	stream, err := gzip.NewReader(file)
	s.must(err)
	var all strings.Builder
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return all.String()
		}
		s.must(err)
		all.WriteString(header.Name + "\n")
		_, err = io.Copy(&all, archive)
		s.must(err)
	}
}
