package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// In these tests server N is named node-N, its MAC ends in aN, and its BMC is bmc-N.
const (
	listed = `{hostname: node-#, interfaces: [{name: eth0, macAddress: "52:54:00:00:00:A#"}]}`
	byMAC  = `{macAddress: "52:54:00:00:00:a#", address: bmc-#}`
	byName = `{hostname: node-#, address: bmc-#}`
	byBoth = `{hostname: NODE-#, macAddress: "52:54:00:00:00:a#", address: bmc-#}`
)

func hostList(form, numbers string, more ...string) string {
	for _, number := range numbers {
		more = append(more, strings.ReplaceAll(form, "#", string(number)))
	}
	return "hosts: [" + strings.Join(more, ", ") + "]\n"
}

func TestWhichBMCsAreThoseOfServers(t *testing.T) {
	for name, c := range map[string]struct {
		agent, nodes, platform, bmcs string
		isForNodes                   bool
		want, says                   string
	}{
		"all are listed":            {agent: hostList(listed, "123"), bmcs: hostList(byMAC, "123"), want: "123"},
		"a spare entry":             {agent: hostList(listed, "123"), bmcs: hostList(byMAC, "1234"), want: "123"},
		"none is listed":            {bmcs: hostList(byMAC, "123"), want: "123"},
		"none is listed, too many":  {bmcs: hostList(byMAC, "1234"), says: "the cluster has only 3 hosts"},
		"none is listed, no MACs":   {bmcs: hostList(byName, "123")},
		"a name that comes earlier": {bmcs: hostList(byBoth, "1", `{hostname: node-1, address: bmc-9}`), want: "1"},
		"one MAC twice": {
			bmcs: hostList(byMAC, "1", `{macAddress: "52:54:00:00:00:a1", address: bmc-9}`), want: "91", says: "is also in",
		},
		"one was taken out": {
			agent: hostList(listed, "12"), bmcs: hostList(byMAC, "123"), want: "12",
			says: "so the install will fail; to install that server, list the host in agent-config.yaml",
		},
		"an added node beside a short list": {
			agent: hostList(listed, "12"), nodes: hostList(listed, "4"), bmcs: hostList(byMAC, "124"), want: "12",
		},
		"an added node by MAC":       {nodes: hostList(listed, "4"), bmcs: hostList(byMAC, "124"), want: "12"},
		"an added node by name":      {nodes: "hosts: [{hostname: Node-4}]", bmcs: hostList(byBoth, "124"), want: "12"},
		"an added node with no name": {nodes: "hosts: [{}]", bmcs: hostList(byMAC, "12"), want: "12"},
		"an added node is no excess": {nodes: hostList(listed, "4"), bmcs: hostList(byMAC, "1234"), want: "123"},
		"the added nodes are hidden": {nodes: "hosts: [", bmcs: hostList(byMAC, "124"), says: "nodes-config.yaml has an error"},
		"the hosts are hidden":       {agent: "host: []", bmcs: hostList(byMAC, "123"), says: "agent-config.yaml has an error"},
		"a mistake that hides nothing": {
			agent: hostList(listed, "123"), nodes: "hosts: [", bmcs: hostList(byMAC, "1234"), want: "123",
		},
		"adding beside agent-config.yaml": {
			isForNodes: true, agent: hostList(listed, "123"), nodes: hostList(listed, "4"), bmcs: hostList(byName, "123"), want: "-",
		},
		"adding beside install-config.yaml": {
			isForNodes: true, platform: "baremetal: {" + hostList("{name: node-#}", "123") + "}",
			nodes: hostList(listed, "4"), bmcs: hostList(byName, "123"), want: "-",
		},
		"adding beside an install by DHCP": {isForNodes: true, nodes: hostList(listed, "4"), bmcs: hostList(byMAC, "1234"), want: "4"},
		"installing beside an added node": {
			agent: hostList(listed, "123"), nodes: hostList(listed, "4"), bmcs: hostList(byName, "4"), want: "---",
		},
		"a name that no file has": {
			isForNodes: true, nodes: hostList(listed, "4"), bmcs: hostList(byName, "3"), want: "-", says: `no host is named "node-3"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			const pools = "controlPlane: {replicas: 3}\ncompute: [{name: worker, replicas: 0}]\n"
			dir := t.TempDir()
			for file, text := range map[string]string{
				config.InstallConfigFile: pools + "platform: {" + c.platform + "}",
				config.AgentConfigFile:   c.agent, config.NodesConfigFile: c.nodes,
				config.BMCFile: "defaults: {username: a, password: b}\n" + c.bmcs,
			} {
				if text != "" {
					require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
				}
			}
			loaded := config.Load(dir, config.Sources{})
			if c.isForNodes {
				loaded = config.LoadNodes(dir, config.SingleNode{})
			}
			var got, said string
			for _, server := range loaded.Servers() {
				address := "-" + server.Controller.Address
				got += address[len(address)-1:]
			}
			assert.Equal(t, c.want, got)
			for _, d := range loaded.Validate(version.Version{}) {
				if d.File == config.BMCFile || d.File == config.NodesConfigFile && !c.isForNodes {
					said += fmt.Sprintf("%s; %s\n", d.Message, d.Remedy)
				}
			}
			assert.Contains(t, said, c.says)
			assert.Equal(t, c.says == "", said == "", said)
			assert.NotContains(t, said, "did you mean")
		})
	}
}
