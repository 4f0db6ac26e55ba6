package upgrade

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/hint"
)

type object = map[string]any

// mco starts the annotations of the machine config operator.
const mco = "machineconfiguration.openshift.io/"

var (
	machinePools   = kube.Resource{Group: "machineconfiguration.openshift.io", Version: "v1", Plural: "machineconfigpools"}
	machineConfigs = kube.Resource{Group: "machineconfiguration.openshift.io", Version: "v1", Plural: "machineconfigs"}
	budgets        = kube.Resource{Group: "policy", Version: "v1", Plural: "poddisruptionbudgets"}
)

type metadata struct {
	Name, Namespace, ResourceVersion string
	Generation                       int64
	Labels, Annotations              map[string]string
}

// update is a release, as a ClusterVersion names one. A request may have only the version or only the image.
type update struct{ Version, Image, Architecture string }

func (u update) String() string { return cmp.Or(u.Version, u.Image) }

// is compares digests, since a release keeps its own in every mirror.
func (u update) is(other update) bool {
	if u.Image == "" || other.Image == "" {
		return u.Version != "" && u.Version == other.Version
	}
	return cmp.Or(pullspec.Digest(u.Image), u.Image) == cmp.Or(pullspec.Digest(other.Image), other.Image)
}

type clusterVersion struct {
	Metadata metadata
	Spec     struct {
		// DesiredUpdate is kept whole, to be restored.
		DesiredUpdate object
		Overrides     []struct {
			Kind, Name string
			Unmanaged  bool
		}
	}
	Status struct {
		Conditions kube.Conditions
		Desired    update
		History    []struct{ State, Version, Image string }
	}
}

// asked returns the release that the spec names, if any.
func (v clusterVersion) asked() (wanted update) {
	wanted.Version, _ = v.Spec.DesiredUpdate["version"].(string)
	wanted.Image, _ = v.Spec.DesiredUpdate["image"].(string)
	return wanted
}

// requested returns the release that the spec names, or else the one that the cluster is on.
func (v clusterVersion) requested() update { return cmp.Or(v.asked(), v.Status.Desired) }

// isPending reports a request that the cluster has not accepted.
func (v clusterVersion) isPending() bool { return !v.requested().is(v.Status.Desired) }

// refusalOf returns why the cluster refuses a release, or "". The condition may be about another, so its text must name this one.
func (v clusterVersion) refusalOf(wanted update) string {
	accepted := v.Status.Conditions.Find("ReleaseAccepted")
	if accepted.Status != "False" || !strings.Contains(accepted.Message, cmp.Or(pullspec.Digest(wanted.Image), `"`+wanted.String()+`"`)) {
		return ""
	}
	return oneLine(accepted.Message)
}

// isComplete reports whether the control plane has reached the desired release. Workers may not have.
func (v clusterVersion) isComplete() bool {
	history := v.Status.History
	return len(history) > 0 && history[0].State == "Completed" && history[0].Image == v.Status.Desired.Image
}

type operator struct {
	Metadata metadata
	Status   struct {
		Conditions kube.Conditions
		Versions   []struct{ Name, Version string }
	}
}

func (o operator) isAt(version string) bool {
	return slices.Contains(o.Status.Versions, struct{ Name, Version string }{"operator", version})
}

// trouble returns "" for an operator that is healthy.
func (o operator) trouble() string {
	switch conditions := o.Status.Conditions; {
	case !conditions.Is("Available"):
		return withMessage("is not available", conditions.Find("Available").Message)
	case conditions.Is("Degraded"):
		return withMessage("is degraded", conditions.Find("Degraded").Message)
	}
	return ""
}

type pool struct {
	Metadata metadata
	Spec     struct {
		Paused        bool
		Configuration struct{ Name string }
	}
	Status struct {
		Conditions                                              kube.Conditions
		Configuration                                           struct{ Name string }
		ObservedGeneration                                      int64
		MachineCount, UpdatedMachineCount, DegradedMachineCount int
	}
	// wants and has are the releases that rendered the configurations of its spec and its status.
	wants, has string
}

// isSettled relies on the status getting the spec's configuration only once every node has it and is Ready.
func (p pool) isSettled() bool {
	return p.Status.Configuration == p.Spec.Configuration && p.Status.UpdatedMachineCount == p.Status.MachineCount && p.trouble() == ""
}

// isAt asks for the release too: until the machine config operator is upgraded, a pool is settled on the old one.
func (p pool) isAt(version string) bool {
	return p.Status.MachineCount == 0 || p.isSettled() && p.has == version
}

