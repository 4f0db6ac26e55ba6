package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

func TestReportOfTheService(t *testing.T) {
	one, two := []assistedtest.Host{seen(master, "known", "")}, []assistedtest.Host{seen(master, "known", ""), seen(worker, "known", "")}
	discovering := []assistedtest.Host{seen(master, "known", ""), seen(worker, "discovering", "")}
	three := append(two[:2:2], seen(hostID("extra", "worker", "52:54:00:00:00:0c", "127.0.2.12"), "known", ""))
	counts := map[string]string{"all-hosts-are-ready-to-install": "not ready", "sufficient-masters-count": "too few"}
	for name, c := range map[string]struct {
		cluster assistedtest.Cluster
		// after is how long the service has shown the cluster.
		after    time.Duration
		phase    status.Phase
		info     string
		problems []string
	}{
		"a host is missing":     {assistedtest.Cluster{Status: "insufficient", Hosts: one, Failing: counts}, 0, status.Waiting, "1 of 2", nil},
		"a host is discovering": {assistedtest.Cluster{Status: "insufficient", Hosts: discovering, Failing: counts}, 0, status.Waiting, "checks", nil},
		"the roles do not fit": {
			assistedtest.Cluster{Status: "pending-for-input", Hosts: two, Failing: counts}, 0, status.Waiting, "checks", []string{"sufficient-masters-count"},
		},
		"too many hosts":       {assistedtest.Cluster{Status: "ready", Hosts: three}, time.Hour, status.Waiting, "", []string{"too-many-hosts"}},
		"a slow host":          {assistedtest.Cluster{Status: "ready", Hosts: two}, 5 * time.Minute, status.Waiting, "", nil},
		"ready for too long":   {assistedtest.Cluster{Status: "ready", Hosts: two}, 301 * time.Second, status.Waiting, "", []string{"not-requested"}},
		"a failed preparation": {assistedtest.Cluster{Status: "ready", Hosts: two, PreparationFailure: "x"}, 0, status.Waiting, "", []string{"preparation"}},
		"no more preparations": {
			assistedtest.Cluster{Status: "ready", Hosts: two, PreparationFailure: "no registry"}, time.Hour, status.Failed, "not tried again: no registry", nil,
		},
		"a failure of no host": {assistedtest.Cluster{Status: "error", Info: "timed out", Hosts: two}, 0, status.Failed, "The install failed: timed out", nil},
		"a cancelled install":  {assistedtest.Cluster{Status: "cancelled", Info: "by a user"}, 0, status.Failed, "was cancelled: by a user", nil},
	} {
		t.Run(name, func(t *testing.T) {
			i := newInstallation(t, master, worker)
			c.cluster.ID = "one"
			i.service.ShowCluster(c.cluster)
			i.report()
			i.clock.advance(c.after)
			report := i.report()
			assert.Equal(t, c.phase, report.Phase)
			assert.Equal(t, c.cluster.Status, report.Status)
			assert.Contains(t, report.Info, c.info)
			assert.Equal(t, c.problems, problemIDs(report.Problems))
		})
	}
}

func TestDescribeHost(t *testing.T) {
	host := assisted.Host{
		ID: "id", Role: "auto-assign", SuggestedRole: "worker", Status: "known",
		InventoryJSON: `{"hostname": "dhcp-7", "interfaces": [
			{"mac_address": "52:54:00:00:00:0A", "ipv4_addresses": ["192.0.2.7/24"], "ipv6_addresses": ["2001:db8::7/64"]}]}`,
		Validations: `{"network": [{"id": "from-a-later-release", "status": "failure", "message": "It is odd. "}]}`,
	}
	described := describeHost(host)
	require.Len(t, described.Problems, 1)
	assert.Equal(t, "It is odd (this does not block the install)", described.Problems[0].Message)
	assert.Contains(t, described.Problems[0].Remedy, "bareboot agent gather")
	described.Problems = nil
	assert.Equal(t, status.Host{
		Name: "dhcp-7", Role: "worker", Status: "known", MACs: []string{"52:54:00:00:00:0a"}, Addresses: []string{"192.0.2.7", "2001:db8::7"},
	}, described)

	host.Status = "installing-pending-user-action"
	assert.Equal(t, []string{"boot-order"}, problemIDs(describeHost(host).Problems))
	host.Status = "installing"
	assert.Empty(t, describeHost(host).Problems, "validations no longer matter")
}

