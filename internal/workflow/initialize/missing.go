package initialize

import (
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/discover"
)

// MissingError names every option that is needed, and that neither the sheet nor an earlier run gives.
type MissingError struct {
	Options []option.Name
}

func (e *MissingError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the error with its hint.
func (e *MissingError) Unwrap() error {
	var names []string
	for _, name := range e.Options {
		names = append(names, string(name))
	}
	missing := hint.Errorf("these are missing: %s", strings.Join(names, ", "))
	if slices.Contains(e.Options, option.NodeIP) {
		return missing.WithHint("add them for a single node, or use %s with a sheet of hosts", option.Sheet)
	}
	return missing.WithHint("add them; the sheet may also have a column for the domain, the VIPs and each setting of the network")
}

func (r *run) findMissing() error {
	var missing []option.Name
	need := func(name option.Name, isMissing bool) {
		if isMissing && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	for _, cluster := range r.sheet.Clusters {
		need(option.ClusterName, r.nameOf(cluster) == "")
		need(option.Domain, cluster.Domain == "" && !r.failsCell(cluster.Hosts[0], sheet.Domain, false))
	}
	need(option.Bundle, r.answers.SiteServer != "" && r.Bundle == "")
	need(option.Release, r.Release == "")
	need(option.PullSecret, r.pullSecret == nil && r.answers.SiteServer == "" && !strings.Contains(r.Release, "okd"))
	need(option.SSHKey, r.answers.SSHKey == "")
	for _, cluster := range r.sheet.Clusters {
		for _, name := range r.missingOfNetwork(cluster) {
			need(name, true)
		}
	}
	if err := r.sheet.Err(); err != nil || len(missing) == 0 {
		return err
	}
	return &MissingError{missing}
}

// failsCell blames the row for a missing value, if the sheet has its column.
func (r *run) failsCell(host sheet.Host, column sheet.Column, isIPv6 bool) bool {
	hasColumn := r.sheet.Path != "" && r.sheet.Has(column)
	if hasColumn {
		r.sheet.Fail(host.Line, r.sheet.TitleFor(column, isIPv6), "a value is required", "add it")
	}
	return hasColumn
}

func (r *run) missingOfNetwork(cluster *sheet.Cluster) (missing []option.Name) {
	need := func(name option.Name, isMissing bool) {
		if isMissing {
			missing = append(missing, name)
		}
	}
	first, rendezvous := &cluster.Hosts[0], discover.RendezvousIP(cluster)
	if r.sheet.Path == "" {
		need(option.NodeIP, len(first.Static()) == 0)
		// Without a MAC nothing can be set on the host, which then uses DHCP.
		hasSettings := r.request.Gateway != "" || len(first.DNS) > 0 || first.VLAN+first.MTU > 0 || first.Bond != ""
		need(option.MACAddress, len(first.MACs) == 0 && hasSettings)
	} else {
		need(option.RendezvousIP, !rendezvous.IsValid())
		isAllDHCP := !slices.ContainsFunc(cluster.Hosts, func(host sheet.Host) bool { return len(host.Static()) > 0 })
		need(option.PrefixLength, isAllDHCP && first.IPv4.PrefixLength == 0 && !r.failsCell(*first, sheet.Prefix, false))
	}
	for _, host := range cluster.Hosts {
		for _, address := range host.Static() {
			need(option.PrefixLength, address.PrefixLength == 0 && !r.failsCell(host, sheet.Prefix, address.IP.Is6()))
		}
		if len(host.Static()) > 0 && (r.sheet.Path != "" || len(host.MACs) > 0) {
			need(option.Gateway, !host.IPv4.Gateway.IsValid() && !host.IPv6.Gateway.IsValid() && !r.failsCell(host, sheet.Gateway, false))
			need(option.DNS, len(host.DNS) == 0 && !r.failsCell(host, sheet.DNS, false))
		}
	}
	need(option.APIVIPs, r.needsVIPs(cluster) && len(cluster.APIVIPs) == 0)
	need(option.IngressVIPs, r.needsVIPs(cluster) && len(cluster.IngressVIPs) == 0)
	return missing
}
