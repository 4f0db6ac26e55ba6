package monitor

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/status"
)

const watcherToken = "watcher"

// fakeDNS has the answers to both forward and reverse lookups.
type fakeDNS map[string][]string

func (d fakeDNS) LookupAddr(ctx context.Context, address string) ([]string, error) {
	return d.LookupHost(ctx, address)
}

func (d fakeDNS) LookupHost(_ context.Context, name string) ([]string, error) {
	if d[name] == nil {
		return nil, errors.New("no such host")
	}
	return d[name], nil
}

// addition is a monitor of added hosts, with a fake Kubernetes and DNS. It polls their services only if it has an image.
type addition struct {
	*Nodes
	t     *testing.T
	api   *kubetest.Standin
	dns   fakeDNS
	clock *clock
	log   logBuffer
}

func newAddition(t *testing.T, options NodesOptions, hosts ...assetdir.HostID) *addition {
	api, kubeconfig := kubetest.Start(t)
	client, err := kube.Open(kubeconfig)
	require.NoError(t, err)
	a := &addition{t: t, api: api, dns: fakeDNS{}, clock: newClock()}
	client.Logger = a.log.logger()
	options.Client, options.Hosts, options.Logger = client, hosts, client.Logger
	a.Nodes = NewNodes(options)
	a.interval, a.now = 0, a.clock.now
	for _, target := range a.targets {
		target.dns = a.dns
	}
	return a
}

func nodeImage(t *testing.T, lifetime time.Duration) assetdir.Nodes {
	tokens := identity.Tokens{Watcher: watcherToken, Expiry: time.Now().Add(lifetime)}
	return assetdir.Nodes{Cluster: clusterName, Version: release(t), InfraEnvID: "infra-env", Tokens: tokens}
}

// newWorker returns a host on a loopback address, where a test can start its service.
func newWorker(name, mac string) assetdir.HostID {
	return hostID(name, "worker", mac, assistedtest.Address())
}

func startService(t *testing.T, host assetdir.HostID, shown ...assistedtest.Host) *assistedtest.Scripted {
	cluster := assistedtest.Cluster{ID: "one", Status: "adding-hosts", Hosts: shown, Events: []string{"booted"}}
	return assistedtest.StartCluster(t, host.Addresses[0].String(), watcherToken, cluster)
}

func (a *addition) apply(objects ...kubetest.Object) { require.NoError(a.t, a.api.Apply(objects...)) }

func (a *addition) submit(name string, request kubetest.CSR) {
	require.NoError(a.t, a.api.Submit(name, request))
}

func (a *addition) editCSR(name string, edit func(kubetest.Object)) {
	var object kubetest.Object
	_, err := a.options.Client.Get(a.t.Context(), csrResource, name, &object)
	require.NoError(a.t, err)
	edit(object)
	a.apply(object)
}

func (a *addition) approved() []string {
	names, err := a.api.Approved()
	require.NoError(a.t, err)
	return names
}

// host polls once, and returns the first host of the report.
func (a *addition) host() status.Host {
	poll, err := a.poll(a.t.Context())
	require.NoError(a.t, err)
	return poll.Report.Hosts[0]
}

