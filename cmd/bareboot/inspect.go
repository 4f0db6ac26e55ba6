package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/workflow/inspect"
)

func (a *app) inspect() *cobra.Command {
	return a.out.withFormat(&cobra.Command{Use: "inspect FILE", Short: "Tell what an image is, and whether it belongs to this directory", Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		image, err := inspect.File(args[0], a.options.Dir)
		if err != nil {
			return err
		}
		return a.out.result(image, imageLines(image)...)
	}})
}

func imageLines(image inspect.Image) []string {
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
		return table(rows)
	case expiry.IsZero():
		add("Tokens", "never expire")
	case time.Now().After(expiry):
		add("Tokens", "expired at", expiry.Format(time.RFC3339))
	default:
		add("Tokens", "expire at", expiry.Format(time.RFC3339))
	}
	add("Credentials", map[bool]string{true: "match this directory's", false: "do not match this directory's"}[image.MatchesDirectory])
	return table(rows)
}
