package config_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

func TestSingleNode(t *testing.T) {
	site := files{"net.yaml": `interfaces: [{name: eth0, ipv4: {enabled: true, dhcp: true, address: [{ip: 192.0.2.5, prefix-length: 24}]}}]`, "key": "text"}
	loaded := config.LoadNodesFS(site.fs(), config.SingleNode{
		MACAddress: "5254000000AA", Hostname: "new", RootDeviceHint: "minSizeGigabytes: 100", NetworkConfigPath: "net.yaml",
	})
	assert.Empty(t, loaded.Validate(version.Version{}))
	assert.Equal(t, []string{"52:54:00:00:00:aa"}, loaded.Hosts[0].MACs())
	assert.Equal(t, 100, loaded.Hosts[0].RootDeviceHints.MinSizeGigabytes)
	assert.Equal(t, []string{"error node-exists ", "error node-exists interfaces[0].ipv4.address[0].ip"},
		summary(loaded.Conflicts(map[string]string{"new": "a", "192.0.2.5": "b", "other": "c"})))

	for hint, want := range map[string]string{"sda": "is not name:value", "modelx:a": `did you mean "model"?`} {
		found := config.LoadNodesFS(site.fs(), config.SingleNode{MACAddress: "x", CPUArchitecture: "z80", RootDeviceHint: hint, SSHKeyPath: "key"}).
			Validate(version.Version{})
		var sources []string
		for _, d := range found {
			sources = append(sources, d.File)
		}
		assert.Equal(t, []string{"--cpu-architecture", "--mac-address", "--root-device-hint", "key"}, sources)
		assert.Contains(t, found.String(), want)
	}
}

func TestNodesConfig(t *testing.T) {
	for text, want := range map[string]string{
		"hosts: []": "error required hosts",
		"hosts: [{role: arbiter, interfaces: [{macAddress: 5254000000aa}]}]":                                            "error value hosts[0].role",
		"hosts: [{role: master, interfaces: [{macAddress: 5254000000aa}]}, {interfaces: [{macAddress: 5254000000ab}]}]": "error value hosts[0].role",
	} {
		found := config.LoadNodesFS(files{config.NodesConfigFile: text}.fs(), config.SingleNode{}).Validate(version.Version{})
		assert.Equal(t, []string{want}, summary(found))
	}
	err := &config.Error{Diagnostics: config.LoadNodesFS(files{}.fs(), config.SingleNode{}).Validate(version.Version{})}
	assert.EqualError(t, err, "nodes-config.yaml: error: the file is missing; "+
		"put it in the directory, use Options.Dir to choose another directory, or use SingleNode.MACAddress")
}

func TestValidateAgentConfigIgnoresOtherFiles(t *testing.T) {
	dir := files{config.InstallConfigFile: "[", config.AgentConfigFile: "apiVersion: v2"}.dir(t)
	assert.Equal(t, []string{"error value apiVersion"}, summary(config.ValidateAgentConfig(dir)))
	assert.True(t, config.Load(dir, config.Sources{}).Validate(version.Version{}).InstallConfigUnreadable())
	assert.False(t, validate(t, "baseDomain=").InstallConfigUnreadable())
}

func TestHardwareDefaults(t *testing.T) {
	given := config.HardwareMinimums{Worker: config.Hardware{DiskGB: 7}}
	old, newest := given.WithDefaults(version.Oldest()), given.WithDefaults(version.Version{})
	assert.Equal(t, config.Hardware{CPUCores: 2, MemoryMiB: 8192, DiskGB: 7}, old.Arbiter)
	assert.Equal(t, config.Hardware{CPUCores: 2, MemoryMiB: 8192, DiskGB: 50}, newest.Arbiter)
	assert.Equal(t, []uint16{8, 4}, []uint16{old.SingleNode.CPUCores, newest.SingleNode.CPUCores})
}

func TestSecretIsNeverPrinted(t *testing.T) {
	bmc := config.BMC{Password: "hunter2"}
	var printed strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x"} {
		fmt.Fprintf(&printed, verb, bmc)
	}
	slog.New(slog.NewJSONHandler(&printed, nil)).Info(bmc.Password.String(), "password", bmc.Password)
	assert.Equal(t, 8, strings.Count(printed.String(), "[redacted]"))
	assert.NotContains(t, printed.String(), "hunter2")
}
