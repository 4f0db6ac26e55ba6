package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// planDisks finds the disk of each host whose hints or MACs change, and fails on new hints that match none.
func (r *run) planDisks(plan *Plan, pairs []revision.Pair) error {
	var unmatched []string
	for i, described := range r.recipe.Site.Hosts {
		pair := pairs[i]
		host, isRegistered := findHost(plan.cluster, pair.After.MACs)
		if !isRegistered {
			continue
		}
		isSame := pair.Before != nil && pair.Before.Hints == pair.After.Hints && slices.ContainsFunc(pair.Before.MACs, host.HasMAC)
		inventory := host.Inventory()
		disk := Disk{Host: described.Label()}
		for _, matching := range inventory.DisksFor(described.RootDeviceHints) {
			disk.OneOf = append(disk.OneOf, matching.String())
		}
		if disk.OneOf == nil {
			r.Warnf("The rootDeviceHints of %s match no usable disk. It has:%s", disk.Host, listDisks(inventory))
		}
		switch {
		case isSame:
		case disk.OneOf == nil:
			unmatched = append(unmatched, disk.Host)
		default:
			plan.Disks = append(plan.Disks, disk)
		}
	}
	if len(unmatched) > 0 {
		return hint.Errorf("nothing was changed: the rootDeviceHints of %s match no usable disk", strings.Join(unmatched, ", ")).
			WithHint("correct them, and apply again")
	}
	return nil
}

func listDisks(inventory assisted.Inventory) string {
	var lines strings.Builder
	for _, disk := range inventory.Disks {
		fmt.Fprintf(&lines, "\n  %s", disk)
		if !disk.Eligibility.IsEligible {
			fmt.Fprintf(&lines, ", not usable: %s", strings.Join(disk.Eligibility.Reasons, "; "))
		}
	}
	return cmp.Or(lines.String(), " none")
}

// updateService makes the changes that have a call of their own. Hosts that register later get theirs from the rendezvous host.
func (r *run) updateService(ctx context.Context, plan Plan) error {
	service, s := r.rendezvous.service, r.recipe.Site
	if plan.Has(revision.APIVIPs) || plan.Has(revision.IngressVIPs) {
		if err := service.SetVIPs(ctx, plan.cluster.ID, s.Cluster.APIVIPs[0], s.Cluster.IngressVIPs[0]); err != nil {
			return fmt.Errorf("cannot change the VIPs: %w", err)
		}
	}
	if plan.Has(revision.NTPSources) {
		if err := service.SetNTPSources(ctx, s.Live.NTPSources); err != nil {
			return fmt.Errorf("cannot change the NTP sources: %w", err)
		}
	}
	cluster, err := r.rendezvous.waitingCluster(ctx)
	if err != nil {
		return err
	}
	pairs := revision.Pairs(plan.before.Hosts, r.system.Revision.Hosts)
	for i, described := range s.Hosts {
		host, isRegistered := findHost(cluster, pairs[i].After.MACs)
		update := hostUpdate(host, pairs[i], described.RootDeviceHints)
		if !isRegistered || update == (assisted.HostUpdate{}) {
			continue
		}
		if err := service.UpdateHost(ctx, host.ID, update); err != nil {
			return fmt.Errorf("cannot change %s: %w", described.Label(), err)
		}
	}
	return nil
}

func hostUpdate(host assisted.Host, pair revision.Pair, hints config.RootDeviceHints) assisted.HostUpdate {
	var update assisted.HostUpdate
	before, after := cmp.Or(pair.Before, &revision.Host{}), pair.After
	if after.Name != cmp.Or(host.Name, host.Inventory().Hostname) {
		update.Name = after.Name
	}
	switch {
	case after.Role != "" && after.Role != host.Role:
		update.Role = after.Role
	case after.Role == "" && before.Role != "" && !host.Bootstrap:
		update.Role = "auto-assign"
	}
	// As with the release's client, a selected disk that matches stays.
	disks := host.Inventory().DisksFor(hints)
	if len(disks) > 0 && !slices.ContainsFunc(disks, func(disk assisted.Disk) bool { return disk.ID == host.InstallationDiskID }) {
		update.DiskID = disks[0].ID
	}
	return update
}
