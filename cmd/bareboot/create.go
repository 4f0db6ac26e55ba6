package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/export"
	"github.com/bareboot/bareboot/internal/workflow/install"
)

func (a *app) create() *cobra.Command {
	return group("create", "Make a cluster, its boot media, or other files",
		a.createCluster(),
		a.withMediaFlags(a.creator("image", "Write the ISO that every host boots, auth/ and rendezvousIP", install.CreateImage)),
		a.withMediaFlags(a.creator("pxe-files", "Write boot-artifacts/ for booting from the network, auth/ and rendezvousIP", install.CreatePXEFiles)),
		a.withMediaFlags(a.creator("config-image", "Write the ISO that gives unconfigured hosts their cluster, auth/ and rendezvousIP", install.CreateConfigImage)),
		a.withSourceFlag(a.withCheckFlags(a.creator("unconfigured-ignition", "Write the Ignition config of a host that waits for a config image", install.CreateUnconfiguredIgnition))),
		a.withSourceFlag(a.withCheckFlags(a.creator("hub-manifests", "Write hub-manifests/, a kustomization for an ACM or MCE hub", export.HubManifests))),
		a.siteFiles(),
		a.withMediaFlags(a.creator("cluster-manifests", "Write cluster-manifests/ and mirror/, to read or to edit", install.CreateClusterManifests)),
		a.creator("agent-config-template", "Write a sample agent-config.yaml", install.CreateAgentConfigTemplate),
		a.withIdentityFlag(a.creator("certificates", "Write the cluster's signers to tls/", install.CreateCertificates)),
	)
}

func (a *app) siteFiles() *cobra.Command {
	var loadBalancers []string
	command := a.creator("site-files", "Write site-files/: a DNS zone, an haproxy.cfg and an Ansible inventory", func(ctx context.Context, options workflow.Options) ([]string, error) {
		return export.SiteFiles(ctx, options, loadBalancers)
	})
	command.Flags().StringSliceVar(&loadBalancers, "load-balancer", nil, "the `address` of your load balancer, for the DNS records")
	return a.withCheckFlags(command)
}

type fileWriter func(context.Context, workflow.Options) (paths []string, err error)

func oneFile(create func(context.Context, workflow.Options) (string, error)) fileWriter {
	return func(ctx context.Context, options workflow.Options) ([]string, error) {
		path, err := create(ctx, options)
		return []string{path}, err
	}
}

// creator is a command whose result is the paths of the files that it wrote.
func (a *app) creator(name, summary string, create fileWriter) *cobra.Command {
	return a.out.withFormat(leaf(name, summary, func(ctx context.Context) error {
		return a.printFiles(create(ctx, a.options))
	}))
}

func (a *app) printFiles(paths []string, err error) error {
	if err != nil {
		return err
	}
	return a.out.result(map[string]any{"files": append([]string{}, paths...)}, paths...)
}

func (a *app) withCheckFlags(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.options.Release, "release", "", "the release: a `version` such as 4.20.2, or a pull spec")
	return a.withSkipFlag(command)
}

func (a *app) withSkipFlag(command *cobra.Command) *cobra.Command {
	command.Flags().StringSliceVar(&a.options.SkipChecks, "skip-check", nil, "leave out the warnings or the live check with this `id`")
	return command
}

func (a *app) withIdentityFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.options.NewIdentity, "new-identity", false, "replace the directory's keys and auth/; earlier images will not match")
	return command
}

func (a *app) withMediaFlags(command *cobra.Command) *cobra.Command {
	return a.withIdentityFlag(a.withCheckFlags(a.withBaseFlags(command)))
}

func (a *app) withBaseFlags(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.options.BaseISO, "base-iso", "", "a `path` or URL in place of the release's live ISO; remembered until you give \"release\"")
	return a.withSourceFlag(command)
}

func (a *app) withSourceFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.options.AllowSource, "allow-source", false, "read a repository at its source when all its mirrors fail")
	return command
}
