package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/addnodes"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// nodeFlags holds what the commands under node-image share.
type nodeFlags struct {
	*app
	kubeconfig                 string
	overrides                  clientcmd.ConfigOverrides
	registryConfig, registryCA string
	insecure, approve          bool
	timeout                    time.Duration
}

func (a *app) nodeImage() *cobra.Command {
	n := &nodeFlags{app: a}
	return group("node-image", "Add nodes to a running cluster", n.withClusterFlags(n.create()), n.withClusterFlags(n.monitor()), n.eject())
}

// withClusterFlags adds those of oc.
func (n *nodeFlags) withClusterFlags(command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.StringVar(&n.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: KUBECONFIG, then auth/kubeconfig, then ~/.kube/config)")
	flags.StringVarP(&n.registryConfig, "registry-config", "a", "", "a `file` of registry logins beyond the cluster's (default: REGISTRY_AUTH_FILE)")
	flags.BoolVar(&n.insecure, "insecure", false, "read the registry over plain HTTP, or with any certificate")
	flags.Bool("skip-verification", false, "has no effect: every download is checked against its digest")
	flags.BoolVar(&n.approve, "approve", false, "approve the CSRs of the expected hosts, after checking them")
	flags.DurationVar(&n.timeout, "timeout", 90*time.Minute, "stop following the hosts after this long; 0 for never")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ClusterOverrideFlags.CertificateAuthority.LongName = ""
	names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", ""
	clientcmd.BindOverrideFlags(&n.overrides, flags, names)
	flags.StringVar(&n.registryCA, "certificate-authority", "", "a `file` with more CAs to trust for the registry")
	return command
}

func (n *nodeFlags) connect() (*kube.Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = n.kubeconfig, nil
	own := assetdir.Path(n.options.Dir, assetdir.KubeconfigFile)
	if _, err := os.Stat(own); err == nil && n.kubeconfig+os.Getenv("KUBECONFIG") == "" {
		rules.ExplicitPath = own
	}
	client, err := kube.Connect(rules, &n.overrides)
	if clientcmd.IsEmptyConfig(errors.Unwrap(err)) {
		return nil, errors.New("there is no kubeconfig; give --kubeconfig, set KUBECONFIG, or use the --dir of the install")
	}
	if err != nil {
		return nil, err
	}
	client.Logger = n.options.Logger
	return client, nil
}

func (n *nodeFlags) registry() (registry addnodes.Registry, err error) {
	registry.Insecure = n.insecure
	if path := cmp.Or(n.registryConfig, os.Getenv("REGISTRY_AUTH_FILE")); path != "" {
		text, err := os.ReadFile(path)
		if err == nil {
			registry.Credentials, err = pullsecret.Parse(string(text))
		}
		if err != nil {
			return registry, fmt.Errorf("cannot use the registry config %s: %w; give a file that `podman login` wrote", path, err)
		}
	}
	if n.registryCA != "" {
		registry.CABundle, err = os.ReadFile(n.registryCA)
	}
	return registry, err
}

func (n *nodeFlags) create() *cobra.Command {
	request, boots := addnodes.Request{Connect: n.connect}, false
	output := addnodes.Output{DescribeError: func(err error) string { return n.out.mask(err.Error()) }}
	command := leaf("create", "Write the image that adds hosts as workers, or with --boot add them", func(ctx context.Context) (err error) {
		if request.Single.MACAddress == "" && request.Single != (config.SingleNode{}) {
			return errors.New("--hostname, --root-device-hint, --network-config-path, --cpu-architecture and --ssh-key-path describe a single node; give its --mac-address too")
		} else if n.approve && !boots {
			return errors.New("--approve needs --boot; or give it to `bareboot node-image monitor`")
		}
		request.Options = n.options
		if request.Registry, err = n.registry(); err != nil {
			return err
		}
		if !boots {
			return n.printFiles(addnodes.Create(ctx, request, output))
		}
		limited, cancel := withTimeout(ctx, n.timeout)
		defer cancel()
		return n.printJoined(addnodes.Boot(limited, request, n.bootOptions(ctx, erases), n.approve))
	})
	flags, single := command.Flags(), &request.Single
	flags.StringVarP(&output.Name, "output-name", "o", "", "the ISO's `name`, in place of node.<arch>.iso")
	flags.BoolVarP(&output.PXE, "pxe", "p", false, "write PXE files in place of the ISO")
	flags.BoolVarP(&output.Report, "report", "r", false, "write report.json after a success too")
	flags.StringVarP(&single.MACAddress, "mac-address", "m", "", "add the one host with this `MAC`, in place of nodes-config.yaml")
	flags.StringVar(&single.Hostname, "hostname", "", "that host's `name`")
	flags.StringVar(&single.RootDeviceHint, "root-device-hint", "", "that host's disk, as `name:value`")
	flags.StringVar(&single.NetworkConfigPath, "network-config-path", "", "the `file` with that host's NMState, whose port is eth0")
	flags.StringVarP(&single.CPUArchitecture, "cpu-architecture", "c", "", "that host's `architecture` (default: the control plane's)")
	flags.StringVarP(&single.SSHKeyPath, "ssh-key-path", "k", "", "the `file` with a public key for that host (default: the workers' key)")
	flags.BoolVar(&boots, "boot", false, "serve the image, boot the hosts through their BMCs, follow them, and eject it")
	flags.Var(&n.out.format, "output", "text or json")
	for _, ofFiles := range []string{"pxe", "output-name", "report"} {
		command.MarkFlagsMutuallyExclusive("boot", ofFiles)
	}
	return n.withConfirmFlags(n.withServeFlags(n.withSkipFlag(n.withBaseFlags(command))))
}

func (n *nodeFlags) printJoined(report status.Report, err error) error {
	if err != nil {
		// The other exit codes are for the phases of an install.
		err = exitError{exitFailure, err}
	}
	if err != nil && (report.Hosts == nil || !n.out.isJSON()) {
		return err
	}
	return cmp.Or(n.out.result(report, "Every new node is Ready."), err)
}

func (n *nodeFlags) monitor() *cobra.Command {
	var addresses []string
	command := leaf("monitor", "Follow new hosts until their Nodes are Ready", func(ctx context.Context) error {
		ctx, cancel := withTimeout(ctx, n.timeout)
		defer cancel()
		return n.printJoined(addnodes.Monitor(ctx, addnodes.Request{Options: n.options, Connect: n.connect}, addresses, n.approve, (&follower{out: n.out}).onPoll))
	})
	command.Flags().StringSliceVar(&addresses, "ip-addresses", nil, "the hosts' `addresses` (default: the hosts of nodes-config.yaml)")
	return n.out.withFormat(command)
}

func (n *nodeFlags) eject() *cobra.Command {
	var anyImage bool
	var single config.SingleNode
	command := &cobra.Command{Use: "eject [HOST...]", Short: "Take the image out of the new hosts' virtual drives", RunE: func(command *cobra.Command, hosts []string) error {
		request := addnodes.Request{Options: n.options, Single: single}
		return n.printServers(addnodes.Eject(command.Context(), request, n.boot, provision.Ejection{Hosts: hosts, AnyImage: anyImage}))
	}}
	command.Flags().StringVarP(&single.MACAddress, "mac-address", "m", "", "the one host with this `MAC`, in place of nodes-config.yaml")
	return n.out.withFormat(n.withAnyImageFlag(command, &anyImage))
}
