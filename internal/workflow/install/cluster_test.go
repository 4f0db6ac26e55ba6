package install_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// rack is a directory whose hosts have BMCs, and a rendezvous address of their own.
type rack struct {
	directory
	sitetest.Rack
	rendezvous string
	boot       provision.Options
}

func newRack(t *testing.T, macs ...string) rack {
	files := sitetest.New(t)
	bmcs := files.WithBMCs(macs...)
	r := rack{directory: newDirectory(t, files), Rack: bmcs, rendezvous: assistedtest.Address()}
	r.replace(config.AgentConfigFile, "127.0.113.20", r.rendezvous)
	r.SkipChecks = []string{workflow.CheckDNS, workflow.CheckGateway, workflow.CheckAddressInUse, workflow.CheckReleaseImages}
	r.boot = provision.Options{Listen: "127.0.0.1:0", Confirm: func([]status.Server) error { return nil }}
	return r
}

var errBooted = errors.New("stopped after the boot")

// createUntilBooted runs CreateCluster to the end of its boot step, and returns nil if it got there.
func (r rack) createUntilBooted() error {
	r.boot.OnStep = func(step status.Step, isDone bool) error {
		if step == status.StepBoot && isDone {
			return errBooted
		}
		return nil
	}
	if _, err := install.CreateCluster(r.t.Context(), r.Options, r.boot); !errors.Is(err, errBooted) {
		return err
	}
	return nil
}

func TestNoServerChangesWithoutConsent(t *testing.T) {
	t.Parallel()
	r := newRack(t, sitetest.MACs...)
	servers, err := install.Boot(t.Context(), r.Options, r.boot, nil, true)
	require.NoError(t, err)
	assert.Equal(t, "master-0 allowed lab.example.com serialNumber S0",
		strings.Join([]string{servers[0].Host, servers[0].Verdict, servers[0].Cluster, servers[0].Disk}, " "))

	declined := errors.New("declined")
	r.boot.Confirm = func([]status.Server) error { return declined }
	require.ErrorIs(t, r.createUntilBooted(), declined)
	_, err = install.Boot(t.Context(), r.Options, r.boot, nil, false)
	require.ErrorIs(t, err, declined)
	_, err = install.DestroyCluster(t.Context(), r.Options, r.boot, install.Removal{})
	require.ErrorIs(t, err, declined)
	assert.NotNil(t, r.state().Identity)
	assert.Equal(t, []int{0, 0, 0}, r.Count(sitetest.Changes))
}

func TestARunResumesWithoutASecondBoot(t *testing.T) {
	t.Parallel()
	r := newRack(t, sitetest.MACs[:2]...)
	require.NoError(t, r.createUntilBooted())
	assert.Contains(t, r.log.String(), "WARN Boot master-2 (52:54:00:aa:00:02) by hand")
	assert.Contains(t, r.log.String(), "WARN The image is no longer served, and is still in master-0, master-1")
	r.boot.Listen = ""
	require.NoError(t, r.createUntilBooted())

	renewing := r
	renewing.NewIdentity = true
	require.ErrorContains(t, renewing.createUntilBooted(), "identity, so it is kept")
	r.replace(config.AgentConfigFile, "master-2", "renamed")
	require.ErrorContains(t, r.createUntilBooted(), "the files have changed since hosts were booted")
	assert.Equal(t, []int{1, 1}, r.Count(sitetest.Boots))

	r.replace(config.InstallConfigFile, "pullSecret", "brokenSecret")
	_, err := install.Eject(t.Context(), r.Options, r.boot, provision.Ejection{Hosts: []string{"master-1"}})
	require.NoError(t, err, "an error that is not about hosts")
	assert.Equal(t, []int{1, 0}, r.Count(sitetest.Images))
	r.replace(config.AgentConfigFile, "interfaces: [{name: eno1, macAddress: 52-", "interfaces: [{name: eno1, macAddress: xx-")
	_, err = install.Eject(t.Context(), r.Options, r.boot, provision.Ejection{})
	require.ErrorAs(t, err, new(*config.Error))
}

func TestAnInstalledClusterIsNotErased(t *testing.T) {
	t.Parallel()
	r := newRack(t, sitetest.MACs...)
	r.create(install.CreateImage)
	r.editState(func(state *assetdir.State) { state.Install.IngressCA = "CA" })
	require.ErrorAs(t, r.createUntilBooted(), &rollout.RefusedError{})
	_, err := install.Boot(t.Context(), r.Options, r.boot, []string{"master-1"}, false)
	require.ErrorAs(t, err, &rollout.RefusedError{})
	assert.Equal(t, []int{0, 0, 0}, r.Count(sitetest.Changes))
}

func TestBootServesUntilItsHostsHaveRebooted(t *testing.T) {
	t.Parallel()
	r := newRack(t, sitetest.MACs...)
	var service *assistedtest.Scripted
	r.boot.OnReport = func(status.Report, []status.Event) {
		if service == nil {
			service = assistedtest.StartScripted(t, r.rendezvous)
			service.Show("id", "installing", assistedtest.Host{Name: "master-1", MAC: sitetest.MACs[1], Status: "installing", Stage: "Joined"})
		}
	}
	servers, err := install.Boot(t.Context(), r.Options, r.boot, []string{"MASTER-1"}, false)
	require.NoError(t, err)
	assert.Len(t, servers, 1)
	assert.Equal(t, []int{0, 1, 0}, r.Count(sitetest.Boots))
	assert.Equal(t, []int{0, 0, 0}, r.Count(sitetest.Images))

	report, err := install.Status(t.Context(), r.Options)
	require.NoError(t, err)
	assert.Equal(t, status.Installing, report.Phase)
	service.Show("id", "error")
	_, err = install.Wait(t.Context(), r.Options, status.Installed, 0, func(monitor.Poll) error { return nil })
	require.ErrorAs(t, err, new(*status.Error))
}