func TestIsHost(t *testing.T) {
	for name, c := range map[string]struct {
		seen status.Host
		want bool
	}{
		"one of its MACs":         {status.Host{Name: "other", MACs: []string{"52:54:00:00:00:ff", "52:54:00:00:00:0a"}}, true},
		"other MACs, same name":   {status.Host{Name: "master-0", MACs: []string{"52:54:00:00:00:ff"}, Addresses: []string{"127.0.2.10"}}, false},
		"a Node with its address": {status.Host{Name: "other", Addresses: []string{"127.0.2.10"}}, true},
		"a Node with its name":    {status.Host{Name: "master-0"}, true},
		"another Node":            {status.Host{Name: "other", Addresses: []string{"127.0.2.100"}}, false},
	} {
		assert.Equal(t, c.want, IsHost(c.seen, master), name)
	}
}

// afterHandOver returns an installation whose service is gone.
func afterHandOver(t *testing.T, objects ...kubetest.Object) *installation {
	i := newInstallation(t, master, worker)
	require.NoError(t, i.service.Close())
	i.apply(objects...)
	return i
}

func TestFailingOperatorsAreProblemsNotFailures(t *testing.T) {
	report := afterHandOver(t,
		kubetest.ClusterVersion("Available=True", "Failing=True=dns is degraded"),
		kubetest.Operator("dns", "Degraded=True=no pods"), kubetest.Operator("etcd", "Degraded=False"),
	).report()
	assert.Equal(t, status.Bootstrapped, report.Phase)
	require.Equal(t, []string{"cluster-version", "operator/dns"}, problemIDs(report.Problems))
	assert.Equal(t, "Operator dns is degraded: no pods", report.Problems[1].Message)
}

func TestInstalledClusterNamesTheHostsThatItLacks(t *testing.T) {
	poll := afterHandOver(t, append(kubetest.Installed(clusterName, "CA"), kubetest.Node("dhcp-1", "master", "127.0.2.10"))...).Poll(t.Context())
	assert.Equal(t, status.Installed, poll.Report.Phase)
	require.Equal(t, []string{MissingHostsProblem}, problemIDs(poll.Report.Problems))
	assert.Equal(t, "1 of the 2 hosts are not Ready Nodes: worker-0", poll.Report.Problems[0].Message)
	assert.True(t, poll.Observe(master).MustHaveJoined)
	assert.False(t, poll.Observe(worker).MustHaveJoined, "a late worker keeps its media")
}

func TestNoHostIsMissingOnceTheCountIsFull(t *testing.T) {
	poll := afterHandOver(t, kubetest.Node("dhcp-1", "master", "127.0.2.101"), kubetest.Node("dhcp-2", "worker", "127.0.2.102")).Poll(t.Context())
	assert.Equal(t, "dhcp-1=ready dhcp-2=ready", hostStatuses(poll.Report))
	assert.True(t, poll.Observe(worker).MustHaveJoined)
}

