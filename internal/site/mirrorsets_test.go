package site_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/pkg/config"
)

func TestEverySetGivesASourceTheSamePolicy(t *testing.T) {
	const source = "registry.redhat.io/rhel9"
	archive, dir := bundletest.Archive{"isc_1": "mirror: {additionalImages: [{name: '" + source + "/support-tools:latest'}]}"}, t.TempDir()
	archive.AddRandom("rhel9/support-tools:latest")
	archive.Write(t, filepath.Join(dir, "mirror_000001.tar"))
	b, err := bundle.Open(dir)
	require.NoError(t, err)

	for name, c := range map[string]struct {
		release, inConfig, inManifest string
		isBlocked                     bool
	}{
		"no policy":              {release: "4.20.2"},
		"a manifest blocks":      {release: "4.20.2", inManifest: mirror.NeverContactSource, isBlocked: true},
		"install-config blocks":  {release: "4.20.2", inConfig: source, isBlocked: true},
		"its registry":           {release: "4.20.2", inConfig: "registry.redhat.io", isBlocked: true},
		"a manifest allows":      {release: "4.20.2", inConfig: source, inManifest: "AllowContactingSource"},
		"the release cannot say": {release: "4.14.9", inConfig: source},
	} {
		t.Run(name, func(t *testing.T) {
			files, mirrors := sitetest.New(t).With(config.SettingsFile, "siteServer: {address: 127.0.113.2}"), []string{"own.example.com/a"}
			if c.inConfig != "" {
				files.Set(installConfig, "imageDigestSources", []object{{"source": c.inConfig, "mirrors": mirrors, "sourcePolicy": "NeverContactSource"}})
			}
			if c.inManifest != "" {
				files.With("openshift/own.yaml", "{apiVersion: config.openshift.io/v1, kind: ImageDigestMirrorSet, metadata: {name: own}}").
					Set("openshift/own.yaml", "spec", object{"imageDigestMirrors": []object{{"source": source, "mirrors": mirrors, "mirrorSourcePolicy": c.inManifest}}})
			}
			release := sitetest.Release(t, c.release)
			inputs := site.Load(files, assetdir.Generated{}).With(site.Supplies{BundlePath: dir, Bundle: b})
			if c.inManifest == "" {
				assert.NotContains(t, inputs.Validate(release.Version).String(), "a manifest in openshift/")
			}
			spec, err := inputs.Spec()
			require.NoError(t, err)
			blocks := spec.Blocks(release.Version)
			assert.Equal(t, c.isBlocked, mirror.Blocks(spec.Registry.Mirrors.ClusterSet(blocks))[source] && release.Version.HasDigestMirrorSet())

			later, err := site.ClusterResources(b, "127.0.113.2:5000", blocks)
			require.NoError(t, err)
			sets := append(site.Site{Spec: spec, Release: release}.MirrorSets(blocks), later...)
			require.Len(t, sets, 3)
			for _, set := range sets {
				assert.Equal(t, map[string]bool{source: c.isBlocked}, mirror.Blocks(set.Data), set.Name)
			}
		})
	}
}
