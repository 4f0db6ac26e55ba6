package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/bareboot/bareboot/agent"
	"github.com/bareboot/bareboot/pkg/status"
)

func ExampleValidate() {
	found, err := agent.Validate(agent.Options{Dir: "../examples/single-node", Release: "4.20.2"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(found), "problems")
	// Output: 0 problems
}

func ExampleProvision() {
	isChangeWindowOpen := false
	report, err := agent.Provision(context.Background(), agent.Options{Dir: "../examples/three-node", Release: "4.20.2"}, agent.BootOptions{
		Confirm: func(servers []status.Server) error {
			for _, server := range servers {
				fmt.Println("erasing", server.Host, server.Serial)
			}
			return nil
		},
		OnStep: func(step status.Step, isDone bool) error {
			if !isDone && !isChangeWindowOpen {
				return fmt.Errorf("stopped before %s", step)
			}
			return nil
		},
	})
	if failed, ok := errors.AsType[*status.Error](err); ok {
		fmt.Println("the install got as far as", failed.Reached)
	} else if err != nil {
		fmt.Println(err)
	} else {
		fmt.Println(report.ConsoleURL)
	}
	// Output: stopped before preflight
}

func ExampleDeprovision() {
	_, err := agent.Deprovision(context.Background(), agent.Options{Dir: "../examples/three-node"}, agent.BootOptions{
		Confirm: func(servers []status.Server) error { return fmt.Errorf("declined for %d servers", len(servers)) },
	})
	fmt.Println(err)
	// Output: declined for 0 servers
}

func ExampleStatus() {
	report, err := agent.Status(context.Background(), "site")
	if err != nil {
		log.Fatal(err)
	}
	if report.Phase == status.Installed {
		access, _ := agent.Credentials("site")
		fmt.Println(access.ConsoleURL, access.Kubeconfig)
	}
}
