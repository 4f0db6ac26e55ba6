//go:build lab && linux

package lab_test

import (
	"strings"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
)

func TestStatusTellsWhatOnlyTheHostKnows(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		s.must(s.Set("openshift/refused.yaml", configMap("")))
		image := s.createImage()
		s.RegistryIsDown.Store(true)
		guest := s.boot(lab.Machine{Number: 1}, image)
		unwrapped := func(text string) string { return strings.Join(strings.Fields(text), " ") }

		s.await(guest, "PROBLEM: cannot pull the release image")
		s.contains(unwrapped(s.fails(1, "agent", "status")), "The rendezvous host reports: cannot pull the release image")
		s.RegistryIsDown.Store(false)

		s.await(guest, "PROBLEM: cannot register the cluster")
		s.contains(unwrapped(s.fails(5, "agent", "wait-for", "bootstrap-complete", "--timeout", "20s")),
			"The rendezvous host cannot register the cluster: ", "told to refuse refused-0.yaml")
		s.counts(guest.Journal(), "Answer a request for this host's status", 0)
	})
}
