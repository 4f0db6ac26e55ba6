package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/status"
)

// RunningCheck is the id of the check for a running cluster, which the user can skip.
const RunningCheck = "cluster-running"

// Change is what a command wants to do to a server.
type Change int

// The changes.
const (
	// Start boots a host for an install, unless it was booted before.
	Start Change = iota + 1
	// BootAll boots a host as one of all that the config lists.
	BootAll
	// BootNamed boots a host that the user named.
	BootNamed
	// AddNode boots a host to join a running cluster, unless it was booted before.
	AddNode
	// PowerOff powers a host off, and ejects this directory's image.
	PowerOff
	// Tend ejects this directory's image, or ends its boot override.
	Tend
	// Restart power-cycles a host that has booted the image a second time.
	Restart
	// EjectAny also ejects an image that is not this directory's.
	EjectAny
	// Wipe boots a host into the wipe image, and EndWipe powers it off afterwards.
	Wipe
	EndWipe
	// RemoveNode powers off the server of the Node that leaves.
	RemoveNode
)

// Erases reports whether the change boots the installer.
func (c Change) Erases() bool { return c == Start || c == BootAll || c == BootNamed || c == AddNode }

// Outcome is what the gate decided. The zero value refuses.
type Outcome int

// The outcomes.
const (
	Refuse Outcome = iota
	// Skip means that the change is not needed, which is no failure.
	Skip
	Allow
)

func (o Outcome) String() string { return [...]string{"refused", "left alone", "allowed"}[o] }

// Verdict is an outcome and its reason.
type Verdict struct {
	Outcome        Outcome
	Reason, Remedy string
	// Cause is the error that a refusal rests on, if any.
	Cause error
}

func (v Verdict) String() string { return status.Problem{Message: v.Reason, Remedy: v.Remedy}.String() }

// ErrRefused matches every refusal by the gate.
var ErrRefused = errors.New("the change to the server was refused")

// RefusedError is a refusal by the gate.
type RefusedError struct{ Verdict }

func (e RefusedError) Error() string { return e.String() }

// Is makes the error match ErrRefused, and its Cause.
func (e RefusedError) Is(target error) bool {
	return target == ErrRefused || errors.Is(e.Cause, target)
}

// Unwrap returns the reason with the remedy as its hint, or nil if there is no remedy.
func (e RefusedError) Unwrap() error {
	if e.Remedy == "" {
		return nil
	}
	return hint.New(e.Reason, e.Remedy)
}

// Err returns a RefusedError for a refusal, and nil otherwise.
func (v Verdict) Err() error {
	if v.Outcome == Refuse {
		return RefusedError{v}
	}
	return nil
}

func allow(reason string) Verdict { return Verdict{Outcome: Allow, Reason: reason} }
func skip(reason string) Verdict  { return Verdict{Outcome: Skip, Reason: reason} }

func refuse(remedy, format string, args ...any) Verdict {
	return Verdict{Outcome: Refuse, Reason: fmt.Sprintf(format, args...), Remedy: remedy}
}

var (
	override = option.SkipChecks.Is(RunningCheck)
	// Only a cluster that is known to be this directory's gets this advice.
	reinstallOwn   = "to reinstall it, run `bareboot agent destroy cluster` first, or use " + override
	checkOwnership = "check the addresses and bmc.yaml; only if you mean to take over these servers, use " + override
)

// Judge is the gate: every change to a server needs its Allow.
func Judge(change Change, server Server, site Site) Verdict {
	for _, verdict := range []Verdict{JudgeCluster(change, site), judgeNeed(change, server, site), judgeOwner(change, server)} {
		if verdict.Outcome != Allow {
			return verdict
		}
	}
	switch change {
	case Start:
		return judgeErase(server, site, JudgeSite(site))
	case BootAll, BootNamed:
		return judgeBoot(change, server, site)
	case AddNode:
		return JudgeNode(server, site)
	case PowerOff:
		return overridden(judgePowerOff(server, site), site)
	case Wipe, RemoveNode:
		if site.Leaving != nil {
			return judgeLeaving(server, site)
		}
		if change == Wipe {
			return overridden(judgeWipe(server, site), site)
		}
	case EndWipe:
		if server.Record.HasMedia() {
			return allow("it holds this directory's wipe image")
		}
	case Tend, Restart, EjectAny:
		return allow("it is this directory's host")
	}
	return refuse("", "the change is unknown, or does not apply")
}

