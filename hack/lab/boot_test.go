//go:build lab && linux

package lab_test

import (
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
)

func TestTry(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		guest := s.boot(lab.Machine{Number: 1, UEFI: true}, s.createImage())
		s.await(guest, "Hostname set to sno-0", "Pulled the release image", "the database is up", "the service is up", "Registered the cluster", "Registered the infra-env", "reported the inventory", "stage Rebooting")
	})
}
