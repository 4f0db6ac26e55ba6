package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/export"
	"github.com/bareboot/bareboot/internal/workflow/install"
)

func (a *app) create() *cobra.Command {
	command := &cobra.Command{
		Use:   "create",
		Short: "Create a cluster, its boot media, or other files",
		Long: `Create a cluster, its boot media, or other files.

"create cluster" erases the hosts. The other commands only write files in the asset directory,
and print their paths. None changes or deletes your input files.`,
		Example: `  bareboot agent create image --release 4.20.2`,
	}
	job(command, "Install", a.createCluster())
	job(command, "Write boot media", a.createImage(), a.createPXEFiles(), a.createConfigImage(), a.createUnconfiguredIgnition())
	job(command, "Write other files",
		a.createAgentConfigTemplate(), a.createClusterManifests(), a.createCertificates(), a.createHubManifests(), a.createSiteFiles())
	return command
}

// writeFiles runs a workflow whose result is the paths of the files that it wrote.
func (a *app) writeFiles(write func(context.Context, workflow.Options) ([]string, error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		return a.printFiles(write(command.Context(), a.options))
	}
}

func (a *app) printFiles(paths []string, err error) error {
	if err != nil {
		return err
	}
	return a.out.locations(map[string]any{"files": append([]string{}, paths...)}, paths...)
}

func (a *app) createImage() *cobra.Command {
	command := &cobra.Command{
		Use:   "image",
		Short: "Write the ISO, which erases the hosts that boot it",
		Long: `Write agent.<arch>.iso, which erases the hosts that boot it and installs the cluster on them.

Every host boots the same ISO, from a CD, a USB stick or virtual media. It holds the pull secret
and the cluster's keys. The command also writes auth/ and rendezvousIP. A rebuild keeps the
keys, so an earlier image still matches auth/.`,
		Example: `  bareboot agent create image --release 4.20.2
  bareboot agent create image --dir site --release 4.20.2 --base-iso live.iso`,
		Args: cobra.NoArgs,
		RunE: a.writeFiles(install.CreateImage),
	}
	return withFlags(command, a.mediaFlags, a.outputFlag)
}

func (a *app) createPXEFiles() *cobra.Command {
	command := &cobra.Command{
		Use:   "pxe-files",
		Short: "Write the PXE files, which erase the hosts that boot them",
		Long: `Write the PXE files, which erase the hosts that boot them and install the cluster on them.

boot-artifacts/ gets the kernel, the initrd and the root file system, and an iPXE script if
bootArtifactsBaseURL is set. The initrd holds the pull secret and the cluster's keys. The
command also writes auth/ and rendezvousIP.`,
		Example: `  bareboot agent create pxe-files --release 4.20.2`,
		Args:    cobra.NoArgs,
		RunE:    a.writeFiles(install.CreatePXEFiles),
	}
	return withFlags(command, a.mediaFlags, a.outputFlag)
}

func (a *app) createConfigImage() *cobra.Command {
	command := &cobra.Command{
		Use:   "config-image",
		Short: "Write the config ISO, which erases the unconfigured hosts that get it",
		Long: `Write agentconfig.noarch.iso, which erases the unconfigured hosts that it is attached to and
installs the cluster on them.

The hosts must have booted with the config of "unconfigured-ignition", for the same release.
The command also writes auth/ and rendezvousIP.`,
		Example: `  bareboot agent create config-image --release 4.20.2`,
		Args:    cobra.NoArgs,
		RunE:    a.writeFiles(install.CreateConfigImage),
	}
	command.Flags().StringVar(&a.options.BaseISO, "base-iso", "",
		"a `path` or URL of a live ISO to remember for later commands; this one reads none")
	return withFlags(command, a.resolveFlags, a.newIdentityFlag, a.outputFlag)
}

