package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"
)

const failuresFile = "/var/run/agent-installer/host-config-failures"

// configure returns once every configured host has reported and has its role and disk.
func (c client) configure([]cluster) error {
	hostsPath := "/infra-envs/" + os.Getenv("INFRA_ENV_ID") + "/hosts"
	lists, _ := filepath.Glob("/etc/assisted/hostconfig/*/mac_addresses")
	for ; ; time.Sleep(2 * time.Second) {
		var hosts []*host
		if err := c.call(http.MethodGet, hostsPath, nil, &hosts); err != nil {
			return err
		}
		var waiting []string
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			macs := strings.Fields(string(text))
			if os.Getenv("WORKFLOW_TYPE") == "addnodes" && !(inventory{Interfaces: listNICs()}).hasMAC(macs...) {
				continue
			}
			i := slices.IndexFunc(hosts, func(h *host) bool { return h.inventory().hasMAC(macs...) })
			if i < 0 {
				waiting = append(waiting, fmt.Sprintf("Looking for host with MAC %s: not found", macs))
				continue
			}
			update, err := readHostConfig(filepath.Dir(list), hosts[i].inventory())
			if errors.Is(err, errNoDisk) {
				waiting = append(waiting, fmt.Sprintf("Host %s: %v", hosts[i].Name, err))
				continue
			}
			patchErr := c.call(http.MethodPatch, hostsPath+"/"+hosts[i].ID, update, nil)
			if err := errors.Join(err, patchErr); err != nil {
				return err
			}
		}
		if len(waiting) == 0 {
			return os.RemoveAll(failuresFile)
		}
		if err := os.WriteFile(failuresFile, []byte(strings.Join(waiting, "\n")+"\n"), 0o644); err != nil {
			return err
		}
	}
}

var errNoDisk = errors.New("no disk matches the root device hints")

func readHostConfig(dir string, found inventory) (update hostUpdate, err error) {
	role, _ := os.ReadFile(dir + "/role")
	update.Role = strings.TrimSpace(string(role))
	if !slices.Contains([]string{"", "master", "worker", "arbiter"}, update.Role) {
		return hostUpdate{}, fmt.Errorf("unknown role %q", role)
	}
	text, _ := os.ReadFile(dir + "/root-device-hints.yaml")
	var hints struct{ DeviceName, SerialNumber string }
	if err := yaml.UnmarshalStrict(text, &hints); err != nil {
		return hostUpdate{}, fmt.Errorf("the fake supports only deviceName and serialNumber: %w", err)
	}
	for _, d := range found.Disks {
		if slices.Contains([]string{"", d.Path, d.ByPath}, hints.DeviceName) &&
			slices.Contains([]string{"", d.Serial}, hints.SerialNumber) {
			update.Disks = []diskConfig{{d.ID, "install"}}
			return update, nil
		}
	}
	return hostUpdate{}, errNoDisk
}
