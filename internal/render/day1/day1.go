// Package day1 renders what bareboot.yaml asks of the installed cluster: MachineConfigs for roles, the service's
// settings for single hosts, and Subscriptions.
package day1

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

type object = map[string]any

// Manifests returns those that join the user's in openshift/.
func Manifests(s site.Spec) (files []ztp.File) {
	for _, role := range []string{config.RoleArbiter, config.RoleMaster, config.RoleWorker} {
		spec := MachineConfigSpec(s.Settings, role)
		// Workers may be added later, and an arbiter cannot.
		if spec != nil && (role != config.RoleArbiter || s.Cluster.HostCounts.Arbiters > 0) {
			metadata := object{"name": site.RoleSettingsName(role), "labels": object{"machineconfiguration.openshift.io/role": role}}
			files = append(files, manifest(role, "machineconfiguration.openshift.io/v1", "MachineConfig", metadata, spec))
		}
	}
	return append(files, Subscriptions(s)...)
}

// Files returns all that is rendered here, for people to read.
func Files(s site.Spec) (render.Files, error) {
	files := render.Files{}
	for _, file := range Manifests(s) {
		files.Public(file.Name, file.Data)
	}
	hosts, err := Hosts(s)
	if len(hosts) > 0 {
		text, _ := yaml.Marshal(object{"hosts": hosts}) // all is plain
		files.Public("node-settings.yaml", text)
	}
	return files, err
}

func manifest(name, apiVersion, kind string, metadata, spec object) ztp.File {
	content := object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
	if spec != nil {
		content["spec"] = spec
	}
	data, _ := yaml.Marshal(content) // all is plain
	return ztp.File{Name: "bareboot-" + strings.ToLower(kind) + "-" + name + ".yaml", Data: data}
}

// MachineConfigSpec returns what every node of a role gets, or nil if that is nothing.
func MachineConfigSpec(settings config.Settings, role string) map[string]any {
	arguments, partitions := collect(settings, func(entry config.NodeSettings) bool { return entry.AppliesTo(role, "") })
	if len(arguments)+len(partitions) == 0 {
		return nil
	}
	spec := object{"config": ignitionConfig(partitions, firstRoleNumber, nil)}
	if len(arguments) > 0 {
		spec["kernelArguments"] = arguments
	}
	return spec
}

// collect keeps an argument that is repeated: each hugepages= belongs to the hugepagesz= before it.
func collect(settings config.Settings, isWanted func(config.NodeSettings) bool) (arguments []string, partitions []config.Partition) {
	for _, entry := range settings.Nodes {
		if isWanted(entry) {
			arguments, partitions = append(arguments, entry.KernelArguments...), append(partitions, entry.Partitions...)
		}
	}
	return arguments, partitions
}

// Labels returns those of a node.
func Labels(settings config.Settings, role, hostname string) map[string]string {
	labels := map[string]string{}
	for _, entry := range settings.Nodes {
		if entry.AppliesTo(role, hostname) {
			maps.Copy(labels, entry.Labels)
		}
	}
	return labels
}

// SetInCluster puts the encryption and the schedulable masters in an AgentClusterInstall, in place of what that says.
func SetInCluster(spec *ztp.AgentClusterInstallSpec, s site.Site) {
	if wanted := s.Settings.SchedulableMasters; wanted != nil {
		spec.MastersSchedulable, _ = json.Marshal(wanted)
	}
	encryption := s.Settings.DiskEncryption
	if encryption == nil {
		return
	}
	spec.DiskEncryption = ztp.DiskEncryption{EnableOn: enableOn(encryption, s), Mode: "tpmv2"}
	if encryption.Mode == config.EncryptionTang {
		servers, _ := json.Marshal(encryption.Servers)
		spec.DiskEncryption.Mode, spec.DiskEncryption.TangServers = "tang", string(servers)
	}
}

// enableOn prefers "all": before 4.20 the client takes a list for no encryption, and "all" spares the arbiter.
func enableOn(encryption *config.DiskEncryption, s site.Site) string {
	roles := []string{config.RoleMaster, config.RoleArbiter, config.RoleWorker}
	var covered []string
	for _, role := range roles {
		if encryption.Covers(role) {
			covered = append(covered, role+"s")
		}
	}
	allHasArbiter := s.Cluster.HostCounts.Arbiters > 0 && s.Release.Version.HasEncryptionByRoleList()
	if len(covered) == len(roles) || !allHasArbiter && slices.Equal(covered, []string{"masters", "workers"}) {
		return "all"
	}
	return cmp.Or(strings.Join(covered, ","), "none")
}