func (a *app) createUnconfiguredIgnition() *cobra.Command {
	command := &cobra.Command{
		Use:   "unconfigured-ignition",
		Short: "Write the Ignition config of a host that waits for a config image",
		Long: `Write unconfigured-agent.ign, the Ignition config of an appliance that has no cluster yet.

A host that boots with it waits for the ISO of "config-image", and is erased once that is
attached. The command needs only a release, and infraenv.yaml and pull-secret.yaml in
cluster-manifests/.`,
		Example: `  bareboot agent create unconfigured-ignition --release 4.20.2`,
		Args:    cobra.NoArgs,
		RunE:    a.writeFiles(install.CreateUnconfiguredIgnition),
	}
	return withFlags(command, a.resolveFlags, a.outputFlag)
}

func (a *app) createClusterManifests() *cobra.Command {
	command := &cobra.Command{
		Use:   "cluster-manifests",
		Short: "Write cluster-manifests/ and mirror/, to read or to edit",
		Long: `Write cluster-manifests/ and mirror/, the manifests that register the cluster.

Once you edit them, later commands build from the manifests instead of the configs. Until then
they are kept up to date with the configs. A file that you edited is never overwritten.

cluster-manifests/generated/ shows the MachineConfigs, Subscriptions and settings of single
hosts that follow from bareboot.yaml. Nothing reads it.`,
		Example: `  bareboot agent create cluster-manifests --release 4.20.2`,
		Args:    cobra.NoArgs,
		RunE:    a.writeFiles(install.CreateClusterManifests),
	}
	command.Flags().String("base-iso", "", "")
	command.Flags().Bool("new-identity", false, "")
	hideIgnored(command.Flags(), "base-iso", "new-identity")
	return withFlags(command, a.resolveFlags, a.outputFlag)
}

func (a *app) createAgentConfigTemplate() *cobra.Command {
	command := &cobra.Command{
		Use:     "agent-config-template",
		Short:   "Write a sample agent-config.yaml",
		Long:    `Write a sample agent-config.yaml. If that file exists, it is validated and left unchanged.`,
		Example: `  bareboot agent create agent-config-template`,
		Args:    cobra.NoArgs,
		RunE:    a.writeFiles(install.CreateAgentConfigTemplate),
	}
	return withFlags(command, a.outputFlag)
}

func (a *app) createCertificates() *cobra.Command {
	command := &cobra.Command{
		Use:   "certificates",
		Short: "Write the cluster's signer certificates and keys to tls/",
		Long: `Write the cluster's signer certificates and keys to tls/.

Later images use the same signers. Whoever has the keys can become the cluster's administrator.`,
		Example: `  bareboot agent create certificates`,
		Args:    cobra.NoArgs,
		RunE:    a.writeFiles(install.CreateCertificates),
	}
	return withFlags(command, a.newIdentityFlag, a.outputFlag)
}

func (a *app) createHubManifests() *cobra.Command {
	command := &cobra.Command{
		Use:   "hub-manifests",
		Short: "Write hub-manifests/, a kustomization for an ACM or MCE hub",
		Long: `Write hub-manifests/, a kustomization for an ACM or MCE hub.

Once you apply it with "oc apply -k hub-manifests", the hub erases the hosts and installs the
cluster on them. Files with secrets go in hub-manifests/secrets/, which git ignores.`,
		Example: `  bareboot agent create hub-manifests --release 4.20.2`,
		Args:    cobra.NoArgs,
		RunE:    a.writeFiles(export.HubManifests),
	}
	return withFlags(command, a.resolveFlags, a.outputFlag)
}

func (a *app) createSiteFiles() *cobra.Command {
	var loadBalancers []string
	command := &cobra.Command{
		Use:   "site-files",
		Short: "Write site-files/: configs for DNS, NTP, a load balancer and Ansible",
		Long: `Write site-files/: forward and reverse DNS zones, a hosts file, configs for dnsmasq and chrony,
an Ansible inventory, and an haproxy.cfg if the load balancer is your own.
It needs no network, and never overwrites a file that you edited.`,
		Example: `  bareboot agent create site-files
  bareboot agent create site-files --load-balancer 192.168.111.5`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.printFiles(export.SiteFiles(command.Context(), a.options, loadBalancers))
		},
	}
	command.Flags().StringSliceVar(&loadBalancers, "load-balancer", nil, "the IP `address` of your load balancer, for the DNS records")
	return withFlags(command, a.releaseFlag, a.bundleFlag, a.skipCheckFlag, a.outputFlag)
}
