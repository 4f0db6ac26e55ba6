package configure

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// HasLabels reports whether any node is to be labelled.
func HasLabels(settings config.Settings) bool {
	return slices.ContainsFunc(settings.Nodes, func(entry config.NodeSettings) bool { return len(entry.Labels) > 0 })
}

func hasSettings(dir string) bool { return len(site.Checksums(site.Dir(dir), config.SettingsFile)) > 0 }

// LabelNodes gives the named Nodes their labels, and touches nothing else.
func LabelNodes(ctx context.Context, options workflow.Options, client *kube.Client, settings config.Settings, names []string) error {
	r := &run{Options: options, Request: Request{Timeout: time.Minute}, client: client, spec: site.Spec{Settings: settings}}
	tasks, err := r.labelTasks(ctx)
	if err != nil {
		return err
	}
	isOfOther := func(t *task) bool { return !slices.Contains(names, strings.TrimPrefix(t.Object, "Node ")) }
	_, err = r.work(ctx, slices.DeleteFunc(tasks, isOfOther))
	return err
}

// labelTasks has one for each Node that is to get labels, or to lose those that an earlier run gave it.
func (r *run) labelTasks(ctx context.Context) (tasks []*task, err error) {
	if !hasSettings(r.Dir) { // the labels that Nodes have are then another directory's
		return nil, nil
	}
	var nodes []kube.Node
	if err := r.client.List(ctx, kube.Nodes, &nodes); err != nil {
		return nil, r.client.ReadError(kube.Nodes, "", err)
	}
	exists := map[string]bool{"": true}
	for _, node := range nodes {
		exists[strings.ToLower(node.Metadata.Name)] = true
		labels := day1.Labels(r.spec.Settings, node.Role(), node.Metadata.Name)
		if len(labels) == 0 && !node.Metadata.IsApplied() {
			continue
		}
		// With its uid, a Node that has gone meanwhile is not made anew.
		metadata := map[string]any{"name": node.Metadata.Name, "uid": node.Metadata.UID}
		if len(labels) > 0 {
			metadata["labels"] = labels
		}
		text, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Node", "metadata": metadata}) // all is text
		o := kube.NewObject(text)
		tasks = append(tasks, newTask(o.String(), config.SettingsFile, func(ctx context.Context, item *Item) { r.apply(ctx, o, item) }))
	}
	for _, entry := range r.spec.Settings.Nodes {
		if name := strings.ToLower(entry.Hostname); len(entry.Labels) > 0 && !exists[name] {
			exists[name] = true
			absent := Item{Object: "Node " + entry.Hostname, File: config.SettingsFile, Result: Skipped, Detail: "no such Node yet"}
			tasks = append(tasks, &task{Item: absent})
		}
	}
	return tasks, nil
}
