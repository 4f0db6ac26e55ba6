package monitor

import (
	"context"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/status"
)

const clusterName = "lab.example.com"

var (
	newIdentity = sync.OnceValues(identity.New)

	master = hostID("master-0", "master", "52:54:00:00:00:0a", "127.0.2.10")
	worker = hostID("worker-0", "worker", "52:54:00:00:00:0b", "127.0.2.11")
)

// installation is a monitor on an asset directory, with a fake service and an empty fake Kubernetes.
type installation struct {
	*Install
	t       *testing.T
	service *assistedtest.Scripted
	api     *kubetest.Standin
	clock   *clock
	log     logBuffer
}

func newInstallation(t *testing.T, hosts ...assetdir.HostID) *installation {
	shared, err := newIdentity()
	require.NoError(t, err)
	id := *shared
	id.Cluster = clusterName
	address := assistedtest.Address()
	api, kubeconfig := kubetest.Start(t)
	content, err := os.ReadFile(kubeconfig)
	require.NoError(t, err)

	root := t.TempDir()
	dir, err := assetdir.Open(t.Context(), root, nil)
	require.NoError(t, err)
	defer dir.Close()
	dir.State.Identity = &id
	dir.State.Install = assetdir.Install{Version: release(t), RendezvousIP: netip.MustParseAddr(address), HostCount: len(hosts), Hosts: hosts}
	require.NoError(t, dir.Write(assetdir.KubeconfigFile, content, assetdir.Secret))
	require.NoError(t, dir.Commit())

	i := &installation{t: t, api: api, clock: newClock(), service: assistedtest.StartCluster(t, address, id.Tokens.Watcher, assistedtest.Cluster{})}
	i.Install, err = NewInstall(root, i.log.logger())
	require.NoError(t, err)
	i.interval, i.now = 0, i.clock.now
	return i
}

func (i *installation) report() status.Report { return i.Poll(i.t.Context()).Report }

func (i *installation) apply(objects ...kubetest.Object) {
	require.NoError(i.t, i.api.Apply(objects...))
}

func (i *installation) saved() assetdir.Rollout {
	state, err := assetdir.ReadState(i.Dir)
	require.NoError(i.t, err)
	return state.Rollout
}

// waitPolls runs a Wait that has no goal, for a number of polls.
func (i *installation) waitPolls(count int) {
	_, _ = i.Wait(i.t.Context(), Never, func(Poll) error {
		count--
		if count == 0 {
			return errScriptEnded
		}
		return nil
	})
}

// seen returns a host as the service shows it. The master is the rendezvous host.
func seen(host assetdir.HostID, hostStatus, stage string) assistedtest.Host {
	return assistedtest.Host{
		Name: host.Name, MAC: host.MACs[0], Role: host.Role, Address: host.Addresses[0].String() + "/24",
		Status: hostStatus, Stage: stage, IsRendezvous: host.Name == master.Name,
	}
}

func readyNode(host assetdir.HostID) kubetest.Object {
	return kubetest.Node(host.Name, host.Role, host.Addresses[0].String())
}

func notReadyNode(host assetdir.HostID) kubetest.Object {
	node := readyNode(host)
	node["status"].(kubetest.Object)["conditions"] = kubetest.Conditions("Ready=False=no network plugin")
	return node
}

