package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

// airGap is a site whose only source of images is a bundle.
type airGap struct {
	*site
	source         *bundletest.Source
	pushed         releasetest.Pushed
	bundle, server string
}

func newAirGap(s *site) *airGap {
	g := &airGap{site: s, source: bundletest.NewSource(s.t), bundle: filepath.Join(s.t.TempDir(), "ocp"), server: assistedtest.Address()}
	g.pushed = g.source.Push(releasetest.Release{Version: "4.20.2", Mirrored: true, ISOs: map[string]string{"x86_64": baseISO(s.t, "x86_64")}})
	s.write("bareboot.yaml", fmt.Sprintf("bundle: %s\nsiteServer: {address: %s, services: [registry]}\n", g.bundle, g.server))
	return g
}

func (g *airGap) registry() string { return g.server + ":5000" }

// createArguments are those of `bundle create`, each after a space.
func (g *airGap) createArguments() string {
	return fmt.Sprintf(" %s --signature-store %s --signature-key %s --mirror %s=%s/ocp/release --mirror %s=%[5]s/ocp/components",
		g.bundle, g.source.Store, g.source.KeyFile, releasetest.ReleaseSource, g.source.Host, releasetest.ComponentSource)
}

func (g *airGap) create(more ...string) result {
	return g.run("bundle create"+g.createArguments(), more...)
}

// cutOff makes the bundle, and switches its source off.
func (g *airGap) cutOff() *airGap {
	g.create("--release", "4.20.2").exits(0).says("4.20.2", "verified")
	g.source.Close()
	return g
}

// largestBlob is the layer with the base ISO.
func (g *airGap) largestBlob() (largest string) {
	blobs, _ := filepath.Glob(g.bundle + "/blobs/sha256/*")
	var size int64
	for _, blob := range blobs {
		if info, _ := os.Stat(blob); info.Size() > size {
			largest, size = blob, info.Size()
		}
	}
	return largest
}

func extraManifests(files map[string]string) (all string) {
	for name, content := range files {
		if strings.HasPrefix(name, "/etc/assisted/extra-manifests/") {
			all += content
		}
	}
	return all
}

func TestAnImageGetsAllThatFollowsFromABundle(t *testing.T) {
	t.Parallel()
	g := newAirGap(newSite(t, "single-node")).cutOff()
	g.set("install-config.yaml", "pullSecret", nil)
	g.set("install-config.yaml", "proxy", object{"httpsProxy": "http://proxy.example.com:3128", "noProxy": ".example.com"})
	g.set("bareboot.yaml", "siteServer.services", []string{"Registry", "NTP"})
	before := g.files()
	g.ok("agent validate").omits("mirror", "pull secret")
	assert.Equal(t, before, g.files())

	files := g.build().files
	stored, err := assetdir.ReadRegistry(g.dir)
	require.NoError(t, err)
	assert.Equal(t, before["install-config.yaml"], g.read("install-config.yaml"))
	assert.Contains(t, g.read("release.lock"), releasetest.ReleaseSource+"@"+g.pushed.Digest)
	assert.Contains(t, files["/etc/containers/registries.conf"], g.registry()+"/openshift/release-images")
	assert.Regexp(t, `/openshift/release['"]`, files["/etc/containers/registries.conf"])
	assert.Equal(t, stored.CA.Certificate, files["/etc/pki/ca-trust/source/anchors/domain.crt"])
	assert.Contains(t, files["/etc/assisted/manifests/pull-secret.yaml"], g.registry())
	assert.NotContains(t, files["/etc/assisted/manifests/pull-secret.yaml"], "anonymous")
	assert.Contains(t, files["/etc/assisted/manifests/agent-cluster-install.yaml"], ".example.com,"+g.server)
	assert.Contains(t, files["/etc/assisted/manifests/infraenv.yaml"], "additionalNTPSources:\n  - "+g.server)
	assert.Contains(t, extraManifests(files), "disableAllDefaultSources: true")
	assert.Contains(t, extraManifests(files), strings.Replace(g.pushed.Digest, ":", "-", 1)+"-1: ")

	// Manifests that bareboot wrote get nothing twice, and a new identity keeps the CA that a cluster may have.
	g.ok("agent create cluster-manifests")
	require.NoError(t, os.Remove(g.path("install-config.yaml")))
	again := g.build().files
	for _, name := range []string{"/etc/containers/registries.conf", "/etc/assisted/manifests/infraenv.yaml", "/etc/assisted/manifests/pull-secret.yaml"} {
		assert.Equal(t, files[name], again[name], name)
	}
	g.ok("agent create image --new-identity").says("The hosts need `bareboot site serve` on " + g.server).omits(stored.Password)
	kept, _ := assetdir.ReadRegistry(g.dir)
	assert.Equal(t, stored, kept)
}

