// Package removenode takes a worker out of a running cluster: it drains it, powers it off or wipes it, and deletes its objects.
// The Node goes last, so that a second run finds what the first has left.
package removenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/internal/workflow/wipe"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

const pollInterval = 2 * time.Second

// Request says which Node is removed, and how.
type Request struct {
	workflow.Options
	Boot    provision.Options
	Connect func() (*kube.Client, error)
	Name    string
	// Wipe is nil to leave the disks as they are.
	Wipe                   *wipe.Request
	SkipPowerOff, IsDryRun bool
	// Timeout is for each wait, and 0 for no limit.
	Timeout time.Duration
	// Confirm is called once, before the first change.
	Confirm func(Result) error
}

// Result is what is to be done, or was.
type Result struct {
	Cluster string   `json:"cluster"`
	Node    string   `json:"node"`
	Steps   []string `json:"steps"`
	// Warnings name what is lost with the node, and what holds its drain up.
	Warnings  []string        `json:"warnings"`
	Servers   []status.Server `json:"servers"`
	IsRemoved bool            `json:"removed"`
	IsDryRun  bool            `json:"dryRun"`
}

type run struct {
	Request
	assets  workflow.Assets
	client  *kube.Client
	cluster assetdir.Cluster
	// node has only a name if an earlier run has deleted it.
	node     kube.Node
	machines machines
	server   server
	result   Result
}

// Run returns a Result with a Node once it has found that, also with an error.
func Run(ctx context.Context, request Request) (Result, error) {
	request.Options = request.WithDefaults()
	r := &run{Request: request, assets: workflow.LoadLeniently(request.Options)}
	defer r.server.close()
	err := r.plan(ctx)
	if r.result.Servers = r.server.views(); err != nil || r.IsDryRun {
		return r.result, err
	}
	if len(r.result.Steps) > 0 {
		if err := r.Confirm(r.result); err != nil {
			return r.result, err
		}
		err = r.remove(ctx)
	}
	r.result.Servers, r.result.IsRemoved = r.server.views(), err == nil
	return r.result, err
}

// plan changes nothing. It has the server try each write, so that a missing permission shows now.
func (r *run) plan(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	if err := r.findNode(ctx); err != nil {
		return err
	}
	r.result = Result{Cluster: r.cluster.Name, Node: r.Name, Steps: []string{}, Warnings: []string{}, IsDryRun: r.IsDryRun}
	for _, step := range []func(context.Context) error{r.planDrain, r.planDetach, r.planServer, r.planDeletion} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) remove(ctx context.Context) error {
	for _, step := range []func(context.Context) error{r.markMachine, r.drain, r.detachHost, r.stopServer, r.forget, r.deleteObjects} {
		if err := step(ctx); err != nil {
			if r.exists() {
				r.Warnf("Node %s may be left cordoned; run this again to go on, or `oc adm uncordon %[1]s` to keep it", r.Name)
			}
			return err
		}
	}
	if r.server.wipe != nil {
		return r.server.wipe.Forget(ctx)
	}
	return nil
}

func (r *run) step(format string, args ...any) {
	r.result.Steps = append(r.result.Steps, fmt.Sprintf(format, args...))
}

func (r *run) warn(format string, args ...any) {
	r.result.Warnings = append(r.result.Warnings, fmt.Sprintf(format, args...))
}

func (r *run) exists() bool  { return r.node.Metadata.UID != "" }
func (r *run) isReady() bool { return r.node.Status.Conditions.Is("Ready") }

// connect refuses another cluster than the directory's, whose workers may have the same names.
func (r *run) connect(ctx context.Context) (err error) {
	if r.client, err = r.Connect(); err != nil {
		return err
	}
	spec, _ := r.assets.Inputs.Spec() // the directory may have no install
	r.client.FallBackOn(sitefiles.APIAddresses(spec))
	r.cluster, _, err = workflow.CheckCluster(ctx, r.Dir, r.client)
	return err
}

func (r *run) listNodes(ctx context.Context) (nodes []kube.Node, err error) {
	err = r.client.List(ctx, kube.Nodes, &nodes)
	return nodes, r.client.ReadError(kube.Nodes, "", err)
}

func (r *run) findNode(ctx context.Context) error {
	nodes, err := r.listNodes(ctx)
	if err != nil {
		return err
	}
	r.node.Metadata.Name = r.Name
	var workers []string
	for _, node := range nodes {
		if node.Metadata.Name == r.Name {
			r.node = node
		} else if node.Role() == config.RoleWorker && len(workers) < 20 {
			workers = append(workers, node.Metadata.Name)
		}
	}
	_, wasRemoved := r.assets.State.LastRemoved(r.Name)
	switch {
	case !r.exists() && !wasRemoved: // a similar name is not suggested: it is another server's
		return hint.Errorf("cluster %s has no Node named %q", r.cluster.Name, r.Name).
			WithHint("its workers are: %s", cmp.Or(strings.Join(workers, ", "), "none"))
	case r.node.Role() != config.RoleWorker:
		return hint.Errorf("%s belongs to the control plane, and etcd must let it go first", r.Name).
			WithHint("to replace a dead one, give the new host the role master in %s, and run `bareboot node-image create`",
				config.NodesConfigFile)
	}
	return nil
}

// forget comes before the deletions, since a Machine takes its Node with it.
func (r *run) forget(ctx context.Context) error {
	host := r.server.id
	host.Name, host.Addresses = r.Name, slices.Concat(site.ParseAddresses(r.node.IPs()), host.Addresses)
	return assetdir.Update(ctx, r.Dir, func(state *assetdir.State) error {
		state.ForgetNode(host)
		return nil
	})
}

// await polls until there is nothing to wait for, and logs what that is whenever it changes. It outlasts a lost connection.
func (r *run) await(ctx context.Context, remedy string, poll func(context.Context) (awaited string, err error)) error {
	limited, cancel := wait.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for last := ""; ; {
		awaited, err := poll(limited)
		switch {
		case err == nil && awaited == "", kube.IsForbidden(err), errors.Is(err, context.Canceled):
			return explain(err)
		case limited.Err() != nil:
			awaited = cmp.Or(last, "the cluster")
		case err != nil:
			_, cause := kube.Cause(err)
			awaited = "the cluster: " + cause
		}
		if awaited != last {
			r.Infof("Waiting for %s", awaited)
		}
		if last = awaited; wait.Sleep(limited, pollInterval) != nil {
			timeout := hint.Errorf("timed out after %v, waiting for %s", r.Timeout, last)
			return cmp.Or(ctx.Err(), timeout.WithHint("%s, or use a longer %s", remedy, option.Timeout))
		}
	}
}

func explain(err error) error {
	if kube.IsForbidden(err) && !errors.Is(err, kube.ErrForbidden) {
		return hint.Wrap(err, "use an administrator's kubeconfig, or grant this user that")
	}
	return err
}
