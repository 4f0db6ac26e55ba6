package addnodes

import (
	"context"
	"encoding/json"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// explainSettings says how their role's settings reach the hosts, where that is not by the cluster's MachineConfig.
func explainSettings(options workflow.Options, target cluster) {
	role := target.spec.JoiningRole()
	if target.spec.Cluster.LacksRoleSettings {
		options.Infof("The cluster was installed without a %s's kernel arguments and partitions, so each host gets them as its own", role)
	}
	if target.RoleSettings == nil {
		return
	}
	wanted, present := day1.MachineConfigSpec(target.spec.Settings, role), target.RoleSettings
	summary := func(spec map[string]any) string {
		ignition, _ := spec["config"].(map[string]any)
		text, _ := json.Marshal([]any{spec["kernelArguments"], ignition["storage"], ignition["systemd"]}) // it was JSON, or is plain
		return string(text)
	}
	if summary(wanted) != summary(present) {
		options.Warnf("What %s now has for all %ss is not carried: the hosts get MachineConfig %s as the cluster has it; "+
			"put the difference in entries for their hostnames", config.SettingsFile, role, site.RoleSettingsName(role))
	}
}

// labelJoined never fails the command: the nodes have joined.
func labelJoined(ctx context.Context, options workflow.Options, client *kube.Client, report status.Report) {
	settings := workflow.LoadLeniently(options).Inputs.Settings()
	var names []string
	for _, host := range report.Hosts {
		if host.Status == "ready" {
			names = append(names, host.Name)
		}
	}
	if len(names) == 0 || !configure.HasLabels(settings) || ctx.Err() != nil {
		return
	}
	err := checkCluster(ctx, options, client)
	if err == nil {
		err = configure.LabelNodes(ctx, options, client, settings, names)
	}
	if err != nil {
		options.Warnf("The nodes lack their labels: %v", err)
	}
}
