package agent_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/agent"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

var confirmed = agent.BootOptions{Confirm: func([]status.Server) error { return nil }}

func TestCreateImage(t *testing.T) {
	s := parallelSite(t)
	paths, err := agent.CreateImage(t.Context(), s.Options)
	require.NoError(t, err)
	require.Equal(t, []string{s.path("agent.x86_64.iso")}, paths)
	image, err := iso.Open(paths[0])
	require.NoError(t, err)
	defer image.Close()
	ignition, err := image.Ignition()
	require.NoError(t, err)
	assert.Contains(t, string(ignition), "/etc/assisted/manifests/agent-cluster-install.yaml")
	assert.Equal(t, s.rendezvous, s.read("rendezvousIP"))

	access, err := agent.Credentials(s.Dir)
	require.NoError(t, err)
	assert.Equal(t, agent.Access{
		APIURL:     "https://api." + s.domain + ":6443",
		ConsoleURL: "https://console-openshift-console.apps." + s.domain,
		Kubeconfig: s.path("auth/kubeconfig"),
		Username:   "kubeadmin",
		Password:   config.Secret(s.read("auth/kubeadmin-password")),
	}, access)
}

func TestInvalidFiles(t *testing.T) {
	s := parallelSite(t)
	s.replace("agent-config.yaml", hostMAC, "52:54")
	found, err := agent.Validate(s.Options)
	require.NoError(t, err)
	require.True(t, found.HasErrors())
	assert.Equal(t, "hosts[0].interfaces[0].macAddress", found[0].Field)
	assert.Equal(t, 3, found[0].Line)

	_, err = agent.CreateImage(t.Context(), s.Options)
	invalid, ok := errors.AsType[*config.Error](err)
	require.True(t, ok, err)
	assert.Equal(t, found[0], invalid.Diagnostics[0])
}

func TestLifecycle(t *testing.T) {
	s := parallelSite(t)
	var checks []status.Check
	var phases []status.Phase
	boot := confirmed
	boot.OnChecks = func(results []status.Check) { checks = results }
	boot.OnReport = func(report status.Report, _ []status.Event) { phases = append(phases, report.Phase) }
	report, err := agent.Provision(t.Context(), s.Options, boot)
	require.NoError(t, err)
	assert.Equal(t, status.Installed, report.Phase)
	assert.Contains(t, phases, status.Installed)
	assert.NotEmpty(t, checks)
	state := s.bmc.State()
	require.Len(t, state.Boots, 1)
	assert.True(t, strings.HasSuffix(state.Boots[0], "/agent.x86_64.iso"), state.Boots)
	assert.Empty(t, state.Images)

	report, err = agent.Status(t.Context(), s.Dir)
	require.NoError(t, err)
	assert.Equal(t, status.Installed, report.Phase)
	_, err = agent.Provision(t.Context(), s.Options, confirmed)
	require.NoError(t, err)
	assert.Len(t, s.bmc.State().Boots, 1, "a second call only resumes")

	var steps []status.Step
	boot.OnStep = func(step status.Step, isDone bool) error {
		if isDone {
			steps = append(steps, step)
		}
		return nil
	}
	servers, err := agent.Deprovision(t.Context(), s.Options, boot)
	require.NoError(t, err)
	require.Len(t, servers, 1)
	assert.Equal(t, "SN0", servers[0].Serial)
	assert.Equal(t, []status.Step{status.StepPowerOff, status.StepArchive}, steps)
	assert.False(t, s.IsOn())
	_, err = agent.Credentials(s.Dir)
	assert.ErrorIs(t, err, agent.ErrNoImage)
}

func TestConfirmCanDecline(t *testing.T) {
	s := parallelSite(t)
	declined := errors.New("declined")
	_, err := agent.Provision(t.Context(), s.Options, agent.BootOptions{Confirm: func([]status.Server) error { return declined }})
	assert.ErrorIs(t, err, declined)
	assert.Empty(t, s.bmc.State().Changes)
}

// deadline is a context whose deadline passes when a test says so.
type deadline struct{ context.Context }

