package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/bytesize"
	"github.com/bareboot/bareboot/iso"
)

func (a *app) cache() *cobra.Command {
	command := &cobra.Command{
		Use:   "cache",
		Short: "Manage the cache of base ISOs",
		Long: `Manage the cache of base ISOs.

Each release's ISO is downloaded once, into $XDG_CACHE_HOME/bareboot or the user's cache
directory. The cache holds no secrets, and can be copied to another machine.`,
		Example: `  bareboot cache list`,
	}
	return group(command, a.listCache(), a.pruneCache())
}

func (a *app) listCache() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the base ISOs in the cache",
		Long:    `List the base ISOs in the cache, each with its path, size, date of last use and OS build.`,
		Example: `  bareboot cache list`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.printCache("Images", isocache.Cache.List)
		},
	}
	return withFlags(command, a.outputFlag)
}

func (a *app) pruneCache() *cobra.Command {
	var unusedFor time.Duration
	var all bool
	command := &cobra.Command{
		Use:   "prune",
		Short: "Remove the base ISOs that no build has used recently",
		Long: `Remove the base ISOs that no build has used recently: by default, for 30 days.

A build that needs one of them downloads it again.`,
		Example: `  bareboot cache prune
  bareboot cache prune --unused-for 168h`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if all {
				a.warnIfPassed(command, "with --all", "unused-for")
				unusedFor = -time.Hour
			}
			return a.printCache("Removed", func(cache isocache.Cache) ([]isocache.Entry, error) {
				return cache.Prune(time.Now().Add(-unusedFor))
			})
		},
	}
	command.Flags().DurationVar(&unusedFor, "unused-for", 30*24*time.Hour, "remove the ISOs that have not been used for this long")
	command.Flags().BoolVar(&all, "all", false, "remove every ISO; without the registry, a build then needs --base-iso")
	return withFlags(command, a.outputFlag)
}

// printCache prints the entries that an operation on the cache returns, and their total under a label.
func (a *app) printCache(label string, operation func(isocache.Cache) ([]isocache.Entry, error)) error {
	cache, err := isocache.New(a.options.CacheDir)
	if err != nil {
		return err
	}
	entries, err := operation(cache)
	var rows [][]string
	var total int64
	for _, entry := range entries {
		lastUsed := "last used " + entry.LastUsed.Format(time.DateOnly)
		rows = append(rows, []string{entry.Path, bytesize.Format(entry.Size), lastUsed, describeBuild(entry.Path)})
		total += entry.Size
	}
	defer a.out.infof("%s: %d, with %s", label, len(entries), bytesize.Format(total))
	return cmp.Or(a.out.locations(map[string]any{"images": entries}, align(rows)...), err)
}

// describeBuild returns "" for an ISO that cannot be read, such as one that was just removed.
func describeBuild(path string) string {
	image, err := iso.Open(path)
	if err != nil {
		return ""
	}
	defer image.Close()
	return image.VolumeID() + " " + image.Architecture()
}
