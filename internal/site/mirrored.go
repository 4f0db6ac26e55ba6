package site

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/pkg/version"
)

// Mirrored is what a cluster needs in order to use a bundle's images on a mirror.
type Mirrored struct {
	ByDigest, ByTag mirror.Rules
	Catalogs        []Catalog
}

// Catalog is an operator catalog, by the name that Subscriptions use and its pull spec on the mirror.
type Catalog struct{ Name, Image string }

// MirroredAt describes a bundle at a location such as registry.example.com/ocp.
// Of a catalog with a tag for the release, the others are left out. The release may be zero.
func MirroredAt(b *bundle.Bundle, location string, installed version.Version) Mirrored {
	var m Mirrored
	for _, route := range release.Routes(b) {
		rule := mirror.Rule{Source: route.Source, Mirrors: []string{location + "/" + route.Path}}
		if route.ByTag {
			m.ByTag = append(m.ByTag, rule)
		} else {
			m.ByDigest = append(m.ByDigest, rule)
		}
	}
	m.ByDigest, m.ByTag = m.ByDigest.Merge(), m.ByTag.Merge()
	catalogs := b.Catalogs()
	for _, image := range catalogs {
		own, hasOwn := b.Tagged(image.Repository, "v"+installed.MajorMinor())
		if hasOwn && own != image && slices.Contains(catalogs, own) {
			continue
		}
		name := catalogName(image.Repository)
		if slices.ContainsFunc(m.Catalogs, func(other Catalog) bool { return other.Name == name }) {
			name = fmt.Sprintf("%s-%d", name, len(m.Catalogs)+1)
		}
		m.Catalogs = append(m.Catalogs, Catalog{name, location + "/" + image.Name()})
	}
	return m
}

// stockCatalogs have the names that Subscriptions in every guide use.
var stockCatalogs = map[string]string{
	"redhat-operator-index": "redhat-operators", "certified-operator-index": "certified-operators",
	"community-operator-index": "community-operators", "redhat-marketplace-index": "redhat-marketplace",
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// catalogName returns one that is also valid for the catalog's Service.
func catalogName(repository string) string {
	base := path.Base(repository)
	return cmp.Or(stockCatalogs[base], strings.TrimRight(fmt.Sprintf("cs-%.50s", notInLabel.ReplaceAllString(base, "-")), "-"))
}

type object = map[string]any

func manifest(file, apiVersion, kind string, metadata, spec object) ztp.File {
	data, _ := yaml.Marshal(object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": spec}) // it holds only plain values
	return ztp.File{Name: "bareboot-" + file + ".yaml", Data: data}
}

const configAPI = "config.openshift.io/v1"

// DigestMirrorSet returns the ImageDigestMirrorSet.
func (m Mirrored) DigestMirrorSet() []ztp.File {
	return mirrorSet("digest-mirrors", "ImageDigestMirrorSet", "imageDigestMirrors", m.ByDigest)
}

// TagMirrorSet returns the ImageTagMirrorSet, if any image is asked for by tag.
func (m Mirrored) TagMirrorSet() []ztp.File {
	return mirrorSet("tag-mirrors", "ImageTagMirrorSet", "imageTagMirrors", m.ByTag)
}

func mirrorSet(name, kind, key string, rules mirror.Rules) []ztp.File {
	var entries []object
	for _, rule := range rules {
		entries = append(entries, object{"source": rule.Source, "mirrors": rule.Mirrors})
	}
	if len(entries) == 0 {
		return nil
	}
	return []ztp.File{manifest(name, configAPI, kind, object{"name": "bareboot-" + name}, object{key: entries})}
}

// CatalogSources returns one for each catalog.
func (m Mirrored) CatalogSources() (files []ztp.File) {
	for _, catalog := range m.Catalogs {
		files = append(files, manifest("catalog-"+catalog.Name, "operators.coreos.com/v1alpha1", "CatalogSource",
			object{"name": catalog.Name, "namespace": "openshift-marketplace"}, object{"sourceType": "grpc", "image": catalog.Image}))
	}
	return files
}

// NoDefaultCatalogs returns the manifest that keeps a cluster from asking Red Hat's registry for its catalogs.
func NoDefaultCatalogs() ztp.File {
	return manifest("operator-hub", configAPI, "OperatorHub", object{"name": "cluster"}, object{"disableAllDefaultSources": true})
}

// SignatureConfigMaps returns one for each release of a bundle that has OpenPGP signatures.
func SignatureConfigMaps(b *bundle.Bundle) (files []ztp.File, err error) {
	for _, each := range b.Releases() {
		signatures, err := b.Signatures(each.Digest)
		if err != nil {
			return nil, err
		}
		if len(signatures) > 0 {
			files = append(files, ztp.File{Name: "bareboot-signature-" + each.Tag + ".yaml", Data: releasesig.ConfigMap(each.Digest, signatures)})
		}
	}
	return files, nil
}