func TestInstallIsFollowedThroughEveryPhase(t *testing.T) {
	i := newInstallation(t, master, worker)
	expect := func(poll Poll, phase status.Phase, info, hosts string) {
		t.Helper()
		assert.Equal(t, phase, poll.Report.Phase)
		assert.Contains(t, poll.Report.Info, info)
		assert.Equal(t, hosts, hostStatuses(poll.Report))
	}
	report, err := i.Wait(t.Context(), status.Installed, script(t,
		func(poll Poll) {
			expect(poll, status.Waiting, "Waiting for the rendezvous host to register", "master-0=missing worker-0=missing")
			assert.Equal(t, rollout.ServiceUp, poll.Observe(master).Service)
			i.service.ShowCluster(assistedtest.Cluster{
				ID: "one", Status: "insufficient", Hosts: []assistedtest.Host{seen(master, "known", "")}, Events: []string{"registered"},
			})
		},
		func(poll Poll) {
			expect(poll, status.Waiting, "1 of 2 have reported", "master-0=known worker-0=missing")
			require.Len(t, poll.Events, 1)
			assert.Equal(t, "registered", poll.Events[0].Message)
			assert.True(t, poll.Observe(master).RunsService)
			assert.Equal(t, assetdir.Untouched, poll.Observe(worker).Reported)
			i.service.ShowCluster(assistedtest.Cluster{
				ID: "one", Status: "preparing-for-installation", Info: "Preparing", Events: []string{"registered"},
				Hosts: []assistedtest.Host{seen(worker, "known", ""), seen(master, "known", "")},
			})
		},
		func(poll Poll) {
			expect(poll, status.Installing, "Preparing", "master-0=known worker-0=known")
			assert.Empty(t, poll.Events, "an event is passed on once")
			assert.False(t, i.saved().HasBegun, "the preparation touches no disk")
			i.service.ShowCluster(assistedtest.Cluster{ID: "one", Status: "installing", Info: "In progress", Percent: 40, Hosts: []assistedtest.Host{
				seen(master, "installing-in-progress", "Writing image to disk"), seen(worker, "installing-in-progress", "Rebooting"),
			}})
		},
		func(poll Poll) {
			expect(poll, status.Installing, "In progress", "master-0=installing-in-progress worker-0=installing-in-progress")
			assert.Equal(t, assetdir.Rollout{HasBegun: true, InstallID: "one"}, i.saved())
			assert.Equal(t, assetdir.Rebooting, poll.Observe(worker).Reported)
			// The rendezvous host reboots, and Kubernetes cannot be read yet.
			require.NoError(t, i.service.Close())
			i.api.Forbid("configmaps")
		},
		func(poll Poll) {
			expect(poll, status.Unreachable, "the service is gone, as is normal", "master-0=installing-in-progress worker-0=installing-in-progress")
			assert.Equal(t, 40, poll.Report.Percent)
			assert.Equal(t, []string{"service-unreachable", "kubernetes-unreachable"}, problemIDs(poll.Report.Problems))
			assert.Equal(t, rollout.ServiceGone, poll.Observe(master).Service)
			i.api.Forbid()
			i.apply(notReadyNode(worker))
		},
		func(poll Poll) {
			expect(poll, status.Installing, "Waiting for the bootstrap to end", "master-0=missing worker-0=not-ready")
			assert.Equal(t, 40, poll.Report.Percent)
			assert.Equal(t, "It has not joined yet", poll.Report.Hosts[0].Info)
			assert.Equal(t, "no network plugin", poll.Report.Hosts[1].Info)
			assert.True(t, poll.Observe(worker).HasJoined)
			assert.False(t, poll.Observe(master).HasJoined || poll.Observe(master).MustHaveJoined)
			i.apply(kubetest.Bootstrapped(), readyNode(master), readyNode(worker))
			i.apply(kubetest.ClusterVersion("Progressing=True=Working towards 4.20.2: 700 of 900 done (77% complete)"))
		},
		func(poll Poll) {
			expect(poll, status.Bootstrapped, "Working towards 4.20.2", "master-0=ready worker-0=ready")
			assert.Equal(t, 77, poll.Report.Percent)
			i.apply(kubetest.ClusterVersion("Available=True"), kubetest.Operator("ingress", "Progressing=True"))
		},
		func(poll Poll) {
			expect(poll, status.Settling, "Waiting for operators to settle: ingress", "master-0=ready worker-0=ready")
			i.apply(kubetest.Operator("ingress", "Progressing=False"))
		},
		func(poll Poll) {
			expect(poll, status.Installed, "The cluster is installed", "master-0=ready worker-0=ready")
			assert.Empty(t, poll.Report.ConsoleURL, "so the wait continues")
			i.apply(kubetest.Installed(clusterName, "CA")...)
		},
		nothing,
	))
	require.NoError(t, err)
	assert.Equal(t, clusterName, report.Cluster)
	assert.Equal(t, "https://console-openshift-console.apps.lab.example.com", report.ConsoleURL)
	assert.Empty(t, report.Problems)
}