func TestTheUsersOwnValuesStayBesideTheSiteServers(t *testing.T) {
	t.Parallel()
	g := newAirGap(newSite(t, "single-node")).cutOff()
	g.set("install-config.yaml", "imageDigestSources", []object{
		{"source": releasetest.ReleaseSource, "mirrors": []string{"own.example.com/release"}},
		{"source": "quay.io/openshift-release-dev", "mirrors": []string{"own.example.com/all"}, "sourcePolicy": "NeverContactSource"},
	})
	g.write("openshift/hub.yaml", "{apiVersion: config.openshift.io/v1, kind: OperatorHub, metadata: {name: cluster}, spec: {sources: []}}")
	files := g.build().files
	assert.Regexp(t, `(?s)/openshift/release-images.*own.example.com/release.*/openshift/release\W.*own.example.com/all/ocp-v4.0-art-dev`, files["/etc/containers/registries.conf"])
	assert.Contains(t, files["/etc/bareboot/service.env"], "MIRROR="+g.registry())
	assert.NotContains(t, extraManifests(files), "disableAllDefaultSources")
	g.ok("agent create site-files")
	later := mirror.Blocks([]byte(g.read("site-files/cluster-resources.yaml")))
	assert.Equal(t, map[string]bool{releasetest.ReleaseSource: false, releasetest.ComponentSource: true}, later)
	assert.Subset(t, mirror.Blocks([]byte(files["/etc/assisted/extra-manifests/"+mirror.SetFile])), later)

	require.NoError(t, os.RemoveAll(g.path("openshift")))
	g.set("install-config.yaml", "capabilities", object{"baselineCapabilitySet": "None", "additionalEnabledCapabilities": []string{"Ingress"}})
	assert.NotContains(t, extraManifests(g.build().files), "OperatorHub")
}

func TestAMinimalISOIsNotSentToTheInternet(t *testing.T) {
	t.Parallel()
	g := newAirGap(newSite(t, "single-node")).cutOff()
	g.set("agent-config.yaml", "minimalISO", true)
	g.run("agent create image").exits(1).says("cannot fetch the root file system from the internet")
	g.set("agent-config.yaml", "bootArtifactsBaseURL", "http://192.0.2.1/boot")
	g.ok("agent create image").says("the hosts fetch http://192.0.2.1/boot/")
}

func TestAnIPv6RegistryGoesByName(t *testing.T) {
	t.Parallel()
	g := newAirGap(newSite(t, "single-node")).cutOff()
	g.set("bareboot.yaml", "siteServer", object{"address": "fd00::2", "registryPort": 8443})
	assert.Contains(t, g.build().files["/etc/containers/registries.conf"], "registry.sno.example.com:8443/openshift/release-images")
	g.ok("agent create site-files")
	assert.Contains(t, g.read("site-files/hosts"), "fd00::2 registry.sno.example.com\n")
}

func TestTheBundleChoosesTheReleaseOnlyIfItHasOne(t *testing.T) {
	t.Parallel()
	g := newAirGap(newSite(t, "single-node"))
	g.source.Push(releasetest.Release{Version: "4.20.3", Mirrored: true})
	g.source.Push(releasetest.Release{Version: "4.20.4", Mirrored: true}, "aarch64")
	g.create("--release", "4.20.3", "--release", "4.20.4-aarch64").exits(0)
	g.cutOff()
	g.run("agent create image").exits(1).says("no release is chosen", "4.20.2-x86_64, 4.20.3-x86_64, 4.20.4-aarch64")
	g.run("agent validate --release 4.20.9").exits(1).says("lacks release 4.20.9")
	g.run("agent create image --release 4.20.4").exits(1).says("for architecture aarch64, and the hosts are x86_64", "--arch x86_64")
	g.ok("agent create image --release 4.20.3")
	g.ok("agent create image").says("Release 4.20.3")
}

func TestABadBundleStopsABuildButNotAnEject(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	g := newAirGap(r.site).cutOff()
	layer := g.largestBlob()
	bundletest.FlipByte(t, layer)
	g.ok("bundle list", g.bundle)
	g.run("bundle verify", g.bundle).exits(1).says(filepath.Base(layer)+" is damaged", "4.20.2-x86_64-machine-os-images")
	g.run("agent create image").exits(1).says(filepath.Base(layer) + " is damaged")
	r.changesNothing(createYes).says("FAILED", "checksum is wrong")

	require.NoError(t, os.Truncate(layer, 10))
	g.run("agent validate").exits(1).says("bareboot.yaml:1:", "it has 10 bytes")
	require.NoError(t, os.Rename(g.bundle, g.bundle+".away"))
	g.run("agent create image").exits(1).says("there is no bundle in " + g.bundle).omits("pull secret")
	g.run("site serve").exits(1).says("check that its disk is mounted")
	g.ok("agent eject")
	g.ok("agent create site-files")
	assert.NoFileExists(t, g.path(agentISO))
}

