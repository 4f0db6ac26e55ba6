package main

import (
	"fmt"
	"time"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
)

// What the assisted service shows at each stage of the rack's install.

const inProgress = "installing-in-progress"

func master(i int, status, stage string) assistedtest.Host {
	return assistedtest.Host{
		Name: fmt.Sprint("master-", i), MAC: rackMAC(i), Address: fmt.Sprintf("127.0.111.2%d/8", i), Role: "master", IsRendezvous: i == 0,
		Status: status, Stage: stage,
	}
}

func clusterOf(status string, hosts ...assistedtest.Host) assistedtest.Cluster {
	return assistedtest.Cluster{ID: "first", Status: status, Info: "The cluster is " + status, Hosts: hosts}
}

// allAt returns a cluster whose three hosts have the same status and stage.
func allAt(clusterStatus, hostStatus, stage string) assistedtest.Cluster {
	return clusterOf(clusterStatus, master(0, hostStatus, stage), master(1, hostStatus, stage), master(2, hostStatus, stage))
}

// failingValidation returns a cluster whose master-2 fails a validation.
func failingValidation(hostStatus, id string) assistedtest.Cluster {
	cluster := allAt("insufficient", "known", "")
	for i := range cluster.Hosts {
		cluster.Hosts[i].Age = time.Hour
	}
	cluster.Hosts[2].Status = hostStatus
	cluster.Hosts[2].Failing = map[string]string{id: "The validation " + id + " fails."}
	return cluster
}

func installStarted() assistedtest.Cluster { return allAt("installing", "installing", "") }

func writingImage() assistedtest.Cluster {
	return allAt("installing", inProgress, "Writing image to disk")
}

// bootedImageAgain has master-1 announce its reboot, while master-2 is back in the image after its own.
func bootedImageAgain() assistedtest.Cluster {
	again := master(2, "installing-pending-user-action", "Rebooting")
	again.Info = "The host booted the installation image in place of its disk"
	return clusterOf("installing-pending-user-action", master(0, inProgress, "Waiting for control plane"), master(1, inProgress, "Rebooting"), again)
}

func rendezvousRebooting() assistedtest.Cluster {
	return clusterOf("installing", master(0, inProgress, "Rebooting"), master(1, inProgress, "Joined"), master(2, inProgress, "Configuring"))
}

// installFailed has master-1 fail, and take the others with it.
func installFailed(cause string) assistedtest.Cluster {
	cluster := allAt("error", "error", "")
	for i := range cluster.Hosts {
		cluster.Hosts[i].Info = "This host is part of a cluster that failed"
	}
	cluster.Hosts[1].Stage, cluster.Hosts[1].Info = "Failed", cause
	return cluster
}

// nodeStages has a piece of the text that `node-image monitor` must print at each stage of adding worker-1.
func nodeStages() []stageCase {
	worker := func(status, stage string, percent int, failing map[string]string) assistedtest.Cluster {
		return clusterOf("adding-hosts", assistedtest.Host{
			Name: "worker-1", MAC: "52:54:00:00:09:00", Role: "worker", Status: status, Stage: stage, Percent: percent, Failing: failing,
		})
	}
	noIgnition := map[string]string{"ignition-downloadable": "The Ignition config cannot be downloaded."}
	return []stageCase{
		{recording: "day2-01-imported", cluster: clusterOf("adding-hosts"), says: "Waiting for its agent"},
		{recording: "day2-02-insufficient", cluster: worker("insufficient", "", 0, noIgnition), says: "port 22623"},
		{recording: "day2-03-known", cluster: worker("known", "", 0, nil), says: "worker-1: worker known"},
		{recording: "day2-04-installing", cluster: worker(inProgress, "Writing image to disk", 40, nil), says: "%: Writing image to disk"},
		{recording: "day2-05-added", cluster: worker("added-to-existing-cluster", "Done", 100, nil), says: "worker-1: worker added-to-existing-cluster"},
	}
}
