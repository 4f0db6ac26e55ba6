package bundle_test

import (
	"crypto/md5"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

const (
	first      = "mirror_000001.tar"
	catalog    = "registry.redhat.io/redhat/redhat-operator-index"
	catalogDir = "working-dir/operator-catalogs/redhat-operator-index/0123/"
)

func config(packages ...string) string {
	return "mirror:\n  operators:\n  - catalog: " + catalog + ":v4.20\n    packages: [{name: " + strings.Join(packages, "}, {name: ") + "}]\n"
}

// addFiltered adds a filtered catalog as oc-mirror does, with an image for each package. It returns the catalog's digest.
func addFiltered(a bundletest.Archive, source string, packages ...string) string {
	tag := fmt.Sprintf("%x", md5.Sum([]byte(`{"packages":[{"name":"`+strings.Join(packages, `"},{"name":"`)+`"}],"catalog":"`+source+`"}`)))
	digest := a.AddRandom("redhat/redhat-operator-index:" + tag)
	a[catalogDir+"filtered-catalogs/"+tag+"/digest"] = digest
	for _, name := range packages {
		a[catalogDir+"filtered-catalogs/"+tag+"/catalog-config/"+name+"/catalog.json"] = fmt.Sprintf(`{"schema":"olm.package"}
{"schema":"olm.bundle","image":"registry.redhat.io/%[1]s/bundle@%s","relatedImages":[{"image":"quay.io/partner/%[1]s:v1"}]}`,
			name, a.AddRandom(name+"/bundle:sha256-%s"))
		a.AddRandom("partner/" + name + ":v1")
	}
	return digest
}

func open(t *testing.T, archives map[string]bundletest.Archive) *bundle.Bundle {
	dir := t.TempDir()
	for name, archive := range archives {
		archive.Write(t, filepath.Join(dir, name))
	}
	b, err := bundle.Open(dir)
	require.NoError(t, err)
	return b
}

func TestTheCatalogsTagLeadsToTheFilteredOne(t *testing.T) {
	a := bundletest.Archive{"isc_2026-01-01T00:00:00Z": config("alpha")}
	whole := a.AddRandom("redhat/redhat-operator-index:v4.20")
	for _, source := range []string{catalog + ":v4.20", catalog + "@" + whole} { // before 4.22, and from it
		a := maps.Clone(a)
		for _, other := range []string{"beta", "gamma", "delta"} {
			addFiltered(a, source, other)
		}
		filtered := addFiltered(a, source, "alpha")
		b := open(t, map[string]bundletest.Archive{first: a})
		assert.Equal(t, []bundle.Image{{Repository: "redhat/redhat-operator-index", Tag: "v4.20", Digest: filtered, Source: catalog + ":v4.20"}}, b.Catalogs())
		assert.Equal(t, []string{"v4.20"}, b.Tags("redhat/redhat-operator-index"))
		assert.Subset(t, bundle.Routes(b.Images()), []bundle.Route{
			{Source: "registry.redhat.io/alpha", Path: "alpha"}, {Source: "quay.io/partner", Path: "partner"},
			{Source: "quay.io/partner", Path: "partner", ByTag: true},
		})
		assert.NoError(t, b.CheckContent(t.Context(), b.Images(), nil))
	}
}

func TestCatalogsThatAreWholeRenamedOrInYAML(t *testing.T) {
	a := bundletest.Archive{"isc_1": `mirror:
  operators: [{catalog: "` + catalog + `:v4.20", full: true, targetCatalog: my/index, targetTag: mine}, {catalog: "oci:///tmp/own", full: true}]
  additionalImages: [{name: docker.io/library/busybox}, {name: "registry.example.com/a/b:1", targetRepo: c/d}]`}
	a.AddRandom("my/index:mine")
	a.AddRandom("own:latest")
	a.AddRandom("library/busybox:latest")
	a.AddRandom("c/d:1")
	a[catalogDir+"catalog-config/configs/alpha/catalog.yaml"] = "schema: olm.package\n---\nimage: gcr.io/alpha/bundle@" + a.AddRandom("alpha/bundle:%s")
	b := open(t, map[string]bundletest.Archive{first: a})
	require.Len(t, b.Catalogs(), 2)
	assert.Equal(t, "my/index:mine own:latest", b.Catalogs()[0].Name()+" "+b.Catalogs()[1].Name())
	assert.Subset(t, bundle.Routes(b.Images()), []bundle.Route{
		{Source: "gcr.io/alpha", Path: "alpha"}, {Source: "registry.example.com/a/b", Path: "c/d"},
		{Source: "docker.io/library/busybox", Path: "library/busybox", ByTag: true},
	})
}

func TestImagesOfDockerHubAreRoutedOneByOne(t *testing.T) {
	for source, want := range map[string]bundle.Route{
		"docker.io/grafana/grafana":       {Source: "docker.io/grafana/grafana", Path: "grafana/grafana"},
		"index.docker.io/grafana/grafana": {Source: "docker.io/grafana/grafana", Path: "grafana/grafana"},
		"docker.io/nginx":                 {Source: "docker.io/library/nginx", Path: "nginx"},
	} {
		image := bundle.Image{Repository: want.Path, Tag: "1", Source: source + "@sha256:" + strings.Repeat("a", 64)}
		assert.Equal(t, []bundle.Route{want}, bundle.Routes([]bundle.Image{image}))
	}
}

func TestALaterRunNeedsTheEarlierOnes(t *testing.T) {
	earlier := bundletest.Archive{"isc_2026-01-01T00:00:00Z": config("alpha")}
	earlier.AddRandom("redhat/redhat-operator-index:v4.20")
	addFiltered(earlier, catalog+":v4.20", "alpha")
	all := maps.Clone(earlier)
	all["isc_2026-02-01T00:00:00Z"] = config("beta")
	filtered := addFiltered(all, catalog+":v4.20", "beta")
	later := all.After(earlier)

	// The order is that of the runs, whatever their directories are called.
	b := open(t, map[string]bundletest.Archive{"old/" + first: earlier, "new/" + first: later, "._" + first: {"junk": ""}})
	assert.Equal(t, filtered, b.Catalogs()[0].Digest)
	assert.NoError(t, b.CheckContent(t.Context(), b.Images(), nil))
	assert.Len(t, b.Tags("partner/alpha"), 1)

	later["isc_2026-02-01T00:00:00Z"] = config("alpha")
	b = open(t, map[string]bundletest.Archive{first: later})
	assert.ErrorContains(t, b.CheckSizes(b.Images()), "earlier runs")
}

func TestTheConfigMayBeInARunsLastArchive(t *testing.T) {
	earlier, later := bundletest.Archive{"isc_1": ""}, bundletest.Archive{}
	earlier.AddRandom("a/b:latest")
	moved := later.AddRandom("a/b:latest")
	b := open(t, map[string]bundletest.Archive{"z/" + first: earlier, "a/" + first: later, "a/mirror_000002.tar": {"isc_2": ""}})
	assert.Equal(t, moved, b.Images()[0].Digest)
}

func TestTagsOfTheUsersOtherWorkAreLeftOut(t *testing.T) {
	a := bundletest.Archive{"isc_1": "mirror: {additionalImages: [{name: quay.io/a/b:1}]}"}
	a.AddRandom("a/b:1")
	a.Link("other/work:1", "sha256:"+strings.Repeat("1", 64))
	assert.Len(t, open(t, map[string]bundletest.Archive{first: a}).Images(), 1)

	delete(a, "isc_1") // now nothing says that it was not asked for
	b := open(t, map[string]bundletest.Archive{first: a})
	assert.ErrorContains(t, b.CheckSizes(b.Images()), "other/work:1")
}

func TestAReleaseIsFoundUnderOldAndNewNames(t *testing.T) {
	source := bundletest.NewSource(t)
	pushed := source.Push(releasetest.Release{Version: "4.20.2", Mirrored: true})
	current, old := bundletest.Archive{"isc_1": "mirror: {platform: {channels: [{name: stable-4.20}]}}"}, bundletest.Archive{}
	current.AddRelease("4.20.2", pushed, []byte("signature"))
	for name, content := range current {
		if !strings.Contains(name, "/openshift/release/") {
			old[strings.NewReplacer("openshift/release-images", "openshift-release-dev/ocp-release", "signatures/4.20.2-x86_64-sha256-", "signatures/").Replace(name)] = content
		}
	}
	for _, archive := range []bundletest.Archive{current, old} {
		b := open(t, map[string]bundletest.Archive{first: archive})
		require.Len(t, b.Releases(), 1)
		release := b.Releases()[0]
		assert.Equal(t, []string{"4.20.2", "x86_64", releasetest.ReleaseSource + "@" + pushed.Digest}, []string{release.Version, release.Architecture, release.PullSpec()})
		assert.Equal(t, []bundle.Route{
			{Source: releasetest.ReleaseSource, Path: "openshift/release-images"}, {Source: releasetest.ComponentSource, Path: "openshift/release"},
		}, bundle.Routes(b.ImagesOf(release)))
		signatures, err := b.Signatures(release.Digest)
		require.NoError(t, err)
		assert.Equal(t, [][]byte{[]byte("signature")}, signatures)
		assert.NoError(t, b.CheckContent(t.Context(), b.Images(), nil))
	}
}

func TestAnIndexMayLackOnlyWhatWasLeftOutOnPurpose(t *testing.T) {
	a := bundletest.Archive{}
	child, absent := a.AddRandom("a/b:child"), "sha256:"+strings.Repeat("2", 64)
	index := `{"schemaVersion":2,"manifests":[{"digest":"` + child + `"},{"digest":"` + absent + `"}]}`
	a[bundletest.BlobName(bundle.DigestOf([]byte(index)))] = index
	a.Link("a/b:1", bundle.DigestOf([]byte(index)))
	b := open(t, map[string]bundletest.Archive{first: a})
	assert.NoError(t, b.CheckSizes(b.Images()))

	a["docker/registry/v2/repositories/a/b/_manifests/revisions/sha256/"+absent[7:]+"/link"] = absent
	b = open(t, map[string]bundletest.Archive{first: a})
	assert.ErrorContains(t, b.CheckSizes(b.Images()), "2222 is missing")
}

func TestOpeningReadsNoBlobAndVerifyingNamesTheArchive(t *testing.T) {
	a := bundletest.Archive{}
	a.AddRandom("a/b:1")
	for name, content := range a {
		if strings.Contains(name, "/blobs/") {
			a[name] = strings.Repeat("x", len(content))
		}
	}
	b := open(t, map[string]bundletest.Archive{first: a})
	assert.Len(t, b.Images(), 1)
	assert.ErrorContains(t, b.CheckSizes(b.Images()), first+":blobs/sha256/")
}

func TestBadArchivesAreRefused(t *testing.T) {
	good := bundletest.Archive{}
	digest := good.AddRandom("a/b:1")
	link := func(repository string) string {
		return "docker/registry/v2/repositories/" + repository + "/_manifests/tags/1/current/link"
	}
	for want, write := range map[string]func(dir string){
		"ends in the middle": func(dir string) {
			good.Write(t, dir+"/"+first)
			require.NoError(t, os.Truncate(dir+"/"+first, 1700))
		},
		"whole and uncompressed": func(dir string) {
			require.NoError(t, os.WriteFile(dir+"/"+first, []byte(strings.Repeat("x", 2000)), 0o600))
		},
		first + " is missing": func(dir string) { good.Write(t, dir+"/mirror_000002.tar") },
		"lack their list":     func(dir string) { bundletest.Archive{"README": ""}.Write(t, dir+"/"+first) },
		"or their isc_ file": func(dir string) {
			bundletest.Archive{strings.Replace(link("a"), "/1/", "/"+strings.Repeat("a", 32)+"/", 1): digest}.Write(t, dir+"/"+first)
		},
		"oc-mirror v1":           func(dir string) { good.Write(t, dir+"/mirror_seq1_000000.tar") },
		"invalid name or digest": func(dir string) { bundletest.Archive{link("a"): "sha256:../../../etc/passwd"}.Write(t, dir+"/"+first) },
		`"a [b]:1"`:              func(dir string) { bundletest.Archive{link("a [b]"): digest}.Write(t, dir+"/"+first) },
		"isc_1 is damaged":       func(dir string) { bundletest.Archive{"isc_1": "mirror: [", link("a"): digest}.Write(t, dir+"/"+first) },
		"there is no bundle":     func(string) {},
	} {
		dir := t.TempDir()
		write(dir)
		_, err := bundle.Open(dir)
		assert.ErrorContains(t, err, want)
	}
}
