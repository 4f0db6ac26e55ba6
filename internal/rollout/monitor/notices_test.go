package monitor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/pkg/status"
)

func (i *installation) screenAt(address string) *assistedtest.Screen {
	return assistedtest.StartScreen(i.t, address, i.State.Identity.Tokens.Status())
}

func (i *installation) rendezvous() *assistedtest.Screen {
	return i.screenAt(i.State.Install.RendezvousIP.String())
}

func (i *installation) reportAfter(d time.Duration) status.Report {
	i.clock.advance(d)
	return i.report()
}

func TestARefusedRegistrationHasTheServicesReason(t *testing.T) {
	i := newInstallation(t, master)
	assert.Contains(t, i.report().Info, "only the host's console has the reason", "the port is closed")
	assert.Empty(t, blame(i.reportAfter(time.Minute)))
	assert.Equal(t, []string{"not-registered"}, blame(i.reportAfter(time.Hour)))

	screen := i.rendezvous()
	const start = `PROBLEM: cannot register the cluster, still trying: time="2026-01-01T00:00:00Z" level=fatal msg="Failed: `
	const reply = "AssistedServiceError Code: 400 Href:  ID: 400 Kind: Error Reason: "
	for line, reason := range map[string]string{
		reply + `1 error occurred:\n\t* \"192.0.2.5\" is used twice\n\n"`: `"192.0.2.5" is used twice`,
		reply + `The line was cut sh`:                                     "The line was cut sh",
		`the client's own complaint"`:                                     "Failed: the client's own complaint",
	} {
		screen.Report("41-registration", start+line)
		report := i.reportAfter(noticeInterval)
		require.Equal(t, []string{"registration"}, blame(report))
		assert.Equal(t, "The rendezvous host cannot register the cluster: "+reason, report.Problems[0].Message)
		assert.NotContains(t, report.Info, "console")
	}

	// A refused manifest leaves a cluster behind.
	i.service.Show("one", "insufficient")
	assert.Equal(t, "Waiting for the rendezvous host to complete the registration", i.report().Info)
	ctx := newDeadline()
	_, err := i.Wait(ctx, status.Installed, script(t, ctx.expire))
	assert.ErrorContains(t, err, "cannot register the cluster")
}

func TestARefusedInfraEnvIsFoundInTheEvents(t *testing.T) {
	i := newInstallation(t, master)
	i.service.ShowCluster(assistedtest.Cluster{ID: "one", Status: "insufficient", InfraEnvRefusal: "no such architecture"})
	report := i.report()
	require.Equal(t, []string{"registration"}, blame(report))
	assert.Equal(t, "The rendezvous host cannot register the infra-env: no such architecture", report.Problems[0].Message)

	i.rendezvous().Report("41-registration", "PROBLEM: cannot register the infra-env, still trying: no such architecture")
	assert.Equal(t, []string{"registration"}, blame(i.reportAfter(noticeInterval)), "it is said once")
}

func TestHostsSayWhyTheyHaveNotReported(t *testing.T) {
	late := hostID("worker-0", "worker", "52:54:00:00:00:0b", assistedtest.Address())
	i := newInstallation(t, master, late)
	i.service.Show("one", "insufficient", seen(master, "known", ""))
	i.screenAt(late.Addresses[0].String()).Report("50-agent", "PROBLEM: cannot pull the agent image: DNS. Still trying.")
	host := i.report().Hosts[1]
	assert.Equal(t, "It runs the image, and has not reported yet", host.Info)
	assert.Equal(t, []status.Problem{{ID: "console/agent", Message: "It reports: cannot pull the agent image: DNS. Still trying"}}, host.Problems)

	require.NoError(t, i.service.Close())
	require.NoError(t, i.api.Close())
	screen := i.rendezvous()
	screen.Report("30-release", "Pulling the release image")
	assert.Equal(t, "The rendezvous host runs the image. Waiting for its service. Pulling the release image", i.reportAfter(time.Minute).Info)
	screen.Report("30-release", "PROBLEM: cannot pull the release image")
	assert.Contains(t, blame(i.reportAfter(time.Minute)), "console/release")
	require.NoError(t, screen.Close())
	assert.NotContains(t, blame(i.reportAfter(noticeInterval)), "console/release")
}

func TestOnlyTheRendezvousHostKnowsThatItHasGivenUp(t *testing.T) {
	i := newInstallation(t, master)
	screen := i.rendezvous()
	i.service.ShowCluster(assistedtest.Cluster{
		ID: "one", Status: "ready", Hosts: []assistedtest.Host{seen(master, "known", "")}, PreparationFailure: "no registry",
	})
	screen.Report("45-preparation", "PROBLEM: preparation failed (try 1 of 5): no registry")
	i.report()
	report := i.reportAfter(time.Hour)
	assert.Equal(t, status.Waiting, report.Phase)
	assert.Equal(t, []string{"preparation"}, blame(report))

	screen.Report("40-install", "The install is on hold while it is changed")
	assert.Equal(t, "The install is on hold while it is changed", i.reportAfter(time.Hour).Info)
	screen.Report("40-install", "PROBLEM: the install is held")
	report = i.reportAfter(time.Hour)
	assert.Equal(t, []string{"preparation", "console/install"}, blame(report))
	assert.Equal(t, "The checks have passed, but the rendezvous host reports a problem", report.Info)

	screen.Report("40-install", "PROBLEM: preparation failed 5 times, so it is not tried again: no registry")
	assert.Equal(t, status.Failed, i.reportAfter(noticeInterval).Phase)
}

func TestTheHostsScriptHasTheWordsThatAreLookedFor(t *testing.T) {
	script, err := data.Host.ReadFile("host/usr/local/bin/bareboot-install")
	require.NoError(t, err)
	for _, words := range []string{
		gaveUp + ": ", "PROBLEM: cannot register the $2, still trying: ", "preparation failed", "hosts have booted", "install is on hold",
	} {
		assert.Contains(t, string(script), words)
	}
}

func TestAnAddedHostIsDiagnosedToo(t *testing.T) {
	host, image := newWorker("worker-0", "52:54:00:00:00:0b"), nodeImage(t, time.Hour)
	assistedtest.StartScreen(t, host.Addresses[0].String(), image.Tokens.Status()).Report("30-release", "PROBLEM: cannot pull")
	assert.Equal(t, []string{serviceUnreachable, "console/release"}, problemIDs(newAddition(t, NodesOptions{Image: image}, host).host().Problems))

	shown := seen(host, "insufficient", "")
	shown.Failing = map[string]string{"hostname-valid": "Forbidden", "ntp-synced": "Not yet"}
	startService(t, host, shown)
	problems := newAddition(t, NodesOptions{Image: image}, host).host().Problems
	require.Equal(t, []string{"hostname-valid", "console/release"}, problemIDs(problems))
	assert.Contains(t, problems[0].Remedy, "boot the image again", "`agent apply` cannot reach it")
}