func TestCreateClusterRunsTheRegistryUnlessItRuns(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	g := newAirGap(r.site).cutOff()
	other := newAirGap(newSite(t, "single-node")).cutOff()
	other.set("bareboot.yaml", "siteServer.address", g.server)
	squatter := other.start("site serve")
	squatter.await("Serving until")
	r.changesNothing(createYes).says("TCP port 5000 of "+g.server, "another program has that port")
	require.NoError(t, squatter.Signal(os.Interrupt))
	squatter.finish()

	g.ok("agent preflight --all").says("Running the site's registry for these checks", "all 5 images are present", "has the right checksum")
	first := r.start(createYes)
	first.await("Running the site's registry on " + g.server)
	first.await("Serving the image until")
	require.NoError(t, first.Signal(os.Interrupt))
	first.finish().says("needs them for as long as it lives", "--print-unit")

	g.start("site serve").await("Serving until")
	second := r.start(createYes)
	second.await("Serving the image until")
	assert.NotContains(t, second.seen.String(), "Running the site's")
	assert.Equal(t, []int{1, 1, 1}, r.counts(boots))
}

func TestAnArchiveOfOcMirrorIsABundle(t *testing.T) {
	t.Parallel()
	g := newAirGap(newSite(t, "single-node"))
	archive := bundletest.Archive{"isc_1": `mirror:
  platform: {channels: [{name: stable-4.20}]}
  operators: [{catalog: "registry.redhat.io/redhat/redhat-operator-index:v4.20", full: true}, {catalog: "registry.redhat.io/redhat/redhat-operator-index:v4.21", full: true}]
  additionalImages: [{name: "registry.redhat.io/rhel9/support-tools:latest"}]`}
	archive.AddRelease("4.20.2", g.pushed, g.source.Key.Sign(g.pushed.Digest))
	delete(archive, bundletest.ReferencesName("4.20.2-x86_64")) // the release itself has it too
	for _, name := range []string{"redhat/redhat-operator-index:v4.20", "redhat/redhat-operator-index:v4.21", "rhel9/support-tools:latest", "lvms4/operator:sha256-%s"} {
		archive.AddRandom(name)
	}
	archive["working-dir/operator-catalogs/redhat-operator-index/0123/catalog-config/configs/nfd/catalog.json"] = `{"schema": "olm.package", "name": "nfd"}`
	archive.Write(t, g.bundle+"/mirror_000001.tar")
	g.source.Close()

	g.ok("bundle verify", g.bundle+"/mirror_000001.tar").says("4.20.2", "Catalog registry.redhat.io/redhat/redhat-operator-index:v4.20")
	files := g.build().files
	for _, source := range []string{releasetest.ComponentSource, "registry.redhat.io/lvms4"} {
		assert.Contains(t, files["/etc/containers/registries.conf"], source)
	}
	manifests := extraManifests(files)
	assert.Contains(t, manifests, "name: redhat-operators\n  namespace: openshift-marketplace\nspec:\n  image: "+g.registry()+"/redhat/redhat-operator-index:v4.20\n")
	assert.Contains(t, manifests, "imageTagMirrors:\n  - mirrors:\n    - "+g.registry()+"/rhel9\n    source: registry.redhat.io/rhel9\n")
	assert.NotContains(t, manifests, "v4.21")
	g.set("bareboot.yaml", "operators", []object{{"name": "nfd"}, {"name": "ptp-operator"}})
	g.ok("agent validate").says("the bundle's catalogs lack ptp-operator").omits("lack nfd")

	// A running cluster would reset a catalog of that name, unless its defaults are off.
	g.ok("agent create site-files")
	assert.Regexp(t, `(?s)kind: ImageDigestMirrorSet.*kind: OperatorHub.*kind: CatalogSource.*verification-signatures`, g.read("site-files/cluster-resources.yaml"))
	g.write("cluster-resources/all.yaml", g.read("site-files/cluster-resources.yaml"))
	g.write("bareboot.yaml", "bundle: "+g.bundle)
	assert.Contains(t, extraManifests(g.build().files), "disableAllDefaultSources: true")
}

func TestAPushedBundleServesAnInstallThroughWhatPushPrints(t *testing.T) {
	t.Parallel()
	g := newAirGap(newSite(t, "single-node")).cutOff()
	target := bundletest.NewSource(t)
	g.write("cluster-resources/mirror.yaml", g.ok("bundle push", g.bundle, target.Host+"/ocp").stdout)
	g.write("bareboot.yaml", "release: 4.20.2\n")
	files := g.build().files
	assert.Contains(t, files["/etc/containers/registries.conf"], target.Host+"/ocp/openshift/release-images")
	assert.Contains(t, extraManifests(files), "verification-signatures")
}

func TestAStoredRegistryKeepsItsCAAndLogin(t *testing.T) {
	t.Parallel()
	s := openStored(t, "format-1-site")
	before := s.read(assetdir.RegistryFile)
	stored := parseYAML(t, before)[0]
	s.ok("agent create cluster-manifests")
	assert.Equal(t, stored["ca"].(object)["certificate"], s.read("mirror/ca-bundle.crt"))
	assert.Equal(t, before, s.read(assetdir.RegistryFile))

	s.replace(assetdir.RegistryFile, `"format": 1`, `"format": 2`)
	s.run("site serve --print-unit").exits(1).says("a newer bareboot wrote")
	s.write(assetdir.RegistryFile, before[:len(before)/2])
	s.run("agent create image").exits(1).says("registry.json is damaged", "backup")
}
