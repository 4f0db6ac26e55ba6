package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/internal/workflow/fleet"
)

func (a *app) fleet() *cobra.Command {
	command := &cobra.Command{
		Use:   "fleet",
		Short: "Check, build and install many sites at once",
		Long: `Check, build and install many sites at once.

A site is an asset directory directly under --dir, as "bareboot init" writes them. Each command
acts on all sites, or on those named. It prints one row a site, goes on past a site that fails,
and fails if any did. It refuses a site that has another's MAC, BMC or name.`,
		Example: `  bareboot fleet validate --dir stores
  bareboot fleet create cluster --dir stores store-017 store-018`,
	}
	create := &cobra.Command{
		Use:   "create",
		Short: "Create the sites' clusters, their ISOs, or manifests for a hub",
		Long: `Create the sites' clusters, their ISOs, or manifests for a hub.

"create cluster" erases the hosts. The other commands only write files.`,
		Example: `  bareboot fleet create image --dir stores`,
	}
	group(create, a.fleetCreateCluster(), a.fleetCreateImage(), a.fleetCreateHubManifests())
	return group(command, a.fleetValidate(), a.fleetPreflight(), create, a.fleetServe(), a.fleetStatus(), a.fleetConfigure())
}

// onFleet makes a command take the names of sites, and run on them.
func (a *app) onFleet(command *cobra.Command, run func(context.Context, *fleetRun) error) *cobra.Command {
	var parallel int
	command.Use += " [SITE...]"
	command.RunE = func(command *cobra.Command, names []string) (err error) {
		r := newFleetRun(a, command)
		request := fleet.Request{Names: names, Parallel: parallel, OnSite: r.connect, OnFailure: r.showFailure}
		if r.Fleet, err = fleet.Open(command.Context(), a.options, request); err != nil {
			return err
		}
		return run(command.Context(), r)
	}
	command.Flags().IntVar(&parallel, "parallel", fleet.DefaultParallel, "the `number` of sites to work on at once")
	return withFlags(command, a.outputFlag)
}

func (a *app) fleetValidate() *cobra.Command {
	var strict bool
	command := a.onFleet(&cobra.Command{
		Use:   "validate",
		Short: "Report every problem in the sites' files, and between the sites",
		Long: `Report every problem that "agent validate" would in each site, and each MAC, BMC, name or
address that two sites have. It needs no network.`,
		Example: `  bareboot fleet validate --dir stores --strict`,
	}, func(ctx context.Context, r *fleetRun) error {
		r.hidesFailures = true
		r.Validate(ctx, strict)
		return r.printRows(ctx, r.diagnosticLines()...)
	})
	command.Flags().BoolVar(&strict, "strict", false, strictUsage)
	return withFlags(command, a.releaseFlag, a.bundleFlag, a.skipCheckFlag)
}

// diagnosticLines has a problem of the shared settings once.
func (r *fleetRun) diagnosticLines() (lines []string) {
	seen := map[string]bool{}
	for _, s := range r.Sites {
		for _, d := range s.Diagnostics {
			if line := r.outputs[s].clean(diagnosticLine(inFleet(s, d))); !seen[line] {
				seen[line] = true
				lines = append(lines, line)
			}
		}
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	return lines
}

func (a *app) fleetPreflight() *cobra.Command {
	command := a.onFleet(&cobra.Command{
		Use:   "preflight",
		Short: "Check each site's files, DNS, NTP, registry, addresses and BMCs",
		Long: `Check each site as "agent preflight" does, and against the other sites. It changes nothing,
and leaves out a site that is installed. It shows the checks of each site that has a failure or a warning.`,
		Example: `  bareboot fleet preflight --dir stores`,
	}, func(ctx context.Context, r *fleetRun) error {
		r.Preflight(ctx)
		for _, s := range r.Sites {
			if s.Err == nil {
				r.showChecks(s)
			}
		}
		return r.printRows(ctx)
	})
	return withFlags(command, a.resolveFlags)
}

func (a *app) fleetCreateImage() *cobra.Command {
	command := a.onFleet(&cobra.Command{
		Use:   "image",
		Short: "Write each site's ISO, which erases the hosts that boot it",
		Long: `Write each site's ISO, which erases the hosts that boot it, as "agent create image" does.
An ISO that is up to date is left alone. "fleet serve" offers the same images without the disk space.`,
		Example: `  bareboot fleet create image --dir stores --parallel 2`,
	}, func(ctx context.Context, r *fleetRun) error {
		r.CreateImages(ctx)
		return r.printRows(ctx)
	})
	return withFlags(command, a.resolveFlags, a.baseISOFlag)
}

func (a *app) fleetCreateHubManifests() *cobra.Command {
	command := a.onFleet(&cobra.Command{
		Use:   "hub-manifests",
		Short: "Write one kustomization of all sites, for an ACM or MCE hub",
		Long: `Write each site's hub-manifests/, and one beside the sites that lists them all.

Once you apply it with "oc apply -k hub-manifests", the hub erases the hosts and installs the
clusters on them. A site that is listed stays listed while its directory exists.`,
		Example: `  bareboot fleet create hub-manifests --dir stores`,
	}, func(ctx context.Context, r *fleetRun) error {
		path, err := r.CreateHubManifests(ctx)
		if err == nil && path != "" {
			r.kustomization = path
		}
		failure := r.printRows(ctx)
		return cmp.Or(err, failure)
	})
	return withFlags(command, a.resolveFlags)
}

func (a *app) fleetStatus() *cobra.Command {
	return a.onFleet(&cobra.Command{
		Use:   "status",
		Short: "Show how far each site's install has come",
		Long: `Show how far each site's install has come, and which checks hold it up.
It fails if a site's install has failed, or if a site that has an image does not answer.`,
		Example: `  bareboot fleet status --dir stores --output json`,
	}, func(ctx context.Context, r *fleetRun) error {
		r.hidesFailures = true
		r.Status(ctx)
		return r.printRows(ctx)
	})
}

func (a *app) fleetConfigure() *cobra.Command {
	var request configure.Request
	command := a.onFleet(&cobra.Command{
		Use:   "configure",
		Short: "Apply each site's node labels, operators and post-install/",
		Long: `Apply each site's node labels, operators and post-install/, as "cluster configure" does, with
the site's own auth/kubeconfig. A post-install/ beside the shared bareboot.yaml is for every site.`,
		Example: `  bareboot fleet configure --dir stores --dry-run`,
	}, func(ctx context.Context, r *fleetRun) error {
		r.Configure(ctx, request)
		return r.printRows(ctx)
	})
	return withFlags(command, configureFlags(&request))
}
