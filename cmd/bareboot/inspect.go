package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/inspect"
)

func (a *app) inspect() *cobra.Command {
	command := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show what an image installs, and whether it matches this directory",
		Long: `Show what an image installs, whether it matches this directory's credentials, and each setting
that has changed in the directory's files since it was built.

FILE is an ISO, an initrd, a config image or an Ignition config. No secret is printed.`,
		Example: `  bareboot agent inspect agent.x86_64.iso`,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			image, err := inspect.File(args[0], a.options.Dir)
			if err != nil {
				return err
			}
			return a.out.result(image, a.out.imageLines(image)...)
		},
	}
	return withFlags(command, a.outputFlag)
}

func (o *output) imageLines(image inspect.Image) []string {
	var rows [][]string
	add := func(name string, values ...string) {
		if value := oneLine(strings.Join(values, " ")); value != "" {
			rows = append(rows, []string{name + ":", value})
		}
	}
	add("Medium", image.Medium+",", image.Purpose)
	add("Cluster", image.Cluster)
	add("Release", image.Version, image.ReleaseImage)
	add("OS", image.OS)
	add("Rendezvous IP", image.RendezvousIP)
	for _, host := range image.Hosts {
		add("Host", append([]string{host.Name, host.Role}, host.MACs...)...)
	}
	add("Kernel arguments", image.KernelArgs...)
	switch expiry := image.TokenExpiry; {
	case image.Cluster == "":
		return o.fields(rows)
	case expiry.IsZero():
		add("Tokens", "never expire")
	case time.Now().After(expiry):
		add("Tokens", "expired at", expiry.Format(time.RFC3339))
	default:
		add("Tokens", "expire at", expiry.Format(time.RFC3339))
	}
	if image.MatchesDirectory {
		add("Credentials", "match this directory's")
	} else {
		add("Credentials", "do not match this directory's")
	}
	switch {
	case image.NotCompared != "":
		add("Settings", "not compared:", image.NotCompared)
	case len(image.Differences) == 0:
		add("Settings", "match this directory's files")
	default:
		add("Settings", "differ from this directory's files; build the image again")
	}
	lines := o.fields(rows)
	for _, d := range image.Differences {
		lines = append(lines, o.wrap("  "+d.Setting+": "+describeChange(d))...)
	}
	return lines
}

func describeChange(d inspect.Difference) string {
	switch {
	case d.Image == d.Directory:
		return "changed"
	case d.Image == "" && d.Directory == inspect.NotShown:
		return "added"
	case d.Directory == "" && d.Image == inspect.NotShown:
		return "removed"
	}
	return cmp.Or(d.Image, "not set") + " in the image, now " + cmp.Or(d.Directory, "not set")
}
