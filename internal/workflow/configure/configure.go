// Package configure gives a running cluster what cannot come with its install: node labels, and the manifests
// that need an operator. It can run at any time, and again.
package configure

import (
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
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// DefaultTimeout allows for a catalog to start, and for operators to be pulled and started.
const DefaultTimeout = 30 * time.Minute

var pollInterval = 2 * time.Second

// ErrIncomplete means that an object was refused, or still waits.
var ErrIncomplete = errors.New("the cluster is not fully configured")

// The results of an Item, beside those of kube.Effect.
const (
	Ready   = "ready"
	Waiting = "waiting"
	Failed  = "failed"
	Skipped = "skipped"
)

// Item is an object or an operator, and what became of it.
type Item struct {
	Object string `json:"object"`
	// File is the one that asks for it.
	File   string `json:"file"`
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// IsChange reports whether the object was changed, or in a dry run would be.
func (i Item) IsChange() bool {
	return slices.Contains([]string{string(kube.Created), string(kube.Configured), Waiting}, i.Result)
}

// Request says how a cluster is configured.
type Request struct {
	// IsDryRun has the server check each object, and waits for nothing.
	IsDryRun bool
	// Timeout is 0 for no limit.
	Timeout time.Duration
	// Confirm is asked before any change to a cluster that the directory does not name. Without it, that is refused.
	Confirm func(cluster string) error
}

func (r Request) confirm(cluster string) error {
	switch {
	case r.IsDryRun:
		return nil
	case r.Confirm == nil:
		return hint.New("nothing was changed: the directory names no cluster", "name it in "+config.InstallConfigFile)
	}
	return r.Confirm(cluster)
}

// task is an Item, and a try at it, which sets its result.
type task struct {
	Item
	try func(context.Context, *Item)
	// isOperator holds back the tasks that are isLate, while it waits.
	isOperator, isLate bool
}

type run struct {
	workflow.Options
	Request
	client *kube.Client
	spec   site.Spec
}

// HasWork reports whether the files ask for anything that Apply does.
func HasWork(spec site.Spec) bool {
	return len(spec.Settings.Operators)+len(spec.Install.PostInstall)+len(installedCatalogs(spec)) > 0 || HasLabels(spec.Settings)
}

// RemindOfWork is for a command that sees the install end, and changes no cluster.
func RemindOfWork(options workflow.Options) {
	assets := workflow.LoadLeniently(options)
	if spec, _ := withCatalogs(assets).Spec(); HasWork(spec) && !assets.State.Install.IsConfigured {
		assets.Warnf("The cluster has yet to get its labels, catalogs and post-install/; run `bareboot cluster configure`")
	}
}

// Run configures the cluster that connect leads to, if that is the directory's. It needs no install-config.yaml.
func Run(ctx context.Context, options workflow.Options, connect func() (*kube.Client, error), request Request) ([]Item, error) {
	assets := workflow.LoadLeniently(options)
	found := slices.DeleteFunc(assets.Diagnostics, func(d config.Diagnostic) bool { return !isAboutConfiguration(assets, d) })
	if err := assets.Report(found); err != nil {
		return nil, err
	}
	spec, err := withCatalogs(assets).Spec()
	if err != nil {
		return nil, err
	}
	client, err := connect()
	if err != nil {
		return nil, err
	}
	client.FallBackOn(sitefiles.APIAddresses(spec))
	cluster, isNamed, err := workflow.CheckCluster(ctx, assets.Dir, client)
	if err != nil {
		return nil, err
	}
	if !isNamed && (HasWork(spec) || hasSettings(assets.Dir)) {
		assets.Warnf("This directory names no cluster, and the kubeconfig leads to %s at %s", cluster.Name, client.Server)
		if err := request.confirm(cluster.Name); err != nil {
			return nil, err
		}
	}
	items, err := Apply(ctx, assets.Options, client, spec, request)
	if err != nil || request.IsDryRun || !assets.State.IsInstalled() {
		return items, err
	}
	return items, MarkDone(ctx, assets.Dir)
}

// MarkDone saves that a directory's cluster is configured, so that a fleet knows which sites to leave alone.
func MarkDone(ctx context.Context, dir string) error {
	return assetdir.Update(ctx, dir, func(state *assetdir.State) error {
		state.Install.IsConfigured = true
		return nil
	})
}

// isAboutConfiguration leaves out the warnings about an install, which is over.
func isAboutConfiguration(assets workflow.Assets, d config.Diagnostic) bool {
	if strings.Contains(d.File, "post-install/") {
		return true
	}
	isUnreadable := slices.Contains([]string{"yaml-syntax", "file-read", "unknown-key", "value-type"}, d.Check)
	isOurs := d.Field == "extends" || strings.HasPrefix(d.Field, "operators") || strings.HasPrefix(d.Field, "nodes")
	return assets.Inputs.IsAboutSettings(d) && d.Severity == config.SeverityError && (isUnreadable && d.Field != "pullSecretFile" || isOurs)
}

// Apply returns every item, also with an error.
func Apply(ctx context.Context, options workflow.Options, client *kube.Client, spec site.Spec, request Request) ([]Item, error) {
	r := &run{Options: options, Request: request, client: client, spec: spec}
	labels, err := r.labelTasks(ctx)
	if err != nil {
		return nil, err
	}
	return r.work(ctx, append(labels, r.objectTasks()...))
}

// work tries all that is left in rounds, so that no order of the files can block it.
func (r *run) work(ctx context.Context, tasks []*task) ([]Item, error) {
	limited, cancel := wait.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for isWaiting := r.round(limited, tasks); isWaiting && !r.IsDryRun && wait.Sleep(limited, pollInterval) == nil; {
		isWaiting = r.round(limited, tasks)
	}
	items := []Item{}
	var unfinished []string
	for _, t := range tasks {
		items = append(items, t.Item)
		if t.Result == Failed || t.Result == Waiting && !r.IsDryRun {
			unfinished = append(unfinished, fmt.Sprintf("  %s (%s): %s: %s", t.Object, t.File, t.Result, t.Detail))
		}
	}
	if ctx.Err() != nil || len(unfinished) == 0 {
		return items, ctx.Err()
	}
	return items, hint.Errorf("%w:\n%s", ErrIncomplete, strings.Join(unfinished[:min(len(unfinished), 10)], "\n")).
		WithHint("`bareboot cluster configure` goes on from here")
}

// round reports whether anything still waits.
func (r *run) round(ctx context.Context, tasks []*task) (isWaiting bool) {
	var operator *task
	for _, t := range tasks {
		before := t.Item
		switch {
		case t.Result != Waiting:
			continue
		case t.isLate && operator != nil && !r.IsDryRun:
			t.Detail = "for " + operator.Object
		default:
			if t.try(ctx, &t.Item); ctx.Err() != nil && t.Result == Waiting {
				t.Item = before // which says more than that the time is up
			}
			r.logChange(before, t.Item)
		}
		if t.Result == Waiting && t.isOperator {
			operator = t
		}
		isWaiting = isWaiting || t.Result == Waiting
	}
	return isWaiting
}

func (r *run) logChange(before, now Item) {
	if now != before && now.Result != string(kube.Unchanged) && !r.IsDryRun {
		r.Infof("%s: %s", now.Object, strings.TrimSuffix(now.Result+": "+now.Detail, ": "))
	}
}

func (r *run) apply(ctx context.Context, o kube.Object, item *Item) {
	effect, err := r.client.Apply(ctx, o, r.IsDryRun)
	if err != nil {
		noteError(o, err, item)
		return
	}
	item.Result, item.Detail = string(effect), ""
}

// noteError leaves the item waiting after an error that may pass.
func noteError(o kube.Object, err error, item *Item) {
	_, item.Detail = kube.Cause(err)
	if kube.IsAnswer(err) {
		item.Detail = strings.Join(strings.Fields(err.Error()), " ")
	}
	if !kube.IsRefusal(err) {
		return
	}
	item.Result = Failed
	if o.Kind == "Secret" {
		item.Detail = "the server refuses it, in words that may quote it: `oc apply --server-side --dry-run=server` shows them"
	}
}

func newTask(object, file string, try func(context.Context, *Item)) *task {
	return &task{Item: Item{Object: object, File: file, Result: Waiting, Detail: "it has not been tried"}, try: try}
}