func TestInstallWaitEndsAtItsGoal(t *testing.T) {
	i := newInstallation(t, master)
	i.service.Show("one", "finalizing", seen(master, "installed", "Done"))
	i.apply(kubetest.Bootstrapped())
	report, err := i.Wait(t.Context(), status.Bootstrapped, script(t, nothing))
	require.NoError(t, err)
	assert.Equal(t, status.Bootstrapped, report.Phase, "Kubernetes counts while the service still answers")
}

func TestInstallWaitDoesNotNeedTheConsole(t *testing.T) {
	start := func(t *testing.T, version kubetest.Object) *installation {
		i := newInstallation(t, master)
		require.NoError(t, i.service.Close())
		i.apply(version, readyNode(master))
		return i
	}
	t.Run("it never appears", func(t *testing.T) {
		i := start(t, kubetest.ClusterVersion("Available=True"))
		oneMinute := func(Poll) { i.clock.advance(time.Minute) }
		_, err := i.Wait(t.Context(), status.Installed, script(t, nothing, oneMinute, oneMinute))
		assert.NoError(t, err)
	})
	t.Run("the time runs out", func(t *testing.T) {
		ctx := newDeadline()
		_, err := start(t, kubetest.ClusterVersion("Available=True")).Wait(ctx, status.Installed, script(t, ctx.expire))
		assert.NoError(t, err)
	})
	t.Run("its capability is off", func(t *testing.T) {
		version := kubetest.ClusterVersion("Available=True")
		version["status"].(kubetest.Object)["capabilities"] = kubetest.Object{"enabledCapabilities": []string{"Ingress"}}
		_, err := start(t, version).Wait(t.Context(), status.Installed, script(t, nothing))
		assert.NoError(t, err)
	})
}

func TestInstallFails(t *testing.T) {
	i := newInstallation(t, master, worker)
	i.service.Show("one", "installing", seen(master, "installing", ""), seen(worker, "installing", ""))
	_, err := i.Wait(t.Context(), status.Installed, script(t, func(Poll) {
		first, second := seen(worker, "error", ""), seen(master, "error", "")
		first.Info = "the disk is read-only"
		second.Info = "Host is part of a cluster that failed to install"
		i.service.Show("one", "error", second, first)
		i.apply(kubetest.Bootstrapped())
	}, nothing))

	failure := statusError(t, err)
	assert.Equal(t, status.Installing, failure.Reached)
	assert.Equal(t, status.Failed, failure.Report.Phase)
	assert.NotErrorIs(t, err, context.DeadlineExceeded)
	message, advice := hint.Split(err)
	assert.Equal(t, "The install failed: host worker-0: the disk is read-only", message)
	assert.Contains(t, advice, "`bareboot agent gather`")
	assert.Equal(t, assetdir.Rollout{HasBegun: true}, i.saved(), "the next boot is not a second boot")
}

func TestInstallTimesOut(t *testing.T) {
	i := newInstallation(t, master, worker)
	host := seen(master, "insufficient", "")
	host.Failing = map[string]string{"has-default-route": "No default route."}
	i.service.ShowCluster(assistedtest.Cluster{
		ID: "one", Status: "insufficient", Hosts: []assistedtest.Host{host}, Failing: map[string]string{"api-vips-valid": "The VIP is in use."},
	})
	ctx := newDeadline()
	_, err := i.Wait(ctx, status.Installed, script(t, ctx.expire))

	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, status.Waiting, statusError(t, err).Reached)
	assert.EqualError(t, err, `timed out; the install has not started, and the same command waits again. Last seen: Waiting for hosts: 1 of 2 have reported
  The VIP is in use; choose VIPs in the machine network that nothing else uses, and run `+"`bareboot agent apply`"+`
  Host master-0: No default route; give the host a default route, by DHCP or in its networkConfig
  Host worker-0: It has not appeared yet`)
}

