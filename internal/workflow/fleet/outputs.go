package fleet

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/hub"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow/export"
	"github.com/bareboot/bareboot/internal/workflow/install"
)

// CreateImages writes the ISO of each site that lacks a current one.
func (f *Fleet) CreateImages(ctx context.Context) {
	f.each(ctx, func(s *Site) error {
		if err := s.admit(toBuild); err != nil {
			return err
		}
		paths, wasCurrent, err := install.UpdateImage(ctx, s.Options)
		s.Result, s.Files = "written", paths
		if wasCurrent {
			s.Result = "up to date"
		}
		return err
	})
}

// CreateHubManifests writes each site's hub-manifests/, and then the kustomization of them all, whose path it returns.
// That is "" if there is no site to list.
func (f *Fleet) CreateHubManifests(ctx context.Context) (string, error) {
	wasListed := f.listedForHub()
	f.each(ctx, func(s *Site) (err error) {
		if err := s.admit(toExport); err != nil {
			return err
		}
		if (s.progress.mayHaveBooted || s.progress.isInstalled) && !wasListed[hubResource(s.Name)] {
			return hint.New("it was installed from here, and a hub would erase its hosts",
				"name the other sites, or run `bareboot agent destroy cluster` there first")
		}
		s.Result = "written"
		s.Files, err = export.HubManifests(ctx, s.Options)
		return err
	})
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	resources := f.hubResources(wasListed)
	if len(resources) == 0 {
		return "", nil
	}
	files := render.Files{}
	files.Public(hub.IndexFile, hub.Index(resources))
	_, err := f.ReplaceDirectory(ctx, hub.Directory, files)
	return assetdir.Path(f.Dir, hub.Directory+hub.IndexFile), err
}

func hubResource(site string) string { return path.Join("..", site, hub.Directory) }

func (f *Fleet) listedForHub() map[string]bool {
	var before struct{ Resources []string }
	text, _ := os.ReadFile(assetdir.Path(f.Dir, hub.Directory+hub.IndexFile))
	_ = yaml.Unmarshal(text, &before) // one that is not as it was written is never replaced
	isListed := map[string]bool{}
	for _, resource := range before.Resources {
		isListed[resource] = true
	}
	return isListed
}

// hubResources keeps a site listed while its directory exists, even if it failed now: a hub that prunes would take its cluster down.
func (f *Fleet) hubResources(wasListed map[string]bool) []string {
	isListed := maps.Clone(wasListed)
	for _, s := range f.Sites {
		if s.Err == nil {
			isListed[hubResource(s.Name)] = true
		} else if wasListed[hubResource(s.Name)] {
			s.Options.Warnf("The hub gets its earlier manifests")
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(isListed)), func(resource string) bool {
		_, err := os.Lstat(assetdir.Path(f.Dir, path.Join(hub.Directory, path.Dir(resource))))
		isGone := errors.Is(err, fs.ErrNotExist)
		if isGone {
			f.Warnf("%s is gone, and leaves the kustomization, so a hub that prunes removes its cluster", resource)
		}
		return isGone
	})
}