func overridden(verdict Verdict, site Site) Verdict {
	if verdict.Outcome == Refuse && site.IsOverridden {
		return allow("overridden: " + verdict.Reason)
	}
	return verdict
}

// judgeOwner asks whose server it is.
func judgeOwner(change Change, server Server) Verdict {
	wasConfirmed := change == Restart && server.Record.URL != "" && server.Record.Serial == server.Serial
	endsCluster := change == PowerOff || change == Wipe
	switch {
	case !server.IsListed && change != EndWipe && (!endsCluster || !server.WasAdded && !server.IsReported && !server.HoldsWipeImage):
		return refuse("list it there first", "the config does not list it")
	case server.Mismatch != nil:
		reason, remedy := hint.Split(server.Mismatch)
		return Verdict{Outcome: Refuse, Reason: reason, Remedy: remedy, Cause: server.Mismatch}
	case server.MAC == "" && !server.IsConfirmed && !wasConfirmed && change != Tend:
		confirm := option.ConfirmedHosts.Is(server.Host.Label())
		remedy := fmt.Sprintf("if %s with serial number %q is the right server, use %s", server.Model, server.Serial, confirm)
		return refuse(remedy, "its BMC lists no MACs, so nothing shows that it is this host's")
	}
	return allow("it is this host's server")
}

// JudgeCluster is the part of the gate that asks whose cluster it is.
func JudgeCluster(change Change, site Site) Verdict {
	given, recorded := site.Cluster, site.Recorded
	isRenamed := given.Name != "" && recorded.Name != "" && given.Name != recorded.Name
	isReplaced := given.ID != "" && recorded.ID != "" && given.ID != recorded.ID
	switch {
	case !isRenamed && !isReplaced:
		return allow("it is this directory's cluster")
	case change == AddNode || change == RemoveNode || given.ID != "":
		remedy := fmt.Sprintf("check %s and KUBECONFIG, or use another %s for that cluster", option.Kubeconfig, option.Dir)
		verdict := refuse(remedy, "the kubeconfig leads to cluster %s, but this directory belongs to %s", label(given), label(recorded))
		if change == AddNode {
			return overridden(verdict, site)
		}
		return verdict
	}
	remedy := "restore the name to work on that cluster; if this is a copy for a new cluster, " +
		fmt.Sprintf("run `bareboot agent create image %s` first", option.NewIdentity)
	return refuse(remedy, "the config names cluster %s, but this directory belongs to %s", given.Name, recorded.Name)
}

func label(cluster assetdir.Cluster) string {
	if cluster.ID == "" {
		return cluster.Name
	}
	return fmt.Sprintf("%s (id %s)", cluster.Name, cluster.ID)
}

// JudgeSite is the part of the gate that looks for a running cluster before an install. It is the same for all hosts.
func JudgeSite(site Site) Verdict { return overridden(judgeRunning(site), site) }

func judgeRunning(site Site) Verdict {
	name := cmp.Or(site.Recorded.Name, site.Cluster.Name)
	if foreign, ok := site.answerOf(Foreign); ok {
		return refuse(checkOwnership, "a cluster with another identity is already running at %s", foreign)
	}
	switch {
	case site.IsInstalled:
		return refuse(reinstallOwn, "cluster %s was installed from this directory, and may be running", name)
	case site.isInstalling():
		remedy := "follow it with `bareboot agent wait-for install-complete`, or " + reinstallOwn
		return refuse(remedy, "cluster %s is already running (%s)", name, site.Phase)
	case site.HasBegun:
		return refuse(reinstallOwn, "the install of cluster %s has begun, and it may be running", name)
	}
	if own, ok := site.answerOf(Own); ok {
		return refuse(reinstallOwn, "cluster %s is already running at %s", name, own)
	}
	if unknown, ok := site.answerOf(Unknown); ok {
		remedy := "try again if hosts are starting; otherwise " + checkOwnership
		return refuse(remedy, "something answers at %s, so a cluster may be running", unknown)
	}
	return allow("no sign of a cluster")
}

