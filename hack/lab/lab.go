//go:build linux

// Package lab boots bareboot's images in QEMU, on a network with no route out.
// Its OS and its release are fakes of RHCOS and OpenShift.
package lab

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// Options configures the fakes, or replaces them with real parts.
type Options struct {
	// Version is the release that the fakes imitate. The default is 4.20.0.
	Version string
	// BaseISO is the path of a live ISO, such as a real RHCOS one.
	BaseISO string
	// Images is a directory of <tag>.tar, as `podman save` writes them, for tags such as agent-installer-api-server.
	Images string
	// Release is a real release, which the guests pull through this machine with PullSecret, a path.
	Release, PullSecret string
	// MemoryMiB and CPUs set the size of each guest. The defaults suit the fakes.
	MemoryMiB, CPUs int
}

// Patience limits each wait for a guest or a service.
var Patience = 15 * time.Minute

// Lab is a site: a network, its services and its servers. It lives until its
// process ends, which must be one that Isolate started.
type Lab struct {
	Options
	*site
	// Dir holds the asset directory and the logs.
	Dir string
	// API is the installed cluster's fake API, once BecomeCluster has succeeded.
	API *kubetest.Standin

	ctx         context.Context
	accelerator string
	guests      []*Guest
	// assets is the asset directory, and apiAddress where its cluster's API comes up.
	assets, apiAddress string
}

// Start brings up the network and the registry, in a working directory.
func Start(ctx context.Context, dir string, options Options) (*Lab, error) {
	if !IsIsolated() {
		return nil, fmt.Errorf("the lab must run in its own namespaces")
	}
	l := &Lab{
		Options: options, Dir: dir, ctx: ctx, accelerator: os.Getenv(acceleratorVariable),
		assets: filepath.Join(dir, "assets"), apiAddress: APIAddress,
	}
	if l.BaseISO == "" {
		l.BaseISO = basePath()
	}
	if err := l.startNetwork(); err != nil {
		return nil, err
	}
	return l, l.startSite()
}

// program returns a program that make has built.
func program(name string) string { return filepath.Join(testenv.Root(), "bin", name) }

// Command returns bareboot, to be run on the lab's asset directory.
func (l *Lab) Command(arguments ...string) *exec.Cmd {
	command := exec.CommandContext(l.ctx, cmp.Or(os.Getenv("LAB_BAREBOOT"), program("bareboot")), append(arguments, "--dir", l.Assets())...)
	command.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "OPENSHIFT_") || name == "KUBECONFIG"
	}), "XDG_CACHE_HOME="+filepath.Join(l.Dir, "cache"))
	if l.Release != "" {
		command.Env = append(command.Env, "HTTPS_PROXY="+ProxyURL, "NO_PROXY=.example.com,"+Network)
	}
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	log.Printf("$ bareboot %s", strings.Join(arguments, " "))
	return command
}

// Assets returns the path of the asset directory.
func (l *Lab) Assets() string { return l.assets }

// At returns the lab with another asset directory, and without guests. For one of FleetSites, it has that site's API address.
func (l *Lab) At(dir string) *Lab {
	other := *l
	other.assets, other.apiAddress, other.guests = filepath.Join(l.Dir, dir), FleetSites[filepath.Base(dir)], nil
	return &other
}

func run(name string, arguments ...string) error {
	if output, err := exec.Command(name, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", name, strings.Join(arguments, " "), err, output)
	}
	return nil
}

// poll calls isDone until it returns true. The timeout allows for one step of a guest on a slow machine.
func poll(ctx context.Context, what string, isDone func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for !isDone() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		case <-time.After(300 * time.Millisecond):
		}
	}
	return nil
}
