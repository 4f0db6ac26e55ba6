package workflow_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

func TestMain(m *testing.M) {
	sitetest.BlockNetwork()
	m.Run()
}

func load(t *testing.T, options workflow.Options) workflow.Assets {
	assets, err := workflow.Load(options)
	require.NoError(t, err)
	return assets
}

func withManifests(t *testing.T) sitetest.Files {
	files := sitetest.New(t)
	generated, err := manifests.Files(files.Site("4.20.2"))
	require.NoError(t, err)
	for name, file := range generated {
		files.With(name, string(file.Data))
	}
	return files
}

func TestTheReleaseIsChosenInOrder(t *testing.T) {
	options := workflow.Options{Dir: sitetest.New(t).Dir()}
	assert.Equal(t, "4.20.2", load(t, options).Version().String(), "the lock")
	options.Dir = sitetest.New(t).With(config.SettingsFile, "release: 4.19.1").Dir()
	assert.Equal(t, "4.19.1", load(t, options).Version().String())
	options.Getenv = func(name string) string { return map[string]string{workflow.ReleaseVariable: "4.18.1"}[name] }
	assert.Equal(t, "4.18.1", load(t, options).Version().String())
	options.Release = " 4.17.1 "
	assert.Equal(t, "4.17.1", load(t, options).Version().String())
}

func TestAnInvalidReleaseIsReportedWhereItWasGiven(t *testing.T) {
	found := load(t, workflow.Options{Dir: sitetest.New(t).With(config.SettingsFile, "release: four").Dir()}).Diagnostics
	last := found[len(found)-1]
	assert.Equal(t, "bareboot.yaml:2 release", last.Position.String()[:15]+" "+last.Check)
	_, err := workflow.Load(workflow.Options{Dir: sitetest.New(t).Dir(), Release: "four"})
	assert.ErrorContains(t, err, "four")
}

func TestTheFilesErrorsComeBeforeTheRegistrys(t *testing.T) {
	files := sitetest.New(t)
	_, _, err := workflow.LoadSite(t.Context(), workflow.Options{Dir: files.Dir(), Release: "127.0.0.1:1/release:tag"})
	require.ErrorAs(t, err, &release.UnreachableError{})
	files.Set(config.InstallConfigFile, "baseDomain", nil)
	_, _, err = workflow.LoadSite(t.Context(), workflow.Options{Dir: files.Dir(), Release: "127.0.0.1:1/release:tag"})
	assert.ErrorAs(t, err, new(*config.Error))
}

func TestWithoutAReleaseNothingIsResolved(t *testing.T) {
	dir := sitetest.New(t).Dir()
	require.NoError(t, os.Remove(filepath.Join(dir, release.LockFile)))
	_, _, err := workflow.LoadSite(t.Context(), workflow.Options{Dir: dir})
	assert.ErrorIs(t, err, workflow.ErrNoRelease)
}

func TestTheFilesAreValidatedForTheResolvedRelease(t *testing.T) {
	registry := httptest.NewServer(releasetest.NewRegistry(t.TempDir()))
	defer registry.Close()
	base := filepath.Join(t.TempDir(), "iso")
	require.NoError(t, os.WriteFile(base, nil, 0o600))
	dir := sitetest.New(t).Set(config.InstallConfigFile, "networking.networkType", "OpenShiftSDN").Dir()
	resolve := func(version string) (workflow.Resolved, error) {
		pushed, err := releasetest.Release{Version: version, ISOs: map[string]string{"x86_64": base}}.Push(registry.Listener.Addr().String())
		require.NoError(t, err)
		_, resolved, err := workflow.LoadSite(t.Context(), workflow.Options{Dir: dir, Release: pushed.ByDigest, CacheDir: t.TempDir()})
		return resolved, err
	}
	resolved, err := resolve("4.14.9")
	require.NoError(t, err)
	assert.Equal(t, "4.14.9 lab", resolved.Release.Version.String()+" "+resolved.Cluster.Name)
	_, err = resolve("4.20.1")
	assert.ErrorContains(t, err, "networking.networkType")
}

func TestEditedManifestsMustAgreeWithTheConfigsAndTheRelease(t *testing.T) {
	files := withManifests(t)
	_, _, err := workflow.LoadSite(t.Context(), workflow.Options{Dir: files.Dir()})
	require.NoError(t, err)

	files.Set(config.AgentConfigFile, "additionalNTPSources", []string{"ntp.example.com"})
	var invalid *config.Error
	_, _, err = workflow.LoadSite(t.Context(), workflow.Options{Dir: files.Dir()})
	require.ErrorAs(t, err, &invalid)
	require.Len(t, invalid.Diagnostics, 1)
	assert.Equal(t, "cluster-manifests/infraenv.yaml manifests-disagree", invalid.Diagnostics[0].File+" "+invalid.Diagnostics[0].Check)

	files = withManifests(t).Set("cluster-manifests/cluster-image-set.yaml", "spec.releaseImage", "127.0.0.1:1/other:tag")
	_, _, err = workflow.LoadSite(t.Context(), workflow.Options{Dir: files.Dir(), Release: "4.20.2"})
	assert.ErrorContains(t, err, "spec.releaseImage is 127.0.0.1:1/other:tag")
}

