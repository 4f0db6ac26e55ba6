package export_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/export"
	"github.com/bareboot/bareboot/pkg/config"
)

func TestHubManifestsNeedARelease(t *testing.T) {
	dir := sitetest.New(t).Dir()
	paths, err := export.HubManifests(t.Context(), workflow.Options{Dir: dir})
	require.NoError(t, err)
	assert.Contains(t, paths, filepath.Join(dir, "hub-manifests", "secrets", "pull-secret.yaml"))
	assert.FileExists(t, filepath.Join(dir, "hub-manifests", "kustomization.yaml"))

	require.NoError(t, os.Remove(filepath.Join(dir, release.LockFile)))
	_, err = export.HubManifests(t.Context(), workflow.Options{Dir: dir})
	assert.ErrorIs(t, err, workflow.ErrNoRelease)
}

func TestSiteFilesHaveTheAddedNodesAndNeedNoRelease(t *testing.T) {
	dir := sitetest.New(t).WithNodes().Dir()
	require.NoError(t, os.Remove(filepath.Join(dir, release.LockFile)))
	_, err := export.SiteFiles(t.Context(), workflow.Options{Dir: dir}, []string{"192.0.2.5"})
	require.NoError(t, err)
	zone, err := os.ReadFile(filepath.Join(dir, "site-files", "lab.example.com.zone"))
	require.NoError(t, err)
	assert.Regexp(t, `api +IN A +192.0.2.5\n(.*\n)*worker-0 +IN A +127.0.113.90\n`, string(zone))
}

func TestSiteFilesRefuseBadInput(t *testing.T) {
	for want, test := range map[string]struct {
		files         sitetest.Files
		loadBalancers []string
	}{
		`invalid IP address "fe80::1%eth0"`: {sitetest.New(t), []string{"fe80::1%eth0"}},
		"baseDomain":                        {sitetest.New(t).Set(config.InstallConfigFile, "baseDomain", nil), nil},
		config.NodesConfigFile:              {sitetest.New(t).With(config.NodesConfigFile, "hosts: []"), nil},
	} {
		dir := test.files.Dir()
		_, err := export.SiteFiles(t.Context(), workflow.Options{Dir: dir}, test.loadBalancers)
		require.ErrorContains(t, err, want)
		assert.NoDirExists(t, filepath.Join(dir, "site-files"))
	}
}
