package config

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/util/option"
)

// NodesConfigFile lists the hosts to add to a running cluster.
const NodesConfigFile = "nodes-config.yaml"

// NodesConfig is nodes-config.yaml.
type NodesConfig struct {
	APIVersion string   `json:"apiVersion,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	Metadata   Metadata `json:"metadata,omitzero"`

	// CPUArchitecture and SSHKey default to the cluster's.
	CPUArchitecture      string `json:"cpuArchitecture,omitempty"`
	SSHKey               string `json:"sshKey,omitempty"`
	BootArtifactsBaseURL string `json:"bootArtifactsBaseURL,omitempty"`
	Hosts                []Host `json:"hosts,omitempty"`
}

// SingleNode takes the place of nodes-config.yaml if it has a MACAddress.
// Diagnostics name its fields as the flags of `node-image create`.
//
// Deprecated: It mirrors that command's flags. Pass the zero value, and describe the host in nodes-config.yaml.
type SingleNode struct {
	MACAddress, Hostname, CPUArchitecture string
	// RootDeviceHint is name:value.
	RootDeviceHint string
	// The paths start from the asset directory.
	NetworkConfigPath, SSHKeyPath string
}

func inNodes(path string) field { return field{NodesConfigFile, path} }

// LoadNodes reads the files for adding nodes. The Config has Nodes, and no Install.
func LoadNodes(dir string, single SingleNode) *Config { return newLoader(osDir(dir)).loadNodes(single) }

// LoadNodesFS is LoadNodes for the root of a file system. Every path must stay inside it.
func LoadNodesFS(fsys fs.FS, single SingleNode) *Config {
	return newLoader(rootedFS{fsys}).loadNodes(single)
}

func (c *loader) loadNodes(single SingleNode) *Config {
	c.Nodes = &NodesConfig{}
	if single.MACAddress != "" {
		c.readSingleNode(single)
	} else if !c.read(NodesConfigFile, c.Nodes, SeverityError) && len(c.found) == 0 {
		c.fail(idRequired, inNodes(""), "the file is missing",
			fmt.Sprintf("put it in the directory, use %s to choose another directory, or use %s", option.Dir, option.MACAddress))
	}
	c.normalizeHosts(c.Nodes.Hosts)
	c.Nodes.SSHKey = normalizeSSHKeys(c.Nodes.SSHKey)
	c.Hosts = c.Nodes.Hosts
	c.Agent.BootArtifactsBaseURL = c.Nodes.BootArtifactsBaseURL
	c.readSettings()
	c.readBMCs()
	return c.finish()
}

func (c *loader) readSingleNode(single SingleNode) {
	at := inNodes("hosts[0]")
	for written, source := range map[field]string{
		at.key("interfaces[0].macAddress"): "--mac-address",
		at.key("interfaces[0].name"):       "--mac-address",
		at.key("hostname"):                 "--hostname",
		inNodes("cpuArchitecture"):         "--cpu-architecture",
		inNodes("sshKey"):                  single.SSHKeyPath,
		at.key("networkConfig"):            single.NetworkConfigPath,
		at.key("rootDeviceHints"):          "--root-device-hint",
	} {
		c.written[written] = field{file: source}
	}
	host := Host{Hostname: single.Hostname, Interfaces: []Interface{{Name: "eth0", MACAddress: single.MACAddress}}}
	if single.RootDeviceHint != "" {
		c.readHint(single.RootDeviceHint, &host.RootDeviceHints)
	}
	if file := single.NetworkConfigPath; file != "" && c.exists(field{file: file}, file) {
		c.read(file, &host.NetworkConfig, SeverityError)
	}
	if file := single.SSHKeyPath; file != "" && c.exists(field{file: file}, file) {
		key, _ := c.text(file)
		c.Nodes.SSHKey = string(key)
	}
	c.Nodes.CPUArchitecture = single.CPUArchitecture
	c.Nodes.Hosts = []Host{host}
}

func (c *loader) readHint(text string, into *RootDeviceHints) {
	const flag = "--root-device-hint"
	name, value, hasValue := strings.Cut(text, ":")
	asJSON, _ := json.Marshal(map[string]string{strings.TrimSpace(name): strings.TrimSpace(value)})
	documents, problem := yamldoc.Parse(asJSON)
	if !hasValue || problem != nil {
		c.fail(idValue, field{file: flag}, fmt.Sprintf("%q is not name:value", text), "write it as in deviceName:/dev/sda")
		return
	}
	_, problems := documents[0].Decode(into)
	for _, problem := range problems {
		problem.Place = yamldoc.Place{}
		c.addProblem(flag, problem, SeverityError)
	}
}

func (c *checker) checkNodes() {
	if len(c.Hosts) == 0 && !c.loading.hasErrorIn(NodesConfigFile) {
		c.fail(idRequired, inNodes("hosts"), "at least one host is required", "add one, with its interfaces")
	}
	c.oneOf(inNodes("cpuArchitecture"), arch.OCI(c.Nodes.CPUArchitecture), "amd64", "arm64", "ppc64le", "s390x")
	c.checkSSHKeys(inNodes("sshKey"), c.Nodes.SSHKey)
	c.checkBaseURL(inNodes("bootArtifactsBaseURL"), c.Nodes.BootArtifactsBaseURL)
	for _, host := range c.Hosts {
		switch at := host.at.key("role"); {
		case host.Role == RoleArbiter:
			c.fail(idValue, at, "an arbiter cannot be added: added nodes are workers, or replace a master", "remove it")
		case host.Role == RoleMaster && len(c.Hosts) > 1:
			c.fail(idValue, at, "a master must be the only host, since etcd takes one new member at a time", "add the others afterwards")
		}
	}
}

// Conflicts reports each hostname and address that a Node has already. The map
// gives the Node's name for each of its names and addresses.
//
// Deprecated: It is a step of bareboot's own workflow for adding nodes, and has no replacement.
func (c *Config) Conflicts(nodes map[string]string) Diagnostics {
	check := &checker{Config: c.withHostsResolved()}
	report := func(at field, value string) {
		if node, taken := nodes[value]; taken && value != "" {
			check.fail(idNodeExists, at, fmt.Sprintf("Node %s has %q already", node, value),
				"choose another, take that host out of the list, or to replace it run `oc delete node "+node+"` first")
		}
	}
	for _, host := range check.Hosts {
		report(host.at.key("hostname"), host.Hostname)
		for _, address := range host.addresses() {
			report(host.addressAt(address).key("ip"), address.Prefix.Addr().String())
		}
	}
	return check.found
}