func TestOperatorsSettleWhenThisClockIsBehind(t *testing.T) {
	i := afterHandOver(t, kubetest.Installed(clusterName, "CA")...)
	i.clock.advance(-48 * time.Hour)
	phaseAfter := func(d time.Duration) status.Phase {
		i.clock.advance(d)
		return i.report().Phase
	}
	assert.Equal(t, status.Settling, phaseAfter(0))
	i.apply(kubetest.Operator("console", "Progressing=True"))
	assert.Equal(t, status.Settling, phaseAfter(time.Minute))
	i.apply(kubetest.Operator("console", "Progressing=False"))
	assert.Equal(t, status.Settling, phaseAfter(0), "the time starts again")
	assert.Equal(t, status.Settling, phaseAfter(30*time.Second))
	assert.Equal(t, status.Installed, phaseAfter(time.Second))
}

func TestNothingAnswers(t *testing.T) {
	i := afterHandOver(t)
	require.NoError(t, i.api.Close())
	poll := i.Poll(t.Context())
	assert.Error(t, poll.ServiceErr)
	assert.Equal(t, status.Unreachable, poll.Report.Phase)
	assert.Contains(t, poll.Report.Info, "Waiting for the rendezvous host to boot")
	assert.Equal(t, "master-0=missing worker-0=missing", hostStatuses(poll.Report))

	i.State.Rollout.HasBegun = true
	report := i.report()
	assert.Contains(t, report.Info, "Waiting for Kubernetes")
	assert.Equal(t, "master-0=unknown worker-0=unknown", hostStatuses(report))
	assert.Empty(t, report.Problems[0].Remedy, "a reboot needs none")
}

func TestStatusRemembersThatTheInstallHasBegun(t *testing.T) {
	i := newInstallation(t, master)
	i.service.Show("one", "installing", seen(master, "installing", ""))
	i.Status(t.Context())
	assert.True(t, i.saved().HasBegun)
}

func TestTheAPIIsLookedForAtItsVIPsOrOnTheControlPlane(t *testing.T) {
	i := newInstallation(t, master, worker)
	i.service.Show("one", "installing", assistedtest.Host{MAC: "52:54:00:00:00:0c", Role: "master", Address: "127.0.2.12/24"})
	i.report()
	assert.Equal(t, fmt.Sprintf("[%s 127.0.2.10 127.0.2.12]", i.State.Install.RendezvousIP), fmt.Sprint(i.apiAddresses()))
	i.change(func(install *assetdir.Install) {
		install.DiskHints, install.APIVIPs = map[string]config.RootDeviceHints{}, worker.Addresses
	})
	i.report()
	assert.Equal(t, worker.Addresses, i.apiAddresses())
}

func TestOnlyLastingKubernetesFailuresAreReportedEarly(t *testing.T) {
	i := newInstallation(t, master)
	i.api.RejectCredentials(true)
	problems := i.report().Problems
	require.Equal(t, []string{"kubernetes-unreachable"}, problemIDs(problems))
	assert.Contains(t, problems[0].Remedy, "check that the name leads to this cluster")

	require.NoError(t, i.api.Close())
	assert.Empty(t, i.report().Problems, "it is not up yet")

	problem, _ := (&Install{Kube: &kube.Client{Server: "https://api.lab:6443"}}).kubeProblem(&net.DNSError{Name: "api.lab"})
	assert.Equal(t, "Cannot read Kubernetes at https://api.lab:6443: DNS does not resolve api.lab", problem.Message)
	assert.Contains(t, problem.Remedy, "hosts file")
}

func TestServiceProblemHasARemedyForItsCause(t *testing.T) {
	service := &assisted.Client{Address: "127.0.2.10:8090"}
	for err, remedy := range map[error]string{
		assisted.ErrForeign:      "use the Options.Dir that built the image",
		assisted.ErrOldTokens:    "create the image again",
		syscall.ECONNREFUSED:     "the host is up",
		syscall.EHOSTUNREACH:     "has a route to it",
		context.DeadlineExceeded: "firewalls",
	} {
		assert.Contains(t, serviceProblem(service, err).Remedy, remedy, err)
	}
	assert.Equal(t, "Cannot read the service at 127.0.2.10:8090: odd", serviceProblem(service, errors.New("odd")).String())
}
