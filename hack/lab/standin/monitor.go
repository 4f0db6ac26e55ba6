package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// monitor moves the cluster and its hosts through the real service's statuses.
func (s *service) monitor(st *state) {
	if len(st.Clusters) == 0 {
		return
	}
	c := st.Clusters[0]
	switch c.Status {
	case "insufficient", "ready", "adding-hosts":
		s.validate(st, c)
	case "preparing-for-installation":
		if time.Since(c.Since) > preparationTime(c) {
			st.prepare(c)
		}
	case "installing":
		if slices.ContainsFunc(c.Hosts, func(h *host) bool { return h.Status == "error" }) {
			st.setCluster(c, "error", "cluster has hosts in error")
		}
	}
}

// preparationTime is short, except for a second install: the real service takes minutes,
// which leaves time to stop it.
func preparationTime(c *cluster) time.Duration {
	for _, h := range c.Hosts {
		if slices.ContainsFunc(h.inventory().Disks, func(d disk) bool { return d.Bootable }) {
			return time.Minute
		}
	}
	return 4 * time.Second
}

func (s *state) setCluster(c *cluster, status, info string) {
	c.StatusInfo = info
	if c.Status != status {
		c.Status = status
		c.Since = time.Now()
		s.recordEvent("cluster_status_updated", "Updated status of the cluster to %s", status)
	}
}

func (s *state) setHost(h *host, status, info string) {
	h.StatusInfo = info
	if h.Status != status {
		s.recordEvent("host_status_updated", "Host %s: updated status from %s to %s (%s)", h.Name, h.Status, status, info)
		h.Status = status
	}
}

// failures returns validations_info for checks by id, each with a message if it fails.
func failures(group string, checks map[string]string) (info string, anyFails bool) {
	var list []map[string]string
	for id, message := range checks {
		if message != "" {
			list = append(list, map[string]string{"id": id, "status": "failure", "message": message})
		}
	}
	slices.SortFunc(list, func(a, b map[string]string) int { return strings.Compare(a["id"], b["id"]) })
	text, _ := json.Marshal(map[string]any{group: append([]map[string]string{}, list...)})
	return string(text), len(list) > 0
}

func unless(ok bool, format string, args ...any) string {
	if ok {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (s *service) validate(st *state, c *cluster) {
	masters := 0
	allKnown := true
	for _, h := range c.Hosts {
		if isInstalling(h.Status) || h.Status == "added-to-existing-cluster" {
			continue
		}
		role := "worker"
		found := h.inventory()
		if h.Role == "master" || h.Role == "auto-assign" && masters < c.ControlPlane {
			role = "master"
			masters++
		}
		if c.ControlPlane == 1 {
			role = "sno"
		}
		needs := s.hardware[role]
		var fails bool
		h.Validations, fails = failures("hardware", map[string]string{
			"has-cpu-cores-for-role": unless(found.CPU.Count >= needs.Cores,
				"Require at least %d CPU cores for role %s, found only %d", needs.Cores, role, found.CPU.Count),
			"has-memory-for-role": unless(found.Memory.Bytes>>20 >= needs.RAM,
				"Require at least %d MiB RAM for role %s", needs.RAM, role),
			"hostname-valid": unless(!strings.HasPrefix(h.Name, "localhost"),
				"The host name %s is forbidden", h.Name),
		})
		if fails {
			allKnown = false
			st.setHost(h, "insufficient", "Host does not meet the minimum hardware requirements")
		} else {
			st.setHost(h, "known", "Host is ready to be installed")
		}
	}
	if c.Status == "adding-hosts" {
		return
	}
	// Like the real one, it does not know how many workers to expect.
	var fails bool
	c.Validations, fails = failures("hosts-data", map[string]string{
		"sufficient-masters-count": unless(masters == c.ControlPlane,
			"The cluster must have exactly %d dedicated control plane nodes", c.ControlPlane),
		"all-hosts-are-ready-to-install": unless(allKnown, "The cluster has hosts that are not ready to install."),
	})
	if fails {
		st.setCluster(c, "insufficient", "Cluster is not ready for install")
	} else {
		st.setCluster(c, "ready", "Cluster ready to be installed")
	}
}

// prepare fails the first N requests if an extra manifest is named fail-preparation-N-times.
func (s *state) prepare(c *cluster) {
	var manifests []string
	failing := 0
	entries, _ := os.ReadDir(manifestDir)
	for _, entry := range entries {
		manifests = append(manifests, entry.Name())
		_, _ = fmt.Sscanf(entry.Name(), "fail-preparation-%d-times", &failing)
	}
	reason := unless(c.Requests > failing, "the fake was told to fail request %d", c.Requests) +
		unless(slices.ContainsFunc(c.Hosts, func(h *host) bool { return h.Bootstrap }), "no host has BOOTSTRAP_HOST_MAC")
	if reason != "" {
		c.Preparation.Status, c.Preparation.Reason = "failed", reason
		s.setCluster(c, "ready", "Cluster ready to be installed")
		return
	}
	c.Preparation.Status, c.Preparation.Reason = "success", ""
	c.Progress.Total = 10
	s.recordEvent("cluster_prepared", "Installing %d hosts, with the extra manifests %v", len(c.Hosts), manifests)
	for _, h := range c.Hosts {
		s.startHost(h)
	}
	s.setCluster(c, "installing", "Installation in progress")
}

func (s *state) startHost(h *host) {
	s.recordEvent("host_install_started", "Host %s: role=%s bootstrap=%t disk=%s", h.Name, h.Role, h.Bootstrap, h.Disk)
	s.setHost(h, "installing", "Installation is in progress")
}
