package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bareboot/bareboot/internal/util/suggest"
)

// maxNodeSettings is a few for each host of the largest cluster.
const maxNodeSettings = 5000

// serviceArgument is what the service passes on to coreos-installer.
var serviceArgument = regexp.MustCompile(`^[\w@!#$%*()+=/.,";':{}\[\]][\w@!#$%*()+=/.,";':{}\[\]-]*$`)

func (c *checker) checkNodeSettings() {
	entries, list := c.Settings.Nodes, inSettings("nodes")
	if len(entries) > maxNodeSettings {
		c.fail(idLimit, list, fmt.Sprintf("there are more than %d entries", maxNodeSettings), "give a role what its hosts share")
		return
	}
	names := map[string]*Host{}
	for i, host := range c.Hosts {
		names[strings.ToLower(host.Hostname)] = &c.Hosts[i]
	}
	for i, entry := range entries {
		at := list.index(i)
		c.checkSelection(entry, at, names)
		for j, argument := range entry.KernelArguments {
			c.checkNodeArgument(argument, at.key("kernelArguments").index(j))
		}
		for _, key := range slices.Sorted(maps.Keys(entry.Labels)) {
			if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(entry.Labels[key])) > 0 {
				c.fail(idValue, at.key("labels").key(key), fmt.Sprintf("%s: %q is not a Kubernetes label", key, entry.Labels[key]),
					"use at most 63 letters, digits, dashes, underscores and dots in each, with an optional domain and / before the key")
			}
		}
		c.checkWipeDisks(entry, at.key("wipeDisks"))
		for j, each := range entry.Partitions {
			c.checkPartition(each, at.key("partitions").index(j))
		}
	}
	c.checkLayouts(names)
	if wanted := c.Settings.SchedulableMasters; wanted != nil && !*wanted && c.describesCluster() && c.Install.Workers() < 2 {
		c.advise(idNoEffect, inSettings("schedulableMasters"),
			"this has no effect: with fewer than two workers, the masters run the workloads",
			"remove it")
	}
}

func (c *checker) checkNodeArgument(argument string, at field) {
	before := len(c.found)
	c.kernelArgument(at, argument)
	if len(c.found) == before && !serviceArgument.MatchString(argument) {
		c.fail(idValue, at, fmt.Sprintf("the service refuses the kernel argument %q", argument), "put it in a MachineConfig in openshift/")
	}
}

func (c *checker) checkSelection(entry NodeSettings, at field, names map[string]*Host) {
	name := strings.ToLower(entry.Hostname)
	switch {
	case entry.Role != "" && entry.Hostname != "":
		c.fail(idValue, at.key("hostname"), "an entry is for a role or for a hostname, not both", "remove one")
	case !c.oneOf(at.key("role"), entry.Role, RoleMaster, RoleWorker, RoleArbiter):
	case name != "" && names[name] == nil && !c.other.names[name] && !c.other.hasErrors && !c.sources.NoCluster:
		c.reportUnmatched(entry, at.key("hostname"), names)
	case !c.describesCluster():
	case entry.Role == RoleWorker && c.Install.Workers() == 0 && len(c.other.macs) == 0:
		c.advise(idNodesUnmatched, at.key("role"),
			"the cluster has no worker, and a master that runs workloads takes only a master's settings; this waits for added nodes",
			"for the masters, use role master")
	case entry.Role == RoleArbiter && c.Install.Arbiter.Count() == 0:
		c.advise(idNodesUnmatched, at.key("role"), "the cluster has no arbiter", "remove this entry")
	}
}

func (c *checker) reportUnmatched(entry NodeSettings, at field, names map[string]*Host) {
	const maxSuggested = 100 // each search compares with all hosts
	remedy := "give a host this hostname, or remove the entry"
	if len(names) <= maxSuggested && len(c.found) <= maxSuggested {
		if closest := suggest.Closest(entry.Hostname, slices.Sorted(maps.Keys(names))); closest != "" {
			remedy = fmt.Sprintf("did you mean %q?", closest)
		}
	}
	message := fmt.Sprintf("no host is named %q", entry.Hostname)
	if len(entry.KernelArguments)+len(entry.Partitions)+len(entry.WipeDisks) == 0 {
		c.advise(idNodesUnmatched, at, message+", so these labels wait for a Node that DHCP names so", remedy)
		return
	}
	// What is missing at the first boot cannot be added later. An added node's entry may outlive its nodes-config.yaml.
	c.add(Diagnostic{
		Severity: SeverityWarning, Check: idNodesUnmatched, WillFail: c.Nodes == nil,
		Message: message + ", so no node gets these kernel arguments, partitions or wipeDisks", Remedy: remedy,
	}, at)
}
