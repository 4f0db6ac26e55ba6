package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
)

const bootAll = "boot every host from a new image, with `bareboot agent boot` or `bareboot agent create image`"

// Plan is the difference between the files and the waiting install, and what it takes to remove it.
type Plan struct {
	Changes []revision.Change `json:"changes"`
	// Disks has the disk to erase of each host for which that may change.
	Disks []Disk `json:"disks"`
	// NewImage names the hosts that must boot again. With BootsRendezvous, the changes take effect only then.
	NewImage        []string `json:"newImage"`
	BootsRendezvous bool     `json:"bootsRendezvous"`
	// Leaving has the MACs that the files no longer list. Their servers are kept out of the cluster.
	Leaving []string `json:"leaving"`
	// CanHold is false if the rendezvous host takes no request, so that nothing keeps it from installing with its old values.
	CanHold bool `json:"canHold"`
	// RegistersAgain is set if the rendezvous host registers the cluster anew. The hosts then repeat their checks, without a reboot.
	RegistersAgain bool `json:"registersAgain"`
	// WasHeld is set if an earlier apply left the install on hold.
	WasHeld   bool `json:"wasHeld"`
	IsApplied bool `json:"applied"`

	before revision.Revision
	// cluster is nil if the service has none, or does not answer.
	cluster        *assisted.Cluster
	outdated       []revision.Outdated
	toBoot         []assetdir.HostID
	rendezvousMACs []string
}

// Disk has the disks that a host's hints match. If they are several, the service chooses, and may choose anew when it restarts.
type Disk struct {
	Host  string   `json:"host"`
	OneOf []string `json:"oneOf"`
}

// HasWork reports whether there is anything to apply.
func (p Plan) HasWork() bool { return len(p.Changes) > 0 || p.WasHeld }

// Has reports whether a setting of the cluster changes.
func (p Plan) Has(setting string) bool {
	return slices.ContainsFunc(p.Changes, func(c revision.Change) bool { return c.Host == "" && c.Setting == setting })
}

func (r *run) plan(ctx context.Context) (Plan, error) {
	cluster, before, serviceErr := r.rendezvous.read(ctx)
	if serviceErr != nil {
		var err error
		if before, err = r.lastRevision(serviceErr); err != nil {
			return Plan{}, err
		}
	}
	after := r.system.Revision
	plan := Plan{
		Changes: append([]revision.Change{}, revision.Compare(before, after)...), Disks: []Disk{}, NewImage: []string{},
		Leaving: []string{}, WasHeld: before.Hold != "", CanHold: serviceErr == nil, before: before, cluster: cluster,
	}
	if names := settingsOfEveryImage(plan.Changes); len(names) > 0 {
		for _, host := range r.recipe.Site.AllHosts() {
			plan.NewImage = append(plan.NewImage, host.Label())
		}
		return plan, hint.Errorf("nothing was changed: every host takes %s from its image", strings.Join(names, " and ")).
			WithHint("undo that to apply the rest, or %s", bootAll)
	}
	pairs := revision.Pairs(before.Hosts, after.Hosts)
	r.planBoots(&plan, pairs, errors.Is(serviceErr, errUnregistered) && len(plan.Changes) > 0)
	if plan.Has(revision.WipeDisks) {
		r.planBootOfAll(&plan)
	}
	r.planOutdated(&plan, pairs)
	if serviceErr != nil {
		return plan, r.checkWithoutService(plan, serviceErr)
	}
	// What an unfinished apply left in the service is unknown, and a removed host may be off. A new database has neither.
	plan.RegistersAgain = !plan.BootsRendezvous && (plan.WasHeld || r.hasLeavingHost(plan) || !r.isPatchable(plan.Changes))
	return plan, r.planDisks(&plan, pairs)
}

// lastRevision returns that of the directory's last image, for a rendezvous host that cannot tell its own.
func (r *run) lastRevision(serviceErr error) (revision.Revision, error) {
	if !errors.Is(serviceErr, errUnregistered) && !errors.Is(serviceErr, errUnreachable) {
		return revision.Revision{}, serviceErr
	}
	if r.recipe.Assets.State.Rollout.HasBegun {
		return revision.Revision{}, errHasBegun
	}
	last, isKept, err := assetdir.ReadRevision(r.Dir)
	if err == nil && !isKept {
		err = errOldImage
	}
	return last, err
}

func settingsOfEveryImage(changes []revision.Change) (names []string) {
	for _, change := range changes {
		if change.Host == "" && change.NeedsImage && change.Setting != revision.WipeDisks {
			names = append(names, change.Setting)
		}
	}
	return names
}

