package config_test

import (
	"fmt"

	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

func ExampleLoad() {
	site := config.Load("../../examples/three-node", config.Sources{})
	if found := site.Validate(version.Version{}); found.HasErrors() {
		fmt.Println(found)
		return
	}
	fmt.Println(site.Hosts[1].Hostname, site.Hosts[1].StaticAddresses(), site.Position(config.AgentConfigFile, "rendezvousIP"))
	// Output: master-1 [192.168.111.21] agent-config.yaml:6:15
}

func ExampleConfig_Validate() {
	site := config.Config{Nodes: &config.NodesConfig{Hosts: []config.Host{
		{Hostname: "worker-3", Interfaces: []config.Interface{{Name: "eno1", MACAddress: "52-54-00-AA-BB"}}},
	}}}
	for _, d := range site.Validate(version.Version{}) {
		fmt.Println(d.Severity, d.Check, d.Field)
	}
	// Output: error value hosts[0].interfaces[0].macAddress
}
