package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"

	"github.com/bareboot/bareboot/agent"
	"github.com/bareboot/bareboot/pkg/status"
)

func ExampleValidate() {
	found, err := agent.Validate(agent.Options{Dir: "../examples/single-node", Release: "4.20.2"})
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range found {
		fmt.Println(d.Severity, d.Check, d.Field)
	}
	// Output:
	// warning placeholder pullSecret
	// warning placeholder sshKey
}

func ExampleCreateImage() {
	site := newFakeSite("sno") // an asset directory, with a fake registry and BMC
	defer site.Close()

	paths, err := agent.CreateImage(context.Background(), site.Options)
	if err != nil {
		log.Fatal(err)
	}
	access, err := agent.Credentials(site.Dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(filepath.Base(paths[0]), "installs", access.APIURL)
	// Output: agent.x86_64.iso installs https://api.sno.example.com:6443
}

func ExampleProvision() {
	site := newFakeSite("sno") // an asset directory, with a fake registry and BMC
	defer site.Close()

	report, err := agent.Provision(context.Background(), site.Options, agent.BootOptions{
		Confirm: func(servers []status.Server) error {
			for _, server := range servers {
				fmt.Println("erasing", server.Host, "with serial number", server.Serial)
			}
			return nil
		},
		OnStep: func(step status.Step, isDone bool) error {
			if isDone {
				fmt.Println("done:", step)
			}
			return nil
		},
	})
	if failed, ok := errors.AsType[*status.Error](err); ok {
		log.Fatalf("the install got as far as %s: %v", failed.Reached, err)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.ConsoleURL)
	// Output:
	// done: preflight
	// done: serve
	// erasing sno-0 with serial number SN0
	// done: boot
	// done: bootstrap
	// done: install
	// https://console-openshift-console.apps.sno.example.com
}

func ExampleDeprovision() {
	site := newFakeSite("sno") // an asset directory, with a fake registry and BMC
	defer site.Close()

	servers, err := agent.Deprovision(context.Background(), site.Options, agent.BootOptions{
		Confirm: func([]status.Server) error { return nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, server := range servers {
		fmt.Println(server.Host, "is", server.Power)
	}
	// Output: sno-0 is Off
}

func ExampleStatus() {
	site := newFakeSite("sno") // an asset directory, with a fake registry and BMC
	defer site.Close()
	if _, err := agent.CreateImage(context.Background(), site.Options); err != nil {
		log.Fatal(err)
	}

	report, err := agent.Status(context.Background(), site.Dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Cluster, "is", report.Phase)
	for _, host := range report.Hosts {
		fmt.Println(host.Name, "is", host.Status)
	}
	// Output:
	// sno.example.com is unreachable
	// sno-0 is missing
}

func ExampleSplitHint() {
	_, err := agent.CreateImage(context.Background(), agent.Options{Dir: "../examples/single-node"})
	if errors.Is(err, agent.ErrNoRelease) {
		message, hint := agent.SplitHint(err)
		fmt.Println(message)
		fmt.Println(hint)
	}
	// Output:
	// no release is chosen
	// use Options.Release with a version or pull spec, as in Options.Release=4.20.2, or put `release: 4.20.2` in bareboot.yaml
}
