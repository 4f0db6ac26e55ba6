package provision

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/image"
	"github.com/bareboot/bareboot/pkg/status"
)

// newRun has a BMC for the first host, whose record it saves if there is one.
func newRun(t *testing.T, boot Options, records ...assetdir.Record) (*Run, *sitetest.Log) {
	files, log, dir := sitetest.New(t), &sitetest.Log{}, t.TempDir()
	files.WithBMCs(sitetest.MACs[0])
	hosts := files.Site("4.20.2").Hosts
	for _, record := range records {
		record.Host = hosts[0].ID()
		require.NoError(t, assetdir.Update(t.Context(), dir, func(state *assetdir.State) error {
			state.Rollout.Records = map[string]assetdir.Record{sitetest.MACs[0]: record}
			return nil
		}))
	}
	r, err := New(workflow.Options{Dir: dir, Logger: log.Logger()}.WithDefaults(), boot, Workflow{
		Scope: assetdir.InstallScope(dir), WaitingPhases: []status.Phase{status.Waiting}, CommandGroup: "group", StartOver: "START OVER",
	}, hosts)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r, log
}

func TestANameMustBeExactlyOneOfTheHosts(t *testing.T) {
	r, _ := newRun(t, Options{})
	require.NoError(t, r.CheckNames("Master-0", "52-54-00-AA-00-01"))
	require.EqualError(t, r.CheckNames("master-3"), `no host is named "master-3"; the config lists master-0, master-1, master-2`)
	r, _ = newRun(t, Options{ConfirmedHosts: []string{"master-1", "master"}})
	require.ErrorContains(t, r.CheckNames(), `"master"`)
	assert.Equal(t, []bool{false, true}, []bool{r.Rollout.Targets[0].IsConfirmed, r.Rollout.Targets[1].IsConfirmed})
}

func TestHostsWithoutABMCFailOnlyWhenNamed(t *testing.T) {
	r, _ := newRun(t, Options{})
	assert.Equal(t, r.Rollout.Targets[:1], r.WithBMC())
	batch, err := r.Check(t.Context(), rollout.BootNamed, []string{"master-1", "master-2"})
	require.NoError(t, err)
	assert.ErrorContains(t, Failures(t.Context(), batch), "master-1, master-2: it has no BMC")
	assert.Contains(t, r.Servers(batch)[0].Disk, "no rootDeviceHints")
	assert.ErrorIs(t, r.Confirm(t.Context(), batch), ErrNotConfirmed)
}

func TestAStepEndsAtTheFirstError(t *testing.T) {
	var calls []bool
	failure := errors.New("failed")
	r, _ := newRun(t, Options{OnStep: func(_ status.Step, isDone bool) error {
		calls = append(calls, isDone)
		return nil
	}})
	require.NoError(t, r.Step(status.StepBoot, func() error { return nil }))
	require.ErrorIs(t, r.Step(status.StepBoot, func() error { return failure }), failure)
	assert.Equal(t, []bool{false, true, false}, calls)

	r.Boot.OnStep = func(status.Step, bool) error { return failure }
	assert.ErrorIs(t, r.Step(status.StepBoot, func() error { return errors.New("it ran") }), failure)
}