func TestOneServerServesADirectory(t *testing.T) {
	t.Parallel()
	r := newRack(t, sitetest.MACs...)
	r.create(install.CreateImage)
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, install.Serve(ctx, r.Options, r.boot, func(server *mediaserver.Server) error {
		defer cancel()
		response, err := http.Get(server.URL)
		require.NoError(t, err)
		defer response.Body.Close()
		served, _ := io.ReadAll(response.Body)
		assert.True(t, r.read("agent.x86_64.iso") == string(served), "the served ISO is the written one")
		require.ErrorIs(t, install.Serve(ctx, r.Options, r.boot, nil), mediaserver.ErrServed)

		_, err = install.Boot(ctx, r.Options, r.boot, []string{"master-0"}, false)
		assert.Equal(t, []string{server.URL}, r.Rack[0].State().Boots)
		renewing := r.Options
		renewing.NewIdentity = true
		_, renewErr := install.CreateCertificates(ctx, renewing)
		assert.ErrorContains(t, renewErr, "the identity is in use")
		return err
	}))
}

func TestDestroyPowersOffAndArchivesTheIdentity(t *testing.T) {
	t.Parallel()
	r := newRack(t, sitetest.MACs...)
	require.NoError(t, r.createUntilBooted())
	password := r.read(assetdir.PasswordFile)
	r.editState(func(state *assetdir.State) {
		state.Nodes.Cluster, state.Nodes.Version = "other.example.com", state.Install.Version
		state.Nodes.Hosts = []assetdir.HostID{{Name: "foreign", MACs: []string{"52:54:00:aa:09:00"}}}
	})

	servers, err := install.DestroyCluster(t.Context(), r.Options, r.boot, install.Removal{})
	require.NoError(t, err)
	assert.Len(t, servers, 3)
	assert.Contains(t, r.log.String(), "foreign is left as it is")
	for _, bmc := range r.Rack {
		assert.Equal(t, "Off", bmc.State().Power)
		assert.Empty(t, bmc.State().Images)
	}
	assert.Nil(t, r.state().Identity)
	assert.Empty(t, r.read(assetdir.PasswordFile))
	archived, _ := filepath.Glob(filepath.Join(r.Dir, ".bareboot", "destroyed", "*", "kubeadmin-password"))
	require.Len(t, archived, 1)
	assert.Equal(t, password, r.read(strings.TrimPrefix(archived[0], r.Dir)))
}

func TestCreateClusterEndsWithTheIngressCAAndEveryHostEjected(t *testing.T) {
	t.Parallel()
	r := newRack(t, sitetest.MACs...)
	ca := testca.New().PEM()
	api, kubeconfig := kubetest.Start(t)
	require.NoError(t, r.createUntilBooted())

	// The API's own name leads nowhere. With a URL, a run writes no kubeconfig over that of the fake.
	objects := kubetest.Installed("lab.example.com", ca)
	for _, name := range []string{"master-0", "master-1", "master-2"} {
		objects = append(objects, kubetest.Node(name, "master", "127.0.0.1"))
	}
	require.NoError(t, api.Apply(objects...))
	require.NoError(t, os.Rename(kubeconfig, filepath.Join(r.Dir, assetdir.KubeconfigFile)))
	r.editState(func(state *assetdir.State) { state.Rollout.HasBegun = true })
	r.SkipChecks = append(r.SkipChecks, workflow.CheckImageURL)
	r.boot.ImageURL = r.state().Rollout.Serving.URL

	report, err := install.CreateCluster(t.Context(), r.Options, r.boot)
	require.NoError(t, err)
	assert.Equal(t, status.Installed, report.Phase)
	assert.Equal(t, ca, r.state().Install.IngressCA)
	assert.Equal(t, [][]int{{1, 1, 1}, {0, 0, 0}}, [][]int{r.Count(sitetest.Boots), r.Count(sitetest.Images)})
}

func TestATimeoutDoesNotFailAnInstalledCluster(t *testing.T) {
	t.Parallel()
	r, ca := newRack(t), testca.New().PEM()
	r.create(install.CreateImage)
	_, kubeconfig := kubetest.Start(t, kubetest.Installed("lab.example.com", ca)...)
	require.NoError(t, os.Rename(kubeconfig, filepath.Join(r.Dir, assetdir.KubeconfigFile)))

	// Another run holds the directory from the last poll until the time is up.
	const timeout = 2 * time.Second
	_, err := install.Wait(t.Context(), r.Options, status.Installed, timeout, func(monitor.Poll) error {
		dir, err := r.OpenDir(t.Context())
		time.AfterFunc(timeout, dir.Close)
		return err
	})
	require.NoError(t, err)
	assert.Equal(t, ca, r.state().Install.IngressCA)
}