func TestSecondBootIsReported(t *testing.T) {
	i := newInstallation(t, master)
	i.service.Show("one", "installing", seen(master, "installing", ""))
	i.waitPolls(1)
	assert.Empty(t, i.report().Problems)

	// A later command knows of the first install from the directory alone.
	later, err := NewInstall(i.Dir, i.log.logger())
	require.NoError(t, err)
	later.interval = 0
	i.Install = later
	i.service.Show("two", "installing", seen(master, "installing", ""))
	i.waitPolls(2)
	assert.Equal(t, []string{"second-boot"}, problemIDs(i.report().Problems))
	assert.Equal(t, 1, i.log.count(`level=ERROR msg="SECOND BOOT`))
	assert.Equal(t, "one", i.saved().InstallID)

	i.service.Show("two", "error")
	assert.Empty(t, i.report().Problems, "a failed install erases nothing more")
}

func TestMediaAdviceIsForHostsBootedByHand(t *testing.T) {
	const rebooting = "installing-in-progress"
	i := newInstallation(t, master, worker)
	i.State.Rollout.Records = map[string]assetdir.Record{"m": {URL: "http://192.0.2.1/agent.iso", Host: master}}
	i.service.Show("one", "installing", seen(master, rebooting, "Rebooting"))
	i.waitPolls(1)
	assert.Zero(t, i.log.count("USB stick"))

	i.service.Show("one", "installing", seen(master, rebooting, "Rebooting"), seen(worker, rebooting, "Rebooting"))
	i.waitPolls(2)
	assert.Equal(t, 1, i.log.count("A host reboots a minute after"))
	assert.Equal(t, 1, i.log.count("worker-0 reboots in about a minute"))
	assert.Zero(t, i.log.count("master-0 reboots"))

	single := newInstallation(t, master)
	single.service.Show("one", "installing", seen(master, rebooting, "Rebooting"))
	single.waitPolls(1)
	assert.Equal(t, 1, single.log.count("The host reboots without notice"))
	assert.Zero(t, single.log.count("in about a minute"))
	assert.True(t, single.Poll(t.Context()).Observe(master).RebootsAtOnce)
}

func TestProgressIsSavedOnlyUnderItsOwnIdentity(t *testing.T) {
	i := newInstallation(t, master)
	setInfraEnv := func(id string) {
		require.NoError(t, assetdir.Update(t.Context(), i.Dir, func(state *assetdir.State) error {
			state.Identity.InfraEnvID = id
			return nil
		}))
	}
	i.service.Show("one", "installing", seen(master, "installing", ""))
	setInfraEnv("00000000-0000-4000-8000-000000000000")
	i.waitPolls(1)
	assert.False(t, i.saved().HasBegun)

	setInfraEnv(i.State.Identity.InfraEnvID)
	i.waitPolls(1)
	assert.True(t, i.saved().HasBegun, "a failed save is tried again")
}

func TestNewInstallNeedsAnImageAndAKubeconfig(t *testing.T) {
	dir := t.TempDir()
	_, err := NewInstall(dir, nil)
	assert.ErrorIs(t, err, ErrNoImage)
	assert.EqualError(t, err, "no image was built in "+dir+"; use the Options.Dir of `bareboot agent create image`, or run that first")

	i := newInstallation(t, master)
	require.NoError(t, os.Remove(assetdir.Path(i.Dir, assetdir.KubeconfigFile)))
	_, err = NewInstall(i.Dir, nil)
	require.Error(t, err)
	_, advice := hint.Split(err)
	assert.Equal(t, "`bareboot agent create image` writes it again", advice)

	require.NoError(t, os.WriteFile(assetdir.Path(i.Dir, assetdir.StateFile), []byte("{"), 0o600))
	_, err = NewInstall(i.Dir, nil)
	assert.ErrorContains(t, err, "is damaged")
	assert.NotErrorIs(t, err, ErrNoImage)
}
