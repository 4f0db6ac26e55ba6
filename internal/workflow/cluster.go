package workflow

import (
	"cmp"
	"context"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// CheckName refuses a config that names another cluster than the state, as that of a renamed copy does.
func CheckName(inConfig string, state assetdir.State) error {
	return judgeNames(rollout.Start, inConfig, state.OwnCluster().Name)
}

func judgeNames(change rollout.Change, given, recorded string) error {
	return rollout.JudgeCluster(change, rollout.Site{
		Cluster: assetdir.Cluster{Name: strings.ToLower(given)}, Recorded: assetdir.Cluster{Name: strings.ToLower(recorded)},
	}).Err()
}

// CheckCluster returns the client's cluster, if the config, the state and that cluster all agree.
// Every change to a running cluster passes here, since a KUBECONFIG is easily left set. isNamed is false if the directory names none.
func CheckCluster(ctx context.Context, dir string, client *kube.Client) (found assetdir.Cluster, isNamed bool, err error) {
	state, err := assetdir.ReadState(dir)
	if err != nil {
		return found, false, err
	}
	spec, _ := site.Load(site.Dir(dir), state.Generated).Spec() // the directory may have no install
	if err := CheckName(spec.Cluster.Domain(), state); err != nil {
		return found, false, err
	}
	if found.Name, err = site.ClusterName(ctx, client); err != nil {
		return found, false, err
	}
	name := cmp.Or(state.OwnCluster().Name, spec.Cluster.Domain())
	if err := judgeNames(rollout.RemoveNode, found.Name, name); err != nil {
		return found, false, err
	}
	found.ID, err = site.ClusterID(ctx, client)
	return found, name != "", err
}
