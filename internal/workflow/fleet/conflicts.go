package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// purpose is what a command does with a site. A conflict stops some purposes, and is a warning for the others.
type purpose int

const (
	toBuild purpose = 1 << iota
	toBoot
	toExport

	anyPurpose = toBuild | toBoot | toExport
)

// rule is one kind of conflict between sites.
type rule struct {
	check string
	// message takes the subject and the other site's name.
	message, remedy string
	stops           purpose
	// maySkip is false where no site can be right.
	maySkip bool
	// isOnlyAmongChosen is for what matters only while this machine works on both sites.
	isOnlyAmongChosen bool
	// isOnlyAgainstPassive leaves two active claims to another rule.
	isOnlyAgainstPassive bool
	// isSilent is not reported where it stops nothing.
	isSilent bool
	// impliedBy are the rules that are reported in place of this one.
	impliedBy []*rule
}

const isAlsoIn = "%s is also in site %s"

var (
	sameMAC = rule{
		check: workflow.CheckFleetMAC, message: isAlsoIn, stops: anyPurpose,
		remedy: "a server belongs to one site, so correct one of them",
	}
	bootedElsewhere = rule{
		check: workflow.CheckFleetBooted, message: "%s was booted for site %s, whose cluster may run on it",
		stops: anyPurpose, maySkip: true, isOnlyAgainstPassive: true, impliedBy: []*rule{&sameMAC},
		remedy: "run `bareboot agent destroy cluster` there first, or if the server has left that cluster use " +
			option.SkipChecks.Is(workflow.CheckFleetBooted),
	}
	sameBMC = rule{
		check: workflow.CheckFleetBMC, message: isAlsoIn, stops: anyPurpose, maySkip: true,
		remedy: "correct one, or if the sites are on separate networks use " + option.SkipChecks.Is(workflow.CheckFleetBMC),
	}
	sameCluster = rule{
		check: workflow.CheckFleetName, message: isAlsoIn, stops: anyPurpose, remedy: "give each site its own name or base domain",
	}
	sameName = rule{
		check: workflow.CheckFleetName, message: isAlsoIn, stops: toExport, maySkip: true, impliedBy: []*rule{&sameCluster},
		remedy: "that works under different base domains, but a hub needs different names",
	}
	sameNamespace = rule{
		check: workflow.CheckFleetName, message: isAlsoIn, stops: toExport, isSilent: true, impliedBy: []*rule{&sameCluster, &sameName},
		remedy: "a hub needs one for each cluster, so remove metadata.namespace",
	}
	sameHostname = rule{check: workflow.CheckFleetName, message: isAlsoIn, maySkip: true, remedy: "DNS can name only one of them"}
	sameAddress  = rule{
		check: workflow.CheckFleetAddress, message: isAlsoIn + ", and one machine cannot follow both installs",
		stops: toBoot, maySkip: true, isOnlyAmongChosen: true,
		remedy: "correct one, or if the sites are on separate networks install each by its name",
	}
	sameServer = rule{
		check: workflow.CheckFleetAddress, message: isAlsoIn + ", and it can serve only one",
		stops: toBoot, maySkip: true, isOnlyAmongChosen: true,
		remedy: "give each site its own siteServer.address, or use a registry and DNS that serve them all",
	}
)

// conflict is a claim, and another site that has the same.
type conflict struct {
	claim
	other *Site
}

type claimKey struct {
	rule  *rule
	value string
}

// findConflicts takes a time in proportion to the claims, also if all sites have the same.
func findConflicts(sites []*Site) {
	active, passive := map[claimKey][]*Site{}, map[claimKey][]*Site{}
	isCurrent := map[string]bool{}
	for _, s := range sites {
		isCurrent[s.Cluster] = s.Cluster != ""
	}
	for _, s := range sites {
		for _, c := range s.claims {
			switch key := (claimKey{c.rule, c.value}); {
			case c.rule.isOnlyAmongChosen && !s.isChosen, isCurrent[c.formerCluster]:
			case c.isPassive:
				passive[key] = append(passive[key], s)
			default:
				active[key] = append(active[key], s)
			}
		}
	}
	for _, s := range sites {
		for _, c := range s.claims {
			key := claimKey{c.rule, c.value}
			var other *Site
			if !c.rule.isOnlyAgainstPassive {
				other = s.firstOther(active[key])
			}
			if !c.isPassive {
				other = cmp.Or(other, s.firstOther(passive[key]))
			}
			isSkipped := c.rule.maySkip && s.Options.Skips(c.rule.check)
			if other != nil && s.isChosen && c.subject != "" && !isSkipped {
				s.addConflict(conflict{c, other})
			}
		}
		s.claims = nil
	}
}

func (s *Site) firstOther(sites []*Site) *Site {
	if i := slices.IndexFunc(sites, func(other *Site) bool { return other != s }); i >= 0 {
		return sites[i]
	}
	return nil
}

// addConflict leaves out one that says no more than an earlier one. A copied site has many of a kind.
func (s *Site) addConflict(c conflict) {
	const maxOfAKind = 3
	alike := 0
	for _, earlier := range s.conflicts {
		if earlier.rule == c.rule {
			alike++
		}
		isImplied := slices.Contains(c.rule.impliedBy, earlier.rule) && (earlier.value == c.value || earlier.other == c.other)
		if isImplied || alike == maxOfAKind || earlier.rule == c.rule && earlier.value == c.value {
			return
		}
	}
	s.conflicts = append(s.conflicts, c)
}

// conflictsFor returns the site's conflicts, as errors if they stop the purpose.
func (s *Site) conflictsFor(p purpose) (found config.Diagnostics) {
	for _, c := range s.conflicts {
		d := config.Diagnostic{
			Position: c.at.Position, Field: c.at.field, Severity: config.SeverityWarning, Check: c.rule.check,
			Message: fmt.Sprintf(c.rule.message, c.subject, c.other.Name), Remedy: c.rule.remedy,
		}
		if c.rule.stops&p != 0 {
			d.Severity = config.SeverityError
		} else if c.rule.isSilent {
			continue
		}
		found = append(found, d)
	}
	return found
}

// admit reports the site's conflicts, and returns those that stop the purpose.
func (s *Site) admit(p purpose) error { return s.Options.Report(s.conflictsFor(p)) }
