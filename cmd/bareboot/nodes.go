package main

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow/addnodes"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// nodeApp holds what the flags of the commands under node-image set.
type nodeApp struct {
	kubeTarget

	registryConfig string
	registryCA     string
	insecure       bool

	single   config.SingleNode
	files    addnodes.Output
	withBoot bool
	approve  bool
	timeout  time.Duration
}

func (a *app) nodeImage() *cobra.Command {
	command := &cobra.Command{
		Use:   "node-image",
		Short: "Add nodes to a running cluster",
		Long: `Add nodes to a running cluster of 4.17 or later, however it was installed.

These commands replace "oc adm node-image". The image is built on this machine, and erases the
hosts that boot it. Nothing runs in the cluster, and only --approve and the labels of
bareboot.yaml write to it.`,
		Example: `  bareboot node-image create
  bareboot node-image monitor --approve`,
	}
	n := &nodeApp{kubeTarget: kubeTarget{app: a}}
	return group(command, n.discoverNodes(), n.createNodes(), n.monitorNodes(), n.ejectNodes())
}

func (n *nodeApp) registryFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&n.registryConfig, "registry-config", "a", "",
		"a `file` with registry credentials in addition to the cluster's (default: REGISTRY_AUTH_FILE)")
	flags.StringVar(&n.registryCA, "certificate-authority", "", "also trust the CAs in this PEM `file` for the registry")
	flags.BoolVar(&n.insecure, "insecure", false, "skip TLS verification for the registry, and allow plain HTTP")
	flags.Bool("skip-verification", false, "")
	hideIgnored(flags, "skip-verification") // every download is checked against its digest
}

func (n *nodeApp) followFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&n.approve, "approve", false, "approve the CSRs of the expected hosts, after checking them")
	timeoutFlag(flags, &n.timeout, 90*time.Minute, "waiting")
}

func (n *nodeApp) macAddressFlag(flags *pflag.FlagSet) {
	flags.StringVarP(&n.single.MACAddress, "mac-address", "m", "", "the `MAC` of a single host, instead of nodes-config.yaml")
}

func (n *nodeApp) singleNodeFlags(flags *pflag.FlagSet) {
	single := &n.single
	n.macAddressFlag(flags)
	flags.StringVar(&single.Hostname, "hostname", "", "the single host's `name`")
	flags.StringVar(&single.RootDeviceHint, "root-device-hint", "", "the single host's disk, as `name:value`")
	flags.StringVar(&single.NetworkConfigPath, "network-config-path", "",
		"the `file` with the single host's NMState, in which its NIC is eth0")
	flags.StringVarP(&single.CPUArchitecture, "cpu-architecture", "c", "",
		"the single host's `architecture` (default: the control plane's)")
	flags.StringVarP(&single.SSHKeyPath, "ssh-key-path", "k", "",
		"the `file` with a public SSH key for the single host (default: the workers' key)")
}

func (n *nodeApp) createNodes() *cobra.Command {
	command := &cobra.Command{
		Use:   "create",
		Short: "Erase hosts and add them as nodes (--boot), or write the image that does",
		Long: `Erase the disks of the hosts in nodes-config.yaml and add them as nodes: at once with --boot,
or else when you boot them from the node.<arch>.iso that this command writes.

With --boot it shows each server and the disk to erase, and asks for confirmation. Then it
serves the image, boots the hosts through their BMCs, follows them, and ejects the image.
Run it again to resume: it never reboots a host that it has booted.

The release, pull secret, proxy and mirrors come from the cluster. The image expires after
48 hours.

A host with "role: master" replaces a dead control-plane node. The command checks the control
plane, and prints the steps for etcd, which you run.`,
		Example: `  # Write the ISO for the hosts of nodes-config.yaml, or for a single host.
  bareboot node-image create
  bareboot node-image create --mac-address 52:54:00:00:05:00 --hostname worker-0

  # Erase the hosts, and add them.
  bareboot node-image create --boot --approve`,
		Args: cobra.NoArgs,
		RunE: n.runCreate,
	}
	flags := command.Flags()
	flags.StringVarP(&n.files.Name, "output-name", "o", "", "the ISO's file `name` (default: node.<arch>.iso); -o json means --output json")
	flags.BoolVarP(&n.files.PXE, "pxe", "p", false, "write PXE files instead of the ISO")
	flags.BoolVarP(&n.files.Report, "report", "r", false, "write report.json after a success too")
	flags.BoolVar(&n.withBoot, "boot", false, "erase the hosts: serve the image, boot them through their BMCs, and follow them")
	flags.Var(&n.out.format, "output", outputUsage) // -o is taken, as in oc; see spellOutFormat
	for _, name := range []string{"pxe", "output-name", "report"} {
		command.MarkFlagsMutuallyExclusive("boot", name)
	}
	return withFlags(command,
		n.singleNodeFlags, n.kubeFlags, n.registryFlags, n.baseISOFlag, n.bundleFlag, n.allowSourceFlag, n.skipCheckFlag,
		n.serveFlags, n.confirmFlags, n.followFlags,
	)
}