func TestNodeIsFollowedFromRegistrationToReady(t *testing.T) {
	host := newWorker("worker-0", "52:54:00:00:00:0b")
	address := host.Addresses[0].String()
	a := newAddition(t, NodesOptions{Image: nodeImage(t, time.Hour), Approve: true}, host)
	var service *assistedtest.Scripted
	expect := func(poll Poll, hostStatus, info string) {
		t.Helper()
		assert.Equal(t, "worker-0="+hostStatus, hostStatuses(poll.Report))
		assert.Contains(t, poll.Report.Hosts[0].Info, info)
	}
	report, err := a.Wait(t.Context(), script(t,
		func(poll Poll) {
			expect(poll, status.Missing, "It has not appeared yet")
			assert.Equal(t, []string{"service-unreachable"}, problemIDs(poll.Report.Hosts[0].Problems))
			assert.Equal(t, "0 of 1 new nodes are Ready", poll.Report.Info)
			service = startService(t, host)
		},
		func(poll Poll) {
			expect(poll, status.Missing, "Waiting for its agent")
			assert.Empty(t, poll.Report.Hosts[0].Problems)
			assert.Len(t, poll.Events, 1)
			service.Show("one", "adding-hosts", seen(host, "known", ""))
		},
		func(poll Poll) {
			expect(poll, "known", "")
			observed := poll.Observe(host)
			assert.Equal(t, assetdir.Registered, observed.Reported)
			assert.True(t, observed.RunsService)
			service.Show("one", "adding-hosts", seen(host, "added-to-existing-cluster", "Done"))
		},
		func(poll Poll) {
			assert.Equal(t, assetdir.Rebooting, poll.Observe(host).Reported)
			require.NoError(t, service.Close())
		},
		func(poll Poll) {
			expect(poll, "added-to-existing-cluster", "Waiting for its kubelet")
			assert.Empty(t, poll.Report.Hosts[0].Problems)
			assert.Equal(t, rollout.Observation{Service: rollout.ServiceGone, RunsService: true}, poll.Observe(host))
			a.submit("client", kubetest.ClientCSR(host.Name))
		},
		func(poll Poll) {
			assert.Equal(t, []string{"client"}, a.approved())
			assert.True(t, poll.Observe(host).HasJoined)
			a.apply(notReadyNode(host))
		},
		func(poll Poll) {
			expect(poll, "not-ready", "no network plugin")
			a.apply(readyNode(host))
		},
		func(poll Poll) {
			expect(poll, "ready", "")
			assert.Equal(t, status.Installing, poll.Report.Phase, "its serving certificate is still to come")
			a.submit("serving", kubetest.ServingCSR(host.Name, address))
		},
		func(Poll) { assert.Equal(t, []string{"client", "serving"}, a.approved()) },
		nothing,
	))
	require.NoError(t, err)
	assert.Equal(t, status.Installed, report.Phase)
	assert.Equal(t, clusterName, report.Cluster)
	assert.Equal(t, 1, a.log.count("Approved the serving CSR serving of worker-0"))
	assert.NotZero(t, a.log.count(address+":8090/api/assisted-install"), "the host's service is in the debug trace")
}

func TestReadyNodeWaitsOnlyBrieflyForAServingCSR(t *testing.T) {
	a := newAddition(t, NodesOptions{Approve: true}, worker)
	a.apply(readyNode(worker))
	after := func(d time.Duration) func(Poll) { return func(Poll) { a.clock.advance(d) } }
	_, err := a.Wait(t.Context(), script(t, after(20*time.Second), after(time.Second), nothing))
	require.NoError(t, err)

	a = newAddition(t, NodesOptions{}, worker)
	a.apply(readyNode(worker))
	_, err = a.Wait(t.Context(), script(t, nothing))
	assert.NoError(t, err, "without Approve there is nothing to wait for")
}

func TestNodesFailOnlyOnceNoHostIsLeftToWaitFor(t *testing.T) {
	broken, slow := newWorker("worker-0", "52:54:00:00:00:0b"), newWorker("worker-1", "52:54:00:00:00:0c")
	shown := seen(broken, "error", "Writing image to disk")
	shown.Info = "the disk is read-only"
	startService(t, broken, shown)
	a := newAddition(t, NodesOptions{Image: nodeImage(t, time.Hour)}, broken, slow)
	_, err := a.Wait(t.Context(), script(t, func(Poll) { a.apply(readyNode(slow)) }, nothing))

	assert.Equal(t, "worker-0=error worker-1=ready", hostStatuses(statusError(t, err).Report))
	message, advice := hint.Split(err)
	assert.Equal(t, "The install failed: host worker-0: the disk is read-only", message)
	assert.Contains(t, advice, "`agent-gather`")
}

