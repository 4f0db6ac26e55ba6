//go:build lab && linux

package lab_test

import (
	"log"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bareboot/bareboot/hack/lab"
)

func TestStatusTellsWhatOnlyTheHostKnows(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.must(s.Set("openshift/refused.yaml", configMap("")))
		image := s.createImage()
		s.RegistryIsDown.Store(true)
		guest := s.boot(lab.Machine{Number: 1}, image)

		s.await(guest, "PROBLEM: cannot pull the release image")
		s.awaitStatus("The rendezvous host reports: cannot pull the release image")
		s.RegistryIsDown.Store(false)
		s.await(guest, "PROBLEM: cannot register the cluster")
		s.awaitStatus("The rendezvous host cannot register the cluster: .*told to refuse refused-0.yaml")
		s.counts(guest.Journal(), "Answer a request for this host's status", 0)
	})
}

// awaitStatus asks again and again, since an emulated host can be too slow for one poll.
func (s scene) awaitStatus(pattern string) {
	s.t.Helper()
	for deadline := time.Now().Add(lab.Patience); ; time.Sleep(5 * time.Second) {
		command := s.Command("agent", "status")
		command.Stdout, command.Stderr = nil, nil
		output, _ := command.CombinedOutput() // it exits with 1 until the service answers
		log.Print(string(output))
		if regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(string(output)), " ")) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("status never said %q", pattern)
		}
	}
}
