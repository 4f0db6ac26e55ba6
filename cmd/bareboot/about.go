package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/render/schema"
	"github.com/bareboot/bareboot/internal/util/hint"
)

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema [FILE]",
		Short: "Print the JSON Schema of an input file, for editors",
		Long: `Print the JSON Schema of an input file, for editors.

FILE is one of ` + strings.Join(schema.Names(), ", ") + `.
Without it, one object holds all the schemas by name.`,
		Example:   `  bareboot schema install-config > install-config.schema.json`,
		ValidArgs: schema.Names(),
		Args:      cobra.MaximumNArgs(1),
		RunE:      a.printSchema,
	}
}

func (a *app) printSchema(_ *cobra.Command, args []string) error {
	all := schema.All()
	if len(args) == 0 {
		return a.out.holdJSON(all, unmasked)
	}
	one, isKnown := all[strings.TrimSuffix(args[0], ".yaml")]
	if !isKnown {
		return hint.Errorf("unknown schema %q", args[0]).WithHint("use one of %s", strings.Join(schema.Names(), ", "))
	}
	return a.out.holdJSON(one, unmasked)
}

func (a *app) version() *cobra.Command {
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version of bareboot",
		Long:  `Print the version of bareboot, the Go version that built it, and its platform.`,
		Example: `  bareboot version
  bareboot version --output json`,
		Args: cobra.NoArgs,
		RunE: a.printVersion,
	}
	return withFlags(command, a.outputFlag)
}

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) printVersion(*cobra.Command, []string) error {
	version := programVersion()
	platform := runtime.GOOS + "/" + runtime.GOARCH
	return a.out.result(
		map[string]string{"version": version, "go": runtime.Version(), "platform": platform},
		fmt.Sprintf("bareboot %s (%s, %s)", version, runtime.Version(), platform),
	)
}
