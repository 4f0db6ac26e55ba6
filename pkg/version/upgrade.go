package version

import "slices"

// IsOlderThan compares the three numbers. Builds that share them, as OKD's and candidates do, have no order.
func (v Version) IsOlderThan(other Version) bool {
	return slices.Compare([]int{v.major, v.minor, v.patch}, []int{other.major, other.minor, other.patch}) < 0
}

// SkipsMinorTo reports whether an upgrade to the target would pass over a minor release.
// Only the first release of a new major version knows which minor releases lead to it.
func (v Version) SkipsMinorTo(target Version) bool {
	if target.major == v.major {
		return target.minor > v.minor+1
	}
	return target.major > v.major+1 || target.major > v.major && target.minor > 0
}

// OverridesBlockPatches reports whether an unmanaged entry in the ClusterVersion's overrides
// blocks an upgrade within the minor release too.
func (v Version) OverridesBlockPatches() bool { return !v.atLeast(4, 22) }
