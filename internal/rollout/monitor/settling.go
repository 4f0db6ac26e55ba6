package monitor

import (
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/pkg/status"
)

// An agent gets new steps once a minute, and some checks need two rounds of results from several hosts.
const checkTime = 3 * time.Minute

// settling holds back the checks that also fail in a healthy start, until the service has had time for them.
type settling struct {
	// changed is the service's time of the last change of the cluster, and changedHere is when this monitor saw it.
	changed, changedHere time.Time
	// shown has the checks that the last poll reported. They stay until they pass, whatever else changes.
	shown map[string]bool
}

// age returns how long ago a host registered or the cluster's status changed.
// It never compares this machine's clock with the service's.
func (s *settling) age(cluster *assisted.Cluster, now time.Time) time.Duration {
	changes, signsOfLife := []time.Time{cluster.StatusUpdated}, []time.Time{cluster.StatusUpdated}
	for _, host := range cluster.Hosts {
		checkedIn, _ := time.Parse(time.RFC3339, host.CheckedIn)
		changes, signsOfLife = append(changes, host.Registered), append(signsOfLife, checkedIn)
	}
	changed := slices.MaxFunc(changes, time.Time.Compare)
	if s.changedHere.IsZero() || !changed.Equal(s.changed) {
		s.changed, s.changedHere = changed, now
	}
	return max(slices.MaxFunc(signsOfLife, time.Time.Compare).Sub(changed), now.Sub(s.changedHere))
}

// pending is what the service still lacks to judge a host or the cluster.
type pending struct {
	// roles is set while a host lacks its role from the config, and lookups until the host has reported on DNS.
	roles, lookups bool
}

// mayClear reports whether a failing check may pass with no help.
func (p pending) mayClear(problem status.Problem) bool {
	switch problem.ID {
	// The service works the machine network out again from the inventories, and measures between the hosts.
	case "machine-cidr-defined", "machine-cidr-equals-to-calculated-cidr", "belongs-to-machine-cidr", "belongs-to-majority-group",
		"sufficient-network-latency-requirement-for-role", "sufficient-packet-loss-requirement-for-role":
		return true
	case "ntp-synced": // fails until the agent's first report on it
		return true
	case "sufficient-masters-count", "has-cpu-cores-for-role", "has-memory-for-role":
		return p.roles
	}
	return isUnverified(problem.Message) || p.lookups && strings.HasSuffix(problem.ID, "-domain-name-resolved-correctly")
}

// isUnverified reports whether all that is wrong with the VIPs is that no host has looked for them yet.
func isUnverified(message string) bool {
	return !slices.ContainsFunc(strings.Split(message, ";"), func(part string) bool { return !strings.Contains(part, "not verified yet") })
}

// sieve drops, in one poll, the problems that may yet clear.
type sieve struct {
	isYoung       bool
	before, shown map[string]bool
}

func (s *settling) newSieve(cluster *assisted.Cluster, now time.Time) sieve {
	next := sieve{isYoung: s.age(cluster, now) < checkTime, before: s.shown, shown: map[string]bool{}}
	s.shown = next.shown
	return next
}

func (s sieve) keep(subject string, p pending, all []status.Problem) (kept []status.Problem) {
	for _, problem := range all {
		if key := subject + " " + problem.ID; !s.isYoung || !p.mayClear(problem) || s.before[key] {
			s.shown[key] = true
			kept = append(kept, problem)
		}
	}
	return kept
}

// sift is keep for a host, whose Info would repeat what was dropped.
func (s sieve) sift(host *status.Host, reported assisted.Host, lacksRole bool) {
	kept := s.keep(reported.ID, pending{roles: lacksRole, lookups: reported.Lookups == ""}, host.Problems)
	if len(kept) == 0 && (host.Status == "insufficient" || host.Status == "pending-for-input") {
		host.Info = "The service is still checking it"
	}
	host.Problems = kept
}
