package monitor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

const unknownHostProblem = "unknown-host"

// stranger is a host that has reported, and has no MAC of the config.
type stranger struct {
	*status.Host
	serial string
}

// absentee is a host of the config that has not reported. Its serial number is the one that its BMC gave.
type absentee struct {
	assetdir.HostID
	serial string
}

// A likeness returns why a stranger may be an absentee, or "".
type likeness func(stranger, absentee) string

// pairing is a stranger, the absentee that it probably is, and why.
type pairing struct {
	stranger
	is  absentee
	why string
}

// pair matches strangers to absentees by the best evidence first, and only where that evidence fits no other pair.
// spare is the number of hosts that the cluster has and the config does not describe.
func pair(strangers []stranger, absentees []absentee, spare int) (pairs []pairing, unmatched []stranger) {
	strangers, absentees = slices.Clone(strangers), slices.Clone(absentees)
	by := func(like likeness) {
		for _, s := range slices.Clone(strangers) {
			isLike := func(a absentee) bool { return like(s, a) != "" }
			i := slices.IndexFunc(absentees, isLike)
			if i < 0 || slices.ContainsFunc(absentees[i+1:], isLike) ||
				slices.ContainsFunc(strangers, func(other stranger) bool { return other != s && like(other, absentees[i]) != "" }) {
				continue
			}
			pairs = append(pairs, pairing{s, absentees[i], like(s, absentees[i])})
			absentees = slices.Delete(absentees, i, i+1)
			strangers = slices.DeleteFunc(strangers, func(other stranger) bool { return other == s })
		}
	}
	for _, like := range []likeness{sameSerial, sameAddress, sameName} {
		by(like)
	}
	// The servers of one delivery have near MACs, so these say nothing of a host that the config need not describe.
	for _, like := range []likeness{mistypedMAC(1), mistypedMAC(2), neighbourMAC, onlyOneLeft} {
		if len(strangers) > spare {
			by(like)
		}
	}
	return pairs, strangers
}

func sameSerial(s stranger, a absentee) string {
	if a.serial == "" || !strings.EqualFold(strings.TrimSpace(s.serial), strings.TrimSpace(a.serial)) {
		return ""
	}
	return fmt.Sprintf("it has the serial number %s, as that host's BMC does", a.serial)
}

func sameAddress(s stranger, a absentee) string {
	for _, address := range a.Addresses {
		if slices.Contains(s.Addresses, address.String()) {
			return "it has that host's address, " + address.String()
		}
	}
	return ""
}

func sameName(s stranger, a absentee) string {
	short := func(name string) string { return strings.ToLower(strings.Split(name, ".")[0]) }
	if a.Name == "" || short(s.Name) != short(a.Name) {
		return ""
	}
	return "it has that host's name"
}

func mistypedMAC(digits int) likeness {
	return byMACs(func(has, wanted string) bool {
		differing := 0
		for i := range min(len(has), len(wanted)) {
			if has[i] != wanted[i] {
				differing++
			}
		}
		return len(has) == len(wanted) && differing <= digits
	})
}

// neighbourMAC finds a MAC that was taken from the same card's BMC or storage function.
var neighbourMAC = byMACs(func(has, wanted string) bool {
	a, errA := strconv.ParseInt(strings.ReplaceAll(has, ":", ""), 16, 64)
	b, errB := strconv.ParseInt(strings.ReplaceAll(wanted, ":", ""), 16, 64)
	return errA == nil && errB == nil && max(a-b, b-a) <= 8
})

func byMACs(isNear func(has, wanted string) bool) likeness {
	return func(s stranger, a absentee) string {
		for _, has := range s.MACs {
			for _, wanted := range a.MACs {
				if isNear(has, wanted) {
					return fmt.Sprintf("its MAC %s is nearly that host's %s", has, wanted)
				}
			}
		}
		return ""
	}
}

// onlyOneLeft fits every pair, so it matches only the last.
func onlyOneLeft(stranger, absentee) string { return "that is the only host that is missing" }

// absentees returns the hosts of the config that a report shows as missing.
func (m *Install) absentees(hosts []status.Host) []absentee {
	var found []absentee
	for _, expected := range m.State.Install.Hosts {
		isMissing := func(host status.Host) bool { return host.Status == status.Missing && expected.SharesMAC(host.MACs) }
		if !slices.ContainsFunc(hosts, isMissing) {
			continue
		}
		absent := absentee{HostID: expected}
		for _, record := range m.State.Rollout.Records {
			if record.Host.SharesMAC(expected.MACs) {
				absent.serial = record.Serial
			}
		}
		found = append(found, absent)
	}
	return found
}

// explainStrangers links each host with no MAC of the config to the missing one that it probably is.
// serials has the hosts' serial numbers by their first MAC.
func (m *Install) explainStrangers(hosts []status.Host, serials map[string]string) {
	install := m.State.Install
	var strangers []stranger
	for i := range hosts {
		if _, isDescribed := m.described(hosts[i]); !isDescribed && len(hosts[i].MACs) > 0 {
			strangers = append(strangers, stranger{&hosts[i], serials[hosts[i].MACs[0]]})
		}
	}
	blame := func(s stranger, more, remedy string) {
		macs := slices.Compact(slices.Sorted(slices.Values(s.MACs)))
		message := fmt.Sprintf("No host in the config has a MAC of this one (%s)%s", strings.Join(macs, ", "), more)
		s.Problems = slices.Insert(s.Problems, 0, status.Problem{ID: unknownHostProblem, Message: message, Remedy: remedy})
	}
	spare := max(install.HostCount-len(install.Hosts), 0)
	pairs, unmatched := pair(strangers, m.absentees(hosts), spare)
	for _, p := range pairs {
		blame(p.stranger, fmt.Sprintf(". It is probably %s: %s", p.is.Label(), p.why),
			fmt.Sprintf("if so, correct the MAC of %s (%s)%s", p.is.Label(), strings.Join(p.is.MACs, ", "), apply))
		for i := range hosts {
			if hosts[i].Status == status.Missing && p.is.SharesMAC(hosts[i].MACs) {
				hosts[i].Info = fmt.Sprintf("It has probably reported as %s, with another MAC", p.Name)
			}
		}
	}
	if spare > 0 { // any of the rest may be one of those
		return
	}
	for _, s := range unmatched {
		blame(s, "", "if it is not one of the cluster's, power it off; if it is, put its MAC in the config"+apply)
	}
}

// described returns the config's host that has one of a host's MACs.
func (m *Install) described(host status.Host) (assetdir.HostID, bool) {
	for _, expected := range m.State.Install.Hosts {
		if expected.SharesMAC(host.MACs) {
			return expected, true
		}
	}
	return assetdir.HostID{}, false
}
