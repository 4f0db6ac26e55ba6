// Package data embeds the static files that bareboot ships.
package data

import "embed"

// Host holds, under "host", the units and scripts of the live system at their
// paths there. They are the same for every cluster: users' values reach them
// only through data files.
//
//go:embed host
var Host embed.FS

// Initramfs holds, under "initramfs", what a host needs to fetch its root file system over a static network.
//
//go:embed initramfs
var Initramfs embed.FS

// AgentConfigTemplate is the commented sample of agent-config.yaml.
//
//go:embed templates/agent-config.yaml
var AgentConfigTemplate []byte