// judgeNeed skips the hosts that a resumed run no longer has to boot. It uses nothing from a BMC.
func judgeNeed(change Change, server Server, site Site) Verdict {
	hasBegun := site.HasBegun || site.IsInstalled || site.isInstalling()
	switch {
	case change == Start && server.IsOutdated && !hasBegun:
		return allow("it needs a new image")
	case change == Start && server.wasBooted(), change == AddNode && server.wasBooted() && site.Cluster.ID == site.Recorded.ID:
		return skip("it was booted before")
	case change == Start && site.Phase == status.Waiting && server.IsReported:
		return skip("it has registered already")
	case change == Start && site.IsResumed && hasBegun:
		return skip("the install has begun")
	}
	return allow("it needs the change")
}

func judgeBoot(change Change, server Server, site Site) Verdict {
	_, hasForeign := site.answerOf(Foreign)
	if site.Phase == status.Failed && !site.IsInstalled && !hasForeign {
		return judgeErase(server, site, allow("the install has failed"))
	}
	verdict := judgeRunning(site)
	mayBeInstalling := server.wasBooted() && server.IsOn && site.Phase != status.Waiting
	if verdict.Outcome == Allow && change == BootAll && mayBeInstalling {
		remedy := "if it never appeared, restart it with `bareboot agent boot " + server.Host.Label() + "`"
		verdict = refuse(remedy, "it was booted before, and the service does not answer, so it may be installing")
	}
	return judgeErase(server, site, overridden(verdict, site))
}

// judgeErase adds the server's own history to a verdict on the site.
func judgeErase(server Server, site Site, verdict Verdict) Verdict {
	switch {
	case verdict.Outcome != Allow || server.wasBooted():
	case server.FormerCluster != "":
		return overridden(refuse(checkOwnership, "it belongs to cluster %s", server.FormerCluster), site)
	case server.WasRemoved && server.IsOn:
		remedy := "take it out of the config, or to erase it and use it again, power it off first"
		return overridden(refuse(remedy, "it was removed from the cluster, and is on, so it may have been put to other use"), site)
	}
	return verdict
}

// JudgeNode is the part of the gate that checks that a host to be added is not in use.
func JudgeNode(server Server, site Site) Verdict { return overridden(judgeNode(server, site), site) }

func judgeNode(server Server, site Site) Verdict {
	if i := slices.IndexFunc(site.Nodes, func(node Node) bool { return node.mayMatch(server.Host, server.UUID) }); i >= 0 {
		remedy := "correct the config, or to replace that Node delete it first"
		return refuse(remedy, "Node %s has its name, address or system UUID", site.Nodes[i].Name)
	}
	if member, ok := site.memberWith(server.Host.MACs); ok && !site.isNodeDeleted(member) {
		remedy := "correct it, delete that Node first, or to erase it anyway use " + override
		return refuse(remedy, "%s is a MAC of %s, which this directory installed", server.Host.MACs[0], member.Label())
	}
	for _, answer := range site.Answers {
		if slices.Contains(server.Host.Addresses, answer.Address) {
			return refuse(checkOwnership, "something answers at %s, so it may be part of a cluster", answer)
		}
	}
	return judgeErase(server, site, allow("it is not a Node"))
}

func judgePowerOff(server Server, site Site) Verdict {
	_, isMember := site.memberWith(server.Host.MACs)
	_, hasOwn := site.answerOf(Own)
	foreign, hasForeign := site.answerOf(Foreign)
	switch {
	case !server.IsOn:
		return allow("it is off already")
	case server.Node.contradicts(server):
		return refuse(checkOwnership, "by its system UUID it is not Node %s", server.Node.Name)
	case server.IsReported:
		return allow("it runs this directory's cluster")
	case hasForeign:
		return refuse("use that cluster's directory, or "+checkOwnership, "a cluster with another identity is running at %s", foreign)
	case server.WasAdded && !server.IsJoining && site.Phase == status.Installed:
		return refuse(checkOwnership, "it is no longer a Node of this directory's cluster")
	case server.Record.State != assetdir.Untouched || server.WasAdded:
		return allow("this directory booted it")
	case isMember && (hasOwn || site.HasBegun || site.IsInstalled):
		return allow("it is a host of this directory's cluster")
	}
	return refuse(checkOwnership, "it is on, and nothing shows that it runs this directory's cluster")
}