func TestNodesTimeOut(t *testing.T) {
	ctx := newDeadline()
	_, err := newAddition(t, NodesOptions{}, worker).Wait(ctx, script(t, ctx.expire))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Contains(t, statusError(t, err).Reason, "0 of 1 new nodes are Ready\n  Host worker-0: This directory did not build its image")
}

func TestForbiddenEndsTheWaitUnlessTolerated(t *testing.T) {
	for _, resource := range []string{"nodes", "certificatesigningrequests", "certificatesigningrequests/approval"} {
		t.Run(resource, func(t *testing.T) {
			a := newAddition(t, NodesOptions{Approve: true}, worker)
			a.submit("client", kubetest.ClientCSR(worker.Name))
			a.api.Forbid(resource)
			_, err := a.Wait(t.Context(), script(t))
			assert.ErrorIs(t, err, kube.ErrForbidden)

			a.options.ToleratesForbidden = true
			report, err := a.Wait(t.Context(), script(t, nothing))
			assert.ErrorIs(t, err, errScriptEnded)
			problems := append(report.Problems, report.Hosts[0].Problems...)
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].String(), "administrator")
			assert.Empty(t, a.approved(), "without the Nodes, a client request cannot be judged")
		})
	}
}

func TestUnreachableKubernetesDoesNotEndTheWait(t *testing.T) {
	a := newAddition(t, NodesOptions{}, worker)
	a.apply(readyNode(worker))
	a.api.RejectCredentials(true)
	_, err := a.Wait(t.Context(), script(t, func(poll Poll) {
		assert.Equal(t, []string{"kubernetes-unreachable"}, problemIDs(poll.Report.Problems))
		a.api.RejectCredentials(false)
	}, nothing))
	assert.NoError(t, err)
}

func TestEarlierCSRProvesNoReboot(t *testing.T) {
	a := newAddition(t, NodesOptions{}, worker)
	a.submit("old", kubetest.ClientCSR(worker.Name))
	a.api.RejectCredentials(true)
	a.Observe(t.Context())
	a.api.RejectCredentials(false)
	assert.False(t, a.Observe(t.Context())(worker).HasJoined)
	a.submit("other", kubetest.ClientCSR("worker-1"))
	assert.False(t, a.Observe(t.Context())(worker).HasJoined)
	a.submit("new", kubetest.ClientCSR(worker.Name))
	assert.True(t, a.Observe(t.Context())(worker).HasJoined)
}

func TestEventsReadInTheBackgroundReachWait(t *testing.T) {
	host := newWorker("worker-0", "52:54:00:00:00:0b")
	startService(t, host)
	a := newAddition(t, NodesOptions{Image: nodeImage(t, time.Hour)}, host)
	a.Observe(t.Context())
	a.Observe(t.Context())
	_, err := a.Wait(t.Context(), script(t, func(poll Poll) { assert.Len(t, poll.Events, 1) }, func(poll Poll) { assert.Empty(t, poll.Events) }))
	assert.ErrorIs(t, err, errScriptEnded)
}

func TestDroppedHostIsNotAwaited(t *testing.T) {
	a := newAddition(t, NodesOptions{}, master, worker)
	a.apply(readyNode(worker))
	a.Drop(master)
	report, err := a.Wait(t.Context(), script(t, nothing))
	require.NoError(t, err)
	assert.Equal(t, "worker-0=ready", hostStatuses(report))
}

