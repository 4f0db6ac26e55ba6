package fleet

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/hub"
	"github.com/bareboot/bareboot/internal/store/assetdir"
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
	f.each(ctx, func(s *Site) (err error) {
		if err := s.admit(toExport); err != nil {
			return err
		}
		s.Result = "written"
		s.Files, err = export.HubManifests(ctx, s.Options)
		return err
	})
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	resources := f.hubResources()
	if len(resources) == 0 {
		return "", nil
	}
	files := render.Files{}
	files.Public(hub.IndexFile, hub.Index(resources))
	_, err := f.ReplaceDirectory(ctx, hub.Directory, files)
	return assetdir.Path(f.Dir, hub.Directory+hub.IndexFile), err
}

// hubResources keeps a site that is listed already, even if it failed now: a hub that prunes would take its cluster down.
func (f *Fleet) hubResources() (resources []string) {
	var before struct{ Resources []string }
	text, _ := os.ReadFile(assetdir.Path(f.Dir, hub.Directory+hub.IndexFile))
	_ = yaml.Unmarshal(text, &before) // one that is not as it was written is never replaced
	wasListed := map[string]bool{}
	for _, resource := range before.Resources {
		wasListed[resource] = true
	}
	for _, s := range f.all {
		resource := path.Join("..", s.Name, hub.Directory)
		if s.isChosen && s.Err != nil && wasListed[resource] {
			s.Options.Warnf("The hub gets its earlier manifests")
		}
		if s.isChosen && s.Err == nil || wasListed[resource] {
			resources = append(resources, resource)
		}
		delete(wasListed, resource)
	}
	if gone := slices.DeleteFunc(before.Resources, func(resource string) bool { return !wasListed[resource] }); len(gone) > 0 {
		f.Warnf("These are no longer sites, and leave the kustomization, so a hub that prunes removes their clusters: %s",
			strings.Join(gone, ", "))
	}
	return resources
}
