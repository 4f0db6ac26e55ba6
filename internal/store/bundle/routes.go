package bundle

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/pullspec"
)

// Route says that a mirror has the images of a source under a path.
type Route struct {
	// Source and Path are both repositories, or both namespaces.
	Source, Path string
	// ByTag is set if hosts ask by tag, and not by digest.
	ByTag bool
}

// usualHosts are those of operators' images. Asking a mirror for a digest is harmless where the guess is wrong.
var usualHosts = []string{"registry.redhat.io", "registry.connect.redhat.com", "quay.io"}

// Routes returns those that lead hosts to some images, in order. A component whose source is unknown gets none.
func Routes(images []Image) (routes []Route) {
	for _, image := range images {
		source := pullspec.Repository(image.Source)
		switch {
		case image.IsSignature(): // it is looked for beside its image
		case image.IsOfRelease() && source != "":
			routes = append(routes, Route{Source: source, Path: image.Repository})
		case source != "":
			route := widened(pullspec.Canonical(source), image.Repository)
			routes = append(routes, route)
			if route.ByTag = pullspec.Digest(image.Source) == ""; route.ByTag {
				routes = append(routes, route)
			}
		case !image.IsOfRelease():
			for _, host := range usualHosts {
				routes = append(routes, widened(host+"/"+image.Repository, image.Repository))
			}
		}
	}
	slices.SortFunc(routes, func(a, b Route) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return slices.Compact(routes)
}

// widened routes the whole namespace, as oc-mirror does, so that an operator's later images need no new rule on the nodes.
// The release's installer refuses a namespace of Docker Hub.
func widened(source, repository string) Route {
	if source == pullspec.Host(source)+"/"+repository && path.Dir(repository) != "." && mirror.InstallerTakes(path.Dir(source)) {
		return Route{Source: path.Dir(source), Path: path.Dir(repository)}
	}
	return Route{Source: source, Path: repository}
}
