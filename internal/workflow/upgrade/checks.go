package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// The checks that cannot be skipped, since the cluster would refuse the upgrade or never finish it. Package workflow has the others.
const (
	checkPools       = "pools"
	checkBudgets     = "disruption-budgets"
	checkStep        = "upgrade-step"
	checkUpgradeable = "upgradeable"
	checkGate        = "admin-gate"
	checkSignature   = "openpgp-signature"
	checkPermissions = "permissions"
)

// check runs every check, so that one run shows all that is wrong. The checks also plan the changes.
func (r *run) check(ctx context.Context) error {
	r.Infof("Checking cluster %s, which runs %s", r.Cluster, r.From)
	r.checkHealth()
	r.checkPools()
	r.checkBudgets(ctx)
	r.checkUpgradeable(r.checkGates(ctx))
	if r.target != nil {
		r.checkStep()
		r.checkPath()
		r.checkSignature(ctx)
		r.checkBundle(ctx)
	}
	r.checkImages(ctx)
	r.checkPermissions(ctx)

	var failed []string
	for _, each := range r.Checks {
		if each.Outcome == status.CheckFailed && !slices.Contains(failed, each.ID) {
			failed = append(failed, each.ID)
		}
	}
	if ctx.Err() != nil || len(failed) == 0 {
		return ctx.Err()
	}
	r.Changes = nil
	return hint.Errorf("nothing was changed: %w: %s", ErrCheckFailed, strings.Join(failed, ", ")).
		WithHint("correct what the report shows, and run this again")
}

// subject is a check's id and the thing that it is about.
type subject struct {
	checks   *[]status.Check
	id, name string
}

func (r *run) about(id, name string) subject { return subject{&r.Checks, id, name} }

func (s subject) add(outcome status.Outcome, detail, remedy string) {
	*s.checks = append(*s.checks, status.Check{ID: s.id, Subject: s.name, Outcome: outcome, Detail: detail, Remedy: remedy})
}

func (s subject) pass(detail string)         { s.add(status.CheckPassed, detail, "") }
func (s subject) warn(detail, remedy string) { s.add(status.CheckWarning, detail, remedy) }
func (s subject) fail(detail, remedy string) { s.add(status.CheckFailed, detail, remedy) }
func (s subject) failWith(err error)         { s.fail(hint.Split(err)) }

// skips reports whether the user leaves a check out, and shows that in the report.
func (r *run) skips(s subject) bool {
	if r.Skips(s.id) {
		s.add(status.NotChecked, "it is skipped", "")
	}
	return r.Skips(s.id)
}

func (r *run) checkHealth() {
	s, count := r.before, len(r.Checks)
	cluster := r.about(workflow.CheckClusterHealth, r.Cluster)
	if r.skips(cluster) {
		return
	}
	for _, kind := range []string{"Invalid", "Failing", "Progressing"} {
		if s.Status.Conditions.Is(kind) {
			cluster.fail(withMessage("its ClusterVersion is "+kind, s.Status.Conditions.Find(kind).Message), "see `oc adm upgrade`")
		}
	}
	for _, each := range s.operators {
		if name := each.Metadata.Name; each.trouble() != "" {
			r.about(cluster.id, "operator "+name).fail("it "+each.trouble(), "see `oc describe clusteroperator "+name+"`")
		}
	}
	for _, each := range s.nodes {
		if conditions := each.Status.Conditions; !conditions.Is("Ready") {
			r.about(cluster.id, "Node "+each.Metadata.Name).
				fail(withMessage("it is not Ready", conditions.Find("Ready").Message), "repair or remove it, or its pool never finishes")
		}
	}
	if len(r.Checks) == count {
		cluster.pass(fmt.Sprintf("all %d operators are healthy, and all %d nodes are Ready", len(s.operators), len(s.nodes)))
	}
}