func (d deadline) Err() error {
	if d.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

// Value hides the embedded context, whose own error the contexts derived from this one would take.
func (deadline) Value(any) any { return nil }

func TestATimeoutIsDeadlineExceeded(t *testing.T) {
	s := parallelSite(t)
	s.hangs = true
	ctx, expire := context.WithCancel(t.Context())
	defer expire()
	boot := confirmed
	boot.OnReport = func(status.Report, []status.Event) { expire() }
	_, err := agent.Provision(deadline{ctx}, s.Options, boot)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	failed, ok := errors.AsType[*status.Error](err)
	require.True(t, ok, err)
	assert.Equal(t, status.Unreachable, failed.Reached)
	assert.NotRegexp(t, flagPattern, err.Error())
}

const flagPattern = `(^|\W)--[a-z]`

func TestErrorsCanBeMatchedAndNameNoFlag(t *testing.T) {
	sentinels := []error{
		agent.ErrNoRelease, agent.ErrRegistryUnreachable, agent.ErrNoImage, agent.ErrPreflightFailed,
		agent.ErrConfirmRequired, agent.ErrRefused, agent.ErrWrongServer,
	}
	errorOf := func(_ any, err error) error { return err }
	createImage := func(s *fakeSite) error { return errorOf(agent.CreateImage(context.Background(), s.Options)) }
	provision := func(s *fakeSite) error { return errorOf(agent.Provision(context.Background(), s.Options, confirmed)) }
	deprovision := func(s *fakeSite) error { return errorOf(agent.Deprovision(context.Background(), s.Options, confirmed)) }
	noRelease := func(s *fakeSite) { s.Release = "" }
	closedPort := func(s *fakeSite) { s.Release = "127.0.0.1:1/ocp/release:4.20.2" }
	otherServer := func(s *fakeSite) {
		s.replace("agent-config.yaml", hostMAC, "52:54:00:00:09:99")
		s.SkipChecks = []string{"bmc-macs"}
	}
	for name, test := range map[string]struct {
		prepare func(*fakeSite)
		call    func(*fakeSite) error
		want    []error
	}{
		"image without a release":      {noRelease, createImage, []error{agent.ErrNoRelease}},
		"provision without a release":  {noRelease, provision, []error{agent.ErrNoRelease}},
		"image from a closed port":     {closedPort, createImage, []error{agent.ErrRegistryUnreachable}},
		"provision from a closed port": {closedPort, provision, []error{agent.ErrRegistryUnreachable}},
		"missing tag":                  {func(s *fakeSite) { s.Release += "-missing" }, createImage, nil},
		"status without an image": {
			call: func(s *fakeSite) error { return errorOf(agent.Status(context.Background(), s.Dir)) },
			want: []error{agent.ErrNoImage},
		},
		"wrong BMC password": {
			prepare: func(s *fakeSite) { s.replace("bmc.yaml", bmctest.Password, "wrong") },
			call:    provision,
			want:    []error{agent.ErrPreflightFailed},
		},
		"no Confirm": {
			call: func(s *fakeSite) error {
				return errorOf(agent.Provision(context.Background(), s.Options, agent.BootOptions{}))
			},
			want: []error{agent.ErrConfirmRequired},
		},
		"provision another server":   {otherServer, provision, []error{agent.ErrRefused, agent.ErrWrongServer}},
		"deprovision another server": {otherServer, deprovision, []error{agent.ErrRefused, agent.ErrWrongServer}},
		"renamed cluster": {
			prepare: func(s *fakeSite) {
				check(createImage(s))
				s.replace("install-config.yaml", "example.com\n", "example.org\n")
			},
			call: deprovision,
			want: []error{agent.ErrRefused},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallelSite(t)
			if test.prepare != nil {
				test.prepare(s)
			}
			err := test.call(s)
			require.Error(t, err)
			var matched []error
			for _, sentinel := range sentinels {
				if errors.Is(err, sentinel) {
					matched = append(matched, sentinel)
				}
			}
			assert.Equal(t, test.want, matched, err.Error())
			assert.NotRegexp(t, flagPattern, err.Error())
			assert.Empty(t, s.bmc.State().Changes)
		})
	}
}

func TestSplitHintWithoutAHint(t *testing.T) {
	message, hint := agent.SplitHint(errors.New("a; b"))
	assert.Equal(t, []string{"a; b", ""}, []string{message, hint})
	message, hint = agent.SplitHint(nil)
	assert.Empty(t, message+hint)
}