func TestProblemsOfAnAddedHost(t *testing.T) {
	t.Run("no address", func(t *testing.T) {
		a := newAddition(t, NodesOptions{Image: nodeImage(t, time.Hour)}, hostID("worker-0", "", "52:54:00:00:00:0b", ""))
		assert.Equal(t, []status.Problem{
			{ID: "address-unknown", Message: "Its address is not known, so only its Node is followed", Remedy: "use AddNodes.IPAddresses"},
		}, a.host().Problems)
	})
	t.Run("an expired image", func(t *testing.T) {
		a := newAddition(t, NodesOptions{Image: nodeImage(t, -time.Hour)}, newWorker("worker-0", "52:54:00:00:00:0b"))
		assert.Equal(t, []string{"image-expired"}, problemIDs(a.host().Problems))
	})
	t.Run("a kubelet in place of the service", func(t *testing.T) {
		a := newAddition(t, NodesOptions{Image: nodeImage(t, time.Hour)}, newWorker("worker-0", "52:54:00:00:00:0b"))
		a.submit("client", kubetest.ClientCSR("worker-0"))
		assert.Equal(t, []string{"csr/client"}, problemIDs(a.host().Problems))
	})
	t.Run("another host at its address", func(t *testing.T) {
		host := newWorker("", "52:54:00:00:00:0b")
		other := seen(host, "known", "")
		other.Name, other.MAC = "other", "52:54:00:00:00:ff"
		startService(t, host, other)
		a := newAddition(t, NodesOptions{Image: nodeImage(t, time.Hour), Approve: true}, host)
		a.submit("client", kubetest.ClientCSR("other"))
		assert.Equal(t, []string{"other-host"}, problemIDs(a.host().Problems))
		assert.Equal(t, rollout.Observation{RunsService: true}, a.Observe(t.Context())(host))
		assert.Empty(t, a.approved())
	})
}

func TestHostLearnsWhatTheConfigLacks(t *testing.T) {
	t.Run("its address, from DNS", func(t *testing.T) {
		a := newAddition(t, NodesOptions{Approve: true}, hostID("Worker-0", "", "52:54:00:00:00:0b", ""))
		a.dns["worker-0"] = []string{"::ffff:127.0.2.11"}
		a.apply(readyNode(worker))
		a.submit("serving", kubetest.ServingCSR("worker-0", "127.0.2.11"))
		assert.Equal(t, "ready", a.host().Status)
		assert.Equal(t, []string{"serving"}, a.approved())
	})
	t.Run("its long and short names, from DNS", func(t *testing.T) {
		a := newAddition(t, NodesOptions{Approve: true}, hostID("", "", "", "127.0.2.11"))
		a.dns["127.0.2.11"] = []string{"Worker-0.example.com."}
		a.submit("long", kubetest.ClientCSR("worker-0.example.com"))
		a.submit("short", kubetest.ClientCSR("worker-0"))
		assert.Equal(t, "worker-0.example.com", a.host().Name)
		assert.Equal(t, []string{"long", "short"}, a.approved())
	})
	t.Run("its Node, by its address", func(t *testing.T) {
		a := newAddition(t, NodesOptions{}, hostID("", "", "", "127.0.2.11"))
		a.apply(readyNode(worker))
		assert.Equal(t, "ready", a.host().Status)
	})
	t.Run("its name, from its service", func(t *testing.T) {
		for configured, want := range map[string][]string{"": {"client"}, "worker-0": nil} {
			host := newWorker(configured, "52:54:00:00:00:0b")
			shown := seen(host, "known", "")
			shown.Name = "dhcp-7"
			startService(t, host, shown)
			a := newAddition(t, NodesOptions{Image: nodeImage(t, time.Hour), Approve: true}, host)
			a.submit("client", kubetest.ClientCSR("dhcp-7"))
			a.host()
			assert.Equal(t, want, a.approved(), "configured as %q", configured)
		}
	})
}

func TestNamedHostIsNotTheNodeThatHasItsAddress(t *testing.T) {
	a := newAddition(t, NodesOptions{}, worker)
	a.apply(kubetest.Node("other", "worker", "127.0.2.11"))
	assert.Equal(t, status.Missing, a.host().Status)
}
