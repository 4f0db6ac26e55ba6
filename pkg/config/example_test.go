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