func (r *run) checkPools() {
	for _, p := range r.before.pools {
		name := p.Metadata.Name
		about, look := r.about(checkPools, name), "see `oc describe machineconfigpool "+name+"`"
		_, isRequired := p.Metadata.Labels["operator."+mco+"required-for-upgrade"]
		switch {
		case p.trouble() != "":
			about.fail("it "+p.trouble(), look)
		case p.Spec.Paused && isRequired:
			about.fail("it is paused, and the upgrade cannot finish without it", "run "+unpause(name))
		case p.Spec.Paused:
			about.warn(fmt.Sprintf("it is paused, so its %d nodes are not upgraded", p.Status.MachineCount),
				"unless you mean to upgrade them later, run "+unpause(name))
		case !p.isSettled():
			about.fail(fmt.Sprintf("it is still updating: %d of %d nodes have its configuration",
				p.Status.UpdatedMachineCount, p.Status.MachineCount), "wait for that, or "+look)
		default:
			about.pass(fmt.Sprintf("all %d nodes have its configuration", p.Status.MachineCount))
		}
	}
}

func unpause(pool string) string {
	return "`oc patch machineconfigpool " + pool + ` --type merge -p '{"spec":{"paused":false}}'` + "`"
}

// checkBudgets only warns: some operators relax their budgets when a node is cordoned.
func (r *run) checkBudgets(ctx context.Context) {
	if len(r.before.nodes) == 1 { // a single node is not drained
		return
	}
	about := r.about(checkBudgets, r.Cluster)
	switch names, err := tightBudgets(ctx, r.client); {
	case err != nil:
		detail, remedy := hint.Split(err)
		about.add(status.NotChecked, detail, remedy)
	case len(names) > 0:
		about.warn("these PodDisruptionBudgets allow no eviction, so a drain may not end: "+abridge(names),
			"add replicas, or relax them for the upgrade")
	default:
		about.pass("every PodDisruptionBudget allows an eviction")
	}
}

func (r *run) checkStep() {
	from, to := r.running, r.target.Version
	about := r.about(checkStep, r.From+" to "+r.To)
	switch {
	case from.IsOKD() != to.IsOKD():
		about.fail("one is OKD and the other is OpenShift", "name a release of the cluster's own kind")
	case to.IsOlderThan(from):
		about.fail("a cluster cannot go back to an older release", "name a newer one")
	case from.SkipsMinorTo(to):
		about.fail("that skips a minor release", "upgrade one minor release at a time")
	case r.isMulti() && !r.target.IsMulti:
		about.fail("the cluster runs a multi-architecture release, and this one is for a single architecture", "name the multi release")
	case !r.isMulti() && r.target.IsMulti:
		about.fail("this is a multi-architecture release, and the cluster runs one for a single architecture",
			"name the release for "+r.target.Request.Architecture+", or migrate first with `oc adm upgrade --to-multi-arch`")
	case to.IsNewerThanKnown():
		about.warn("that release is newer than this bareboot knows", "look for a newer bareboot")
	case r.isMinorStep():
		about.pass("it leads to the next minor release")
	default:
		about.pass("it stays within " + from.MajorMinor())
	}
}

// checkPath reads a list that the cluster ignores.
func (r *run) checkPath() {
	about := r.about(workflow.CheckUpgradePath, "release "+r.To)
	if r.skips(about) {
		return
	}
	if slices.Contains(r.target.Previous, r.From) {
		about.pass("it lists " + r.From + " among the releases that can upgrade to it")
		return
	}
	detail := "it does not list " + r.From + " among the releases that can upgrade to it"
	minor := r.running.MajorMinor()
	near := slices.DeleteFunc(slices.Clone(r.target.Previous), func(v string) bool { return !strings.HasPrefix(v, minor+".") })
	if len(near) == 0 {
		about.fail(detail+", nor any other of "+minor, "name another release")
		return
	}
	about.fail(detail+"; it lists "+abridge(near), "upgrade to one of those first, or name a newer release")
}

func abridge(names []string) string {
	const listed = 10
	if len(names) <= listed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:listed], ", "), len(names)-listed)
}
