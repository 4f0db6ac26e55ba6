package site

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/pkg/version"
)

// mirrored is what a cluster needs in order to use a bundle's images on a mirror.
type mirrored struct {
	byDigest, byTag mirror.Rules
	catalogs        []catalog
}

// catalog is an operator catalog, by the name that Subscriptions use and its pull spec on the mirror.
type catalog struct{ name, image string }

// mirroredAt describes a bundle at a location such as registry.example.com/ocp.
// Of a catalog with a tag for the release, the others are left out. The release may be zero.
func mirroredAt(b *bundle.Bundle, location string, installed version.Version) mirrored {
	var m mirrored
	for _, route := range release.Routes(b) {
		rule := mirror.Rule{Source: route.Source, Mirrors: []string{location + "/" + route.Path}}
		if route.ByTag {
			m.byTag = append(m.byTag, rule)
		} else {
			m.byDigest = append(m.byDigest, rule)
		}
	}
	m.byDigest, m.byTag = m.byDigest.Merge(), m.byTag.Merge()
	catalogs := b.Catalogs()
	for _, image := range catalogs {
		own, hasOwn := b.Tagged(image.Repository, "v"+installed.MajorMinor())
		if hasOwn && own != image && slices.Contains(catalogs, own) {
			continue
		}
		name := catalogName(image.Repository)
		if slices.ContainsFunc(m.catalogs, func(other catalog) bool { return other.name == name }) {
			name = fmt.Sprintf("%s-%d", name, len(m.catalogs)+1)
		}
		m.catalogs = append(m.catalogs, catalog{name, location + "/" + image.Name()})
	}
	return m
}

// stockCatalogs have the names that Subscriptions in every guide use.
var stockCatalogs = map[string]string{
	"redhat-operator-index": "redhat-operators", "certified-operator-index": "certified-operators",
	"community-operator-index": "community-operators", "redhat-marketplace-index": "redhat-marketplace",
}

// IsDefaultCatalog reports whether the marketplace operator has a CatalogSource of that name.
func IsDefaultCatalog(name string) bool {
	return slices.Contains(slices.Collect(maps.Values(stockCatalogs)), name)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// catalogName returns one that is also valid for the catalog's Service.
func catalogName(repository string) string {
	base := path.Base(repository)
	return cmp.Or(stockCatalogs[base], strings.TrimRight(fmt.Sprintf("cs-%.50s", notInLabel.ReplaceAllString(base, "-")), "-"))
}

type object = map[string]any

func manifest(file, apiVersion, kind string, metadata, spec object) ztp.File {
	data, _ := yaml.Marshal(object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": spec}) // all is plain
	return ztp.File{Name: "bareboot-" + file + ".yaml", Data: data}
}

const configAPI = "config.openshift.io/v1"

// catalogSources returns one for each catalog.
func (m mirrored) catalogSources() (files []ztp.File) {
	for _, catalog := range m.catalogs {
		files = append(files, manifest("catalog-"+catalog.name, "operators.coreos.com/v1alpha1", "CatalogSource",
			object{"name": catalog.name, "namespace": "openshift-marketplace"}, object{"sourceType": "grpc", "image": catalog.image}))
	}
	return files
}

// noDefaultCatalogs keeps a cluster from asking Red Hat's registry for its catalogs, and from resetting ours of the same names.
func noDefaultCatalogs() ztp.File {
	return manifest("operator-hub", configAPI, "OperatorHub", object{"name": "cluster"}, object{"disableAllDefaultSources": true})
}

// ClusterResources returns all manifests with which a cluster uses a bundle at a location. Blocks has the cluster's policies, if known.
func ClusterResources(b *bundle.Bundle, location string, blocks map[string]bool) ([]ztp.File, error) {
	var newest version.Version
	for _, each := range b.Releases() {
		if semver.Compare("v"+each.Version, "v"+newest.String()) > 0 {
			newest = release.VersionOf(each.Version)
		}
	}
	m := mirroredAt(b, location, newest)
	files := slices.Concat(mirrorSet("digest-mirrors", mirror.DigestSet, m.byDigest, blocks), tagMirrorSet(m.byTag, blocks))
	if len(m.catalogs) > 0 {
		files = slices.Concat(files, []ztp.File{noDefaultCatalogs()}, m.catalogSources())
	}
	signatures, err := SignatureConfigMaps(b)
	return append(files, signatures...), err
}

// SignatureConfigMaps returns one for each release of a bundle that has OpenPGP signatures.
func SignatureConfigMaps(b *bundle.Bundle) (files []ztp.File, err error) {
	for _, each := range b.Releases() {
		signatures, err := b.Signatures(each.Digest)
		if err != nil {
			return nil, err
		}
		if len(signatures) > 0 {
			name := "bareboot-signature-" + each.Tag + ".yaml"
			files = append(files, ztp.File{Name: name, Data: releasesig.ConfigMap(each.Digest, signatures)})
		}
	}
	return files, nil
}
