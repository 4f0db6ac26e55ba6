package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/util/bytesize"
	"github.com/bareboot/bareboot/internal/workflow/bundles"
)

func (a *app) bundle() *cobra.Command {
	command := &cobra.Command{
		Use:   "bundle",
		Short: "Carry releases to a site without internet",
		Long: `Carry releases to a site without internet.

A bundle is a directory, as on a USB disk: the one that "create" writes, or one with the
mirror_*.tar archives of oc-mirror v2. On site, "bareboot site serve" serves it as a registry,
or "push" copies it into the site's own.`,
		Example: `  bareboot bundle create /usb/ocp --release 4.20.2 --pull-secret secret.json
  bareboot bundle verify /usb/ocp`,
	}
	return group(command, a.createBundle(), a.listBundle(), a.verifyBundle(), a.pushBundle())
}

func accessFlags(flags *pflag.FlagSet, access *bundles.Access) {
	flags.StringVar(&access.PullSecretFile, "pull-secret", "", "the `file` with the registry logins (default: those of podman or docker)")
	flags.StringVar(&access.CAFile, "certificate-authority", "", "also trust the CAs in this PEM `file` for the registry")
	flags.BoolVar(&access.Insecure, "insecure", false, "skip TLS verification for the registry, and allow plain HTTP")
}

func signatureKeyFlag(flags *pflag.FlagSet, files *[]string) {
	flags.StringArrayVar(files, "signature-key", nil, "also trust releases that the OpenPGP public key in this `file` has signed")
}

func (a *app) createBundle() *cobra.Command {
	var request bundles.Request
	command := &cobra.Command{
		Use:   "create DIR",
		Short: "Copy releases and images into a bundle, or repair one",
		Long: `Copy releases and other images into a bundle, byte for byte and with their signatures.

It shows the size and checks the free space first. Run it again to resume, or to add a release:
only what the bundle lacks is fetched. Every run also checks and repairs all that the bundle has.
The bundle is an OCI image layout, holds no secrets, and can be on exFAT.`,
		Example: `  bareboot bundle create /usb/ocp --release 4.20.2 --pull-secret secret.json

  # Add the image of "oc debug".
  bareboot bundle create /usb/ocp --image registry.redhat.io/rhel9/support-tools

  # Only repair.
  bareboot bundle create /usb/ocp`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			request.Dir = args[0]
			a.options.OnDownload = a.out.transfer()
			return a.printListing(bundles.Create(command.Context(), a.options, request))
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&request.Releases, "release", nil,
		"a release to add: a `version` such as 4.20.2, 4.20 for its newest patch, or a pull spec")
	flags.StringSliceVar(&request.Images, "image", nil, "the `pullspec` of another image to add")
	flags.StringVar(&request.Architecture, "arch", "x86_64", "the hosts' `architecture`: x86_64, aarch64, ppc64le or s390x")
	flags.StringArrayVar(&request.Mirrors, "mirror", nil, "read a registry or repository from its mirror, as `SOURCE=MIRROR`")
	flags.StringArrayVar(&request.SignatureStores, "signature-store", nil,
		"the `URL` of the OpenPGP signatures, in place of Red Hat's and OKD's stores")
	signatureKeyFlag(flags, &request.SignatureKeys)
	accessFlags(flags, &request.Access)
	return withFlags(command, a.allowSourceFlag, a.outputFlag)
}

func (a *app) listBundle() *cobra.Command {
	var keys []string
	command := &cobra.Command{
		Use:   "list DIR",
		Short: "List the releases, catalogs and images of a bundle",
		Long: `List the releases, operator catalogs and other images of a bundle.

It also names the files that are missing or have the wrong size, and then fails. It reads no layer.`,
		Example: `  bareboot bundle list /usb/ocp`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.printListing(bundles.List(args[0], keys...)) },
	}
	signatureKeyFlag(command.Flags(), &keys)
	return withFlags(command, a.outputFlag)
}

func (a *app) verifyBundle() *cobra.Command {
	var keys []string
	command := &cobra.Command{
		Use:   "verify DIR",
		Short: "Read all of a bundle, and name what is damaged or missing",
		Long: `Read all of a bundle, and check each file against its checksum and each release against its signature.

It names every file that is damaged or missing, with the images that need it. Run it before you travel.`,
		Example: `  bareboot bundle verify /usb/ocp`,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			a.options.OnDownload = a.out.transfer()
			if err := a.printListing(bundles.Verify(command.Context(), a.options, args[0], keys...)); err != nil {
				return err
			}
			a.out.infof("Every file is intact")
			return nil
		},
	}
	signatureKeyFlag(command.Flags(), &keys)
	return withFlags(command, a.outputFlag)
}

func (a *app) printListing(listing bundles.Listing, err error) error {
	if err != nil {
		return err
	}
	releases := [][]string{{"RELEASE", "ARCHITECTURE", "IMAGES", "SIZE", "OPENPGP", "SIGSTORE"}}
	for _, release := range listing.Releases {
		releases = append(releases, []string{
			release.Version, release.Architecture, strconv.Itoa(release.Components), bytesize.Format(release.Size),
			release.Signature, strconv.Itoa(release.SigstoreSignatures),
		})
	}
	var lines []string
	if len(releases) > 1 {
		lines = a.out.table(releases)
	}
	for _, image := range listing.Catalogs {
		lines = append(lines, "Catalog "+cmp.Or(image.Source, image.Name))
	}
	for _, image := range listing.Images {
		lines = append(lines, "Image "+cmp.Or(image.Source, image.Name))
	}
	lines = append(lines, "Total: "+bytesize.Format(listing.Size))
	for _, problem := range listing.Problems {
		needs := "  needed by " + problem.Images[0]
		if others := len(problem.Images) - 1; others > 0 {
			needs += fmt.Sprintf(" and %d more", others)
		}
		lines = append(lines, problem.Message, needs)
	}
	return cmp.Or(a.out.locations(listing, lines...), listing.Err())
}

func (a *app) pushBundle() *cobra.Command {
	var access bundles.Access
	command := &cobra.Command{
		Use:   "push DIR REGISTRY[/PATH]",
		Short: "Copy a bundle into a registry, and print the mirror sets",
		Long: `Copy a bundle into a registry, with its signatures, and print the manifests that use it there.

They are the mirror sets, the CatalogSources and the release signatures. Save them in an asset
directory's cluster-resources/ for an install, or apply them to a running cluster. The images get
the names that oc-mirror gives them. What the registry has already is not sent again.`,
		Example: `  bareboot bundle push /usb/ocp registry.example.com:8443/ocp`,
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			a.options.OnDownload = a.out.transfer()
			files, err := bundles.Push(command.Context(), a.options, args[0], args[1], access)
			if err != nil {
				return err
			}
			manifests, lines := map[string]string{}, []string{}
			for _, file := range files {
				manifests[file.Name] = string(file.Data)
				lines = append(lines, "---\n"+strings.TrimSuffix(string(file.Data), "\n"))
			}
			return a.out.locations(map[string]any{"manifests": manifests}, lines...)
		},
	}
	accessFlags(command.Flags(), &access)
	return withFlags(command, a.outputFlag)
}
