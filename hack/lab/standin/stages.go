package main

import (
	"encoding/json"
	"os"
	"slices"
)

const (
	starting           = "Starting installation"
	installing         = "Installing"
	awaitsBootkube     = "Waiting for bootkube"
	writing            = "Writing image to disk"
	awaitsControlPlane = "Waiting for control plane"
	rebooting          = "Rebooting"
	// The lab reports this one, as the cluster's controller would, once the host has booted its disk.
	joined = "Joined"
)

var stages = []string{"", starting, installing, awaitsBootkube, writing, awaitsControlPlane, rebooting, joined, "Done"}

func (h *host) hasReached(stage string) bool {
	return slices.Index(stages, h.Progress.Stage) >= slices.Index(stages, stage)
}

// nextStage returns what a host's installer does next, or "" if it waits or has ended.
func (c *cluster) nextStage(h *host) string {
	isSingleNode := c.ControlPlane == 1 && h.Bootstrap
	followsOthers := !isSingleNode && (h.Bootstrap || h.Role == "worker")
	switch h.Progress.Stage {
	case "":
		return starting
	case starting:
		return installing
	case installing:
		if isSingleNode {
			return awaitsBootkube
		}
		return writing
	case awaitsBootkube:
		return writing
	case writing:
		if followsOthers {
			return awaitsControlPlane
		}
		return rebooting
	case awaitsControlPlane:
		if !slices.ContainsFunc(c.Hosts, h.awaits) {
			return rebooting
		}
	}
	return ""
}

// awaits reports whether another host blocks this one's reboot.
func (h *host) awaits(other *host) bool {
	if other == h || other.Bootstrap {
		return false
	}
	if other.Role == "worker" {
		return h.Bootstrap && !other.hasReached(rebooting)
	}
	return !other.hasReached(joined)
}

func instruct(r request) (any, error) {
	c, h, err := r.host()
	if err != nil || h.Status != "installing" && h.Status != "installing-in-progress" {
		return instruction{}, err
	}
	return instruction{
		Stage: c.nextStage(h), InstallerImage: os.Getenv("INSTALLER_IMAGE"), CopyNetwork: r.InfraEnv.StaticNetwork,
		InstallerArgs: h.InstallerArgs, Disk: h.Disk, IsSingleNode: c.ControlPlane == 1 && h.Bootstrap,
	}, nil
}

func reportProgress(r request) (any, error) {
	c, h, err := r.host()
	if err != nil {
		return nil, err
	}
	var given step
	if err := json.Unmarshal(r.body, &given); err != nil {
		return nil, err
	}
	h.Progress.step = given
	h.Progress.Percent = 100 * slices.Index(stages, given.Stage) / (len(stages) - 1)
	c.Progress.Total = max(c.Progress.Total, 10+h.Progress.Percent/2)
	r.recordEvent("host_install_progress_updated", "Host: %s, reached installation stage %s%s",
		h.Name, given.Stage, unless(given.Info == "", ": %s", given.Info))
	if c.Status == "adding-hosts" && given.Stage == rebooting {
		h.Progress.Stage = "Done"
		r.setHost(h, "added-to-existing-cluster", "Host has rebooted and no further updates will be posted")
		return h, nil
	}
	r.setHost(h, "installing-in-progress", given.Stage)
	return h, nil
}
