package sheet

import (
	"slices"

	"github.com/bareboot/bareboot/pkg/config"
)

// ReadInventory is Read for a cluster that has its directory. It passes over columns that only describe the servers.
func ReadInventory(path, worksheet string, warnf func(format string, args ...any)) (*Sheet, error) {
	trial, err := Read(path, worksheet, func(string, ...any) {})
	if trial == nil {
		return nil, err
	}
	var ignored []Column
	if trial.describesDisks() {
		ignored = append(ignored, Disk)
		warnf("%s: the column %q is not used, since it names no disk; to choose the disks, add a column Install Disk",
			path, trial.Title(Disk))
	}
	if len(trial.unnamed) > 0 && len(trial.Clusters) == 2 {
		ignored = append(ignored, ClusterName)
		warnf("%s: the column %q has one name and gaps, so all rows are taken; delete any that belong to another cluster",
			path, trial.Title(ClusterName))
	}
	return readWithout(path, worksheet, ignored, warnf)
}

// describesDisks reports whether a column that is titled just Disk has text, such as sizes, and no hint.
func (s *Sheet) describesDisks() bool {
	isLoose := slices.ContainsFunc(s.header, func(each heading) bool { return each.column == Disk && each.isLoose })
	hasText := slices.ContainsFunc(s.problems, func(problem config.Diagnostic) bool { return problem.Field == s.Title(Disk) })
	hasHint := slices.ContainsFunc(s.Clusters, func(c *Cluster) bool {
		return slices.ContainsFunc(c.Hosts, func(host Host) bool { return host.Disk != DiskHint{} })
	})
	return isLoose && hasText && !hasHint
}