func TestAnImageURLIsReadAsABMCWillReadIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/secret/redirect.iso":
			http.Redirect(w, request, "/secret/good.iso", http.StatusFound)
		case "/secret/no-range.iso":
			_, _ = w.Write([]byte("ISO"))
		default:
			http.ServeContent(w, request, "", time.Time{}, strings.NewReader("ISO"))
		}
	}))
	defer server.Close()
	for url, want := range map[string]struct{ err, warning string }{
		server.URL + "/secret/good.iso":     {"", "^$"},
		server.URL + "/good.iso?key=secret": {"", "Some BMCs refuse"},
		"nfs://127.0.0.1/secret/good.iso":   {"", "scheme nfs is not checked"},
		server.URL + "/secret/redirect.iso": {"HTTP 302", "^$"},
		server.URL + "/secret/no-range.iso": {"HTTP 206 is needed", "^$"},
		"http://127.0.0.1:1/secret/a.iso":   {"refused", "^$"},
		"http://user:secret@127.0.0.1/a":    {"without credentials", "^$"},
	} {
		r, log := newRun(t, Options{ImageURL: url})
		err := r.UseImageURL(t.Context())
		assert.Regexp(t, want.warning, log.String())
		if want.err == "" {
			assert.NoError(t, err)
			continue
		}
		require.ErrorContains(t, err, want.err)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestAnotherImageThanTheBootedOne(t *testing.T) {
	refusal := errors.New("refused by the workflow")
	mayDiffer := func(isAllowed bool, err error) func(assetdir.Rollout) (bool, error) {
		return func(assetdir.Rollout) (bool, error) { return isAllowed, err }
	}
	for name, test := range map[string]struct {
		image, inputs string
		offered       Image
		want          string
	}{
		"the same image":        {"image", "other", Image{MustMatch: true}, "^$"},
		"no host booted":        {"", "", Image{MustMatch: true}, "^$"},
		"the user's URL":        {givenImage, "", Image{MustMatch: true}, "^$"},
		"the same files":        {"other", "inputs", Image{MustMatch: true}, "^INFO .*another version"},
		"the first release":     {"other", "", Image{MustMatch: true, MatchesLastBuild: true}, "^WARN .*cannot be detected"},
		"that, and other hosts": {"other", "", Image{MustMatch: true}, "^the files have changed.*START OVER"},
		"an edit":               {"other", "other", Image{MustMatch: true, MatchesLastBuild: true}, "^the files have changed"},
		"an edit, for a boot":   {"other", "other", Image{}, "^WARN .*since master-0 booted"},
		"allowed":               {"other", "other", Image{MustMatch: true, MayDiffer: mayDiffer(true, nil)}, "^$"},
		"refused":               {"other", "inputs", Image{MayDiffer: mayDiffer(false, refusal)}, "^refused by the workflow"},
		"neither":               {"other", "other", Image{MustMatch: true, MayDiffer: mayDiffer(false, nil)}, "^the files have changed"},
	} {
		r, log := newRun(t, Options{}, assetdir.Record{URL: "url", State: assetdir.Booting})
		r.sums = image.Sums{Image: "image", Inputs: "inputs"}
		before := r.Rollout.Saved()
		before.Image, before.Inputs = test.image, test.inputs
		if err := r.checkImage(test.offered, before); err != nil {
			assert.Regexp(t, test.want, err.Error(), name)
		} else {
			assert.Regexp(t, test.want, log.String(), name)
		}
	}
}

func TestAStalledHostIsNamedOnce(t *testing.T) {
	longAgo := time.Now().Add(-bootTime - time.Minute)
	booting := assetdir.Record{URL: "url", State: assetdir.Booting, Time: longAgo}
	rebooted := assetdir.Record{URL: "url", State: assetdir.Rebooted, Since: longAgo}
	lost := rollout.Observation{Seen: status.Host{Problems: []status.Problem{{ID: "media-connected"}}}}
	for name, test := range map[string]struct {
		record   assetdir.Record
		phase    status.Phase
		observed rollout.Observation
		want     string
	}{
		"just booted":          {assetdir.Record{URL: "url", State: assetdir.Booting, Time: time.Now()}, status.Waiting, rollout.Observation{}, "^$"},
		"missing":              {booting, status.Waiting, rollout.Observation{}, "^WARN master-0 has not appeared; see its console$"},
		"no longer awaited":    {booting, status.Installing, rollout.Observation{}, "^$"},
		"a late rendezvous":    {rebooted, status.Unreachable, rollout.Observation{RunsService: true}, "^WARN master-0 has not come back[^\n]*$"},
		"another late host":    {rebooted, status.Unreachable, rollout.Observation{}, "^$"},
		"media lost, waiting":  {assetdir.Record{State: assetdir.Registered}, status.Waiting, lost, "^WARN [^\n]*`group boot master-0`$"},
		"media lost, too late": {assetdir.Record{State: assetdir.Registered}, status.Installing, lost, "^WARN [^\n]*START OVER$"},
	} {
		r, log := newRun(t, Options{}, test.record)
		poll := monitor.Poll{Report: status.Report{Phase: test.phase}, Observe: func(assetdir.HostID) rollout.Observation { return test.observed }}
		r.warnIfStalled(r.Rollout.Targets[0], poll)
		r.warnIfStalled(r.Rollout.Targets[0], poll)
		assert.Regexp(t, test.want, log.String(), name)
	}
}

func TestReadsSayWhyAHostIsMissing(t *testing.T) {
	assert.Contains(t, explainReads(0), "firewall")
	assert.Contains(t, explainReads(3<<20), "boot override")
	assert.Contains(t, explainReads(900<<20), "its console")
}
