package apply

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/status"
)

// createUntilBooted runs CreateCluster to the end of its boot step, and returns nil if it got there.
func (s *scene) createUntilBooted() error {
	errBooted := errors.New("stopped after the boot")
	options := s.options
	// The gate stays on.
	options.SkipChecks = slices.DeleteFunc(workflow.CheckIDs(), func(id string) bool { return id == rollout.RunningCheck })
	_, err := install.CreateCluster(s.t.Context(), options, provision.Options{
		Listen:  cmp.Or(s.state().Rollout.Serving.Listen, "127.0.0.1:0"),
		Confirm: func([]status.Server) error { return nil },
		OnStep: func(step status.Step, isDone bool) error {
			if step == status.StepBoot && isDone {
				return errBooted
			}
			return nil
		},
	})
	if errors.Is(err, errBooted) {
		return nil
	}
	return err
}

// startBooted is start for hosts that `create cluster` has booted.
func startBooted(t *testing.T) (*scene, sitetest.Rack) {
	var rack sitetest.Rack
	s := start(t, func(files sitetest.Files) { rack = files.WithBMCs(sitetest.MACs...) })
	s.macs = nil
	require.NoError(t, s.createUntilBooted())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.macs = sitetest.MACs
	return s, rack
}

func TestCreateClusterResumesWithAppliedFilesAndNoOthers(t *testing.T) {
	t.Parallel()
	s, rack := startBooted(t)
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	require.ErrorContains(t, s.createUntilBooted(), "`bareboot agent apply`")
	s.mustApply()
	require.NoError(t, s.createUntilBooted())

	// The files of the first image are no longer those of the install.
	s.set(agentConfig, "hosts.1.hostname", "master-1")
	require.ErrorContains(t, s.createUntilBooted(), "the files have changed")
	s.set(agentConfig, "hosts.1.hostname", "renamed")

	// The hosts still read their root file system from the base.
	s.options.BaseISO = t.TempDir() + "/other.iso"
	require.NoError(t, isotest.Write(s.options.BaseISO, isotest.Options{Architecture: "x86_64"}))
	require.NoError(t, os.Truncate(s.options.BaseISO, 64<<20))
	require.ErrorContains(t, s.createUntilBooted(), "the files have changed")
	assert.Equal(t, []int{1, 1, 1}, rack.Count(sitetest.Boots))
}

func TestCreateClusterBootsOnlyTheOutdatedHostAndOnlyOnce(t *testing.T) {
	t.Parallel()
	s, rack := startBooted(t)
	s.set(agentConfig, "hosts.1.networkConfig", staticNetwork("127.0.113.21"))
	s.mustApply()
	for range 2 {
		require.NoError(t, s.createUntilBooted())
		assert.Equal(t, []int{1, 2, 1}, rack.Count(sitetest.Boots))
	}
}

func TestAnOutdatedHostIsNotBootedOnceTheInstallHasBegun(t *testing.T) {
	t.Parallel()
	s, rack := startBooted(t)
	s.set(agentConfig, "hosts.1.networkConfig", staticNetwork("127.0.113.21"))
	s.mustApply()
	s.status = "installing"
	require.NoError(t, s.createUntilBooted())
	assert.Equal(t, []int{1, 1, 1}, rack.Count(sitetest.Boots))
}

// testdata/revision-1.json is the stored format 1, of the site that start builds. Never change it.
func TestAStoredRevisionIsCompared(t *testing.T) {
	t.Parallel()
	s := start(t, func(files sitetest.Files) {
		files.Set(installConfig, "pullSecret", `{"auths":{"registry.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}`)
	})
	stored, err := os.ReadFile("testdata/revision-1.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(assetdir.Path(s.options.Dir, assetdir.RevisionFile), stored, 0o600))
	require.NoError(t, s.server.Close())
	plan, err := s.apply()
	require.ErrorContains(t, err, "every host takes identity and rendezvousIP from its image")
	assert.Len(t, plan.Changes, 3, "those two, and the address of master-0")

	require.NoError(t, os.WriteFile(assetdir.Path(s.options.Dir, assetdir.RevisionFile), []byte(`{"format":2}`), 0o600))
	_, err = s.apply()
	require.ErrorContains(t, err, "revision.json: it has format 2")
}
