package wipe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
)

// localProtocols are Redfish's. A BMC may name none; the host checks again.
var localProtocols = []string{"", "SATA", "SAS", "NVMe", "PCIe", "AHCI"}

var errNoDisks = hint.New("no disk of it is left to wipe, or its BMC lists none",
	"many list them only while the server is on; or name them under wipeDisks in "+config.SettingsFile)

// listDisks gives each allowed host its disks, and skips one that an earlier run has wiped. What that kept stays kept.
func (r *Run) listDisks() error {
	unmatched := slices.Clone(r.request.KeepDisks)
	for _, c := range r.batch.Cases {
		disks, others := r.disksOf(c)
		var kept []assetdir.DiskToWipe
		for _, disk := range disks {
			isIt := func(name string) bool { return disk.Is(assetdir.NewDiskToWipe(name, name)) }
			disk.IsKept = slices.ContainsFunc(r.request.KeepDisks, isIt) || slices.ContainsFunc(r.keptBefore(c), disk.Is)
			if disk.IsKept {
				unmatched = slices.DeleteFunc(unmatched, isIt)
				kept, others = append(kept, disk), append(others, disk.Name()+": you keep it")
			} else {
				c.Disks = append(c.Disks, disk)
			}
		}
		r.views[c], _ = provision.WipeOf(c.Disks)
		r.views[c].Kept = others
		switch {
		case len(c.Disks) == 0:
			c.Err = errNoDisks
		case wasWiped(c):
			c.Verdict, c.Result = rollout.Verdict{Outcome: rollout.Skip, Reason: "it was wiped before"}, readyForReuse
		}
		c.Disks = append(c.Disks, kept...)
	}
	if len(unmatched) > 0 { // a slip of the finger must not cost that disk
		return hint.Errorf("%s names none of the disks", option.KeepDisks.Is(unmatched[0])).
			WithHint("write it as %s lists it", option.DryRun)
	}
	return nil
}

// disksOf returns those of the BMC and of the files, and describes the BMC's others.
func (r *Run) disksOf(c *rollout.Case) (disks []assetdir.DiskToWipe, kept []string) {
	var foreign []assetdir.DiskToWipe
	for _, listed := range c.Storage.Disks {
		disk := site.DiskOf(listed)
		if why := whyKept(listed, disk); why != "" {
			kept = append(kept, fmt.Sprintf("%s (%d GB): %s", cmp.Or(disk.Name(), listed.Description), listed.Bytes/1e9, why))
			foreign = append(foreign, disk)
		} else if !slices.ContainsFunc(disks, disk.Is) {
			disks = append(disks, disk)
		}
	}
	if c.Storage.Gap != "" {
		kept = append(kept, "any that the BMC leaves out: "+c.Storage.Gap)
	}
	named := slices.Concat(r.NamedDisks(r.batch, c), r.keptBefore(c))
	if c.Storage.Gap != "" || len(c.Storage.Disks) == 0 { // an earlier run has powered it off
		named = append(named, c.Server.Record.Disks...)
	}
	for _, disk := range named {
		if !slices.ContainsFunc(disks, disk.Is) && !slices.ContainsFunc(foreign, disk.Is) {
			disks = append(disks, disk)
		}
	}
	return disks, kept
}

func (r *Run) keptBefore(c *rollout.Case) (disks []assetdir.DiskToWipe) {
	for _, mac := range c.MACs {
		disks = append(disks, r.Rollout.Saved().KeptDisks[mac]...)
	}
	return disks
}

func (r *Run) saveKeptDisks(state *assetdir.State) error {
	if state.Wipe.KeptDisks == nil {
		state.Wipe.KeptDisks = map[string][]assetdir.DiskToWipe{}
	}
	for _, c := range r.batch.Cases {
		if i := slices.IndexFunc(c.Disks, func(disk assetdir.DiskToWipe) bool { return disk.IsKept }); i >= 0 {
			state.Wipe.KeptDisks[c.MACs[0]] = c.Disks[i:]
		}
	}
	return nil
}

func whyKept(listed redfish.Disk, disk assetdir.DiskToWipe) string {
	switch {
	case !slices.Contains(localProtocols, listed.Protocol):
		return "it is attached by " + listed.Protocol
	case listed.IsOffline:
		return "it is offline, so Linux does not see it"
	case disk.Name() == "":
		return "the BMC shows no serial number or WWN; name it under wipeDisks as Linux does"
	}
	return ""
}

func wasWiped(c *rollout.Case) bool {
	record := c.Server.Record
	isNew := func(disk assetdir.DiskToWipe) bool { return !slices.ContainsFunc(record.Disks, disk.Is) }
	return record.State == assetdir.Wiped && !c.Server.IsOn && !slices.ContainsFunc(c.Disks, isNew)
}
