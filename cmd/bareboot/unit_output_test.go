package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/status"
)

// capturedApp returns an app that knows some secrets, and all that it prints.
func capturedApp(secrets ...string) (*app, *strings.Builder) {
	var printed strings.Builder
	a := newApp()
	a.out = newOutput(func() []string { return secrets })
	a.out.stdout = &printed
	a.out.stderr = &printed
	a.interrupts.out = a.out
	return a, &printed
}

func TestLogLines(t *testing.T) {
	const secret = `s3cret "with" quotes`
	for want, log := range map[string]func(*slog.Logger){
		"Hello":                        func(l *slog.Logger) { l.Info("Hello") },
		"warning: use --dir":           func(l *slog.Logger) { l.Warn("use Options.Dir") },
		"error: failed tries=3":        func(l *slog.Logger) { l.Error("failed", "tries", 3) },
		`debug: m a="b c" d="" e="\n"`: func(l *slog.Logger) { l.Debug("m", "a", "b c", "d", "", "e", "\n") },
		"m a=1 g.b=2 g.h.c=3":          func(l *slog.Logger) { l.With("a", 1).WithGroup("g").With("b", 2).WithGroup("h").Info("m", "c", 3) },
		"m g.a=1 b=2":                  func(l *slog.Logger) { l.Info("m", slog.Group("g", "a", 1), slog.Group("", "b", 2), slog.Attr{}) },
		"m a=<masked> b=<masked>":      func(l *slog.Logger) { l.With("a", secret).Info("m", "b", errors.New(secret)) },
		"m g.password=<masked> g.a=1":  func(l *slog.Logger) { l.WithGroup("g").Info("m", "password", "unknown", "a", 1) },
		"m url=http://u:<masked>@h/":   func(l *slog.Logger) { l.Info("m", "url", "http://u:unknown@h/") },
		"m a=?[2J":                     func(l *slog.Logger) { l.Info("m", "a", "\x1b[2J") },
	} {
		a, printed := capturedApp(secret)
		require.NoError(t, a.out.level.Set("debug"))
		log(a.out.logger())
		assert.Equal(t, want+"\n", printed.String())
	}
}

func TestDebugAddsTheRegistryRequests(t *testing.T) {
	t.Parallel()
	info := newSite(t, "single-node").ok("agent create image")
	info.omits("debug:")

	s := newSite(t, "single-node")
	const auth = "dHJhY2VkOnRyYWNlZC1wNHNzdzByZA==" // traced:traced-p4ssw0rd
	s.set("install-config.yaml", "pullSecret", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, common.registry, auth))
	debug := s.ok("agent create image --log-level debug")
	assert.Regexp(t, `(?m)^debug: HTTP request method=GET url=http://127\.0\.0\.1:\d+/v2/ocp/release/manifests/\S+ status=200 duration=\S+$`, debug.stderr)
	assert.Equal(t, info.stdout, debug.stdout)
	debug.says("The rendezvous host is").omits(auth, "traced-p4ssw0rd", s.read("auth/kubeadmin-password"), s.state().Identity.Tokens.Watcher)
}

func TestOnlyMessagesGetFlagNames(t *testing.T) {
	const name, secret = "Options.Dir", "my Options.Release"
	for _, format := range []string{"text", "json"} {
		printed := func(show func(*output, any, ...string) error, text string) string {
			a, printed := capturedApp(secret)
			require.NoError(t, a.out.format.Set(format))
			require.NoError(t, show(a.out, []string{text}, text))
			require.NoError(t, a.out.flushJSON())
			return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(strings.Trim(printed.String(), "[]\n \""))
		}
		assert.Equal(t, "--dir", printed((*output).result, name), format)
		assert.Equal(t, "<masked>", printed((*output).result, secret), format)
		assert.Equal(t, name, printed((*output).locations, name), format)
		assert.Equal(t, "<masked>", printed((*output).locations, secret), format)
		assert.Equal(t, secret, printed((*output).reveal, secret), format)
	}
}

func TestADirectoryMayBeNamedLikeAnOption(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	s.write("Options.Dir/keep", "")
	s.ok("agent create agent-config-template --dir Options.Dir").says("Options.Dir" + string(os.PathSeparator) + "agent-config.yaml")
	s.run("agent credentials --dir Options.Dir/").exits(1).says("Options.Dir/", "--dir")
}

func TestExitCodeOfAnError(t *testing.T) {
	failedIn := func(phase status.Phase) error {
		return fmt.Errorf("wait: %w", &status.Error{Reached: phase, Reason: "timed out", Err: context.DeadlineExceeded})
	}
	for _, test := range []struct {
		err     error
		code    int
		printed string
	}{
		{nil, 0, ""},
		{errors.New("use Options.Dir"), 1, "error: use --dir\n"},
		{exitError{code: exitInstallConfig}, 3, ""},
		{failedIn(status.Unreachable), 5, "error: wait: timed out\n"},
		{failedIn(status.Installing), 5, "error: wait: timed out\n"},
		{failedIn(status.Bootstrapped), 6, "error: wait: timed out\n"},
		{failedIn(status.Settling), 7, "error: wait: timed out\n"},
		{failedIn(status.Installed), 7, "error: wait: timed out\n"},
		{fmt.Errorf("wait: %w", context.Canceled), 8, "Interrupted\n"},
	} {
		a, printed := capturedApp()
		assert.Equal(t, test.code, a.out.finish(test.err), test.err)
		assert.Equal(t, test.printed, printed.String())
	}
}

