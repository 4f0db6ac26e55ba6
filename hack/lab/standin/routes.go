package main

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// As in the real service, uploaded manifests are not in the database.
const manifestDir = "/data/manifests"

func listClusters(r request) (any, error) {
	listed := []cluster{}
	for _, c := range r.Clusters {
		listed = append(listed, *c)
		if r.URL.Query().Get("with_hosts") != "true" {
			listed[len(listed)-1].Hosts = []*host{}
		}
	}
	return listed, nil
}

func listHosts(r request) (any, error) {
	c, err := r.cluster()
	if err != nil {
		return nil, err
	}
	return c.Hosts, nil
}

type registration struct {
	cluster
	PullSecret string
}

func (s *service) registerCluster(r request) (any, error) {
	var given registration
	if err := json.Unmarshal(r.body, &given); err != nil {
		return nil, err
	}
	if s.releases[0]["url"] != given.ReleaseImage {
		return nil, refuse(http.StatusBadRequest, "no release image found for %s", given.ReleaseImage)
	}
	if err := checkPullSecret(given.PullSecret, given.ReleaseImage); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	return r.add(given.cluster, "insufficient"), nil
}

func importCluster(r request) (any, error) {
	var given cluster
	err := json.Unmarshal(r.body, &given)
	return r.add(given, "adding-hosts"), err
}

func (s *state) add(c cluster, status string) *cluster {
	c.ID = uuid.NewString()
	c.Hosts = []*host{}
	c.Status, c.StatusInfo = status, "Cluster is not ready for install"
	s.Clusters = append(s.Clusters, &c)
	s.recordEvent("cluster_registration_succeeded", "Registered cluster %s", c.Name)
	return &c
}

func saveOverrides(r request) (any, error) {
	c, err := r.cluster()
	if err != nil {
		return nil, err
	}
	var overrides string
	if err := json.Unmarshal(r.body, &overrides); err != nil {
		return nil, err
	}
	if err := fakeRelease.checkOverrides(overrides); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	c.Overrides = overrides
	r.recordEvent("install_config_applied", "Custom install config was applied to the cluster")
	return nil, nil
}

func listManifests(request) (any, error) {
	files, err := os.ReadDir(manifestDir)
	listed := []map[string]string{}
	for _, file := range files {
		listed = append(listed, map[string]string{"folder": "openshift", "file_name": file.Name()})
	}
	return listed, err
}

func saveManifest(r request) (any, error) {
	var name string
	if err := json.Unmarshal(r.body, &name); err != nil {
		return nil, err
	}
	if strings.HasPrefix(filepath.Base(name), "refused") {
		return nil, refuse(http.StatusBadRequest, "the fake was told to refuse %s", filepath.Base(name))
	}
	return name, os.WriteFile(filepath.Join(manifestDir, filepath.Base(name)), nil, 0o600)
}

func (s *service) registerInfraEnv(r request) (any, error) {
	var given infraEnv
	if err := json.Unmarshal(r.body, &given); err != nil {
		return nil, err
	}
	if arch := s.releases[0]["cpu_architecture"]; arch != "multi" && arch != cmp.Or(given.Architecture, "x86_64") {
		return nil, refuse(http.StatusBadRequest, "the release is not for %s", given.Architecture)
	}
	given.ID = os.Getenv("INFRA_ENV_ID")
	r.InfraEnv = &given
	r.recordEvent("infra_env_registered", "Registered infra env")
	return given, nil
}

func isInstalling(status string) bool {
	return strings.HasPrefix(status, "installing") || strings.HasPrefix(status, "preparing") || status == "error"
}

func registerHost(r request) (any, error) {
	c, err := r.cluster()
	if err != nil {
		return nil, err
	}
	given := host{Role: "auto-assign", Status: "discovering", RegisteredAt: time.Now().UTC()}
	if err := json.Unmarshal(r.body, &struct {
		ID        *string `json:"id"`
		Inventory *string `json:"inventory"`
	}{&given.ID, &given.Inventory}); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(c.Hosts, func(h *host) bool { return h.ID == given.ID }); i >= 0 {
		known := c.Hosts[i]
		known.RegisteredAt, known.Inventory = given.RegisteredAt, given.Inventory
		if known.Progress.Stage == rebooting {
			r.setHost(known, "installing-pending-user-action", "The host booted the installation image in place of its disk")
		} else if strings.HasPrefix(known.Status, "installing") {
			r.setHost(known, "error", "The host unexpectedly restarted during the installation")
		}
		return known, nil
	}
	if isInstalling(c.Status) {
		return nil, refuse(http.StatusConflict, "Host can register only in one of the states before the install")
	}
	found := given.inventory()
	given.Name = found.Hostname
	given.Bootstrap = found.hasMAC(os.Getenv("BOOTSTRAP_HOST_MAC"))
	if given.Bootstrap {
		given.Role = "master"
	} else if c.Status == "adding-hosts" {
		given.Role = "worker"
	}
	c.Hosts = append(c.Hosts, &given)
	r.recordEvent("host_registration_succeeded", "Host %s: Successfully registered", given.Name)
	return given, nil
}

func (h *host) inventory() (found inventory) {
	_ = json.Unmarshal([]byte(h.Inventory), &found)
	return found
}

func startInstall(r request) (any, error) {
	c, err := r.cluster()
	if err != nil {
		return nil, err
	}
	if c.Status != "ready" {
		r.recordEvent("install_refused", "Refused an install request in status %s", c.Status)
		return nil, refuse(http.StatusConflict, "Cluster is not ready for installation")
	}
	conf, _ := os.ReadFile("/etc/containers/registries.conf")
	if err := checkMirrorNames(string(conf)); err != nil {
		r.recordEvent("install_refused", "Failed to prepare the installation: %v", err)
		return nil, refuse(http.StatusConflict, "Cluster is not ready for installation")
	}
	c.Requests++
	r.setCluster(c, "preparing-for-installation", "Preparing cluster for installation")
	return c, nil
}

func installHost(r request) (any, error) {
	c, h, err := r.host()
	if err != nil {
		return nil, err
	}
	if h.Status != "known" || c.Status != "adding-hosts" {
		return nil, refuse(http.StatusConflict, "cannot install host in state %s", h.Status)
	}
	r.startHost(h)
	return h, nil
}
