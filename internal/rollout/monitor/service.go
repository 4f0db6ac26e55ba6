package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// The rendezvous host asks for the install within seconds of `ready`, for as long as it has tries left.
const readyTimeout = time.Minute

func (m *Install) describeService(report *status.Report, cluster *assisted.Cluster) {
	if cluster == nil {
		report.Phase, report.Info = status.Waiting, "The service is up. Waiting for the rendezvous host to register the cluster"
		report.Hosts = m.withMissing(nil)
		return
	}
	var hosts []status.Host
	for _, host := range cluster.Hosts {
		hosts = append(hosts, describeHost(host))
	}
	report.Hosts = m.withMissing(hosts)
	report.Status, report.Percent = cluster.Status, cluster.Progress.Percent
	report.Phase, report.Info = status.Installing, cluster.StatusInfo
	expected := m.State.Install.HostCount
	if cluster.Status != "ready" || len(hosts) != expected {
		m.readySince = time.Time{}
	} else if m.readySince.IsZero() {
		m.readySince = m.now()
	}
	switch cluster.Status {
	case "error", "cancelled":
		report.Phase, report.Info = status.Failed, failureOf(cluster)
	case "insufficient", "pending-for-input", "ready":
		report.Phase = status.Waiting
		m.describeWait(report, cluster)
	}
}

func (m *Install) describeWait(report *status.Report, cluster *assisted.Cluster) {
	present, expected := len(cluster.Hosts), m.State.Install.HostCount
	isStuck := !m.readySince.IsZero() && m.now().Sub(m.readySince) > readyTimeout
	add := func(id, message, remedy string) {
		report.Problems = append(report.Problems, status.Problem{ID: id, Message: message, Remedy: remedy})
	}
	if cluster.Status != "ready" {
		isDiscovering := slices.ContainsFunc(cluster.Hosts, func(h assisted.Host) bool { return h.Status == "discovering" })
		isComplete := present >= expected && !isDiscovering
		// Until all hosts are there, the cluster's checks fail for that reason alone.
		report.Problems = slices.DeleteFunc(problemsOf(cluster.Validations), func(p status.Problem) bool {
			return p.ID == "all-hosts-are-ready-to-install" || p.ID == "sufficient-masters-count" && !isComplete
		})
	}
	switch {
	case present < expected:
		report.Info = fmt.Sprintf("Waiting for hosts: %d of %d have reported", present, expected)
	case present > expected:
		add("too-many-hosts", fmt.Sprintf("%d hosts have booted the image, and the cluster has %d", present, expected),
			"power off the others, and restart the rendezvous host")
	case cluster.Status != "ready":
		report.Info = "Waiting for the checks of the hosts and the cluster to pass"
	case isStuck && cluster.Preparation.Status == "failed":
		report.Phase, report.Info = status.Failed, "The preparation failed, and is not tried again: "+cluster.Preparation.Reason
		return
	case isStuck:
		add("not-requested", "The cluster is ready, but the rendezvous host does not ask for the install",
			"see its console: a disk hint may match no disk, a MAC no host, or a host may keep failing the preparation")
	}
	if cluster.Preparation.Status == "failed" {
		add("preparation", "The preparation failed: "+cluster.Preparation.Reason,
			"the rendezvous host tries a few times; if the reason is in the config, correct it and boot a new image")
	}
}

// failureOf finds the cause, which only the host that failed first has.
func failureOf(cluster *assisted.Cluster) string {
	var causes []string
	for _, host := range cluster.Hosts {
		if host.Status == "error" && !strings.Contains(host.StatusInfo, "part of a cluster that failed") {
			causes = append(causes, fmt.Sprintf("host %s: %s", describeHost(host).Name, host.StatusInfo))
		}
	}
	slices.Sort(causes)
	if cluster.Status == "cancelled" {
		return strings.Join(append([]string{"The install was cancelled: " + cluster.StatusInfo}, causes...), "; ")
	}
	return "The install failed: " + cmp.Or(strings.Join(causes, "; "), cluster.StatusInfo)
}

// describeHost converts one of the service's hosts to a host of a report.
func describeHost(host assisted.Host) status.Host {
	inventory := host.Inventory()
	described := status.Host{
		Name: cmp.Or(host.Name, inventory.Hostname, host.ID), Role: host.Role, Status: host.Status, Info: host.StatusInfo,
		Stage: host.Progress.Stage, Percent: host.Progress.Percent, IsRendezvous: host.Bootstrap,
	}
	if host.Role == "auto-assign" {
		described.Role = cmp.Or(host.SuggestedRole, host.Role)
	}
	for _, nic := range inventory.Interfaces {
		described.MACs = append(described.MACs, strings.ToLower(nic.MAC))
		for _, prefix := range slices.Concat(nic.IPv4, nic.IPv6) {
			address, _, _ := strings.Cut(prefix, "/")
			described.Addresses = append(described.Addresses, address)
		}
	}
	switch host.Status {
	case "insufficient", "pending-for-input", "disconnected", "known":
		described.Problems = problemsOf(host.Validations)
	case "installing-pending-user-action":
		const remedy = "eject the image, and restart the host from its disk"
		described.Problems = []status.Problem{{ID: "boot-order", Message: host.StatusInfo, Remedy: remedy}}
	}
	if host.Status == "known" {
		for i := range described.Problems {
			described.Problems[i].Message += " (this does not block the install)"
		}
	}
	return described
}

func problemsOf(validations assisted.Validations) []status.Problem {
	var problems []status.Problem
	for _, check := range validations.Failing() {
		message := strings.TrimRight(check.Message, ". ")
		problems = append(problems, status.Problem{ID: check.ID, Message: message, Remedy: remedyFor(check.ID)})
	}
	return problems
}

// IsHost reports whether a host that was seen is the expected one.
func IsHost(seen status.Host, expected assetdir.HostID) bool {
	if len(seen.MACs) > 0 {
		return slices.ContainsFunc(expected.MACs, func(mac string) bool { return slices.Contains(seen.MACs, mac) })
	}
	for _, address := range expected.Addresses {
		if slices.Contains(seen.Addresses, address.String()) {
			return true
		}
	}
	return seen.Name == expected.Name
}

// withMissing adds the hosts of the config that have not appeared, and sorts: the service's order changes between reads.
func (m *Install) withMissing(seen []status.Host) []status.Host {
	hosts := append([]status.Host{}, seen...)
	for _, expected := range m.State.Install.Hosts {
		if !slices.ContainsFunc(seen, func(host status.Host) bool { return IsHost(host, expected) }) {
			hosts = append(hosts, missingHost(expected))
		}
	}
	slices.SortStableFunc(hosts, func(a, b status.Host) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), slices.Compare(a.MACs, b.MACs))
	})
	return hosts
}

// missingHost describes a host that has not appeared.
func missingHost(expected assetdir.HostID) status.Host {
	host := status.Host{
		Name: expected.Label(), Role: expected.Role, MACs: expected.MACs, Status: status.Missing, Info: "It has not appeared yet",
	}
	for _, address := range expected.Addresses {
		host.Addresses = append(host.Addresses, address.String())
	}
	return host
}