func TestAFailedWaitForNodesExitsWithOne(t *testing.T) {
	report := status.Report{Cluster: "c", Hosts: []status.Host{}}
	failed := &status.Error{Reached: status.Installing, Report: report, Reason: "timed out"}
	a, printed := capturedApp()
	n := &nodeApp{kubeTarget: kubeTarget{app: a}}
	assert.Equal(t, 1, a.out.finish(n.printJoined(report, failed)))
	assert.Equal(t, "error: timed out\n", printed.String())
	assert.Equal(t, 8, a.out.finish(n.printJoined(report, context.Canceled)))

	printed.Reset()
	require.NoError(t, a.out.format.Set("json"))
	a.out.stderr = io.Discard
	assert.Equal(t, 1, a.out.finish(n.printJoined(report, failed)))
	assert.JSONEq(t, `{"cluster": "c", "phase": "", "info": "", "hosts": [], "error": {"message": "timed out", "exitCode": 1}}`,
		printed.String())
}

func TestChangesArePrintedOnce(t *testing.T) {
	a, printed := capturedApp()
	f := a.out.newFollower()
	ntp := []status.Problem{{ID: "ntp", Message: "no time", Remedy: "add a server"}}
	for _, step := range []struct {
		phase    status.Phase
		problems []status.Problem
		want     string
	}{
		{status.Waiting, ntp, "Cluster c: waiting: info\nHost h: known\nwarning: Host h: no time; add a server\n"},
		{status.Waiting, ntp, ""},
		{status.Waiting, nil, "No longer failing: ntp of h\n"},
		{status.Waiting, ntp, "warning: Host h: no time; add a server\n"},
		{status.Unreachable, nil, "Cluster c: unreachable: info\n"},
		{status.Waiting, ntp, "Cluster c: waiting: info\nwarning: Host h: no time; add a server\n"},
		{status.Installing, nil, "Cluster c: installing: info\n"},
	} {
		printed.Reset()
		host := status.Host{Name: "h", Status: "known", Problems: step.problems}
		f.showChanges(status.Report{Cluster: "c", Phase: step.phase, Info: "info", Hosts: []status.Host{host}})
		assert.Equal(t, step.want, printed.String())
	}
}

func TestProgressIsCalm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, printed := capturedApp()
		f := a.out.newFollower()
		for percent := range 100 {
			host := status.Host{Name: "h", Status: "installing", Stage: "Writing", Percent: percent}
			f.show(status.Report{Cluster: "c", Phase: status.Installing, Info: "info", Hosts: []status.Host{host}}, []status.Event{
				{Severity: "info", Message: "Host: h, reached installation stage Writing"},
				{Severity: "warning", Message: "Host h: validation 'ntp-synced' failed"},
				{Severity: "warning", Message: "Host h: the disk is slow"},
			})
			time.Sleep(2 * time.Second)
		}
		assert.Equal(t, "warning: Host h: the disk is slow\nCluster c: installing: info\n"+
			"Host h: installing: Writing\nHost h: installing 60%: Writing\n", printed.String())
	})
}

func TestASilenceIsAWarningOnlyOnceItIsLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, printed := capturedApp()
		f := a.out.newFollower()
		report := status.Report{Cluster: "c", Phase: status.Unreachable, Info: "booting", Problems: []status.Problem{
			{ID: "service-unreachable", Message: "foreign", Remedy: "boot again"}, {ID: "kubernetes-unreachable", Message: "refused"},
		}}
		f.show(report, nil)
		assert.Equal(t, "Cluster c: unreachable: booting\nwarning: foreign; boot again\n", printed.String())
		printed.Reset()
		time.Sleep(usualSilence)
		f.show(report, nil)
		report.Problems = nil
		f.show(report, nil)
		assert.Equal(t, "warning: refused\n", printed.String(), "silence says nothing of what passes")
	})
}

func TestOnlyAFirstCtrlCIsHeldBackForReaders(t *testing.T) {
	for name, test := range map[string]struct {
		readers       []string
		first         os.Signal
		isInteractive bool
		isHeldBack    bool
	}{
		"readers":     {[]string{"master-0"}, os.Interrupt, true, true},
		"no readers":  {nil, os.Interrupt, true, false},
		"no terminal": {[]string{"master-0"}, os.Interrupt, false, false},
		"SIGTERM":     {[]string{"master-0"}, syscall.SIGTERM, true, false},
	} {
		a, printed := capturedApp()
		a.interrupts.protect(test.readers)
		signals := make(chan os.Signal, 3)
		signals <- test.first
		signals <- os.Interrupt
		signals <- os.Interrupt
		a.interrupts.await(signals, test.isInteractive)
		assert.Equal(t, test.isHeldBack, strings.Contains(printed.String(), "master-0 still read the image"), name)
		if test.isHeldBack {
			assert.Len(t, signals, 1, name)
		} else {
			assert.Len(t, signals, 2, name)
		}
	}
}