// isPatchable reports whether calls to the service can make the changes. For the other settings its rules differ by release,
// or from those of a registration: it refuses a machine network, and can drop the second address family.
func (r *run) isPatchable(changes []revision.Change) bool {
	cluster := r.recipe.Site.Cluster
	hasPlainVIPs := len(cluster.APIVIPs) == 1 && len(cluster.IngressVIPs) == 1 && len(cluster.MachineNetworks) == 1
	return !slices.ContainsFunc(changes, func(c revision.Change) bool {
		isVIP := c.Setting == revision.APIVIPs || c.Setting == revision.IngressVIPs
		if c.Setting == revision.Hints { // no call gives the choice of the disk back to the service
			return c.To == ""
		}
		return c.Host == "" && c.Setting != revision.NTPSources && (!isVIP || !hasPlainVIPs)
	})
}

// planBoots lists the hosts that need a new image.
func (r *run) planBoots(plan *Plan, pairs []revision.Pair, bootsRendezvous bool) {
	plan.BootsRendezvous = bootsRendezvous
	isNamed := false
	for _, pair := range pairs {
		isRendezvous := r.isRendezvous(pair.Before, plan.cluster) || r.isRendezvous(pair.After, plan.cluster)
		needsImage := pair.NeedsImage() || isRendezvous && (bootsRendezvous || pair.After == nil)
		plan.BootsRendezvous = plan.BootsRendezvous || isRendezvous && needsImage
		if pair.After == nil {
			continue
		}
		if isRendezvous {
			isNamed = true
			plan.rendezvousMACs = append(plan.rendezvousMACs, pair.After.MACs...)
		}
		if needsImage {
			plan.NewImage = append(plan.NewImage, pair.After.Label())
			plan.toBoot = append(plan.toBoot, assetdir.HostID{Name: pair.After.Name, MACs: pair.After.MACs})
		}
	}
	if plan.BootsRendezvous && !isNamed {
		plan.NewImage = append(plan.NewImage, fmt.Sprint("the host at ", r.recipe.Site.Cluster.RendezvousIP))
	}
}

// planBootOfAll is for the wipeDisks of hosts that cannot be kept out one by one.
// A refusal would leave the install free to wipe the old ones.
func (r *run) planBootOfAll(plan *Plan) {
	plan.BootsRendezvous, plan.NewImage, plan.toBoot = true, []string{}, site.IDs(r.recipe.Site.AllHosts())
	for _, host := range plan.toBoot {
		plan.NewImage = append(plan.NewImage, host.Label())
	}
	if len(plan.toBoot) == 0 {
		plan.NewImage = []string{"every host"}
	}
}

func (r *run) isRendezvous(host *revision.Host, cluster *assisted.Cluster) bool {
	if host == nil {
		return false
	}
	wanted := r.recipe.Site.Cluster
	if wanted.HostCounts.Total() == 1 || slices.Contains(host.Addresses, wanted.RendezvousIP) {
		return true
	}
	if registered, ok := findHost(cluster, host.MACs); ok {
		return registered.Bootstrap
	}
	for _, record := range r.recipe.Assets.State.Rollout.Records {
		if record.IsRendezvous && host.SharesMAC(record.Host.MACs) {
			return true
		}
	}
	return false
}

// checkWithoutService allows only a plan that boots the rendezvous host again.
func (r *run) checkWithoutService(plan Plan, serviceErr error) error {
	switch {
	case plan.BootsRendezvous:
		return nil
	case errors.Is(serviceErr, errUnregistered):
		return hint.Errorf("%w, and the files are those of the last image", serviceErr).
			WithHint("see why in `bareboot agent status`, and correct the files; " +
				"if that is done, boot the rendezvous host from the last image")
	}
	return hint.Errorf("%w", serviceErr).WithHint(
		"if the rendezvous host is still starting, try again once `bareboot agent status` shows its service; otherwise %s", bootAll)
}

// planOutdated lists what must stay out of the cluster.
func (r *run) planOutdated(plan *Plan, pairs []revision.Pair) {
	after := r.system.Revision
	entries := slices.Concat(after.Outdated, plan.before.Outdated)
	for _, pair := range pairs {
		for _, entry := range pair.Outdated() {
			entries = append(entries, entry)
			if entry.IsRemoved {
				plan.Leaving = append(plan.Leaving, entry.MACs...)
			}
		}
	}
	plan.outdated = revision.KeepOut(entries, after.Hosts)
}

// hasLeavingHost reports whether the service lists a server that the files no longer do.
func (r *run) hasLeavingHost(plan Plan) bool {
	return slices.ContainsFunc(plan.cluster.Hosts, func(host assisted.Host) bool {
		isListed := func(listed revision.Host) bool { return slices.ContainsFunc(listed.MACs, host.HasMAC) }
		return slices.ContainsFunc(plan.Leaving, host.HasMAC) && !slices.ContainsFunc(r.system.Revision.Hosts, isListed)
	})
}

func findHost(cluster *assisted.Cluster, macs []string) (assisted.Host, bool) {
	if cluster == nil {
		return assisted.Host{}, false
	}
	for _, host := range cluster.Hosts {
		if slices.ContainsFunc(macs, host.HasMAC) {
			return host, true
		}
	}
	return assisted.Host{}, false
}
