package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/iso"
)

func (a *app) cache() *cobra.Command {
	list := leaf("list", "List the base ISOs in the cache", func(context.Context) error {
		return a.withCache("Images", isocache.Cache.List)
	})
	var unusedFor time.Duration
	var all bool
	prune := leaf("prune", "Remove the base ISOs that no build has used lately", func(context.Context) error {
		if all {
			unusedFor = -time.Hour
		}
		return a.withCache("Removed", func(cache isocache.Cache) ([]isocache.Entry, error) { return cache.Prune(time.Now().Add(-unusedFor)) })
	})
	prune.Flags().DurationVar(&unusedFor, "unused-for", 30*24*time.Hour, "remove those that were last used this long ago")
	prune.Flags().BoolVar(&all, "all", false, "remove every one; without the registry, a build then needs --base-iso")
	return group("cache", "Manage the cache of base ISOs", a.out.withFormat(list), a.out.withFormat(prune))
}

func (a *app) withCache(label string, work func(isocache.Cache) ([]isocache.Entry, error)) error {
	cache, err := isocache.New(a.options.CacheDir)
	if err != nil {
		return err
	}
	entries, err := work(cache)
	var rows [][]string
	var total int64
	for _, entry := range entries {
		var build string
		if image, err := iso.Open(entry.Path); err == nil {
			build = image.VolumeID() + " " + image.Architecture()
			image.Close()
		}
		rows, total = append(rows, []string{entry.Path, mediaserver.Size(entry.Size), "last used " + entry.LastUsed.Format(time.DateOnly), build}), total+entry.Size
	}
	defer a.out.log(slog.LevelInfo, fmt.Sprintf("%s: %d, with %s", label, len(entries), mediaserver.Size(total)))
	return cmp.Or(a.out.result(map[string]any{"images": entries}, table(rows)...), err)
}
