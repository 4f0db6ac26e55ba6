package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/build"
)

func (a *app) create() *cobra.Command {
	return group("create", "Make boot media and other files",
		a.withMediaFlags(a.creator("image", "Write the ISO that every host boots, auth/ and rendezvousIP", oneFile(build.Image))),
		a.withMediaFlags(a.creator("cluster-manifests", "Write cluster-manifests/ and mirror/, to read or to edit", build.ClusterManifests)),
		a.creator("agent-config-template", "Write a sample agent-config.yaml", oneFile(build.AgentConfigTemplate)),
		a.withIdentityFlag(a.creator("certificates", "Write the cluster's signers to tls/", build.Certificates)),
	)
}

type workflow func(context.Context, build.Options) (paths []string, err error)

func oneFile(create func(context.Context, build.Options) (string, error)) workflow {
	return func(ctx context.Context, options build.Options) ([]string, error) {
		path, err := create(ctx, options)
		return []string{path}, err
	}
}

// creator is a command whose result is the paths of the files that it wrote.
func (a *app) creator(name, summary string, create workflow) *cobra.Command {
	return a.out.withFormat(leaf(name, summary, func(ctx context.Context) error {
		paths, err := create(ctx, build.Options(a.options))
		if err != nil {
			return err
		}
		return a.out.result(map[string]any{"files": append([]string{}, paths...)}, paths...)
	}))
}

func (a *app) withCheckFlags(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.options.Release, "release", "", "the release: a `version` such as 4.20.2, or a pull spec")
	command.Flags().StringSliceVar(&a.options.SkipChecks, "skip-check", nil, "leave out the warnings of the check with this `id`")
	return command
}

func (a *app) withIdentityFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.options.NewIdentity, "new-identity", false, "replace the directory's keys and auth/; earlier images will not match")
	return command
}

func (a *app) withMediaFlags(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.options.BaseISO, "base-iso", "", "a `path` or URL in place of the release's live ISO; remembered until you give \"release\"")
	command.Flags().BoolVar(&a.options.AllowSource, "allow-source", false, "read a repository at its source when all its mirrors fail")
	return a.withIdentityFlag(a.withCheckFlags(command))
}