func (p pool) trouble() string {
	conditions := p.Status.Conditions
	if p.Status.DegradedMachineCount == 0 && !conditions.Is("Degraded") {
		return ""
	}
	return withMessage("is degraded",
		cmp.Or(conditions.Find("NodeDegraded").Message, conditions.Find("RenderDegraded").Message, conditions.Find("Degraded").Message))
}

type node struct {
	Metadata metadata
	Status   struct {
		Conditions kube.Conditions
		NodeInfo   struct{ Architecture string }
	}
}

// snapshot is the cluster at one time.
type snapshot struct {
	clusterVersion
	operators []operator
	pools     []pool
	nodes     []node
}

// architectures returns those of the nodes, the control plane's first.
func (s snapshot) architectures() []string {
	var masters, others []string
	for _, each := range s.nodes {
		name := each.Status.NodeInfo.Architecture
		if (kube.Node{Metadata: kube.Metadata{Labels: each.Metadata.Labels}}).Role() == "master" {
			masters = append(masters, name)
		} else {
			others = append(others, name)
		}
	}
	var all []string
	for _, name := range append(masters, others...) {
		if name != "" && !slices.Contains(all, arch.RPM(name)) {
			all = append(all, arch.RPM(name))
		}
	}
	return all
}

// isUpgrading reports whether the control plane, or a pool that is not paused, has yet to reach the desired release.
func (s snapshot) isUpgrading() bool {
	return !s.isComplete() || slices.ContainsFunc(s.pools, func(p pool) bool {
		return !p.Spec.Paused && p.Status.MachineCount > 0 && p.has != s.Status.Desired.Version
	})
}

func readVersion(ctx context.Context, client *kube.Client) (v clusterVersion, err error) {
	isFound, err := client.Get(ctx, kube.ClusterVersions, "version", &v)
	if err == nil && !isFound {
		return v, lacks(client, kube.ClusterVersions)
	}
	return v, client.ReadError(kube.ClusterVersions, "version", err)
}

func lacks(client *kube.Client, resource kube.Resource) error {
	return hint.Errorf("%s has no %s", client.Server, resource.Plural).
		WithHint("check that the kubeconfig is that of an installed OpenShift or OKD cluster")
}

// listSome takes an empty list for a failure: an API server that is starting may lack a kind, and no pools would mean all done.
func listSome[T any](ctx context.Context, client *kube.Client, resource kube.Resource) (items []T, err error) {
	if err = client.List(ctx, resource, &items); err == nil && len(items) == 0 {
		return nil, lacks(client, resource)
	}
	return items, client.ReadError(resource, "", err)
}

func readSnapshot(ctx context.Context, client *kube.Client) (s snapshot, err error) {
	if s.clusterVersion, err = readVersion(ctx, client); err != nil {
		return s, err
	}
	if s.operators, err = listSome[operator](ctx, client, kube.ClusterOperators); err != nil {
		return s, err
	}
	if s.nodes, err = listSome[node](ctx, client, kube.Nodes); err != nil {
		return s, err
	}
	if s.pools, err = listSome[pool](ctx, client, machinePools); err != nil {
		return s, err
	}
	for i := range s.pools {
		p := &s.pools[i]
		p.wants, err = releaseOf(ctx, client, p.Spec.Configuration.Name)
		if p.has = p.wants; err == nil && p.Status.Configuration != p.Spec.Configuration {
			p.has, err = releaseOf(ctx, client, p.Status.Configuration.Name)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// releaseOf returns the version that rendered a MachineConfig. A new pool has none yet.
func releaseOf(ctx context.Context, client *kube.Client, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	annotations, _, err := client.Annotations(ctx, machineConfigs, name)
	return annotations[mco+"release-image-version"], client.ReadError(machineConfigs, name, err)
}

// tightBudgets returns the PodDisruptionBudgets that allow no eviction now.
func tightBudgets(ctx context.Context, client *kube.Client) (names []string, err error) {
	var all []struct {
		Metadata metadata
		Status   struct{ DisruptionsAllowed, ExpectedPods int }
	}
	err = client.List(ctx, budgets, &all)
	for _, each := range all {
		if each.Status.ExpectedPods > 0 && each.Status.DisruptionsAllowed == 0 {
			names = append(names, each.Metadata.Namespace+"/"+each.Metadata.Name)
		}
	}
	return names, client.ReadError(budgets, "", err)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func withMessage(fact, message string) string {
	return strings.TrimSuffix(fact+": "+oneLine(message), ": ")
}