func TestSkippedChecks(t *testing.T) {
	dir := sitetest.New(t).Set(config.InstallConfigFile, "misspelt", true).Set(config.InstallConfigFile, "baseDomain", nil).Dir()
	checks := func(skip ...string) (ids []string, log string) {
		var logged sitetest.Log
		for _, d := range load(t, workflow.Options{Dir: dir, SkipChecks: skip, Logger: logged.Logger()}).Diagnostics {
			ids = append(ids, d.Check)
		}
		return ids, logged.String()
	}
	ids, log := checks("unknown-key", "required", "dns", rollout.RunningCheck)
	assert.NotContains(t, ids, "unknown-key")
	assert.Contains(t, ids, "required", "an error cannot be skipped")
	assert.Empty(t, log)

	ids, log = checks("unknown-kye")
	assert.Contains(t, ids, "unknown-key")
	assert.Regexp(t, `^WARN .*unknown-kye has no effect.*"unknown-key"`, log)
}

func TestLoadNodesReportsItsErrors(t *testing.T) {
	_, nodes, err := workflow.LoadNodes(workflow.Options{Dir: sitetest.New(t).WithNodes().Dir()}, config.SingleNode{})
	require.NoError(t, err)
	assert.Equal(t, "worker-0", nodes.Hosts[0].Name)
	_, _, err = workflow.LoadNodes(workflow.Options{Dir: t.TempDir()}, config.SingleNode{MACAddress: "none"})
	assert.ErrorAs(t, err, new(*config.Error))
}

func TestWarningsAboutARelease(t *testing.T) {
	const source = "quay.io/openshift-release-dev/ocp-v4.0-art-dev"
	fromQuay := func(r *workflow.Resolved) {
		r.Release.Components[release.AgentImage] = source + "@sha256:" + strings.Repeat("0", 64)
	}
	for _, test := range []struct {
		version string
		edit    func(*workflow.Resolved)
		want    string
	}{
		{"4.20.2", func(*workflow.Resolved) {}, "^$"},
		{"4.16.1", func(*workflow.Resolved) {}, "no authentication"},
		{"9.0.0", func(*workflow.Resolved) {}, "newer than this bareboot"},
		{"4.14.1", func(r *workflow.Resolved) { r.Release.IsMulti = true }, "multi-architecture"},
		{"4.20.2", fromQuay, "^WARN The pull secret has no entry for quay.io[^\n]*$"},
		{"4.20.2", func(r *workflow.Resolved) {
			fromQuay(r)
			r.Registry.Mirrors = mirror.Rules{{Source: source, Mirrors: []string{"mirror.example.com/components"}}}
		}, "^WARN No mirror covers 127.0.0.1:1/release.*\nWARN No mirror covers 127.0.0.1:1/components[^\n]*$"},
	} {
		var log sitetest.Log
		resolved := workflow.Resolved{Site: sitetest.New(t).Site(test.version), Client: &release.Client{}}
		test.edit(&resolved)
		workflow.Options{Logger: log.Logger()}.WarnAboutRelease(resolved)
		assert.Regexp(t, test.want, log.String())
	}
}

func TestReplaceDirectoryLosesNoEdit(t *testing.T) {
	options := workflow.Options{Dir: t.TempDir()}.WithDefaults()
	path := func(name string) string { return filepath.Join(options.Dir, name) }
	replace := func(prefix string, contents map[string]string) error {
		files := render.Files{}
		for name, content := range contents {
			files.Public(name, []byte(content))
		}
		_, err := options.ReplaceDirectory(t.Context(), prefix, files)
		return err
	}
	read := func(name string) string {
		content, _ := os.ReadFile(path(name))
		return string(content)
	}
	require.NoError(t, replace("other/", map[string]string{"a": "1"}))
	require.NoError(t, replace("out/", map[string]string{"a": "1", "b": "1"}))
	require.NoError(t, os.WriteFile(path("out/mine"), []byte("mine"), 0o600))
	require.NoError(t, replace("out/", map[string]string{"a": "2", "c": "2"}))
	assert.Equal(t, []string{"2", "", "mine", "1"}, []string{read("out/a"), read("out/b"), read("out/mine"), read("other/a")})

	require.NoError(t, os.WriteFile(path("out/c"), []byte("edited"), 0o600))
	require.ErrorContains(t, replace("out/", map[string]string{"a": "3", "c": "3"}), path("out/c"), "replacing an edited file")
	require.ErrorContains(t, replace("out/", map[string]string{"a": "3"}), path("out/c"), "removing an edited file")
	require.ErrorContains(t, replace("out/", map[string]string{"c": "edited", "mine": "3"}), path("out/mine"), "replacing the user's file")
	assert.Equal(t, "2", read("out/a"))

	require.NoError(t, replace("out/", map[string]string{"c": "edited", "mine": "mine"}), "files that already have the new content")
	require.NoError(t, replace("other/", map[string]string{"a": "4"}))
}
