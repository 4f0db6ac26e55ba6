// Package mirror holds the rules that redirect image pulls to mirror
// registries, and reads and writes them as containers-registries.conf.
package mirror

import (
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/pullspec"
)

// Rule names the mirrors of a repository, or of everything below a registry or
// namespace.
type Rule struct {
	Source string
	// Mirrors are tried in order, before the source.
	Mirrors            []string
	NeverContactSource bool
}

// Rules is a list of rules in the user's order.
type Rules []Rule

// Merge returns one rule for each source. Sources and mirrors keep the order of
// their first mention, and a source that any rule blocks stays blocked.
func (r Rules) Merge() Rules {
	type pair struct{ source, mirror string }
	var merged Rules
	position := map[string]int{}
	seen := map[pair]bool{}
	for _, rule := range r {
		i, known := position[rule.Source]
		if !known {
			i = len(merged)
			position[rule.Source] = i
			merged = append(merged, Rule{Source: rule.Source})
		}
		merged[i].NeverContactSource = merged[i].NeverContactSource || rule.NeverContactSource
		for _, mirror := range rule.Mirrors {
			if key := (pair{rule.Source, mirror}); !seen[key] {
				seen[key] = true
				merged[i].Mirrors = append(merged[i].Mirrors, mirror)
			}
		}
	}
	return merged
}

// For returns the repositories that mirror a repository (a name without tag or
// digest), in order, and whether the repository itself must not be contacted.
// As on the hosts, only the longest matching source counts.
func (r Rules) For(repository string) (mirrors []string, blocked bool) {
	var best Rule
	for _, rule := range r.effective() {
		matches := repository == rule.Source || strings.HasPrefix(repository, rule.Source+"/")
		if matches && len(rule.Source) > len(best.Source) {
			best = rule
		}
	}
	for _, mirror := range best.Mirrors {
		mirrors = append(mirrors, mirror+strings.TrimPrefix(repository, best.Source))
	}
	return mirrors, best.NeverContactSource
}

// IsWildcard reports whether a source stands for all subdomains of a name.
func IsWildcard(source string) bool { return strings.HasPrefix(source, "*.") }

// InstallerTakes reports whether the release's installer accepts a source or a mirror: a registry, or a name that is a
// whole repository as it stands. That rules out a namespace of Docker Hub.
func InstallerTakes(name string) bool {
	return !IsWildcard(name) && (!strings.Contains(name, "/") || pullspec.Canonical(name) == name)
}

// effective returns the rules that reach the cluster. A source without mirrors
// has no effect in a cluster, and the service refuses a file of only those.
// The release's installer refuses a wildcard.
func (r Rules) effective() Rules {
	return slices.DeleteFunc(r.Merge(), func(rule Rule) bool { return len(rule.Mirrors) == 0 || IsWildcard(rule.Source) })
}

// OnHosts returns the rules of the live system, all of which the service hands to the installer.
func (r Rules) OnHosts() Rules {
	return slices.DeleteFunc(r.effective(), func(rule Rule) bool { return !InstallerTakes(rule.Source) })
}

// ClusterOnly returns the rules that must go past the installer, in a manifest.
func (r Rules) ClusterOnly() Rules {
	return slices.DeleteFunc(r.effective(), func(rule Rule) bool { return InstallerTakes(rule.Source) })
}

// Any reports whether the hosts get a mirror at all.
func (r Rules) Any() bool { return len(r.OnHosts()) > 0 }

// IsMirror reports whether a repository lies on one of the mirrors itself.
func (r Rules) IsMirror(repository string) bool {
	host, _, _ := strings.Cut(repository, "/")
	return slices.ContainsFunc(r, func(rule Rule) bool {
		return slices.ContainsFunc(rule.Mirrors, func(mirror string) bool { return strings.HasPrefix(mirror+"/", host+"/") })
	})
}
