//go:build lab && linux

package lab_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

func TestManySitesWithOneCommandWhileABMCFails(t *testing.T) {
	inLab(t, "single-node", lab.Options{}, func(s scene) {
		type site struct {
			scene
			guest      *lab.Guest
			controller *bmctest.BMC
		}
		sites := map[string]site{}
		for i, name := range []string{"east", "north", "west"} {
			own := scene{s.At("fleet/" + name), t}
			s.must(own.UseExample("single-node"))
			renamed := strings.NewReplacer("name: sno\n", "name: "+name+"\n", rendezvous, fmt.Sprint("192.168.111.2", i), "00:01:00", fmt.Sprintf("00:%02x:00", i+1))
			for _, file := range []string{"install-config.yaml", "agent-config.yaml"} {
				text, err := os.ReadFile(filepath.Join(own.Assets(), file))
				s.must(err)
				s.must(os.WriteFile(filepath.Join(own.Assets(), file), []byte(renamed.Replace(string(text))), 0o600))
			}
			guest, controller := own.addWithBMC(lab.Machine{Number: i + 1, UEFI: true})
			sites[name] = site{own, guest, controller}
		}
		north := sites["north"]
		north.controller.Change(func() {
			north.controller.Intercept = func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		delete(sites, "north")

		fleet := scene{s.At("fleet"), t}
		var clusters []<-chan error
		for _, each := range sites {
			clusters = append(clusters, each.BecomeCluster(each.guest))
		}
		output := fleet.fails(1, "fleet", "create", "cluster", "--yes")
		s.contains(output, "east.example.com   installed", "west.example.com   installed", "bmc-login", "1 of 3 sites failed: north")
		for _, cluster := range clusters {
			s.must(<-cluster)
		}
		for name, each := range sites {
			s.contains(each.guest.Console(), "for cluster "+name+".example.com")
			s.wasBootedOnceAndEjected(each.guest, each.controller)
		}
		if changes := north.controller.State().Changes; len(changes) > 0 {
			t.Errorf("the failed site's BMC was changed: %v", changes)
		}
		s.counts(fleet.bareboot("fleet", "status"), " installed ", 2)
		s.counts(fleet.bareboot("fleet", "create", "cluster", "east", "west"), "installed before", 2)
	})
}
