package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/render/schema"
)

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema [FILE]", Short: "Print the JSON Schema of an input file, for editors",
		Long:      "Print the JSON Schema of an input file, for editors.\nFILE is one of " + strings.Join(schema.Names(), ", ") + ". Without it, one object holds them all by name.",
		ValidArgs: schema.Names(), Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			all := schema.All()
			if len(args) == 0 {
				return printJSON(all, unmasked)
			}
			one, known := all[strings.TrimSuffix(args[0], ".yaml")]
			if !known {
				return fmt.Errorf("there is no schema for %q; use one of %s", args[0], strings.Join(schema.Names(), ", "))
			}
			return printJSON(one, unmasked)
		},
	}
}

func (a *app) version() *cobra.Command {
	return a.out.withFormat(leaf("version", "Print the version of bareboot", func(context.Context) error {
		version, platform := "(devel)", runtime.GOOS+"/"+runtime.GOARCH
		if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
			version = info.Main.Version
		}
		return a.out.result(map[string]string{"version": version, "go": runtime.Version(), "platform": platform},
			fmt.Sprintf("bareboot %s (%s, %s)", version, runtime.Version(), platform))
	}))
}
