package monitor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

const notAppeared = "It has not appeared yet"

// describeHost converts one of the service's hosts to a host of a report.
func describeHost(host assisted.Host) status.Host { return describeHostWith(host, host.Inventory()) }

func describeHostWith(host assisted.Host, inventory assisted.Inventory) status.Host {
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
		described.Problems = []status.Problem{{ID: "boot-order", Message: oneLine(host.StatusInfo), Remedy: remedy}}
	}
	for i, problem := range described.Problems {
		if host.Status == "known" || problem.ID == "ntp-synced" {
			described.Problems[i].Message += " (this does not block the install)"
		} else if problem.ID == "has-min-valid-disks" && len(inventory.Disks) > 0 {
			described.Problems[i].Message += ". " + listDisks(inventory, config.RootDeviceHints{})
		}
	}
	return described
}

// oneLine is for a peer's text in a problem's message, where lines would be taken for a list.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func problemsOf(validations assisted.Validations) []status.Problem {
	var problems []status.Problem
	for _, check := range validations.Failing() {
		message := strings.TrimRight(oneLine(check.Message), ". ")
		problem := status.Problem{ID: check.ID, Message: message, Remedy: remedyFor(check.ID)}
		if isUnverified(message) {
			problem.Remedy = "the service waits for a host in the machine network to look for it"
		}
		problems = append(problems, problem)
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
		Name: expected.Label(), Role: expected.Role, MACs: expected.MACs, Status: status.Missing, Info: notAppeared,
	}
	for _, address := range expected.Addresses {
		host.Addresses = append(host.Addresses, address.String())
	}
	return host
}
