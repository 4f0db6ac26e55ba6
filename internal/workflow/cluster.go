package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/option"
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
	if found.ID, err = site.ClusterID(ctx, client); err != nil {
		return found, false, err
	}
	return found, name != "", checkTwin(ctx, client, found, state)
}

// checkTwin tells clusters of one name apart: by the recorded id, or else by the signer that the directory's hosts were booted with.
func checkTwin(ctx context.Context, client *kube.Client, found assetdir.Cluster, state assetdir.State) error {
	var reason string
	own := state.OwnCluster()
	switch {
	case own.ID != "" && own.ID != found.ID:
		reason = fmt.Sprintf(" (id %s) than this directory's (id %s)", found.ID, own.ID)
	case own.ID == "" && state.WasBooted() && state.Identity != nil && !showsSigner(ctx, client, found.Name, state.Identity.APISigner()):
		reason = ", whose API shows no certificate that this directory has signed"
	default:
		return nil
	}
	remedy := fmt.Sprintf("check %s and KUBECONFIG, or use another %s for that cluster", option.Kubeconfig, option.Dir)
	if state.Identity != nil {
		remedy += "; if it was installed from here, `bareboot agent wait-for install-complete` records its id"
	}
	return cmp.Or(ctx.Err(), rollout.Verdict{
		Outcome: rollout.Refuse, Reason: "the kubeconfig leads to another cluster named " + found.Name + reason, Remedy: remedy,
	}.Err())
}

// showsSigner asks by both names: an administrator may replace the public one's certificate, and a load balancer may drop the other.
func showsSigner(ctx context.Context, client *kube.Client, cluster, signer string) bool {
	return slices.ContainsFunc([]string{"api-int.", "api."}, func(prefix string) bool {
		certificate, err := client.Certificate(ctx, prefix+cluster)
		return err == nil && rollout.Probe{Signer: signer}.OwnerOf(certificate) == rollout.Own
	})
}