func (n *nodeApp) runCreate(command *cobra.Command, _ []string) error {
	if n.single.MACAddress == "" && n.single != (config.SingleNode{}) {
		return hint.New("--hostname, --root-device-hint, --network-config-path, --cpu-architecture and --ssh-key-path "+
			"describe a single node", "pass its --mac-address too")
	}
	if n.approve && !n.withBoot {
		return hint.New("--approve needs --boot", "or pass it to `bareboot node-image monitor`")
	}
	registry, err := n.registry()
	if err != nil {
		return err
	}
	ctx := command.Context()
	request := addnodes.Request{Options: n.options, Single: n.single, Registry: registry, Connect: n.connect}
	var steps []addnodes.Step
	request.OnSteps = func(given []addnodes.Step) {
		steps = given
		n.out.showSteps(steps)
	}
	defer func() { n.out.addSteps(steps) }()
	if n.withBoot {
		limited, cancel := wait.WithTimeout(ctx, n.timeout)
		defer cancel()
		report, err := addnodes.Boot(limited, request, n.bootOptions(ctx, eraseWarning), n.approve)
		return n.printJoined(report, n.explainTimeout(limited, n.timeout, err))
	}
	n.warnIfPassed(command, "without --boot", append([]string{"yes", "confirm-host", "timeout"}, serveFlagNames...)...)
	if n.files.PXE {
		n.warnIfPassed(command, "with --pxe", "output-name")
	}
	n.files.DescribeError = func(err error) string { return n.out.message(err.Error()) }
	return n.printFiles(addnodes.Create(ctx, request, n.files))
}

func (n *nodeApp) registry() (addnodes.Registry, error) {
	registry := addnodes.Registry{Insecure: n.insecure}
	var err error
	if path := cmp.Or(n.registryConfig, os.Getenv("REGISTRY_AUTH_FILE")); path != "" {
		registry.Credentials, err = readCredentials(path)
		if err != nil {
			return registry, hint.Errorf("cannot use the registry config %s: %w", path, err).
				WithHint("pass a file that `podman login` wrote")
		}
	}
	if n.registryCA != "" {
		registry.CABundle, err = os.ReadFile(n.registryCA)
	}
	return registry, err
}

func readCredentials(path string) (pullsecret.Secret, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return pullsecret.Parse(string(text))
}

// printJoined prints the last report: after a failure, only as JSON.
func (n *nodeApp) printJoined(report status.Report, err error) error {
	if err == nil {
		lines := []string{"Every new node is Ready."}
		if slices.ContainsFunc(report.Hosts, func(host status.Host) bool { return host.Role == config.RoleMaster }) {
			lines = append(lines, "The master may not be in etcd yet: do the last steps that `bareboot node-image create` printed.")
		}
		return n.out.result(report, lines...)
	}
	// The other exit codes are for the phases of an install.
	failure := exitError{exitFailure, err}
	if report.Hosts == nil || !n.out.isJSON() {
		return failure
	}
	return cmp.Or[error](n.out.result(report), failure)
}

func (n *nodeApp) monitorNodes() *cobra.Command {
	var addresses []string
	command := &cobra.Command{
		Use:   "monitor",
		Short: "Follow new hosts until their Nodes are Ready",
		Long: `Follow hosts that booted the image of "create" until their Nodes are Ready.

It shows the hosts' CSRs, and with --approve approves those that it can verify. The stages of
the install are shown only in the directory that built the image.`,
		Example: `  bareboot node-image monitor --approve
  bareboot node-image monitor --ip-addresses 192.168.111.30,192.168.111.31`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, cancel := wait.WithTimeout(command.Context(), n.timeout)
			defer cancel()
			request := addnodes.Request{Options: n.options, Connect: n.connect}
			report, err := addnodes.Monitor(ctx, request, addresses, n.approve, n.out.newFollower().onPoll)
			return n.printJoined(report, n.explainTimeout(ctx, n.timeout, err))
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&addresses, "ip-addresses", nil, "the hosts' IP `addresses` (default: the hosts of nodes-config.yaml)")
	n.registryFlags(flags)
	hideIgnored(flags, "registry-config", "certificate-authority", "insecure") // it reads no registry
	return withFlags(command, n.kubeFlags, n.followFlags, n.outputFlag)
}

func (n *nodeApp) ejectNodes() *cobra.Command {
	var anyImage bool
	command := &cobra.Command{
		Use:   "eject [HOST...]",
		Short: "Eject the image from the new hosts' virtual drives",
		Long: `Eject the image from the virtual drives of the named new hosts, or of all.

It also forgets that they were booted, so that "create --boot" boots and erases them again.`,
		Example: `  bareboot node-image eject worker-0`,
		RunE: func(command *cobra.Command, hosts []string) error {
			request := addnodes.Request{Options: n.options, Single: n.single}
			ejection := provision.Ejection{Hosts: hosts, AnyImage: anyImage}
			return n.printServers(addnodes.Eject(command.Context(), request, n.boot, ejection))
		},
	}
	command.Flags().BoolVar(&anyImage, "any-image", false, anyImageUsage)
	return withFlags(command, n.macAddressFlag, n.confirmHostFlag, n.outputFlag)
}
